//! Disparity from a rectified pair: `left[y, x]` matches `right[y, x - d]`.
//!
//! A [`Matcher`] does the whole job. The crate's first example shows it.

mod accurate;
mod alignment;
mod calibration;
mod candidate_costs;
mod cell_costs;
#[cfg(feature = "python")]
mod chunks;
mod confidence;
mod descriptor;
mod diagnosis;
mod edges;
mod fast;
mod level;
mod margins;
mod matcher;
mod occlusion;
mod pair;
mod photometry;
mod pixel_costs;
mod plane;
mod priors;
mod range;
mod repeats;
mod search;
mod smoothing;
mod spread;
mod stencils;
mod subpixel;
mod surfaces;
#[cfg(test)]
mod tests;
mod tuning;
mod weighted_median;

pub use alignment::Misalignment;
pub use calibration::Calibration;
pub use diagnosis::Warning;
pub use matcher::{Disparity, Matcher, Options, Quality};
pub use priors::Priors;
#[cfg(feature = "python")]
pub(crate) use {chunks::Overview, occlusion::unoccluded};

/// The largest disparity of either sign. They are 16-bit, with room for a range's length.
pub const MAX_DISPARITY: i16 = 16_383;

/// Values in a task that does little to each.
const GRAIN: usize = 1 << 15;

/// The disparity of a pixel that has none.
const UNKNOWN: i16 = i16::MIN;
