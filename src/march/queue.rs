//! A priority queue for times that only move forwards.
//!
//! It is a radix heap on the leading bits of the times, so it needs no bucket width. The earliest buckets are
//! sorted into a run. That keeps the exact order with few branches, and says which cells to fetch ahead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u32::BITS.div_ceil(DIGIT_BITS) as usize;
/// A run takes about this share of the waiting cells. The longer it is, the more cells overtake it.
const RUN_SHARE: usize = 20;
const RUN_LENGTHS: (usize, usize) = (48, 1024);
/// The keys of a time and of its double differ by this much.
const DOUBLING: u32 = 1 << 20;
/// An emptied bucket keeps memory for this many entries at most.
const KEPT: usize = 1 << 9;

/// The bits of a time, and a cell. Cells are fixed in this order.
pub(super) type Due = (u64, u32);

/// A cell that waits in a bucket.
#[derive(Clone, Copy)]
struct Entry {
    key: u32,
    cell: u32,
}

/// Times are not negative, so their bits order as they do.
#[inline(always)]
fn key(time: u64) -> u32 {
    (time >> 32) as u32
}

pub(super) struct Queue {
    /// By the highest digit in which a key differs from `horizon`, and then by that digit.
    buckets: Box<[Vec<Entry>; LEVELS * DIGITS]>,
    /// For each level, a bit for each bucket that has entries.
    filled: [u64; LEVELS],
    waiting: usize,
    /// Later keys are in `buckets`, and the others in `run` or `late`.
    horizon: u32,
    /// Times and cells, in order from `next` on.
    run: Vec<Due>,
    next: usize,
    /// What arrived after `run` was sorted.
    late: BinaryHeap<Reverse<Due>>,
    /// Not yet in `buckets`. Filing many at once is faster.
    unfiled: Vec<Entry>,
    taken: Vec<Entry>,
    words: Vec<u64>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            buckets: Box::new([const { Vec::new() }; LEVELS * DIGITS]),
            filled: [0; LEVELS],
            waiting: 0,
            horizon: 0,
            run: Vec::new(),
            next: 0,
            late: BinaryHeap::new(),
            unfiled: Vec::new(),
            taken: Vec::new(),
            words: Vec::new(),
        }
    }
}

impl Queue {
    /// Adds a cell, or gives it another time. It may still come at the times that it had before.
    #[inline(always)]
    pub fn push(&mut self, time: u64, cell: usize) {
        if key(time) > self.horizon {
            self.unfiled.push(Entry { key: key(time), cell: cell as u32 });
        } else {
            self.late.push(Reverse((time, cell as u32)));
        }
    }

    /// The earliest cell, given the last time pushed for each.
    #[inline(always)]
    pub fn peek(&mut self, time_of: impl Fn(usize) -> u64) -> Option<Due> {
        loop {
            match (self.run.get(self.next), self.late.peek()) {
                (Some(&due), late) if late.is_none_or(|late| due <= late.0) => return Some(due),
                (_, Some(late)) => return Some(late.0),
                _ => self.refill(&time_of)?,
            }
        }
    }

    /// Takes the earliest cell, unless it is later than `limit`.
    #[inline(always)]
    pub fn pop(&mut self, limit: u64, time_of: impl Fn(usize) -> u64) -> Option<Due> {
        if let Some(&due) = self.run.get(self.next)
            && due.0 <= limit
            && self.late.peek().is_none_or(|late| due.0 < late.0.0)
        {
            self.next += 1;
            return Some(due);
        }
        let due = self.peek(time_of).filter(|due| due.0 <= limit)?;
        if self.run.get(self.next) == Some(&due) {
            self.next += 1;
        } else {
            self.late.pop();
        }
        Some(due)
    }

    /// How many entries wait, outdated ones included.
    pub fn len(&self) -> usize {
        self.waiting + self.unfiled.len() + self.run.len() - self.next + self.late.len()
    }

    /// All that wait, in any order.
    pub fn into_dues(self, time_of: impl Fn(usize) -> u64) -> Vec<Due> {
        let entries = self.buckets.iter().flatten().chain(&self.unfiled);
        let dues = entries.filter_map(|entry| {
            Some((time_of(entry.cell as usize), entry.cell)).filter(|due| key(due.0) == entry.key)
        });
        dues.chain(self.run[self.next..].iter().copied()).chain(self.late.iter().map(|late| late.0)).collect()
    }

    /// The cell that will probably come after `count` others, and at the start of a run those others too.
    #[inline(always)]
    pub fn coming(&self, count: usize) -> impl Iterator<Item = usize> {
        let first = if self.next == 1 { 1 } else { self.next + count };
        let dues = self.run.get(first..self.run.len().min(self.next + count + 1));
        dues.unwrap_or_default().iter().map(|&(_, cell)| cell as usize)
    }

    #[inline(always)]
    fn file(&mut self, entries: &[Entry]) {
        let (buckets, filled, horizon) = (&mut *self.buckets, &mut self.filled, self.horizon);
        for &entry in entries {
            let level = ((entry.key ^ horizon) | 1).ilog2() / DIGIT_BITS;
            let digit = (entry.key >> (level * DIGIT_BITS)) as usize % DIGITS;
            filled[level as usize] |= 1 << digit;
            buckets[level as usize * DIGITS + digit].push(entry);
        }
    }

    /// Makes the next run. None if nothing waits.
    #[inline(always)]
    fn refill(&mut self, time_of: impl Fn(usize) -> u64) -> Option<()> {
        let mut unfiled = std::mem::take(&mut self.unfiled);
        self.file(&unfiled);
        self.waiting += unfiled.len();
        unfiled.clear();
        self.unfiled = unfiled;

        self.take_earliest();
        self.waiting -= self.taken.len();
        self.horizon = self.taken.iter().map(|entry| entry.key).max()?;
        // Single words sort twice as fast as pairs. Each is a key, and a cell to break ties for now.
        self.words.resize(self.taken.len(), 0);
        let mut kept = 0;
        for entry in &self.taken {
            self.words[kept] = u64::from(entry.key) << 32 | u64::from(entry.cell);
            kept += usize::from(key(time_of(entry.cell as usize)) == entry.key);
        }
        self.words[..kept].sort_unstable();
        self.run.clear();
        self.run.extend(self.words[..kept].iter().map(|&word| (time_of(word as u32 as usize), word as u32)));
        let mut sorted = 0;
        while let Some(ahead) = self.run[sorted..].windows(2).position(|pair| pair[1].0 < pair[0].0) {
            let tied = key(self.run[sorted + ahead].0);
            let start = sorted + ahead
                - self.run[..sorted + ahead].iter().rev().take_while(|due| key(due.0) == tied).count();
            sorted = start + self.run[start..].iter().take_while(|due| key(due.0) == tied).count();
            self.run[start..sorted].sort_unstable();
        }
        self.next = 0;
        Some(())
    }

    /// Moves the earliest buckets to `taken`, splitting those that are too large.
    #[inline(always)]
    fn take_earliest(&mut self) {
        let length = (self.waiting / RUN_SHARE).clamp(RUN_LENGTHS.0, RUN_LENGTHS.1);
        self.taken.clear();
        while let Some(level) = self.filled.iter().position(|&filled| filled != 0) {
            let index = level * DIGITS + self.filled[level].trailing_zeros() as usize;
            // A run that reached far ahead would leave everything until then to the slow heap.
            let is_near = 1 << (level as u32 * DIGIT_BITS) < DOUBLING
                && self.taken.first().is_none_or(|first| self.buckets[index][0].key - first.key < DOUBLING);
            let fits = is_near && self.taken.len() + self.buckets[index].len() <= 2 * length;
            if !fits && !self.taken.is_empty() {
                return;
            }
            self.filled[level] &= self.filled[level] - 1;
            let mut entries = std::mem::take(&mut self.buckets[index]);
            if fits || level == 0 {
                self.taken.extend_from_slice(&entries);
            } else {
                self.horizon = entries.iter().fold(u32::MAX, |first, entry| first.min(entry.key));
                self.file(&entries);
            }
            if entries.capacity() <= KEPT {
                entries.clear();
                self.buckets[index] = entries;
            }
            if self.taken.len() >= length {
                return;
            }
        }
    }
}
