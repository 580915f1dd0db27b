//! The optical flow job.

use ndarray::{Array, ArrayView2, ArrayView3, ArrayView4, Dimension, Ix2, Ix3};

use super::calibration::Calibration;
use super::coarse_to_fine::{State, descend, pyramid};
use super::field::Cellular;
use super::output::{Bounds, finish};
use super::pyramid::shrink_frame;
use super::tuning::{ACCURATE, Effort, FAST, FASTEST};
use super::volume::{self, Plan};
use crate::error::{Result, ensure, ensure_shape};
use crate::image::{Image, Screened, screen_pair};
use crate::runtime::{Buffer, Runtime};

/// Peak working memory.
const BYTES_PER_VOXEL: usize = 48;

/// How much time to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quality {
    /// Stops at a quarter of the size, for live video.
    Fastest,
    /// Searches down to half size, and only refines at full size.
    #[default]
    Fast,
    /// Follows smaller objects and sharper borders, and is precise enough to measure strain.
    Accurate,
}

/// The options of an [`Estimator`]. Fill in the rest with `..Options::default()`, since more will come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Fast by default.
    pub quality: Quality,
    /// The values of black and white. By default each frame gets a [`Scale`](crate::image::Scale) of its own.
    pub value_range: Option<(f64, f64)>,
}

/// Where each pixel of the first frame goes. `D` is the rank of the frames.
#[derive(Debug)]
#[non_exhaustive]
pub struct Flow<D: Dimension = Ix2> {
    /// In pixels, along a last axis: u rightwards, v downwards, and in volumes w through the planes.
    ///
    /// It is NaN only where the first frame is masked.
    pub flow: Buffer<f32, D::Larger>,
    /// The chance that each vector is within a pixel of the truth.
    ///
    /// It is at most a half where the vector leaves the frame or lands on a masked pixel, and 0 where it starts on one.
    pub confidence: Buffer<f32, D>,
    /// Where the confidence is at least 0.75.
    pub valid: Array<bool, D>,
    /// What was learnt from the frames, or given.
    pub calibration: Calibration,
}

/// A `(planes, rows, columns)` view of `u8`, `u16`, `f32` or `f64`. Voxels that are NaN or infinite are masked.
#[derive(Clone, Copy, Debug)]
pub struct Volume<'a, T> {
    voxels: ArrayView3<'a, T>,
    mask: Option<ArrayView3<'a, bool>>,
}

impl<'a, T> From<ArrayView3<'a, T>> for Volume<'a, T> {
    fn from(voxels: ArrayView3<'a, T>) -> Self {
        Self { voxels, mask: None }
    }
}

impl<'a, T: Clone> Volume<'a, T> {
    /// Uses only the voxels where `mask` is true.
    pub fn with_mask(self, mask: ArrayView3<'a, bool>) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Calls `job` with the planes one below the other.
    fn stacked<R>(&self, job: impl FnOnce(Image) -> Result<R>) -> Result<R>
    where
        for<'v> Image<'v>: From<ArrayView2<'v, T>>,
    {
        self.mask.map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), self.voxels.shape()))?;
        let (planes, height, width) = self.voxels.dim();
        let voxels = self.voxels.to_shape((planes * height, width)).expect("it has that size");
        let mask = self.mask.as_ref().map(|mask| mask.to_shape(voxels.dim()).expect("it has that size"));
        let image = Image::from(voxels.view());
        job(match &mask {
            Some(mask) => image.with_mask(mask.view()),
            None => image,
        })
    }
}

/// Finds the optical flow between two images or volumes, from coarse to fine.
#[derive(Clone, Debug)]
pub struct Estimator {
    options: Options,
    calibration: Option<Calibration>,
    /// Steps along an axis that are longer than this are not valid.
    pub(super) reach: f32,
}

/// What a job starts from.
pub(super) enum Start<F, S> {
    Still,
    Flow(F),
    /// What the coarser levels found, and how many levels are left.
    #[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only chunks start so"))]
    Coarser(S, usize),
}

impl Quality {
    pub(super) fn effort(self) -> &'static Effort {
        match self {
            Self::Fastest => &FASTEST,
            Self::Fast => &FAST,
            Self::Accurate => &ACCURATE,
        }
    }
}

impl Estimator {
    /// The options are checked by [`compute`](Self::compute).
    pub fn new(options: Options) -> Self {
        Self { options, calibration: None, reach: f32::INFINITY }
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
    /// That guides very large or ambiguous motion, and saves the fastest quality its coarsest levels.
    pub fn compute_from<'a, 'b>(
        &self,
        first: impl Into<Image<'a>>,
        second: impl Into<Image<'b>>,
        init: ArrayView3<f32>,
        runtime: &Runtime,
    ) -> Result<Flow> {
        self.estimate((first.into(), second.into()), Start::Flow(init), runtime)
    }

    /// The deformation between two [`Volume`]s of the same size, perhaps from an `init` as in
    /// [`compute_from`](Self::compute_from). `spacing` is the distance between voxels along each axis.
    ///
    /// ```
    /// use labelfield::ndarray::{Array3, s};
    /// use labelfield::{Runtime, flow};
    ///
    /// let wave = |at: usize, period: f32| (at as f32 / period).sin();
    /// let scan = Array3::from_shape_fn((33, 40, 42), |(z, y, x)| wave(z, 2.0) + wave(y, 3.0) + wave(x + y, 4.0));
    /// let (first, second) = (scan.slice(s![1.., .., 2..]), scan.slice(s![..32, .., ..40]));
    ///
    /// let estimator = flow::Estimator::new(flow::Options::default());
    /// let found = estimator.compute_volumes(first, second, [1.0; 3], None, &Runtime::new()?)?;
    /// assert_eq!([0, 1, 2].map(|axis| found.flow.view()[[16, 20, 20, axis]].round()), [2.0, 0.0, 1.0]);
    /// # Ok::<(), labelfield::Error>(())
    /// ```
    pub fn compute_volumes<'a, 'b, T: Clone + 'a + 'b>(
        &self,
        first: impl Into<Volume<'a, T>>,
        second: impl Into<Volume<'b, T>>,
        spacing: [f64; 3],
        init: Option<ArrayView4<f32>>,
        runtime: &Runtime,
    ) -> Result<Flow<Ix3>>
    where
        for<'v> Image<'v>: From<ArrayView2<'v, T>>,
    {
        let (first, second) = (first.into(), second.into());
        ensure_shape("second", second.voxels.shape(), first.voxels.shape())?;
        let shape = first.voxels.dim().into();
        first.stacked(|first| {
            second.stacked(|second| self.compute_stacked((first, second), (shape, spacing), init, runtime))
        })
    }

    /// The same for volumes whose planes lie one below the other.
    pub(crate) fn compute_stacked(
        &self,
        images: (Image, Image),
        (shape, spacing): ([usize; 3], [f64; 3]),
        init: Option<ArrayView4<f32>>,
        runtime: &Runtime,
    ) -> Result<Flow<Ix3>> {
        let is_usable = |step: &f64| (1e-30..=1e30).contains(step);
        ensure!(
            spacing.iter().all(is_usable),
            "spacing",
            "is {spacing:?}; expected 1e-30 to 1e30 along each axis"
        );
        self.register(
            images,
            (shape, &Plan::new(shape, spacing)),
            init.map_or(Start::Still, Start::Flow),
            runtime,
        )
    }

    pub(super) fn estimate(
        &self,
        images: (Image, Image),
        start: Start<ArrayView3<f32>, State>,
        runtime: &Runtime,
    ) -> Result<Flow> {
        let (first, second) =
            screen_pair(images, ["first", "second"], self.options.quality.effort().bytes_per_pixel, runtime)?;
        let (calibration, effort) =
            (self.calibrate([&first, &second], runtime)?, self.options.quality.effort());
        let ([height, width], all) = (first.shape, effort.count_levels(first.shape));
        // Blocks choose on the level before the last.
        let fewest = effort.last_level + 2;
        let (mut state, count) = match start {
            Start::Still => (State::still(first.shape, all)?, all),
            Start::Flow(init) => {
                ensure_shape("init", init.shape(), &[height, width, 2])?;
                let count = if self.options.quality == Quality::Fastest { all.min(fewest) } else { all };
                (State::guided(init, count, runtime)?, count)
            }
            Start::Coarser(state, count) => (state, count),
        };
        let last = effort.last_level.saturating_sub(fewest.saturating_sub(count));
        let shrink =
            |frame, index: usize| shrink_frame(frame, &calibration.scales[index], (last, last > 0), runtime);
        let (frames, masks) =
            ([shrink(&first, 0)?, shrink(&second, 1)?], [first.flat_mask(), second.flat_mask()]);
        let levels = pyramid(frames, count - last, masks.iter().any(Option::is_some), runtime)?;
        let chances = descend((&levels, last, last), &mut state, (effort, &calibration), runtime)?
            .chances(effort, last, runtime)?;

        let ((rows, columns, _), side) = (state.flow.view().dim(), 1 << last);
        let flow = Cellular { values: state.flow.into_shape((1, rows, columns, 2)), cell: [1, side, side] };
        let bounds = Bounds { shape: [1, height, width], masks, reach: self.reach };
        finish::<2, _>((flow, side as f32), chances, (bounds, calibration), runtime)
    }

    pub(super) fn register(
        &self,
        images: (Image, Image),
        (shape, plan): ([usize; 3], &Plan),
        start: Start<ArrayView4<f32>, volume::State>,
        runtime: &Runtime,
    ) -> Result<Flow<Ix3>> {
        ensure_shape("first", &images.0.shape(), &[shape[0] * shape[1], shape[2]])?;
        let (first, second) = screen_pair(images, ["first", "second"], BYTES_PER_VOXEL, runtime)?;
        let (calibration, masks) =
            (self.calibrate([&first, &second], runtime)?, [first.flat_mask(), second.flat_mask()]);
        let grey = |frame: &Screened, index: usize| {
            frame.grey_floats(&calibration.scales[index], runtime).map(|grey| grey.into_shape(shape))
        };
        let count = if let Start::Coarser(_, count) = start { count } else { plan.levels() };
        let levels = plan.pyramid(
            [grey(&first, 0)?, grey(&second, 1)?],
            0..count,
            masks.iter().any(Option::is_some),
            runtime,
        )?;
        let mut state = match start {
            Start::Still => plan.start_shifted(&levels, runtime)?,
            Start::Flow(init) => {
                ensure_shape("init", init.shape(), &[shape[0], shape[1], shape[2], 3])?;
                plan.start_from(init, runtime)?
            }
            Start::Coarser(state, _) => state,
        };
        let chances =
            plan.descend((&levels, 0), &mut state, (self.options.quality.effort(), &calibration), runtime)?;
        drop(levels);
        finish::<3, _>(
            (state.flow, 1.0),
            chances,
            (Bounds { shape, masks, reach: self.reach }, calibration),
            runtime,
        )
    }

    fn calibrate(&self, frames: [&Screened; 2], runtime: &Runtime) -> Result<Calibration> {
        self.calibration.clone().map_or_else(
            || {
                Calibration::measure(
                    frames,
                    self.options.quality.effort().samples,
                    self.options.value_range,
                    runtime,
                )
            },
            Ok,
        )
    }
}
