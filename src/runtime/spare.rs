//! The mappings that no buffer uses. Each thread has its own shelf of them, so threads seldom meet.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use memmap2::MmapMut;

use super::process::lock;

/// The most memory that is kept between calls, and in how many pieces on one shelf.
pub(super) const SPARE_BYTES: usize = 256 << 20;
const SPARE_PIECES: usize = 256;
/// More threads than this share them.
const SHELVES: usize = 64;

/// Oldest first, with when each was put there.
type Shelf = CachePadded<Mutex<VecDeque<(MmapMut, Instant)>>>;

pub(super) struct Spare {
    shelves: Vec<Shelf>,
    bytes: CachePadded<AtomicUsize>,
}

impl Default for Spare {
    fn default() -> Self {
        Self { shelves: (0..SHELVES).map(|_| Shelf::default()).collect(), bytes: CachePadded::default() }
    }
}

impl Spare {
    /// This thread's first. Those outside a pool share one.
    fn shelves(&self) -> impl Iterator<Item = &Shelf> {
        let own = rayon::current_thread_index().map_or(0, |thread| (thread + 1) % SHELVES);
        self.shelves[own..].iter().chain(&self.shelves[..own])
    }

    /// This thread's newest piece that fits, which is the likeliest to be in its cache, or else another's.
    pub fn take(&self, size: usize) -> Option<MmapMut> {
        // A loose fit would bloat results that users keep.
        let fits = |(pages, _): &(MmapMut, _)| pages.len() >= size && pages.len() - size <= size / 4;
        self.shelves().find_map(|shelf| self.remove(shelf, |pieces| pieces.iter().rposition(fits)))
    }

    pub fn keep(&self, pages: MmapMut) {
        if pages.len() > SPARE_BYTES {
            return;
        }
        let own = self.shelves().next().expect("there are shelves");
        self.bytes.fetch_add(pages.len(), Relaxed);
        lock(own).push_back((pages, Instant::now()));
        self.remove(own, |pieces| (pieces.len() > SPARE_PIECES).then_some(0));
        while self.bytes() > SPARE_BYTES && self.free_oldest() {}
    }

    pub fn clear(&self) {
        self.shelves().for_each(|shelf| while self.remove(shelf, |_| Some(0)).is_some() {});
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn free_oldest(&self) -> bool {
        let fronts = self.shelves().filter_map(|shelf| Some((lock(shelf).front()?.1, shelf)));
        fronts.min_by_key(|front| front.0).is_some_and(|(_, shelf)| self.remove(shelf, |_| Some(0)).is_some())
    }

    /// The lock is given back before the caller can unmap the piece.
    fn remove(
        &self,
        shelf: &Shelf,
        choose: impl FnOnce(&VecDeque<(MmapMut, Instant)>) -> Option<usize>,
    ) -> Option<MmapMut> {
        let mut pieces = lock(shelf);
        let (pages, _) = choose(&pieces).and_then(|index| pieces.remove(index))?;
        self.bytes.fetch_sub(pages.len(), Relaxed);
        Some(pages)
    }
}
