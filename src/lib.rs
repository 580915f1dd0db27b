//! A label for every pixel: stereo, optical flow, Markov random fields on grids and graphs, and fast marching.
//!
//! A real stereo pair, with nothing to tune:
//!
//! ```
//! use labelfield::ndarray::ArrayView2;
//! use labelfield::{Runtime, stereo};
//!
//! let left = image::open("examples/motorcycle/left.png")?.into_luma8();
//! let right = image::open("examples/motorcycle/right.png")?.into_luma8();
//! let shape = (left.height() as usize, left.width() as usize);
//! let (left, right) = (ArrayView2::from_shape(shape, &left)?, ArrayView2::from_shape(shape, &right)?);
//!
//! let found = stereo::Matcher::new(stereo::Options::default()).compute(left, right, &Runtime::new()?)?;
//! assert!((found.disparity.view()[[125, 185]] - 24.5).abs() < 0.5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`stereo`], [`flow`] and [`motion`] are finished jobs. They give the same bits as the Python package.
//! - [`model`] describes an energy on a grid and [`graph`] one on any graph, and [`solve`] minimises or samples it.
//! - [`march`] grows labels from seeds.
//! - [`image`](mod@image) has what the jobs share, from an image's scale to its texture.
//! - [`classify`] learns classes from marked pixels, and finds them in other images.
//! - [`refine`] measures a classifier's borders, and gives the costs that snap them to an image.
//! - [`regions`] describes, clusters and merges regions.
//! - A [`Runtime`] says how a call runs. Results are the same bits for any threads and instruction set.
//!
//! Inputs are [`ndarray`] views of any layout.

pub mod classify;
mod error;
pub mod flow;
pub mod graph;
mod grid;
pub mod image;
pub mod march;
pub mod model;
pub mod motion;
#[cfg(feature = "python")]
mod python;
pub mod refine;
pub mod regions;
pub mod runtime;
pub mod solve;
pub mod stereo;

// The tests of private kernels share the helpers of the public ones, which name the crate from outside.
#[cfg(test)]
extern crate self as labelfield;
#[cfg(test)]
#[path = "../tests/core/support/mod.rs"]
#[allow(dead_code)]
mod support;

pub use error::{Error, Result};
pub use graph::GraphModel;
pub use grid::{Cost, Grid, MAX_PIXELS};
pub use model::{Model, Pairwise};
pub use ndarray;
pub use runtime::Runtime;
