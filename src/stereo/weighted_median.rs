//! A weighted median filter with bilateral weights, which moves depth edges onto the image's.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, Axis};

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Around, Padded, store};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// The window takes every second pixel, up to this far away.
const RADIUS: usize = 6;
const WINDOW: usize = (RADIUS + 1) * (RADIUS + 1);
/// A neighbour has no say from this difference on, over the three channels. The weights' sum fits 16 bits.
const UNLIKE: u8 = 60;

/// The median of the disparities around each pixel, each weighed by how like its `(3, rows, columns)` colour is.
pub fn weighted_median(
    disparity: ArrayView2<i16>,
    colours: ArrayView3<u8>,
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
    ensure_not_empty("disparity", disparity.shape())?;
    let (height, width) = disparity.dim();
    ensure_shape("colours", colours.shape(), &[3, height, width])?;
    runtime.build_rows((height, width), |rows, out| {
        let plane = |channel| Padded::new(colours.index_axis(Axis(0), channel), rows.clone(), RADIUS);
        let (planes, padded) = ([plane(0)?, plane(1)?, plane(2)?], Padded::new(disparity, rows.clone(), RADIUS)?);
        dispatch!(runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
            filter_row(simd, padded.around(y), [planes[0].around(y), planes[1].around(y), planes[2].around(y)], out);
        });
        Ok(())
    })
}

#[inline(always)]
fn offset(index: usize) -> (isize, isize) {
    let step = |place: usize| 2 * place as isize - RADIUS as isize;
    (step(index / (RADIUS + 1)), step(index % (RADIUS + 1)))
}

#[inline(always)]
fn filter_row<S: Simd>(simd: S, disparity: Around<i16>, colours: [Around<u8>; 3], out: &mut [i16]) {
    let zero = S::i16s::splat(simd, 0);
    let (mut weights, mut values) = ([[zero; WINDOW]; 2], [zero; WINDOW]);
    for x in (0..out.len()).step_by(S::u8s::LEN) {
        let [lows, highs] = &mut weights;
        for (index, weights) in lows.iter_mut().zip(highs).enumerate() {
            let ((down, right), mut likeness) = (offset(index), S::u8s::splat(simd, UNLIKE));
            for plane in colours {
                let (own, other): (S::u8s, S::u8s) =
                    (plane.at(simd, x, 0, 0), plane.at(simd, x, down, right));
                likeness = likeness.saturating_sub(own.max(other) - own.min(other));
            }
            let (low, high) = likeness.widen();
            (*weights.0, *weights.1) = (((low * low) >> 3).bitcast(), ((high * high) >> 3).bitcast());
        }
        for (x, weights) in [x, x + S::i16s::LEN].into_iter().zip(&weights) {
            for (index, value) in values.iter_mut().enumerate() {
                *value = disparity.at(simd, x, offset(index).0, offset(index).1);
            }
            store(median_of(simd, &values, weights), out, x);
        }
    }
}

/// By bisection, which on a smooth surface ends after a step or two.
#[inline(always)]
fn median_of<S: Simd>(simd: S, values: &[S::i16s], weights: &[S::i16s]) -> S::i16s {
    let (mut low, mut high, mut total) = (values[0], values[0], S::i16s::splat(simd, 0));
    for (&value, &weight) in values.iter().zip(weights) {
        (low, high, total) = (low.min(value), high.max(value), total + weight);
    }
    while low.simd_lt(high).any_true() {
        let (middle, mut below) = ((low & high) + ((low ^ high) >> 1), S::i16s::splat(simd, 0));
        for (&value, &weight) in values.iter().zip(weights) {
            below = value.simd_le(middle).select(below + weight, below);
        }
        let is_enough = below.simd_ge(total - below);
        (low, high) = (is_enough.select(low, middle + 1), is_enough.select(middle, high));
    }
    low
}
