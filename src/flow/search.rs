//! Candidate vectors for each block, and their costs.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3};

use super::blocks::Blocks;
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Rows, fill_tiles, load_or_zero};
use crate::model::{BandCosts, Candidates, LabelSet};
use crate::runtime::{Buffer3, Runtime, dispatch};

const ROWS_PER_TASK: usize = 4;

/// Where a block's candidates come from.
#[derive(Clone, Debug)]
pub struct Search {
    /// Each `[down, right, u, v]` proposes the vector of the block that far away, plus `(u, v)`.
    pub moves: Vec<[i16; 4]>,
    /// Unless 0, one more candidate is the best match this many pixels around the block's own vector.
    pub radius: u8,
    /// That search tries every so many rows, and neighbouring blocks try the others.
    pub stride: u8,
    /// If there is a search, it may also favour the slowest of equal matches.
    pub slowest: Option<Slowest>,
    /// The highest cost.
    pub worst: u8,
    /// The cost of a match that is masked or outside the image. It is less for a blank block, which would
    /// otherwise rather match any other. A block that does no worse than this is not searched around.
    pub unseen: u8,
}

/// How to tell apart the matches of a repeated pattern.
#[derive(Clone, Copy, Debug)]
pub struct Slowest {
    /// One more candidate is the best match this many pixels around no motion.
    pub radius: u8,
    /// A right match can cost up to this share of its block's detail, as it does if it is half a pixel off.
    pub rounding: f32,
    /// Where that candidate costs less, all such matches tie, and each pixel of speed costs a bit, up to this many.
    pub most: u8,
}

impl Slowest {
    /// Changes the costs of a row's candidates, of which the slow one is the last, and limits them to the `worst`.
    #[inline(always)]
    fn favour(self, [us, vs]: [&[i16]; 2], details: &[u8], costs: &mut [u8], worst: u8) {
        let (width, share) = (details.len(), (256.0 * self.rounding) as u16);
        let tie = |(&detail, &slow): (&u8, &u8)| {
            Some(((u16::from(detail) * share) >> 8) as u8).filter(|&floor| slow < floor).unwrap_or(0)
        };
        let floors: Vec<u8> = details.iter().zip(&costs[costs.len() - width..]).map(tie).collect();
        for (costs, (us, vs)) in
            costs.chunks_exact_mut(width).zip(us.chunks_exact(width).zip(vs.chunks_exact(width)))
        {
            for ((cost, &floor), (u, v)) in costs.iter_mut().zip(&floors).zip(us.iter().zip(vs)) {
                let speed = u.unsigned_abs().max(v.unsigned_abs()).min(self.most.into()) as u8;
                *cost = floor.max(*cost).min(worst) + if floor > 0 { speed } else { 0 };
            }
        }
    }
}

/// The candidates of each block. As costs, they are the bits in which the blocks differ.
#[derive(Debug)]
pub struct Proposals {
    /// `(rows, each u and then each v, columns)`.
    vectors: Buffer3<i16>,
    costs: Buffer3<u8>,
}

impl Proposals {
    /// Proposes alternatives to the whole vectors `current`.
    pub fn new(
        blocks: &Blocks,
        current: ArrayView3<i16>,
        search: &Search,
        runtime: &Runtime,
    ) -> Result<Self> {
        ensure_shape("vectors", current.shape(), &blocks.shape())?;
        ensure!(
            !search.moves.is_empty() && search.stride > 0,
            "search",
            "needs a move, and a stride of 1 or more"
        );
        let ([height, width, _], count) = (
            blocks.shape(),
            search.moves.len() + usize::from(search.radius > 0) + usize::from(search.slowest.is_some()),
        );
        let (current, half) = (Rows::new(current), height / 2);
        let (mut vectors, mut costs) =
            (Buffer3::new((height, 2 * count, width))?, Buffer3::new((height, count, width))?);
        let step = ROWS_PER_TASK * count * width;
        let tasks = vectors.as_mut_slice().chunks_mut(2 * step).zip(costs.as_mut_slice().chunks_mut(step));
        runtime.for_each(tasks.enumerate(), |(task, (vectors, costs))| {
            let (mut starts, mut unseen, mut details) = (vec![0; width], vec![0; width], vec![0_u8; width]);
            let rows = vectors.chunks_exact_mut(2 * count * width).zip(costs.chunks_exact_mut(count * width));
            dispatch!(runtime.simd(), simd => for (y, (vectors, costs)) in (task * ROWS_PER_TASK..).zip(rows) {
                let (row, (us, vs)) = (blocks.row(y), vectors.split_at_mut(count * width));
                let rest = search.slowest.map_or(0, |slowest| slowest.radius);
                for (x, (unseen, detail)) in unseen.iter_mut().zip(&mut details).enumerate() {
                    *detail = row.detail(x);
                    *unseen = search.unseen.min(*detail / 2);
                }
                let planes = us.chunks_exact_mut(width).zip(vs.chunks_exact_mut(width)).zip(costs.chunks_exact_mut(width));
                for (index, ((us, vs), costs)) in planes.enumerate() {
                    let [down, right, u, v] = search.moves.get(index).copied().unwrap_or_default();
                    let source = y / half * half + (y % half).saturating_add_signed(down.into()).min(half - 1);
                    shift(current.row(source).as_chunks().0, right.into(), [u, v], [us, vs]);
                    row.distances([us, vs], &mut starts, costs);
                    if index >= search.moves.len() {
                        let is_wide = index == search.moves.len();
                        for x in (0..width).filter(|&x| !is_wide || costs[x] > search.unseen) {
                            let (middle, radius, stride) = if is_wide { ([us[x], vs[x]], search.radius, search.stride) } else { ([0; 2], rest, 1) };
                            let ([u, v], radius, stride) = (middle.map(i32::from), i32::from(radius), usize::from(stride));
                            let ends = [[u - radius, v - radius + ((x + y) % stride) as i32], [u + radius, v + radius]];
                            [us[x], vs[x]] = row.best(simd, x, ends, stride).unwrap_or(middle);
                        }
                        row.distances([us, vs], &mut starts, costs);
                    }
                    for (cost, &unseen) in costs.iter_mut().zip(&unseen) {
                        *cost = if *cost == u8::MAX { unseen } else { *cost };
                    }
                }
                if let Some(slowest) = search.slowest {
                    slowest.favour([us, vs], &details, costs, search.worst);
                } else {
                    costs.iter_mut().for_each(|cost| *cost = search.worst.min(*cost));
                }
            });
            Ok(())
        })?;
        Ok(Self { vectors, costs })
    }

    /// The candidates, for a solver.
    pub fn labels(&self) -> LabelSet<'_> {
        LabelSet::Candidates(Candidates::vectors(self.vectors.view()))
    }

    /// The vectors that a solver's labels stand for.
    pub fn chosen(&self, labels: ArrayView2<i16>, runtime: &Runtime) -> Result<Buffer3<i16>> {
        let [height, width, count] = self.shape();
        ensure_shape("labels", labels.shape(), &[height, width])?;
        let (all, labels) = (Rows::new(self.vectors.view()), Rows::new(labels));
        runtime.build_rows((height, width, 2), |rows, out| {
            for (y, out) in rows.zip(out.chunks_exact_mut(2 * width)) {
                let vectors = all.row(y);
                for (x, (out, &label)) in out.as_chunks_mut().0.iter_mut().zip(labels.row(y)).enumerate() {
                    *out = [0, count].map(|first| vectors[(first + label as usize) * width + x]);
                }
            }
            Ok(())
        })
    }
}

/// Gives each block the vector of the one that is `right` from it, plus `step`. The row's ends repeat.
#[inline(always)]
fn shift(vectors: &[[i16; 2]], right: isize, step: [i16; 2], [us, vs]: [&mut [i16]; 2]) {
    let (width, moved) =
        (vectors.len(), |[u, v]: [i16; 2]| [u.saturating_add(step[0]), v.saturating_add(step[1])]);
    let [before, after] = [-right, right].map(|count| (count.max(0) as usize).min(width));
    for ((u, v), &vector) in us[before..].iter_mut().zip(&mut vs[before..]).zip(&vectors[after..]) {
        [*u, *v] = moved(vector);
    }
    (0..before).for_each(|x| [us[x], vs[x]] = moved(vectors[0]));
    (width - after..width).for_each(|x| [us[x], vs[x]] = moved(vectors[width - 1]));
}

impl BandCosts<u8> for Proposals {
    fn shape(&self) -> [usize; 3] {
        let (height, count, width) = self.costs.view().dim();
        [height, width, count]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band));
        Ok(())
    }
}

impl Proposals {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8]) {
        let ([_, width, count], costs) = (self.shape(), Rows::new(self.costs.view()));
        fill_tiles(
            simd,
            band,
            count,
            #[inline(always)]
            |y, left, label| load_or_zero(simd, costs.onwards(top + y), label * width + left),
        );
    }
}
