//! Pixel classification: multiscale features as bytes, and boosted random ferns on them.
//!
//! ```
//! use labelfield::classify::{Ferns, Multiscale};
//! use labelfield::ndarray::Array4;
//!
//! let runtime = labelfield::Runtime::new()?;
//! // One plane, which is bright from column 20 on.
//! let image = Array4::from_shape_fn((1, 30, 40, 1), |(_, _, x, _)| if x < 20 { 50.0 } else { 200.0 });
//! let features = Multiscale::new(image.view(), [f32::INFINITY, 1.0, 1.0], 3, &runtime)?;
//!
//! let marked: Vec<usize> = (0..30).flat_map(|y| [40 * y + 5, 40 * y + 35]).collect();
//! let classes: Vec<i32> = [1, 2].repeat(30);
//! let samples = features.sample(&marked, &runtime)?;
//! let ferns = Ferns::fit(samples.view(), &classes, &vec![1.0; features.count()], 64, &runtime)?;
//!
//! let costs = ferns.costs(&features, &runtime)?;
//! assert!(costs.view()[[0, 10, 38, 1]] < costs.view()[[0, 10, 38, 0]]);
//! # Ok::<(), labelfield::Error>(())
//! ```

mod boosting;
mod ferns;
mod multiscale;

pub use ferns::{DEPTH, Ferns, LEAVES, MAX_FERNS};
pub use multiscale::{Kind, Multiscale, halving};
