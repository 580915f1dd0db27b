//! The stereo job.

use ndarray::Array2;

use super::diagnosis::{Diagnosis, diagnose, is_blank};
use super::fast::{self, Matched};
use super::level::{Level, halvings_for, reachable, shrunken};
use super::search::Search;
use super::surfaces::proposals;
use super::tuning::{TUNING, Tuning};
use super::{Calibration, MAX_DISPARITY, Misalignment, Priors, Warning, accurate, confidence};
use crate::error::{Result, ensure};
use crate::image::survey::{SAMPLES, Survey};
use crate::image::{Grey, Image, Scale, Screened, Turn, screen_pair};
use crate::runtime::{Buffer2, Buffer3, Progress, Runtime};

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
    /// The chance that the disparity is within 2 pixels of the truth. It is 0 where masked.
    pub confidence: Buffer2<f32>,
    /// True where the pixel is confident, and seen by both cameras.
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
            Self::Fast => 32,
            Self::Accurate => 52,
        }
    }
}

impl Matcher {
    /// The options are checked by [`compute`](Self::compute).
    pub fn new(options: Options) -> Self {
        Self { options, tuning: TUNING, calibration: None, diagnoses: true }
    }

    /// Takes the scale, noise, range and misalignment from an earlier result, in place of each pair and the options.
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
        self.compute_with(left, right, &Priors::default(), runtime)
    }

    /// The same, with bounds, hints or the previous frame.
    pub fn compute_with<'a, 'b>(
        &self,
        left: impl Into<Image<'a>>,
        right: impl Into<Image<'b>>,
        priors: &Priors,
        runtime: &Runtime,
    ) -> Result<Disparity> {
        self.match_images(left.into(), right.into(), priors, runtime)
    }

    /// Apart from the generic function, so that it is compiled once.
    fn match_images(
        &self,
        left: Image,
        right: Image,
        priors: &Priors,
        runtime: &Runtime,
    ) -> Result<Disparity> {
        let range =
            self.calibration.as_ref().map(|known| known.disparity_range).or(self.options.disparity_range);
        range.map_or(Ok(()), check_range)?;
        let quality = self.options.quality;
        let (left, right) =
            screen_pair((left, right), ["left", "right"], quality.bytes_per_pixel(), runtime)?;
        priors.check(left.shape)?;
        let greys_on =
            |scale: &Scale| Result::<_>::Ok([left.grey(scale, runtime)?, right.grey(scale, runtime)?]);
        let (greys, calibration) = match &self.calibration {
            Some(known) => (known.apply(greys_on(&known.scale)?, 0, runtime)?, known.clone()),
            None => {
                let surveys = Survey::of_each([&left, &right], SAMPLES, Ok, runtime)?;
                let surveys = surveys.each_ref();
                let scale = Scale::fit(&surveys, self.options.value_range)?;
                let greys = greys_on(&scale)?;
                self.calibrate(surveys, scale, (greys, 0), left.shape, runtime)?
            }
        };

        let levels = self.levels((&greys, 0), &calibration, runtime)?;
        let later_steps = if quality == Quality::Accurate { accurate::STEPS } else { 0 };
        let progress = &mut runtime.progress(1 + levels.len() + later_steps);
        progress.advance()?;
        let (search, mut matched, diagnosis) =
            self.first_match((&levels, 0), priors, &calibration, progress, runtime)?;
        if quality == Quality::Accurate && !diagnosis.is_hopeless {
            let colours = colours_as_matched([&left, &right], &calibration, runtime)?;
            let expect = |level: &Level, halvings| {
                priors.expectations(level, (halvings, 1), calibration.is_mirrored, runtime)
            };
            matched = accurate::improve(
                levels[0],
                colours,
                (&matched, &search, levels.len() as u32 - 1),
                expect,
                progress,
                runtime,
            )?;
        }
        let mut confidence = confidence::confidence(&levels, &search, &matched, runtime)?;
        if diagnosis.is_hopeless {
            confidence.as_mut_slice().fill(0.0);
        }

        let Matched { mut disparity, mut visible } = matched;
        priors.overrule(
            &levels[0],
            calibration.is_mirrored,
            disparity.as_mut_slice(),
            confidence.as_slice(),
            runtime,
        )?;
        if calibration.is_mirrored {
            disparity = runtime.map(Turn::Mirror.of(disparity.view()), |disparity| 0.0 - disparity)?;
            confidence = runtime.copy(Turn::Mirror.of(confidence.view()))?;
            visible = Turn::Mirror.of(visible.view()).as_standard_layout().into_owned();
        }
        let memory = if diagnosis.is_hopeless { 0.0 } else { self.tuning.priors.memory };
        let result = (
            disparity.as_mut_slice(),
            confidence.as_mut_slice(),
            visible.as_slice_mut().expect("it is contiguous"),
        );
        priors.settle(result, left.flat_mask(), memory, runtime)?;
        Ok(Disparity { disparity, confidence, valid: visible, calibration, warning: diagnosis.warning })
    }

    /// The pyramid of greys that are `shrunk` halvings smaller than the calibrated pair.
    pub(super) fn levels<'a>(
        &'a self,
        ([left, right], shrunk): (&'a [Grey; 2], u32),
        calibration: &Calibration,
        runtime: &Runtime,
    ) -> Result<Vec<Level<'a>>> {
        let range = reachable(shrunken(calibration.matched_range(), shrunk), left.pixels().ncols());
        let finest = Level {
            left,
            right,
            range,
            noise: calibration.noise / (1 << shrunk) as f32,
            tuning: &self.tuning,
        };
        let needed = halvings_for(finest.shape(), range, 2, self.tuning.fast.largest_search);
        finest.pyramid(calibration.halvings.saturating_sub(shrunk).max(needed), runtime)
    }

    /// The fast quality's result, and what is wrong with it.
    pub(super) fn first_match(
        &self,
        (levels, shrunk): (&[Level], u32),
        priors: &Priors,
        calibration: &Calibration,
        progress: &mut Progress,
        runtime: &Runtime,
    ) -> Result<(Search, Matched, Diagnosis)> {
        let (coarsest, halvings) = (&levels[levels.len() - 1], levels.len() as u32 - 1);
        let search = Search::new(
            coarsest,
            &priors.expectations(coarsest, (halvings, 2), calibration.is_mirrored, runtime)?,
            runtime,
        )?;
        let planes = match &calibration.planes[..] {
            [] => &proposals(coarsest, &search, runtime)?,
            shared => shared,
        };
        let matched = fast::solve(levels, (&search, planes), progress, runtime)?;
        let mut diagnosis = Diagnosis::default();
        let has_blank = is_blank(levels[0].left.pixels()) || is_blank(levels[0].right.pixels());
        if self.diagnoses {
            diagnosis = diagnose((levels, shrunk), (&search, &matched), calibration, runtime)?;
            let is_unasked = calibration.is_mirrored
                && self.options.disparity_range.is_none()
                && self.calibration.is_none();
            diagnosis.warning = diagnosis.warning.or((is_unasked && !has_blank).then_some(Warning::Swapped));
        }
        diagnosis.is_hopeless |= has_blank;
        Ok((search, matched, diagnosis))
    }
}

/// Both images' colours, aligned and mirrored as their greys are.
fn colours_as_matched(
    [left, right]: [&Screened; 2],
    calibration: &Calibration,
    runtime: &Runtime,
) -> Result<[Buffer3<u8>; 2]> {
    let scale = &calibration.scale;
    let mut colours = [left.filled_colour_bytes(scale, runtime)?, right.filled_colour_bytes(scale, runtime)?];
    if calibration.misalignment != Misalignment::default() {
        colours[1] = calibration.misalignment.resample(colours[1].view(), runtime)?;
    }
    for own in colours.iter_mut().filter(|_| calibration.is_mirrored) {
        *own = runtime.copy(Turn::Mirror.of(own.view()))?;
    }
    Ok(colours)
}

fn check_range((low, high): (i16, i16)) -> Result<()> {
    ensure!(
        -MAX_DISPARITY <= low && low <= high && high <= MAX_DISPARITY,
        "disparity_range",
        "is ({low}, {high}); expected the lowest first, and both within ±{MAX_DISPARITY}"
    );
    Ok(())
}
