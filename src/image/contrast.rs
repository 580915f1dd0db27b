//! Edges that let labels change where the image does.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, ArrayViewD, IxDyn};

use super::intensity::nearest_byte;
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, Rows, exp_minus, flat, load_or_zero, store};
use crate::model::PerEdge;
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// For each edge, the first of `caps`, or the second if its pixels differ by `threshold` or more.
pub fn contrast_caps(
    image: ArrayView2<u8>,
    threshold: u8,
    caps: (u8, u8),
    runtime: &Runtime,
) -> Result<PerEdge<Buffer2<u8>>> {
    ensure_not_empty("image", image.shape())?;
    let (height, width) = image.dim();
    let image = Rows::new(image);
    let towards = |down: usize, right: usize| {
        runtime.build_rows((height - down, width - right), |rows, out| {
            dispatch!(runtime.simd(), simd => for (index, y) in rows.enumerate() {
                let ends = [image.onwards(y), &image.onwards(y + down)[right..]];
                // A vector may run over into the next row, which is written afterwards.
                cap_row(simd, ends, threshold, caps, width - right, &mut out[index * (width - right)..]);
            });
            Ok(())
        })
    };
    Ok(PerEdge { down: towards(1, 0)?, right: towards(0, 1)? })
}

#[inline(always)]
fn cap_row<S: Simd>(simd: S, ends: [&[u8]; 2], threshold: u8, caps: (u8, u8), width: usize, out: &mut [u8]) {
    let (within, across) = (S::u8s::splat(simd, caps.0), S::u8s::splat(simd, caps.1));
    for x in (0..width).step_by(S::u8s::LEN) {
        let (a, b): (S::u8s, S::u8s) = (load_or_zero(simd, ends[0], x), load_or_zero(simd, ends[1], x));
        store((a.max(b) - a.min(b)).simd_lt(threshold).select(within, across), out, x);
    }
}

/// For each edge, the entry of `caps` at the largest difference in any of the `(channels, rows, columns)` colours.
pub fn graded_caps(
    colours: ArrayView3<f32>,
    caps: &[u8; 256],
    runtime: &Runtime,
) -> Result<PerEdge<Buffer2<u8>>> {
    ensure_not_empty("colours", colours.shape())?;
    let ((channels, height, width), colours) = (colours.dim(), Rows::new(colours));
    let towards = |down: usize, right: usize| {
        runtime.build_rows((height - down, width - right), |rows, out: &mut [u8]| {
            out.fill(0);
            dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width - right)) {
                for near in (0..channels).map(|channel| &colours.row(channel)[y * width..]) {
                    for ((step, a), b) in out.iter_mut().zip(near).zip(&near[down * width + right..]) {
                        *step = nearest_byte((a - b).abs()).max(*step);
                    }
                }
            });
            out.iter_mut().for_each(|step| *step = caps[usize::from(*step)]);
            Ok(())
        })
    };
    Ok(PerEdge { down: towards(1, 0)?, right: towards(0, 1)? })
}

/// For each of the grid's directions, `exp(-Δ² / (2 × mean Δ²))` on each edge, where Δ is the difference in colour.
///
/// `image` has the grid's axes and then the channels. The mean is the direction's own, over the edges between
/// unmasked pixels, so it follows the image's noise and each axis's resolution.
pub fn contrast_weights(
    image: ArrayViewD<u8>,
    mask: Option<ArrayViewD<bool>>,
    grid: &Grid,
    runtime: &Runtime,
) -> Result<Vec<Buffer<f32, IxDyn>>> {
    contrasts(image, mask, grid, runtime)?.into_iter().map(|contrast| contrast.weights(runtime)).collect()
}

/// The edges of one direction, halfway to their [`contrast_weights`].
#[derive(Debug)]
pub struct Contrast {
    /// Δ² on each edge, and 0 where either end is masked.
    pub squares: Buffer<f32, IxDyn>,
    /// `1 / (2 × mean Δ²)`. A part of an image should get that of the whole.
    pub rate: f32,
}

impl Contrast {
    /// `exp(-rate × Δ²)` on each edge.
    pub fn weights(mut self, runtime: &Runtime) -> Result<Buffer<f32, IxDyn>> {
        runtime.for_each(self.squares.as_mut_slice().chunks_mut(Runtime::rows_per_task(1)), |squares| {
            dispatch!(runtime.simd(), simd => decay(simd, squares, self.rate));
            Ok(())
        })?;
        Ok(self.squares)
    }
}

/// The [`Contrast`] of each of the grid's directions.
pub fn contrasts(
    image: ArrayViewD<u8>,
    mask: Option<ArrayViewD<bool>>,
    grid: &Grid,
    runtime: &Runtime,
) -> Result<Vec<Contrast>> {
    let channels = image.shape().last().copied().unwrap_or(0);
    ensure_not_empty("image", image.shape())?;
    ensure_shape("image", image.shape(), &[grid.shape(), &[channels]].concat())?;
    mask.as_ref().map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), grid.shape()))?;
    let (image, mask, directions) = (flat(image), mask.map(flat), grid.directions());
    let along = |index: usize| {
        let mut squares = Buffer::<f32, IxDyn>::new(grid.edge_shape(index))?;
        let Some(direction) = directions.iter().find(|direction| direction.index == index) else {
            return Ok(Contrast { squares, rate: 0.0 });
        };
        let [_, height, width] = grid.edge_sides(direction.offset);
        let step = Runtime::rows_per_task(width);
        let mut totals = vec![[0; 2]; squares.as_slice().len().div_ceil(step * width)];
        runtime.for_each(squares.as_mut_slice().chunks_mut(step * width).zip(&mut totals).enumerate(), |(task, (out, totals))| {
            dispatch!(runtime.simd(), _ => for (row, out) in (task * step..).zip(out.chunks_exact_mut(width)) {
                let corner = [row / height, row % height, 0];
                let near = grid.pixel([0, 1, 2].map(|axis| corner[axis] + usize::from(direction.offset[axis] < 0))).expect("inside");
                let ends = [near, near + direction.stride];
                let masks = mask.as_ref().map(|mask| ends.map(|end| &mask[end..]));
                let ends = ends.map(|end| &image[end * channels..]);
                match channels {
                    1 => square_steps(ends, 1, masks, out, totals),
                    3 => square_steps(ends, 3, masks, out, totals),
                    _ => square_steps(ends, channels, masks, out, totals),
                }
            });
            Ok(())
        })?;
        let [sum, edges] = [0, 1].map(|part| totals.iter().map(|totals| totals[part]).sum::<u64>() as f64);
        Ok(Contrast { squares, rate: (edges / (2.0 * sum.max(1.0))) as f32 })
    };
    (0..grid.offsets().len()).map(along).collect()
}

/// Writes each edge's squared difference, 0 if it is masked, and adds up those and the edges that are not.
#[inline(always)]
fn square_steps(
    ends: [&[u8]; 2],
    channels: usize,
    masks: Option<[&[bool]; 2]>,
    out: &mut [f32],
    totals: &mut [u64; 2],
) {
    let (mut sum, mut edges) = (0, 0);
    for (x, ((near, far), out)) in
        ends[0].chunks_exact(channels).zip(ends[1].chunks_exact(channels)).zip(out).enumerate()
    {
        let is_used = masks.is_none_or(|[near, far]| near[x] & far[x]);
        let square: u32 =
            near.iter().zip(far).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2)).fold(0, u32::wrapping_add);
        let square = if is_used { square } else { 0 };
        (*out, sum, edges) = (square as f32, sum + u64::from(square), edges + u64::from(is_used));
    }
    *totals = [totals[0] + sum, totals[1] + edges];
}

#[inline(always)]
fn decay<S: Simd>(simd: S, squares: &mut [f32], rate: f32) {
    for at in (0..squares.len()).step_by(S::f32s::LEN) {
        store(exp_minus::<S>(load_or_zero::<S, S::f32s>(simd, squares, at) * rate), squares, at);
    }
}

/// The median difference between horizontal neighbours, from a sample: how noisy or textured an image is.
pub fn median_step(image: ArrayView2<u8>) -> f32 {
    const SAMPLES_A_SIDE: usize = 48;
    let sample = |length: usize| (0..length).step_by(length.div_ceil(SAMPLES_A_SIDE).max(1));
    let mut counts = [0_u32; 256];
    for y in sample(image.nrows()) {
        for x in sample(image.ncols().saturating_sub(1)) {
            counts[usize::from(image[[y, x]].abs_diff(image[[y, x + 1]]))] += 1;
        }
    }
    // Saturated and filled areas are perfectly flat however noisy the rest is.
    counts[0] = counts[0].min(counts[1]);
    let mut remaining = counts.iter().sum::<u32>() as f32 / 2.0;
    for (step, count) in counts.into_iter().enumerate().map(|(step, count)| (step as f32, count as f32)) {
        if count > remaining {
            return step - 0.5 + remaining / count;
        }
        remaining -= count;
    }
    0.0
}
