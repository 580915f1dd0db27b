//! The nearest of some sites that lie anywhere, for every pixel.
//!
//! The grid is halved again and again, and each box drops the sites that cannot be the nearest anywhere in it: the
//! filtering algorithm of Kanungo et al. (2002). Small blocks then try the few that are left.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Arrival, Clock};
use crate::Result;
use crate::grid::{Grid, load};
use crate::runtime::{Buffer, Runtime, dispatch};

/// A block has this many rows at most, of this many pixels.
pub(super) const SIDE: usize = 8;
/// Sites that lose by less than this share of their squared distance stay, so that rounding drops no winner.
const MARGIN: f64 = 1e-12;
/// Each slab starts from all the sites, so there are only enough to balance the threads.
const SLABS_PER_THREAD: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Site {
    /// In units of the finest spacing.
    pub place: [f64; 3],
    /// Of two that are equally near, the earlier in the list wins.
    pub index: i64,
}

/// Up to `SIDE` pixels of a row.
pub(super) struct Run<'a> {
    /// Of the first, in units of the finest spacing.
    pub place: [f64; 3],
    /// Counted from the slab's first.
    pub pixels: Range<usize>,
    /// Infinite where all sites are out of reach.
    pub squares: &'a [f64; SIDE],
    pub sites: &'a [i64; SIDE],
}

pub(super) struct Search<'a> {
    pub sites: &'a [Site],
    pub grid: &'a Grid,
    pub steps: [f64; 3],
    /// Sites that are further away may be left out.
    pub reach: f64,
    pub runtime: &'a Runtime<'a>,
}

impl Search<'_> {
    /// The first axis of a volume, or the second of an image, and the pixels at one index of it.
    fn layer(&self) -> (usize, usize) {
        let axis = usize::from(self.grid.sides[0] == 1);
        (axis, self.grid.pixels() / self.grid.sides[axis])
    }

    /// The pixels in a slab, but for the last.
    pub fn slab(&self) -> usize {
        let (axis, layer) = self.layer();
        let slabs = (SLABS_PER_THREAD * self.runtime.threads()).min(self.grid.pixels().div_ceil(1 << 13));
        self.grid.sides[axis].div_ceil(slabs).next_multiple_of(SIDE >> (1 - axis)) * layer
    }

    /// Calls `found` for all the pixels of a slab.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, slab: usize, mut found: impl FnMut(Run)) -> Result<()> {
        let ((axis, layer), [_, height, width]) = (self.layer(), self.grid.sides);
        let first = slab * self.slab();
        let mut whole = self.grid.sides.map(|side| 0..side);
        whole[axis] = first / layer..self.grid.sides[axis].min((first + self.slab()) / layer);
        // Each box has the range of its parent's sites in `kept`. Its own go after them.
        let (mut boxes, mut kept) = (vec![(whole, None::<Range<usize>>)], Vec::new());
        while let Some((sides, parent)) = boxes.pop() {
            let start = parent.as_ref().map_or(0, |parent| parent.end);
            let count = parent.as_ref().map_or(self.sites.len(), Range::len);
            if kept.len() < start + count {
                kept.resize(start + count, Site::default());
            }
            let (earlier, own) = kept.split_at_mut(start);
            let count = self.filter(&sides, parent.map_or(self.sites, |parent| &earlier[parent]), own);
            if let Some((axis, middle)) = self.cut(&sides) {
                if sides.iter().map(Range::len).product::<usize>() >= 1 << 14 {
                    self.runtime.checkpoint()?;
                }
                for half in [middle..sides[axis].end, sides[axis].start..middle] {
                    let mut sides = sides.clone();
                    sides[axis] = half;
                    boxes.push((sides, Some(start..start + count)));
                }
                continue;
            }
            let [planes, rows, columns] = sides;
            for (z, y) in planes.flat_map(|z| rows.clone().map(move |y| (z, y))) {
                let place = [
                    z as f64 * self.steps[0],
                    y as f64 * self.steps[1],
                    columns.start as f64 * self.steps[2],
                ];
                let xs = std::array::from_fn(|lane| (columns.start + lane) as f64 * self.steps[2]);
                let (squares, sites) = try_all(simd, &own[..count], place, &xs);
                let pixel = (z * height + y) * width + columns.start - first;
                found(Run { place, pixels: pixel..pixel + columns.len(), squares: &squares, sites: &sites });
            }
        }
        Ok(())
    }

    /// Where to halve the longest side of a box that is not yet a block.
    #[inline(always)]
    fn cut(&self, sides: &[Range<usize>; 3]) -> Option<(usize, usize)> {
        let has_rows = sides[0].len() * sides[1].len() > SIDE;
        let axes = (0..3).filter(|&axis| if axis == 2 { sides[2].len() > SIDE } else { has_rows });
        let length = |axis: &usize| (sides[*axis].len() - 1) as f64 * self.steps[*axis];
        let axis = axes.max_by(|a, b| length(a).total_cmp(&length(b)))?;
        Some((axis, sides[axis].start + sides[axis].len().next_power_of_two() / 2))
    }

    /// Keeps the sites that beat the one nearest to the box's centre at some corner, and returns their count.
    #[inline(always)]
    fn filter(&self, sides: &[Range<usize>; 3], sites: &[Site], kept: &mut [Site]) -> usize {
        let spans: [f64; 3] = std::array::from_fn(|axis| (sides[axis].len() - 1) as f64 * self.steps[axis]);
        let centre: [f64; 3] =
            std::array::from_fn(|axis| sides[axis].start as f64 * self.steps[axis] + 0.5 * spans[axis]);
        let square =
            |[z, y, x]: [f64; 3]| (z - centre[0]).powi(2) + (y - centre[1]).powi(2) + (x - centre[2]).powi(2);
        // As bits, the comparisons take one cycle each and no branch.
        let squares = sites.iter().enumerate().map(|(index, site)| (square(site.place).to_bits(), index));
        let (least, index) = squares
            .fold((u64::MAX, 0), |best, next| std::hint::select_unpredictable(next.0 < best.0, next, best));
        let (least, diagonal) = (f64::from_bits(least), spans.iter().map(|span| span * span).sum::<f64>());
        if sites.is_empty() || least.sqrt() * (1.0 - MARGIN) > self.reach + 0.5 * diagonal.sqrt() {
            return 0;
        }
        let (best, bound, mut count) = (sites[index].place, least + MARGIN * (least + diagonal), 0);
        for site in sites {
            let gain = |axis: usize| spans[axis] * (site.place[axis] - best[axis]).abs();
            kept[count] = *site;
            count += usize::from(square(site.place) <= bound + gain(0) + gain(1) + gain(2));
        }
        count
    }
}

/// The least squared distance and its site, for the pixels at `xs` in the row through `place`.
#[inline(always)]
fn try_all<S: Simd>(
    simd: S,
    sites: &[Site],
    place: [f64; 3],
    xs: &[f64; SIDE],
) -> ([f64; SIDE], [i64; SIDE]) {
    let xs: fearless_simd::f64x8<S> = load(simd, xs, 0);
    let mut least = fearless_simd::f64x8::splat(simd, f64::INFINITY);
    let mut nearest = fearless_simd::i64x8::splat(simd, 0);
    for &Site { place: [z, y, x], index } in sites {
        let squares = (xs - x) * (xs - x) + ((z - place[0]).powi(2) + (y - place[1]).powi(2));
        nearest = squares.simd_lt(least).select(fearless_simd::i64x8::splat(simd, index), nearest);
        least = least.min(squares);
    }
    (least.to_array(), nearest.to_array())
}

/// The time from the nearest of the points, which are in pixels, and its number.
pub(super) fn transform(
    points: &[[f64; 3]],
    grid: &Grid,
    steps: [f64; 3],
    clock: Clock,
    runtime: &Runtime,
) -> Result<Arrival> {
    let site = |(index, point): (i64, &[f64; 3])| Site {
        place: [0, 1, 2].map(|axis| point[axis] * steps[axis]),
        index,
    };
    let sites: Vec<_> = (1..).zip(points).map(site).collect();
    let search = Search { sites: &sites, grid, steps, reach: clock.max_time * clock.speed, runtime };
    let (mut labels, mut time) = (Buffer::<i32, _>::new(grid.shape())?, Buffer::<f64, _>::new(grid.shape())?);
    let slabs =
        labels.as_mut_slice().chunks_mut(search.slab()).zip(time.as_mut_slice().chunks_mut(search.slab()));
    runtime.for_each(slabs.enumerate(), |(slab, (labels, time))| {
        dispatch!(runtime.simd(), simd => search.run(simd, slab, #[inline(always)] |run| {
            let numbers = run.sites.map(|site| site as i32);
            clock.read(run.squares, &numbers, &mut time[run.pixels.clone()], &mut labels[run.pixels]);
        }))
    })?;
    Ok(Arrival { labels, time })
}
