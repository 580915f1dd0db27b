//! Comparing small blocks of two images at any whole displacement, by the Hamming distance of their censuses.

use ndarray::ArrayView2;

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Padded;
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

    /// How many of the 128 bits differ, unless either block is masked or outside.
    #[inline(always)]
    pub fn distance(&self, column: usize, [u, v]: [i16; 2]) -> Option<u8> {
        let (y, x) = (self.top.wrapping_add_signed(v.into()), (column * BLOCK).wrapping_add_signed(u.into()));
        if y >= self.height || x > self.own.len() - BLOCK {
            return None;
        }
        let own: &[u32; BLOCK] = self.own[column * BLOCK..].first_chunk()?;
        let other: &[u32; BLOCK] = self.other.get(y * self.own.len() + x..)?.first_chunk()?;
        let bits = bytemuck::cast::<_, u128>(*own) ^ bytemuck::cast::<_, u128>(*other);
        (own[1] != MASKED && other[1] != MASKED).then_some(bits.count_ones() as u8)
    }
}

fn describe(image: ArrayView2<f32>, margin: f32, runtime: &Runtime) -> Result<Buffer2<u32>> {
    let (height, width) = (image.nrows(), image.ncols().next_multiple_of(BLOCK));
    runtime.build_rows((height, width), |rows, out| {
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
