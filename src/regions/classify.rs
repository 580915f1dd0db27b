//! From features to each class's cost, and from costs to probabilities.

use fearless_simd::prelude::*;
use ndarray::{ArrayView1, ArrayView2};

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, exp_minus, flat, load, load_or_zero, store};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// Pixels that are transposed at once, so that they lie in the lanes.
const TILE: usize = 64;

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
    pub fn costs(&self, features: ArrayView2<f32>, runtime: &Runtime) -> Result<Buffer2<f32>> {
        let (count, features) = (self.terms.len() / (self.channels + 1), self.checked(features)?);
        runtime.build_rows((features.len() / self.channels, count), |pixels, out| {
            let (mut tile, mut costs) = (vec![0.0; TILE * self.channels], [0.0; TILE]);
            let tiles = features[pixels.start * self.channels..pixels.end * self.channels].chunks(tile.len());
            dispatch!(runtime.simd(), simd => for (pixels, out) in tiles.zip(out.chunks_mut(TILE * count)) {
                transpose(pixels, self.channels, &mut tile);
                for (class, terms) in self.terms.chunks_exact(self.channels + 1).enumerate() {
                    evaluate(simd, terms, &tile, &mut costs);
                    out.chunks_exact_mut(count).zip(costs).for_each(|(out, cost)| out[class] = cost);
                }
            });
            Ok(())
        })
    }

    /// Each pixel's cheapest class, counting from 1.
    pub fn cheapest(&self, features: ArrayView2<f32>, runtime: &Runtime) -> Result<Buffer<i32>> {
        let features = self.checked(features)?;
        let (mut labels, step) =
            (Buffer::new(features.len() / self.channels)?, (1 << 20) / self.terms.len() + TILE);
        let tasks = features.chunks(step * self.channels).zip(labels.as_mut_slice().chunks_mut(step));
        runtime.for_each(tasks, |(pixels, out)| {
            let (mut tile, mut costs) = (vec![0.0; TILE * self.channels], [0.0; TILE]);
            dispatch!(runtime.simd(), simd => for (pixels, out) in pixels.chunks(tile.len()).zip(out.chunks_mut(TILE)) {
                transpose(pixels, self.channels, &mut tile);
                let (mut lowest, mut best) = ([f32::INFINITY; TILE], [1; TILE]);
                for (label, terms) in (1..).zip(self.terms.chunks_exact(self.channels + 1)) {
                    evaluate(simd, terms, &tile, &mut costs);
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

    fn checked<'a>(&self, features: ArrayView2<'a, f32>) -> Result<std::borrow::Cow<'a, [f32]>> {
        ensure_shape("features", features.shape(), &[features.nrows(), self.channels])?;
        Ok(flat(features))
    }
}

/// From `[pixel][channel]` to `[channel][TILE]`.
#[inline(always)]
fn transpose(pixels: &[f32], channels: usize, tile: &mut [f32]) {
    for (channel, plane) in tile.chunks_exact_mut(TILE).enumerate() {
        plane.iter_mut().zip(pixels.chunks_exact(channels)).for_each(|(out, pixel)| *out = pixel[channel]);
    }
}

#[inline(always)]
fn evaluate<S: Simd>(simd: S, terms: &[f32], tile: &[f32], costs: &mut [f32; TILE]) {
    let lanes = S::f32s::LEN;
    for at in (0..TILE).step_by(4 * lanes) {
        let mut sums = [S::f32s::splat(simd, terms[0]); 4];
        for (plane, &weight) in tile.as_chunks::<TILE>().0.iter().zip(&terms[1..]) {
            for (part, sum) in sums.iter_mut().enumerate() {
                *sum += load::<S, S::f32s>(simd, plane, at + part * lanes) * weight;
            }
        }
        for (part, sum) in sums.into_iter().enumerate() {
            store(sum, costs, at + part * lanes);
        }
    }
}

/// `exp(-cost / temperature)`, as a share of each pixel's total.
pub fn posteriors(costs: ArrayView2<f32>, temperature: f32, runtime: &Runtime) -> Result<Buffer2<f32>> {
    ensure_not_empty("costs", costs.shape())?;
    ensure!(temperature > 0.0, "temperature", "is {temperature}; expected a positive number");
    let (shape, rate, costs) = (costs.dim(), 1.0 / temperature, Rows::new(costs));
    runtime.build_rows(shape, |pixels, out| {
        let mut tile = vec![0.0; TILE * shape.1];
        dispatch!(runtime.simd(), simd => for (costs, out) in costs.rows(pixels).chunks(tile.len()).zip(out.chunks_mut(tile.len())) {
            transpose(costs, shape.1, &mut tile);
            normalise(simd, &mut tile, rate);
            for (class, plane) in tile.chunks_exact(TILE).enumerate() {
                out.chunks_exact_mut(shape.1).zip(plane).for_each(|(out, &share)| out[class] = share);
            }
        });
        Ok(())
    })
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, tile: &mut [f32], rate: f32) {
    for first in (0..TILE).step_by(S::f32s::LEN) {
        let places = (first..tile.len()).step_by(TILE);
        let (mut lowest, mut total) = (S::f32s::splat(simd, f32::MAX), S::f32s::splat(simd, 0.0));
        for at in places.clone() {
            lowest = lowest.min(load::<S, S::f32s>(simd, tile, at));
        }
        for at in places.clone() {
            let weight = exp_minus::<S>((load_or_zero::<S, S::f32s>(simd, tile, at) - lowest) * rate);
            total += weight;
            store(weight, tile, at);
        }
        for at in places {
            store(load::<S, S::f32s>(simd, tile, at) / total, tile, at);
        }
    }
}
