//! Contrast-sensitive edge weights (Boykov and Jolly 2001), at a rate that strong edges cannot own.

use fearless_simd::prelude::*;
use ndarray::{ArrayViewD, IxDyn};

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, exp_minus, flat, load_or_zero, store};
use crate::runtime::{Buffer, Runtime, dispatch};

/// In noise and in photographs the root mean square of the steps is below this quantile. Above it, outliers own it.
const QUANTILE: f64 = 0.875;

/// For each of the grid's directions, `exp(-Δ² / (2 × mean Δ²))` on each edge, where Δ is the difference in colour.
///
/// `image` has the grid's axes and then the channels. The mean is the direction's own, over the edges between
/// unmasked pixels, so it follows the image's noise and each axis's resolution. It is at most the Δ² that an eighth
/// of the changes exceed, so a few very strong edges, such as those of the air in a CT scan, cannot hide all others.
pub fn contrast_weights(
    image: ArrayViewD<u8>,
    mask: Option<ArrayViewD<bool>>,
    grid: &Grid,
    runtime: &Runtime,
) -> Result<Vec<Buffer<f32, IxDyn>>> {
    contrasts(image, mask, grid, runtime)?.into_iter().map(|contrast| contrast.weights(runtime)).collect()
}

/// The edges of one direction, halfway to their [`contrast_weights`].
pub(crate) struct Contrast {
    /// Δ² on each edge, and 0 where either end is masked.
    squares: Buffer<f32, IxDyn>,
    /// How many unmasked edges have each rounded Δ. A part of an image should get those of the whole.
    pub histogram: Vec<u64>,
}

impl Contrast {
    pub fn weights(mut self, runtime: &Runtime) -> Result<Buffer<f32, IxDyn>> {
        let rate = (0.5 / robust_mean_square(&self.histogram)) as f32;
        runtime.for_each(self.squares.as_mut_slice().chunks_mut(Runtime::rows_per_task(1)), |squares| {
            dispatch!(runtime.simd(), simd => decay(simd, squares, rate));
            Ok(())
        })?;
        Ok(self.squares)
    }
}

/// The mean of Δ², up to the square of the [`QUANTILE`] of the steps that are not 0.
pub(crate) fn robust_mean_square(histogram: &[u64]) -> f64 {
    let bins = histogram.iter().enumerate().map(|(step, &count)| (step as f64, count as f64));
    let edges: f64 = bins.clone().map(|(_, count)| count).sum();
    let mean = bins.clone().map(|(step, count)| step * step * count).sum::<f64>().max(1.0) / edges.max(1.0);
    // Flat areas say nothing of how large a step is usual.
    let mut remaining = QUANTILE * (edges - histogram.first().map_or(0.0, |&flat| flat as f64));
    for (step, count) in bins.skip(1) {
        if count > remaining {
            return mean.min((step - 0.5 + remaining / count).powi(2));
        }
        remaining -= count;
    }
    mean
}

/// The [`Contrast`] of each of the grid's directions.
pub(crate) fn contrasts(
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
    let bins = (255.0 * (channels as f64).sqrt()) as usize + 2;
    let along = |index: usize| {
        let mut squares = Buffer::<f32, IxDyn>::new(grid.edge_shape(index))?;
        let Some(direction) = directions.iter().find(|direction| direction.index == index) else {
            return Ok(Contrast { squares, histogram: vec![0; bins] });
        };
        let [_, height, width] = grid.edge_sides(direction.offset);
        let step = Runtime::rows_per_task(width);
        let histogram = std::sync::Mutex::new(vec![0; bins]);
        runtime.for_each(squares.as_mut_slice().chunks_mut(step * width).enumerate(), |(task, out)| {
            // Neighbours count in different copies, so that equal steps need not wait for each other.
            let (mut steps, mut counts) = (vec![0; width], vec![[0_u32; 4]; bins + 1]);
            dispatch!(runtime.simd(), _ => for (row, out) in (task * step..).zip(out.chunks_exact_mut(width)) {
                let corner = [row / height, row % height, 0];
                let near = grid.pixel([0, 1, 2].map(|axis| corner[axis] + usize::from(direction.offset[axis] < 0))).expect("inside");
                let ends = [near, near + direction.stride];
                let masks = mask.as_ref().map(|mask| ends.map(|end| &mask[end..]));
                let ends = ends.map(|end| &image[end * channels..]);
                match channels {
                    1 => square_steps(ends, 1, out),
                    3 => square_steps(ends, 3, out),
                    _ => square_steps(ends, channels, out),
                }
                bin_steps(out, masks, bins as u32, &mut steps);
                steps.iter().enumerate().for_each(|(x, &step)| counts[step as usize][x % 4] += 1);
            });
            let mut histogram = histogram.lock().expect("no task panics");
            histogram.iter_mut().zip(counts).for_each(|(all, own)| *all += u64::from(own.iter().sum::<u32>()));
            Ok(())
        })?;
        Ok(Contrast { squares, histogram: histogram.into_inner().expect("no task panics") })
    };
    (0..grid.offsets().len()).map(along).collect()
}

#[inline(always)]
fn square_steps([near, far]: [&[u8]; 2], channels: usize, out: &mut [f32]) {
    for ((near, far), out) in near.chunks_exact(channels).zip(far.chunks_exact(channels)).zip(out) {
        let squares = near.iter().zip(far).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2));
        *out = squares.fold(0, u32::wrapping_add) as f32;
    }
}

/// Writes each edge's rounded Δ. A masked edge gets the `spare` bin, and a square of 0.
#[inline(always)]
fn bin_steps(squares: &mut [f32], masks: Option<[&[bool]; 2]>, spare: u32, bins: &mut [u32]) {
    // Adding 2²³ leaves the nearest whole number in the low bits. A cast would not vectorise.
    bins.iter_mut()
        .zip(&*squares)
        .for_each(|(bin, square)| *bin = (square.sqrt() + 8_388_608.0).to_bits() & 0x7f_ffff);
    let Some([near, far]) = masks else { return };
    for ((square, bin), (&near, &far)) in squares.iter_mut().zip(bins).zip(near.iter().zip(far)) {
        (*square, *bin) = if near & far { (*square, *bin) } else { (0.0, spare) };
    }
}

#[inline(always)]
fn decay<S: Simd>(simd: S, squares: &mut [f32], rate: f32) {
    for at in (0..squares.len()).step_by(S::f32s::LEN) {
        store(exp_minus::<S>(load_or_zero::<S, S::f32s>(simd, squares, at) * rate), squares, at);
    }
}
