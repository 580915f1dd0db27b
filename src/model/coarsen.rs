//! Block renormalisation (Pérez and Heitz 1992): a model restricted to labellings that are constant on blocks.
//!
//! That is again a grid model. A block's unary cost sums its pixels' and the edges inside it, and the weight
//! between two blocks sums the edges that cross between them. Nothing is approximated.

use std::borrow::Cow;

use ndarray::ArrayD;

use super::{LabelSet, Model, Scratch, Unary};
use crate::error::{Error, Result, ensure};
use crate::grid::Grid;
use crate::runtime::{Runtime, require_memory};

/// The blocks of one level. As a [`Unary`] it computes their costs on demand.
pub(crate) struct Blocks<'m> {
    fine: &'m Model<'m>,
    level: u32,
    grid: Grid,
    /// The total weight of the edges inside each block.
    inside: Vec<f64>,
    pub weights: Vec<ArrayD<f64>>,
    pub mask: Option<Vec<bool>>,
}

impl Model<'_> {
    /// The model whose pixels are blocks of 2^`level` pixels a side, smaller at the far borders.
    ///
    /// A coarse labelling has the energy of that labelling repeated over its blocks. Costs that are computed on
    /// demand stay so. Fails if a block has no label that all its pixels allow, or for an asymmetric table with
    /// diagonal neighbours, whose edges would cross between two blocks in both directions.
    pub fn coarsen(&self, level: u32, runtime: &Runtime) -> Result<Model<'_>> {
        let mut blocks = Blocks::new(self, level, runtime)?;
        let (weights, mask) = (std::mem::take(&mut blocks.weights), blocks.mask.clone());
        let (pairwise, connectivity) = (self.pairwise.clone(), self.grid.connectivity());
        let coarse = match self.unary.is_stored() {
            true => Model::new(blocks.costs(runtime)?, pairwise, connectivity)?,
            false => blocks.visit(None, runtime).and_then(|()| Model::new(blocks, pairwise, connectivity))?,
        };
        Ok(Model { mask: mask.map(Cow::Owned), ..coarse.with_weights(weights)? })
    }
}

impl<'m> Blocks<'m> {
    pub fn new(fine: &'m Model<'m>, level: u32, runtime: &Runtime) -> Result<Self> {
        ensure!(level < 31, "level", "is {level}; expected at most 30");
        ensure!(
            matches!(fine.labels, LabelSet::Range { .. }),
            "model",
            "has candidates, which blocks do not share"
        );
        ensure!(
            level == 0 || fine.grid.connectivity() == 1 || fine.pairwise.is_symmetric(),
            "level",
            "is {level}, but an asymmetric table with diagonal neighbours has no coarser model"
        );
        let grid = fine.grid.coarsened(level);
        require_memory(grid.pixels().saturating_mul(8 * (2 + grid.offsets().len())))?;
        let weights =
            (0..grid.offsets().len()).map(|direction| ArrayD::zeros(grid.edge_shape(direction))).collect();
        let mut blocks = Self { fine, level, inside: vec![0.0; grid.pixels()], weights, mask: None, grid };
        blocks.sum_edges(runtime)?;
        blocks.mask = fine.mask.as_ref().map(|_| {
            (0..blocks.grid.pixels())
                .map(|block| blocks.rows(block).flatten().any(|pixel| fine.uses(pixel)))
                .collect()
        });
        Ok(blocks)
    }

    fn sum_edges(&mut self, runtime: &Runtime) -> Result<()> {
        let (level, side, coarse_directions) = (self.level, 1 << self.level, self.grid.directions());
        let mut weights = vec![0.0; self.fine.grid.width()];
        let mut sums = [(); 2].map(|()| vec![0.0; self.grid.width()]);
        for row in 0..self.fine.grid.rows() {
            runtime.checkpoint()?;
            let position = self.fine.grid.position(row * weights.len());
            for direction in self.fine.grid.directions() {
                self.fine.weights_of_row(direction, row, &mut weights);
                // In each block, the edges that stay in its columns, and the one that leaves them.
                let leaving = match direction.offset[2] {
                    0 => side,
                    1 => side - 1,
                    _ => 0,
                };
                let [staying, leaves] = &mut sums;
                for ((weights, staying), leaves) in weights.chunks(side).zip(staying).zip(leaves) {
                    *staying = weights
                        .iter()
                        .enumerate()
                        .map(|(x, &weight)| if x == leaving { 0.0 } else { weight })
                        .sum();
                    *leaves = weights.get(leaving).copied().unwrap_or(0.0);
                }
                let crosses = |axis: usize| {
                    ((position[axis] as isize + direction.offset[axis]) >> level)
                        - (position[axis] >> level) as isize
                };
                for (sums, across) in
                    sums.iter().zip([0, direction.offset[2]]).take(1 + usize::from(leaving < side))
                {
                    let offset = [crosses(0), crosses(1), across];
                    let (target, sides) = match coarse_directions
                        .iter()
                        .find(|d| d.offset == offset || d.offset == offset.map(|step| -step))
                    {
                        Some(found) => (
                            self.weights[found.index].as_slice_mut().expect("in C order"),
                            self.grid.edge_sides(offset),
                        ),
                        None if offset == [0; 3] => (&mut self.inside[..], self.grid.sides),
                        None => continue,
                    };
                    let [z, y] =
                        [0, 1].map(|axis| (position[axis] >> level).wrapping_add_signed(offset[axis].min(0)));
                    if z < sides[0] && y < sides[1] {
                        let target = &mut target[(z * sides[1] + y) * sides[2]..][..sides[2]];
                        target
                            .iter_mut()
                            .zip(&sums[usize::from(across < 0)..])
                            .for_each(|(total, sum)| *total += sum);
                    }
                }
            }
        }
        Ok(())
    }

    /// A block's pixels, row by row.
    fn rows(&self, block: usize) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (corner, sides) =
            (self.grid.position(block).map(|index| index << self.level), self.fine.grid.sides);
        let [planes, rows, columns] =
            [0, 1, 2].map(|axis| corner[axis]..sides[axis].min(corner[axis] + (1 << self.level)));
        let starts = planes.flat_map(move |z| rows.clone().map(move |y| (z * sides[1] + y) * sides[2]));
        starts.map(move |start| start + columns.start..start + columns.end)
    }

    /// All blocks' costs.
    pub fn costs(&self, runtime: &Runtime) -> Result<ArrayD<f64>> {
        require_memory(self.grid.pixels().saturating_mul(8 * self.fine.count))?;
        let mut costs = ArrayD::zeros(self.shape());
        self.visit(costs.as_slice_mut(), runtime)?;
        Ok(costs)
    }

    /// Checks that each block allows a label, and keeps the costs if there is somewhere to.
    fn visit(&self, out: Option<&mut [f64]>, runtime: &Runtime) -> Result<()> {
        let (count, total) = (self.fine.count, self.grid.pixels());
        let batch = (((1 << 16) / count) >> (2 * self.level).min(31)).max(1);
        let mut chunks = out.map(|out| out.chunks_mut(batch * count));
        let tasks = (0..total).step_by(batch).map(|first| (first, chunks.as_mut().and_then(Iterator::next)));
        runtime.for_each(tasks, |(first, out)| {
            let blocks: Vec<usize> = (first..total.min(first + batch)).collect();
            let mut discarded = vec![0.0; if out.is_none() { blocks.len() * count } else { 0 }];
            let out = out.unwrap_or(&mut discarded);
            self.fill(&blocks, out)?;
            let forbids_all = |costs: &[f64]| costs.iter().all(|&cost| cost == f64::INFINITY);
            let Some(block) = out.chunks_exact(count).position(forbids_all) else { return Ok(()) };
            let at = self.grid.coordinates(first + block);
            let problem =
                format!("is {}, where the pixels of block {at:?} allow no label in common", self.level);
            Err(Error::Invalid { argument: "level", problem })
        })
    }

    /// Each pixel's label, given its block's.
    pub fn expand(fine: &Grid, level: u32, labels: Vec<i32>) -> Vec<i32> {
        if level == 0 {
            return labels;
        }
        let (coarse, mut out) = (fine.coarsened(level), Vec::with_capacity(fine.pixels()));
        for row in 0..fine.rows() {
            if !(row % fine.sides[1]).is_multiple_of(1 << level) {
                out.extend_from_within((row - 1) * fine.width()..);
                continue;
            }
            let start =
                coarse.pixel(fine.position(row * fine.width()).map(|index| index >> level)).expect("inside");
            out.extend((0..fine.width()).map(|x| labels[start + (x >> level)]));
        }
        out
    }

    /// Each block's commonest label among its unmasked pixels, the lowest on ties.
    pub fn majority(&self, labels: &[i32]) -> Vec<i32> {
        let mut votes = Vec::new();
        let commonest = |block| {
            votes.clear();
            votes.extend(
                self.rows(block).flatten().filter(|&pixel| self.fine.uses(pixel)).map(|pixel| labels[pixel]),
            );
            votes.sort_unstable();
            votes.chunk_by(i32::eq).rev().max_by_key(|run| run.len()).map_or(0, |run| run[0])
        };
        (0..self.grid.pixels()).map(commonest).collect()
    }
}

impl Unary for Blocks<'_> {
    fn shape(&self) -> Vec<usize> {
        [self.grid.shape(), &[self.fine.count]].concat()
    }

    fn cost(&self, block: usize, label: usize) -> f64 {
        let mut cost = [0.0];
        self.pick(&[block], &[label], &mut cost).map_or(f64::NAN, |()| cost[0])
    }

    fn fill(&self, blocks: &[usize], out: &mut [f64]) -> Result<()> {
        let (count, form) = (self.fine.count, self.fine.pairwise.form());
        let agreeing: Vec<f64> = (0..count).map(|label| form.cost(label, label)).collect();
        for (&block, out) in blocks.iter().zip(out.chunks_exact_mut(count)) {
            out.iter_mut().zip(&agreeing).for_each(|(out, cost)| *out = self.inside[block] * cost);
        }
        let mut scratch = Scratch::default();
        self.in_batches(blocks, (1 << 14) / count, |pixels, owners| {
            for (costs, owner) in
                self.fine.sites().fetch(pixels, &mut scratch)?.chunks_exact(count).zip(owners)
            {
                out[owner * count..].iter_mut().zip(costs).for_each(|(out, cost)| *out += cost);
            }
            Ok(())
        })
    }

    fn pick(&self, blocks: &[usize], labels: &[usize], out: &mut [f64]) -> Result<()> {
        let form = self.fine.pairwise.form();
        for ((&block, &label), out) in blocks.iter().zip(labels).zip(&mut *out) {
            *out = self.inside[block] * form.cost(label, label);
        }
        self.in_batches(blocks, 1 << 14, |pixels, owners| {
            let (labels, mut costs): (Vec<_>, _) =
                (owners.iter().map(|&owner| labels[owner]).collect(), vec![0.0; pixels.len()]);
            self.fine.unary.pick(pixels, &labels, &mut costs)?;
            costs.iter().zip(owners).for_each(|(cost, &owner)| out[owner] += cost);
            Ok(())
        })
    }
}

impl Blocks<'_> {
    /// Passes the blocks' unmasked pixels to `visit`, about `size` at a time, each with its block's place.
    fn in_batches(
        &self,
        blocks: &[usize],
        size: usize,
        mut visit: impl FnMut(&[usize], &[usize]) -> Result<()>,
    ) -> Result<()> {
        let (mut pixels, mut owners) = (Vec::new(), Vec::new());
        for (owner, &block) in blocks.iter().enumerate() {
            for row in self.rows(block) {
                pixels.extend(row.filter(|&pixel| self.fine.uses(pixel)));
                owners.resize(pixels.len(), owner);
                if pixels.len() > size {
                    visit(&pixels, &owners)?;
                    pixels.clear();
                    owners.clear();
                }
            }
        }
        visit(&pixels, &owners)
    }
}
