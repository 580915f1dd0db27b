//! What marching knows of a pixel, in a form that threads can share.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Set in the front of a cell that is settled. Alone, it marks a wall.
pub(super) const FIXED: u32 = 1 << 31;

/// A time at which a front could arrive.
#[derive(Clone, Copy)]
pub(super) struct Bid {
    /// As bits, which order as the times do, with NaN later than never.
    pub time: u64,
    /// Counted from 1, in the order of the labels.
    pub front: u32,
    /// For the front of a point, the time over the distance from there.
    pub pace: f64,
}

impl Bid {
    pub const NONE: Self = Self { time: f64::INFINITY.to_bits(), front: 0, pace: 0.0 };
    pub const WALL: Self = Self { front: FIXED, ..Self::NONE };

    #[inline(always)]
    pub fn beats(self, other: Self) -> bool {
        (self.time, self.front) < (other.time, other.front)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        if other.beats(self) { other } else { self }
    }
}

/// A pixel, with the best bid for it so far. `PACES` is 1 for second order, and 0 for first, which needs none.
///
/// No two threads write one cell between two of their meetings, so relaxed atomics do: plain loads and stores.
#[repr(C)]
pub(super) struct Cell<const PACES: usize> {
    time: AtomicU64,
    front: AtomicU32,
    pixel: AtomicU32,
    pace: [AtomicU64; PACES],
}

impl<const PACES: usize> Cell<PACES> {
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    #[expect(unsafe_code, reason = "`AtomicU64::from_mut_slice` is not stable, and the memory is recycled")]
    pub fn share(words: &mut [u64]) -> &[Self] {
        let first = words.as_mut_ptr().cast::<Self>();
        assert!(first.is_aligned());
        // SAFETY: a cell is atomic integers without padding, so any bits are one. The cells lie within `words`,
        // which stay borrowed exclusively for as long as they live.
        unsafe { std::slice::from_raw_parts(first, words.len() / Self::WORDS) }
    }

    #[inline(always)]
    pub fn time(&self) -> u64 {
        self.time.load(Relaxed)
    }

    #[inline(always)]
    pub fn front(&self) -> u32 {
        self.front.load(Relaxed)
    }

    #[inline(always)]
    pub fn pixel(&self) -> usize {
        self.pixel.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn pace(&self) -> f64 {
        self.pace.first().map_or(0.0, |pace| f64::from_bits(pace.load(Relaxed)))
    }

    #[inline(always)]
    pub fn bid(&self) -> Bid {
        Bid { time: self.time(), front: self.front(), pace: self.pace() }
    }

    /// Whether the cell is open, and its best bid is for this time.
    #[inline(always)]
    pub fn is_due_at(&self, time: u64) -> bool {
        (self.front() < FIXED) & (self.time() == time)
    }

    #[inline(always)]
    pub fn set(&self, bid: Bid) {
        self.time.store(bid.time, Relaxed);
        self.front.store(bid.front, Relaxed);
        self.pace.iter().for_each(|pace| pace.store(bid.pace.to_bits(), Relaxed));
    }

    #[inline(always)]
    pub fn set_pixel(&self, pixel: usize) {
        self.pixel.store(pixel as u32, Relaxed);
    }

    #[inline(always)]
    pub fn set_fixed(&self, is_fixed: bool) {
        self.front.store(self.front() & !FIXED | if is_fixed { FIXED } else { 0 }, Relaxed);
    }
}
