//! Averaging noise away within surfaces, whatever their slant.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::Result;
use crate::grid::{Around, Padded, store};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// How far the neighbours lie on either side.
const STEPS: [isize; 3] = [2, 4, 6];
/// Neighbours that differ by this, and by one more for each step, lie on two sides of an edge.
const STEEPEST: f32 = 4.0;

/// Averages each disparity with the opposite pairs of neighbours whose mean is near it, along rows and then columns.
///
/// A plane is left as it is. Pairs count less the more they bend, and not at all from `bend` pixels on.
pub fn smooth_surfaces(disparity: ArrayView2<f32>, bend: f32, runtime: &Runtime) -> Result<Buffer2<f32>> {
    let along = |disparity: ArrayView2<f32>, direction: (isize, isize)| {
        runtime.build_rows(disparity.dim(), |rows, out| {
            let padded = Padded::new(disparity, rows.clone(), STEPS[STEPS.len() - 1] as usize)?;
            dispatch!(runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(disparity.ncols())) {
                smooth_row(simd, padded.around(y), direction, bend, out);
            });
            Ok(())
        })
    };
    along(along(disparity, (0, 1))?.view(), (1, 0))
}

#[inline(always)]
fn smooth_row<S: Simd>(
    simd: S,
    around: Around<f32>,
    (down, right): (isize, isize),
    bend: f32,
    out: &mut [f32],
) {
    let zero = S::f32s::splat(simd, 0.0);
    for x in (0..out.len()).step_by(S::f32s::LEN) {
        let own: S::f32s = around.at(simd, x, 0, 0);
        let (mut sum, mut total) = (zero, zero + 1.0);
        for step in STEPS {
            let before: S::f32s = around.at(simd, x, -step * down, -step * right);
            let after: S::f32s = around.at(simd, x, step * down, step * right);
            let change = (before + after) * 0.5 - own;
            let weight = (change * change * -(2.0 / (bend * bend)) + 2.0).max(0.0);
            let weight = (before - after).abs().simd_lt(STEEPEST + step as f32).select(weight, zero);
            (sum, total) = (sum + weight * change, total + weight);
        }
        store(own + sum / total, out, x);
    }
}
