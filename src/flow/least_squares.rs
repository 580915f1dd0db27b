//! Smooth flow of either rank, by Lucas and Kanade's (1981) least squares in Gaussian windows.
//!
//! The pixels' equations are summed in small cells, once for each warp, and all else runs on the cells. Each counts
//! by the inverse of the residual's variance around it, so the fit follows clean data and stays put on the rest.

use fearless_simd::prelude::*;
use ndarray::ArrayView3;

use super::field::{Field, blur, build, cells, grid_of, slope};
use super::tuning::LEAST_SQUARES;
use crate::Result;
use crate::grid::{MAX_LANES, flat, lane_numbers, load, load_or_zero};
use crate::runtime::{Runtime, dispatch};

/// The slopes along x, y and z, the difference between the frames, and 1. Images have no slope along z.
const TERMS: usize = 5;

/// How to fit. Lengths are in cells, and shifts in pixels, of the finest axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    /// The σ of a blur of the flow before each step, or 0.
    pub smoothing: f32,
    /// The σ of the window.
    pub window: f32,
    /// The expected size of a step. Smaller ones trust the data less.
    pub step: f32,
    pub steps: usize,
}

/// Cells of pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cells {
    /// Their pixels along each axis.
    pub size: [usize; 3],
    /// The length of their sides, where that of the finest axis is 1.
    pub sides: [f32; 3],
}

/// Each cell's squared residual, as a quadratic in how far its flow moves.
///
/// Its `N` channels are the products of every two of the `RANK` slopes and the difference, in the order of [`at`].
pub(super) struct Equations<const RANK: usize, const N: usize> {
    products: Field,
    /// The local mean of the pixels that a cell has.
    counts: Field,
    /// The cells' flow at which the second frame was warped.
    pub start: Field,
    cells: Cells,
}

/// Where the product of two terms is in a triangle.
const fn at(a: usize, b: usize) -> usize {
    if a < b { b * (b + 1) / 2 + a } else { a * (a + 1) / 2 + b }
}

impl<const RANK: usize, const N: usize> Equations<RANK, N> {
    /// From the first frame and the warped second, which have NaN where they are unknown.
    ///
    /// Each term loses its local mean, so that a change of brightness is not taken for motion.
    pub fn new(
        frames: [ArrayView3<f32>; 2],
        gain: f32,
        start: Field,
        grid: Cells,
        runtime: &Runtime,
    ) -> Result<Self> {
        const { assert!(N == at(0, RANK + 1)) };
        let (products, sums) = sum_products::<RANK, N>(frames, gain, grid.size, runtime)?;
        let (shape, means) =
            (grid_of(&sums.view()), blur(sums.view(), grid.sigmas(LEAST_SQUARES.local), runtime)?);
        let (products, sums, means) = (cells::<N>(&products), cells::<TERMS>(&sums), cells::<TERMS>(&means));
        let products = build(shape, runtime, |cell| {
            let (mut centred, sums, share) =
                (products[cell], sums[cell], 1.0 / means[cell][RANK + 1].max(1e-6));
            let means = means[cell].map(|sum| sum * share);
            for a in 0..=RANK {
                for b in 0..=a {
                    centred[at(a, b)] +=
                        (sums[RANK + 1] * means[a] - sums[a]) * means[b] - means[a] * sums[b];
                }
            }
            centred
        })?;
        let counts = build(shape, runtime, |cell| [means[cell][RANK + 1]])?;
        Ok(Self { products, counts, start, cells: grid })
    }

    fn shape(&self) -> [usize; 3] {
        grid_of(&self.start.view())
    }

    /// Half the slope of a cell's squared residual at its `flow`, and that squared residual.
    #[inline(always)]
    fn residual(products: &[f32; N], flow: &[f32; RANK], start: &[f32; RANK]) -> ([f32; RANK], f32) {
        let (mut slopes, mut square) = ([0.0; RANK], products[at(RANK, RANK)]);
        for a in 0..RANK {
            slopes[a] = (0..RANK)
                .fold(products[at(a, RANK)], |sum, b| sum + products[at(a, b)] * (flow[b] - start[b]));
            square += (slopes[a] + products[at(a, RANK)]) * (flow[a] - start[a]);
        }
        (slopes, square.max(0.0))
    }

    /// Each cell's sum of squared residuals at this flow.
    pub fn squares(&self, flow: &Field, runtime: &Runtime) -> Result<Field> {
        let (products, flow, start) = (cells(&self.products), cells(flow), cells(&self.start));
        build(self.shape(), runtime, |cell| [Self::residual(&products[cell], &flow[cell], &start[cell]).1])
    }

    /// The inverse of the residual's variance around each cell.
    pub fn weights(&self, flow: &Field, runtime: &Runtime) -> Result<Field> {
        let squares =
            blur(self.squares(flow, runtime)?.view(), self.cells.sigmas(LEAST_SQUARES.local), runtime)?;
        let (squares, counts) = (squares.as_slice(), self.counts.as_slice());
        build(self.shape(), runtime, |cell| {
            [1.0 / (squares[cell] / counts[cell].max(1e-6) + LEAST_SQUARES.least_variance)]
        })
    }

    /// What tells whether each cell's `flow` is right: the mean squares of the residual and of the frames' slope,
    /// that slope where it is least, and how much the flow differs from that around it and from the start.
    pub fn clues(&self, flow: &Field, runtime: &Runtime) -> Result<Field> {
        let sigmas = self.cells.sigmas(1.0);
        let [tensors, squares, smoothed] = [&self.products, &self.squares(flow, runtime)?, flow]
            .map(|field| blur(field.view(), sigmas, runtime));
        let (tensors, squares, smoothed) = (tensors?, squares?, smoothed?);
        let (tensors, squares, smoothed) =
            (cells::<N>(&tensors), squares.as_slice(), cells::<RANK>(&smoothed));
        let (flow, start, counts) = (cells::<RANK>(flow), cells::<RANK>(&self.start), self.counts.as_slice());
        build(self.shape(), runtime, |cell| {
            let share = 1.0 / counts[cell].max(1.0);
            let tensor = tensors[cell].map(|sum| sum * share);
            // An axis of one voxel has no slope, and nothing to get wrong.
            let axes = (0..RANK).filter(|&a| self.shape()[2 - a] > 1);
            let spread = |a: usize| {
                solve_symmetric::<RANK>(&tensor, [1e-4; RANK], std::array::from_fn(|b| f32::from(a == b)))[a]
                    .abs()
            };
            let distance = |other: &[f32; RANK]| (0..RANK).map(|a| (flow[cell][a] - other[a]).abs()).sum();
            let slope = (0..RANK).map(|a| tensor[at(a, a)].abs()).sum();
            let firmness = 1.0 / axes.map(spread).fold(1e-4, |sum, spread| sum + spread);
            [squares[cell] * share, slope, firmness, distance(&smoothed[cell]), distance(&start[cell])]
        })
    }

    /// A flow that fits better than `flow`.
    pub fn solve(&self, flow: &Field, weights: &Field, fit: &Fit, runtime: &Runtime) -> Result<Field> {
        let (products, start, weights) = (cells::<N>(&self.products), cells(&self.start), weights.as_slice());
        let (shape, window) = (self.shape(), self.cells.sigmas(fit.window));
        // The blur takes means, and the prior is weighed against the sum over the window's cells, of which
        // there are 2√π σ along an axis.
        let extent = |axis: usize| (3.5 * window[axis]).clamp(1.0, shape[axis] as f32);
        let count: f32 = (0..3).map(extent).product();
        let finest = (3 - RANK..3).map(|axis| self.cells.pitch(axis)).fold(f32::MAX, f32::min);
        let damping: [f32; RANK] =
            std::array::from_fn(|a| (self.cells.pitch(2 - a) / finest / fit.step).powi(2).min(1e12) / count);
        let tensors = blur(
            build(shape, runtime, |cell| products[cell].map(|sum| sum * weights[cell]))?.view(),
            window,
            runtime,
        )?;
        let tensors = cells::<N>(&tensors);
        let mut best = None;
        for _ in 0..fit.steps {
            let (last, smoothed) = (best.as_ref().unwrap_or(flow), fit.smoothing > 0.0);
            let smoothed =
                smoothed.then(|| blur(last.view(), self.cells.sigmas(fit.smoothing), runtime)).transpose()?;
            let flow = cells::<RANK>(smoothed.as_ref().unwrap_or(last));
            let slopes = build(shape, runtime, |cell| {
                Self::residual(&products[cell], &flow[cell], &start[cell])
                    .0
                    .map(|slope| slope * weights[cell])
            })?;
            let slopes = blur(slopes.view(), window, runtime)?;
            let slopes = cells(&slopes);
            best = Some(build::<RANK>(shape, runtime, |cell| {
                let step = solve_symmetric(&tensors[cell], damping, slopes[cell]);
                std::array::from_fn(|a| flow[cell][a] - step[a].clamp(-2.0, 2.0))
            })?);
        }
        Ok(best.expect("there is a step"))
    }
}

impl Cells {
    /// A length in the finest axis's cells, in those of each axis.
    pub fn sigmas(&self, sigma: f32) -> [f32; 3] {
        self.sides.map(|side| sigma / side)
    }

    /// The distance between pixels.
    fn pitch(&self, axis: usize) -> f32 {
        self.sides[axis] / self.size[axis] as f32
    }
}

/// Gaussian elimination of a positive semi-definite `triangle`, with `damping` added to its diagonal.
#[inline(always)]
fn solve_symmetric<const RANK: usize>(
    triangle: &[f32],
    damping: [f32; RANK],
    mut sides: [f32; RANK],
) -> [f32; RANK] {
    let mut rows: [[f32; RANK]; RANK] = std::array::from_fn(|a| std::array::from_fn(|b| triangle[at(a, b)]));
    let mut inverses = [0.0; RANK];
    for a in 0..RANK {
        // Along a perfect edge, rounding could leave a pivot of either sign.
        inverses[a] = 1.0 / (rows[a][a].max(1e-4 * triangle[at(a, a)].abs()) + damping[a]);
        for b in a + 1..RANK {
            let factor = rows[b][a] * inverses[a];
            (a + 1..RANK).for_each(|c| rows[b][c] -= factor * rows[a][c]);
            sides[b] -= factor * sides[a];
        }
    }
    for a in (0..RANK).rev() {
        sides[a] = (a + 1..RANK).fold(sides[a], |rest, b| rest - rows[a][b] * sides[b]) * inverses[a];
    }
    sides
}

/// Each cell's sums of the products of its pixels' terms, and of the terms themselves.
fn sum_products<const RANK: usize, const N: usize>(
    frames: [ArrayView3<f32>; 2],
    gain: f32,
    cell: [usize; 3],
    runtime: &Runtime,
) -> Result<(Field, Field)> {
    let shape: [usize; 3] = frames[0].dim().into();
    let ([first, second], grid) = (frames.map(flat), [0, 1, 2].map(|axis| shape[axis].div_ceil(cell[axis])));
    let pair = Pair { frames: [&first, &second], shape, gain };
    let (mut products, mut sums) =
        (Field::new((grid[0], grid[1], grid[2], N))?, Field::new((grid[0], grid[1], grid[2], TERMS))?);
    let rows = Runtime::rows_per_task(shape[2]).div_ceil(cell[0] * cell[1]);
    let tasks = products
        .as_mut_slice()
        .chunks_mut(rows * grid[2] * N)
        .zip(sums.as_mut_slice().chunks_mut(rows * grid[2] * TERMS));
    runtime.for_each(tasks.enumerate(), |(task, (products, sums))| {
        let stride = (grid[2] * cell[2]).next_multiple_of(MAX_LANES);
        let (mut columns, mut line) = (vec![0.0; (N + TERMS) * stride], vec![0.0; stride + 4]);
        let outs = products.chunks_exact_mut(grid[2] * N).zip(sums.chunks_exact_mut(grid[2] * TERMS));
        dispatch!(runtime.simd(), simd => for (row, (products, sums)) in (task * rows..).zip(outs) {
            columns.fill(0.0);
            let (front, top) = (row / grid[1] * cell[0], row % grid[1] * cell[1]);
            for z in front..shape[0].min(front + cell[0]) {
                for y in top..shape[1].min(top + cell[1]) {
                    pair.add_row::<_, RANK, N>(simd, [z, y], &mut line, &mut columns);
                }
            }
            let (of_products, of_terms) = columns.split_at(N * stride);
            gather::<N>(of_products, cell[2], products);
            gather::<TERMS>(of_terms, cell[2], sums);
        });
        Ok(())
    })?;
    Ok((products, sums))
}

/// Sums each of `N` rows in runs of `count`, and interleaves them.
#[inline(always)]
fn gather<const N: usize>(rows: &[f32], count: usize, out: &mut [f32]) {
    for (channel, row) in rows.chunks_exact(rows.len() / N).enumerate() {
        let out = out.as_chunks_mut::<N>().0.iter_mut();
        match count {
            2 => out.zip(row.as_chunks().0).for_each(|(out, [a, b])| out[channel] = a + b),
            _ => out.zip(row.chunks_exact(count)).for_each(|(out, run)| out[channel] = run.iter().sum()),
        }
    }
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    frames: [&'a [f32]; 2],
    shape: [usize; 3],
    gain: f32,
}

impl Pair<'_> {
    /// Adds a row's products, and then its terms, to the rows of `columns`. `line` is scratch.
    #[inline(always)]
    fn add_row<S: Simd, const RANK: usize, const N: usize>(
        &self,
        simd: S,
        [z, y]: [usize; 2],
        line: &mut [f32],
        columns: &mut [f32],
    ) {
        let (Self { frames: [first, second], shape: [planes, height, width], gain }, lanes) =
            (*self, S::f32s::LEN);
        let (stride, zero, own) =
            (columns.len() / (N + TERMS), S::f32s::splat(simd, 0.0), (z * height + y) * width);
        for ((sum, first), second) in line[2..].iter_mut().zip(&first[own..own + width]).zip(&second[own..]) {
            *sum = first + second * gain;
        }
        (line[0], line[1], line[width + 2], line[width + 3]) =
            (line[2], line[2], line[width + 1], line[width + 1]);
        let near = |place: usize, length: usize| {
            [-2, -1, 1, 2].map(|step| place.saturating_add_signed(step).min(length - 1))
        };
        let starts = [
            near(y, height).map(|y| (z * height + y) * width),
            near(z, planes).map(|z| (z * height + y) * width),
        ];
        for x in (0..width).step_by(lanes) {
            let mut terms = [zero + 1.0; TERMS];
            terms[RANK] = load_or_zero::<S, S::f32s>(simd, second, own + x) * gain
                - load_or_zero::<S, S::f32s>(simd, first, own + x);
            let mut check = terms[RANK];
            for axis in 0..RANK {
                let mut sums = [zero; 4];
                for (tap, sum) in sums.iter_mut().enumerate() {
                    *sum = if axis == 0 {
                        load(simd, line, x + [0, 1, 3, 4][tap])
                    } else {
                        let start = starts[axis - 1][tap] + x;
                        load_or_zero::<S, S::f32s>(simd, first, start)
                            + load_or_zero::<S, S::f32s>(simd, second, start) * gain
                    };
                }
                terms[axis] = slope::<S>(sums) * 0.5;
                check += terms[axis];
            }
            let is_known = check.abs().simd_lt(1e9) & lane_numbers(simd).simd_lt((width - x) as i32);
            for a in 0..RANK + 2 {
                terms[a] = is_known.select(terms[a], zero);
                add(simd, terms[a], &mut columns[(N + a) * stride + x..]);
            }
            for a in 0..=RANK {
                for b in 0..=a {
                    add(simd, terms[a] * terms[b], &mut columns[at(a, b) * stride + x..]);
                }
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, values: S::f32s, sums: &mut [f32]) {
    (load::<S, S::f32s>(simd, sums, 0) + values).store_slice(&mut sums[..S::f32s::LEN]);
}
