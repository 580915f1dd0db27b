//! The flow of frames that are too large for memory.
//!
//! The coarse levels run once, on thumbnails of the whole frames, and the finest `depth` on each chunk.

use ndarray::{ArrayView2, ArrayView3, Axis, concatenate, s};

use super::coarse_to_fine::{BLOCK_LEVELS, State, count_levels, descend, pyramid};
use super::estimator::Start;
use super::{Calibration, Estimator, Flow, Options, Quality};
use crate::error::ensure;
use crate::image::{GAUSSIAN, Image, Scale, halve_around_gaps};
use crate::runtime::{Buffer2, Buffer3};
use crate::{Result, Runtime};

/// What the levels from `depth` up found, in buffers or in views of them.
#[derive(pyo3::FromPyObject, pyo3::IntoPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Coarse<F, V> {
    pub flow: F,
    pub vectors: V,
    pub gain: f64,
    pub depth: usize,
}

/// A chunk's part of its frame's thumbnail.
pub(crate) fn thumbnail(
    image: Image,
    scale: &Scale,
    depth: usize,
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let grey = image.screen("image", runtime)?.grey_floats(scale, runtime)?;
    (0..depth).try_fold(grey, |grey, _| halve_around_gaps(grey.view(), &GAUSSIAN, runtime))
}

/// None if frames of this `shape` have no levels from `depth` up.
pub(crate) fn solve_coarse(
    [first, second]: [ArrayView2<f32>; 2],
    (shape, depth): ([usize; 2], usize),
    (quality, calibration): (Quality, &Calibration),
    runtime: &Runtime,
) -> Result<Option<Coarse<Buffer3<f32>, Buffer3<i16>>>> {
    let all = count_levels(shape);
    if all <= depth {
        return Ok(None);
    }
    let levels = pyramid([runtime.copy(first)?, runtime.copy(second)?], all - depth, true, runtime)?;
    let mut state = State::still(shape, all)?;
    descend((&levels, depth), &mut state, (quality.effort(), calibration), runtime)?;
    Ok(state.vectors.map(|vectors| Coarse { flow: state.flow, vectors, gain: state.gain, depth }))
}

/// The flow of the chunk whose first pixel is at `origin`, which is a corner of the coarse flow's blocks.
pub(crate) fn solve_chunk(
    images: (Image, Image),
    origin: [usize; 2],
    coarse: Option<Coarse<ArrayView3<f32>, ArrayView3<i16>>>,
    (quality, calibration): (Quality, Calibration),
    runtime: &Runtime,
) -> Result<Flow> {
    let estimator = Estimator::new(Options { quality, ..Options::default() }).with_calibration(calibration);
    let Some(Coarse { flow, vectors, gain, depth }) = coarse else {
        return estimator.estimate(images, Start::Still, runtime);
    };
    let shape = images.0.shape();
    ensure!(
        origin.iter().all(|at| at % (1 << (depth + BLOCK_LEVELS)) == 0),
        "origin",
        "is {origin:?}, inside a block"
    );
    let part = |halvings: usize| {
        let [rows, columns] =
            [0, 1].map(|axis| origin[axis] >> halvings..(origin[axis] + shape[axis]).div_ceil(1 << halvings));
        s![rows, columns, ..]
    };
    let (forth, back) = vectors.split_at(Axis(0), vectors.dim().0 / 2);
    let both = [forth, back].map(|direction| direction.slice_move(part(depth + BLOCK_LEVELS)));
    let vectors = concatenate(Axis(0), &both).expect("they have one shape");
    let state = State {
        flow: runtime.copy(flow.slice(part(depth)))?,
        vectors: Some(runtime.copy(vectors.view())?),
        gain,
    };
    estimator.estimate(images, Start::Coarser(state, depth), runtime)
}
