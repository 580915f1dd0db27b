//! The data cost of Pérez and Heitz for optical flow, computed on demand.

use ndarray::{Array2, ArrayView2};

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::model::Unary;

/// The most that a label can move a pixel along each axis: its square holds nearly [`MAX_LABELS`](crate::model::MAX_LABELS).
pub const MAX_REACH: usize = 90;

/// `(first[y, x] - second[y + v, x + u])²` for every `(u, v)` within a reach. The border repeats.
#[derive(Clone, Debug)]
pub struct DisplacementCosts<'a> {
    images: [Rows<'a, f32>; 2],
    height: usize,
    width: usize,
    reach: usize,
}

impl<'a> DisplacementCosts<'a> {
    /// Costs of the `(2 × reach + 1)²` [vectors](Self::vectors).
    pub fn new(first: ArrayView2<'a, f32>, second: ArrayView2<'a, f32>, reach: usize) -> Result<Self> {
        ensure_not_empty("first", first.shape())?;
        ensure_shape("second", second.shape(), first.shape())?;
        ensure!(reach <= MAX_REACH, "reach", "is {reach}; the limit is {MAX_REACH}");
        Ok(Self {
            images: [first, second].map(Rows::new),
            height: first.nrows(),
            width: first.ncols(),
            reach,
        })
    }

    /// Each label's `(u, v)`, with `u` changing fastest.
    pub fn vectors(reach: usize) -> Array2<i16> {
        let side = 2 * reach + 1;
        Array2::from_shape_fn((side * side, 2), |(label, axis)| {
            [label % side, label / side][axis] as i16 - reach as i16
        })
    }

    /// A coordinate moved by `step - reach`, and kept inside.
    #[inline]
    fn moved(&self, index: usize, step: usize, length: usize) -> usize {
        (index + step).saturating_sub(self.reach).min(length - 1)
    }
}

impl Unary for DisplacementCosts<'_> {
    fn shape(&self) -> Vec<usize> {
        vec![self.height, self.width, (2 * self.reach + 1).pow(2)]
    }

    fn cost(&self, pixel: usize, label: usize) -> f64 {
        let (y, x, side) = (pixel / self.width, pixel % self.width, 2 * self.reach + 1);
        let other = self.images[1].row(self.moved(y, label / side, self.height))
            [self.moved(x, label % side, self.width)];
        (f64::from(self.images[0].row(y)[x]) - f64::from(other)).powi(2)
    }

    fn fill(&self, pixels: &[usize], out: &mut [f64]) -> Result<()> {
        let side = 2 * self.reach + 1;
        for (&pixel, out) in pixels.iter().zip(out.chunks_exact_mut(side * side)) {
            let (y, x) = (pixel / self.width, pixel % self.width);
            let own = f64::from(self.images[0].row(y)[x]);
            let cost = |other: f32| (own - f64::from(other)).powi(2);
            for (step, out) in out.chunks_exact_mut(side).enumerate() {
                let row = self.images[1].row(self.moved(y, step, self.height));
                match x.checked_sub(self.reach).and_then(|start| row.get(start..start + side)) {
                    Some(inside) => out.iter_mut().zip(inside).for_each(|(out, &other)| *out = cost(other)),
                    None => (0..)
                        .zip(out)
                        .for_each(|(step, out)| *out = cost(row[self.moved(x, step, self.width)])),
                }
            }
        }
        Ok(())
    }
}
