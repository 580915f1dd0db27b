//! The runs of a map of flags, and the pieces in which they hang together.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::grid::{Forest, load, load_or_zero, set_bits};
use crate::runtime::{SimdLevel, dispatch};

/// Consecutive places in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub y: u32,
    pub start: u32,
    pub end: u32,
}

impl Run {
    pub fn row(&self) -> usize {
        self.y as usize
    }

    pub fn columns(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// In these numbered rows, the runs of bytes that have any of the `bits`.
pub(super) fn runs_of<'a>(
    rows: impl Iterator<Item = (usize, &'a [u8])>,
    bits: u8,
    level: SimdLevel,
) -> Vec<Run> {
    let mut runs = Vec::new();
    dispatch!(level, simd => for (y, row) in rows {
        push_runs(simd, (y as u32, row), bits, &mut runs);
    });
    runs
}

#[inline(always)]
fn push_runs<S: Simd>(simd: S, (y, row): (u32, &[u8]), bits: u8, runs: &mut Vec<Run>) {
    let (lanes, mut start) = (S::u8s::LEN, None);
    let all = u64::MAX >> (64 - lanes);
    for at in (0..row.len()).step_by(lanes) {
        // The last vector steps back to fit, if it can.
        let from = at.min(row.len().saturating_sub(lanes));
        let bytes: S::u8s =
            if row.len() < lanes { load_or_zero(simd, row, 0) } else { load(simd, row, from) };
        let set = (!(bytes & bits).simd_eq(0).to_bitmask() & all) >> (at - from);
        for place in set_bits((set ^ (set << 1 | u64::from(start.is_some()))) & all) {
            let x = (at + place) as u32;
            match start.take() {
                Some(start) => runs.push(Run { y, start, end: x }),
                None => start = Some(x),
            }
        }
    }
    runs.extend(start.map(|start| Run { y, start, end: row.len() as u32 }));
}

/// Runs that touch at their sides or corners.
pub(super) struct Pieces {
    /// In reading order.
    pub runs: Vec<Run>,
    /// Each run's piece. They are numbered in the order of their first runs.
    pub numbers: Vec<usize>,
    pub count: usize,
}

impl Pieces {
    /// Joins runs that come in reading order.
    pub fn new(runs: Vec<Run>) -> Self {
        let (mut forest, mut above) = (Forest::default(), 0);
        forest.grow(runs.len());
        for (index, run) in runs.iter().enumerate() {
            while (runs[above].y + 1, runs[above].end) < (run.y, run.start) {
                above += 1;
            }
            for other in
                (above..index).take_while(|&other| runs[other].y < run.y && runs[other].start <= run.end)
            {
                forest.join(other, index);
            }
        }
        let (numbers, count) = forest.numbered();
        Self { runs, numbers: numbers.into_iter().map(|number| number as usize).collect(), count }
    }

    /// For each piece, what `add` makes of its runs.
    pub fn fold<T: Clone>(&self, empty: T, mut add: impl FnMut(&mut T, Run)) -> Vec<T> {
        let mut sums = vec![empty; self.count];
        self.runs.iter().zip(&self.numbers).for_each(|(&run, &piece)| add(&mut sums[piece], run));
        sums
    }

    /// The runs of the pieces whose numbers pass the test.
    pub fn runs_where(&self, is_wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = Run> {
        self.runs.iter().zip(&self.numbers).filter(move |&(_, &piece)| is_wanted(piece)).map(|(&run, _)| run)
    }
}
