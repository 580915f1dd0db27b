//! What moves before a still camera.
//!
//! ```
//! use labelfield::ndarray::{Array2, s};
//! use labelfield::{Runtime, motion};
//!
//! let (mut detector, runtime) = (motion::ForegroundDetector::new(motion::Options::default()), Runtime::new()?);
//! let mut frame = Array2::from_shape_fn((40, 60), |(y, x)| (y + x) as u8);
//! for _ in 0..30 {
//!     detector.update(frame.view(), &runtime)?;
//! }
//! frame.slice_mut(s![10..20, 30..45]).fill(200);
//! let found = detector.update(frame.view(), &runtime)?;
//! assert_eq!(motion::objects(found.mask.view())?[0].bounds, [10, 30, 20, 45]);
//! # Ok::<(), labelfield::Error>(())
//! ```

// The detector decides on cells of 2×2 pixels, and returns to pixels only along outlines. A frame passes through
// `cells`, `lighting`, `evidence`, `labels` and `outline`. Then `model`, `shadows`, `ghosts` and `picture` learn.

mod cells;
mod detector;
mod evidence;
mod ghosts;
mod labels;
mod lighting;
mod model;
mod objects;
mod outline;
mod picture;
mod pieces;
mod planes;
mod shadows;
mod state;
#[cfg(test)]
mod tests;
mod tuning;

pub use detector::{Foreground, ForegroundDetector, Options};
pub use objects::{Object, drop_small_objects, objects};
pub use state::State;
