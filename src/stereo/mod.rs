//! Disparity from a rectified pair: `left[y, x]` matches `right[y, x - d]`.

mod accurate;
mod diagnosis;
mod fast;
mod level;
mod photometry;
mod range;
mod tuning;

pub use diagnosis::Warning;
use ndarray::Array2;

use crate::image::Grey;
use crate::runtime::{Buffer2, Buffer3};
use crate::{Result, Runtime};
use level::Level;

/// Disparities are 16-bit, with room for a range's length.
pub const MAX_DISPARITY: i16 = 16_383;

pub(crate) type Found = (Buffer2<f32>, Array2<bool>, (i16, i16), Option<Warning>);

/// Matches two greys, accurately if there are colours.
pub(crate) fn compute(
    [left, right]: &[Grey; 2],
    colours: Option<[Buffer3<u8>; 2]>,
    given: Option<(i16, i16)>,
    runtime: &Runtime,
) -> Result<Found> {
    let tuning = &tuning::TUNING;
    let level = Level { left, right, range: (0, 0), noise: 0.0, tuning };
    let shape = level.shape();
    let given = given
        .map_or_else(|| range::Glimpse::new(&level, 0, runtime).map(|found| found.range(shape[1])), Ok)?;
    let range = level::reachable(given, shape[1]);
    let levels = Level { range, ..level }
        .pyramid(level::halvings_for(shape, range, 2, tuning.fast.largest_search), runtime)?;
    let progress = &mut runtime.progress(levels.len() + 1 + colours.as_ref().map_or(0, |_| accurate::STEPS));
    let mut matched = fast::solve(&levels, progress, runtime)?;
    if diagnosis::is_blank(left.pixels()) || diagnosis::is_blank(right.pixels()) {
        matched.valid.fill(false);
    }
    let diagnosis = diagnosis::diagnose(&levels, &matched, (given, 0), runtime)?;
    if diagnosis.is_hopeless {
        matched.valid.fill(false);
    }
    if let Some(colours) = colours.filter(|_| matched.valid.iter().any(|&valid| valid)) {
        matched = accurate::improve(levels[0], colours, &matched, progress, runtime)?;
    }
    Ok((matched.disparity, matched.valid, given, diagnosis.warning))
}
