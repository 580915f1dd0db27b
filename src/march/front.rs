//! The fronts' advance: fix the earliest cell, and let its label bid for the neighbours.

use std::hint::select_unpredictable as select;

use bytemuck::{Pod, Zeroable};

use super::queue::Queue;
use crate::Result;
use crate::grid::{prefetch, set_bits};
use crate::runtime::Runtime;

/// Set in the label of a cell that is settled. Alone, it marks a wall.
pub(super) const FIXED: u32 = 1 << 31;
/// How many cells before its turn a neighbourhood is fetched from memory.
const AHEAD: usize = 10;
const CELLS_BETWEEN_CHECKPOINTS: usize = 1 << 14;

/// A pixel, with the best bid for it so far. Label 0 has had none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cell {
    pub time: f64,
    pub label: u32,
    pub pixel: u32,
}

impl Cell {
    pub const WALL: Self = Self { time: f64::INFINITY, label: FIXED, pixel: 0 };
}

/// The speed of label `l` at pixel `p` is `values[p * per_pixel + (l - 1) * per_label] * scale`.
pub(super) struct Speeds<'a, T> {
    pub values: &'a [T],
    pub per_pixel: usize,
    pub per_label: usize,
    pub scale: f64,
}

/// An axis of the cells.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub stride: usize,
    pub pixel_stride: usize,
    pub spacing: f64,
}

/// One way along an axis, with what each order of difference needs: none, first and second.
#[derive(Clone, Copy)]
struct Step {
    stride: usize,
    lengths: [f64; 3],
    /// One over the square of the length.
    weights: [f64; 3],
}

impl Step {
    fn new(Axis { stride, spacing, .. }: Axis, is_backwards: bool) -> Self {
        let lengths = [f64::INFINITY, spacing, spacing / 1.5];
        let stride = if is_backwards { stride.wrapping_neg() } else { stride };
        Self { stride, lengths, weights: lengths.map(|length| length.powi(-2)) }
    }
}

/// Cells in `N` dimensions, with walls all around them.
pub(super) struct Front<'a, T, const N: usize, const SECOND_ORDER: bool> {
    cells: &'a mut [Cell],
    speeds: Speeds<'a, T>,
    axes: [Axis; N],
    /// For each side of a cell, the step there and then one along each other axis.
    sides: [[Step; N]; 8],
}

impl<'a, T: Copy + Into<f64>, const N: usize, const SECOND_ORDER: bool> Front<'a, T, N, SECOND_ORDER> {
    pub fn new(cells: &'a mut [Cell], axes: [Axis; N], speeds: Speeds<'a, T>) -> Self {
        let steps =
            |side: usize| std::array::from_fn(|turn| Step::new(axes[(side / 2 + turn) % N], side % 2 == 1));
        Self { cells, speeds, axes, sides: std::array::from_fn(steps) }
    }

    /// Fixes every cell that is reached by `max_time`.
    #[inline(always)]
    pub fn march(mut self, max_time: f64, runtime: &Runtime) -> Result<()> {
        let mut queue = Queue::new();
        for cell in 0..self.cells.len() {
            if self.cells[cell].label > FIXED {
                self.bid_around(cell, &mut queue);
            }
            if cell % CELLS_BETWEEN_CHECKPOINTS == 0 {
                runtime.checkpoint()?;
            }
        }
        for count in 1_usize.. {
            let Some(cell) = queue.pop(|cell| self.cells[cell].time) else { break };
            if let Some(soon) = queue.ahead(AHEAD) {
                self.fetch_around(soon);
            }
            if self.cells[cell].time > max_time {
                break;
            }
            if self.cells[cell].label < FIXED {
                self.cells[cell].label |= FIXED;
                self.bid_around(cell, &mut queue);
            }
            if count % CELLS_BETWEEN_CHECKPOINTS == 0 {
                runtime.checkpoint()?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fetch_around(&self, cell: usize) {
        let Speeds { values, per_pixel, .. } = self.speeds;
        let speed = values.as_ptr().wrapping_add(self.cells[cell].pixel as usize * per_pixel);
        let cell = self.cells.as_ptr().wrapping_add(cell);
        for way in [-1, 1] {
            prefetch(cell.wrapping_offset(2 * way));
            prefetch(speed.wrapping_offset(way * per_pixel as isize));
            for axis in &self.axes[..N - 1] {
                let near = cell.wrapping_offset(way * axis.stride as isize);
                prefetch(near.wrapping_sub(1));
                prefetch(near.wrapping_add(1));
                prefetch(near.wrapping_offset(way * axis.stride as isize));
                prefetch(speed.wrapping_offset(way * (axis.pixel_stride * per_pixel) as isize));
            }
            if N == 3 {
                let near = cell.wrapping_offset(way * self.axes[0].stride as isize);
                prefetch(near.wrapping_sub(self.axes[1].stride));
                prefetch(near.wrapping_add(self.axes[1].stride));
            }
        }
    }

    #[inline(always)]
    fn bid_around(&mut self, cell: usize, queue: &mut Queue) {
        let Cell { time: now, label: fixed, .. } = self.cells[cell];
        // How many neighbours are of each kind is predictable, though which they are is not.
        let (mut untouched, mut open) = (0, 0);
        for side in 0..2 * N {
            let label = self.cells[cell.wrapping_add(self.sides[side][0].stride)].label;
            untouched |= u64::from(label == 0) << side;
            open |= u64::from(label < FIXED) << side;
        }
        for side in set_bits(untouched) {
            let step = &self.sides[side % 8][0];
            let next = cell.wrapping_add(step.stride);
            let (start, order) = self.difference(now.to_bits(), cell.wrapping_sub(step.stride), fixed);
            self.bid(next, start + step.lengths[order] / self.speed(next, fixed), now, fixed, queue);
        }
        for side in set_bits(open & !untouched) {
            let steps = &self.sides[side % 8];
            let next = cell.wrapping_add(steps[0].stride);
            let (start, order) = self.difference(now.to_bits(), cell.wrapping_sub(steps[0].stride), fixed);
            let (mut starts, mut weights) = ([start; N], [steps[0].weights[order]; N]);
            for turn in 1..N {
                let (start, order) = self.upwind(next, steps[turn].stride, fixed);
                (starts[turn], weights[turn]) = (start, steps[turn].weights[order]);
            }
            self.bid(next, arrival(starts, weights, self.speed(next, fixed)), now, fixed, queue);
        }
    }

    #[inline(always)]
    fn bid(&mut self, cell: usize, time: f64, now: f64, fixed: u32, queue: &mut Queue) {
        // Rounding must not stop the clock. As bits, NaN is later than never.
        let (time, label) = (time.to_bits().max(now.to_bits() + 1), fixed - FIXED);
        let best = &mut self.cells[cell];
        if (time, label) < (best.time.to_bits(), best.label) {
            (best.time, best.label) = (f64::from_bits(time), label);
            queue.push(cell, best.time);
        }
    }

    #[inline(always)]
    fn speed(&self, cell: usize, fixed: u32) -> f64 {
        let Speeds { values, per_pixel, per_label, scale } = self.speeds;
        values[self.cells[cell].pixel as usize * per_pixel + (fixed - FIXED - 1) as usize * per_label].into()
            * scale
    }

    /// The bits of a cell's time, if it is fixed with this label, and else all ones.
    #[inline(always)]
    fn own_time(&self, cell: usize, fixed: u32) -> u64 {
        let cell = &self.cells[cell];
        select(cell.label == fixed, cell.time.to_bits(), u64::MAX)
    }

    /// The [`Self::difference`] from the earlier of a cell's two neighbours along an axis, or one of order 0.
    #[inline(always)]
    fn upwind(&self, cell: usize, stride: usize, fixed: u32) -> (f64, usize) {
        let times = [
            self.own_time(cell.wrapping_add(stride), fixed),
            self.own_time(cell.wrapping_sub(stride), fixed),
        ];
        let (near, stride) =
            select(times[0] < times[1], (times[0], stride), (times[1], stride.wrapping_neg()));
        let is_known = near != u64::MAX;
        let far = select(is_known, cell.wrapping_add(stride.wrapping_mul(2)), cell);
        let (start, order) = self.difference(select(is_known, near, 0), far, fixed);
        (start, order - usize::from(!is_known))
    }

    /// `(start, order)` of the one-sided difference `(arrival - start) / length` past the cell `far`, and then one
    /// whose time has the bits `near`.
    #[inline(always)]
    fn difference(&self, near: u64, far: usize, fixed: u32) -> (f64, usize) {
        if !SECOND_ORDER {
            return (f64::from_bits(near), 1);
        }
        // Between equal times, as inside a seed, no front has passed.
        let far = self.own_time(far, fixed).min(near);
        let order = 1 + usize::from(far < near);
        let (near, far) = (f64::from_bits(near), f64::from_bits(far));
        (near + (near - far) * (1.0 / 3.0), order)
    }
}

/// The time at which `Σ weight × (max(time - start, 0) × speed)²` is 1. An axis without weight starts at 0.
#[inline(always)]
fn arrival<const N: usize>(starts: [f64; N], weights: [f64; N], speed: f64) -> f64 {
    let (mut a, mut b, mut c, mut latest) = (weights[0], 0.0, -1.0, 0.0);
    for axis in 1..N {
        let lead = (starts[axis] - starts[0]) * speed;
        (a, b, c) = (a + weights[axis], b + weights[axis] * lead, c + weights[axis] * lead * lead);
        latest = if lead > latest { lead } else { latest };
    }
    let root = b + (b * b - a * c).sqrt();
    if root >= a * latest {
        starts[0] + root / (a * speed)
    } else {
        arrival_without_latest(starts, weights, speed)
    }
}

/// For when the axis that starts last is not upwind after all.
#[cold]
fn arrival_without_latest<const N: usize>(starts: [f64; N], weights: [f64; N], speed: f64) -> f64 {
    let mut known: Vec<_> = starts.into_iter().zip(weights).filter(|&(_, weight)| weight > 0.0).collect();
    known.sort_by(|a, b| a.0.total_cmp(&b.0));
    known.pop();
    let axis = |axis: usize| known.get(axis).copied().unwrap_or((0.0, 0.0));
    match known.is_empty() {
        true => f64::INFINITY,
        false => arrival::<N>(std::array::from_fn(|i| axis(i).0), std::array::from_fn(|i| axis(i).1), speed),
    }
}
