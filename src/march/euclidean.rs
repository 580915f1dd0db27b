//! The exact Euclidean distance transform of seeds, with the nearest label (Meijster et al. 2000).
//!
//! Two sweeps along the first axis find the gap to the nearest seed there. Along each other axis, the squared
//! distance is then the lower envelope of a parabola for each pixel.

use ndarray::{ArrayViewMut2, Axis};

use super::{Arrival, Clock};
use crate::Result;
use crate::grid::Grid;
use crate::runtime::{Buffer, Runtime, dispatch};

/// The gap on a line that has no seed.
const NO_SEED: i32 = i32::MAX;
/// Pixels that are written at once, whatever is left of a parabola's stretch.
const LANES: usize = 8;
/// Columns in a sweep's task at least, so that its reads are still sequential.
const STRIP: usize = 256;

pub(super) fn transform<L: Copy + Into<i64> + Sync>(
    seeds: &[L],
    grid: &Grid,
    steps: [f64; 3],
    clock: Clock,
    runtime: &Runtime,
) -> Result<Arrival> {
    let [depth, height, width] = grid.sides;
    // A layer is a plane of a volume, or a row of an image.
    let (layers, rows, first_step) = if depth > 1 { (depth, height, steps[0]) } else { (height, 1, steps[1]) };
    let layer = rows * width;
    let (mut labels, mut time) = (Buffer::<i32, _>::new(grid.shape())?, Buffer::<f64, _>::new(grid.shape())?);

    let strip = layer.div_ceil(runtime.threads()).next_multiple_of(STRIP);
    let mut gaps = ArrayViewMut2::from_shape((layers, layer), labels.as_mut_slice()).expect("it has that size");
    runtime.for_each(gaps.axis_chunks_iter_mut(Axis(1), strip).enumerate(), |(task, gaps)| {
        dispatch!(runtime.simd(), _ => sweep(&seeds[task * strip..], layer, gaps));
        Ok(())
    })?;

    let group = if depth > 1 { (1_usize << 14).div_ceil(layer) } else { Runtime::rows_per_task(layer) };
    let tasks = labels.as_mut_slice().chunks_mut(group * layer).zip(time.as_mut_slice().chunks_mut(group * layer));
    runtime.for_each(tasks.enumerate(), |(task, (labels, time))| {
        let mut envelope = Envelope::default();
        let (mut row_squares, mut row_labels) = (vec![0.0; width + LANES], vec![0; width + LANES]);
        // A plane, transposed.
        let column = rows + LANES;
        let size = if rows > 1 { column * width } else { 0 };
        let (mut plane_squares, mut plane_labels) = (Buffer::<f64>::new(size)?, Buffer::<i32>::new(size)?);
        let (plane_squares, plane_labels) = (plane_squares.as_mut_slice(), plane_labels.as_mut_slice());
        let layers = (task * group..).zip(labels.chunks_exact_mut(layer).zip(time.chunks_exact_mut(layer)));
        dispatch!(runtime.simd(), _ => for (index, (labels, time)) in layers {
            let square = |gap: i32| if gap == NO_SEED { f64::INFINITY } else { (f64::from(gap) * first_step).powi(2) };
            // The lower label of the two pixels that are a gap away. Less 1, no seed is the highest.
            let label = |at: usize, gap: i32| {
                let (pixel, gap) = (index * layer + at, gap as usize * layer);
                let seed = |pixel: usize| seeds.get(pixel).map_or(0, |&seed| seed.into() as u32).wrapping_sub(1);
                seed(pixel.wrapping_sub(gap)).min(seed(pixel + gap)).wrapping_add(1) as i32
            };
            if rows > 1 {
                for x in 0..width {
                    let label = |y: usize| label(y * width + x, labels[y * width + x]);
                    envelope.build(rows, steps[1], |y| square(labels[y * width + x]), label);
                    envelope.write(label, &mut plane_squares[x * column..], &mut plane_labels[x * column..]);
                }
            }
            for (y, (labels, time)) in labels.chunks_exact_mut(width).zip(time.chunks_exact_mut(width)).enumerate() {
                if rows > 1 {
                    let label = |x: usize| plane_labels[x * column + y];
                    envelope.build(width, steps[2], |x| plane_squares[x * column + y], label);
                    envelope.write(label, &mut row_squares, &mut row_labels);
                } else {
                    let label = |x: usize| label(x, labels[x]);
                    envelope.build(width, steps[2], |x| square(labels[x]), label);
                    envelope.write(label, &mut row_squares, &mut row_labels);
                }
                clock.read(&row_squares, &row_labels, time, labels);
            }
        });
        Ok(())
    })?;
    Ok(Arrival { labels, time })
}

/// For a strip of columns, how many layers away the nearest seed is.
#[inline(always)]
fn sweep<L: Copy + Into<i64>>(seeds: &[L], layer: usize, mut gaps: ArrayViewMut2<i32>) {
    let mut running = vec![NO_SEED as u32; gaps.ncols()];
    for (mut gaps, seeds) in gaps.outer_iter_mut().zip(seeds.chunks(layer)) {
        let gaps = gaps.as_slice_mut().expect("rows are contiguous");
        for ((gap, running), &seed) in gaps.iter_mut().zip(&mut running).zip(seeds) {
            *running = if seed.into() == 0 { (*running + 1).min(NO_SEED as u32) } else { 0 };
            *gap = *running as i32;
        }
    }
    for mut gaps in gaps.outer_iter_mut().rev() {
        for (gap, running) in gaps.as_slice_mut().expect("rows are contiguous").iter_mut().zip(&mut running) {
            *running = (*running + 1).min(*gap as u32);
            *gap = *running as i32;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Parabola {
    /// Where its vertex is.
    at: f64,
    height: f64,
    /// The first pixel at which it is the lowest.
    start: f64,
}

/// The parabolas that are the lowest at some pixel of a line, from left to right.
#[derive(Default)]
struct Envelope {
    parabolas: Vec<Parabola>,
    length: usize,
    /// The square of the spacing.
    weight: f64,
}

impl Envelope {
    /// Ties go to the lower `label`. With whole spacings all of this is exact.
    #[inline(always)]
    fn build(&mut self, length: usize, step: f64, height: impl Fn(usize) -> f64, label: impl Fn(usize) -> i32) {
        (self.length, self.weight) = (length, step * step);
        self.parabolas.clear();
        for x in 0..length {
            let mut new = Parabola { at: x as i32 as f64, height: height(x), start: 0.0 };
            if new.height == f64::INFINITY {
                continue;
            }
            while let Some(last) = self.parabolas.last() {
                let apart = new.at - last.at;
                let crossing = 0.5 * (new.at + last.at) + (new.height - last.height) / (2.0 * self.weight * apart);
                if crossing >= last.start {
                    let before = crossing.floor();
                    let start = if before == crossing && label(x) < label(last.at as usize) { before } else { before + 1.0 };
                    if start > last.start {
                        new.start = start;
                        break;
                    }
                }
                self.parabolas.pop();
            }
            if new.start < length as f64 {
                self.parabolas.push(new);
            }
        }
    }

    /// Writes the envelope and its labels, and up to `LANES` values more.
    #[inline(always)]
    fn write(&self, label: impl Fn(usize) -> i32, squares: &mut [f64], labels: &mut [i32]) {
        if self.parabolas.is_empty() {
            squares[..self.length].fill(f64::INFINITY);
        }
        for (index, &Parabola { at, height, start }) in self.parabolas.iter().enumerate() {
            let end = self.parabolas.get(index + 1).map_or(self.length, |next| next.start as i32 as usize);
            let (label, mut x, mut offset) = (label(at as i32 as usize), start as i32 as usize, start - at);
            while x < end {
                let values: [f64; LANES] = std::array::from_fn(|lane| self.weight * (offset + lane as f64).powi(2) + height);
                squares[x..x + LANES].copy_from_slice(&values);
                labels[x..x + LANES].fill(label);
                (x, offset) = (x + LANES, offset + LANES as f64);
            }
        }
    }
}
