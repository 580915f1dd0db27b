//! Halving an image or volume.

use bytemuck::Pod;
use ndarray::{Array2, ArrayView2, ArrayView3, Axis};

use super::fill_masked;
use super::intensity::nearest_byte;
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::flat;
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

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
    let half = halve_along(image.insert_axis(Axis(0)), taps, [false, true, true], runtime)?;
    let (_, height, width) = half.view().dim();
    Ok(half.into_shape((height, width)))
}

/// As [`halve`], along some of a volume's `axes`.
pub(crate) fn halve_along<T: Sample>(
    volume: ArrayView3<T>,
    taps: &[f32],
    axes: [bool; 3],
    runtime: &Runtime,
) -> Result<Buffer3<T>> {
    let (shape, values): ([usize; 3], _) = (volume.dim().into(), flat(volume));
    let [planes, height, half_width] = [0, 1, 2].map(|axis| shape[axis].div_ceil(1 << u8::from(axes[axis])));
    let (width, before) = (shape[2], (taps.len() - 1) / 2);
    let sources = |axis: usize, place: usize| {
        let (own, first) = if axes[axis] { (taps, 2 * place) } else { (&[1.0][..], place + before) };
        (first..).map(move |at| at.saturating_sub(before).min(shape[axis] - 1)).zip(own)
    };
    let half = runtime.build_rows((planes * height, half_width), |rows, out| {
        let (mut blurred, mut sums) = (vec![0.0; width + 1 + taps.len()], vec![0.0; half_width]);
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(half_width)) {
            for (outer, (z, across)) in sources(0, row / height).enumerate() {
                for (inner, (y, down)) in sources(1, row % height).enumerate() {
                    let (row, tap) = (&values[(z * shape[1] + y) * width..][..width], across * down);
                    accumulate(&mut blurred[before..], row.iter().map(|&pixel| tap * pixel.into()), outer + inner == 0);
                }
            }
            if axes[2] {
                let (first, last) = (blurred[before], blurred[before + width - 1]);
                blurred[..before].fill(first);
                blurred[before + width..].fill(last);
                for (index, &tap) in taps.iter().enumerate() {
                    let pairs = blurred[index..].as_chunks::<2>().0;
                    accumulate(&mut sums, pairs.iter().map(|[even, _]| tap * even), index == 0);
                }
            }
            let sums = if axes[2] { &sums } else { &blurred[before..] };
            out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = T::nearest(sum));
        });
        Ok(())
    })?;
    Ok(half.into_shape((planes, height, half_width)))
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
