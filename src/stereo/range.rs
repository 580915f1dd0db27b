//! Estimating the range of disparities, from a thumbnail.

use super::MAX_DISPARITY;
use super::UNKNOWN;
use super::level::{Level, search_size, shrunken};
use super::priors::Expectation;
use super::search::Search;
use super::stencils::despeckle;
use crate::image::Turn;
use crate::{Result, Runtime};

/// The believable disparities of a thumbnail, of either sign.
pub(super) struct Glimpse {
    /// In the full pair's pixels, lowest first.
    pub disparities: Vec<i64>,
    /// The full pair's pixels in one of the thumbnail's.
    pub scale: i64,
    /// The mean belief of all cells' disparities, which is low if the pair matches.
    pub misfit: f64,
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
        // A fence matches at every multiple of its period, so each doubling of the disparity costs a little.
        let spans =
            std::iter::successors(Some(reach / 2), |span| Some(span / 2)).take(tuning.range.doublings);
        let modesty: Vec<_> = spans
            .map(|span| Expectation::everywhere(&level, (-span, span), tuning.range.per_doubling))
            .collect::<Result<_>>()?;
        let Search { cells, lowest, .. } =
            Search::new(&Level { range: (-reach, reach), ..level }, &modesty, runtime)?;
        let misfit = lowest.as_slice().iter().map(|&belief| u64::from(belief)).sum::<u64>() as f64
            / lowest.as_slice().len() as f64;
        let cells = despeckle(cells.view(), tuning.fast.support, runtime)?;
        let mut known: Vec<i16> = cells.as_slice().iter().copied().filter(|&cell| cell != UNKNOWN).collect();
        known.sort_unstable();
        Ok(Self {
            disparities: known.into_iter().map(|cell| scale * i64::from(cell)).collect(),
            scale,
            misfit,
        })
    }

    /// Interpolates between the disparities, of which there must be some.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.disparities.len() - 1) as f64;
        let [below, above] =
            [place.floor(), place.ceil()].map(|index| self.disparities[index as usize] as f64);
        below + (above - below) * place.fract()
    }

    /// Whether nearly all disparities are negative, as those of swapped cameras are and those of converging ones are not.
    pub fn is_swapped(&self) -> bool {
        !self.disparities.is_empty() && self.quantile(0.5) < 0.0 && self.quantile(0.95) <= 0.0
    }

    /// A generous range for a pair of this width: too wide costs a little time, and too narrow loses near objects.
    pub fn range(&self, width: usize) -> (i16, i16) {
        let within_limit = |end: f64| (end as i16).clamp(-MAX_DISPARITY, MAX_DISPARITY);
        if self.disparities.is_empty() {
            let reach = within_limit((width / 4) as f64);
            return (-reach, reach);
        }
        // Disparities are negative if the cameras are swapped. Near objects can be small; the background is not.
        let is_negative = self.quantile(0.5) < 0.0;
        let [far, near] = [0.02, 0.998]
            .map(|share| if is_negative { -self.quantile(1.0 - share) } else { self.quantile(share) });
        let slack = (2 * self.scale + 2) as f64;
        let mut lowest = far - 0.4 * (near - far) - slack;
        // With parallel cameras, nothing lies beyond disparity 0.
        if far > self.scale as f64 {
            lowest = lowest.max(0.0);
        }
        let (low, high) =
            (within_limit(lowest.floor()), within_limit((near + 0.2 * (near - far) + slack).ceil()));
        if is_negative { (-high, -low) } else { (low, high) }
    }
}

/// The highest disparity of a `range`, raised to hold upright objects that are too thin for a thumbnail.
///
/// They are searched for in a few rows that keep their columns. `level` is `halvings` coarser than the full pair.
pub(super) fn nearest_thin_object(
    level: &Level,
    range: (i16, i16),
    mut halvings: u32,
    runtime: &Runtime,
) -> Result<i16> {
    let (mut level, tuning) = (*level, &level.tuning.range);
    while level.shape()[1] > tuning.widest {
        (level, halvings) = (level.halved(runtime)?, halvings + 1);
    }
    let ([height, width], (low, high)) = (level.shape(), shrunken(range, halvings));
    let reach = (width / 3) as i16;
    if reach <= high {
        return Ok(range.1);
    }
    let rows = Turn::Skip(height.div_ceil(tuning.rows));
    let (left, right) = (level.left.turned(rows, runtime)?, level.right.turned(rows, runtime)?);
    let sparse = Level { left: &left, right: &right, range: (low, reach), ..level };
    let cells =
        Search::new(&sparse, &[Expectation::everywhere(&sparse, (low, high), tuning.beyond)?], runtime)?
            .cells;
    let mut nearer: Vec<i16> = cells.as_slice().iter().copied().filter(|&cell| cell > high - 2).collect();
    nearer.sort_unstable();
    let object = nearer.windows(tuning.fewest).rfind(|cells| cells[cells.len() - 1] - cells[0] <= 2);
    Ok(object.map_or(range.1, |cells| {
        (i32::from(cells[0] + cells[0] / 8 + 4) << halvings).min(MAX_DISPARITY.into()) as i16
    }))
}
