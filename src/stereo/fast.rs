//! The default quality: belief propagation over every disparity on 2×2 cells, then over a few on each level.

use ndarray::{Array2, ArrayView2};

use super::GRAIN;
use super::candidate_costs::CandidateCosts;
use super::level::Level;
use super::margins::extend_margins;
use super::occlusion::unoccluded;
use super::plane::Plane;
use super::search::Search;
use super::stencils::{candidates, median};
use super::subpixel::subpixel;
use super::surfaces::fill_with_planes;
use crate::Result;
use crate::grid::flat;
use crate::runtime::{Buffer2, Progress, Runtime, dispatch};
use crate::solve::bp::sweep_once;

/// Sub-pixel disparities, and which of them the right camera sees.
pub(super) struct Matched {
    pub disparity: Buffer2<f32>,
    pub visible: Array2<bool>,
}

/// From the search on a pyramid's coarsest level to its finest, which comes first. Each is a step of `progress`.
pub(super) fn solve(
    levels: &[Level],
    (search, planes): (&Search, &[Plane]),
    progress: &mut Progress,
    runtime: &Runtime,
) -> Result<Matched> {
    let coarsest = &levels[levels.len() - 1];
    let mut whole = median(fill_with_planes(coarsest, search, planes, runtime)?.view(), runtime)?;
    for (index, level) in levels.iter().rev().enumerate() {
        whole = refine_level(level, whole.view(), if index == 0 { 1 } else { 2 }, runtime)?;
        progress.advance()?;
    }
    finish(&levels[0], whole.view(), None, runtime)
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
    let smoothness = level.tuning.fast.pixels;
    let caps = level.caps(level.left, smoothness, runtime)?;
    let labels =
        sweep_once(&costs, &costs.labels(), &smoothness.pairwise(), caps.map(Buffer2::view), runtime)?.labels;
    median(labels.view(), runtime)
}

/// Adds fractions and visibility. `checked` has the believable disparities of a level that is so many halvings coarser.
pub(super) fn finish(
    level: &Level,
    whole: ArrayView2<i16>,
    checked: Option<(ArrayView2<i16>, u32)>,
    runtime: &Runtime,
) -> Result<Matched> {
    let pair = level.pair()?;
    let mut disparity = subpixel(&pair, whole, level.range, runtime)?;
    let visible = unoccluded(whole, [level.left.mask(), level.right.mask()], checked, runtime)?;
    // A hidden pixel has no match to take its fraction from.
    let (whole, flags) = (flat(whole), visible.as_slice().expect("it is contiguous"));
    let parts = disparity.as_mut_slice().chunks_mut(GRAIN).zip(whole.chunks(GRAIN)).zip(flags.chunks(GRAIN));
    runtime.for_each(parts, |((disparity, whole), flags)| {
        dispatch!(runtime.simd(), _ => for ((own, &whole), &is_visible) in disparity.iter_mut().zip(whole).zip(flags) {
            // In bits, since a store under a condition would not vectorise.
            let (fine, whole) = (own.to_bits(), f32::from(whole).to_bits());
            *own = f32::from_bits(whole ^ ((fine ^ whole) & u32::from(is_visible).wrapping_neg()));
        });
        Ok(())
    })?;
    extend_margins(disparity.view_mut(), (level.range.0.into(), level.range.1.into()), runtime)?;
    Ok(Matched { disparity, visible })
}
