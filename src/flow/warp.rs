//! Moving an image or volume by a flow.

use ndarray::{ArrayView, Dimension};

use super::cubic::Kernel;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::flat;
use crate::runtime::{Buffer, Runtime, dispatch};

/// How to read between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// From two pixels along each axis.
    #[default]
    Linear,
    /// From four, by Catmull-Rom's cubic. It blurs less, and overshoots at edges.
    Cubic,
}

/// `image[y + v, x + u]` or `volume[z + w, y + v, x + u]`, which `convert` turns into pixels. The border repeats.
///
/// The last axis of `image` is its channels. Where the flow is NaN, a pixel stays in place.
pub fn warp<T: bytemuck::Pod + Into<f64> + Send + Sync, D: Dimension>(
    image: ArrayView<T, D>,
    flow: ArrayView<f32, D>,
    interpolation: Interpolation,
    convert: impl Fn(f64) -> T + Sync,
    runtime: &Runtime,
) -> Result<Buffer<T, D>> {
    let (shape, rank) = (image.raw_dim(), image.ndim().saturating_sub(1));
    ensure!(
        rank == 2 || rank == 3,
        "image",
        "has shape {:?}; expected 2 or 3 axes, and then channels",
        image.shape()
    );
    ensure_not_empty("image", image.shape())?;
    ensure_shape("flow", flow.shape(), &[&image.shape()[..rank], &[rank]].concat())?;
    let (values, steps, channels) = (flat(image), flat(flow), shape[rank]);
    let sides = [shape[rank - 1], shape[rank - 2], if rank == 3 { shape[0] } else { 1 }];
    let (source, width) = (Source { values: &values, sides, channels }, sides[0]);
    let moved = runtime.build_rows((sides[2] * sides[1], width * channels), |rows, out| {
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
            let steps = &steps[row * width * rank..];
            match (rank, interpolation) {
                (2, Interpolation::Linear) => source.row::<2, 2>(row, steps, linear, &convert, out),
                (2, Interpolation::Cubic) => source.row::<2, 4>(row, steps, cubic, &convert, out),
                (_, Interpolation::Linear) => source.row::<3, 2>(row, steps, linear, &convert, out),
                (_, Interpolation::Cubic) => source.row::<3, 4>(row, steps, cubic, &convert, out),
            }
        });
        Ok(())
    })?;
    Ok(moved.into_shape(shape))
}

#[inline(always)]
fn linear(past: f64) -> [f64; 2] {
    [1.0 - past, past]
}

#[inline(always)]
fn cubic(past: f64) -> [f64; 4] {
    Kernel::CATMULL_ROM.weights(past, 1.0 - past, f64::from)
}

struct Source<'a, T> {
    values: &'a [T],
    /// Along x, y and z.
    sides: [usize; 3],
    channels: usize,
}

impl<T: Copy + Into<f64>> Source<'_, T> {
    #[inline(always)]
    fn row<const RANK: usize, const TAPS: usize>(
        &self,
        row: usize,
        steps: &[f32],
        weigh: impl Fn(f64) -> [f64; TAPS],
        convert: impl Fn(f64) -> T,
        out: &mut [T],
    ) {
        let Self { values, sides, channels } = *self;
        let (strides, y, z) =
            ([channels, channels * sides[0], channels * sides[0] * sides[1]], row % sides[1], row / sides[1]);
        for (x, (out, steps)) in out.chunks_exact_mut(channels).zip(steps.as_chunks::<RANK>().0).enumerate() {
            let (mut offsets, mut weights) = ([[0; TAPS]; RANK], [[0.0; TAPS]; RANK]);
            for axis in 0..RANK {
                let (step, last) =
                    (if steps[axis].is_nan() { 0.0 } else { steps[axis].into() }, sides[axis] as i32 - 1);
                let place = (f64::from([x, y, z][axis] as i32) + step).clamp(0.0, last.into());
                weights[axis] = weigh(place - f64::from(place as i32));
                for (tap, offset) in offsets[axis].iter_mut().enumerate() {
                    let index = (place as i32 + tap as i32 + 1 - TAPS as i32 / 2).max(0).min(last);
                    *offset = index as usize * strides[axis];
                }
            }
            for (channel, out) in out.iter_mut().enumerate() {
                let (offsets, weights) = (&offsets, &weights);
                *out = convert(if RANK == 2 {
                    plane(values, channel, offsets, weights)
                } else {
                    blend(
                        weights[RANK - 1],
                        #[inline(always)]
                        |tap| plane(values, channel + offsets[RANK - 1][tap], offsets, weights),
                    )
                });
            }
        }
    }
}

#[inline(always)]
fn plane<T: Copy + Into<f64>, const TAPS: usize>(
    values: &[T],
    start: usize,
    offsets: &[[usize; TAPS]],
    weights: &[[f64; TAPS]],
) -> f64 {
    blend(
        weights[1],
        #[inline(always)]
        |down| {
            blend(
                weights[0],
                #[inline(always)]
                |right| values[start + offsets[1][down] + offsets[0][right]].into(),
            )
        },
    )
}

/// A whole step reads one pixel, so that a NaN beside it does not leak in.
#[inline(always)]
fn blend<const TAPS: usize>(weights: [f64; TAPS], value: impl Fn(usize) -> f64) -> f64 {
    if weights[TAPS / 2] == 0.0 {
        return value(TAPS / 2 - 1);
    }
    let mut sum = weights[0] * value(0);
    for (tap, weight) in weights.iter().enumerate().skip(1) {
        sum += weight * value(tap);
    }
    sum
}
