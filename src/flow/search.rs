//! Candidate vectors for each block, and their costs.

use fearless_simd::prelude::*;
use ndarray::ArrayView3;

use super::blocks::{Blocks, Row};
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Rows, fill_tiles, load_or_zero};
use crate::model::{BandCosts, Candidates, LabelSet};
use crate::runtime::{Buffer3, Runtime, dispatch};

/// Where a block's candidates come from.
#[derive(Clone, Debug)]
pub struct Search {
    /// Each `[down, right, u, v]` proposes the vector of the block that far away, plus `(u, v)`.
    pub moves: Vec<[i16; 4]>,
    /// Unless 0, one more candidate is the best match this many pixels around the block's own vector.
    pub radius: u8,
    /// That search tries every so many pixels along each axis, and neighbouring blocks try the others.
    pub stride: u8,
    /// The highest cost.
    pub worst: u8,
    /// The cost of a match that is masked or outside the image. It is less for a blank block, which would
    /// otherwise rather match any other. A block that does no worse than this is not searched around.
    pub unseen: u8,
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
        let ([height, width, _], count) =
            (blocks.shape(), search.moves.len() + usize::from(search.radius > 0));
        let (current, half) = (Rows::new(current), height / 2);
        let (mut vectors, mut costs) =
            (Buffer3::new((height, 2 * count, width))?, Buffer3::new((height, count, width))?);
        let rows = vectors
            .as_mut_slice()
            .chunks_exact_mut(2 * count * width)
            .zip(costs.as_mut_slice().chunks_exact_mut(count * width));
        runtime.for_each(rows.enumerate(), |(y, (vectors, costs))| {
            let (us, vs) = vectors.split_at_mut(count * width);
            dispatch!(runtime.simd(), _ => {
                let row = blocks.row(y);
                let planes = us.chunks_exact_mut(width).zip(vs.chunks_exact_mut(width)).zip(costs.chunks_exact_mut(width));
                for (index, ((us, vs), costs)) in planes.enumerate() {
                    let [down, right, u, v] = search.moves.get(index).copied().unwrap_or_default();
                    let source = y / half * half + (y % half).saturating_add_signed(down.into()).min(half - 1);
                    let source = current.row(source).as_chunks::<2>().0;
                    for x in 0..width {
                        let from = source[x.saturating_add_signed(right.into()).min(width - 1)];
                        let mut vector = [from[0].saturating_add(u), from[1].saturating_add(v)];
                        if index == search.moves.len() && row.distance(x, vector).is_none_or(|own| own > search.unseen) {
                            vector = search.best_around(&row, (y, x), vector);
                        }
                        [us[x], vs[x]] = vector;
                        costs[x] = row.distance(x, vector).unwrap_or_else(|| search.unseen.min(row.detail(x) / 2)).min(search.worst);
                    }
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
    pub fn chosen(&self, labels: ndarray::ArrayView2<i16>) -> Result<Buffer3<i16>> {
        let [height, width, count] = self.shape();
        ensure_shape("labels", labels.shape(), &[height, width])?;
        ensure!(
            labels.iter().all(|&label| (label as usize) < count),
            "labels",
            "go beyond the {count} candidates"
        );
        let (mut chosen, labels) = (Buffer3::new((height, width, 2))?, Rows::new(labels));
        let rows = chosen
            .as_mut_slice()
            .chunks_exact_mut(2 * width)
            .zip(self.vectors.as_slice().chunks_exact(2 * count * width));
        for (y, (out, vectors)) in rows.enumerate() {
            for (x, (out, &label)) in out.as_chunks_mut().0.iter_mut().zip(labels.row(y)).enumerate() {
                *out = [0, count].map(|first| vectors[(first + label as usize) * width + x]);
            }
        }
        Ok(chosen)
    }
}

impl Search {
    #[inline(always)]
    fn best_around(&self, row: &Row, (y, x): (usize, usize), [u, v]: [i16; 2]) -> [i16; 2] {
        let (radius, stride) = (i16::from(self.radius), usize::from(self.stride));
        let mut best = (u8::MAX, [u, v]);
        for down in ((y % stride) as i16 - radius..radius + 1).step_by(stride) {
            for right in ((x % stride) as i16 - radius..radius + 1).step_by(stride) {
                let vector = [u.wrapping_add(right), v.wrapping_add(down)];
                let distance = row.distance(x, vector).unwrap_or(u8::MAX);
                if distance < best.0 {
                    best = (distance, vector);
                }
            }
        }
        best.1
    }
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
