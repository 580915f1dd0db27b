//! One level's whole vectors: the search, the matches that survive it, and the motion between them.

use ndarray::{Array2, ArrayView3};

use super::blocks::Blocks;
use super::coarse_to_fine::{BLOCK_LEVELS, Frames, State};
use super::consistency::forward_backward_check;
use super::interpolation::{Neighbourhood, fill_gaps, speed};
use super::resample::{block_vectors, snap_to_blocks};
use super::search::{Proposals, Search};
use super::tuning::{INTERPOLATION, MATCHING, Searching};
use super::{BLOCK, rows_of_blocks};
use crate::Result;
use crate::model::PerEdge;
use crate::runtime::{Buffer3, Runtime, dispatch};
use crate::solve::bp::sweep_once;

/// What is known of each block of the first frame.
pub(super) struct Matches {
    /// Whether the way back and its neighbours confirm its vector.
    pub is_good: Vec<bool>,
    /// The bits in which it differs from its match,
    pub costs: Vec<u8>,
    /// and those in which its neighbouring pixels do.
    pub details: Vec<u8>,
    /// The evidence of the matches around it that move with it.
    pub supports: Vec<f32>,
    /// The blocks in a row.
    pub width: usize,
}

/// Finds the whole vectors of `levels[0]`, which has this `noise`, and moves the flow to them.
pub(super) fn match_blocks(
    levels: &[Frames],
    state: &mut State,
    effort: &Searching,
    noise: f32,
    runtime: &Runtime,
) -> Result<Matches> {
    let (height, width, _) = state.flow.view().dim();
    let (start, before) =
        block_vectors(state.flow.view(), state.vectors.as_ref().map(Buffer3::view), runtime)?;
    let (margin, gain) = (noise.min(MATCHING.largest_margin), state.gain as f32);
    let blocks = Blocks::new(levels[0][0].view(), levels[0][1].view(), [margin, margin / gain], runtime)?;
    let mut effort = Searching { favours_slow: effort.favours_slow && !state.is_guided, ..*effort };
    if state.vectors.is_none() {
        let third = height.min(width) / 3;
        effort.radius = if state.is_guided {
            effort.radius
        } else {
            (third.min(255) as u8).max(MATCHING.least_first_radius)
        };
        effort.stride = 1;
    }
    let mut found = search(&blocks, before.view(), &effort, runtime)?;

    let (start, columns) = (start.as_slice(), blocks.shape()[1]);
    let (there, back) = found.as_mut_slice().as_chunks_mut::<2>().0.split_at_mut(start.len());
    let Judged { mut is_good, is_good_back, costs, details, evidence, vectors } =
        judge(&blocks, [there, back], start, runtime)?;
    let around = Neighbourhood::of_all(&vectors, &evidence, columns, runtime)?;
    let (around, guides) = (around.as_slice(), levels[BLOCK_LEVELS].each_ref().map(|frame| frame.as_slice()));
    let step = rows_of_blocks(columns) * columns;
    let supports = runtime
        .map_each(
            is_good.chunks_mut(step).zip(around.chunks(step)).zip(there.chunks(step)),
            |((is_good, around), there)| {
                // The faster a motion, the more places it could have matched by chance.
                for ((is_good, around), &vector) in is_good.iter_mut().zip(around).zip(there) {
                    *is_good &= around.support >= INTERPOLATION.support_for_speed * speed(vector);
                }
                Ok(around.iter().map(|around| around.support).collect::<Vec<_>>())
            },
        )?
        .concat();
    // The way back only starts the next level's search.
    let ways = [(there, &is_good, (guides[0], 1.0)), (back, &is_good_back, (guides[1], gain))];
    let seeds = runtime
        .map_each(ways.into_iter(), |(way, is_good, guide)| {
            Ok(fill_gaps(way, is_good, guide, columns, runtime))
        })?
        .remove(0);

    let place =
        |block: usize| [block as u32 % columns as u32, block as u32 / columns as u32].map(|at| at as f32);
    let interpolated = |block: usize| {
        let seed = seeds[block] as usize;
        let ([x, y], [left, top]) = (place(block), place(seed));
        let change = around[seed].change([x - left, y - top]);
        [vectors[seed][0] + change[0], vectors[seed][1] + change[1]]
    };
    let bands = state.flow.as_mut_slice().as_chunks_mut().0.chunks_mut(step / columns * BLOCK * width);
    runtime.for_each(bands.zip(start.chunks(step)).enumerate(), |(task, (pixels, start))| {
        let own = task * step..task * step + start.len();
        let after: Vec<_> =
            own.map(|block| if is_good[block] { vectors[block] } else { interpolated(block) }).collect();
        snap_to_blocks(pixels, width, start, &after);
        Ok(())
    })?;
    state.vectors = Some(found);
    Ok(Matches { is_good, costs, details, supports, width: columns })
}

/// What each block's own match shows, before its neighbours have a say.
struct Judged {
    is_good: Vec<bool>,
    is_good_back: Vec<bool>,
    costs: Vec<u8>,
    details: Vec<u8>,
    /// The bits that the match saves over chance, or -1 if it is not good.
    evidence: Vec<f32>,
    /// That of the coarser level where the two agree, since it is more precise.
    vectors: Vec<[f32; 2]>,
}

fn judge(
    blocks: &Blocks,
    [there, back]: [&[[i16; 2]]; 2],
    coarser: &[[f32; 2]],
    runtime: &Runtime,
) -> Result<Judged> {
    let (width, count) = (blocks.shape()[1], there.len());
    let ([mut is_good, mut is_good_back], [mut costs, mut details]) =
        ([(); 2].map(|()| vec![false; count]), [(); 2].map(|()| vec![0; count]));
    let (mut evidence, mut vectors, step) =
        (vec![0.0; count], coarser.to_vec(), rows_of_blocks(width) * width);
    let checks = is_good.chunks_mut(step).zip(is_good_back.chunks_mut(step));
    let bits = costs.chunks_mut(step).zip(details.chunks_mut(step));
    let tasks = checks.zip(bits).zip(evidence.chunks_mut(step).zip(vectors.chunks_mut(step)));
    runtime.for_each(tasks.enumerate(), |(task, (((is_good, is_good_back), (costs, details)), (evidence, vectors)))| {
        let (first, mut starts) = (task * step, vec![0; width]);
        let whole = &there[first..first + costs.len()];
        let (us, vs): (Vec<_>, Vec<_>) = whole.iter().map(|&[u, v]| (u, v)).unzip();
        dispatch!(runtime.simd(), _ => {
            for (y, at) in (first / width..).zip((0..whole.len()).step_by(width)) {
                forward_backward_check(y, &whole[at..], back, &mut is_good[at..at + width]);
                forward_backward_check(y, &back[first + at..], there, &mut is_good_back[at..at + width]);
                let row = blocks.row(y);
                row.distances([&us[at..], &vs[at..]], &mut starts, &mut costs[at..at + width]);
                details[at..at + width].iter_mut().enumerate().for_each(|(x, detail)| *detail = row.detail(x));
            }
            for (((evidence, cost), &detail), &is_good) in evidence.iter_mut().zip(costs).zip(&*details).zip(&*is_good) {
                *cost = MATCHING.worst_cost.min(*cost);
                let saved = (INTERPOLATION.expected_cost * f32::from(detail) - f32::from(*cost)).max(0.0);
                *evidence = if is_good { saved } else { -1.0 };
            }
            for (real, whole) in vectors.iter_mut().zip(whole) {
                let whole = whole.map(f32::from);
                *real = if (real[0] - whole[0]).abs().max((real[1] - whole[1]).abs()) < 1.0 { *real } else { whole };
            }
        });
        Ok(())
    })?;
    Ok(Judged { is_good, is_good_back, costs, details, evidence, vectors })
}

/// Better whole vectors, by belief propagation over candidates as in PatchMatch (Barnes et al. 2009).
fn search(
    blocks: &Blocks,
    start: ArrayView3<i16>,
    effort: &Searching,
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
        slowest: None,
        worst: MATCHING.worst_cost,
        unseen: MATCHING.unseen_cost,
    };
    let Searching { radius, stride, favours_slow, rounds } = *effort;
    let slowest = favours_slow.then_some(MATCHING.slowest);
    let wide = (radius > 0).then(|| Search { radius, stride, slowest, ..local(MATCHING.steps) });
    // What the wide search found has far to spread.
    let rounds =
        (0..rounds).map(|round| local(if round == 0 && radius > 0 { MATCHING.far } else { MATCHING.near }));
    let mut best: Option<Buffer3<i16>> = None;
    for search in wide.into_iter().chain(rounds) {
        let proposals =
            Proposals::new(blocks, best.as_ref().map_or(start.view(), Buffer3::view), &search, runtime)?;
        let caps = caps.map(|caps| caps.view());
        let beliefs = sweep_once(&proposals, &proposals.labels(), &MATCHING.smoothness, caps, runtime)?;
        best = Some(proposals.chosen(beliefs.labels.view(), runtime)?);
    }
    Ok(best.expect("there is a round"))
}
