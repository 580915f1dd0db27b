//! The chance that each disparity is right: logistic regression on what the search saw, in and around its cell.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, Axis};

use super::fast::Matched;
use super::level::Level;
use super::repeats::{WINDOW, repetition};
use super::search::Search;
use super::{GRAIN, UNKNOWN};
use crate::Result;
use crate::grid::{Rows, fill, load_or_zero, logistic, store};
use crate::image::convolve;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// How many [`Clues::of_row`] gives.
const CLUES: usize = 9;
/// The weights of a cell's clues, of their means over 5 cells a side, and of those over 17.
///
/// They are fitted to photographed scenes, with a little weight on ranges that are too narrow, drawn poles and blank
/// ceilings. Wrong pixels count extra, since the surest matter most, and Platt scaling then calibrates the result.
const WEIGHTS: [[f32; CLUES]; 3] = [
    [0.61, 0.42, -0.62, -0.46, -0.43, -0.09, -0.43, -0.05, -0.05],
    [-0.81, 0.71, -1.2, 0.27, -3.89, -1.32, -2.13, -0.66, -0.12],
    [5.47, 2.73, 2.22, 0.68, 2.8, 0.32, -2.22, -3.16, -2.53],
];
/// The log odds without any clue.
const OFFSET: f32 = 1.1;
/// Even against every clue, a disparity from the surroundings is right this often.
const LUCK: f32 = 0.1;
/// Between these degrees of [`repetition`] a pattern becomes a fence,
const FENCE: (f32, f32) = (0.6, 0.8);
/// of which this share are matched a whole period off, with nothing to show for it.
const ALIASED: f32 = 0.25;
/// A pixel that both cameras see is valid from this confidence on.
pub(super) const VALID: f32 = 0.84;
/// The blur over 5 cells. The wider one repeats it with so many cells between its taps.
const NEAR: [f32; 5] = [0.125, 0.25, 0.25, 0.25, 0.125];
const FAR_STEP: usize = 3;

/// Each pixel's confidence, given the search on the coarsest of the `levels`.
pub(super) fn confidence(
    levels: &[Level],
    search: &Search,
    matched: &Matched,
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let (coarsest, halvings) = (&levels[levels.len() - 1], levels.len() - 1);
    let (rows, columns) = search.cells.view().dim();
    let clues = Clues {
        search,
        guide: Rows::new(coarsest.left.halved(runtime)?.pixels()),
        disparity: matched.disparity.view(),
        level: &levels[0],
        halvings,
    };
    let mut sums =
        [(); 3].map(|()| Buffer2::<f32>::new((rows, columns))).into_iter().collect::<Result<Vec<_>>>()?;
    let step = Runtime::rows_per_task(CLUES * columns / 4) * columns;
    let [own, near, far] = &mut sums[..] else { unreachable!("there are three") };
    let [a, b, c] = [&mut *own, near, far].map(|sum| sum.as_mut_slice().chunks_mut(step));
    runtime.for_each(a.zip(b).zip(c).enumerate(), |(task, ((own, near), far))| {
        let (mut around, mut planes) = (vec![0.0; 3 * (columns + 2)], vec![vec![0.0; columns]; CLUES]);
        let mut outs = [own, near, far];
        dispatch!(runtime.simd(), _ => for row in 0..outs[0].len() / columns {
            clues.of_row(task * step / columns + row, &mut around, &mut planes);
            let planes: [&[f32]; CLUES] = std::array::from_fn(|clue| &planes[clue][..columns]);
            for (out, weights) in outs.iter_mut().zip(&WEIGHTS) {
                for (x, out) in (0..columns).zip(&mut out[row * columns..][..columns]) {
                    *out = (0..CLUES).fold(0.0, |sum, clue| sum + weights[clue] * planes[clue][x]);
                }
            }
        });
        Ok(())
    })?;
    let blurred = |values: ArrayView2<f32>, step| {
        convolve(values.insert_axis(Axis(0)).insert_axis(Axis(3)), [&NEAR, &NEAR], step, runtime)
    };
    let mut wider = blurred(far.view(), FAR_STEP)?.into_shape((rows, columns));
    runtime.for_each(wider.as_mut_slice().chunks_mut(GRAIN).zip(near.as_slice().chunks(GRAIN)), |(wider, near)| {
        dispatch!(runtime.simd(), _ => wider.iter_mut().zip(near).for_each(|(wider, near)| *wider += near));
        Ok(())
    })?;
    let (own, around) = (own.as_slice(), blurred(wider.view(), 1)?);

    let repeats = repetition(coarsest.left.halved(runtime)?.pixels(), coarsest.count() / 2, runtime)?;
    let ([height, width], side) = (levels[0].shape(), 2 << halvings);
    runtime.build_rows((height, width), |pixels, out: &mut [f32]| {
        let mut chances = vec![0.0; columns];
        dispatch!(runtime.simd(), simd => for (y, out) in pixels.clone().zip(out.chunks_exact_mut(width)) {
            if y == pixels.start || y % side == 0 {
                let at = y / side * columns;
                to_chances(simd, [&own[at..], &around.as_slice()[at..]], OFFSET, &mut chances);
                for (chances, &degree) in chances.chunks_mut(WINDOW[1]).zip(repeats.view().row(y / side / WINDOW[0])) {
                    let kept = 1.0 - ALIASED * ((degree - FENCE.0) / (FENCE.1 - FENCE.0)).clamp(0.0, 1.0);
                    chances.iter_mut().for_each(|chance| *chance = kept * (LUCK + (1.0 - LUCK) * *chance));
                }
            }
            match side {
                2 => out.as_chunks_mut().0.iter_mut().zip(&chances).for_each(|(out, &chance)| *out = [chance; 2]),
                4 => out.as_chunks_mut().0.iter_mut().zip(&chances).for_each(|(out, &chance)| *out = [chance; 4]),
                _ => out.chunks_exact_mut(side).zip(&chances).for_each(|(out, &chance)| out.fill(chance)),
            }
            out[width / side * side..].fill(chances[columns - 1]);
        });
        Ok(())
    })
}

#[inline(always)]
fn to_chances<S: Simd>(simd: S, [own, around]: [&[f32]; 2], offset: f32, out: &mut [f32]) {
    for x in (0..out.len()).step_by(S::f32s::LEN) {
        let odds =
            load_or_zero::<S, S::f32s>(simd, own, x) + load_or_zero::<S, S::f32s>(simd, around, x) + offset;
        store(logistic::<S>(odds), out, x);
    }
}

struct Clues<'a> {
    search: &'a Search,
    /// The cells' intensities.
    guide: Rows<'a, u8>,
    disparity: ArrayView2<'a, f32>,
    level: &'a Level<'a>,
    halvings: usize,
}

impl Clues<'_> {
    /// Writes the clues of a row of cells, each from 0 to 1. `around` has room for three rows and their margins.
    #[inline(always)]
    fn of_row(&self, y: usize, around: &mut [f32], out: &mut [Vec<f32>]) {
        let (count, side, [height, width]) = (out[0].len(), 2 << self.halvings, self.level.shape());
        let pixel_row = |y: usize| (y * side + side / 2 - 1).min(height - 1);
        for (y, line) in [y.saturating_sub(1), y, y + 1].into_iter().zip(around.chunks_exact_mut(count + 2)) {
            let row = self.disparity.row(pixel_row(y)).to_slice().expect("rows are contiguous");
            sample(row, side, &mut line[1..=count], |disparity| disparity);
            (line[0], line[count + 1]) = (line[1], line[count]);
        }
        let at = |row: usize, left: usize| &around[row * (count + 2) + left..][..count];
        let (own, north, south, west, east) = (at(1, 1), at(0, 1), at(2, 1), at(1, 0), at(1, 2));
        let [is_known, is_occluded, is_behind, ratio, misfit, texture, bend, is_at_end, is_outside] = out
        else {
            unreachable!("there are so many clues")
        };
        let Search { labels, lowest, margin, cells, settled } = self.search;
        let [above, below] = [y.saturating_sub(2), (y + 2).min(labels.view().nrows() - 1)]
            .map(|y| &labels.as_slice()[y * count..][..count]);
        let [labels, cells, settled] =
            [labels, cells, settled].map(|map| &map.as_slice()[y * count..][..count]);
        let [lowest, margin] = [lowest, margin].map(|map| &map.as_slice()[y * count..][..count]);
        let (scale, flag) = ((1 << self.halvings) as f32, |is_so: bool| f32::from(u8::from(is_so)));
        let (low, high) = (f32::from(self.level.range.0), f32::from(self.level.range.1));

        fill(
            &mut is_known[..count],
            #[inline(always)]
            |x| flag((cells[x] != UNKNOWN) & ((f32::from(cells[x]) * scale - own[x]).abs() <= 2.0 * scale)),
        );
        fill(
            &mut is_occluded[..count],
            #[inline(always)]
            |x| flag((cells[x] == UNKNOWN) & (settled[x] != UNKNOWN)),
        );
        // The search saw something nearer, which may be too thin to have survived.
        fill(
            &mut is_behind[..count],
            #[inline(always)]
            |x| {
                let is_upright = (labels[x].abs_diff(above[x]) <= 1) & (labels[x].abs_diff(below[x]) <= 1);
                flag(is_upright & (f32::from(labels[x]) * scale - own[x] > 4.0 * scale))
            },
        );
        fill(
            &mut ratio[..count],
            #[inline(always)]
            |x| f32::from(lowest[x]) / (f32::from(lowest[x]) + f32::from(margin[x]) + 1.0),
        );
        fill(
            &mut misfit[..count],
            #[inline(always)]
            |x| f32::from(lowest[x].min(24)) * (1.0 / 24.0),
        );
        // A step of a few deviations of the noise is all the texture that matching needs.
        let (guide, step) = (&self.guide.row(y)[..count], (4.0 * self.level.noise.max(1.0)) as u8);
        texture[count - 1] = 0.0;
        fill(
            &mut texture[..count - 1],
            #[inline(always)]
            |x| flag(guide[x].abs_diff(guide[x + 1]) >= step),
        );
        fill(
            &mut bend[..count],
            #[inline(always)]
            |x| {
                at_most_one(
                    (north[x] + south[x] - 2.0 * own[x]).abs() + (west[x] + east[x] - 2.0 * own[x]).abs(),
                )
            },
        );
        // No disparity lies below 0 for parallel cameras, so that end is as likely as any. So are those of a range
        // that has nothing else.
        let (low, high) = if high - low < 2.0 { (0.0, f32::MAX) } else { (low, high) };
        fill(
            &mut is_at_end[..count],
            #[inline(always)]
            |x| flag(((own[x] < low + 1.0) & (low != 0.0)) | (own[x] > high - 1.0)),
        );
        fill(
            &mut is_outside[..count],
            #[inline(always)]
            |x| {
                let column = (x * side) as i32 as f32 - own[x];
                flag((column < 0.0) | (column >= width as f32))
            },
        );
    }
}

/// Writes what the middle pixel of each cell gives.
#[inline(always)]
fn sample<T: Copy>(pixels: &[T], side: usize, out: &mut [f32], convert: impl Fn(T) -> f32) {
    let last = out.len() - 1;
    out[last] = convert(pixels[pixels.len() - 1]);
    match side {
        2 => out.iter_mut().zip(pixels.as_chunks::<2>().0).for_each(|(out, cell)| *out = convert(cell[0])),
        _ => out
            .iter_mut()
            .zip(pixels.chunks_exact(side))
            .for_each(|(out, cell)| *out = convert(cell[side / 2 - 1])),
    }
}

#[inline(always)]
fn at_most_one(value: f32) -> f32 {
    if value < 1.0 { value } else { 1.0 }
}
