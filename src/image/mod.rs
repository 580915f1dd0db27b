//! What the jobs share: images on one scale, noise, colour, pyramids, filters, the census and texture.
//!
//! It also has the papers' data costs.

mod block_cost;
mod census;
mod change;
mod colour;
mod contrast;
mod displacement;
mod filter;
mod gaps;
mod grey;
mod input;
mod intensity;
mod noise;
mod pyramid;
mod scale;
pub(crate) mod survey;
mod texture;
mod tone_curve;

pub use block_cost::{BlockCost, block_costs};
pub use census::census;
pub use change::change_statistic;
pub use colour::lab;
pub use contrast::contrast_weights;
pub use displacement::{DisplacementCosts, MAX_REACH};
pub use filter::{convolve, gaussian_blur, gradient_length, join_channels, shrink};
pub use gaps::fill_masked;
pub use input::Image;
pub use intensity::{LUMA, intensity, mix_channels};
pub use noise::noise_deviation;
pub use pyramid::{Sample, halve, halve_around_gaps};
pub use scale::Scale;
pub use texture::{BENDS, texture};

pub(crate) use census::{RING, ring, ring_where};
#[cfg(feature = "python")]
pub(crate) use contrast::{Contrast, contrasts, robust_mean_square};
pub(crate) use filter::{gaussian_taps, mirror};
pub(crate) use grey::{Grey, Turn};
pub(crate) use input::{Screened, Value, Values, screen_pair, with_values};
pub(crate) use intensity::nearest_byte;
pub(crate) use pyramid::{GAUSSIAN, MEAN, halve_along};
use scale::Curve;
pub(crate) use scale::interpolate;
