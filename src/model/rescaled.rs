//! A model in `f32`, whatever the scale and offset of its costs.

use super::{ABSENT, BATCH, BandCosts, Model, Pairwise, Scratch};
use crate::error::{Error, Result};
use crate::grid::{Cost, Direction};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// How far below 1 the scale may put the cheapest step between labels, or above 1 the temperature.
const SPREAD: f64 = (1 << 24) as f64;

/// How to bring the lowest cost of each site and edge to 0, and the costliest edge near 1.
///
/// Scaling is by powers of two, so costs that `f32` holds exactly stay exact.
pub(crate) struct Scaling {
    pub pairwise: Pairwise,
    /// From the model's costs to these.
    pub scale: f64,
    /// What was taken from each edge of weight 1, in the model's units.
    pub edge_floor: f64,
    pub weight_scale: f64,
}

impl Scaling {
    /// For labels at most `span` apart. A `temperature` stays well inside `f32`, however weak the edges are.
    pub fn new(pairwise: &Pairwise, span: usize, heaviest: f64, temperature: Option<f64>) -> Self {
        let largest =
            temperature.map_or(f64::MAX, |temperature| (normaliser(temperature) * SPREAD).min(f64::MAX));
        let (cheapest, costliest) = pairwise.bounds(span);
        // A hard constraint's cost must not push the others out of range.
        let reference = (costliest - cheapest).min(SPREAD * pairwise.smallest_step());
        let weight_scale = normaliser(heaviest);
        // Without edges nothing sets a scale, and only the order of a pixel's costs matters.
        let has_edges = reference > 0.0 && heaviest > 0.0;
        let scale = if has_edges { (normaliser(reference) * weight_scale).min(largest) } else { largest };
        let pairwise = pairwise.rescaled(cheapest, if has_edges { scale / weight_scale } else { 0.0 });
        Self { pairwise, scale, edge_floor: cheapest, weight_scale }
    }
}

/// A grid's model under its [`Scaling`]. A masked pixel has no costs.
pub(crate) struct Rescaled<'m> {
    pub model: &'m Model<'m>,
    pub scaling: Scaling,
}

impl<'m> Rescaled<'m> {
    pub fn new(model: &'m Model<'m>, temperature: Option<f64>) -> Self {
        Self {
            model,
            scaling: Scaling::new(
                &model.pairwise,
                model.labels.span(model.count),
                model.heaviest,
                temperature,
            ),
        }
    }

    /// Writes the costs of `pixels` as `[vector][label][lane]`, and returns the sum of what was taken from them.
    ///
    /// The sum is one for each lane, so that callers can add them in an order that does not depend on `lanes`.
    pub fn fill(
        &self,
        pixels: &[usize],
        out: &mut [f32],
        scratch: &mut Scratch,
        runtime: &Runtime,
    ) -> Result<[f64; 16]> {
        let (lanes, count) = (f32::lanes(runtime.simd()), self.model.count);
        let batch = (BATCH / count).max(1).next_multiple_of(lanes);
        let (mut floors, sites, scale) = ([0.0; 16], self.model.sites(), self.scaling.scale);
        for (pixels, out) in pixels.chunks(batch).zip(out.chunks_mut(batch * count)) {
            runtime.checkpoint()?;
            let mut fetched = sites.fetch(pixels, scratch)?.chunks_exact(count);
            dispatch!(runtime.simd(), _ => for (pixels, out) in pixels.chunks(lanes).zip(out.chunks_exact_mut(lanes * count)) {
                for (lane, &pixel) in pixels.iter().enumerate() {
                    let out = out.chunks_exact_mut(lanes);
                    if pixel == ABSENT || !sites.uses(pixel) {
                        out.for_each(|vector| vector[lane] = 0.0);
                        continue;
                    }
                    let costs = fetched.next().expect("each used pixel was fetched");
                    let lowest = sites.lowest(pixel, costs)?;
                    floors[lane] += lowest;
                    out.zip(costs).for_each(|(vector, cost)| vector[lane] = ((cost - lowest) * scale) as f32);
                }
            }; Ok::<(), Error>(()))?;
        }
        Ok(floors)
    }

    /// The weight of the edge from each pixel in one direction, as `(rows, columns)`: 0 where there is none.
    pub fn weights(&self, direction: Direction, runtime: &Runtime) -> Result<Buffer2<f32>> {
        self.model.weight_plane(direction, |weight| (weight * self.scaling.weight_scale) as f32, runtime)
    }
}

impl BandCosts<f32> for Rescaled<'_> {
    fn shape(&self) -> [usize; 3] {
        [self.model.grid.rows(), self.model.grid.width(), self.model.count]
    }

    fn fill_band(&self, top: usize, band: &mut [f32], runtime: &Runtime) -> Result<()> {
        let (lanes, [height, width, count]) = (f32::lanes(runtime.simd()), self.shape());
        let mut pixels = vec![ABSENT; band.len() / count];
        for (x, column) in pixels.chunks_exact_mut(lanes).take(width).enumerate() {
            (top..height).zip(column).for_each(|(y, pixel)| *pixel = y * width + x);
        }
        self.fill(&pixels, band, &mut Scratch::default(), runtime).map(drop)
    }
}

/// The power of two that brings a positive `value` to between 1 and 2.
fn normaliser(value: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    if value > 0.0 {
        1.0 / f64::from_bits(value.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() & EXPONENT)
    } else {
        1.0
    }
}
