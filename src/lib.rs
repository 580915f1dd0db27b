//! A label for every pixel: Markov random fields on grids, their solvers, and the kernels of stereo matching.
//!
//! - [`model`] describes an energy, and [`solve`] minimises it.
//! - [`image`] has the per-pixel kernels that turn pictures into costs and labels into disparities.
//! - A [`Runtime`] says how a call runs. Results are the same bits for any threads and instruction set.
//!
//! Inputs are [`ndarray`] views of any layout. The finished jobs, such as `match_stereo`, are short recipes
//! over these parts in the Python package of the same name.

mod error;
mod grid;
pub mod image;
pub mod march;
pub mod model;
#[cfg(feature = "python")]
mod python;
pub mod regions;
pub mod runtime;
pub mod solve;

pub use error::{Error, Result};
pub use grid::{Cost, Grid, MAX_PIXELS};
pub use model::{Model, Pairwise};
pub use ndarray;
pub use runtime::Runtime;
