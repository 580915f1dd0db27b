//! Rows with their borders repeated, so that stencils need no edge cases.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use ndarray::{ArrayView2, aview_mut1};

use super::{MAX_LANES, load};
use crate::Result;
use crate::runtime::Buffer;

/// A copy of some rows of an image and of a margin around them.
pub(crate) struct Padded<T> {
    values: Buffer<T>,
    top: usize,
    radius: usize,
    stride: usize,
}

/// The neighbourhoods of one row's pixels.
#[derive(Clone, Copy)]
pub(crate) struct Around<'a, T> {
    values: &'a [T],
    origin: usize,
    stride: usize,
}

impl<T: Pod> Padded<T> {
    /// Copies `rows` of a non-empty image, and `radius` pixels more on each side.
    pub fn new(image: ArrayView2<T>, rows: Range<usize>, radius: usize) -> Result<Self> {
        let (height, width) = image.dim();
        let stride = width.next_multiple_of(MAX_LANES) + 2 * radius;
        let mut values = Buffer::new((rows.len() + 2 * radius) * stride)?;
        for (y, out) in (rows.start..).zip(values.as_mut_slice().chunks_exact_mut(stride)) {
            let row = image.row(y.saturating_sub(radius).min(height - 1));
            match row.as_slice() {
                Some(row) => out[radius..][..width].copy_from_slice(row),
                None => aview_mut1(&mut out[radius..][..width]).assign(&row),
            }
            out[..radius].fill(row[0]);
            out[radius + width..].fill(row[width - 1]);
        }
        Ok(Self { values, top: rows.start, radius, stride })
    }

    /// The neighbourhoods of the image's row `y`.
    #[inline(always)]
    pub fn around(&self, y: usize) -> Around<'_, T> {
        let origin = (y - self.top + self.radius) * self.stride + self.radius;
        Around { values: self.values.as_slice(), origin, stride: self.stride }
    }
}

impl<'a, T> Around<'a, T> {
    /// The pixels that lie `(down, right)` from this row's, and whatever follows them.
    #[inline(always)]
    pub fn shifted(&self, down: isize, right: isize) -> &'a [T] {
        &self.values[self.origin.wrapping_add_signed(down * self.stride as isize + right)..]
    }

    /// The pixels that lie `(down, right)` from a vector of this row's, the first in column `x`.
    #[inline(always)]
    pub fn at<S: Simd, V: SimdBase<S, Element = T>>(
        &self,
        simd: S,
        x: usize,
        down: isize,
        right: isize,
    ) -> V {
        load(simd, self.shifted(down, right), x)
    }
}
