//! One level's whole vectors: the search, the matches that survive it, and the motion between them.

use ndarray::{Array2, ArrayView3};

use super::blocks::Blocks;
use super::coarse_to_fine::{BLOCK_LEVELS, Frames, State};
use super::consistency::forward_backward_check;
use super::interpolation::{Neighbourhood, fill_gaps, speed};
use super::resample::{block_flow, block_vectors, snap_to_blocks};
use super::search::{Proposals, Search};
use super::tuning::{INTERPOLATION, MATCHING, Searching};
use crate::Result;
use crate::model::PerEdge;
use crate::runtime::{Buffer3, Runtime, dispatch};
use crate::solve::bp::sweep_once;

/// What is known of each block of the first frame.
#[derive(Default)]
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
    let (start, (height, width, _)) = (block_flow(state.flow.view()), state.flow.view().dim());
    let before = block_vectors(&start, (height, width), state.vectors.as_ref().map(Buffer3::view))?;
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
    let found = search(&blocks, before.view(), &effort, runtime)?;

    let (mut filled, columns, mut matches) =
        (runtime.copy(found.view())?, blocks.shape()[1], Matches::default());
    let (there, back) = found.as_slice().as_chunks::<2>().0.split_at(start.len());
    let guides = levels[BLOCK_LEVELS].each_ref().map(|frame| frame.as_slice());
    let directions = filled.as_mut_slice().as_chunks_mut().0.chunks_exact_mut(start.len());
    runtime.for_each(
        directions.zip([Some((&mut matches, &mut state.flow)), None]),
        |(filled, forwards)| {
            match forwards {
                Some((matches, flow)) => {
                    let (costs, details) = compare(&blocks, there, runtime);
                    let is_good = forward_backward_check(there, back, columns);
                    *matches = Matches { is_good, costs, details, supports: Vec::new(), width: columns };
                    snap_to_blocks(flow, &start, &matches.interpolate(filled, &start, guides[0], runtime));
                }
                // The way back only starts the next level's search.
                None => {
                    let is_good = forward_backward_check(back, there, columns);
                    fill_gaps(filled, &is_good, (guides[1], gain), columns, runtime);
                }
            }
            Ok(())
        },
    )?;
    state.vectors = Some(filled);
    Ok(matches)
}

impl Matches {
    /// Drops the matches that have too little support, and fills the gaps in the `whole` vectors.
    ///
    /// Gives each block's flow: that of the `coarser` level where the two agree, since it is more precise.
    fn interpolate(
        &mut self,
        whole: &mut [[i16; 2]],
        coarser: &[[f32; 2]],
        guide: &[f32],
        runtime: &Runtime,
    ) -> Vec<[f32; 2]> {
        let Self { is_good, costs, details, supports, width } = self;
        let evidence = |((&is_good, &cost), &detail): ((&bool, &u8), &u8)| {
            let saved = (INTERPOLATION.expected_cost * f32::from(detail) - f32::from(cost)).max(0.0);
            if is_good { saved } else { -1.0 }
        };
        let evidence: Vec<_> = is_good.iter().zip(&*costs).zip(&*details).map(evidence).collect();
        let precise = |(&real, whole): (&[f32; 2], &[i16; 2])| {
            let whole = whole.map(f32::from);
            if (real[0] - whole[0]).abs().max((real[1] - whole[1]).abs()) < 1.0 { real } else { whole }
        };
        let mut vectors: Vec<_> = coarser.iter().zip(&*whole).map(precise).collect();
        let around = Neighbourhood::of_all(&vectors, &evidence, *width, runtime);
        *supports = around.iter().map(|around| around.support).collect();
        // The faster a motion, the more places it could have matched by chance.
        for ((is_good, &support), &vector) in is_good.iter_mut().zip(&*supports).zip(&*whole) {
            *is_good &= support >= INTERPOLATION.support_for_speed * speed(vector);
        }
        let seeds = fill_gaps(whole, is_good, (guide, 1.0), *width, runtime);
        let place =
            |block: usize| [block as u32 % *width as u32, block as u32 / *width as u32].map(|at| at as f32);
        for (block, seed) in
            seeds.into_iter().map(|seed| seed as usize).enumerate().filter(|&(block, _)| !is_good[block])
        {
            let ([x, y], [left, top]) = (place(block), place(seed));
            let change = around[seed].change([x - left, y - top]);
            vectors[block] = [vectors[seed][0] + change[0], vectors[seed][1] + change[1]];
        }
        vectors
    }
}

/// The cost and the detail of each block of the first frame.
fn compare(blocks: &Blocks, vectors: &[[i16; 2]], runtime: &Runtime) -> (Vec<u8>, Vec<u8>) {
    let (width, mut costs, mut details) = (blocks.shape()[1], vec![0; vectors.len()], vec![0; vectors.len()]);
    let (mut starts, (us, vs)): (_, (Vec<_>, Vec<_>)) =
        (vec![0; width], vectors.iter().map(|&[u, v]| (u, v)).unzip());
    let rows = costs.chunks_exact_mut(width).zip(details.chunks_exact_mut(width));
    dispatch!(runtime.simd(), _ => for (y, (costs, details)) in rows.enumerate() {
        let row = blocks.row(y);
        row.distances([&us[y * width..], &vs[y * width..]], &mut starts, costs);
        for (x, (cost, detail)) in costs.iter_mut().zip(details).enumerate() {
            (*cost, *detail) = (MATCHING.worst_cost.min(*cost), row.detail(x));
        }
    });
    (costs, details)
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
        best = Some(proposals.chosen(beliefs.labels.view())?);
    }
    Ok(best.expect("there is a round"))
}
