//! The sweep: messages up and down a bundle of lines, for any cost type, label set and direction.
//!
//! Costs lie in square tiles, as `tile[pixel along the line][label][line]`.

use fearless_simd::prelude::*;

use crate::Result;
use crate::grid::{Cost, load, prefetch};
use crate::runtime::{Runtime, dispatch};
use crate::solve::message::{Link, Plan, Relay, with_relay};

/// As many parallel lines as a vector has lanes.
pub(super) struct Lines<'a, T> {
    /// Pixels in a line.
    pub length: usize,
    /// Labels of a pixel.
    pub count: usize,
    /// For each pixel and one more, the weight or cap of the edge before it: 0 at both ends.
    pub edges: &'a [T],
    /// Whether `edges` are weights.
    pub weighted: bool,
    /// Each pixel's candidates, in the layout of the costs. Empty if the labels are a range.
    pub candidates: &'a [T],
    /// Their values for a pixel.
    pub planes: usize,
}

/// What the messages from both sides are added to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Onto {
    /// The costs, overwriting the sums.
    Costs,
    /// Whatever the sums hold.
    Sums,
}

/// Gets a tile's index, costs and final sums, while they are still in cache.
pub(super) type Finish<'a, T> = dyn FnMut(usize, &mut [T], &mut [T]) + 'a;

/// Sends messages along `lines` in both directions, and leaves what they add up to in `sums`.
pub(super) fn sweep<T: Cost>(
    (plan, lines): (&Plan<T>, &Lines<T>),
    tiles: &mut [&mut [T]],
    (sums, onto): (&mut [T], Onto),
    finish: &mut Finish<T>,
    runtime: &Runtime,
) -> Result<()> {
    dispatch!(runtime.simd(), simd => with_relay!(simd, plan, lines.count, relay => {
        let mut walk = Walk { simd, relay, lines, cap: plan.cap };
        for (index, (costs, sums)) in tiles.iter().zip(sums.chunks_exact_mut(tiles[0].len())).enumerate() {
            runtime.checkpoint()?;
            match onto {
                Onto::Costs => walk.tile::<false, true>(index, costs, sums),
                Onto::Sums => walk.tile::<false, false>(index, costs, sums),
            }
        }
        for (index, sums) in sums.chunks_exact_mut(tiles[0].len()).enumerate().rev() {
            runtime.checkpoint()?;
            walk.tile::<true, false>(index, tiles[index], sums);
            finish(index, tiles[index], sums);
        }
        Ok(())
    }))
}

struct Walk<'a, S, T, R> {
    simd: S,
    relay: &'a mut R,
    lines: &'a Lines<'a, T>,
    cap: T,
}

impl<S: Simd, T: Cost, R: Relay<S, T>> Walk<'_, S, T, R> {
    #[inline(always)]
    fn tile<const BACKWARDS: bool, const ONTO_COSTS: bool>(
        &mut self,
        index: usize,
        costs: &[T],
        sums: &mut [T],
    ) {
        let (simd, lanes) = (self.simd, T::Vector::<S>::LEN);
        let size = self.lines.count * lanes;
        let pixels = (self.lines.length - index * lanes).min(lanes);
        if ONTO_COSTS {
            // Leftover bits could be subnormal floats, which would slow every lane of the next sweep.
            sums[pixels * size..].fill(T::default());
        }
        let ahead = if BACKWARDS { -(size as isize) } else { size as isize };
        for step in 0..pixels {
            let offset = if BACKWARDS { pixels - 1 - step } else { step };
            let (costs, sums) = (&costs[offset * size..][..size], &mut sums[offset * size..][..size]);
            let pixel = index * lanes + offset;
            self.relay.step(
                self.link(pixel, BACKWARDS),
                #[inline(always)]
                |label, message| {
                    let sum = &mut sums[label * lanes..][..lanes];
                    if R::ZIGZAGS {
                        prefetch(costs.as_ptr().wrapping_add(label * lanes).wrapping_offset(ahead));
                        prefetch(sum.as_ptr().wrapping_offset(ahead));
                    }
                    let onwards = T::plus(load(simd, costs, label * lanes), message);
                    if ONTO_COSTS { onwards } else { T::plus(load(simd, sum, 0), message) }.store_slice(sum);
                    onwards
                },
            );
        }
    }
}

impl<'a, S: Simd, T: Cost, R> Walk<'a, S, T, R> {
    /// The edge over which a message reaches `pixel`.
    #[inline(always)]
    fn link(&self, pixel: usize, backwards: bool) -> Link<'a, S, T> {
        let (simd, lanes, lines) = (self.simd, T::Vector::<S>::LEN, self.lines);
        let (before, after) =
            (load(simd, lines.edges, pixel * lanes), load(simd, lines.edges, (pixel + 1) * lanes));
        let (edge, next, sender) = match backwards {
            false => (before, after, pixel.saturating_sub(1)),
            true => (after, before, (pixel + 1).min(lines.length - 1)),
        };
        let cap = T::Vector::<S>::splat(simd, self.cap);
        let size = lines.planes * lanes;
        let candidates =
            |pixel: usize| lines.candidates.get(pixel * size..(pixel + 1) * size).unwrap_or_default();
        Link {
            cap: if lines.weighted { T::times(edge, cap) } else { cap.min(edge) },
            weights: lines.weighted.then_some([edge, next]),
            labels: [candidates(sender), candidates(pixel)],
            backwards,
        }
    }
}
