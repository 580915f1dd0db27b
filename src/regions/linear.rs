//! From features to each class's cost, and from costs to probabilities.

use fearless_simd::prelude::*;
use ndarray::{ArrayView1, ArrayView2};

use super::with_few;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, exp_minus, flat, load, store};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// Pixels that are transposed at once, so that they lie in the lanes.
pub(super) const TILE: usize = 64;

/// Costs that are linear in the features, as those of Gaussians with one covariance are.
#[derive(Clone, Debug)]
pub struct Linear {
    /// For each class, its offset and then its weights.
    terms: Vec<f32>,
    channels: usize,
}

impl Linear {
    /// Class `k` costs `offsets[k] + weights[k] · features`.
    pub fn new(weights: ArrayView2<f32>, offsets: ArrayView1<f32>) -> Result<Self> {
        ensure_not_empty("weights", weights.shape())?;
        ensure_shape("offsets", offsets.shape(), &[weights.nrows()])?;
        let terms = weights
            .outer_iter()
            .zip(offsets)
            .flat_map(|(weights, offset)| [offset].into_iter().chain(weights));
        Ok(Self { terms: terms.copied().collect(), channels: weights.ncols() })
    }

    /// Half the squared distance to each centre, less a term that is the same for all.
    pub fn around(centres: ArrayView2<f32>) -> Result<Self> {
        let offsets = centres.map_axis(ndarray::Axis(1), |centre| centre.iter().map(|x| 0.5 * x * x).sum());
        Self::new(centres.mapv(|x| -x).view(), offsets.view())
    }

    /// `(pixels, classes)`.
    pub fn costs<T: Copy + Into<f32> + Sync>(
        &self,
        features: ArrayView2<T>,
        runtime: &Runtime,
    ) -> Result<Buffer2<f32>> {
        ensure_shape("features", features.shape(), &[features.nrows(), self.channels])?;
        for_tiles(features, self.terms.len() / (self.channels + 1), runtime, |tile, out| {
            dispatch!(runtime.simd(), simd => for (terms, out) in self.terms.chunks_exact(self.channels + 1).zip(out) {
                evaluate(simd, terms, tile, out);
            });
        })
    }

    /// The costs of mixtures of Gaussians: `(pixels, classes)`.
    ///
    /// Each `channels` rows of `self` whiten one Gaussian. It costs half the sum of their squares plus its offset,
    /// and a class costs the least of the Gaussians that it owns, counting from 1.
    pub fn mixture_costs(
        &self,
        features: ArrayView2<f32>,
        gaussians: &[(usize, f32)],
        classes: usize,
        runtime: &Runtime,
    ) -> Result<Buffer2<f32>> {
        let length = self.channels + 1;
        ensure_shape("weights", &[self.terms.len() / length], &[gaussians.len() * self.channels])?;
        let is_owned = gaussians.iter().all(|(owner, _)| (1..=classes).contains(owner));
        ensure!(is_owned, "gaussians", "has an owner that is not 1 to {classes}");
        ensure_shape("features", features.shape(), &[features.nrows(), self.channels])?;
        for_tiles(features, classes, runtime, |tile, out| {
            out.fill([f32::INFINITY; TILE]);
            dispatch!(runtime.simd(), simd => for (rows, &(owner, offset)) in self.terms.chunks_exact(self.channels * length).zip(gaussians) {
                let (mut costs, mut whitened) = ([offset; TILE], [0.0; TILE]);
                for terms in rows.chunks_exact(length) {
                    evaluate(simd, terms, tile, &mut whitened);
                    costs.iter_mut().zip(&whitened).for_each(|(cost, value)| *cost += 0.5 * value * value);
                }
                for (lowest, &cost) in out[owner - 1].iter_mut().zip(&costs) {
                    *lowest = if cost < *lowest { cost } else { *lowest };
                }
            });
        })
    }

    /// Each pixel's cheapest class, counting from 1.
    pub fn cheapest(&self, features: ArrayView2<f32>, runtime: &Runtime) -> Result<Buffer<i32>> {
        ensure_shape("features", features.shape(), &[features.nrows(), self.channels])?;
        let length = self.channels + 1;
        cheapest(features, self.terms.len() / length, runtime, |tile, class, out| {
            dispatch!(runtime.simd(), simd => evaluate(simd, &self.terms[class * length..][..length], tile, out));
        })
    }
}

/// A tile's values of one channel.
type Plane = [f32; TILE];

/// Builds `(pixels, outputs)`, where `work` turns the planes of a tile of `inputs` into those of the result.
fn for_tiles<T: Copy + Into<f32> + Sync>(
    inputs: ArrayView2<T>,
    outputs: usize,
    runtime: &Runtime,
    work: impl Fn(&[Plane], &mut [Plane]) + Sync,
) -> Result<Buffer2<f32>> {
    let ((pixels, channels), inputs) = (inputs.dim(), Rows::new(inputs));
    runtime.build_rows((pixels, outputs), |pixels, out| {
        let (mut tile, mut results) = (vec![[0.0; TILE]; channels], vec![[0.0; TILE]; outputs]);
        for (pixels, out) in inputs.rows(pixels).chunks(TILE * channels).zip(out.chunks_mut(TILE * outputs)) {
            dispatch!(runtime.simd(), _ => transpose(pixels, &mut tile));
            work(&tile, &mut results);
            dispatch!(runtime.simd(), _ => with_few!(outputs, outputs => interleave(&results[..outputs], out)));
        }
        Ok(())
    })
}

#[inline(always)]
pub(super) fn transpose<T: Copy + Into<f32>>(pixels: &[T], tile: &mut [Plane]) {
    with_few!(tile.len(), channels => for (index, pixel) in (0..TILE).zip(pixels.chunks_exact(channels)) {
        tile[..channels].iter_mut().zip(pixel).for_each(|(plane, &value)| plane[index] = value.into());
    })
}

#[inline(always)]
fn interleave(tile: &[Plane], pixels: &mut [f32]) {
    for (index, pixel) in (0..TILE).zip(pixels.chunks_exact_mut(tile.len())) {
        pixel.iter_mut().zip(tile).for_each(|(value, plane)| *value = plane[index]);
    }
}

#[inline(always)]
fn evaluate<S: Simd>(simd: S, terms: &[f32], tile: &[Plane], costs: &mut Plane) {
    let lanes = S::f32s::LEN;
    for at in (0..TILE).step_by(4 * lanes) {
        let mut sums = [S::f32s::splat(simd, terms[0]); 4];
        for (plane, &weight) in tile.iter().zip(&terms[1..]) {
            for (part, sum) in sums.iter_mut().enumerate() {
                *sum += load::<S, S::f32s>(simd, plane, at + part * lanes) * weight;
            }
        }
        for (part, sum) in sums.into_iter().enumerate() {
            store(sum, costs, at + part * lanes);
        }
    }
}

/// Each pixel's cheapest class, counting from 1. A tie goes to the first.
pub fn argmin(costs: ArrayView2<f32>, runtime: &Runtime) -> Result<Buffer<i32>> {
    ensure_not_empty("costs", costs.shape())?;
    cheapest(costs, costs.ncols(), runtime, |tile, class, out| *out = tile[class])
}

/// Each pixel's cheapest of so many classes, where `cost` writes that of one from a tile of the `inputs`.
fn cheapest(
    inputs: ArrayView2<f32>,
    classes: usize,
    runtime: &Runtime,
    cost: impl Fn(&[Plane], usize, &mut Plane) + Sync,
) -> Result<Buffer<i32>> {
    let ((pixels, channels), inputs) = (inputs.dim(), flat(inputs));
    let (mut labels, step) = (Buffer::new(pixels)?, (1 << 20) / (classes * (channels + 1)) + TILE);
    runtime.for_each(inputs.chunks(step * channels).zip(labels.as_mut_slice().chunks_mut(step)), |(pixels, out)| {
        let (mut tile, mut costs) = (vec![[0.0; TILE]; channels], [0.0; TILE]);
        dispatch!(runtime.simd(), _ => for (pixels, out) in pixels.chunks(TILE * channels).zip(out.chunks_mut(TILE)) {
            transpose(pixels, &mut tile);
            let (mut lowest, mut best) = ([f32::INFINITY; TILE], [1; TILE]);
            for (label, class) in (1..).zip(0..classes) {
                cost(&tile, class, &mut costs);
                for pixel in 0..TILE {
                    let is_lower = costs[pixel] < lowest[pixel];
                    lowest[pixel] = if is_lower { costs[pixel] } else { lowest[pixel] };
                    best[pixel] = if is_lower { label } else { best[pixel] };
                }
            }
            out.copy_from_slice(&best[..out.len()]);
        });
        Ok(())
    })?;
    Ok(labels)
}

/// `exp(-cost / temperature)`, as a share of each pixel's total.
pub fn posteriors(costs: ArrayView2<f32>, temperature: f32, runtime: &Runtime) -> Result<Buffer2<f32>> {
    ensure_not_empty("costs", costs.shape())?;
    ensure!(temperature > 0.0, "temperature", "is {temperature}; expected a positive number");
    for_tiles(costs, costs.ncols(), runtime, |costs, out| {
        dispatch!(runtime.simd(), simd => softmin(simd, costs.as_flattened(), TILE, 1.0 / temperature, out.as_flattened_mut()));
    })
}

/// The [`posteriors`] of costs that have a line of `length` for each class, which is whole vectors.
#[inline(always)]
pub(crate) fn softmin<S: Simd>(simd: S, costs: &[f32], length: usize, rate: f32, out: &mut [f32]) {
    for at in (0..length).step_by(S::f32s::LEN) {
        let (mut lowest, mut total) = (S::f32s::splat(simd, f32::MAX), S::f32s::splat(simd, 0.0));
        let places = (at..costs.len()).step_by(length);
        for at in places.clone() {
            lowest = lowest.min(load::<S, S::f32s>(simd, costs, at));
        }
        for at in places.clone() {
            let weight = exp_minus::<S>((load::<S, S::f32s>(simd, costs, at) - lowest) * rate);
            total += weight;
            store(weight, out, at);
        }
        for at in places {
            store(load::<S, S::f32s>(simd, out, at) / total, out, at);
        }
    }
}
