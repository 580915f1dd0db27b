//! Reading a classifier's probabilities.

use std::borrow::Cow;

use ndarray::{ArrayViewD, IxDyn};

use super::SURE;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, dispatch};

/// Rounding can leave `1 - p` this far below 0.
const ROUNDING: f32 = 1e-6;
/// Columns that are transposed together, so that they stay in the L1 cache however many classes there are.
pub(super) const TILE: usize = 32;

/// What a classifier decided at each pixel.
#[derive(Debug)]
pub struct Decisions {
    /// The most probable class, the first on ties. It is -1 where masked or NaN.
    pub labels: Buffer<i32, IxDyn>,
    /// Its lead over the next class, as a share of the pixel's total, from 0 to [`SURE`].
    pub margins: Buffer<u16, IxDyn>,
}

/// Probabilities with the classes last, on any scale.
pub(super) struct Probabilities<'a> {
    pub grid: Grid,
    pub count: usize,
    values: Cow<'a, [f32]>,
    mask: Option<Cow<'a, [bool]>>,
}

impl<'a> Probabilities<'a> {
    pub fn new(values: ArrayViewD<'a, f32>, mask: Option<ArrayViewD<'a, bool>>) -> Result<Self> {
        ensure_not_empty("probabilities", values.shape())?;
        let (&count, shape) = values.shape().split_last().unwrap_or((&0, &[]));
        let grid = Grid::new(shape, 1)?;
        mask.as_ref().map_or(Ok(()), |mask| ensure_shape("mask", mask.shape(), shape))?;
        Ok(Self { grid, count, values: flat(values), mask: mask.map(flat) })
    }

    /// Writes a row as `[class][column]`, with each pixel's shares adding up to 1, and what they added up to.
    ///
    /// A pixel that is masked or has a NaN gets shares of 0, and a total of NaN.
    #[inline(always)]
    pub fn read_row(&self, row: usize, shares: &mut [f32], totals: &mut [f32]) -> Result<()> {
        let width = self.grid.width();
        let values = &self.values[row * width * self.count..][..width * self.count];
        split_channels(values, self.count, shares);
        totals.fill(0.0);
        if let Some(mask) = &self.mask {
            for (total, &used) in totals.iter_mut().zip(&mask[row * width..]) {
                *total = if used { 0.0 } else { f32::NAN };
            }
        }
        for class in shares.chunks_exact(width) {
            totals.iter_mut().zip(class).for_each(|(total, share)| *total += share);
        }
        let is_wrong = |value: f32, total: f32| !total.is_nan() & ((value < -ROUNDING) | total.is_infinite());
        let mut any_wrong = false;
        for class in shares.chunks_exact_mut(width) {
            for (share, &total) in class.iter_mut().zip(&*totals) {
                any_wrong |= is_wrong(*share, total);
                *share = if (total > 0.0) & (*share > 0.0) { share.min(total) / total } else { 0.0 };
            }
        }
        ensure!(
            !any_wrong,
            "probabilities",
            "has {}; expected probabilities, not logits or costs: apply a softmax",
            (values.iter().enumerate())
                .find(|&(index, &value)| value < -ROUNDING && !totals[index / self.count].is_nan())
                .map_or(f32::INFINITY, |(_, &value)| value)
        );
        Ok(())
    }
}

/// Turns `[column][channel]` into `[channel][column]`.
#[inline(always)]
pub(super) fn split_channels<T: Copy + Into<f32>>(pixels: &[T], channels: usize, out: &mut [f32]) {
    #[inline(always)]
    fn split<T: Copy + Into<f32>>(pixels: &[T], channels: usize, out: &mut [f32]) {
        let width = pixels.len() / channels;
        for (left, pixels) in (0..).step_by(TILE).zip(pixels.chunks(TILE * channels)) {
            for (channel, out) in out.chunks_exact_mut(width).take(channels).enumerate() {
                for (out, pixel) in out[left..].iter_mut().zip(pixels.chunks_exact(channels)) {
                    *out = pixel[channel].into();
                }
            }
        }
    }
    #[inline(always)]
    fn split_known<T: Copy + Into<f32>, const CHANNELS: usize>(pixels: &[T], out: &mut [f32]) {
        let pixels = pixels.as_chunks::<CHANNELS>().0;
        let mut planes = out.chunks_exact_mut(pixels.len());
        let planes: [_; CHANNELS] = std::array::from_fn(|_| planes.next().expect("one for each channel"));
        for (x, pixel) in pixels.iter().enumerate() {
            for channel in 0..CHANNELS {
                planes[channel][x] = pixel[channel].into();
            }
        }
    }
    // Known strides become shuffles.
    match channels {
        1 => split_known::<T, 1>(pixels, out),
        2 => split_known::<T, 2>(pixels, out),
        3 => split_known::<T, 3>(pixels, out),
        _ => split(pixels, channels, out),
    }
}

/// Each pixel's most probable class, and its lead. Negative and infinite values are errors.
pub fn decide(
    probabilities: ArrayViewD<f32>,
    mask: Option<ArrayViewD<bool>>,
    runtime: &Runtime,
) -> Result<Decisions> {
    let given = Probabilities::new(probabilities.view(), mask.as_ref().map(|mask| mask.view()))?;
    let (shape, width) = (given.grid.shape(), given.grid.width());
    let mut labels = Buffer::<i32, IxDyn>::new(shape)?;
    let mut margins = Buffer::<u16, IxDyn>::new(shape)?;
    let step = Runtime::long_rows_per_task(width * given.count);
    let tasks =
        labels.as_mut_slice().chunks_mut(step * width).zip(margins.as_mut_slice().chunks_mut(step * width));
    runtime.for_each(tasks.enumerate(), |(task, (labels, margins))| {
        let mut shares = Buffer::<f32>::new(width * given.count)?;
        let [mut totals, mut best, mut next] = [(); 3].map(|()| vec![0.0; width]);
        let rows = labels.chunks_exact_mut(width).zip(margins.chunks_exact_mut(width));
        dispatch!(runtime.simd(), _ => {
            for (row, (labels, margins)) in (task * step..).zip(rows) {
                given.read_row(row, shares.as_mut_slice(), &mut totals)?;
                labels.iter_mut().zip(&totals).for_each(|(label, total)| *label = -i32::from(total.is_nan()));
                best.fill(0.0);
                next.fill(0.0);
                for (class, shares) in (0..).zip(shares.as_slice().chunks_exact(width)) {
                    let ranks = best.iter_mut().zip(&mut next);
                    for ((label, &share), (best, next)) in labels.iter_mut().zip(shares).zip(ranks) {
                        *label = if share > *best { class } else { *label };
                        *next = next.max(share.min(*best));
                        *best = best.max(share);
                    }
                }
                for (margin, (best, next)) in margins.iter_mut().zip(best.iter().zip(&next)) {
                    // Adding 2²³ leaves the nearest whole number in the low bits.
                    *margin = ((best - next) * f32::from(SURE) + 8_388_608.0).to_bits() as u16;
                }
            }
            Ok(())
        })
    })?;
    Ok(Decisions { labels, margins })
}
