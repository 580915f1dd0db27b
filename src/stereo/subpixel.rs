//! Fractions of a pixel, by one Gauss-Newton step from the whole disparities.
//!
//! The images are compared by their horizontal slopes, which a change of brightness leaves alone. Each pixel
//! proposes a disparity, and the result is the weighted mean of the proposals on its own surface within 5×5.

use std::ops::Range;

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::pair::Pair;
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Around, MAX_LANES, Padded, load, store};
use crate::runtime::{Buffer2, Runtime, dispatch};

const RADIUS: usize = 2;
const SIDE: usize = 2 * RADIUS + 1;
/// Neighbours whose whole disparities differ by at most this lie on one surface.
const SURFACE: i16 = 2;
/// Proposals are in sixteenths of a pixel.
const UNIT: i16 = 16;
/// A blank pixel has weight 1, and one whose slope changes by this much a pixel has weight 2.
const NOISE: f32 = 4.0;
/// The highest weight. It keeps one strong edge from outvoting a window, and the sums inside 16 bits.
const HEAVIEST: f32 = 13.0;
/// In place of a pixel's curvature, which never reaches it.
const NO_MATCH: i16 = i16::MIN;

/// Refines whole disparities, within `low..=high`.
pub fn subpixel(
    pair: &Pair,
    disparity: ArrayView2<i16>,
    (low, high): (i16, i16),
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    ensure_shape("disparity", disparity.shape(), &pair.shape())?;
    ensure!(low <= high, "disparity_range", "is ({low}, {high}); expected the lowest first");
    let limits = (low.into(), high.into());
    runtime.build_rows(
        disparity.dim(),
        |rows, out| dispatch!(runtime.simd(), simd => refine_rows(simd, pair, disparity, limits, rows, out)),
    )
}

#[inline(always)]
fn refine_rows<S: Simd>(
    simd: S,
    pair: &Pair,
    disparity: ArrayView2<i16>,
    limits: (f32, f32),
    rows: Range<usize>,
    out: &mut [f32],
) -> Result<()> {
    let (lanes, [height, width]) = (S::i16s::LEN, pair.shape());
    let read = rows.start.saturating_sub(RADIUS)..height.min(rows.end + RADIUS);
    let left = Padded::new(pair.left.image, read.clone(), 2)?;
    let right = Padded::new(pair.right.image, read.clone(), 2)?;
    let disparity = Padded::new(disparity, read.clone(), RADIUS)?;
    let mut row = Row::new(width);
    let vectors = width.div_ceil(lanes);
    let nothing = Sum::<S>::around(S::i16s::splat(simd, 0));
    let mut ring: [_; SIDE] = std::array::from_fn(|_| vec![nothing; vectors]);

    for y in read.start..rows.end + RADIUS {
        ring.rotate_left(1);
        if y < height {
            let whole = disparity.around(y);
            row.fetch_matches(
                simd,
                right.around(y),
                whole.shifted(0, 0),
                [&pair.left, &pair.right].map(|f| f.mask_row(y)),
            );
            row.propose(simd, left.around(y), whole.shifted(0, 0));
            for (x, sum) in (0..).step_by(lanes).zip(&mut ring[SIDE - 1]) {
                *sum = row.sum_around(simd, x, whole.shifted(0, -(RADIUS as isize)));
            }
        } else {
            ring[SIDE - 1].fill(nothing);
        }
        let Some(centre) = y.checked_sub(RADIUS).filter(|centre| rows.contains(centre)) else { continue };
        let out = &mut out[(centre - rows.start) * width..][..width];
        for index in 0..vectors {
            let mut total = Sum::around(ring[RADIUS][index].whole);
            for sums in &ring {
                total.add(sums[index]);
            }
            total.store_mean(limits, out, index * lanes);
        }
    }
    Ok(())
}

/// A vector of proposals, or of sums of them. `weighted` wraps around; its offset from `whole` does not.
#[derive(Clone, Copy)]
struct Sum<S: Simd> {
    whole: S::i16s,
    weight: S::i16s,
    weighted: S::i16s,
}

impl<S: Simd> Sum<S> {
    #[inline(always)]
    fn around(whole: S::i16s) -> Self {
        let zero = S::i16s::splat(whole.token(), 0);
        Self { whole, weight: zero, weighted: zero }
    }

    /// Adds `other` where it lies on the same surface.
    #[inline(always)]
    fn add(&mut self, other: Self) {
        let same_surface = (other.whole - (self.whole - SURFACE)).cast_unsigned().simd_le(2 * SURFACE as u16);
        self.weight = same_surface.select(self.weight + other.weight, self.weight);
        self.weighted = same_surface.select(self.weighted + other.weighted, self.weighted);
    }

    #[inline(always)]
    fn store_mean(self, (low, high): (f32, f32), out: &mut [f32], x: usize) {
        let total = self.weight * UNIT;
        let (whole, offset, total) =
            (floats::<S>(self.whole), floats::<S>(self.weighted - total * self.whole), floats::<S>(total));
        for half in 0..2 {
            store(
                (whole[half] + offset[half] / total[half]).max(low).min(high),
                out,
                x + half * S::f32s::LEN,
            );
        }
    }
}

/// The working arrays of one row.
struct Row {
    width: usize,
    smoothed: Vec<i16>,
    /// The right image's slope and curvature at each column, and then a column that matches nothing.
    right: Vec<[i16; 2]>,
    columns: Vec<u32>,
    matched: Vec<[i16; 2]>,
    /// Each with a margin of zeros.
    weight: Vec<i16>,
    weighted: Vec<i16>,
}

impl Row {
    fn new(width: usize) -> Self {
        let length = width.next_multiple_of(MAX_LANES) + MAX_LANES;
        let (plane, pairs) = (|| vec![0; length], || vec![[0; 2]; length]);
        let columns = vec![0; width.next_multiple_of(MAX_LANES)];
        Self {
            width,
            smoothed: plane(),
            right: pairs(),
            columns,
            matched: pairs(),
            weight: plane(),
            weighted: plane(),
        }
    }

    /// The vertical half of the Sobel filter, from two columns left of the row.
    #[inline(always)]
    fn smooth(&mut self, image: Around<u8>) {
        let (above, level, below) = (image.shifted(-1, -2), image.shifted(0, -2), image.shifted(1, -2));
        let out = &mut self.smoothed[..self.columns.len() + 4];
        for (((out, &above), &level), &below) in out.iter_mut().zip(above).zip(level).zip(below) {
            *out = i16::from(above) + 2 * i16::from(level) + i16::from(below);
        }
    }

    /// The slope at a vector of pixels, and twice its derivative.
    #[inline(always)]
    fn slope_and_curvature<S: Simd>(&self, simd: S, x: usize) -> (S::i16s, S::i16s) {
        let window = &self.smoothed[x..x + S::i16s::LEN + 4];
        let (before, centre, after): (S::i16s, S::i16s, S::i16s) =
            (load(simd, window, 1), load(simd, window, 2), load(simd, window, 3));
        (
            after - before,
            load::<S, S::i16s>(simd, window, 0) + load::<S, S::i16s>(simd, window, 4) - centre - centre,
        )
    }

    #[inline(always)]
    fn fetch_matches<S: Simd>(
        &mut self,
        simd: S,
        image: Around<u8>,
        whole: &[i16],
        masks: [Option<&[bool]>; 2],
    ) {
        let (lanes, width) = (S::i16s::LEN, self.width);
        self.smooth(image);
        for x in (0..width).step_by(lanes) {
            let (slope, curvature) = self.slope_and_curvature(simd, x);
            let (low, high) = slope.interleave(curvature);
            store(low, self.right.as_flattened_mut(), 2 * x);
            store(high, self.right.as_flattened_mut(), 2 * x + lanes);
        }
        self.right[width] = [0, NO_MATCH];
        hide(&mut self.right[..width], masks[1]);
        for (x, (column, &whole)) in self.columns.iter_mut().zip(whole).enumerate() {
            *column = ((x as i32 - i32::from(whole)) as u32).min(width as u32);
        }
        let right = &self.right[..];
        for (matched, columns) in
            self.matched.as_chunks_mut::<4>().0.iter_mut().zip(self.columns.as_chunks::<4>().0)
        {
            for (matched, &column) in matched.iter_mut().zip(columns) {
                *matched = right[column as usize];
            }
        }
        hide(&mut self.matched[..width], masks[0]);
    }

    #[inline(always)]
    fn propose<S: Simd>(&mut self, simd: S, image: Around<u8>, whole: &[i16]) {
        let (lanes, zero) = (S::i16s::LEN, S::i16s::splat(simd, 0));
        self.smooth(image);
        for x in (0..self.width).step_by(lanes) {
            let (own, matched) = (self.slope_and_curvature(simd, x), self.matched.as_flattened());
            let other = load::<S, S::i16s>(simd, matched, 2 * x).deinterleave(load::<S, S::i16s>(
                simd,
                matched,
                2 * x + lanes,
            ));
            let (error, curvature) = (
                floats::<S>(other.0 - own.0),
                floats::<S>(other.1.simd_eq(NO_MATCH).select(zero, own.1 + other.1)),
            );
            let [mut weight, mut offset] = [[S::i32s::splat(simd, 0); 2]; 2];
            for half in 0..2 {
                let derivative = curvature[half] * 0.25;
                let certainty = derivative * derivative + NOISE * NOISE;
                let fraction = (error[half] * derivative / certainty).max(-1.0).min(1.0);
                let rounded = (certainty * (1.0 / (NOISE * NOISE))).min(HEAVIEST).round_ties_even();
                (weight[half], offset[half]) =
                    (rounded.to_int(), (rounded * f32::from(UNIT) * fraction).round_ties_even().to_int());
            }
            let (weight, offset) =
                (weight[0].saturating_narrow(weight[1]), offset[0].saturating_narrow(offset[1]));
            store(weight, &mut self.weight, x + RADIUS);
            store(
                weight * UNIT * load::<S, S::i16s>(simd, whole, x) + offset,
                &mut self.weighted,
                x + RADIUS,
            );
        }
        self.weight[RADIUS + self.width..][..RADIUS].fill(0);
        self.weighted[RADIUS + self.width..][..RADIUS].fill(0);
    }

    /// The sum of the proposals left and right of a vector of pixels. `whole` starts with the margin.
    #[inline(always)]
    fn sum_around<S: Simd>(&self, simd: S, x: usize, whole: &[i16]) -> Sum<S> {
        let window = x..x + S::i16s::LEN + SIDE - 1;
        let (whole, weight, weighted) =
            (&whole[window.clone()], &self.weight[window.clone()], &self.weighted[window]);
        let mut sum = Sum::around(load(simd, whole, RADIUS));
        for at in 0..SIDE {
            sum.add(Sum {
                whole: load(simd, whole, at),
                weight: load(simd, weight, at),
                weighted: load(simd, weighted, at),
            });
        }
        sum
    }
}

/// Marks the pixels whose slope or curvature reads a masked pixel, or one beyond the row's ends.
#[inline(always)]
fn hide(pixels: &mut [[i16; 2]], mask: Option<&[bool]>) {
    let (width, reach) = (pixels.len(), pixels.len().min(2));
    pixels[..reach].fill([0, NO_MATCH]);
    pixels[width - reach..].fill([0, NO_MATCH]);
    for ([_, curvature], used) in pixels[reach..].iter_mut().zip(mask.unwrap_or_default().windows(5)) {
        *curvature = if used[0] & used[1] & used[2] & used[3] & used[4] { *curvature } else { NO_MATCH };
    }
}

#[inline(always)]
fn floats<S: Simd>(values: S::i16s) -> [S::f32s; 2] {
    let (low, high) = values.widen();
    [low.to_float(), high.to_float()]
}
