//! A model in `f32`, whatever the scale and offset of its costs.

use fearless_simd::prelude::*;

use super::{BandCosts, Model, Pairwise, PerEdge, Unary};
use crate::error::{Error, Result};
use crate::grid::transpose;
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// The same minimisation with each pixel's lowest cost at 0 and the costliest edge near 1.
///
/// Scaling is by powers of two, so costs that `f32` holds exactly stay exact. A masked pixel has no costs.
pub(crate) struct Rescaled<'m, U> {
    model: &'m Model<'m, U>,
    lowest: Buffer2<f64>,
    scale: f64,
    pub pairwise: Pairwise,
    pub weights: PerEdge<Buffer2<f32>>,
}

impl<'m, U: Unary> Rescaled<'m, U> {
    pub fn new(model: &'m Model<'m, U>, runtime: &Runtime) -> Result<Self> {
        let [height, width, count] = model.shape();
        let lowest = lowest_costs(model, runtime)?;
        let (cheapest, costliest) = model.pairwise.bounds(model.labels.span(count));
        let heaviest = model.weights.map_or(1.0, |weights| {
            weights.down.iter().chain(weights.right).fold(0.0, |heaviest: f64, &weight| heaviest.max(weight))
        });
        let (pair_scale, weight_scale) = (normaliser(costliest - cheapest), normaliser(heaviest));
        // Without edges nothing sets a scale, and only the order of a pixel's costs matters.
        let scale = if costliest > cheapest && heaviest > 0.0 { pair_scale * weight_scale } else { f64::MAX };

        let weights = |(down, right): (usize, usize), weight: &(dyn Fn(usize, usize) -> f64 + Sync)| {
            runtime.build_rows((height - down, width - right), |rows, out| {
                for (y, out) in rows.zip(out.chunks_exact_mut(width - right)) {
                    for (x, out) in out.iter_mut().enumerate() {
                        let present = model.uses(y, x) && model.uses(y + down, x + right);
                        *out = if present { (weight(y, x) * weight_scale) as f32 } else { 0.0 };
                    }
                }
                Ok(())
            })
        };
        let down = weights((1, 0), &|y, x| model.weight_down(y, x))?;
        let right = weights((0, 1), &|y, x| model.weight_right(y, x))?;
        let (scale, pairwise) = (scale.min(f64::MAX), model.pairwise.scaled(pair_scale));
        Ok(Self { model, lowest, scale, pairwise, weights: PerEdge { down, right } })
    }

    /// Writes the costs of row `y`, pixel after pixel.
    #[inline(always)]
    pub fn row(&self, y: usize, scratch: &mut Vec<U::Value>, out: &mut [f32]) {
        let [_, width, count] = self.model.shape();
        let pixels = self.model.unary.row(y, scratch).chunks_exact(count).zip(out.chunks_exact_mut(count));
        for ((costs, out), &lowest) in pixels.zip(&self.lowest.as_slice()[y * width..]) {
            if lowest.is_nan() {
                out.fill(0.0);
                continue;
            }
            for (out, &cost) in out.iter_mut().zip(costs) {
                *out = ((cost.into() - lowest) * self.scale) as f32;
            }
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [f32], runtime: &Runtime) -> Result<()> {
        let (lanes, [height, width, count]) = (S::f32s::LEN, self.model.shape());
        let (mut rows, mut scratch) = (Buffer::<f32>::new(band.len())?, Vec::new());
        let length = band.len() / lanes;
        for (y, row) in (top..).zip(rows.as_mut_slice().chunks_exact_mut(length)) {
            runtime.checkpoint()?;
            let (inside, padding) = row.split_at_mut(if y < height { width * count } else { 0 });
            padding.fill(0.0);
            if y < height {
                self.row(y, &mut scratch, inside);
            }
        }
        let rows = rows.as_slice();
        for (index, square) in band.chunks_exact_mut(lanes * lanes).enumerate() {
            for (row, out) in square.chunks_exact_mut(lanes).enumerate() {
                out.copy_from_slice(&rows[row * length + index * lanes..][..lanes]);
            }
            transpose::<S, S::f32s>(simd, square);
        }
        Ok(())
    }
}

impl<U: Unary> BandCosts<f32> for Rescaled<'_, U> {
    fn shape(&self) -> [usize; 3] {
        self.model.shape()
    }

    fn fill_band(&self, top: usize, band: &mut [f32], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band, runtime))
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

/// Each pixel's lowest cost, or NaN where it is masked. Fails at the first pixel whose costs make no sense.
pub(super) fn lowest_costs<U: Unary>(model: &Model<U>, runtime: &Runtime) -> Result<Buffer2<f64>> {
    let [height, width, count] = model.shape();
    let lowest = runtime.build_rows((height, width), |rows, out| {
        let mut scratch = Vec::new();
        for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
            runtime.checkpoint()?;
            let pixels = model.unary.row(y, &mut scratch).chunks_exact(count);
            dispatch!(runtime.simd(), _ => for (x, (costs, out)) in pixels.zip(out).enumerate() {
                *out = if model.uses(y, x) { lowest_of(costs) } else { f64::NAN };
            });
        }
        Ok(())
    })?;
    let Some(pixel) = lowest.as_slice().iter().position(|lowest| lowest.is_infinite()) else {
        return Ok(lowest);
    };
    let (y, x) = (pixel / width, pixel % width);
    let mut costs = (0..count).map(|label| (label, model.unary.cost(y, x, label).into()));
    let problem = match costs.find(|&(_, cost)| cost.is_nan() || cost == f64::NEG_INFINITY) {
        Some((label, cost)) => {
            format!("is {cost} at {:?}; expected numbers, or +inf to forbid", (y, x, label))
        }
        None => format!("forbids every label at pixel {:?}; allow one, or mask the pixel", (y, x)),
    };
    Err(Error::Invalid { argument: "unary", problem })
}

/// The lowest cost, or minus infinity if one is NaN.
#[inline(always)]
fn lowest_of<T: Copy + Into<f64>>(costs: &[T]) -> f64 {
    // Integers that sort as the floats do, because a minimum of floats would not vectorise.
    let sortable = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut lowest = i64::MAX;
    for &cost in costs {
        let cost = if cost.into().is_nan() { f64::NEG_INFINITY } else { cost.into() };
        lowest = lowest.min(sortable(cost.to_bits().cast_signed()));
    }
    f64::from_bits(sortable(lowest).cast_unsigned())
}
