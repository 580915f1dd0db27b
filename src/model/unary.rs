//! Sources of unary costs: pixel by pixel for any model, or in a solver's own layout for speed.

use ndarray::{ArrayBase, Data, Ix3};

use crate::Result;
use crate::grid::Cost;
use crate::runtime::Runtime;

/// What each label costs at each pixel, stored or computed on demand. Lower is better; infinity forbids.
///
/// Arrays with shape `(rows, columns, labels)` implement it.
pub trait Unary: Sync {
    /// The costs' own type.
    type Value: Copy + Into<f64>;

    /// Rows, columns and labels.
    fn shape(&self) -> [usize; 3];

    /// The cost of one label at one pixel.
    fn cost(&self, y: usize, x: usize, label: usize) -> Self::Value;

    /// All costs of a row, pixel after pixel. A source that does not store them builds them in `scratch`.
    fn row<'s>(&'s self, y: usize, scratch: &'s mut Vec<Self::Value>) -> &'s [Self::Value] {
        collect_row(self, y, scratch)
    }
}

fn collect_row<'s, U: Unary + ?Sized>(unary: &U, y: usize, row: &'s mut Vec<U::Value>) -> &'s [U::Value] {
    let [_, width, count] = unary.shape();
    row.clear();
    for x in 0..width {
        row.extend((0..count).map(|label| unary.cost(y, x, label)));
    }
    row
}

impl<T: Copy + Into<f64>, S: Data<Elem = T> + Sync> Unary for ArrayBase<S, Ix3> {
    type Value = T;

    fn shape(&self) -> [usize; 3] {
        self.dim().into()
    }

    #[inline]
    fn cost(&self, y: usize, x: usize, label: usize) -> T {
        self[[y, x, label]]
    }

    fn row<'s>(&'s self, y: usize, scratch: &'s mut Vec<T>) -> &'s [T] {
        self.index_axis(ndarray::Axis(0), y).to_slice().unwrap_or_else(|| collect_row(self, y, scratch))
    }
}

/// Unary costs that are computed a band of rows at a time, with one row in each vector lane.
pub trait BandCosts<T: Cost>: Sync {
    /// Rows, columns and labels.
    fn shape(&self) -> [usize; 3];

    /// Writes the costs of the [`T::lanes`](Cost::lanes) rows from `top` on, as `band[column][label][row]`.
    ///
    /// The band is padded to a multiple of that many columns. Outside the image any finite cost will do.
    fn fill_band(&self, top: usize, band: &mut [T], runtime: &Runtime) -> Result<()>;
}
