//! Optical flow: with flow `(u, v)`, `first[y, x]` matches `second[y + v, x + u]`. Volumes have `(u, v, w)`.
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
mod borders;
mod calibration;
#[cfg(feature = "python")]
pub(crate) mod chunks;
mod coarse_to_fine;
mod confidence;
mod consistency;
mod cubic;
mod estimator;
mod field;
mod fusion;
mod interpolation;
mod lattice;
mod least_squares;
mod matching;
mod odds;
mod output;
mod polish;
mod pyramid;
mod resample;
mod search;
#[cfg(test)]
mod tests;
mod translation;
mod tuning;
mod variational;
mod volume;
mod warp;

use blocks::BLOCK;
pub use calibration::Calibration;
pub use estimator::{Estimator, Flow, Options, Quality, Volume};
pub use warp::{Interpolation, warp};

/// Rows in a task of a light pass over blocks, given how many blocks a row has.
fn rows_of_blocks(columns: usize) -> usize {
    2048_usize.div_ceil(columns)
}

/// The shape of the whole vectors of an image.
fn shape_of_vectors((height, width): (usize, usize)) -> [usize; 3] {
    [2 * height.div_ceil(BLOCK), width.div_ceil(BLOCK), 2]
}
