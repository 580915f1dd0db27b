//! Spreading sparse hints to the pixels nearby that look alike.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::grid::Rows;
use crate::runtime::{Runtime, dispatch};

/// A hint's distance from a pixel is their difference in the guide, plus a little for each step between them.
pub(super) struct Spread<'a> {
    hints: Rows<'a, f32>,
    guide: Rows<'a, u8>,
    shape: (usize, usize),
    /// In pixels along each axis. It is under 128.
    reach: usize,
    /// A hint has no say from this distance on.
    fading: u32,
}

impl<'a> Spread<'a> {
    /// Only finite values are hints.
    pub fn new(hints: ArrayView2<'a, f32>, guide: ArrayView2<'a, u8>, reach: usize, fading: u8) -> Self {
        Self {
            shape: hints.dim(),
            hints: Rows::new(hints),
            guide: Rows::new(guide),
            reach,
            fading: fading.into(),
        }
    }

    /// What is left of a hint's `say` at a distance.
    pub fn faded(&self, say: u16, distance: u32) -> u16 {
        (u32::from(say) * (self.fading - distance) / self.fading) as u16
    }

    /// Visits the pixels of these rows that have a hint, by their place in them, with the nearest and its distance.
    pub fn over(&self, rows: Range<usize>, runtime: &Runtime, mut visit: impl FnMut(usize, f32, u32)) {
        /// Columns that a hint is tried on at once.
        const SPAN: usize = 16;
        let ((height, width), reach) = (self.shape, self.reach);
        let (stride, per_step) = (width + 2 * reach + SPAN, self.fading.div_ceil(4 * reach as u32));
        // A bid is a distance, and below it where the hint lies in the pixel's window. The earlier wins a tie.
        let (mut bids, mut guide) =
            (vec![self.fading << 16; rows.len() * stride], vec![0; rows.len() * stride]);
        for (y, out) in rows.clone().zip(guide.chunks_exact_mut(stride)) {
            out[reach..reach + width].copy_from_slice(self.guide.row(y));
        }
        let part = |step: usize| (step.abs_diff(reach) as u32 * per_step) << 16;
        let across: Vec<u32> =
            (0..(2 * reach + 1).next_multiple_of(SPAN))
                .map(|step| {
                    if step <= 2 * reach { part(step) | (2 * reach - step) as u32 } else { self.fading << 16 }
                })
                .collect();
        dispatch!(runtime.simd(), _ => for y in rows.start.saturating_sub(reach)..height.min(rows.end + reach) {
            for (x, (_, &own)) in self.hints.row(y).iter().zip(self.guide.row(y)).enumerate().filter(|(_, (hint, _))| hint.is_finite()) {
                for row in rows.start.max(y.saturating_sub(reach))..rows.end.min(y + reach + 1) {
                    let (start, down) = ((row - rows.start) * stride + x, part(y + reach - row) | ((y + reach - row) as u32) << 8);
                    let spans = bids[start..].as_chunks_mut::<SPAN>().0.iter_mut().zip(guide[start..].as_chunks::<SPAN>().0);
                    for ((bids, guide), across) in spans.zip(across.as_chunks::<SPAN>().0) {
                        *bids = std::array::from_fn(|at| bids[at].min((u32::from(own.abs_diff(guide[at])) << 16) + down + across[at]));
                    }
                }
            }
        });
        for (index, (y, bids)) in rows.zip(bids.chunks_exact(stride)).enumerate() {
            for (x, &bid) in
                bids[reach..reach + width].iter().enumerate().filter(|(_, bid)| **bid >> 16 < self.fading)
            {
                let [right, down, ..] = bid.to_le_bytes().map(usize::from);
                visit(index * width + x, self.hints.row(y + down - reach)[x + right - reach], bid >> 16);
            }
        }
    }
}
