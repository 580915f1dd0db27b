//! The optical flow job.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis};

use super::coarse_to_fine::{BLOCK_LEVELS, State, count_levels, descend, pyramid};
use super::consistency::visible;
use super::resample::shrink_flow;
use super::tuning::{ACCURATE, Effort, FAST, SAME_EXPOSURE};
use crate::error::{Result, ensure_shape};
use crate::image::survey::{SAMPLES, Survey};
use crate::image::{Image, Scale, Screened, screen_pair};
use crate::runtime::{Buffer3, Runtime};

/// Peak working memory.
const BYTES_PER_PIXEL: usize = 64;

/// How much time to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quality {
    /// Searches down to half size, and only refines at full size.
    #[default]
    Fast,
    /// Follows smaller objects and sharper borders, in about four times as long.
    Accurate,
}

/// The options of an [`Estimator`]. Fill in the rest with `..Options::default()`, since more will come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Fast by default.
    pub quality: Quality,
    /// The values of black and white. By default each frame gets a [`Scale`] of its own.
    pub value_range: Option<(f64, f64)>,
}

/// What an [`Estimator`] learns from two whole frames.
///
/// [`Estimator::with_calibration`] uses it again, for the next frames of a video.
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

/// Where each pixel of the first frame goes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Flow {
    /// `(rows, columns, 2)`, in pixels: u rightwards and then v downwards. NaN only where the first frame is masked.
    pub flow: Buffer3<f32>,
    /// False where the flow is filled in: occluded, leaving the frame, or masked at either end.
    pub valid: Array2<bool>,
    /// What was learnt from the frames, or given.
    pub calibration: Calibration,
}

/// Finds the optical flow between two frames, by block matching and variational refinement from coarse to fine.
#[derive(Clone, Debug)]
pub struct Estimator {
    options: Options,
    calibration: Option<Calibration>,
}

impl Calibration {
    pub(crate) fn new(surveys: [&Survey; 2], value_range: Option<(f64, f64)>) -> Result<Self> {
        let (first, second) =
            (Scale::fit(&surveys[..1], value_range)?, Scale::fit(&surveys[1..], value_range)?);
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
}

impl Quality {
    pub(super) fn effort(self) -> &'static Effort {
        match self {
            Self::Fast => &FAST,
            Self::Accurate => &ACCURATE,
        }
    }
}

impl Estimator {
    /// The options are checked by [`compute`](Self::compute).
    pub fn new(options: Options) -> Self {
        Self { options, calibration: None }
    }

    /// Takes the scales and noise from an earlier result, in place of each pair and the options.
    pub fn with_calibration(self, calibration: Calibration) -> Self {
        Self { calibration: Some(calibration), ..self }
    }

    /// The flow between two [`Image`]s of the same size.
    pub fn compute<'a, 'b>(
        &self,
        first: impl Into<Image<'a>>,
        second: impl Into<Image<'b>>,
        runtime: &Runtime,
    ) -> Result<Flow> {
        self.estimate((first.into(), second.into()), Start::Still, runtime)
    }

    /// The same, starting from a `(rows, columns, 2)` flow such as the previous pair's, which may have NaN.
    ///
    /// That guides very large or ambiguous motion.
    pub fn compute_from<'a, 'b>(
        &self,
        first: impl Into<Image<'a>>,
        second: impl Into<Image<'b>>,
        init: ArrayView3<f32>,
        runtime: &Runtime,
    ) -> Result<Flow> {
        self.estimate((first.into(), second.into()), Start::Flow(init), runtime)
    }

    pub(super) fn estimate(&self, images: (Image, Image), start: Start, runtime: &Runtime) -> Result<Flow> {
        let (first, second) = screen_pair(images, ["first", "second"], BYTES_PER_PIXEL, runtime)?;
        let calibration = match &self.calibration {
            Some(known) => known.clone(),
            None => {
                let surveys =
                    [&Survey::new(&first, SAMPLES, runtime)?, &Survey::new(&second, SAMPLES, runtime)?];
                Calibration::new(surveys, self.options.value_range)?
            }
        };
        let ([height, width], all) = (first.shape, count_levels(first.shape));
        let (mut state, count) = match start {
            Start::Still => (State::still(first.shape, all)?, all),
            Start::Flow(init) => {
                ensure_shape("init", init.shape(), &[height, width, 2])?;
                (State::new(shrink_flow(init, all - 1, runtime)?), all)
            }
            Start::Coarser(state, count) => (state, count),
        };
        let [first_scale, second_scale] = &calibration.scales;
        let frames = [first.grey_floats(first_scale, runtime)?, second.grey_floats(second_scale, runtime)?];
        let levels = pyramid(frames, count, first.mask.is_some() || second.mask.is_some(), runtime)?;
        let effort = self.options.quality.effort();
        let good = descend((&levels, 0), &mut state, (effort, &calibration), runtime)?;

        let mut flow = state.flow;
        let halvings = BLOCK_LEVELS + effort.finest_search.min(count - 1);
        let mut valid = visible(flow.view(), good.view(), halvings as u8, runtime)?;
        apply_masks(&mut flow, &mut valid, (&first, &second), runtime)?;
        Ok(Flow { flow, valid, calibration })
    }
}

pub(super) enum Start<'a> {
    Still,
    Flow(ArrayView3<'a, f32>),
    /// What the coarser levels found, and how many levels are left.
    #[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only chunks start so"))]
    Coarser(State, usize),
}

fn apply_masks(
    flow: &mut Buffer3<f32>,
    valid: &mut Array2<bool>,
    (first, second): (&Screened, &Screened),
    runtime: &Runtime,
) -> Result<()> {
    if let Some(mask) = second.mask() {
        let arrives = warp_mask(mask, flow.view(), runtime)?;
        valid.zip_mut_with(&arrives.view().remove_axis(Axis(2)), |valid, &arrives| *valid &= arrives > 0);
    }
    if let Some(mask) = first.mask() {
        *valid &= &mask;
        for (vector, &used) in
            flow.as_mut_slice().as_chunks_mut().0.iter_mut().zip(first.flat_mask().unwrap_or_default())
        {
            *vector = if used { *vector } else { [f32::NAN; 2] };
        }
    }
    Ok(())
}

/// 1 where the flow leads nearest to a pixel that is true.
fn warp_mask(mask: ArrayView2<bool>, flow: ArrayView3<f32>, runtime: &Runtime) -> Result<Buffer3<u8>> {
    let (mask, steps) =
        (runtime.map(mask.insert_axis(Axis(2)), u8::from)?, runtime.map(flow, f32::round_ties_even)?);
    super::warp(mask.view(), steps.view(), |value| value as u8, runtime)
}
