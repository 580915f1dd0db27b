//! The stereo job.

use ndarray::Array2;

use super::diagnosis::{Diagnosis, diagnose, is_blank};
use super::fast::{self, Matched};
use super::level::{Level, halved, halvings_for, reachable};
use super::tuning::{TUNING, Tuning};
use super::{Calibration, MAX_DISPARITY, Warning, accurate};
use crate::error::{Result, ensure};
use crate::image::survey::{SAMPLES, Survey};
use crate::image::{Grey, Image, Scale, screen_pair};
use crate::runtime::{Buffer2, Progress, Runtime};

/// How much time to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quality {
    /// Matches grey, coarse to fine.
    #[default]
    Fast,
    /// Goes on to use colour, keep thin objects and fill occlusions better, in several times as long.
    Accurate,
}

/// The options of a [`Matcher`]. Fill in the rest with `..Options::default()`, since more will come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The lowest and highest disparity, inclusive and of either sign. By default it is estimated.
    pub disparity_range: Option<(i16, i16)>,
    /// Fast by default.
    pub quality: Quality,
    /// The values of black and white. By default the [`Scale`] comes from the pair.
    pub value_range: Option<(f64, f64)>,
}

/// A disparity for each pixel of the left image.
#[derive(Debug)]
#[non_exhaustive]
pub struct Disparity {
    /// In pixels, with fractions. NaN only where the left image is masked.
    pub disparity: Buffer2<f32>,
    /// False where the pixel is masked, or is occluded or unreliable and its disparity was filled in.
    pub valid: Array2<bool>,
    /// What was learnt from the pair, or given.
    pub calibration: Calibration,
    /// The likely cause, if the pair matched badly.
    pub warning: Option<Warning>,
}

/// Finds the disparity of rectified pairs, by belief propagation on census costs.
#[derive(Clone, Debug)]
pub struct Matcher {
    pub(super) options: Options,
    pub(super) tuning: Tuning,
    calibration: Option<Calibration>,
    /// Whether to look for the cause of a bad match. A chunk is too little to go by.
    pub(super) diagnoses: bool,
}

impl Quality {
    /// Peak working memory, beside the search.
    fn bytes_per_pixel(self) -> usize {
        match self {
            Self::Fast => 28,
            Self::Accurate => 48,
        }
    }
}

impl Matcher {
    /// The options are checked by [`compute`](Self::compute).
    pub fn new(options: Options) -> Self {
        Self { options, tuning: TUNING, calibration: None, diagnoses: true }
    }

    /// Takes the scale, noise and range from an earlier result, in place of each pair and the options.
    pub fn with_calibration(self, calibration: Calibration) -> Self {
        Self { calibration: Some(calibration), ..self }
    }

    /// Matches two [`Image`]s of the same size.
    pub fn compute<'a, 'b>(
        &self,
        left: impl Into<Image<'a>>,
        right: impl Into<Image<'b>>,
        runtime: &Runtime,
    ) -> Result<Disparity> {
        self.match_images(left.into(), right.into(), runtime)
    }

    /// Apart from the generic function, so that it is compiled once.
    fn match_images(&self, left: Image, right: Image, runtime: &Runtime) -> Result<Disparity> {
        let range =
            self.calibration.as_ref().map(|known| known.disparity_range).or(self.options.disparity_range);
        range.map_or(Ok(()), check_range)?;
        let quality = self.options.quality;
        let (left, right) =
            screen_pair((left, right), ["left", "right"], quality.bytes_per_pixel(), runtime)?;
        let greys_on =
            |scale: &Scale| Result::<_>::Ok([left.grey(scale, runtime)?, right.grey(scale, runtime)?]);
        let (greys, calibration) = match &self.calibration {
            Some(known) => (greys_on(&known.scale)?, known.clone()),
            None => {
                let surveys =
                    [&Survey::new(&left, SAMPLES, runtime)?, &Survey::new(&right, SAMPLES, runtime)?];
                let scale = Scale::fit(&surveys, self.options.value_range)?;
                let greys = greys_on(&scale)?;
                let calibration = self.calibrate(surveys, scale, (&greys, 0), left.shape, runtime)?;
                (greys, calibration)
            }
        };

        let levels = self.levels((&greys, 0), &calibration, runtime)?;
        let later_steps = if quality == Quality::Accurate { accurate::STEPS } else { 0 };
        let progress = &mut runtime.progress(1 + levels.len() + later_steps);
        let (mut matched, diagnosis) = self.first_match((&levels, 0), &calibration, progress, runtime)?;
        if quality == Quality::Accurate && matched.valid.iter().any(|&valid| valid) {
            let scale = &calibration.scale;
            let colours =
                [left.filled_colour_bytes(scale, runtime)?, right.filled_colour_bytes(scale, runtime)?];
            matched = accurate::improve(levels[0], colours, &matched, progress, runtime)?;
        }
        let Matched { mut disparity, valid } = matched;
        for (disparity, &used) in
            disparity.as_mut_slice().iter_mut().zip(left.flat_mask().unwrap_or_default())
        {
            *disparity = if used { *disparity } else { f32::NAN };
        }
        Ok(Disparity { disparity, valid, calibration, warning: diagnosis.warning })
    }

    /// The pyramid of greys that are `shrunk` halvings smaller than the calibrated pair.
    pub(super) fn levels<'a>(
        &'a self,
        ([left, right], shrunk): (&'a [Grey; 2], u32),
        calibration: &Calibration,
        runtime: &Runtime,
    ) -> Result<Vec<Level<'a>>> {
        let range = (0..shrunk).fold(calibration.disparity_range, |range, _| halved(range));
        let range = reachable(range, left.pixels().ncols());
        let finest = Level { left, right, range, noise: calibration.noise, tuning: &self.tuning };
        let needed = halvings_for(finest.shape(), range, 2, self.tuning.fast.largest_search);
        finest.pyramid(calibration.halvings.saturating_sub(shrunk).max(needed), runtime)
    }

    /// The fast quality's result, with nothing valid if none of it can be trusted.
    pub(super) fn first_match(
        &self,
        (levels, shrunk): (&[Level], u32),
        calibration: &Calibration,
        progress: &mut Progress,
        runtime: &Runtime,
    ) -> Result<(Matched, Diagnosis)> {
        let mut matched = fast::solve(levels, progress, runtime)?;
        if is_blank(levels[0].left.pixels()) || is_blank(levels[0].right.pixels()) {
            matched.valid.fill(false);
        }
        let diagnosis = if self.diagnoses {
            diagnose((levels, shrunk), &matched, calibration, runtime)?
        } else {
            Diagnosis::default()
        };
        if diagnosis.is_hopeless {
            matched.valid.fill(false);
        }
        Ok((matched, diagnosis))
    }
}

fn check_range((low, high): (i16, i16)) -> Result<()> {
    ensure!(
        -MAX_DISPARITY <= low && low <= high && high <= MAX_DISPARITY,
        "disparity_range",
        "is ({low}, {high}); expected the lowest first, and both within ±{MAX_DISPARITY}"
    );
    Ok(())
}
