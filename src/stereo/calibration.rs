//! What matching learns from a whole pair before it starts.

use super::Matcher;
use super::level::{Level, halvings_for, reachable};
use super::range::Glimpse;
use crate::image::survey::Survey;
use crate::image::{Grey, Scale};
use crate::{Result, Runtime};

/// What a [`Matcher`] learns from a whole pair: its scale, its noise and its range of disparities.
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
    /// How often the pair is halved for the search over every disparity.
    pub(crate) halvings: u32,
    /// Whether one image's values are tiny beside the other's.
    pub(crate) has_two_scales: bool,
}

impl Matcher {
    /// `greys` are on `scale`, and are `shrunk` halvings smaller than the pair, which has this `shape`.
    pub(super) fn calibrate(
        &self,
        surveys: [&Survey; 2],
        scale: Scale,
        ([left, right], shrunk): (&[Grey; 2], u32),
        shape: [usize; 2],
        runtime: &Runtime,
    ) -> Result<Calibration> {
        let (tuning, noise) = (&self.tuning, surveys[0].noise(&scale));
        let disparity_range = match self.options.disparity_range {
            Some(given) => given,
            None => Glimpse::new(&Level { left, right, range: (0, 0), noise, tuning }, shrunk, runtime)?
                .range(shape[1]),
        };
        let searched = shape.map(|side| side.min(tuning.largest_side));
        let halvings =
            halvings_for(searched, reachable(disparity_range, shape[1]), 2, tuning.fast.largest_search);
        let [first, second] = surveys.map(Survey::raw_noise);
        let has_two_scales = first.max(second) > tuning.doubt.other_scale * first.min(second);
        Ok(Calibration { scale, noise, disparity_range, halvings, has_two_scales })
    }
}
