//! Sampling an image between its pixels, by Catmull-Rom interpolation.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::grid::{Rows, load};

pub(super) struct Cubic<'a> {
    image: Rows<'a, f32>,
    height: usize,
    width: usize,
}

impl<'a> Cubic<'a> {
    pub fn new(image: ArrayView2<'a, f32>) -> Self {
        Self { height: image.nrows(), width: image.ncols(), image: Rows::new(image) }
    }

    /// The values where `flow` takes the pixels from `(y, left)` on, and in `seen` 1 where that is in the frame.
    ///
    /// The border repeats. `out` holds whole vectors.
    #[inline(always)]
    pub fn sample<S: Simd>(
        &self,
        simd: S,
        (y, left): (usize, isize),
        flow: [&[f32]; 2],
        out: &mut [f32],
        seen: &mut [f32],
    ) {
        let (lanes, zero, steps) =
            (S::f32s::LEN, S::f32s::splat(simd, 0.0), S::f32s::from_fn(simd, |lane| lane as f32));
        for (at, out) in (0..).step_by(lanes).zip(out.chunks_exact_mut(lanes)) {
            let wanted = [
                steps + (left + at as isize) as f32 + load::<S, S::f32s>(simd, flow[0], at),
                load::<S, S::f32s>(simd, flow[1], at) + y as f32,
            ];
            let ((x, xs, across), (y, ys, down)) =
                (taps::<S>(wanted[0], self.width), taps::<S>(wanted[1], self.height));
            (x.simd_eq(wanted[0]) & y.simd_eq(wanted[1]))
                .select(zero + 1.0, zero)
                .store_slice(&mut seen[at..at + lanes]);

            // Smooth flow mostly keeps a vector's pixels side by side. Both ways give the same bits.
            let is_run = (xs.simd_eq(steps.to_int::<S::i32s>() + xs[0]) & ys.simd_eq(ys[0])).all_true();
            let mut columns = [zero; 4];
            if let Some(patch) = self.patch(ys[0], xs[0], lanes + 3).filter(|_| is_run) {
                for (tap, column) in columns.iter_mut().enumerate() {
                    for (row, &weight) in down.iter().enumerate() {
                        *column += load::<S, S::f32s>(simd, patch, row * self.width + tap) * weight;
                    }
                }
            } else {
                let (mut blends, xs, ys) = ([0.0; 64], xs.to_array(), ys.to_array());
                let down = [down[0].to_array(), down[1].to_array(), down[2].to_array(), down[3].to_array()];
                for (lane, out) in blends.chunks_exact_mut(4).take(lanes).enumerate() {
                    let weights = [
                        down[0].as_ref()[lane],
                        down[1].as_ref()[lane],
                        down[2].as_ref()[lane],
                        down[3].as_ref()[lane],
                    ];
                    self.blend_rows(simd, ys.as_ref()[lane], xs.as_ref()[lane], weights).store_slice(out);
                }
                let (a, b) = load::<S, S::f32s>(simd, &blends, 0)
                    .deinterleave(load::<S, S::f32s>(simd, &blends, lanes));
                let (c, d) = load::<S, S::f32s>(simd, &blends, 2 * lanes).deinterleave(load::<S, S::f32s>(
                    simd,
                    &blends,
                    3 * lanes,
                ));
                ((columns[0], columns[2]), (columns[1], columns[3])) = (a.deinterleave(c), b.deinterleave(d));
            }
            (columns[0] * across[0]
                + columns[1] * across[1]
                + (columns[2] * across[2] + columns[3] * across[3]))
                .store_slice(out);
        }
    }

    /// Four rows of `length` pixels from `(y, x)` and what lies between them, if they are all inside.
    #[inline(always)]
    fn patch(&self, y: i32, x: i32, length: usize) -> Option<&[f32]> {
        let (y, x) =
            (usize::try_from(y).ok()?, usize::try_from(x).ok().filter(|x| x + length <= self.width)?);
        self.image.onwards(y).get(x..x + 3 * self.width + length)
    }

    #[inline(always)]
    fn blend_rows<S: Simd>(&self, simd: S, y: i32, x: i32, weights: [f32; 4]) -> f32x4<S> {
        let mut sum = f32x4::splat(simd, 0.0);
        if let Some(patch) = self.patch(y, x, 4) {
            for (row, weight) in weights.into_iter().enumerate() {
                sum += load::<S, f32x4<S>>(simd, patch, row * self.width) * weight;
            }
        } else {
            for (row, weight) in (y..).zip(weights) {
                let row = self.image.row((row.max(0) as usize).min(self.height - 1));
                sum +=
                    f32x4::from_fn(simd, |lane| row[((x + lane as i32).max(0) as usize).min(self.width - 1)])
                        * weight;
            }
        }
        sum
    }
}

/// The nearest place in the frame, its first of four taps, and their weights.
#[inline(always)]
fn taps<S: Simd>(wanted: S::f32s, length: usize) -> (S::f32s, S::i32s, [S::f32s; 4]) {
    let place =
        wanted.simd_gt(0.0).select(wanted, S::f32s::splat(wanted.token(), 0.0)).min((length - 1) as f32);
    let whole: S::i32s = place.to_int();
    let past = place - whole.to_float::<S::f32s>();
    let rest = -past + 1.0;
    let near = [(past * 1.5 - 2.5) * past * past + 1.0, (rest * 1.5 - 2.5) * rest * rest + 1.0];
    (place, whole - 1, [past * rest * rest * -0.5, near[0], near[1], past * past * rest * -0.5])
}
