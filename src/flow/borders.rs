//! Sharp motion borders, by the weighted median of Sun et al. (2010).

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, Axis};

use super::cubic::Cubic;
use super::tuning::BORDERS;
use crate::Result;
use crate::grid::{Around, Padded, exp_minus, store};
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

/// The median is over a square of this many taps a side.
const SIDE: usize = 5;
const REACH: isize = SIDE as isize / 2 * BORDERS.stride;
/// The most that either sign of occlusion costs a pixel, so that some pixel always has a say.
const MOST_DOUBT: f32 = 8.0;

/// Where the flow bends sharply, takes the median of the pixels around that look alike and are not occluded.
pub(super) fn sharpen(
    first: ArrayView2<f32>,
    (second, gain): (&Cubic<2>, f32),
    flow: ArrayView3<f32>,
    runtime: &Runtime,
) -> Result<Buffer3<f32>> {
    let ((height, width), moved) = (first.dim(), second.warp(flow.insert_axis(Axis(0)), [1; 3], runtime)?);
    let vectors = flow.to_slice().expect("it is contiguous").as_chunks::<2>().0;
    let component = |axis: usize| {
        runtime.build_rows((height, width), |rows, out: &mut [f32]| {
            out.iter_mut().zip(&vectors[rows.start * width..]).for_each(|(out, vector)| *out = vector[axis]);
            Ok(())
        })
    };
    let (us, vs) = (component(0)?, component(1)?);
    let padded = |last: &Buffer2<f32>, rows: &std::ops::Range<usize>, radius: usize| -> Result<_> {
        let [a, b, c, d] = [us.view(), vs.view(), first.view(), last.view()]
            .map(|plane| Padded::new(plane, rows.clone(), radius));
        Ok([a?, b?, c?, d?])
    };
    let doubts = runtime.build_rows((height, width), |rows, out| {
        let planes = padded(&moved, &rows, 1)?;
        dispatch!(runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
            doubt(simd, planes.each_ref().map(|plane| plane.around(y)), gain, out);
        });
        Ok(())
    })?;
    runtime.build_rows((height, width, 2), |rows, out| {
        let planes = padded(&doubts, &rows, REACH as usize)?;
        dispatch!(runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(2 * width)) {
            medians(simd, planes.each_ref().map(|plane| plane.around(y)), out);
        });
        Ok(())
    })
}

#[inline(always)]
fn at<S: Simd>(simd: S, plane: Around<f32>, x: usize, (down, right): (isize, isize)) -> S::f32s {
    plane.at(simd, x, down, right)
}

/// How occluded a row's pixels look: they differ from their match, or the flow converges there.
#[inline(always)]
fn doubt<S: Simd>(simd: S, [us, vs, own, moved]: [Around<f32>; 4], gain: f32, out: &mut [f32]) {
    const CROSS: [(isize, isize); 5] = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)];
    let zero = S::f32s::splat(simd, 0.0);
    for x in (0..out.len()).step_by(S::f32s::LEN) {
        let [_, right, left, down, up] = CROSS;
        let convergence = (at(simd, us, x, left) - at(simd, us, x, right)
            + (at(simd, vs, x, up) - at(simd, vs, x, down)))
            * 0.5;
        let mut miss = zero;
        for step in CROSS {
            miss += (at(simd, moved, x, step) * gain - at(simd, own, x, step)).abs();
        }
        let miss = miss.simd_gt(zero).select(miss, zero) * (1.0 / (CROSS.len() as f32 * BORDERS.residual));
        store(
            miss.min(MOST_DOUBT) + (convergence.max(0.0) * (1.0 / BORDERS.convergence)).min(MOST_DOUBT),
            out,
            x,
        );
    }
}

#[inline(always)]
fn tap(index: usize) -> (isize, isize) {
    ((index / SIDE) as isize * BORDERS.stride - REACH, (index % SIDE) as isize * BORDERS.stride - REACH)
}

#[inline(always)]
fn medians<S: Simd>(simd: S, [us, vs, grey, doubts]: [Around<f32>; 4], out: &mut [f32]) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (mut weights, mut values) = ([zero; SIDE * SIDE], [zero; SIDE * SIDE]);
    for x in (0..out.len() / 2).step_by(lanes) {
        let (mut own, mut bend) = ([at(simd, us, x, (0, 0)), at(simd, vs, x, (0, 0))], zero);
        for (plane, own) in [(us, own[0]), (vs, own[1])] {
            for (down, right) in [(0, REACH), (REACH, 0)] {
                bend = bend.max(
                    (at(simd, plane, x, (down, right)) + at(simd, plane, x, (-down, -right)) - own * 2.0)
                        .abs(),
                );
            }
        }
        let is_border = bend.simd_gt(BORDERS.least_bend);
        if is_border.any_true() {
            let centre = at(simd, grey, x, (0, 0));
            for (index, weight) in weights.iter_mut().enumerate() {
                let unlike = (at(simd, grey, x, tap(index)) - centre).abs() * (1.0 / BORDERS.grey);
                // A masked pixel has no say.
                let cost = unlike.simd_ge(zero).select(unlike, zero + f32::MAX);
                *weight = exp_minus::<S>(cost + at(simd, doubts, x, tap(index)));
            }
            for (plane, own) in [us, vs].into_iter().zip(&mut own) {
                for (index, value) in values.iter_mut().enumerate() {
                    *value = at(simd, plane, x, tap(index));
                }
                *own = is_border.select(median::<S>(&values, &weights, *own), *own);
            }
        }
        let (first, second) = own[0].interleave(own[1]);
        store(first, out, 2 * x);
        store(second, out, 2 * x + lanes);
    }
}

/// Closes in on the weighted median by bisection, and takes the mean of what is left, or `own` if that is nothing.
#[inline(always)]
fn median<S: Simd>(
    values: &[S::f32s; SIDE * SIDE],
    weights: &[S::f32s; SIDE * SIDE],
    own: S::f32s,
) -> S::f32s {
    let zero = S::f32s::splat(own.token(), 0.0);
    let (mut low, mut high, mut total) = (own, own, zero);
    for index in 0..SIDE * SIDE {
        (low, high, total) = (low.min(values[index]), high.max(values[index]), total + weights[index]);
    }
    for _ in 0..BORDERS.bisections {
        let (middle, mut below) = ((low + high) * 0.5, [zero; SIDE]);
        for index in 0..SIDE * SIDE {
            below[index % SIDE] += values[index].simd_lt(middle).select(weights[index], zero);
        }
        let is_lower = ((below[0] + below[1] + (below[2] + below[3]) + below[4]) * 2.0).simd_gt(total);
        (low, high) = (is_lower.select(low, middle), is_lower.select(middle, high));
    }
    let (mut sum, mut mass) = (zero, zero);
    for index in 0..SIDE * SIDE {
        let weight = (values[index].simd_ge(low) & values[index].simd_le(high)).select(weights[index], zero);
        (sum, mass) = (sum + weight * values[index], mass + weight);
    }
    mass.simd_gt(zero).select(sum / mass, own)
}
