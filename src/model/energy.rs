//! The exact energy of a labelling.

use std::ops::Range;

use ndarray::{ArrayView, Dimension};

use super::{Form, LabelSet, Model};
use crate::error::{Error, Result, ensure, ensure_shape};
use crate::grid::{Direction, flat};
use crate::runtime::{Runtime, dispatch};

impl Model<'_> {
    /// The energy of a labelling, in `f64` from the costs as given. Labels of masked pixels are ignored.
    pub fn energy<D: Dimension>(&self, labels: ArrayView<i32, D>, runtime: &Runtime) -> Result<f64> {
        ensure_shape("labels", labels.shape(), self.grid.shape())?;
        self.energy_of("labels", &flat(labels), runtime)
    }

    pub(crate) fn energy_of(&self, argument: &'static str, labels: &[i32], runtime: &Runtime) -> Result<f64> {
        let (width, directions) = (self.grid.width(), self.grid.directions());
        let parts = runtime.map_rows(self.grid.rows(), width, |rows| {
            dispatch!(runtime.simd(), _ => {
                let pixels = rows.start * width..rows.end * width;
                Ok(self.unary_energy(argument, labels, pixels)? + self.pairwise_energy(labels, rows, &directions))
            })
        })?;
        let energy: f64 = parts.iter().sum();
        ensure!(!energy.is_nan(), "unary", "gives no energy for these labels: a cost is NaN");
        Ok(energy)
    }

    #[inline(always)]
    fn unary_energy(&self, argument: &'static str, labels: &[i32], pixels: Range<usize>) -> Result<f64> {
        let pixels = self.sites().used(pixels);
        let indices: Vec<usize> = match &self.labels {
            LabelSet::Range { .. } => pixels.iter().map(|&pixel| labels[pixel] as usize).collect(),
            LabelSet::Candidates(candidates) => candidates.indices(self.grid.width(), &pixels, labels),
        };
        if indices.iter().fold(0, |highest, &index| index.max(highest)) >= self.count {
            let (&pixel, _) =
                pixels.iter().zip(indices).find(|&(_, index)| index >= self.count).expect("just seen");
            let at = self.grid.coordinates(pixel);
            let problem = format!("has {} at {at:?}, which is not one of the model's labels", labels[pixel]);
            return Err(Error::Invalid { argument, problem });
        }
        let mut costs = vec![0.0; pixels.len()];
        self.unary.pick(&pixels, &indices, &mut costs)?;
        Ok(sum(&costs))
    }

    #[inline(always)]
    fn pairwise_energy(&self, labels: &[i32], rows: Range<usize>, directions: &[Direction]) -> f64 {
        let (width, form) = (self.grid.width(), self.pairwise.form());
        let (mut weights, mut sums) = (vec![0.0; width], vec![0.0; width]);
        for row in rows {
            for &direction in directions {
                self.weights_of_row(direction, row, &mut weights);
                let (near, far) = (&labels[row * width..], labels.get(row * width + direction.stride..));
                let edges = sums.iter_mut().zip(&weights).zip(near.iter().zip(far.unwrap_or_default()));
                if let Form::Curve(curve) = form {
                    edges.for_each(|((sum, weight), (&a, &b))| *sum += weight * curve.between(a, b));
                } else {
                    // A label that is out of range is masked, or is reported by the task that has its row.
                    let last = self.count - 1;
                    edges.for_each(|((sum, weight), (&a, &b))| {
                        *sum += weight * form.cost(last.min(a as usize), last.min(b as usize))
                    });
                }
            }
        }
        sum(&sums)
    }
}

/// A sum that vectorises, in an order that does not depend on the vector's width.
#[inline(always)]
fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += value);
    }
    sums.iter().chain(rest).sum()
}
