//! Per-pixel kernels: from pictures to costs, and from labels to disparities, flow and masks.

pub mod background;
mod block_cost;
mod census;
mod change;
mod colour;
mod contrast;
pub mod disparity;
mod displacement;
mod evidence;
mod filter;
pub mod flow;
mod gaps;
mod intensity;
mod matching;
mod pair;
mod pixel_costs;
mod pyramid;
mod texture;

pub use block_cost::{BlockCost, block_costs};
pub use census::census;
pub use change::change_statistic;
pub use colour::{lab, relight};
pub use contrast::{Contrast, contrast_caps, contrast_weights, contrasts, graded_caps, median_step};
pub use displacement::{DisplacementCosts, MAX_REACH};
pub use evidence::EvidenceCosts;
pub use filter::{convolve, gradient_length, join_channels, shrink};
pub use gaps::fill_masked;
pub use intensity::{LUMA, intensity, mix_channels};
pub use matching::{CandidateCosts, CellCosts};
pub use pair::{Frame, Pair};
pub use pixel_costs::{PixelCosts, Sight};
pub use pyramid::{Sample, halve};
pub use texture::{BENDS, texture};
