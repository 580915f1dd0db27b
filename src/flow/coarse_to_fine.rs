//! Coarse-to-fine estimation. On each level, blocks choose whole vectors, and pixels refine them.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, s};

use super::Calibration;
use super::blocks::Blocks;
use super::consistency::{fill_occlusions, forward_backward_check, visible};
use super::resample::{block_vectors, snap_to_blocks, upsample};
use super::search::{Proposals, Search};
use super::tuning::{COARSEST_SIDE, Effort, MATCHING};
use super::variational::{Refinement, refine};
use super::warp;
use crate::Result;
use crate::image::{GAUSSIAN, halve, halve_around_gaps};
use crate::model::PerEdge;
use crate::runtime::{Buffer2, Buffer3, Runtime};
use crate::solve::bp::sweep_once;

/// This many levels up, a pixel is a block.
pub(super) const BLOCK_LEVELS: usize = 2;

/// Two grey images, with NaN where masked.
pub(super) type Frames = [Buffer2<f32>; 2];

/// What a level hands to the next.
pub(super) struct State {
    pub flow: Buffer3<f32>,
    /// Those of its blocks, forwards and below that backwards. None before the coarsest level.
    pub vectors: Option<Buffer3<i16>>,
    /// The factor that gives the second frame the first's contrast. The coarsest level finds it.
    pub gain: f64,
}

impl State {
    /// Before the coarsest level, which starts from `flow`.
    pub fn new(flow: Buffer3<f32>) -> Self {
        Self { flow, vectors: None, gain: 1.0 }
    }

    /// With no motion, for frames of this shape and number of levels.
    pub fn still(shape: [usize; 2], count: usize) -> Result<Self> {
        let [rows, columns] = shape.map(|side| side.div_ceil(1 << (count - 1)));
        Buffer3::zeroed((rows, columns, 2)).map(Self::new)
    }
}

/// The number of levels for frames of this shape.
pub(super) fn count_levels([height, width]: [usize; 2]) -> usize {
    ((height.min(width) - 1) / (COARSEST_SIDE - 1)).checked_ilog2().map_or(1, |log| log as usize + 2)
}

/// A Gaussian pyramid for `count` levels of flow, finest first. It goes on to where their blocks are pixels.
pub(super) fn pyramid(
    frames: Frames,
    count: usize,
    is_masked: bool,
    runtime: &Runtime,
) -> Result<Vec<Frames>> {
    // Looking for NaN takes as long as halving.
    let halve = if is_masked { halve_around_gaps } else { halve };
    let mut levels = vec![frames];
    for index in 0..count + BLOCK_LEVELS - 1 {
        let [first, second] = levels[index].each_ref().map(|frame| halve(frame.view(), &GAUSSIAN, runtime));
        levels.push([first?, second?]);
    }
    Ok(levels)
}

/// Carries `state` down a [`pyramid`] whose first level is `finest` halvings from full size.
///
/// Gives the forward blocks that passed the last forward-backward check.
pub(super) fn descend(
    (levels, finest): (&[Frames], usize),
    state: &mut State,
    (effort, calibration): (&Effort, &Calibration),
    runtime: &Runtime,
) -> Result<Array2<u8>> {
    let mut progress = runtime.progress(levels.len() - BLOCK_LEVELS);
    let mut good = Array2::zeros((0, 0));
    for (place, levels) in levels.windows(BLOCK_LEVELS + 1).enumerate().rev() {
        let (index, [first, second], is_coarsest) = (finest + place, &levels[0], state.vectors.is_none());
        if !is_coarsest {
            state.flow = upsample(state.flow.view(), first.view().dim(), runtime)?;
        }
        if is_coarsest || index >= effort.finest_search {
            good = match_blocks(levels, index, state, (effort, calibration.noise), runtime)?;
        }
        if is_coarsest {
            // The median of three guesses, since each can be fooled: that the frames have the same units, that they
            // have the same span, and the contrast of what they both show.
            let measured = contrast_ratio(&levels[0], state.flow.view(), good.view(), runtime)?;
            state.gain = measured.clamp(calibration.other_gain.min(1.0), calibration.other_gain.max(1.0));
        }
        for warp in if index == 0 { effort.finest_warps } else { effort.coarse_warps } {
            let warp = Refinement { gain: state.gain as f32, ..*warp };
            state.flow = refine(first.view(), second.view(), state.flow.view(), &warp, runtime)?;
        }
        progress.advance()?;
    }
    Ok(good)
}

/// Finds the whole vectors of `levels[0]`, fills their occlusions, and moves the flow to them.
fn match_blocks(
    levels: &[Frames],
    index: usize,
    state: &mut State,
    (effort, noise): (&Effort, f32),
    runtime: &Runtime,
) -> Result<Array2<u8>> {
    let before = block_vectors(state.flow.view(), state.vectors.as_ref().map(Buffer3::view))?;
    let margin =
        (2.0 * f64::from(noise) * MATCHING.halved_noise.powi(index as i32)).min(MATCHING.largest_margin);
    let margins = [1.0, state.gain].map(|gain| (margin / gain) as f32);
    let blocks = Blocks::new(levels[0][0].view(), levels[0][1].view(), margins, runtime)?;
    let (stride, rounds) = match state.vectors {
        None => (Some(1), effort.coarse_rounds),
        Some(_) if index > effort.finest_search => (Some(2), effort.coarse_rounds),
        Some(_) => (None, effort.finest_rounds),
    };
    let vectors = search(&blocks, before.view(), stride, rounds, runtime)?;

    let good = forward_backward_check(vectors.view(), 1)?;
    let mut guide = Buffer2::<f32>::new(good.view().dim())?;
    let halves = guide.as_mut_slice().chunks_exact_mut(good.as_slice().len() / 2);
    for ((half, frame), gain) in halves.zip(&levels[BLOCK_LEVELS]).zip([1.0, state.gain]) {
        let length = (MATCHING.grey_level_length * gain) as f32;
        half.iter_mut().zip(frame.as_slice()).for_each(|(out, pixel)| *out = pixel * length);
    }
    let vectors = fill_occlusions(vectors.view(), good.view(), guide.view())?;
    snap_to_blocks(state.flow.view_mut(), before.view(), vectors.view())?;
    state.vectors = Some(vectors);
    Ok(good.view().slice(s![..good.view().nrows() / 2, ..]).to_owned())
}

/// Better whole vectors, by belief propagation over candidates as in PatchMatch (Barnes et al. 2009).
///
/// A wide search comes first, if it has a stride.
fn search(
    blocks: &Blocks,
    start: ArrayView3<i16>,
    stride: Option<u8>,
    rounds: usize,
    runtime: &Runtime,
) -> Result<Buffer3<i16>> {
    let [height, width, _] = blocks.shape();
    let mut caps = PerEdge {
        down: Array2::from_elem((height - 1, width), u8::MAX),
        right: Array2::from_elem((height, width - 1), u8::MAX),
    };
    // The two directions are one problem with no edges between them, which fills the solver's vectors better.
    caps.down.row_mut(height / 2 - 1).fill(0);
    let local = |moves: &[[i16; 4]]| Search {
        moves: moves.to_vec(),
        radius: 0,
        stride: 1,
        worst: MATCHING.worst_cost,
        unseen: MATCHING.unseen_cost,
    };
    let wide = stride.map(|stride| Search { radius: MATCHING.radius, stride, ..local(MATCHING.steps) });
    let rounds = (0..rounds).map(|round| local(if round == 0 { MATCHING.far } else { MATCHING.near }));
    let mut best: Option<Buffer3<i16>> = None;
    for search in wide.into_iter().chain(rounds) {
        let proposals =
            Proposals::new(blocks, best.as_ref().map_or(start.view(), Buffer3::view), &search, runtime)?;
        let beliefs = sweep_once(
            &proposals,
            &proposals.labels(),
            &MATCHING.smoothness,
            caps.map(|caps| caps.view()),
            runtime,
        )?;
        best = Some(proposals.chosen(beliefs.labels.view())?);
    }
    Ok(best.expect("there is a round"))
}

/// The first frame's contrast over the second's, where they show the same.
fn contrast_ratio(
    frames: &Frames,
    flow: ArrayView3<f32>,
    good: ArrayView2<u8>,
    runtime: &Runtime,
) -> Result<f64> {
    // Whole steps, because interpolation lowers contrast.
    let steps = runtime.map(flow, f32::round_ties_even)?;
    let moved = warp(frames[1].view().insert_axis(Axis(2)), steps.view(), |value| value as f32, runtime)?;
    let visible = visible(flow, good, BLOCK_LEVELS as u8, runtime)?;
    let pairs = frames[0].as_slice().iter().zip(moved.as_slice()).zip(&visible);
    let known = pairs.filter(|((first, second), _)| first.is_finite() && second.is_finite());
    let is_mostly_hidden = 4 * known.clone().filter(|(_, visible)| **visible).count() <= visible.len();
    let (first, second): (Vec<f64>, Vec<f64>) = known
        .filter(|(_, visible)| is_mostly_hidden || **visible)
        .map(|((&first, &second), _)| (f64::from(first), f64::from(second)))
        .unzip();
    let [first, second] = [first, second].map(|values| ndarray::aview1(&values).std(0.0));
    Ok(if first > 0.0 && second > 0.0 { first / second } else { 1.0 })
}
