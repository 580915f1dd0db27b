//! The data cost of Dvornikov and Goshin: the mean absolute difference between two blocks.

use ndarray::ArrayView2;

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::runtime::{Buffer3, Runtime, dispatch};

/// Disparities that are computed together. Fixed, so that the loops over them are plain vector code.
const BATCH: usize = 8;
const LARGEST_BLOCK: usize = 255;

/// The options of [`block_costs`].
#[derive(Clone, Copy, Debug)]
pub struct BlockCost<'a> {
    /// The side of a block, which is odd. Blocks repeat the image's border.
    pub block: usize,
    /// The cost of a match whose centre lies outside the right image.
    pub outside: f32,
    /// A match whose centre is false here counts as outside.
    pub right_mask: Option<ArrayView2<'a, bool>>,
}

/// The `(rows, columns, count)` costs of each pixel's disparities `first[y, x]`, `first[y, x] + 1`, ….
///
/// For one range everywhere, pass a broadcast view as `first`.
pub fn block_costs(
    (left, right): (ArrayView2<f32>, ArrayView2<f32>),
    (first, count): (ArrayView2<i16>, usize),
    BlockCost { block, outside, right_mask }: BlockCost,
    runtime: &Runtime,
) -> Result<Buffer3<f32>> {
    ensure_not_empty("left", left.shape())?;
    ensure_shape("right", right.shape(), left.shape())?;
    ensure_shape("first", first.shape(), left.shape())?;
    ensure!(
        block % 2 == 1 && block <= LARGEST_BLOCK,
        "block",
        "is {block}; expected an odd size up to {LARGEST_BLOCK}"
    );
    right_mask.map_or(Ok(()), |mask| ensure_shape("right_mask", mask.shape(), left.shape()))?;
    let (height, width) = left.dim();
    runtime.build_rows((height, width, count), |rows, out| {
        let mut blocks = Blocks::new(width, block, count);
        for (y, out) in rows.zip(out.chunks_exact_mut(width * count)) {
            blocks.read(left, right, y);
            for (x, (&first, out)) in first.row(y).iter().zip(out.chunks_exact_mut(count)).enumerate() {
                if x % 256 == 0 {
                    runtime.checkpoint()?;
                }
                dispatch!(runtime.simd(), _ => blocks.costs(x, first.into(), outside, out));
                let Some(mask) = right_mask else { continue };
                for (disparity, cost) in (isize::from(first)..).zip(out) {
                    if mask.get([y, x.wrapping_add_signed(-disparity)]) == Some(&false) {
                        *cost = outside;
                    }
                }
            }
        }
        Ok(())
    })
}

/// The rows that the blocks of one row cover, and the column sums that neighbouring blocks share.
struct Blocks {
    width: usize,
    block: usize,
    /// Padded by the blocks' radius.
    left: Vec<f32>,
    /// Mirrored, so that rising disparities are consecutive, and padded by a batch more.
    right: Vec<f32>,
    /// For each batch, a ring of the last `block` columns' sums.
    sums: Vec<[f32; BATCH]>,
    /// The first disparity of the pixel that the ring ends at.
    summed: Option<isize>,
}

impl Blocks {
    fn new(width: usize, block: usize, count: usize) -> Self {
        let sums = vec![[0.0; BATCH]; block * count.div_ceil(BATCH)];
        Self { width, block, left: Vec::new(), right: Vec::new(), sums, summed: None }
    }

    fn read(&mut self, left: ArrayView2<f32>, right: ArrayView2<f32>, y: usize) {
        let (radius, last) = (self.block / 2, self.width - 1);
        self.left.clear();
        self.right.clear();
        self.summed = None;
        for row in (y..y + self.block).map(|row| row.saturating_sub(radius).min(left.nrows() - 1)) {
            let (left, right, margin) = (left.row(row), right.row(row), radius + BATCH);
            self.left.extend((0..self.width + 2 * radius).map(|x| left[x.saturating_sub(radius).min(last)]));
            self.right.extend(
                (0..self.width + 2 * margin).rev().map(|x| right[x.saturating_sub(margin).min(last)]),
            );
        }
    }

    #[inline(always)]
    fn costs(&mut self, x: usize, first: isize, outside: f32, out: &mut [f32]) {
        let (width, block) = (self.width, self.block);
        let (left_stride, right_stride) = (width + block - 1, width + block - 1 + 2 * BATCH);
        let new_columns = if self.summed.replace(first) == Some(first) { block - 1 } else { 0 }..block;
        let (newest, area) = (x % block, (block * block) as f32);
        let slot =
            |column: usize| if newest + column < block { newest + column } else { newest + column - block };
        for (batch, (ring, out)) in self.sums.chunks_exact_mut(block).zip(out.chunks_mut(BATCH)).enumerate() {
            let matched = x as isize - first - (batch * BATCH) as isize;
            for column in new_columns.clone() {
                // Clamping only moves batches that lie wholly in the repeated border.
                let start = (width + block - 2 + BATCH - column) as isize - matched;
                let start = start.clamp(0, (right_stride - BATCH) as isize) as usize;
                let mut sum = [0.0; BATCH];
                for row in 0..block {
                    let own = self.left[row * left_stride + x + column];
                    let others = &self.right[row * right_stride + start..][..BATCH];
                    (0..BATCH).for_each(|i| sum[i] += (own - others[i]).abs());
                }
                ring[slot(column)] = sum;
            }
            let mut total = [0.0; BATCH];
            for column in 0..block {
                let sum = ring[slot(column)];
                (0..BATCH).for_each(|i| total[i] += sum[i]);
            }
            let costs: [f32; BATCH] = std::array::from_fn(|i| {
                if ((matched - i as isize) as usize) < width { total[i] / area } else { outside }
            });
            match out.first_chunk_mut() {
                Some(whole) => *whole = costs,
                None => out.copy_from_slice(&costs[..out.len()]),
            }
        }
    }
}
