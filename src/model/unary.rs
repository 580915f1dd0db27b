//! Sources of unary costs: pixel by pixel for any model, or in the sweep's own layout for speed.

use ndarray::{ArrayBase, Data, Dimension};

use crate::Result;
use crate::grid::Cost;
use crate::runtime::Runtime;

/// What each label costs at each pixel, stored or computed on demand. Lower is better; infinity forbids.
///
/// Pixels are numbered in C order. Arrays whose last axis is the labels implement it. A source needs only the
/// first two methods; solvers call the batched ones, which it can override to be faster or to fail.
pub trait Unary: Send + Sync {
    /// The grid's two or three axes, and then the number of labels.
    fn shape(&self) -> Vec<usize>;

    /// The cost of one label at one pixel.
    fn cost(&self, pixel: usize, label: usize) -> f64;

    /// Writes all costs of these pixels, of which there is at least one, pixel after pixel.
    fn fill(&self, pixels: &[usize], out: &mut [f64]) -> Result<()> {
        fill_one_by_one(self, pixels, out);
        Ok(())
    }

    /// Writes the cost of one label for each of these pixels.
    fn pick(&self, pixels: &[usize], labels: &[usize], out: &mut [f64]) -> Result<()> {
        for ((&pixel, &label), out) in pixels.iter().zip(labels).zip(out) {
            *out = self.cost(pixel, label);
        }
        Ok(())
    }

    /// Whether the costs are in memory. If not, solvers that can do without a copy of them make none.
    fn is_stored(&self) -> bool {
        false
    }
}

fn fill_one_by_one<U: Unary + ?Sized>(unary: &U, pixels: &[usize], out: &mut [f64]) {
    for (&pixel, out) in pixels.iter().zip(out.chunks_exact_mut(out.len() / pixels.len())) {
        (0..).zip(out).for_each(|(label, out)| *out = unary.cost(pixel, label));
    }
}

impl<T: Copy + Into<f64>, S: Data<Elem = T> + Send + Sync, D: Dimension> Unary for ArrayBase<S, D> {
    fn shape(&self) -> Vec<usize> {
        self.raw_dim().slice().to_vec()
    }

    fn cost(&self, pixel: usize, label: usize) -> f64 {
        let (mut index, mut rest) = (self.raw_dim(), pixel);
        let (last, axes) = index.slice_mut().split_last_mut().expect("there is an axis of labels");
        for side in axes.iter_mut().rev() {
            (*side, rest) = (rest % *side, rest / *side);
        }
        *last = label;
        self[index].into()
    }

    fn fill(&self, pixels: &[usize], out: &mut [f64]) -> Result<()> {
        let count = out.len() / pixels.len();
        let Some(costs) = self.as_slice() else {
            fill_one_by_one(self, pixels, out);
            return Ok(());
        };
        let are_consecutive =
            pixels.iter().zip(pixels[0]..).fold(true, |all, (&pixel, next)| all & (pixel == next));
        let stretch = if are_consecutive { out.len() } else { count };
        for (&pixel, out) in pixels.iter().zip(out.chunks_exact_mut(stretch)) {
            out.iter_mut()
                .zip(&costs[pixel * count..][..stretch])
                .for_each(|(out, &cost)| *out = cost.into());
        }
        Ok(())
    }

    fn pick(&self, pixels: &[usize], labels: &[usize], out: &mut [f64]) -> Result<()> {
        let (costs, count) = (self.as_slice(), self.raw_dim()[self.ndim() - 1]);
        for ((&pixel, &label), out) in pixels.iter().zip(labels).zip(out) {
            *out = costs.map_or_else(|| self.cost(pixel, label), |costs| costs[pixel * count + label].into());
        }
        Ok(())
    }

    fn is_stored(&self) -> bool {
        true
    }
}

/// An image's unary costs, computed a band of rows at a time with one row in each vector lane.
pub trait BandCosts<T: Cost>: Sync {
    /// Rows, columns and labels.
    fn shape(&self) -> [usize; 3];

    /// Writes the costs of the [`T::lanes`](Cost::lanes) rows from `top` on, as `band[column][label][row]`.
    ///
    /// The band is padded to a multiple of that many columns. Outside the image any finite cost will do.
    fn fill_band(&self, top: usize, band: &mut [T], runtime: &Runtime) -> Result<()>;
}
