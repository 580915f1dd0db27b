//! The default quality: belief propagation over every disparity on 2×2 cells, then over five on each level.

use ndarray::{Array2, ArrayView2};

use super::costs::{CandidateCosts, CellCosts};
use super::edges::contrast_caps;
use super::level::Level;
use super::margins::extend_margins;
use super::occlusion::{fill_from_background, uniqueness_check, unoccluded};
use super::stencils::{candidates, despeckle, median};
use super::subpixel::subpixel;
use super::tuning::Smoothness;
use crate::Result;
use crate::image::Grey;
use crate::model::{BandCosts, LabelSet};
use crate::runtime::{Buffer2, Progress, Runtime};
use crate::solve::bp::{Beliefs, sweep_once};

/// Sub-pixel disparities, and which of them were measured.
pub(super) struct Matched {
    pub disparity: Buffer2<f32>,
    pub valid: Array2<bool>,
}

/// Matches a pyramid, whose finest level comes first. The search and each level are a step of `progress`.
pub(super) fn solve(levels: &[Level], progress: &mut Progress, runtime: &Runtime) -> Result<Matched> {
    let coarsest = &levels[levels.len() - 1];
    let cells = search(coarsest, runtime)?;
    let fallback = 0.clamp(coarsest.range.0, coarsest.range.1);
    let mut whole = median(fill_from_background(cells.view(), fallback, runtime)?.view(), runtime)?;
    progress.advance()?;
    for (index, level) in levels.iter().rev().enumerate() {
        whole = refine_level(level, whole.view(), if index == 0 { 1 } else { 2 }, runtime)?;
        progress.advance()?;
    }
    finish(&levels[0], whole.view(), (cells.view(), levels.len() as u32), runtime)
}

/// The disparity of each 2×2 cell, or `UNKNOWN` where it is occluded or not believable.
pub(super) fn search(level: &Level, runtime: &Runtime) -> Result<Buffer2<i16>> {
    let (pair, tuning) = (level.pair()?, &level.tuning.fast);
    let costs = CellCosts::new(&pair, level.range.0, level.count());
    let guide = level.left.halved(runtime)?;
    let beliefs = smooth(level, (&costs, &costs.labels()), guide, tuning.cells, runtime)?;
    // Neighbours have less to disagree about in a narrow range, so chance matches have lower beliefs there.
    let worst = tuning.worst_belief.min(12 + 3 * level.count()) as u8;
    let unique = uniqueness_check(&pair, (beliefs.labels.view(), beliefs.lowest.view()), worst, runtime)?;
    despeckle(unique.view(), tuning.support, runtime)
}

/// A level's disparities, near `scale` times those of its 2×2 cells.
pub(super) fn refine_level(
    level: &Level,
    coarse: ArrayView2<i16>,
    scale: u8,
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
    let pair = level.pair()?;
    let candidates = candidates(coarse, scale, level.range, runtime)?;
    let costs = CandidateCosts::new(&pair, candidates.view())?;
    let labels =
        smooth(level, (&costs, &costs.labels()), level.left, level.tuning.fast.pixels, runtime)?.labels;
    median(labels.view(), runtime)
}

/// Adds fractions and validity. `checked` has the believable disparities of a level that is so many halvings coarser.
pub(super) fn finish(
    level: &Level,
    whole: ArrayView2<i16>,
    checked: (ArrayView2<i16>, u32),
    runtime: &Runtime,
) -> Result<Matched> {
    let pair = level.pair()?;
    let mut disparity = subpixel(&pair, whole, level.range, runtime)?;
    extend_margins(disparity.view_mut(), (level.range.0.into(), level.range.1.into()));
    Ok(Matched {
        disparity,
        valid: unoccluded(whole, [level.left.mask(), level.right.mask()], Some(checked), runtime)?,
    })
}

/// Solves under contrast-sensitive smoothness, which is nearly free across the edges of `guide`.
fn smooth(
    level: &Level,
    (costs, labels): (&dyn BandCosts<u8>, &LabelSet),
    guide: &Grey,
    smoothness: Smoothness,
    runtime: &Runtime,
) -> Result<Beliefs<u8>> {
    let tuning = &level.tuning.fast;
    let edge = (tuning.edge_over_noise * level.noise).max(tuning.least_edge).round() as u8;
    let caps = contrast_caps(guide.pixels(), edge, (u8::MAX, smoothness.cap_across_edges), runtime)?;
    sweep_once(costs, labels, &smoothness.pairwise(), caps.map(Buffer2::view), runtime)
}
