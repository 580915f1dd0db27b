//! Halving an image.

use bytemuck::Pod;
use ndarray::{Array2, ArrayView2};

use super::fill_masked;
use super::intensity::nearest_byte;
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::Rows;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// The taps of 2×2 means,
pub(crate) const MEAN: [f32; 2] = [0.5, 0.5];
/// and of the same after a 3×3 binomial blur.
pub(crate) const GAUSSIAN: [f32; 4] = [0.125, 0.375, 0.375, 0.125];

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

/// As [`halve`], but values that are not finite do not spread: the result is NaN only where all four were such.
pub fn halve_around_gaps(image: ArrayView2<f32>, taps: &[f32], runtime: &Runtime) -> Result<Buffer2<f32>> {
    if image.fold(true, |all, value| all & value.is_finite()) {
        return halve(image, taps, runtime);
    }
    let known = image.mapv(f32::is_finite);
    let mut half = halve(fill_masked(image, known.view(), runtime)?.view(), taps, runtime)?;
    let known = halve_mask(known.view(), runtime)?;
    half.view_mut().zip_mut_with(&known, |value, &known| *value = if known { *value } else { f32::NAN });
    Ok(half)
}

/// True where any of the 2×2 pixels is.
pub(crate) fn halve_mask(mask: ArrayView2<bool>, runtime: &Runtime) -> Result<Array2<bool>> {
    let counts = halve(runtime.map(mask, u8::from)?.view(), &[1.0, 1.0], runtime)?;
    Ok(counts.view().mapv(|count| count > 0))
}

#[inline(always)]
pub(super) fn accumulate(sums: &mut [f32], terms: impl Iterator<Item = f32>, restart: bool) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = if restart { term } else { *sum + term };
    }
}
