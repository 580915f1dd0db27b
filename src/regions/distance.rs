//! The Bhattacharyya distance between the descriptions of regions.

use ndarray::ArrayView2;

use crate::error::{Result, ensure_shape};
use crate::grid::Rows;
use crate::runtime::{Buffer2, Runtime};

/// Histograms that share nothing count as sharing this much.
const LEAST_OVERLAP: f32 = 0.01;

/// Some consecutive columns of a description, each a mean over the region. Distances add up over the parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// The shares of this many bins.
    Histogram(usize),
    /// The positive variances of this many bands of mean 0.
    Variances(usize),
    /// The means of this many features of variance 1.
    Means(usize),
}

impl Part {
    /// How many columns it has.
    pub fn columns(&self) -> usize {
        let (Self::Histogram(columns) | Self::Variances(columns) | Self::Means(columns)) = *self;
        columns
    }
}

pub(super) fn ensure_parts(
    argument: &'static str,
    descriptions: &ArrayView2<f32>,
    parts: &[Part],
) -> Result<()> {
    ensure_shape(
        argument,
        descriptions.shape(),
        &[descriptions.nrows(), parts.iter().map(Part::columns).sum()],
    )
}

/// Takes the roots that [`distance`] needs, once for each region.
pub(super) fn prepare(description: &[f32], parts: &[Part], out: &mut [f32]) {
    out.copy_from_slice(description);
    parts.iter().fold(0, |start, part| {
        if !matches!(part, Part::Means(_)) {
            out[start..][..part.columns()].iter_mut().for_each(|value| *value = value.sqrt());
        }
        start + part.columns()
    });
}

/// Between two [`prepare`]d descriptions.
pub(super) fn distance(mut a: &[f32], mut b: &[f32], parts: &[Part]) -> f32 {
    let mut total = 0.0;
    for part in parts {
        let pair = (&a[..part.columns()], &b[..part.columns()]);
        total += match *part {
            Part::Histogram(_) => {
                let overlap: f32 = lanes(pair, 0.0, |sum, a, b| sum + a * b).iter().sum();
                -(LEAST_OVERLAP + (1.0 - LEAST_OVERLAP) * overlap.min(1.0)).ln()
            }
            Part::Variances(_) => {
                let ratios = lanes(pair, 1.0, |product, a, b| product * ((a * a + b * b) / (2.0 * a * b)));
                0.5 * ratios.map(f64::from).iter().product::<f64>().ln().max(0.0) as f32
            }
            Part::Means(_) => lanes(pair, 0.0, |sum, a, b| sum + (a - b) * (a - b)).iter().sum::<f32>() / 8.0,
        };
        (a, b) = (&a[part.columns()..], &b[part.columns()..]);
    }
    total
}

/// Folds every eighth pair of values, so that the order does not depend on the instruction set.
#[inline(always)]
fn lanes((a, b): (&[f32], &[f32]), first: f32, step: impl Fn(f32, f32, f32) -> f32) -> [f32; 8] {
    let (mut lanes, (a, last_a), (b, last_b)) = ([first; 8], a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| step(lanes[lane], a[lane], b[lane]));
    }
    lanes.iter_mut().zip(last_a).zip(last_b).for_each(|((lane, &a), &b)| *lane = step(*lane, a, b));
    lanes
}

/// The distance from each row of `first` to each row of `second`.
pub fn bhattacharyya(
    first: ArrayView2<f32>,
    second: ArrayView2<f32>,
    parts: &[Part],
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    ensure_parts("first", &first, parts)?;
    ensure_parts("second", &second, parts)?;
    let (shape, columns) = ((first.nrows(), second.nrows()), first.ncols());
    let (first, second, mut others) =
        (Rows::new(first), Rows::new(second), vec![vec![0.0; columns]; shape.1]);
    others.iter_mut().enumerate().for_each(|(row, out)| prepare(second.row(row), parts, out));
    runtime.build_rows(shape, |rows, out| {
        let mut own = vec![0.0; columns];
        for (row, out) in rows.zip(out.chunks_exact_mut(shape.1)) {
            prepare(first.row(row), parts, &mut own);
            out.iter_mut().zip(&others).for_each(|(out, other)| *out = distance(&own, other, parts));
        }
        Ok(())
    })
}
