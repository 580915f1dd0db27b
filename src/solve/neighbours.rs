//! What each label of a pixel costs given a neighbour's label, for a vector of pixels.

use fearless_simd::prelude::*;
use fearless_simd::{Fallback, f32x4};

use crate::Result;
use crate::grid::{Arithmetic, load, transpose};
use crate::model::{Form, Pairwise};
use crate::runtime::require_memory;

/// Table rows are padded to a multiple of the widest vector.
const PADDING: usize = 16;

pub(super) enum PairCosts {
    Potts(f32),
    Curve([f32; 4]),
    /// The curve, and each component of every label's vector.
    Vectors([f32; 4], Vec<Vec<f32>>),
    /// As `[neighbour's label][own label]`, for a neighbour that is the edge's first pixel and for one that is not.
    Table([Vec<f32>; 2]),
}

impl PairCosts {
    pub fn new(pairwise: &Pairwise, count: usize) -> Result<Self> {
        Ok(match pairwise.form() {
            Form::Curve(curve) if curve.at(1) == curve.at(count - 1) => Self::Potts(curve.at(1) as f32),
            Form::Curve(curve) => Self::Curve(f32::jumps(curve)?),
            Form::Vectors(curve, vectors) => {
                let components =
                    vectors.columns().into_iter().map(|axis| axis.iter().map(|&v| v.into()).collect());
                Self::Vectors(f32::jumps(curve)?, components.collect())
            }
            Form::Table(table) => {
                let padded = count.next_multiple_of(PADDING);
                require_memory(8 * count * padded)?;
                let entries = || (0..count).flat_map(|row| (0..padded).map(move |column| (row, column)));
                Self::Table([table.view(), table.t()].map(|table| {
                    entries().map(|at| table.get(at).map_or(0.0, |&cost| cost as f32)).collect()
                }))
            }
        })
    }

    /// For two labels: how much more an edge of weight 1 makes label 1 cost than label 0, given each label of the
    /// neighbour.
    pub fn excess_of_one(&self, neighbour_is_first: bool) -> [f32; 2] {
        let simd = Fallback::new();
        let mut costs = [f32x4::splat(simd, 0.0); 2];
        self.add::<Fallback>(
            &mut costs,
            f32x4::from_slice(simd, &[0.0, 1.0, 0.0, 0.0]),
            f32x4::splat(simd, 1.0),
            neighbour_is_first,
        );
        [0, 1].map(|lane| costs[1][lane] - costs[0][lane])
    }

    /// Adds the edge to a neighbour with these `labels` to the cost of each of a pixel's own.
    #[inline(always)]
    pub fn add<S: Simd>(
        &self,
        costs: &mut [S::f32s],
        labels: S::f32s,
        weight: S::f32s,
        neighbour_is_first: bool,
    ) {
        let (simd, lanes) = (labels.token(), S::f32s::LEN);
        let zero = S::f32s::splat(simd, 0.0);
        let mut own = zero;
        match self {
            Self::Potts(cost) => {
                let change = weight * *cost;
                for cost in costs {
                    *cost = labels.simd_eq(own).select(*cost, *cost + change);
                    own += 1.0;
                }
            }
            Self::Curve(jumps) => {
                for cost in costs {
                    *cost += weight * f32::jump::<S>(jumps, own, labels);
                    own += 1.0;
                }
            }
            Self::Vectors([free, linear, quadratic, cap], components) => {
                let theirs: Vec<S::f32s> = components
                    .iter()
                    .map(|axis| S::f32s::from_fn(simd, |lane| axis[labels[lane] as usize]))
                    .collect();
                for (label, cost) in costs.iter_mut().enumerate() {
                    let (mut length, mut squared) = (zero, zero);
                    for (axis, &theirs) in components.iter().zip(&theirs) {
                        let step = theirs - axis[label];
                        (length, squared) = (length + step.abs(), squared + step * step);
                    }
                    let pair = (length * *linear + squared * *quadratic).min(*cap);
                    *cost = length.simd_gt(*free).select(*cost + weight * pair, *cost);
                }
            }
            Self::Table(tables) => {
                let (table, padded) =
                    (&tables[usize::from(!neighbour_is_first)], costs.len().next_multiple_of(PADDING));
                let (rows, mut square) = (labels.to_int::<S::u32s>(), [0.0; PADDING * PADDING]);
                let square = &mut square[..lanes * lanes];
                for (part, costs) in costs.chunks_mut(lanes).enumerate() {
                    for (&row, out) in rows.as_slice().iter().zip(square.chunks_exact_mut(lanes)) {
                        out.copy_from_slice(&table[row as usize * padded + part * lanes..][..lanes]);
                    }
                    transpose::<S, S::f32s>(simd, square);
                    for (label, cost) in costs.iter_mut().enumerate() {
                        *cost += weight * load::<S, S::f32s>(simd, square, label * lanes);
                    }
                }
            }
        }
    }
}

/// Each lane's lowest cost, and the first label that has it.
#[inline(always)]
pub(super) fn cheapest<S: Simd>(costs: &[S::f32s]) -> (S::f32s, S::f32s) {
    let zero = S::f32s::splat(costs[0].token(), 0.0);
    let (mut lowest, mut best, mut label) = (costs[0], zero, zero);
    for &cost in &costs[1..] {
        label += 1.0;
        best = cost.simd_lt(lowest).select(label, best);
        lowest = lowest.min(cost);
    }
    (lowest, best)
}
