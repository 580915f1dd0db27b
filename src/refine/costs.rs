//! Unary costs from a classifier's probabilities and the image's colours.

use fearless_simd::prelude::*;
use ndarray::{ArrayViewD, IxDyn};

use super::bands::{Bands, Samples};
use super::colour_models::{ColourModels, Snap};
use super::probabilities::{Probabilities, TILE};
use crate::error::{Result, ensure};
use crate::grid::{exp_minus, ln, load_or_zero, store};
use crate::runtime::{Buffer, Runtime, dispatch};

/// Each class's negative log probability, which counts as `floor` at least, in the layout of `probabilities`.
///
/// With a `snap`, colour models are fitted to the probabilities, and again to the posteriors that they give.
/// The second models' evidence is added to the costs.
pub fn class_costs(
    probabilities: ArrayViewD<f32>,
    mask: Option<ArrayViewD<bool>>,
    floor: f32,
    snap: Option<Snap>,
    runtime: &Runtime,
) -> Result<Buffer<f32, IxDyn>> {
    ensure!((1e-30..=1.0).contains(&floor), "floor", "is {floor}; expected a positive probability");
    let given = Probabilities::new(probabilities.view(), mask.as_ref().map(|mask| mask.view()))?;
    let models = snap.map(|snap| ColourModels::new(snap, &given.grid, runtime)).transpose()?;
    let weights = models.as_ref().map(|models| posteriors(&given, floor, models, runtime)).transpose()?;
    let bands = models.as_ref().map_or(Bands::new(&given.grid, 1), |models| models.bands);

    let [_, height, width] = given.grid.sides;
    let length = given.count * width;
    let (band_length, step) =
        (bands.height * length, Runtime::long_rows_per_task(length).div_ceil(bands.height));
    let mut all = Buffer::<f32, IxDyn>::new(probabilities.shape())?;
    let planes = all.as_mut_slice().chunks_mut(height * length).zip((0..).step_by(bands.per_plane()));
    let tasks: Vec<_> = planes
        .flat_map(|(plane, first)| plane.chunks_mut(step * band_length).zip((first..).step_by(step)))
        .collect();
    runtime.for_each(tasks.into_iter(), |(out, first)| {
        let (mut scratch, mut totals) = (Buffer::<f32>::new(2 * band_length)?, vec![0.0; width]);
        let (priors, costs) = scratch.as_mut_slice().split_at_mut(band_length);
        dispatch!(runtime.simd(), simd => {
            for (band, out) in (first..).zip(out.chunks_mut(band_length)) {
                runtime.checkpoint()?;
                let (priors, costs, top) = (&mut priors[..out.len()], &mut costs[..out.len()], bands.first_row(band));
                for (row, priors) in (top..).zip(priors.chunks_exact_mut(length)) {
                    given.read_row(row, priors, &mut totals)?;
                }
                negative_logs(simd, priors, floor, costs);
                if let (Some(models), Some(weights)) = (&models, &weights) {
                    models.add_evidence(simd, (band, top), priors, weights, costs);
                }
                for (costs, out) in costs.chunks_exact(length).zip(out.chunks_exact_mut(length)) {
                    join_classes(costs, given.count, out);
                }
            }
            Ok(())
        })
    })?;
    Ok(all)
}

/// Those of each band's middle row, as `[class][column]`, under models that are fitted to the probabilities.
fn posteriors(
    given: &Probabilities,
    floor: f32,
    models: &ColourModels,
    runtime: &Runtime,
) -> Result<Samples> {
    let (bands, width) = (models.bands, given.grid.width());
    let read = |band: usize, out: &mut [f32]| dispatch!(runtime.simd(), _ => given.read_row(bands.middle_row(band), out, &mut vec![0.0; width]));
    let weights = Samples::build(bands, given.count, runtime, read)?;
    Samples::build(bands, given.count, runtime, |band, out| {
        let mut scratch = Buffer::<f32>::new(2 * out.len())?;
        let (priors, costs) = scratch.as_mut_slice().split_at_mut(out.len());
        read(band, priors)?;
        dispatch!(runtime.simd(), simd => {
            negative_logs(simd, priors, floor, costs);
            models.add_evidence(simd, (band, bands.middle_row(band)), priors, &weights, costs);
            softmin(simd, costs, priors, width, out);
        });
        Ok(())
    })
}

#[inline(always)]
fn negative_logs<S: Simd>(simd: S, values: &[f32], floor: f32, out: &mut [f32]) {
    for at in (0..values.len()).step_by(S::f32s::LEN) {
        store(-ln::<S>(load_or_zero::<S, S::f32s>(simd, values, at).max(floor)), out, at);
    }
}

/// The posteriors of a row's `costs`. A pixel whose `priors` are all 0, as a masked one's are, gets 0.
#[inline(always)]
fn softmin<S: Simd>(simd: S, costs: &[f32], priors: &[f32], width: usize, out: &mut [f32]) {
    let zero = S::f32s::splat(simd, 0.0);
    for x in (0..width).step_by(S::f32s::LEN) {
        let (mut lowest, mut known, mut total) = (S::f32s::splat(simd, f32::MAX), zero, zero);
        for (costs, priors) in costs.chunks_exact(width).zip(priors.chunks_exact(width)) {
            lowest = lowest.min(load_or_zero::<S, S::f32s>(simd, costs, x));
            known += load_or_zero::<S, S::f32s>(simd, priors, x);
        }
        for (costs, out) in costs.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
            // Limited, so that no product with a likeness is subnormal, which is slow.
            let odds = exp_minus::<S>((load_or_zero::<S, S::f32s>(simd, costs, x) - lowest).min(20.0));
            total += odds;
            store(odds, out, x);
        }
        let scale = known / total;
        for out in out.chunks_exact_mut(width) {
            store(load_or_zero::<S, S::f32s>(simd, out, x) * scale, out, x);
        }
    }
}

/// Turns `[class][column]` into `[column][class]`.
#[inline(always)]
fn join_classes(classes: &[f32], count: usize, out: &mut [f32]) {
    let width = classes.len() / count;
    if count == 2 {
        let pairs = classes[..width].iter().zip(&classes[width..]);
        return out.as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(out, (&a, &b))| *out = [a, b]);
    }
    for (left, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE * count)) {
        for (class, costs) in classes.chunks_exact(width).enumerate() {
            out.chunks_exact_mut(count).zip(&costs[left..]).for_each(|(out, &cost)| out[class] = cost);
        }
    }
}
