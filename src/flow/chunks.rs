//! The flow of frames that are too large for memory.
//!
//! The coarse levels run once, on thumbnails of the whole frames, and the finest few on each chunk.

use ndarray::{ArrayView3, ArrayView4, Axis, Ix3, Slice, concatenate};

use super::coarse_to_fine::{BLOCK_LEVELS, State, descend, pyramid};
use super::estimator::Start;
use super::field::{Cellular, Field};
use super::pyramid::shrink_frame;
use super::volume::{self, Plan};
use super::{Calibration, Estimator, Flow, Options, Quality};
use crate::error::{ensure, ensure_shape};
use crate::image::Image;
use crate::runtime::Buffer3;
use crate::{Result, Runtime};

/// The two frames and the job. An image is one plane.
#[derive(pyo3::FromPyObject)]
pub(crate) struct Whole {
    shape: [usize; 3],
    /// None for images.
    pub spacing: Option<[f64; 3]>,
    quality: Quality,
    calibration: Calibration,
    /// The longest valid step along an axis.
    reach: f32,
    /// The most pixels in a thumbnail.
    thumbnail: usize,
}

/// How to cut the frames, in pixels along each axis.
#[derive(pyo3::IntoPyObject)]
pub(crate) struct Layout {
    /// A thumbnail's pixel.
    pixel: [usize; 3],
    /// Chunks start at multiples of this.
    block: [usize; 3],
    /// How far from a pixel the frames sway its flow, if nothing moves.
    context: [usize; 3],
}

/// What the levels from the thumbnails' up found, in buffers or in views of them.
#[derive(pyo3::FromPyObject, pyo3::IntoPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Coarse<F, V> {
    pub flow: F,
    /// Volumes have none.
    pub vectors: Option<V>,
    pub gain: f64,
}

pub(crate) type OwnedCoarse = Coarse<Field, Buffer3<i16>>;
type CoarseView<'a> = Coarse<ArrayView4<'a, f32>, ArrayView3<'a, i16>>;
/// A chunk's first pixel, and its shape.
type Place = [[usize; 3]; 2];

impl Whole {
    fn plan(&self) -> Option<Plan> {
        self.spacing.map(|spacing| Plan::new(self.shape, spacing))
    }

    /// The levels that chunks run: two that do anything, or more if the thumbnails would be too large.
    fn depth(&self) -> usize {
        let fits = |pixel: [usize; 3]| {
            (0..3).map(|axis| self.shape[axis].div_ceil(pixel[axis])).product::<usize>()
                <= self.thumbnail.max(1)
        };
        match self.plan() {
            Some(plan) => (2..plan.levels()).find(|&depth| fits(plan.voxels[depth])).unwrap_or(plan.levels()),
            None => (self.quality.effort().last_level + 2..)
                .find(|depth| fits([1, 1 << depth, 1 << depth]))
                .expect("one pixel fits"),
        }
    }

    pub fn layout(&self) -> Layout {
        let depth = self.depth();
        let (pixel, block) = match self.plan() {
            Some(plan) => (plan.voxels[depth], plan.voxels[plan.level_of_cells(depth)]),
            None => [depth, depth + BLOCK_LEVELS].map(|halvings| [1, 1 << halvings, 1 << halvings]).into(),
        };
        // Those blocks are two of a chunk's largest, and its filters and sweeps carry over a few of them.
        Layout { pixel, block, context: block.map(|side| side * if self.spacing.is_some() { 2 } else { 4 }) }
    }

    /// The part of the first or second frame's thumbnail that a chunk of this `shape` makes.
    pub fn thumbnail(
        &self,
        (image, shape): (Image, [usize; 3]),
        index: usize,
        runtime: &Runtime,
    ) -> Result<Buffer3<f32>> {
        ensure_shape("image", &image.shape(), &[shape[0] * shape[1], shape[2]])?;
        let (frame, scale) = (image.screen("image", runtime)?, &self.calibration.scales[index.min(1)]);
        let Some(plan) = self.plan() else {
            let small =
                shrink_frame(&frame, scale, (self.depth(), self.quality.effort().last_level > 0), runtime)?;
            let (height, width) = small.view().dim();
            return Ok(small.into_shape((1, height, width)));
        };
        let grey = frame.grey_floats(scale, runtime)?.into_shape(shape);
        (0..self.depth())
            .try_fold(grey, |grey, level| plan.halve(grey.view(), level, frame.mask.is_some(), runtime))
    }

    /// None if the frames are so small that chunks run all their levels.
    pub fn solve_coarse(
        &self,
        [first, second]: [ArrayView3<f32>; 2],
        runtime: &Runtime,
    ) -> Result<Option<OwnedCoarse>> {
        let (frames, effort, depth) =
            ([runtime.copy(first)?, runtime.copy(second)?], self.quality.effort(), self.depth());
        let ([_, height, width], (_, rows, columns)) = (self.shape, first.dim());
        let all = self.plan().map_or_else(|| effort.count_levels([height, width]), |plan| plan.levels());
        if all <= depth {
            return Ok(None);
        }
        if let Some(plan) = self.plan() {
            let levels = plan.pyramid(frames, depth..all, true, runtime)?;
            let mut state = plan.start_shifted(&levels, runtime)?;
            plan.descend((&levels, depth), &mut state, (effort, &self.calibration), runtime)?;
            return Ok(state.gain.map(|gain| Coarse { flow: state.flow.values, vectors: None, gain }));
        }
        let levels =
            pyramid(frames.map(|frame| frame.into_shape((rows, columns))), all - depth, true, runtime)?;
        let mut state = State::still([height, width], all)?;
        descend((&levels, depth, effort.last_level), &mut state, (effort, &self.calibration), runtime)?;
        Ok(Some(Coarse {
            flow: state.flow.into_shape((1, rows, columns, 2)),
            vectors: state.vectors,
            gain: state.gain,
        }))
    }

    /// The flow of a chunk of two images.
    pub fn estimate_chunk(
        &self,
        images: (Image, Image),
        place: Place,
        coarse: Option<CoarseView>,
        runtime: &Runtime,
    ) -> Result<Flow> {
        let Some(Coarse { flow, vectors: Some(vectors), gain }) = coarse else {
            return self.estimator().estimate(images, Start::Still, runtime);
        };
        let Layout { pixel, block, .. } = self.layout();
        let (forth, back) = vectors.split_at(Axis(0), vectors.dim().0 / 2);
        let [forth, back] = [forth, back].map(|direction| part(direction.insert_axis(Axis(0)), place, block));
        let vectors = concatenate(Axis(1), &[forth?, back?]).expect("they have one shape");
        let state = State {
            flow: runtime.copy(part(flow, place, pixel)?.remove_axis(Axis(0)))?,
            vectors: Some(runtime.copy(vectors.index_axis(Axis(0), 0))?),
            gain,
            is_guided: false,
        };
        self.estimator().estimate(images, Start::Coarser(state, self.depth()), runtime)
    }

    /// The flow of a chunk of two volumes.
    pub fn register_chunk(
        &self,
        images: (Image, Image),
        place: Place,
        coarse: Option<CoarseView>,
        runtime: &Runtime,
    ) -> Result<Flow<Ix3>> {
        let (plan, cell) = (self.plan().expect("volumes have one"), self.layout().block);
        let start = match coarse {
            None => Start::Still,
            Some(Coarse { flow, gain, .. }) => {
                let flow = Cellular { values: runtime.copy(part(flow, place, cell)?)?, cell };
                Start::Coarser(volume::State { flow, gain: Some(gain) }, self.depth())
            }
        };
        self.estimator().register(images, (place[1], &plan), start, runtime)
    }

    fn estimator(&self) -> Estimator {
        let options = Options { quality: self.quality, ..Options::default() };
        let mut estimator = Estimator::new(options).with_calibration(self.calibration.clone());
        estimator.reach = self.reach;
        estimator
    }
}

/// The `cells` that cover a chunk, if each is `cell` pixels large.
fn part<T>(mut cells: ArrayView4<T>, [origin, shape]: Place, cell: [usize; 3]) -> Result<ArrayView4<T>> {
    for axis in 0..3 {
        let (start, end) = (origin[axis] / cell[axis], (origin[axis] + shape[axis]).div_ceil(cell[axis]));
        let fits = origin[axis] % cell[axis] == 0 && end <= cells.len_of(Axis(axis));
        ensure!(fits, "origin", "is {origin:?}; expected the corner of a block in the frames");
        cells.slice_axis_inplace(Axis(axis), Slice::from(start..end));
    }
    Ok(cells)
}
