//! Optical flow: with flow `(u, v)`, `first[y, x]` matches `second[y + v, x + u]`.
//!
//! A flow is `(rows, columns, 2)`. Whole vectors belong to blocks of [`BLOCK`]² pixels, and come for both directions
//! at once, as `(2 × block rows, block columns, 2)`: from the first image to the second, and below that the way
//! back. Images are floats, with NaN where masked.

mod blocks;
mod consistency;
mod cubic;
mod lattice;
mod refine;
mod resample;
mod search;

pub use blocks::{BLOCK, Blocks};
pub use consistency::{consistent, spread, visible};
pub use refine::{Refinement, refine};
pub use resample::{adopt, enlarge, warp, whole_vectors};
pub use search::{Proposals, Search};

use crate::error::{Result, ensure_not_empty, ensure_shape};

/// The rows and columns of an array of vectors.
fn size_of_field(name: &'static str, shape: &[usize]) -> Result<(usize, usize)> {
    ensure_not_empty(name, shape)?;
    ensure_shape(name, shape, &[shape[0], shape[1], 2])?;
    Ok((shape[0], shape[1]))
}

/// The shape of the whole vectors of an image.
fn shape_of_vectors((height, width): (usize, usize)) -> [usize; 3] {
    [2 * height.div_ceil(BLOCK), width.div_ceil(BLOCK), 2]
}
