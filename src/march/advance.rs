//! The fronts' advance: fix the earliest cell, and let it bid for its neighbours.
//!
//! Threads do so in slabs of the grid, for a short window of time, and leave out the seams between the slabs. The
//! seams' cells are then fixed, and whatever was fixed downstream without them is undone and fixed again. Each cell
//! ends with what its earlier neighbours bid for it. Only one state has that property, the one that a single queue
//! gives, so neither the slabs nor the windows change a bit of the result, and the clock may choose them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;
use std::ops::Range;
use std::time::Instant;

use super::cell::{Bid, FIXED};
use super::queue::{Due, Queue};
use super::scheme::Scheme;
use crate::Result;
use crate::runtime::{Runtime, dispatch};

/// How many cells before its turn a cell's sides are fetched from memory, and then its whole stencil.
const AHEAD: (usize, usize) = (12, 5);
/// Cells of no more bytes than this need no fetching.
const CACHE: usize = 2 << 20;
const CELLS_BETWEEN_CHECKPOINTS: usize = 1 << 14;
/// Cells that a thread fixes in a window: 0.1 ms, which repays two meetings of the threads.
const WINDOW: usize = 2048;
/// But a window has from this fraction to this multiple of the waiting cells. The deeper, the more is undone.
const DEPTH: (usize, usize) = (8, 4);
/// Waiting cells for each thread at least. A shorter front would go deep in a window, and much would be undone.
const FRONT: usize = 256;
/// Rows or planes between two seams at least.
const SLAB: usize = 16;
/// A cell's bids write its neighbours, and read this many rows away.
const STENCIL: usize = 3;
/// Cells for each thread at least. Fewer fit one core's cache, and sharing them loses time.
const SHARE: usize = 1 << 16;
/// Fewer due cells than this on the seams are not worth a meeting of the threads.
const FEW: usize = 32;
/// The first window is shortened by this factor, since a growing front fixes ever more cells in the same time.
const CAUTION: f64 = 0.25;
/// When sharing has lost time, as on a busy machine, one thread goes on alone for this many times as long.
const PATIENCE: f64 = 16.0;

pub(super) struct Advance<'a, T, const N: usize, const PACES: usize> {
    pub scheme: Scheme<'a, T, N, PACES>,
    /// The bids that come from no neighbour, by pixel.
    pub first_bids: &'a [(usize, Bid)],
    /// As bits.
    pub max_time: u64,
    pub runtime: &'a Runtime<'a>,
}

/// How the march has gone lately.
struct Rates {
    /// The fronts' time for each cell that is fixed.
    time: f64,
    /// What a cell costs one thread.
    seconds: f64,
}

/// Some whole rows or planes. Aligned, so that two threads' slabs share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Slab {
    queue: Queue,
    /// The cells that are on no seam.
    inner: Range<usize>,
    /// The others that came due.
    put_off: Vec<Due>,
    fixed: usize,
}

/// The row or plane on either side of a border between slabs.
#[derive(Default)]
#[repr(align(128))]
struct Seam {
    due: BinaryHeap<Reverse<Due>>,
    /// The cells that may be undone without disturbing another seam's thread.
    zone: Range<usize>,
    /// Bids for after the window.
    later: Vec<Due>,
    fixed: usize,
    undone: usize,
}

impl<T: Copy + Into<f64> + Sync, const N: usize, const PACES: usize> Advance<'_, T, N, PACES> {
    /// Fixes every cell that is reached by `max_time`, given the `queue` and all seeds among some other cells.
    pub fn run(&self, mut queue: Queue, seeds: &[Range<usize>]) -> Result<()> {
        let cells = self.scheme.cells;
        for row in seeds {
            dispatch!(self.runtime.simd(), _ => for cell in row.clone() {
                if cells[cell].front() > FIXED {
                    self.scheme.spread(cell, #[inline(always)] |time, cell| queue.push(time, cell));
                }
            });
            self.runtime.checkpoint()?;
        }
        let (mut whole, mut alone) = (Slab { queue, inner: 0..cells.len(), ..Slab::default() }, WINDOW);
        while let Some(start) = self.earliest(&mut whole) {
            let clock = Instant::now();
            self.march(&mut whole, self.max_time, alone)?;
            let Some(end) = self.earliest(&mut whole) else { break };
            let mut rates = Rates {
                time: CAUTION * (end - start) / alone as f64,
                seconds: clock.elapsed().as_secs_f64() / alone as f64,
            };
            while self.threads(&whole.queue) > 1 {
                let saved = self.share(&mut whole.queue, &mut rates)?;
                if saved < 0.0 {
                    alone = WINDOW.max((-saved * PATIENCE / rates.seconds) as usize);
                    break;
                }
            }
        }
        Ok(())
    }

    fn threads(&self, queue: &Queue) -> usize {
        let (cells, layer) = (self.scheme.cells.len(), self.scheme.axes[0].stride);
        self.runtime.threads().min(queue.len() / FRONT).min(cells / SHARE.max(2 * SLAB * layer))
    }

    /// No cell of the slab is due before this time. None if none is by `max_time`.
    fn earliest(&self, slab: &mut Slab) -> Option<f64> {
        let (time, _) = slab.queue.peek(|cell| self.scheme.cells[cell].time())?;
        (time <= self.max_time).then_some(f64::from_bits(time))
    }

    /// Fixes the slab's cells in order, up to the time `limit`, and `most` of them at most.
    fn march(&self, slab: &mut Slab, limit: u64, most: usize) -> Result<()> {
        let (Slab { queue, inner, put_off, fixed }, cells) = (slab, self.scheme.cells);
        let is_cached = size_of_val(cells) <= CACHE;
        let mut count = 0;
        dispatch!(self.runtime.simd(), _ => {
            while count < most {
                let Some((time, cell)) = queue.pop(limit, |cell| cells[cell].time()) else { break };
                if !is_cached {
                    queue.coming(AHEAD.0).for_each(#[inline(always)] |soon| self.scheme.fetch_sides(soon));
                    queue.coming(AHEAD.1).for_each(#[inline(always)] |soon| self.scheme.fetch_stencil(soon));
                }
                if !cells[cell as usize].is_due_at(time) {
                    continue;
                }
                if !inner.contains(&(cell as usize)) {
                    put_off.push((time, cell));
                    continue;
                }
                cells[cell as usize].set_fixed(true);
                self.scheme.spread(cell as usize, #[inline(always)] |time, cell| queue.push(time, cell));
                count += 1;
                if count % CELLS_BETWEEN_CHECKPOINTS == 0 {
                    self.runtime.checkpoint()?;
                }
            }
            *fixed = count;
            Ok(())
        })
    }

    /// The first cells of the slabs but the first. The two outer slabs together, and each other, have an equal
    /// share of the front. Halves would be cut through a lone source, where rays run along the seam.
    fn borders(&self, waiting: &[Due], threads: usize) -> Vec<usize> {
        let layer = self.scheme.axes[0].stride;
        let mut sample: Vec<_> = waiting
            .iter()
            .step_by(waiting.len() / (64 * threads) + 1)
            .map(|due| due.1 as usize / layer)
            .collect();
        sample.sort_unstable();
        let mut borders: Vec<_> = (0..threads)
            .filter_map(|seam| sample.get((2 * seam + 1) * sample.len() / (2 * threads)))
            .collect();
        borders.dedup_by(|later, earlier| **later < **earlier + SLAB);
        borders.into_iter().map(|border| border * layer).collect()
    }

    /// Marches in slabs until they are out of balance. Returns the seconds that this saved.
    fn share(&self, queue: &mut Queue, rates: &mut Rates) -> Result<f64> {
        let clock = Instant::now();
        let (cells, layer, threads) = (self.scheme.cells, self.scheme.axes[0].stride, self.threads(queue));
        let mut waiting = take(queue).into_dues(|cell| cells[cell].time());
        waiting.retain(|&(time, cell)| cells[cell as usize].is_due_at(time));
        let borders = self.borders(&waiting, threads);
        let (before, after) =
            (|index: usize| borders.get(index.wrapping_sub(1)), |index: usize| borders.get(index));
        let slab = |index: usize| {
            let inner =
                before(index).map_or(0, |at| at + layer)..after(index).map_or(cells.len(), |at| at - layer);
            Slab { inner, ..Slab::default() }
        };
        let seam = |(index, at): (usize, &usize)| {
            let middle = |other: &usize| (at + other) / (2 * layer);
            let start = before(index).map_or(0, |other| (middle(other) + STENCIL) * layer);
            let end = after(index + 1).map_or(cells.len(), |other| (middle(other) - STENCIL) * layer);
            Seam { zone: start..end, ..Seam::default() }
        };
        let mut slabs: Vec<_> = (0..=borders.len()).map(slab).collect();
        let mut seams: Vec<_> = borders.iter().enumerate().map(seam).collect();

        // What one thread would have taken, and how many cells' time was lost to uneven slabs.
        let (mut seconds, mut lost, mut front) = (0.0, 0, waiting.len());
        let saved = |seconds: f64| seconds - clock.elapsed().as_secs_f64();
        // Moving the front into the slabs, and waking the threads, are investments.
        let credit = (front + 2 * WINDOW) as f64 * rates.seconds;
        while lost <= front + WINDOW {
            for (time, cell) in waiting.drain(..) {
                slabs[borders.partition_point(|&at| at <= cell as usize)].queue.push(time, cell as usize);
            }
            let Some(now) = slabs.iter_mut().filter_map(|slab| self.earliest(slab)).reduce(f64::min) else {
                return Ok(0.0);
            };
            front = slabs.iter().map(|slab| slab.queue.len()).sum();
            let wanted = (WINDOW * threads).clamp(front / DEPTH.0, front * DEPTH.1) as f64;
            let window = (rates.time * wanted).max(now * f64::EPSILON);
            let limit = (now + window).to_bits().min(self.max_time);

            // The first thread takes two tasks, so it gets the outer slabs.
            let (last, others) = slabs.split_last_mut().expect("there is one more than borders");
            let tasks: Vec<_> = std::iter::once(last).chain(others).collect();
            self.runtime.for_each(tasks.into_iter(), |slab| self.march(slab, limit, usize::MAX))?;
            for (index, slab) in slabs.iter_mut().enumerate() {
                for due in slab.put_off.drain(..) {
                    seams[index - usize::from((due.1 as usize) < slab.inner.start)].due.push(Reverse(due));
                }
            }
            if seams.iter().map(|seam| seam.due.len()).sum::<usize>() >= FEW {
                self.runtime.for_each(seams.iter_mut(), |seam| self.mend(seam, limit))?;
            }
            let mut rest = Seam { zone: 0..cells.len(), ..Seam::default() };
            seams.iter_mut().for_each(|seam| rest.due.append(&mut seam.due));
            self.mend(&mut rest, limit)?;

            let mut fixed: usize = slabs.iter().map(|slab| slab.fixed).sum();
            let outer = slabs[0].fixed + slabs[borders.len()].fixed;
            let longest = slabs.iter().map(|slab| slab.fixed).fold(outer, usize::max);
            lost += longest.saturating_sub(fixed / threads);
            for seam in seams.iter_mut().chain([&mut rest]) {
                fixed = (fixed + take(&mut seam.fixed)).saturating_sub(take(&mut seam.undone));
                waiting.append(&mut seam.later);
            }
            seconds += rates.seconds * fixed as f64;
            rates.time = window / (fixed as f64).max(wanted / 2.0);
            if saved(seconds) < -credit {
                break;
            }
        }
        let left = slabs.into_iter().flat_map(|slab| slab.queue.into_dues(|cell| cells[cell].time()));
        left.chain(waiting).for_each(|(time, cell)| queue.push(time, cell as usize));
        Ok(saved(seconds))
    }

    /// Fixes the seam's cells in order, up to the time `limit`, and those that they undo. It stops at a cell that
    /// would undo one outside its zone.
    fn mend(&self, seam: &mut Seam, limit: u64) -> Result<()> {
        let cells = self.scheme.cells;
        let (mut downstream, mut open) = (Vec::new(), Vec::new());
        while let Some(Reverse((time, first))) = seam.due.pop() {
            if !cells[first as usize].is_due_at(time) {
                continue;
            }
            if !self.undo_after(first as usize, &seam.zone, &mut downstream, &mut open) {
                seam.due.push(Reverse((time, first)));
                break;
            }
            let only_change = (downstream.len() == 1).then_some(first);
            dispatch!(self.runtime.simd(), _ => for &cell in &open {
                let first_bid = self.first_bids.binary_search_by_key(&cells[cell].pixel(), |bid| bid.0);
                let bid = self.scheme.replay(cell, first_bid.map_or(Bid::NONE, |at| self.first_bids[at].1), only_change);
                if bid.front != 0 && bid.time != cells[cell].time() {
                    match bid.time <= limit {
                        true => seam.due.push(Reverse((bid.time, cell as u32))),
                        false => seam.later.push((bid.time, cell as u32)),
                    }
                }
                cells[cell].set(bid);
            });
            seam.undone += downstream.len() - 1;
            seam.fixed += 1;
            if seam.fixed.is_multiple_of(CELLS_BETWEEN_CHECKPOINTS) {
                self.runtime.checkpoint()?;
            }
        }
        Ok(())
    }

    /// Fixes `first`, and opens the cells that ever later neighbours lead to. Lists them all in `downstream`, and in
    /// `open` the cells whose bids no longer hold. If that would leave the `zone`, it changes nothing and is false.
    fn undo_after(
        &self,
        first: usize,
        zone: &Range<usize>,
        downstream: &mut Vec<usize>,
        open: &mut Vec<usize>,
    ) -> bool {
        let cells = self.scheme.cells;
        downstream.clear();
        downstream.push(first);
        open.clear();
        let mut visited = 0;
        while let Some(&cell) = downstream.get(visited) {
            if !zone.contains(&cell) {
                downstream[1..].iter().for_each(|&cell| cells[cell].set_fixed(true));
                return false;
            }
            for other in self.scheme.neighbours(cell) {
                if cells[other].front() > FIXED && (cells[other].time(), other) > (cells[cell].time(), cell) {
                    cells[other].set_fixed(false);
                    downstream.push(other);
                }
                if cells[other].front() < FIXED && other != first {
                    open.push(other);
                }
            }
            visited += 1;
        }
        cells[first].set_fixed(true);
        if visited > 1 {
            downstream[1..].iter().for_each(|&cell| cells[cell].set(Bid::NONE));
            open.sort_unstable();
            open.dedup();
        }
        true
    }
}
