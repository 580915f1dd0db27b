//! Optical flow: with flow `(u, v)`, `first[y, x]` matches `second[y + v, x + u]`.
//!
//! An [`Estimator`] does the whole job, and [`warp`] moves an image by the result.
//!
//! ```
//! use labelfield::ndarray::{Array2, s};
//! use labelfield::{Runtime, flow};
//!
//! let scene = Array2::from_shape_fn((83, 87), |(y, x)| ((31 * y * y + 17 * x * x + x * y) % 251) as u8);
//! let (first, second) = (scene.slice(s![..80, 7..]), scene.slice(s![3.., ..80]));
//!
//! let found = flow::Estimator::new(flow::Options::default()).compute(first, second, &Runtime::new()?)?;
//! assert_eq!([0, 1].map(|axis| found.flow.view()[[40, 40, axis]].round()), [7.0, -3.0]);
//! # Ok::<(), labelfield::Error>(())
//! ```

// Inside, a flow is `(rows, columns, 2)`. Whole vectors belong to blocks of `BLOCK`² pixels, and come for both
// directions at once, as `(2 × block rows, block columns, 2)`: from the first frame to the second, and below that
// the way back. Frames are grey levels as floats, with NaN where masked.

mod blocks;
#[cfg(feature = "python")]
pub(crate) mod chunks;
mod coarse_to_fine;
mod consistency;
mod cubic;
mod estimator;
mod lattice;
mod resample;
mod search;
#[cfg(test)]
mod tests;
mod tuning;
mod variational;
mod warp;

use blocks::BLOCK;
pub use estimator::{Calibration, Estimator, Flow, Options, Quality};
pub use warp::warp;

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
