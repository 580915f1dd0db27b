//! A running model of a still camera's background: a mean and a variance for each feature of each pixel.
//!
//! Frames and the model are `(rows, planes, columns)`. A frame has a plane for each feature; the model has their
//! means and then their variances. A feature that is NaN says nothing and teaches nothing.

mod features;
mod ghosts;
mod lighting;

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3};

pub use features::{CHROMA, features};
pub use ghosts::{Kind, sort_regions};

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, load_or_zero, store};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// Each feature's weight, and the variance in squared grey levels that it has at least: the intensity, its two
/// slopes, and the two colour differences.
const FEATURES: [(f32, f32); 5] = [(1.0, 16.0), (0.3, 144.0), (0.3, 144.0), (1.0, 16.0), (1.0, 16.0)];
/// A difference counts towards the variance only up to this many times the variance.
const VARIANCE_UPDATE_CLIP: f32 = 9.0;

/// How a frame relates to the model.
#[derive(Clone, Copy, Debug)]
pub struct Lighting {
    /// The frame's brightness over the model's.
    pub gain: f32,
    /// One grey level of 255, in the frame's units.
    pub unit: f32,
}

fn check(frame: &[usize], model: &[usize]) -> Result<()> {
    ensure_not_empty("frame", frame)?;
    ensure!(
        frame[1] <= FEATURES.len(),
        "frame",
        "has {} features; expected at most {}",
        frame[1],
        FEATURES.len()
    );
    ensure_shape("model", model, &[frame[0], 2 * frame[1], frame[2]])
}

/// The same as for [`features`], so that each thread keeps its rows from step to step.
fn rows_per_task(planes: usize, width: usize) -> usize {
    Runtime::rows_per_task(planes * width)
}

/// How far each pixel is from the model, in sixteenths of a standard deviation, up to 255.
pub fn surprise(
    frame: ArrayView3<f32>,
    model: ArrayView3<f32>,
    lighting: Lighting,
    runtime: &Runtime,
) -> Result<Buffer2<u8>> {
    check(frame.shape(), model.shape())?;
    let ((height, planes, width), Lighting { gain, unit }) = (frame.dim(), lighting);
    let (frame, model) = (Rows::new(frame), Rows::new(model));
    let (mut surprise, step) = (Buffer2::new((height, width))?, rows_per_task(planes, width));
    runtime.for_each(surprise.as_mut_slice().chunks_mut(step * width).enumerate(), |(index, out)| {
        let mut sums = vec![0.0_f32; width];
        dispatch!(runtime.simd(), _ => for (y, out) in (index * step..).zip(out.chunks_exact_mut(width)) {
            let (means, variances) = model.row(y).split_at(planes * width);
            for (plane, (values, (weight, floor))) in frame.row(y).chunks_exact(width).zip(FEATURES).enumerate() {
                let known = means[plane * width..].iter().zip(&variances[plane * width..]);
                for ((sum, value), (mean, variance)) in sums.iter_mut().zip(values).zip(known) {
                    let square = weight * (value - gain * mean).powi(2) / (gain * gain * variance + floor * unit * unit);
                    *sum += if square > 0.0 { square } else { 0.0 };
                }
            }
            for (out, sum) in out.iter_mut().zip(&mut sums) {
                *out = super::intensity::nearest_byte(16.0 * std::mem::take(sum).sqrt());
            }
        });
        Ok(())
    })?;
    Ok(surprise)
}

/// Moves the model towards a frame, at the rate for each pixel's [`Kind`], and brings it to the frame's brightness.
///
/// A mean that is NaN takes the frame's value. Once started, this is not interrupted, so the model stays whole.
pub fn learn(
    frame: ArrayView3<f32>,
    mut model: ArrayViewMut3<f32>,
    (kinds, rates): (ArrayView2<u8>, [f32; 3]),
    lighting: Lighting,
    runtime: &Runtime,
) -> Result<()> {
    check(frame.shape(), model.shape())?;
    let (height, planes, width) = frame.dim();
    ensure_shape("kinds", kinds.shape(), &[height, width])?;
    ensure!(model.is_standard_layout(), "model", "is not in C order");
    let (frame, kinds, step) = (Rows::new(frame), Rows::new(kinds), rows_per_task(planes, width));
    let tasks = model.as_slice_mut().expect("just checked").chunks_mut(step * 2 * planes * width).enumerate();
    runtime.without_interrupt().for_each(tasks, |(index, model)| {
        let (mut of_means, mut of_variances) = (vec![0.0; width], vec![0.0; width]);
        dispatch!(runtime.simd(), simd => for (y, model) in (index * step..).zip(model.chunks_exact_mut(2 * planes * width)) {
            let [still, moving, ghost] = rates;
            for ((of_mean, of_variance), &kind) in of_means.iter_mut().zip(&mut of_variances).zip(kinds.row(y)) {
                let rate = if kind == Kind::Background as u8 { still } else { moving };
                // A ghost's difference is no measure of the noise.
                (*of_mean, *of_variance) = (if kind == Kind::Ghost as u8 { ghost } else { rate }, rate);
            }
            let (means, variances) = model.split_at_mut(planes * width);
            let known = means.chunks_exact_mut(width).zip(variances.chunks_exact_mut(width));
            for ((values, (_, floor)), (means, variances)) in frame.row(y).chunks_exact(width).zip(FEATURES).zip(known) {
                learn_row(simd, [values, &of_means, &of_variances], [means, variances], floor, lighting);
            }
        });
        Ok(())
    })
}

#[inline(always)]
fn learn_row<S: Simd>(
    simd: S,
    [values, of_means, of_variances]: [&[f32]; 3],
    [means, variances]: [&mut [f32]; 2],
    floor: f32,
    Lighting { gain, unit }: Lighting,
) {
    for at in (0..values.len()).step_by(S::f32s::LEN) {
        let [value, mean, variance]: [S::f32s; 3] = [
            load_or_zero(simd, values, at),
            load_or_zero(simd, means, at),
            load_or_zero(simd, variances, at),
        ];
        let [of_mean, of_variance]: [S::f32s; 2] =
            [load_or_zero(simd, of_means, at), load_or_zero(simd, of_variances, at)];
        let (lit, lit_variance) = (mean.simd_eq(mean).select(mean * gain, value), variance * (gain * gain));
        let (step, most) = (value - lit, (lit_variance + floor * unit * unit) * VARIANCE_UPDATE_CLIP);
        // The tiny term keeps a perfectly still scene's variance from decaying into slow subnormals.
        let (square, is_known) = ((step * step).min(most) + 1e-6 * unit * unit, step.simd_eq(step));
        store(is_known.select(lit + of_mean * step, lit), means, at);
        store(
            is_known.select(lit_variance + of_variance * (square - lit_variance), lit_variance),
            variances,
            at,
        );
    }
}
