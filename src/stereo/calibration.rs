//! What matching learns from a whole pair before it starts.

use super::level::{Level, halvings_for, reachable, shrunken};
use super::plane::Plane;
use super::range::{Glimpse, nearest_thin_object};
use super::{Matcher, Misalignment};
use crate::image::survey::Survey;
use crate::image::{Grey, Scale, Turn};
use crate::{Result, Runtime};

/// What a [`Matcher`] learns from a whole pair: its scale, its noise, its range of disparities and its misalignment.
///
/// [`Matcher::with_calibration`] uses it again, for the next frames of a video.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
#[non_exhaustive]
pub struct Calibration {
    /// That of both images.
    pub scale: Scale,
    /// The left image's, in grey levels.
    pub noise: f32,
    /// The lowest and highest disparity, as given or as estimated.
    pub disparity_range: (i16, i16),
    /// What was found and removed. It is 0 if that was too little to matter.
    pub misalignment: Misalignment,
    /// Whether the cameras are swapped, so that the pair is matched in a mirror.
    pub(crate) is_mirrored: bool,
    /// How often the pair is halved for the search over every disparity.
    pub(crate) halvings: u32,
    /// Whether one image's values are tiny beside the other's.
    pub(crate) has_two_scales: bool,
    /// Over the search's cells: the planes that chunks share. If there are none, each match proposes its own.
    pub(crate) planes: Vec<Plane>,
}

impl Calibration {
    /// The range in the pair as it is matched.
    pub(super) fn matched_range(&self) -> (i16, i16) {
        let (low, high) = self.disparity_range;
        if self.is_mirrored { (-high, -low) } else { (low, high) }
    }

    /// The pair as it is matched: aligned, and perhaps mirrored. It is `shrunk` halvings smaller than the calibrated one.
    pub(super) fn apply(
        &self,
        [mut left, mut right]: [Grey; 2],
        shrunk: u32,
        runtime: &Runtime,
    ) -> Result<[Grey; 2]> {
        if self.misalignment != Misalignment::default() {
            right = self.misalignment.scaled(1.0 / (1 << shrunk) as f32).remove(&right, runtime)?;
        }
        if self.is_mirrored {
            (left, right) = (left.turned(Turn::Mirror, runtime)?, right.turned(Turn::Mirror, runtime)?);
        }
        Ok([left, right])
    }
}

impl Matcher {
    /// The pair as it is matched, and its calibration.
    ///
    /// `greys` are on `scale`, and are `shrunk` halvings smaller than the pair, which has this `shape`.
    pub(super) fn calibrate(
        &self,
        surveys: [&Survey; 2],
        scale: Scale,
        (greys, shrunk): ([Grey; 2], u32),
        shape: [usize; 2],
        runtime: &Runtime,
    ) -> Result<([Grey; 2], Calibration)> {
        let (tuning, noise) = (&self.tuning, surveys[0].noise(&scale));
        let whole = Level { left: &greys[0], right: &greys[1], range: (0, 0), noise, tuning };
        let (disparity_range, is_mirrored) = match self.options.disparity_range {
            Some(given @ (low, high)) => (given, low < 0 && high <= 0),
            None => {
                let glimpse = Glimpse::new(&whole, shrunk, runtime)?;
                (glimpse.range(shape[1]), glimpse.is_swapped())
            }
        };
        let range = reachable(shrunken(disparity_range, shrunk), whole.shape()[1]);
        let misalignment = Misalignment::measure(Level { range, ..whole }, runtime)?
            .unwrap_or_default()
            .scaled((1 << shrunk) as f32);
        let [first, second] = surveys.map(Survey::raw_noise);
        let has_two_scales = first.max(second) > tuning.doubt.other_scale * first.min(second);
        let mut calibration = Calibration {
            scale,
            noise,
            disparity_range,
            misalignment,
            is_mirrored,
            halvings: 0,
            has_two_scales,
            planes: Vec::new(),
        };

        let greys = calibration.apply(greys, shrunk, runtime)?;
        if self.options.disparity_range.is_none() {
            let aligned = Level { left: &greys[0], right: &greys[1], range: (0, 0), noise, tuning };
            let (low, high) = calibration.matched_range();
            let high = nearest_thin_object(&aligned, (low, high), shrunk, runtime)?;
            calibration.disparity_range = if is_mirrored { (-high, -low) } else { (low, high) };
        }
        let searched = shape.map(|side| side.min(tuning.largest_side));
        calibration.halvings = halvings_for(
            searched,
            reachable(calibration.disparity_range, shape[1]),
            2,
            tuning.fast.largest_search,
        );
        Ok((greys, calibration))
    }
}
