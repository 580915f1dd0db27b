//! Planes for what matches nothing in particular, such as blank walls.
//!
//! Each of some windows proposes the plane that most of its sure cells lie on. A Potts model on blocks of cells then
//! chooses among them, so that a plane spreads from its evidence as far as the image's edges.

use fearless_simd::prelude::*;
use ndarray::Axis;

use super::UNKNOWN;
use super::edges::{fading_caps, graded_caps};
use super::level::Level;
use super::plane::{Plane, Points};
use super::search::Search;
use super::tuning::Planes;
use crate::grid::MAX_LANES;
use crate::image::nearest_byte;
use crate::model::{BandCosts, LabelSet};
use crate::runtime::{Buffer2, Runtime, dispatch};
use crate::solve::bp::sweep_once;
use crate::{Pairwise, Result};

/// The side of a block, in cells.
const BLOCK: usize = 4;
/// A window is sampled on a grid of this many a side.
const SAMPLES: usize = 12;
/// The widths of the fit's loss, in pixels of disparity.
const WIDTHS: [f32; 4] = [4.0, 2.0, 1.0, 1.0];

/// A disparity for every cell: the one that the search settled, or else its plane's.
pub(super) fn fill_with_planes(
    level: &Level,
    search: &Search,
    planes: &[Plane],
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
    let evidence = Evidence { search, tuning: &level.tuning.planes };
    let chosen = choose(level, &Misfits { evidence, planes }, runtime)?;
    let (shape @ (_, width), (low, high)) = (search.settled.view().dim(), level.range);
    runtime.build_rows(shape, |rows, out: &mut [i16]| {
        let blocks = width.div_ceil(BLOCK);
        let (mut starts, mut steps) = (vec![[0.0; BLOCK]; blocks], vec![[0.0; BLOCK]; blocks]);
        dispatch!(runtime.simd(), _ => for (y, out) in rows.clone().zip(out.chunks_exact_mut(width)) {
            if y == rows.start || y % BLOCK == 0 {
                for (block, &label) in chosen.as_slice()[y / BLOCK * blocks..][..blocks].iter().enumerate() {
                    let (plane, left) = (planes[label as usize], (BLOCK * block) as i32 as f32);
                    starts[block] = std::array::from_fn(|x| plane.at([0.0, left + x as f32]));
                    steps[block] = [plane.per_row; BLOCK];
                }
            }
            let planar = starts.as_flattened().iter().zip(steps.as_flattened());
            for ((out, &cell), (start, step)) in out.iter_mut().zip(&search.settled.as_slice()[y * width..]).zip(planar) {
                let planar = nearest_whole(start + step * y as f32, (low.into(), high.into()));
                *out = if cell == UNKNOWN { planar } else { cell };
            }
        });
        Ok(())
    })
}

/// The windows' planes, over the cells' rows and columns. There is at least one.
pub(super) fn proposals(level: &Level, search: &Search, runtime: &Runtime) -> Result<Vec<Plane>> {
    let evidence = Evidence { search, tuning: &level.tuning.planes };
    let grid = |count: usize| (0..count * count).map(move |index| ([index / count, index % count], count));
    let mut windows: Vec<_> =
        evidence.tuning.windows.into_iter().flat_map(grid).map(|window| (window, None)).collect();
    runtime.for_each(windows.chunks_mut(8), |windows| {
        dispatch!(runtime.simd(), _ => for (window, plane) in windows {
            *plane = evidence.propose(*window);
        });
        Ok(())
    })?;
    let planes: Vec<_> = windows.into_iter().filter_map(|(_, plane)| plane).collect();
    Ok(if planes.is_empty() { vec![Plane::default()] } else { planes })
}

/// The index of each block's plane.
fn choose(level: &Level, costs: &Misfits, runtime: &Runtime) -> Result<Buffer2<i16>> {
    let Planes { border, edge, .. } = level.tuning.planes;
    let guide = (0..=BLOCK.ilog2()).try_fold(level.left, |grey, _| grey.halved(runtime))?;
    let guide = runtime.map(guide.pixels().insert_axis(Axis(0)), f32::from)?;
    let caps = graded_caps(guide.view(), &fading_caps(border, edge.into()), runtime)?;
    let potts = Pairwise::Potts { cost: border.0.into() };
    Ok(sweep_once(costs, &LabelSet::Range { first: 0 }, &potts, caps.map(Buffer2::view), runtime)?.labels)
}

/// Rounds and clips. A saturating cast would not vectorise.
#[inline(always)]
fn nearest_whole(value: f32, (low, high): (f32, f32)) -> i16 {
    let value = if value > low { value } else { low };
    ((if value < high { value } else { high }) + 12_582_912.0).to_bits() as i16
}

#[derive(Clone, Copy)]
struct Evidence<'a> {
    search: &'a Search,
    tuning: &'a Planes,
}

impl Evidence<'_> {
    /// The disparity and the weight, from 0 to 1, of the cell at a flat index.
    #[inline(always)]
    fn at(self, index: usize) -> (i16, f32) {
        let (cell, (least, full)) = (self.search.cells.as_slice()[index], self.tuning.margins);
        // In noise, a margin only shows what the neighbours believe.
        let misfit = self.search.lowest.as_slice()[index].saturating_sub(self.tuning.good_match);
        let margin = self.search.margin.as_slice()[index].saturating_sub(misfit);
        let margin = if cell == UNKNOWN { 0 } else { margin.min(full).saturating_sub(least) };
        (cell, f32::from(margin) * f32::from(full - least).recip())
    }

    /// The plane of one window in a grid of `count` a side. Each overlaps its neighbours by a third.
    #[inline(always)]
    fn propose(self, (index, count): ([usize; 2], usize)) -> Option<Plane> {
        let (height, width) = self.search.cells.view().dim();
        let (stride, all) = (2 * SAMPLES / 3, (2 * count + 1) * SAMPLES / 3);
        let [rows, columns] = [(index[0], height), (index[1], width)].map(|(window, side)| {
            std::array::from_fn::<_, SAMPLES, _>(|sample| {
                (2 * (window * stride + sample) + 1) * side / (2 * all)
            })
        });
        let centre = [rows, columns].map(|places| places[SAMPLES / 2] as f32);
        let (mut points, mut known, mut count) =
            (Points::<{ SAMPLES * SAMPLES }>::NONE, [0; SAMPLES * SAMPLES], 0);
        for (row, &y) in rows.iter().enumerate() {
            for (column, &x) in columns.iter().enumerate() {
                let (disparity, weight) = self.at(y * width + x);
                let place = [y as i32 as f32 - centre[0], x as i32 as f32 - centre[1]];
                points.set(row * SAMPLES + column, place, disparity.into(), weight);
                known[count] = disparity;
                count += usize::from(weight > 0.0);
            }
        }
        if count < SAMPLES {
            return None;
        }
        let median = *known[..count].select_nth_unstable(count / 2).1;
        let plane = Plane { level: median.into(), ..Plane::default() }.fit(&points, &WIDTHS, 0.5);
        Some(Plane { level: plane.at(centre.map(|place| -place)), ..plane })
    }
}

/// What each plane costs each block: how far it lies from the cell in the block's middle.
struct Misfits<'a> {
    evidence: Evidence<'a>,
    planes: &'a [Plane],
}

impl Misfits<'_> {
    #[inline(always)]
    fn fill<S: Simd>(&self, _: S, top: usize, band: &mut [u8]) {
        let (lanes, (height, width)) = (S::u8s::LEN, self.evidence.search.cells.view().dim());
        let Planes { per_pixel, farthest, .. } = *self.evidence.tuning;
        let rows: [usize; MAX_LANES] = std::array::from_fn(|lane| ((top + lane) * BLOCK + 1).min(height - 1));
        let ys = rows.map(|y| y as f32);
        for (block, costs) in
            band.chunks_exact_mut(self.planes.len() * lanes).take(width.div_ceil(BLOCK)).enumerate()
        {
            let (x, [mut disparities, mut weights]) =
                ((block * BLOCK + 1).min(width - 1), [[0.0; MAX_LANES]; 2]);
            for lane in 0..lanes {
                let (disparity, weight) = self.evidence.at(rows[lane] * width + x);
                (disparities[lane], weights[lane]) = (disparity.into(), weight * per_pixel);
            }
            for (plane, costs) in self.planes.iter().zip(costs.chunks_exact_mut(lanes)) {
                for (lane, cost) in costs[..lanes].iter_mut().enumerate() {
                    let distance = (plane.at([ys[lane], x as f32]) - disparities[lane]).abs();
                    *cost =
                        nearest_byte(weights[lane] * if distance < farthest { distance } else { farthest });
                }
            }
        }
    }
}

impl BandCosts<u8> for Misfits<'_> {
    fn shape(&self) -> [usize; 3] {
        let (height, width) = self.evidence.search.cells.view().dim();
        [height.div_ceil(BLOCK), width.div_ceil(BLOCK), self.planes.len()]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band));
        Ok(())
    }
}
