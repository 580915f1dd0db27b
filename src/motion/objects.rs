//! The pieces of a mask.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::pieces::{Pieces, runs_of};
use crate::error::{Result, ensure};
use crate::grid::{MAX_PIXELS, flat};
use crate::runtime::simd_level;

/// A piece of a mask, whose pixels touch at their sides or corners.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Top, left, bottom and right. The ends are exclusive.
    pub bounds: [usize; 4],
    /// In pixels.
    pub area: usize,
    /// Their mean row and column.
    pub centre: [f64; 2],
}

fn pieces(mask: ArrayView2<bool>) -> Result<Pieces> {
    ensure!(mask.len() <= MAX_PIXELS, "mask", "has {} pixels; the limit is {MAX_PIXELS}", mask.len());
    let (width, flags) = (mask.ncols().max(1), flat(mask));
    let rows = bytemuck::cast_slice::<bool, u8>(&flags).chunks_exact(width);
    Ok(Pieces::new(runs_of(rows.enumerate(), u8::MAX, simd_level()?)))
}

/// The objects of a mask, in the order of their first pixels.
pub fn objects(mask: ArrayView2<bool>) -> Result<Vec<Object>> {
    let empty = Object { bounds: [usize::MAX, usize::MAX, 0, 0], area: 0, centre: [0.0; 2] };
    let mut objects = pieces(mask)?.fold(empty, |Object { bounds, area, centre }, run| {
        let (y, columns) = (run.row(), run.columns());
        *bounds = [bounds[0].min(y), bounds[1].min(columns.start), y + 1, bounds[3].max(columns.end)];
        *area += columns.len();
        centre[0] += columns.len() as f64 * y as f64;
        centre[1] += columns.len() as f64 * (columns.start + columns.end - 1) as f64 / 2.0;
    });
    objects.iter_mut().for_each(|object| object.centre = object.centre.map(|sum| sum / object.area as f64));
    Ok(objects)
}

/// Clears the objects of fewer than `min_area` pixels.
pub fn drop_small_objects(mut mask: ArrayViewMut2<bool>, min_area: usize) -> Result<()> {
    if min_area > 1 {
        let pieces = pieces(mask.view())?;
        let areas = pieces.fold(0, |area, run| *area += run.columns().len());
        for run in pieces.runs_where(|piece| areas[piece] < min_area) {
            mask.slice_mut(s![run.row(), run.columns()]).fill(false);
        }
    }
    Ok(())
}
