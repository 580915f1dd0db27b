//! Estimating the range of disparities, from a thumbnail.

use super::UNKNOWN;
use super::level::{Level, search_size};
use super::stencils::despeckle;
use super::{MAX_DISPARITY, fast};
use crate::{Result, Runtime};

/// The believable disparities of a thumbnail, of either sign.
pub(super) struct Glimpse {
    /// In the full pair's pixels, lowest first.
    pub disparities: Vec<i64>,
    /// The full pair's pixels in one of the thumbnail's.
    pub scale: i64,
}

impl Glimpse {
    /// `level` is `halvings` coarser than the full pair.
    pub fn new(level: &Level, halvings: u32, runtime: &Runtime) -> Result<Self> {
        let (mut level, mut scale, tuning) = (*level, 1 << halvings, level.tuning);
        while let shape @ [_, width] = level.shape()
            && (width > tuning.thumbnail_width || search_size(shape, width, 2) > tuning.fast.largest_search)
        {
            level = level.halved(runtime)?;
            scale *= 2;
        }
        let reach = (level.shape()[1] * 3 / 5) as i16;
        let cells = fast::search(&Level { range: (-reach, reach), ..level }, runtime)?;
        let cells = despeckle(cells.view(), tuning.fast.support, runtime)?;
        let mut known: Vec<i16> = cells.as_slice().iter().copied().filter(|&cell| cell != UNKNOWN).collect();
        known.sort_unstable();
        Ok(Self { disparities: known.into_iter().map(|cell| scale * i64::from(cell)).collect(), scale })
    }

    /// Interpolates between the disparities, of which there must be some.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.disparities.len() - 1) as f64;
        let [below, above] =
            [place.floor(), place.ceil()].map(|index| self.disparities[index as usize] as f64);
        below + (above - below) * place.fract()
    }

    /// A generous range for a pair of this width: too wide costs a little time, and too narrow loses near objects.
    pub fn range(&self, width: usize) -> (i16, i16) {
        let within_limit = |end: f64| (end as i16).clamp(-MAX_DISPARITY, MAX_DISPARITY);
        if self.disparities.is_empty() {
            let reach = within_limit((width / 4) as f64);
            return (-reach, reach);
        }
        // Disparities are negative if the cameras are swapped. Near objects can be small; the background is not.
        let is_swapped = self.quantile(0.5) < 0.0;
        let [far, near] = [0.02, 0.998]
            .map(|share| if is_swapped { -self.quantile(1.0 - share) } else { self.quantile(share) });
        let slack = (2 * self.scale + 2) as f64;
        let mut lowest = far - 0.4 * (near - far) - slack;
        // With parallel cameras, nothing lies beyond disparity 0.
        if far > self.scale as f64 {
            lowest = lowest.max(0.0);
        }
        let (low, high) =
            (within_limit(lowest.floor()), within_limit((near + 0.2 * (near - far) + slack).ceil()));
        if is_swapped { (-high, -low) } else { (low, high) }
    }
}
