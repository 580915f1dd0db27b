//! What is learnt from two whole frames: their scales, their noise and their exposures.

use ndarray::Axis;

use super::tuning::SAME_EXPOSURE;
use crate::Result;
use crate::image::survey::Survey;
use crate::image::{Scale, Screened};
use crate::runtime::Runtime;

/// What an [`Estimator`](super::Estimator) learns from two whole frames.
///
/// [`with_calibration`](super::Estimator::with_calibration) uses it again, for the next frames of a video.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
#[non_exhaustive]
pub struct Calibration {
    /// Each frame's, since their exposures may differ.
    pub scales: [Scale; 2],
    /// The first frame's, in grey levels.
    pub noise: f32,
    /// The second frame's gain if the scales are wrong about whether the frames have the same units.
    pub(crate) other_gain: f64,
}

impl Calibration {
    #[cfg(feature = "python")]
    pub(crate) fn new(surveys: [&Survey; 2], value_range: Option<(f64, f64)>) -> Result<Self> {
        Self::with_scales(
            surveys,
            [Scale::fit(&surveys[..1], value_range)?, Scale::fit(&surveys[1..], value_range)?],
        )
    }

    /// From so many `samples` of the frames, each on a thread.
    pub(super) fn measure(
        frames: [&Screened; 2],
        samples: usize,
        value_range: Option<(f64, f64)>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let with_scale = |survey| Ok((Scale::fit(&[&survey], value_range)?, survey));
        let [first, second] = Survey::of_each(frames, samples, with_scale, runtime)?;
        Self::with_scales([&first.1, &second.1], [first.0, second.0])
    }

    fn with_scales(surveys: [&Survey; 2], [first, second]: [Scale; 2]) -> Result<Self> {
        let (ratio, is_straight) =
            (second.unit() / first.unit(), first.is_straight() && second.is_straight());
        // A gain makes up for straight lines that differ, but not for bends that differ by the luck of the sample.
        let (scales, other_gain) = if is_straight || first.distance(&second) > SAME_EXPOSURE {
            ([first, second], ratio)
        } else {
            let shared = Scale::fit(&surveys, None)?;
            ([shared.clone(), shared], 1.0 / ratio)
        };
        let other_gain = if other_gain.is_normal() { other_gain } else { 1.0 };
        Ok(Self { noise: surveys[0].noise(&scales[0]), scales, other_gain })
    }

    /// The factor that gives the second frame the first's contrast, given pairs of pixels that show the same.
    ///
    /// It is the median of three guesses, since each can be fooled: that the frames have the same units, that they
    /// have the same span, and the contrast of what they both show.
    pub(super) fn gain(&self, mut pairs: Vec<[f32; 2]>) -> f64 {
        pairs.retain(|[first, second]| (first + second).is_finite());
        let pairs = ndarray::aview2(&pairs).mapv(f64::from);
        let deviations = (!pairs.is_empty()).then(|| pairs.std_axis(Axis(0), 0.0));
        let measured =
            deviations.map(|both| both[0] / both[1]).filter(|ratio| ratio.is_normal()).unwrap_or(1.0);
        measured.clamp(self.other_gain.min(1.0), self.other_gain.max(1.0))
    }
}
