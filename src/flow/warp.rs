//! Moving an image by a flow.

use ndarray::ArrayView3;

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::runtime::{Buffer3, Runtime, dispatch};

/// `image[y + v, x + u]` by bilinear interpolation, which `convert` turns into pixels. The border repeats.
///
/// `image` is `(rows, columns, channels)`. Where the flow is NaN, a pixel stays in place.
pub fn warp<T: bytemuck::Pod + Into<f64> + Send + Sync>(
    image: ArrayView3<T>,
    flow: ArrayView3<f32>,
    convert: impl Fn(f64) -> T + Sync,
    runtime: &Runtime,
) -> Result<Buffer3<T>> {
    ensure_not_empty("image", image.shape())?;
    let (height, width, channels) = image.dim();
    ensure_shape("flow", flow.shape(), &[height, width, 2])?;
    let (image, flow) = (Rows::new(image), Rows::new(flow));
    // A whole step reads one pixel, so that a NaN beside it does not leak in.
    let between = |index: usize, step: f32, length: usize| {
        let place =
            (index as f64 + if step.is_nan() { 0.0 } else { step.into() }).clamp(0.0, (length - 1) as f64);
        let (low, share) = (place as i32 as usize, place - f64::from(place as i32));
        (low, low + usize::from(share > 0.0), share)
    };
    let mix = |a: f64, b: f64, share: f64| if share > 0.0 { (1.0 - share) * a + share * b } else { a };
    runtime.build_rows((height, width, channels), |rows, out| {
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
            for (x, (out, &[u, v])) in out.chunks_exact_mut(channels).zip(flow.row(y).as_chunks().0).enumerate() {
                let ((top, bottom, down), (left, right, across)) = (between(y, v, height), between(x, u, width));
                let (top, bottom) = (image.row(top), image.row(bottom));
                for (channel, out) in out.iter_mut().enumerate() {
                    let along = |row: &[T]| mix(row[left * channels + channel].into(), row[right * channels + channel].into(), across);
                    *out = convert(mix(along(top), along(bottom), down));
                }
            }
        });
        Ok(())
    })
}
