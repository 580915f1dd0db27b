//! Settling the pixels whose labels a Potts prior cannot change, so that a solver sees only the others.
//!
//! Let every pixel of a block prefer one label, by at least twice the sum over the axes of the heaviest edge over
//! the block's side. Giving that label to the whole block then raises the energy of no labelling: along each line
//! of the block, it adds at most two borders if all of the line changes, and in proportion if part of it does.
//! So some minimum has it there. For a single pixel this is dead-end elimination.

use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, IxDyn};

use super::probabilities::split_channels;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, dispatch};

/// Blocks are 1 to 2^`LEVELS` pixels a side.
const LEVELS: usize = 5;
/// The label of a block whose pixels prefer different ones, or are masked.
const MIXED: i32 = -1;

/// Finds the settled pixels of a Potts model, whose edges along each axis cost at most the `heaviest`.
///
/// Returns their labels, with -1 elsewhere, and the mask of the smaller model that has the same minimum. That
/// keeps the settled pixels beside unsettled ones, and their other labels are forbidden in `costs`.
pub fn settle(
    mut costs: ArrayViewMutD<f32>,
    mask: Option<ArrayViewD<bool>>,
    heaviest: &[f32],
    runtime: &Runtime,
) -> Result<(Buffer<i32, IxDyn>, ArrayD<bool>)> {
    ensure_not_empty("costs", costs.shape())?;
    let (&count, shape) = costs.shape().split_last().unwrap_or((&0, &[]));
    let grid = Grid::new(shape, 1)?;
    mask.as_ref().map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), shape))?;
    ensure_shape("heaviest", &[heaviest.len()], &[shape.len()])?;
    ensure!(costs.is_standard_layout(), "costs", "is strided; expected C order");
    let (costs, mask) = (costs.as_slice_mut().expect("checked above"), mask.map(flat));

    let mut levels = vec![Blocks::of_pixels(costs, count, mask.as_deref(), &grid, runtime)?];
    for level in 0..LEVELS {
        levels.push(levels[level].halved(runtime)?);
    }
    let mut coarser = None;
    for (level, mut blocks) in levels.into_iter().enumerate().rev() {
        blocks.keep_settled(coarser.as_ref(), heaviest, &grid, level, runtime)?;
        coarser = Some(blocks);
    }
    let labels = coarser.expect("there are levels").labels;
    let open = keep_open(costs, labels.as_slice(), mask.as_deref(), &grid, runtime)?;
    Ok((
        labels.into_shape(grid.shape()),
        ArrayD::from_shape_vec(grid.shape(), open).expect("one for each pixel"),
    ))
}

struct Blocks {
    sides: [usize; 3],
    /// The label that all of a block's pixels prefer, or [`MIXED`].
    labels: Buffer<i32>,
    /// The least by which they do.
    leads: Buffer<f32>,
}

impl Blocks {
    /// `fill` gets a row's number, and writes its labels and leads.
    fn build(
        sides: [usize; 3],
        scratch_length: usize,
        fill: impl Fn(usize, &mut [i32], &mut [f32], &mut [f32]) + Sync,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (size, width) = (sides.iter().product::<usize>(), sides[2]);
        let (mut labels, mut leads, step) =
            (Buffer::new(size)?, Buffer::new(size)?, Runtime::long_rows_per_task(width.max(scratch_length)));
        let tasks =
            labels.as_mut_slice().chunks_mut(step * width).zip(leads.as_mut_slice().chunks_mut(step * width));
        runtime.for_each(tasks.enumerate(), |(task, (labels, leads))| {
            let mut scratch = Buffer::<f32>::new(scratch_length)?;
            let rows = labels.chunks_exact_mut(width).zip(leads.chunks_exact_mut(width));
            dispatch!(runtime.simd(), _ => for (row, (labels, leads)) in (task * step..).zip(rows) {
                fill(row, labels, leads, scratch.as_mut_slice());
            });
            Ok(())
        })?;
        Ok(Self { sides, labels, leads })
    }

    fn of_pixels(
        costs: &[f32],
        count: usize,
        mask: Option<&[bool]>,
        grid: &Grid,
        runtime: &Runtime,
    ) -> Result<Self> {
        let width = grid.width();
        Self::build(
            grid.sides,
            (count + 1) * width,
            #[inline(always)]
            |row, labels, next, scratch| {
                let (lowest, classes) = scratch.split_at_mut(width);
                split_channels(&costs[row * width * count..][..width * count], count, classes);
                labels.fill(MIXED);
                lowest.fill(f32::INFINITY);
                next.fill(f32::INFINITY);
                for (class, costs) in (0..).zip(classes.chunks_exact(width)) {
                    let ranks = lowest.iter_mut().zip(&mut *next);
                    for ((label, &cost), (lowest, next)) in labels.iter_mut().zip(costs).zip(ranks) {
                        *label = if cost < *lowest { class } else { *label };
                        *next = next.min(cost.max(*lowest));
                        *lowest = lowest.min(cost);
                    }
                }
                next.iter_mut().zip(lowest).for_each(|(next, lowest)| *next -= *lowest);
                for (label, &used) in labels.iter_mut().zip(mask.map_or(&[][..], |mask| &mask[row * width..]))
                {
                    *label = if used { *label } else { MIXED };
                }
            },
            runtime,
        )
    }

    fn halved(&self, runtime: &Runtime) -> Result<Self> {
        let ([depth, height, width], sides) = (self.sides, self.sides.map(|side| side.div_ceil(2)));
        Self::build(
            sides,
            0,
            #[inline(always)]
            |row, labels, leads, _| {
                let (z, y) = (2 * (row / sides[1]), 2 * (row % sides[1]));
                let first = &self.labels.as_slice()[(z * height + y) * width..][..width];
                labels.iter_mut().zip(first.as_chunks::<2>().0).for_each(|(label, pair)| *label = pair[0]);
                labels[(width - 1) / 2] = first[width - 1 - (width - 1) % 2];
                leads.fill(f32::INFINITY);
                for (z, y) in (z..depth.min(z + 2)).flat_map(|z| (y..height.min(y + 2)).map(move |y| (z, y)))
                {
                    let start = (z * height + y) * width;
                    let (label_pairs, last_label) = self.labels.as_slice()[start..][..width].as_chunks::<2>();
                    let (lead_pairs, last_lead) = self.leads.as_slice()[start..][..width].as_chunks::<2>();
                    for (label, pair) in labels.iter_mut().zip(label_pairs) {
                        *label = if (pair[0] == *label) & (pair[1] == *label) { *label } else { MIXED };
                    }
                    leads
                        .iter_mut()
                        .zip(lead_pairs)
                        .for_each(|(lead, pair)| *lead = lead.min(pair[0].min(pair[1])));
                    if let ([label], [lead]) = (last_label, last_lead) {
                        labels[width / 2] = if labels[width / 2] == *label { *label } else { MIXED };
                        leads[width / 2] = leads[width / 2].min(*lead);
                    }
                }
            },
            runtime,
        )
    }

    /// Leaves the labels of only those blocks that are settled, or lie in a `coarser` one that is.
    fn keep_settled(
        &mut self,
        coarser: Option<&Self>,
        heaviest: &[f32],
        grid: &Grid,
        level: usize,
        runtime: &Runtime,
    ) -> Result<()> {
        let [_, height, width] = self.sides;
        // A block that the grid's end cuts short has no edges there.
        let needs: [[f32; 2]; 3] = std::array::from_fn(|axis| {
            let (side, weight) =
                (grid.sides[axis], (axis + heaviest.len()).checked_sub(3).map_or(0.0, |axis| heaviest[axis]));
            let last = side - ((self.sides[axis] - 1) << level);
            [
                2.0 * weight / (1 << level) as f32,
                if self.sides[axis] > 1 { weight / last as f32 } else { 0.0 },
            ]
        });
        let (sides, leads, step) = (self.sides, self.leads.as_slice(), Runtime::rows_per_task(width));
        let need = |axis: usize, at: usize| needs[axis][usize::from(at + 1 == sides[axis])];
        runtime.for_each(self.labels.as_mut_slice().chunks_mut(step * width).enumerate(), |(task, labels)| {
            let mut above = vec![MIXED; width + 1];
            dispatch!(runtime.simd(), _ => for (row, labels) in (task * step..).zip(labels.chunks_exact_mut(width)) {
                let (z, y) = (row / height, row % height);
                if let Some(Self { sides, labels, .. }) = coarser {
                    let parents = &labels.as_slice()[(z / 2 * sides[1] + y / 2) * sides[2]..];
                    above.as_chunks_mut().0.iter_mut().zip(parents).for_each(|(pair, &label)| *pair = [label; 2]);
                }
                let (across, leads) = (need(0, z) + need(1, y), &leads[row * width..][..width]);
                let (inner, last) = (across + needs[2][0], across + needs[2][1]);
                for ((label, &lead), &above) in labels[..width - 1].iter_mut().zip(leads).zip(&above) {
                    *label = above.max(if lead > inner { *label } else { MIXED });
                }
                labels[width - 1] = above[width - 1].max(if leads[width - 1] > last { labels[width - 1] } else { MIXED });
            });
            Ok(())
        })
    }
}

/// Flags the unsettled pixels and their neighbours, and forbids other labels at those that are `settled`.
fn keep_open(
    costs: &mut [f32],
    settled: &[i32],
    mask: Option<&[bool]>,
    grid: &Grid,
    runtime: &Runtime,
) -> Result<Vec<bool>> {
    let (count, [depth, height, width]) = (costs.len() / settled.len(), grid.sides);
    let (mut open, step) = (vec![false; settled.len()], Runtime::rows_per_task(width));
    let tasks = open.chunks_mut(step * width).zip(costs.chunks_mut(step * width * count));
    runtime.for_each(tasks.enumerate(), |(task, (open, costs))| {
        let rows = open.chunks_exact_mut(width).zip(costs.chunks_exact_mut(width * count));
        dispatch!(runtime.simd(), _ => for (row, (open, costs)) in (task * step..).zip(rows) {
            let (z, y, own) = (row / height, row % height, &settled[row * width..][..width]);
            let beside = [
                (z > 0).then(|| row - height),
                (z + 1 < depth).then_some(row + height),
                (y > 0).then(|| row - 1),
                (y + 1 < height).then_some(row + 1),
            ];
            flag_unsettled(open, own);
            flag_unsettled(open, &own[1..]);
            flag_unsettled(&mut open[1..], own);
            for other in beside.into_iter().flatten() {
                flag_unsettled(open, &settled[other * width..]);
            }
            for (open, &used) in open.iter_mut().zip(mask.map_or(&[][..], |mask| &mask[row * width..])) {
                *open &= used;
            }
            for (x, (&open, &label)) in open.iter().zip(own).enumerate() {
                if open & (label >= 0) {
                    costs[x * count..][..count].fill(f32::INFINITY);
                    costs[x * count + label as usize] = 0.0;
                }
            }
        });
        Ok(())
    })?;
    Ok(open)
}

#[inline(always)]
fn flag_unsettled(flags: &mut [bool], labels: &[i32]) {
    flags.iter_mut().zip(labels).for_each(|(flag, &label)| *flag |= label < 0);
}
