//! Pyramids of grey images and volumes, which have NaN where masked.

use ndarray::{ArrayView3, Axis, Zip};

use crate::Result;
use crate::image::{GAUSSIAN, MEAN, Scale, Screened, halve_along};
use crate::runtime::{Buffer2, Buffer3, Runtime};

/// Halves some `axes`. Masked voxels have no say, and the result is masked where all that it stands for are.
///
/// Looking for them takes as long as halving, so callers say whether there `may_be_gaps`.
pub(super) fn halve(
    volume: ArrayView3<f32>,
    (taps, axes): (&[f32], [bool; 3]),
    may_be_gaps: bool,
    runtime: &Runtime,
) -> Result<Buffer3<f32>> {
    if !may_be_gaps {
        return halve_along(volume, taps, axes, runtime);
    }
    let values = runtime.map(volume, |value| if value.is_nan() { 0.0 } else { value })?;
    let mut half = halve_along(values.view(), taps, axes, runtime)?;
    let known = runtime.map(volume, |value| f32::from(!value.is_nan()))?;
    let [shares, inner] = [taps, &MEAN].map(|taps| halve_along(known.view(), taps, axes, runtime));
    Zip::from(half.view_mut()).and(shares?.view()).and(inner?.view()).for_each(|sum, &share, &inner| {
        *sum = if inner > 0.0 { *sum / share } else { f32::NAN };
    });
    Ok(half)
}

/// The same for an image.
pub(super) fn halve_image(
    image: &Buffer2<f32>,
    taps: &[f32],
    may_be_gaps: bool,
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let half = halve(image.view().insert_axis(Axis(0)), (taps, [false, true, true]), may_be_gaps, runtime)?;
    let (_, height, width) = half.view().dim();
    Ok(half.into_shape((height, width)))
}

/// A frame's grey levels after so many `halvings`.
///
/// If it `skips_full_size`, the first takes plain means, so that the frame is never stored at that size.
pub(super) fn shrink_frame(
    frame: &Screened,
    scale: &Scale,
    (halvings, skips_full_size): (usize, bool),
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let is_masked = frame.mask.is_some();
    let grey = match (skips_full_size, is_masked) {
        (false, _) => frame.grey_floats(scale, runtime)?,
        (true, false) => frame.halved_grey_floats(scale, runtime)?,
        (true, true) => halve_image(&frame.grey_floats(scale, runtime)?, &MEAN, true, runtime)?,
    };
    (usize::from(skips_full_size)..halvings)
        .try_fold(grey, |grey, _| halve_image(&grey, &GAUSSIAN, is_masked, runtime))
}
