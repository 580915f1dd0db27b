//! The exact Euclidean distance transform of seeds, with the nearest label (Meijster et al. 2000).
//!
//! Two sweeps along the first axis find the gap to the nearest seed there. Along each other axis, the squared
//! distance is then the lower envelope of a parabola for each pixel.

use ndarray::{ArrayViewMut2, Axis};

use super::{Arrival, Clock};
use crate::Result;
use crate::grid::{Grid, fill};
use crate::runtime::{Buffer, Runtime, dispatch};

/// The nearest seed along the first axis is its gap times this, plus its label, so the least is the right one.
const GAP: i64 = 1 << 31;
/// On a line that has no seed, it is this or more.
const NO_SEED: i64 = GAP * i32::MAX as i64;
/// Pixels that are written at once, whatever is left of a parabola's stretch.
const LANES: usize = 8;
/// Columns in a sweep's task at least, so that its reads are still sequential.
const STRIP: usize = 128;
/// Each parabola is first compared with the pairs that are this far to either side.
const REACHES: [usize; 4] = [1, 2, 4, 8];
const PAD: usize = REACHES[REACHES.len() - 1];

pub(super) fn transform<L: Copy + Into<i64> + Sync>(
    seeds: &[L],
    grid: &Grid,
    steps: [f64; 3],
    clock: Clock,
    runtime: &Runtime,
) -> Result<Arrival> {
    let [depth, height, width] = grid.sides;
    // A layer is a plane of a volume, or a row of an image.
    let (layers, rows, first_step) =
        if depth > 1 { (depth, height, steps[0]) } else { (height, 1, steps[1]) };
    let layer = rows * width;
    let (mut labels, mut time) = (Buffer::<i32, _>::new(grid.shape())?, Buffer::<f64, _>::new(grid.shape())?);

    // The sweeps' results wait where the times will go.
    let strip = layer.div_ceil(runtime.threads()).next_multiple_of(STRIP);
    let mut nearest =
        ArrayViewMut2::from_shape((layers, layer), bytemuck::cast_slice_mut(time.as_mut_slice()))
            .expect("it has that size");
    runtime.for_each(nearest.axis_chunks_iter_mut(Axis(1), strip).enumerate(), |(task, nearest)| {
        dispatch!(runtime.simd(), _ => sweep(&seeds[task * strip..], layer, nearest));
        Ok(())
    })?;
    let swept = |waiting: f64| {
        let nearest = waiting.to_bits() as i64;
        let square = (f64::from((nearest >> GAP.ilog2()) as i32) * first_step).powi(2);
        (if nearest < NO_SEED { square } else { f64::INFINITY }, nearest as i32 & i32::MAX)
    };

    let group = (1_usize << 14).div_ceil(layer) * layer;
    let tasks = labels.as_mut_slice().chunks_mut(group).zip(time.as_mut_slice().chunks_mut(group));
    runtime.for_each(tasks, |(labels, time)| {
        let (mut across, mut along) = (Envelope::new(rows, steps[1]), Envelope::new(width, steps[2]));
        let (mut row_squares, mut row_labels) = (vec![0.0; width + LANES], vec![0; width + LANES]);
        // A plane, transposed.
        let column = rows + LANES;
        let size = if rows > 1 { column * width } else { 0 };
        let (mut plane_squares, mut plane_labels) = (Buffer::<f64>::new(size)?, Buffer::<i32>::new(size)?);
        let (squares, owners) = (plane_squares.as_mut_slice(), plane_labels.as_mut_slice());
        dispatch!(runtime.simd(), _ => {
            for (labels, time) in labels.chunks_exact_mut(layer).zip(time.chunks_exact_mut(layer)) {
                for x in 0..size / column {
                    across.build((0..rows).map(|y| swept(time[y * width + x])));
                    across.write(&mut squares[x * column..], &mut owners[x * column..]);
                }
                for y in 0..rows {
                    let (time, labels) = (&mut time[y * width..][..width], &mut labels[y * width..][..width]);
                    match rows {
                        1 => along.build(time.iter().map(|&waiting| swept(waiting))),
                        _ => along.build((0..width).map(|x| (squares[x * column + y], owners[x * column + y]))),
                    }
                    along.write(&mut row_squares, &mut row_labels);
                    clock.read(&row_squares, &row_labels, time, labels);
                }
            }
        });
        Ok(())
    })?;
    Ok(Arrival { labels, time })
}

/// Finds the nearest seed in each of a strip of columns.
#[inline(always)]
fn sweep<L: Copy + Into<i64>>(seeds: &[L], layer: usize, mut nearest: ArrayViewMut2<i64>) {
    let mut running = vec![NO_SEED; nearest.ncols()];
    for (mut row, seeds) in nearest.outer_iter_mut().zip(seeds.chunks(layer)) {
        let row = row.as_slice_mut().expect("rows are contiguous");
        for ((nearest, running), &seed) in row.iter_mut().zip(&mut running).zip(seeds) {
            *running = if seed.into() == 0 { *running + GAP } else { seed.into() };
            *nearest = *running;
        }
    }
    running.fill(NO_SEED);
    for mut row in nearest.outer_iter_mut().rev() {
        for (nearest, running) in
            row.as_slice_mut().expect("rows are contiguous").iter_mut().zip(&mut running)
        {
            *running = (*running + GAP).min(*nearest);
            *nearest = *running;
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
    label: i32,
}

/// The lower envelope of a parabola for each pixel of a line.
struct Envelope {
    /// The square of the spacing.
    weight: f64,
    /// With `PAD` infinite ones at either end.
    heights: Vec<f64>,
    labels: Vec<i32>,
    is_hopeful: Vec<u8>,
    hopeful: Vec<u32>,
    /// Those that are the lowest at some pixel, from left to right.
    parabolas: Vec<Parabola>,
}

impl Envelope {
    fn new(length: usize, step: f64) -> Self {
        Self {
            weight: step * step,
            heights: vec![f64::INFINITY; length + 2 * PAD],
            labels: vec![0; length],
            is_hopeful: vec![0; length.next_multiple_of(LANES)],
            hopeful: vec![0; length + 1],
            parabolas: Vec::new(),
        }
    }

    /// From each pixel's height and label. Ties go to the lower label. With whole spacings all of this is exact.
    #[inline(always)]
    fn build(&mut self, line: impl Iterator<Item = (f64, i32)>) {
        for ((height, label), given) in self.heights[PAD..].iter_mut().zip(&mut self.labels).zip(line) {
            (*height, *label) = given;
        }
        let (count, weight, length) = (self.sift(), self.weight, self.labels.len() as f64);
        self.parabolas.clear();
        for &x in &self.hopeful[..count] {
            let (at, height, label) = (f64::from(x), self.heights[PAD + x as usize], self.labels[x as usize]);
            let mut start = 0.0;
            while let Some(last) = self.parabolas.last() {
                // The two cross `lead / slope` pixels after the last one's start.
                let slope = 2.0 * weight * (at - last.at);
                let lead = height - last.height + slope * (0.5 * (at + last.at) - last.start);
                let wins_ties = label < last.label;
                if (lead > 0.0) | (lead == 0.0) & !wins_ties {
                    let crossing = lead / slope;
                    let is_tied = (crossing.floor() == crossing) & wins_ties;
                    start = last.start + crossing.floor() + f64::from(u8::from(!is_tied));
                    break;
                }
                self.parabolas.pop();
            }
            if start < length {
                self.parabolas.push(Parabola { at, height, start, label });
            }
        }
    }

    /// Lists the `hopeful` parabolas and counts them. One that lies above the chord of two others is the lowest
    /// nowhere. Dropping those in vector lanes spares the envelope most of its unpredictable branches.
    #[inline(always)]
    fn sift(&mut self) -> usize {
        let length = self.labels.len();
        let shifted = |start: usize| &self.heights[start..][..length];
        let (own, mut pairs) = (shifted(PAD), [(shifted(0), shifted(0), 0.0); REACHES.len()]);
        for (pair, reach) in pairs.iter_mut().zip(REACHES) {
            *pair = (shifted(PAD - reach), shifted(PAD + reach), 2.0 * self.weight * (reach * reach) as f64);
        }
        fill(
            &mut self.is_hopeful[..length],
            #[inline(always)]
            |x| {
                let mut lowest = f64::MAX;
                for (left, right, sag) in pairs {
                    let chord = left[x] + right[x] + sag;
                    lowest = if chord < lowest { chord } else { lowest };
                }
                // A seed between two others is the nearest only to itself, which `write` sees to.
                let is_inside = pairs[0].0[x] + own[x] + pairs[0].1[x] == 0.0;
                u8::from((2.0 * own[x] <= lowest) & !is_inside)
            },
        );
        let mut count = 0;
        for (first, flags) in (0..).step_by(LANES).zip(self.is_hopeful.as_chunks::<LANES>().0) {
            if *flags != [0; LANES] {
                for (x, &flag) in (first..).zip(flags) {
                    self.hopeful[count] = x;
                    count += usize::from(flag);
                }
            }
        }
        count
    }

    /// Writes the envelope and its labels, and up to `LANES` values more.
    #[inline(always)]
    fn write(&self, squares: &mut [f64], labels: &mut [i32]) {
        let length = self.labels.len();
        if self.parabolas.is_empty() {
            squares[..length].fill(f64::INFINITY);
        }
        for (index, &Parabola { at, height, start, label }) in self.parabolas.iter().enumerate() {
            let end = self.parabolas.get(index + 1).map_or(length, |next| next.start as i32 as usize);
            let (mut x, mut offset) = (start as i32 as usize, start - at);
            while x < end {
                fill(&mut squares[x..][..LANES], |lane| {
                    self.weight * (offset + lane as f64).powi(2) + height
                });
                labels[x..][..LANES].fill(label);
                (x, offset) = (x + LANES, offset + LANES as f64);
            }
        }
        let seeds = self.heights[PAD..].iter().zip(&self.labels);
        for ((square, label), (&height, &own)) in squares.iter_mut().zip(labels).zip(seeds) {
            (*square, *label) = if height == 0.0 { (0.0, own) } else { (*square, *label) };
        }
    }
}
