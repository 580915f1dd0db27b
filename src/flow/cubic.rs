//! Sampling an image or volume between its pixels, by cubic convolution.

use fearless_simd::prelude::*;
use ndarray::ArrayView4;

use super::field::{Enlarger, filter};
use crate::error::{Result, ensure};
use crate::grid::{lane_numbers, load, store};
use crate::image::mirror;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// A sample reads one pixel before its own along each axis, and two after it.
const TAPS: usize = 4;

/// A cubic of Mitchell and Netravali's family.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    /// The factors of d³, d² and 1 for the two nearest taps, at a distance of d,
    near: [f32; 3],
    /// and of d³ and d² for the others, at a distance of 2 - d.
    far: [f32; 2],
    /// Whether the border is mirrored, as it is for a spline's coefficients. Otherwise it repeats.
    mirrors: bool,
}

impl Kernel {
    pub const CATMULL_ROM: Self = Self { near: [1.5, -2.5, 1.0], far: [0.5, -0.5], mirrors: false };
    const B_SPLINE: Self = Self { near: [0.5, -1.0, 2.0 / 3.0], far: [1.0 / 6.0, 0.0], mirrors: true };

    /// The weights of four taps, for a place that is this far `past` the second, and `rest` before the third.
    #[inline(always)]
    pub fn weights<T>(&self, past: T, rest: T, constant: impl Fn(f32) -> T) -> [T; 4]
    where
        T: Copy + std::ops::Mul<Output = T> + std::ops::Add<Output = T>,
    {
        let (Self { near, far, .. }, squares) = (self, [past * past, rest * rest]);
        let (a, b, c, d, e) =
            (constant(near[0]), constant(near[1]), constant(near[2]), constant(far[0]), constant(far[1]));
        [
            (rest * d + e) * squares[1],
            (past * a + b) * squares[0] + c,
            (rest * a + b) * squares[1] + c,
            (past * d + e) * squares[0],
        ]
    }
}

/// A copy of an image or volume with a border, so that no tap is outside.
pub(super) struct Cubic<const RANK: usize> {
    values: Buffer2<f32>,
    pub shape: [usize; RANK],
    kernel: Kernel,
}

/// Where a vector of samples lies.
#[derive(Clone, Copy)]
pub(super) struct Places<S: Simd, const RANK: usize> {
    /// The index of the first tap.
    starts: S::i32s,
    fractions: [S::f32s; RANK],
    /// The others were moved to the border.
    pub is_inside: S::mask32s,
}

impl<const RANK: usize> Cubic<RANK> {
    pub fn new(values: &[f32], shape: [usize; RANK], kernel: Kernel, runtime: &Runtime) -> Result<Self> {
        let (padded, width) = (shape.map(|side| side + TAPS - 1), shape[RANK - 1]);
        let rows: usize = padded[..RANK - 1].iter().product();
        ensure!(
            rows * padded[RANK - 1] <= i32::MAX as usize,
            "second",
            "is too thin for its size: {shape:?}"
        );
        let source = |place: usize, length: usize| {
            if kernel.mirrors {
                mirror(place as isize - 1, length)
            } else {
                place.saturating_sub(1).min(length - 1)
            }
        };
        let values = runtime.build_rows((rows, padded[RANK - 1]), |rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(padded[RANK - 1])) {
                let (mut rest, mut start, mut stride) = (row, 0, width);
                for axis in (0..RANK - 1).rev() {
                    start += source(rest % padded[axis], shape[axis]) * stride;
                    (rest, stride) = (rest / padded[axis], stride * shape[axis]);
                }
                out[1..=width].copy_from_slice(&values[start..][..width]);
                for x in [0, width + 1, width + 2] {
                    out[x] = values[start + source(x, width)];
                }
            }
            Ok(())
        })?;
        Ok(Self { values, shape, kernel })
    }

    /// The cubic spline through the values (Unser 1999), which shifts fine detail far less than Catmull-Rom's.
    pub fn spline(values: &[f32], shape: [usize; RANK], runtime: &Runtime) -> Result<Self> {
        // √3 (√3 - 2)^|k|, with the rest of the series in the outermost taps.
        const TAPS: [f32; 13] = [
            0.000_505_6,
            -0.002_392_3,
            0.008_928_3,
            -0.033_321,
            0.124_355_7,
            -0.464_101_6,
            1.732_050_8,
            -0.464_101_6,
            0.124_355_7,
            -0.033_321,
            0.008_928_3,
            -0.002_392_3,
            0.000_505_6,
        ];
        let (height, width) = (shape[RANK - 2], shape[RANK - 1]);
        let values = ArrayView4::from_shape((values.len() / (height * width), height, width, 1), values);
        let values = values.expect("they have that shape");
        // Gaps would spread as far as the taps. Whatever fills them, the spline passes through the other values.
        let has_gaps = values.fold(false, |any, value| any | value.is_nan());
        let filled = has_gaps
            .then(|| runtime.map(values, |value| if value.is_nan() { 128.0 } else { value }))
            .transpose()?;
        let mut coefficients =
            filter(filled.as_ref().map_or(values.view(), |filled| filled.view()), [&TAPS; 3], runtime)?;
        if has_gaps {
            coefficients
                .view_mut()
                .zip_mut_with(&values, |out, &value| *out = if value.is_nan() { value } else { *out });
        }
        Self::new(coefficients.as_slice(), shape, Kernel::B_SPLINE, runtime)
    }

    /// The places that lie `steps` from some `pixels`. Both are in the order of the array's axes.
    ///
    /// Locating a whole row before sampling it keeps the processor from waiting for each address.
    #[inline(always)]
    pub fn locate<S: Simd>(
        &self,
        simd: S,
        pixels: [S::i32s; RANK],
        steps: [S::f32s; RANK],
    ) -> Places<S, RANK> {
        let (mut starts, mut fractions) = (S::i32s::splat(simd, 0), steps);
        let mut is_inside = starts.simd_eq(0);
        for axis in 0..RANK {
            // Steps are split before they are added to places, which would round them.
            let to_start = (-pixels[axis]).to_float::<S::f32s>();
            let to_end = (-pixels[axis] + (self.shape[axis] - 1) as i32).to_float::<S::f32s>();
            let step = steps[axis].simd_gt(to_start).select(steps[axis], to_start).min(to_end);
            let whole = step.floor();
            is_inside &= step.simd_eq(steps[axis]);
            fractions[axis] = step - whole;
            starts = starts * (self.shape[axis] + TAPS - 1) as i32 + pixels[axis] + whole.to_int::<S::i32s>();
        }
        Places { starts, fractions, is_inside }
    }

    #[inline(always)]
    pub fn sample<S: Simd>(&self, simd: S, places: &Places<S, RANK>) -> S::f32s {
        let (values, zero) = (self.values.as_slice(), S::f32s::splat(simd, 0.0));
        let mut weights = [[zero; TAPS]; RANK];
        for (weights, &past) in weights.iter_mut().zip(&places.fractions) {
            *weights = self.kernel.weights(
                past,
                -past + 1.0,
                #[inline(always)]
                |value| S::f32s::splat(simd, value),
            );
        }
        let width = self.shape[RANK - 1] + TAPS - 1;
        let area = width * (self.shape[RANK - 2] + TAPS - 1);
        let last = if RANK == 2 { 3 * width } else { 3 * area + 3 * width };
        let highest = values.len() - last - TAPS;

        let (lanes, first) = (S::f32s::LEN, highest.min(places.starts[0] as u32 as usize));
        // Each is the sum over planes and rows of one column of taps.
        let mut columns = [zero; TAPS];
        if (places.starts - lane_numbers(simd)).simd_eq(first as i32).all_true() {
            // Where the flow is smooth, neighbouring pixels mostly read neighbouring taps.
            let patch = &values[first..first + last + TAPS + lanes - 1];
            for (tap, column) in columns.iter_mut().enumerate() {
                *column = blend::<S, RANK>(
                    #[inline(always)]
                    |plane, row| load(simd, patch, plane * area + row * width + tap),
                    #[inline(always)]
                    |axis, tap| weights[axis][tap],
                );
            }
        } else {
            // Otherwise each group of four lanes reads a row of one pixel's taps.
            let groups = lanes / TAPS;
            let blends = four(
                #[inline(always)]
                |part| {
                    let mut patches = [values; 4];
                    for (group, patch) in patches[..groups].iter_mut().enumerate() {
                        let start = highest.min(places.starts[part * groups + group] as u32 as usize);
                        *patch = &values[start..start + last + TAPS];
                    }
                    blend::<S, RANK>(
                        #[inline(always)]
                        |plane, row| {
                            let (mut taps, offset) = ([0.0; 4 * TAPS], plane * area + row * width);
                            for group in 0..groups {
                                taps[group * TAPS..][..TAPS]
                                    .copy_from_slice(&patches[group][offset..offset + TAPS]);
                            }
                            load(simd, &taps, 0)
                        },
                        #[inline(always)]
                        |axis, tap| {
                            S::f32s::from_fn(
                                simd,
                                #[inline(always)]
                                |lane| weights[axis][tap][part * groups + lane / TAPS],
                            )
                        },
                    )
                },
            );
            let ((a, b), (c, d)) = (blends[0].deinterleave(blends[1]), blends[2].deinterleave(blends[3]));
            ((columns[0], columns[2]), (columns[1], columns[3])) = (a.deinterleave(c), b.deinterleave(d));
        }
        let across = weights[RANK - 1];
        columns[0] * across[0] + columns[1] * across[1] + (columns[2] * across[2] + columns[3] * across[3])
    }

    /// The rows of the image where a flow leads, and NaN where that is outside.
    ///
    /// The flow has `(u, v)` or `(u, v, w)` for each `cell` of pixels.
    pub fn warp(&self, flow: ArrayView4<f32>, cell: [usize; 3], runtime: &Runtime) -> Result<Buffer2<f32>> {
        let mut shape = [1; 3];
        shape[3 - RANK..].copy_from_slice(&self.shape);
        runtime.build_rows((shape[0] * shape[1], shape[2]), |rows, out| {
            let (mut flow, mut vectors) =
                (Enlarger::new(flow, (cell, shape), [1.0; RANK]), vec![[0.0; RANK]; shape[2]]);
            dispatch!(runtime.simd(), simd => {
                let mut places = Vec::new();
                for (row, out) in rows.zip(out.chunks_exact_mut(shape[2])) {
                    flow.row(row, vectors.as_flattened_mut());
                    self.warp_row(simd, (row, &vectors), &mut places, out);
                }
            });
            Ok(())
        })
    }

    #[inline(always)]
    fn warp_row<S: Simd>(
        &self,
        simd: S,
        (row, vectors): (usize, &[[f32; RANK]]),
        places: &mut Vec<Places<S, RANK>>,
        out: &mut [f32],
    ) {
        let (lanes, height) = (S::f32s::LEN, self.shape[RANK - 2]);
        let mut pixels = [S::i32s::splat(simd, (row / height) as i32); RANK];
        pixels[RANK - 2] = S::i32s::splat(simd, (row % height) as i32);
        places.clear();
        for x in (0..out.len()).step_by(lanes) {
            let (mut steps, mut tail) = ([S::f32s::splat(simd, 0.0); RANK], [[0.0; RANK]; 16]);
            let vectors = vectors.get(x..x + lanes).unwrap_or_else(|| {
                tail[..vectors.len() - x].copy_from_slice(&vectors[x..]);
                &tail[..lanes]
            });
            for (axis, step) in steps.iter_mut().rev().enumerate() {
                *step = S::f32s::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| vectors[lane][axis],
                );
            }
            pixels[RANK - 1] = lane_numbers(simd) + x as i32;
            places.push(self.locate(simd, pixels, steps));
        }
        for (x, places) in (0..).step_by(lanes).zip(&*places) {
            store(places.is_inside.select(self.sample(simd, places), S::f32s::splat(simd, f32::NAN)), out, x);
        }
    }
}

/// The sum of `taps(plane, row)`, each times its `weight(axis, tap)` along the axes before the last.
#[inline(always)]
fn blend<S: Simd, const RANK: usize>(
    taps: impl Fn(usize, usize) -> S::f32s,
    weight: impl Fn(usize, usize) -> S::f32s,
) -> S::f32s {
    if RANK == 2 {
        return dot::<S>(
            #[inline(always)]
            |row| taps(0, row) * weight(0, row),
        );
    }
    dot::<S>(
        #[inline(always)]
        |plane| {
            dot::<S>(
                #[inline(always)]
                |row| taps(plane, row) * weight(1, row),
            ) * weight(0, plane)
        },
    )
}

/// Unlike a loop, it is sure to be unrolled.
#[inline(always)]
fn four<T>(value: impl Fn(usize) -> T) -> [T; 4] {
    [value(0), value(1), value(2), value(3)]
}

#[inline(always)]
fn dot<S: Simd>(term: impl Fn(usize) -> S::f32s) -> S::f32s {
    term(0) + term(1) + (term(2) + term(3))
}
