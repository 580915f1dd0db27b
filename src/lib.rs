//! A label for every pixel: Markov random fields on grids, fast marching, and the kernels of stereo, optical
//! flow, motion masks and segmentation.
//!
//! - [`model`] describes an energy, and [`solve`] minimises or samples it.
//! - [`march`] grows labels from seeds.
//! - [`image`] turns pictures into costs, and labels into disparities, flow and masks.
//! - [`regions`] describes, clusters and merges regions.
//! - A [`Runtime`] says how a call runs. Results are the same bits for any threads and instruction set.
//!
//! Inputs are [`ndarray`] views of any layout. The finished jobs, such as `match_stereo`, are short recipes
//! over these parts in the Python package of the same name.
//!
//! A stereo pair, matched by belief propagation:
//!
//! ```
//! use labelfield::image::{BlockCost, block_costs};
//! use labelfield::ndarray::{Array2, s};
//! use labelfield::solve::{Method, Options, minimize};
//! use labelfield::{Model, Pairwise, Runtime};
//!
//! let scene = Array2::from_shape_fn((20, 43), |(y, x)| ((x * x + 7 * y) % 31) as f32);
//! let pair = (scene.slice(s![.., ..40]), scene.slice(s![.., 3..]));
//!
//! let runtime = Runtime::new()?;
//! let lowest = Array2::zeros((20, 40));
//! let cost = BlockCost { block: 3, outside: 5.0, right_mask: None };
//! let costs = block_costs(pair, (lowest.view(), 8), cost, &runtime)?;
//! let model = Model::new(costs.view(), Pairwise::Linear { slope: 4.0, cap: Some(12.0) }, 1)?;
//! let solution = minimize(&model, Method::Bp, Options::default(), &runtime)?;
//! assert_eq!(solution.labels[[10, 20]], 3);
//! # Ok::<(), labelfield::Error>(())
//! ```

mod error;
pub mod flow;
mod grid;
pub mod image;
pub mod march;
pub mod model;
#[cfg(feature = "python")]
mod python;
pub mod regions;
pub mod runtime;
pub mod solve;
pub mod stereo;

pub use error::{Error, Result};
pub use grid::{Cost, Grid, MAX_PIXELS};
pub use model::{Model, Pairwise};
pub use ndarray;
pub use runtime::Runtime;
