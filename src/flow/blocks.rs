//! Comparing small blocks of two images at any whole displacement, by the Hamming distance of their censuses.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{MAX_LANES, Padded, lane_numbers, load};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// The side of a block.
pub const BLOCK: usize = 4;
/// The pixels that each is compared with.
const RING: [(isize, isize); 8] = [(-2, -2), (-2, 0), (-2, 2), (0, -2), (0, 2), (2, -2), (2, 0), (2, 2)];
/// No column of real pixels has this, since two of them would each be brighter than the other.
const MASKED: u32 = u32::MAX;

/// The 8-bit census of a pair. Each pixel also holds that of the three below it, so a block is 16 bytes in a row.
#[derive(Debug)]
pub struct Blocks {
    columns: [Buffer2<u32>; 2],
    size: (usize, usize),
}

impl Blocks {
    /// Describes both images. A pixel is brighter than another if by more than its image's margin. The border repeats.
    pub fn new(
        first: ArrayView2<f32>,
        second: ArrayView2<f32>,
        margins: [f32; 2],
        runtime: &Runtime,
    ) -> Result<Self> {
        ensure_not_empty("first", first.shape())?;
        ensure_shape("second", second.shape(), first.shape())?;
        Ok(Self {
            columns: [describe(first, margins[0], runtime)?, describe(second, margins[1], runtime)?],
            size: first.dim(),
        })
    }

    /// The shape of its whole vectors.
    pub fn shape(&self) -> [usize; 3] {
        super::shape_of_vectors(self.size)
    }

    /// Compares the blocks in one row of the whole vectors.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        let [rows, columns, _] = self.shape();
        let (side, top, width) = (row / (rows / 2), row % (rows / 2) * BLOCK, columns * BLOCK);
        let own = &self.columns[side].as_slice()[top * width..][..width];
        Row { own, other: self.columns[1 - side].as_slice(), top, height: self.size.0 }
    }
}

pub(super) struct Row<'a> {
    own: &'a [u32],
    other: &'a [u32],
    top: usize,
    height: usize,
}

impl Row<'_> {
    /// How many bits differ between a block's neighbouring pixels.
    #[inline(always)]
    pub fn detail(&self, column: usize) -> u8 {
        let block =
            bytemuck::cast::<[u32; BLOCK], u128>(*self.own[column * BLOCK..].first_chunk().expect("inside"));
        const UPPER: u128 = 0x00ff_ffff_00ff_ffff_00ff_ffff_00ff_ffff;
        (((block ^ block >> 32) << 32).count_ones() + ((block ^ block >> 8) & UPPER).count_ones()) as u8
    }

    /// How many of each block's 128 bits differ from its match's, or 255 if either is masked or outside.
    ///
    /// `starts` is scratch.
    #[inline(always)]
    pub fn distances(&self, [us, vs]: [&[i16]; 2], starts: &mut [u32], out: &mut [u8]) {
        let (top, height, width) = (self.top as u32, self.height as u32, self.own.len() as u32);
        for (((start, &u), &v), left) in starts.iter_mut().zip(us).zip(vs).zip((0..).step_by(BLOCK)) {
            let (y, x) = (top.wrapping_add_signed(v.into()), u32::wrapping_add_signed(left, u.into()));
            *start = if (y < height) & (x <= width - BLOCK as u32) {
                y.wrapping_mul(width).wrapping_add(x)
            } else {
                u32::MAX
            };
        }
        for ((out, &start), own) in out.iter_mut().zip(&*starts).zip(self.own.as_chunks::<BLOCK>().0) {
            *out = self
                .other
                .get(start as usize..start as usize + BLOCK)
                .map_or(u8::MAX, |other| differing(own, other));
        }
    }

    /// The vector of the block's best match, from `lowest` to `highest` along each axis, in every `stride`th row.
    #[inline(always)]
    pub fn best<S: Simd>(
        &self,
        simd: S,
        column: usize,
        [lowest, highest]: [[i32; 2]; 2],
        stride: usize,
    ) -> Option<[i16; 2]> {
        let (own, width): (&[u32; BLOCK], _) = (self.own[column * BLOCK..].first_chunk()?, self.own.len());
        let (left, top) = ((column * BLOCK) as i32, self.top as i32);
        let columns = (left + lowest[0]).max(0)..(left + highest[0]).min((width - BLOCK) as i32) + 1;
        let rows = (top + lowest[1]).max(0)..(top + highest[1] + 1).min(self.height as i32);
        // The distance, and below it the row and the column in ten bits each.
        let none = S::i32s::splat(simd, i32::MAX);
        let mut best = none;
        for x in columns.clone().step_by(S::i32s::LEN) {
            let (across, mut lowest, mut y) = (lane_numbers(simd) + (x - columns.start), none, rows.start);
            while y < rows.end {
                let (at, mut counts, mut is_masked) =
                    (y as usize * width + x as usize, S::u8s::splat(simd, 0), none.simd_eq(0));
                let other = &self.other[at..at + S::u32s::LEN + BLOCK - 1];
                for (right, &column) in own.iter().enumerate() {
                    let pixels: S::u32s = load(simd, other, right);
                    counts += (pixels ^ column).bitcast::<S::u8s>().count_ones();
                    if right == 1 {
                        is_masked = pixels.simd_eq(MASKED);
                    }
                }
                // The product's highest byte is the sum of the four.
                let distances =
                    ((counts.bitcast::<S::u32s>() * 0x0101_0101) >> 24 << 20).bitcast::<S::i32s>();
                lowest = lowest.min(is_masked.select(none, distances | ((y - rows.start) << 10)));
                y += stride as i32;
            }
            best = best.min(across.simd_lt(columns.end - columns.start).select(lowest | across, none));
        }
        let best = best.reduce_min();
        let vector = [columns.start + (best & 1023) - left, rows.start + (best >> 10 & 1023) - top];
        (best < i32::MAX && own[1] != MASKED).then_some([vector[0] as i16, vector[1] as i16])
    }
}

/// The bits that differ between two blocks, or 255 if either is masked.
#[inline(always)]
fn differing(own: &[u32; BLOCK], other: &[u32]) -> u8 {
    let other: &[u32; BLOCK] = other.try_into().expect("it is a block");
    let ([a, b], [c, d]) = (bytemuck::cast::<_, [u64; 2]>(*own), bytemuck::cast::<_, [u64; 2]>(*other));
    let count = ((a ^ c).count_ones() + (b ^ d).count_ones()) as u8;
    if (own[1] == MASKED) | (other[1] == MASKED) { u8::MAX } else { count }
}

fn describe(image: ArrayView2<f32>, margin: f32, runtime: &Runtime) -> Result<Buffer2<u32>> {
    let (height, width) = (image.nrows(), image.ncols().next_multiple_of(BLOCK));
    // The search reads whole vectors, past the last row's end.
    let spare = MAX_LANES.div_ceil(width);
    runtime.build_rows((height + spare, width), |rows, out| {
        let padded = Padded::new(image, rows.start..rows.end + BLOCK - 1, 2)?;
        let mut stacked = Buffer::<u32>::zeroed(width)?;
        let stacked = stacked.as_mut_slice();
        dispatch!(runtime.simd(), _ => for y in rows.start..rows.end + BLOCK - 1 {
            let (around, mut ring) = (padded.around(y), [&[][..]; 8]);
            for (row, (down, right)) in ring.iter_mut().zip(RING) {
                *row = &around.shifted(down, right)[..width];
            }
            let centres = &around.shifted(0, 0)[..width];
            for x in 0..width {
                let bits = (0..8).fold(0, |bits, i| bits | u32::from(centres[x] - margin.abs() > ring[i][x]) << i);
                stacked[x] = stacked[x] << 8 | bits;
            }
            if let Some(index) = (y - rows.start).checked_sub(BLOCK - 1) {
                for ((out, &column), middle) in out[index * width..].iter_mut().zip(&*stacked).zip(around.shifted(-2, 0)) {
                    *out = if middle.is_nan() { MASKED } else { column };
                }
            }
        });
        Ok(())
    })
}
