//! Halving an image.

use bytemuck::Pod;
use ndarray::ArrayView2;

use super::intensity::nearest_byte;
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::Rows;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// A pixel type that can be filtered.
pub trait Sample: Pod + Send + Sync + Into<f32> {
    /// The nearest pixel value.
    fn nearest(value: f32) -> Self;
}

impl Sample for u8 {
    #[inline(always)]
    fn nearest(value: f32) -> Self {
        nearest_byte(value)
    }
}

impl Sample for f32 {
    #[inline(always)]
    fn nearest(value: f32) -> Self {
        value
    }
}

/// Filters both axes with `taps` and keeps every second row and column. The border repeats.
///
/// An odd number of taps is centred on the even pixels, and an even number between each pair:
/// `[0.5, 0.5]` takes 2×2 means. An odd side rounds up.
pub fn halve<T: Sample>(image: ArrayView2<T>, taps: &[f32], runtime: &Runtime) -> Result<Buffer2<T>> {
    ensure_not_empty("image", image.shape())?;
    ensure!(!taps.is_empty(), "taps", "is empty");
    let (height, width) = image.dim();
    let image = Rows::new(image);
    let (half_width, before) = (width.div_ceil(2), (taps.len() - 1) / 2);
    runtime.build_rows((height.div_ceil(2), half_width), |rows, out| {
        let (mut blurred, mut sums) = (vec![0.0; 2 * half_width + taps.len()], vec![0.0; half_width]);
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(half_width)) {
            for (index, &tap) in taps.iter().enumerate() {
                let row = image.row((2 * y + index).saturating_sub(before).min(height - 1));
                accumulate(&mut blurred[before..], row.iter().map(|&pixel| tap * pixel.into()), index == 0);
            }
            let (first, last) = (blurred[before], blurred[before + width - 1]);
            blurred[..before].fill(first);
            blurred[before + width..].fill(last);
            for (index, &tap) in taps.iter().enumerate() {
                let pairs = blurred[index..].as_chunks::<2>().0;
                accumulate(&mut sums, pairs.iter().map(|[even, _]| tap * even), index == 0);
            }
            out.iter_mut().zip(&sums).for_each(|(out, &sum)| *out = T::nearest(sum));
        });
        Ok(())
    })
}

#[inline(always)]
pub(super) fn accumulate(sums: &mut [f32], terms: impl Iterator<Item = f32>, restart: bool) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = if restart { term } else { *sum + term };
    }
}
