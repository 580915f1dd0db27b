//! A model in `f32`, whatever the scale and offset of its costs.

use super::{BandCosts, Model, Pairwise};
use crate::error::{Error, Result};
use crate::grid::{Cost, Direction};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// In place of a pixel, for a lane that lies outside the grid.
pub(crate) const ABSENT: usize = usize::MAX;
/// Costs that are fetched at once: few enough for the L2 cache, and many for a source with a slow start.
const BATCH: usize = 1 << 15;
/// How far below 1 the scale may put the cheapest step between labels, or above 1 the temperature.
const SPREAD: f64 = (1 << 24) as f64;

/// The same minimisation with the lowest cost of each pixel and edge at 0, and the costliest edge near 1.
///
/// Scaling is by powers of two, so costs that `f32` holds exactly stay exact. A masked pixel has no costs.
pub(crate) struct Rescaled<'m> {
    pub model: &'m Model<'m>,
    pub pairwise: Pairwise,
    /// From the model's costs to these.
    pub scale: f64,
    /// What was taken from each edge of weight 1, in the model's units.
    pub edge_floor: f64,
    pub weight_scale: f64,
}

/// Reusable memory for fetching costs.
#[derive(Default)]
pub(crate) struct Scratch {
    pixels: Vec<usize>,
    costs: Vec<f64>,
}

impl<'m> Rescaled<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        Self::with_scale_up_to(model, f64::MAX)
    }

    /// The same, but scaled no further than leaves `temperature` well inside `f32`, however weak the edges are.
    pub fn for_temperature(model: &'m Model<'m>, temperature: f64) -> Self {
        Self::with_scale_up_to(model, (normaliser(temperature) * SPREAD).min(f64::MAX))
    }

    fn with_scale_up_to(model: &'m Model<'m>, largest: f64) -> Self {
        let (cheapest, costliest) = model.pairwise.bounds(model.labels.span(model.count));
        // A hard constraint's cost must not push the others out of range.
        let reference = (costliest - cheapest).min(SPREAD * model.pairwise.smallest_step());
        let weight_scale = normaliser(model.heaviest);
        // Without edges nothing sets a scale, and only the order of a pixel's costs matters.
        let has_edges = reference > 0.0 && model.heaviest > 0.0;
        let scale = if has_edges { (normaliser(reference) * weight_scale).min(largest) } else { largest };
        let pairwise = model.pairwise.rescaled(cheapest, if has_edges { scale / weight_scale } else { 0.0 });
        Self { model, pairwise, scale, edge_floor: cheapest, weight_scale }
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
        let mut floors = [0.0; 16];
        for (pixels, out) in pixels.chunks(batch).zip(out.chunks_mut(batch * count)) {
            runtime.checkpoint()?;
            let mut fetched = self.model.fetch(pixels, scratch)?.chunks_exact(count);
            dispatch!(runtime.simd(), _ => for (pixels, out) in pixels.chunks(lanes).zip(out.chunks_exact_mut(lanes * count)) {
                for (lane, &pixel) in pixels.iter().enumerate() {
                    let out = out.chunks_exact_mut(lanes);
                    if pixel == ABSENT || !self.model.uses(pixel) {
                        out.for_each(|vector| vector[lane] = 0.0);
                        continue;
                    }
                    let costs = fetched.next().expect("each used pixel was fetched");
                    let lowest = self.model.lowest(pixel, costs)?;
                    floors[lane] += lowest;
                    out.zip(costs).for_each(|(vector, cost)| vector[lane] = ((cost - lowest) * self.scale) as f32);
                }
            }; Ok::<(), Error>(()))?;
        }
        Ok(floors)
    }

    /// The weight of the edge from each pixel in one direction, as `(rows, columns)`: 0 where there is none.
    pub fn weights(&self, direction: Direction, runtime: &Runtime) -> Result<Buffer2<f32>> {
        self.model.weight_plane(direction, |weight| (weight * self.weight_scale) as f32, runtime)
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

impl Model<'_> {
    /// Fails, saying where, if a cost is NaN or minus infinity or a pixel has every label forbidden.
    ///
    /// Solvers check this themselves.
    pub fn check_costs(&self, runtime: &Runtime) -> Result<()> {
        self.first_allowed_labels(runtime).map(drop)
    }

    /// Each pixel's first label that is not forbidden, and 0 where it is masked.
    pub(crate) fn first_allowed_labels(&self, runtime: &Runtime) -> Result<Vec<i32>> {
        self.first_labels(true, runtime)
    }

    /// Each pixel's first label of lowest unary cost, and 0 where it is masked.
    pub(crate) fn cheapest_labels(&self, runtime: &Runtime) -> Result<Vec<i32>> {
        self.first_labels(false, runtime)
    }

    /// A bit for each unmasked pixel that allows a label, as `[64 pixels][label]`.
    pub(crate) fn allowed_pixels(&self, runtime: &Runtime) -> Result<Buffer2<u64>> {
        let (total, batch) = (self.grid.pixels(), (BATCH / 4 / self.count).max(1).next_multiple_of(64));
        let mut sets = Buffer2::new((total.div_ceil(64), self.count))?;
        runtime.for_each(sets.as_mut_slice().chunks_mut(batch / 64 * self.count).enumerate(), |(index, words)| {
            let (first, mut scratch) = (index * batch, Scratch::default());
            let pixels = self.used(first..total.min(first + batch));
            let fetched = self.fetch(&pixels, &mut scratch)?;
            words.fill(0);
            dispatch!(runtime.simd(), _ => for (&pixel, costs) in pixels.iter().zip(fetched.chunks_exact(self.count)) {
                let words = words[(pixel - first) / 64 * self.count..].iter_mut();
                words.zip(costs).for_each(|(word, cost)| *word |= u64::from(cost.is_finite()) << (pixel % 64));
            });
            Ok(())
        })?;
        Ok(sets)
    }

    fn first_labels(&self, any_will_do: bool, runtime: &Runtime) -> Result<Vec<i32>> {
        let (mut labels, batch) = (vec![0; self.grid.pixels()], (BATCH / 4 / self.count).max(1));
        runtime.for_each(labels.chunks_mut(batch).enumerate(), |(index, labels)| {
            let (first, mut scratch) = (index * batch, Scratch::default());
            let pixels = self.used(first..first + labels.len());
            let fetched = self.fetch(&pixels, &mut scratch)?;
            dispatch!(runtime.simd(), _ => {
                if any_will_do && fetched.iter().fold(true, |all, cost| all & cost.is_finite()) {
                    return Ok(());
                }
                for (&pixel, costs) in pixels.iter().zip(fetched.chunks_exact(self.count)) {
                    let lowest = self.lowest(pixel, costs)?;
                    let highest = if any_will_do { f64::MAX } else { lowest };
                    let places = (0..).zip(costs).map(|(label, &cost)| if cost <= highest { label } else { i32::MAX });
                    labels[pixel - first] = places.fold(i32::MAX, i32::min);
                }
                Ok(())
            })
        })?;
        Ok(labels)
    }

    /// The costs of those `pixels` that are present and not masked.
    pub(super) fn fetch<'s>(&self, pixels: &[usize], scratch: &'s mut Scratch) -> Result<&'s [f64]> {
        let mut pixels = pixels;
        if self.mask.is_some() || pixels.contains(&ABSENT) {
            scratch.pixels.clear();
            scratch.pixels.extend(pixels.iter().filter(|&&pixel| pixel != ABSENT && self.uses(pixel)));
            pixels = &scratch.pixels;
        }
        scratch.costs.resize(pixels.len() * self.count, 0.0);
        if !pixels.is_empty() {
            self.unary.fill(pixels, &mut scratch.costs)?;
        }
        Ok(&scratch.costs)
    }

    #[inline(always)]
    fn lowest(&self, pixel: usize, costs: &[f64]) -> Result<f64> {
        // Integers that sort as the floats do, because a minimum of floats would not vectorise.
        let sortable = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let mut lowest = i64::MAX;
        for &cost in costs {
            let cost = if cost.is_nan() { f64::NEG_INFINITY } else { cost };
            lowest = lowest.min(sortable(cost.to_bits().cast_signed()));
        }
        let lowest = f64::from_bits(sortable(lowest).cast_unsigned());
        if lowest.is_finite() { Ok(lowest) } else { Err(self.fault(pixel, costs)) }
    }

    #[cold]
    fn fault(&self, pixel: usize, costs: &[f64]) -> Error {
        let at = self.grid.coordinates(pixel);
        let problem = match costs.iter().position(|&cost| cost.is_nan() || cost == f64::NEG_INFINITY) {
            Some(label) => format!(
                "is {} at pixel {at:?}, label {label}; expected numbers, or +inf to forbid",
                costs[label]
            ),
            None => format!("forbids every label at pixel {at:?}; allow one, or mask the pixel"),
        };
        Error::Invalid { argument: "unary", problem }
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
