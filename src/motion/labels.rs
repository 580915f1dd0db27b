//! From evidence to a label for each cell: a sweep with a Potts prior, and what only whole pieces can decide.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;
use ndarray::ArrayView2;

use super::evidence::{Evidence, LEVELS, OBJECT_COST};
use super::pieces::{Pieces, Run, runs_of};
use super::planes::{MARGIN, Planes, repeat_ends};
use super::shadows::BINS;
use super::tuning::TUNING;
use crate::grid::{fill_tiles, load_or_zero};
use crate::image::nearest_byte;
use crate::model::{BandCosts, LabelSet, PerEdge};
use crate::runtime::{Buffer, Runtime, dispatch};
use crate::solve::bp::sweep_once;
use crate::{Pairwise, Result};

pub(super) type Labels = Planes<u8, 1>;

/// The others are bits, so that runs can be found of either or of both.
pub(super) const BACKGROUND: u8 = 0;
pub(super) const OBJECT: u8 = 1;
pub(super) const SHADOW: u8 = 2;

impl Labels {
    pub fn runs(&self, bits: u8, runtime: &Runtime) -> Vec<Run> {
        runs_of((0..self.height).map(|y| (y, self.row(y)[0])), bits, runtime.simd())
    }

    pub fn paint(&mut self, run: Run, label: u8) {
        let width = self.width;
        let [line] = self.lines_mut(run.row());
        line[MARGIN..][run.columns()].fill(label);
        if run.start == 0 || run.end as usize == width {
            repeat_ends(line, width);
        }
    }
}

struct Costs<'a> {
    evidence: &'a Planes<u8, 4>,
    shadows: [u8; BINS],
}

impl Costs<'_> {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8]) {
        let table = S::u8s::block_splat(u8x16::from_slice(simd, &self.shadows));
        let level = |deviations: f32| S::u8s::splat(simd, nearest_byte(LEVELS * deviations));
        let fit = level(TUNING.shadow_fit);
        let object = S::u8s::splat(simd, OBJECT_COST);
        fill_tiles(
            simd,
            band,
            3,
            #[inline(always)]
            |y, left, label| {
                let background: S::u8s = load_or_zero(simd, self.evidence.onwards(top + y, 1), left);
                match label as u8 {
                    BACKGROUND => background,
                    OBJECT => object,
                    _ => {
                        let misfit: S::u8s = load_or_zero(simd, self.evidence.onwards(top + y, 2), left);
                        let bin: S::u8s = load_or_zero(simd, self.evidence.onwards(top + y, 3), left);
                        let prior = table.swizzle_dyn_within_blocks(bin & (BINS as u8 - 1));
                        let shadow = misfit.saturating_add(prior).saturating_add(object).saturating_sub(fit);
                        // A cell speaks for a shadow no more than it speaks against the background, or for it.
                        let least = background.min((object + object).saturating_sub(background));
                        shadow.max(least)
                    }
                }
            },
        );
    }
}

impl BandCosts<u8> for Costs<'_> {
    fn shape(&self) -> [usize; 3] {
        [self.evidence.height, self.evidence.width, 3]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band));
        Ok(())
    }
}

/// The labels, and about how many are objects. `shadows` has the cost of each bin.
pub(super) fn decide(
    evidence: &Evidence,
    shadows: [u8; BINS],
    threshold: f32,
    runtime: &Runtime,
) -> Result<(Labels, usize)> {
    let mut labels = sweep(&Costs { evidence: &evidence.bytes, shadows }, runtime)?;
    absorb_enclosed_shadows(&mut labels, runtime);
    let pieces = Pieces::new(labels.runs(OBJECT, runtime));
    let strong = drop_weak(&mut labels, &pieces, evidence, threshold);
    fill_holes(&mut labels, &strong, evidence);
    Ok((labels, strong.iter().map(|run| run.columns().len()).sum()))
}

fn sweep(costs: &Costs, runtime: &Runtime) -> Result<Labels> {
    let [height, width] = costs.evidence.shape();
    let mut no_caps = Buffer::new(height * width)?;
    no_caps.as_mut_slice().fill(u8::MAX);
    let view =
        |shape: (usize, usize)| ArrayView2::from_shape(shape, no_caps.as_slice()).expect("it is smaller");
    let caps = PerEdge { down: view((height - 1, width)), right: view((height, width - 1)) };
    let border = Pairwise::Potts { cost: (LEVELS * TUNING.border).into() };
    let chosen = sweep_once(costs, &LabelSet::Range { first: 0 }, &border, caps, runtime)?.labels;
    let (mut swept, mut labels) = (Labels::new([height, width])?, Labels::new([height, width])?);
    dispatch!(runtime.simd(), _ => {
        for (y, chosen) in chosen.as_slice().chunks_exact(width).enumerate() {
            let [line] = swept.lines_mut(y);
            line[MARGIN..].iter_mut().zip(chosen).for_each(|(out, &label)| *out = label as u8);
            repeat_ends(line, width);
        }
        for y in 0..height {
            absorb_rims(&swept, y, labels.lines_mut(y)[0]);
        }
    });
    Ok(labels)
}

/// A shadow's edge is too steep to fit a shadow. So one cell of object between a shadow and the background is shadow.
#[inline(always)]
fn absorb_rims(labels: &Labels, y: usize, out: &mut [u8]) {
    let ([above], [own], [below]) = (labels.lines(y, -1), labels.lines(y, 0), labels.lines(y, 1));
    let sides = own.iter().zip(&own[2..]).zip(above[1..].iter().zip(&below[1..]));
    for ((out, &label), ((left, right), (above, below))) in out[1..].iter_mut().zip(&own[1..]).zip(sides) {
        let is_rim = (left ^ right == SHADOW) | (above ^ below == SHADOW);
        *out = if is_rim & (label == OBJECT) { SHADOW } else { label };
    }
    repeat_ends(out, labels.width);
}

/// A shadow lies on the ground. A grey patch that mostly borders on objects is a windscreen or a coat.
fn absorb_enclosed_shadows(labels: &mut Labels, runtime: &Runtime) {
    let pieces = Pieces::new(labels.runs(SHADOW, runtime));
    let borders = pieces.fold([0_u32; 2], |[on_ground, on_objects], run| {
        let [above, own, below] = [-1, 0, 1].map(|down| labels.lines(run.row(), down)[0]);
        let (start, end) = (MARGIN + run.start as usize, MARGIN + run.end as usize);
        for &label in above[start..end].iter().chain(&below[start..end]).chain([&own[start - 1], &own[end]]) {
            *on_ground += u32::from(label == BACKGROUND);
            *on_objects += u32::from(label == OBJECT);
        }
    });
    let is_enclosed =
        |[ground, objects]: [u32; 2]| objects as f32 > TUNING.enclosed * (ground + objects) as f32;
    pieces.runs_where(|piece| is_enclosed(borders[piece])).for_each(|run| labels.paint(run, OBJECT));
}

/// Clears the pieces whose mean surprise is not significantly over the threshold, and returns the others' runs.
fn drop_weak(labels: &mut Labels, pieces: &Pieces, evidence: &Evidence, threshold: f32) -> Vec<Run> {
    let sums = pieces.fold((0, 0), |(sum, area), run| {
        let surprises = &evidence.bytes.row(run.row())[0][run.columns()];
        *sum += surprises.iter().map(|&surprise| u64::from(surprise)).sum::<u64>();
        *area += surprises.len();
    });
    let is_strong = |piece: usize| {
        let (sum, area) = (sums[piece].0 as f32 / LEVELS, sums[piece].1 as f32);
        sum - threshold * area >= TUNING.significance * area.sqrt()
    };
    pieces.runs_where(|piece| !is_strong(piece)).for_each(|run| labels.paint(run, BACKGROUND));
    pieces.runs_where(is_strong).collect()
}

/// Adds the cells that differ at all and lie in a short gap between objects on both axes, such as a car's windows.
fn fill_holes(labels: &mut Labels, objects: &[Run], evidence: &Evidence) {
    let (longest, least) = (TUNING.longest_hole as u32, nearest_byte(LEVELS * TUNING.hole_surprise));
    let mut holes = Vec::new();
    for pair in
        objects.windows(2).filter(|pair| pair[0].y == pair[1].y && pair[1].start - pair[0].end <= longest)
    {
        let (y, label, surprise) = (pair[0].y, labels.reader(), evidence.bytes.reader());
        for x in pair[0].end..pair[1].start {
            let reach = |sign: isize, most: u32| {
                (1..=most).find(|&steps| label((y as isize + sign * steps as isize, x as isize), 0) == OBJECT)
            };
            if surprise((y as isize, x as isize), 0) > least
                && reach(-1, longest).is_some_and(|up| reach(1, longest + 1 - up).is_some())
            {
                holes.push(Run { y, start: x, end: x + 1 });
            }
        }
    }
    holes.into_iter().for_each(|hole| labels.paint(hole, OBJECT));
}
