//! Values on the grid of cells, laid out for kernels that take a block of a row at a time.

use std::ops::Range;

use bytemuck::Pod;

use crate::Result;
use crate::runtime::{Buffer, Runtime};

/// Cells in a block. Kernels loop over one in plain arithmetic, which the compiler turns into vectors.
pub(super) const BLOCK: usize = 16;
/// Values before a line's first cell, and at least as many after its last.
pub(super) const MARGIN: usize = 8;

/// A block of a line, with a margin on each side.
pub(super) type Window<T> = [T; BLOCK + 2 * MARGIN];

/// `N` values for each cell, as `N` lines for each row.
#[derive(Debug)]
pub(super) struct Planes<T: Pod, const N: usize> {
    values: Buffer<T>,
    pub height: usize,
    pub width: usize,
    /// The length of a line, with its margins.
    stride: usize,
}

/// Some rows of [`Planes`], for one task to write.
pub(super) struct Band<'a, T, const N: usize> {
    pub rows: Range<usize>,
    values: &'a mut [T],
    stride: usize,
}

impl<T: Pod, const N: usize> Planes<T, N> {
    /// They hold anything at first.
    pub fn new([height, width]: [usize; 2]) -> Result<Self> {
        let stride = width.next_multiple_of(BLOCK) + 2 * MARGIN;
        Ok(Self { values: Buffer::new(height * N * stride)?, height, width, stride })
    }

    pub fn filled(shape: [usize; 2], value: T) -> Result<Self> {
        let mut planes = Self::new(shape)?;
        planes.values.as_mut_slice().fill(value);
        Ok(planes)
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    pub fn blocks(&self) -> usize {
        self.width.div_ceil(BLOCK)
    }

    /// Row `y` without margins.
    #[inline(always)]
    pub fn row(&self, y: usize) -> [&[T]; N] {
        self.lines(y, 0).map(
            #[inline(always)]
            |line| &line[MARGIN..][..self.width],
        )
    }

    /// With their margins, the lines that lie `down` from row `y`. The first and last rows repeat.
    #[inline(always)]
    pub fn lines(&self, y: usize, down: isize) -> [&[T]; N] {
        let row =
            &self.values.as_slice()[y.saturating_add_signed(down).min(self.height - 1) * N * self.stride..];
        std::array::from_fn(
            #[inline(always)]
            |plane| &row[plane * self.stride..][..self.stride],
        )
    }

    /// A line from its first cell on, and all that follows, so that a vector can run over its end.
    #[inline(always)]
    pub fn onwards(&self, y: usize, plane: usize) -> &[T] {
        &self.values.as_slice()[(y.min(self.height - 1) * N + plane) * self.stride + MARGIN..]
    }

    /// A reader of single cells, by `(row, column)` and plane. It may step outside, where the border repeats.
    #[inline(always)]
    pub fn reader(&self) -> impl Fn((isize, isize), usize) -> T + Copy {
        let (values, last, stride) = (self.values.as_slice(), self.height as isize - 1, self.stride);
        #[inline(always)]
        move |(y, x), plane| {
            values[(y.min(last).max(0) as usize * N + plane) * stride + (MARGIN as isize + x) as usize]
        }
    }

    #[inline(always)]
    pub fn lines_mut(&mut self, y: usize) -> [&mut [T]; N] {
        split(&mut self.values.as_mut_slice()[y * N * self.stride..], self.stride)
    }

    /// The same rows for planes of any kind, so that each thread keeps its own from kernel to kernel.
    pub fn bands(&mut self) -> impl ExactSizeIterator<Item = Band<'_, T, N>> {
        let (rows, height, stride) = (band_height(self.width), self.height, self.stride);
        let chunks = self.values.as_mut_slice().chunks_mut(rows * N * stride).enumerate();
        chunks.map(move |(index, values)| Band {
            rows: index * rows..height.min((index + 1) * rows),
            values,
            stride,
        })
    }
}

impl<T, const N: usize> Band<'_, T, N> {
    #[inline(always)]
    pub fn lines_mut(&mut self, y: usize) -> [&mut [T]; N] {
        split(&mut self.values[(y - self.rows.start) * N * self.stride..], self.stride)
    }
}

#[inline(always)]
fn split<T, const N: usize>(mut values: &mut [T], stride: usize) -> [&mut [T]; N] {
    std::array::from_fn(
        #[inline(always)]
        |_| values.split_off_mut(..stride).expect("the row is inside"),
    )
}

pub(super) fn band_height(width: usize) -> usize {
    Runtime::rows_per_task(4 * width).next_multiple_of(16)
}

/// Fills a line's margins with its first and last cells.
#[inline(always)]
pub(super) fn repeat_ends<T: Copy>(line: &mut [T], width: usize) {
    let (first, last) = (line[MARGIN], line[MARGIN + width - 1]);
    line[..MARGIN].fill(first);
    line[MARGIN + width..].fill(last);
}

#[inline(always)]
pub(super) fn window<T>(line: &[T], block: usize) -> &Window<T> {
    line[block * BLOCK..].first_chunk().expect("lines hold whole blocks")
}

#[inline(always)]
pub(super) fn block<T>(line: &[T], block: usize) -> &[T; BLOCK] {
    line[MARGIN + block * BLOCK..].first_chunk().expect("lines hold whole blocks")
}

#[inline(always)]
pub(super) fn block_mut<T>(line: &mut [T], block: usize) -> &mut [T; BLOCK] {
    line[MARGIN + block * BLOCK..].first_chunk_mut().expect("lines hold whole blocks")
}

/// The lower of the two, or `limit` if `value` is NaN. It is one instruction, where `f32::min` is three.
#[inline(always)]
pub(super) fn at_most(value: f32, limit: f32) -> f32 {
    if value < limit { value } else { limit }
}

/// The higher of the two, or `limit` if `value` is NaN.
#[inline(always)]
pub(super) fn at_least(value: f32, limit: f32) -> f32 {
    if value > limit { value } else { limit }
}

#[inline(always)]
pub(super) fn square(value: f32) -> f32 {
    value * value
}
