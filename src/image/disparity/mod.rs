//! What happens to a disparity map after the solver: checking, filling, handing down and refining it.

mod guided;
mod margins;
mod occlusion;
mod stencils;
mod subpixel;

use ndarray::ArrayView2;

pub use guided::guided_median;
pub use margins::extend_margins;
pub use occlusion::{confirm, drop_collisions, validate};
pub use stencils::{candidates, despeckle, median};
pub use subpixel::subpixel;

use crate::Result;
use crate::runtime::{Buffer2, Runtime};

/// The disparity of a pixel that has none.
pub const UNKNOWN: i16 = i16::MIN;

/// Gives each run of [`UNKNOWN`] in a row the lower of its two ends, since what is hidden lies behind.
///
/// A row with no disparity copies the nearest that has one, and a map with none becomes `fallback`.
pub fn fill(disparity: ArrayView2<i16>, fallback: i16, runtime: &Runtime) -> Result<Buffer2<i16>> {
    let behind = |gap: &mut [i16], before: i16, after| gap.fill(before.min(after));
    super::gaps::fill_gaps(disparity, |_, _, value| value != UNKNOWN, behind, fallback, runtime)
}
