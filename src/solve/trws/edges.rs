//! A site's view of its edges, and the hand-over of those that cross from one slab to the next.
//!
//! The tail keeps a crossing edge, one lane below its head. The head works on a copy in the ghost, which is moved
//! up a lane; the first lane's copy comes from the previous group's mail.

use fearless_simd::prelude::*;

use super::slabs::{Crossing, Neighbour, Slabs};
use crate::grid::{load, prefetch};

pub(super) struct Edges<'a, S> {
    simd: S,
    slabs: &'a Slabs,
    count: usize,
    links: usize,
    ghost: usize,
    messages: &'a mut [f32],
    weights: &'a mut [f32],
    labels: &'a mut [f32],
    mail: &'a mut [Vec<f32>; 2],
}

impl<'a, S: Simd> Edges<'a, S> {
    const LANES: usize = S::f32s::LEN;

    #[inline(always)]
    pub fn new(
        simd: S,
        slabs: &'a Slabs,
        count: usize,
        buffers: [&'a mut [f32]; 3],
        mail: &'a mut [Vec<f32>; 2],
    ) -> Self {
        let [messages, weights, labels] = buffers;
        Self {
            simd,
            slabs,
            count,
            links: slabs.links.len(),
            ghost: slabs.ghost(),
            messages,
            weights,
            labels,
            mail,
        }
    }

    #[inline(always)]
    fn edge(&self, site: usize, neighbour: &Neighbour) -> usize {
        (if neighbour.is_ghost { self.ghost } else { site } * self.links).wrapping_add_signed(neighbour.edge)
    }

    #[inline(always)]
    pub fn weight(&self, site: usize, neighbour: &Neighbour) -> S::f32s {
        load(self.simd, self.weights, self.edge(site, neighbour) * Self::LANES)
    }

    #[inline(always)]
    pub fn prefetch_weight(&self, site: usize, neighbour: &Neighbour, sites_ahead: isize) {
        let at = self.edge(site, neighbour) as isize + sites_ahead * self.links as isize;
        prefetch(self.weights.as_ptr().wrapping_offset(at * Self::LANES as isize));
    }

    /// From one site's messages to the next one's.
    #[inline(always)]
    pub fn site_size(&self) -> isize {
        (self.links * self.count * Self::LANES) as isize
    }

    #[inline(always)]
    pub fn message(&self, site: usize, neighbour: &Neighbour) -> &[f32] {
        let size = self.count * Self::LANES;
        &self.messages[self.edge(site, neighbour) * size..][..size]
    }

    #[inline(always)]
    pub fn message_mut(&mut self, site: usize, neighbour: &Neighbour) -> &mut [f32] {
        let (edge, size) = (self.edge(site, neighbour), self.count * Self::LANES);
        &mut self.messages[edge * size..][..size]
    }

    #[inline(always)]
    pub fn label(&self, site: usize, neighbour: &Neighbour) -> S::f32s {
        let site = if neighbour.is_ghost { self.ghost } else { site };
        load(self.simd, self.labels, site.wrapping_add_signed(neighbour.label) * Self::LANES)
    }

    #[inline(always)]
    pub fn set_label(&mut self, site: usize, labels: S::f32s) {
        labels.store_slice(&mut self.labels[site * Self::LANES..][..Self::LANES]);
    }

    /// How many of the edges to these neighbours exist.
    #[inline(always)]
    pub fn present(&self, site: usize, neighbours: &[Neighbour]) -> S::f32s {
        let mut present = S::f32s::splat(self.simd, 0.0);
        for neighbour in neighbours {
            present = self.weight(site, neighbour).simd_gt(0.0).select(present + 1.0, present);
        }
        present
    }

    /// Adds these neighbours' messages to `beliefs`.
    #[inline(always)]
    pub fn add(&self, beliefs: &mut [S::f32s], site: usize, neighbours: &[Neighbour]) {
        for neighbour in neighbours {
            for (belief, message) in
                beliefs.iter_mut().zip(self.message(site, neighbour).chunks_exact(Self::LANES))
            {
                *belief += S::f32s::from_slice(self.simd, message);
            }
        }
    }

    /// Brings in the crossing edges of a column's heads and, on the way back, of the last lane's tail.
    #[inline(always)]
    pub fn enter(&mut self, column: usize, is_back: bool) {
        let (simd, lanes, count, size) = (self.simd, Self::LANES, self.count, self.count * Self::LANES);
        for (index, &crossing) in self.slabs.crossings.iter().enumerate() {
            let tail = self.tail_of_heads(column, crossing);
            let (kept, copy) = (tail * self.links + crossing.link, self.ghost * self.links + crossing.link);
            let letter = self.letter(column, index).map(|at| &self.mail[0][at..at + count + 2]);
            let outer = |at: usize| letter.map_or(0.0, |letter| letter[at]);
            for label in 0..count {
                move_up(
                    simd,
                    self.messages,
                    (kept * size + label * lanes, copy * size + label * lanes),
                    outer(label),
                );
            }
            move_up(simd, self.weights, (kept * lanes, copy * lanes), outer(count));
            move_up(
                simd,
                self.labels,
                (tail * lanes, (self.ghost + crossing.link) * lanes),
                outer(count + 1),
            );

            if let Some(at) = self.letter_of_last_tail(column, index).filter(|_| is_back) {
                let edge = self.slabs.site(column, self.slabs.thickness - 1) * self.links + crossing.link;
                let message = self.messages[edge * size..][..size].chunks_exact_mut(lanes);
                message.zip(&self.mail[1][at..]).for_each(|(vector, &value)| vector[lanes - 1] = value);
            }
        }
    }

    /// Hands on what a column sent across: its last lane's tail forwards, or its heads back.
    #[inline(always)]
    pub fn leave(&mut self, column: usize, is_back: bool) {
        let (simd, lanes, count, size) = (self.simd, Self::LANES, self.count, self.count * Self::LANES);
        for (index, &crossing) in self.slabs.crossings.iter().enumerate() {
            if is_back {
                let kept = self.tail_of_heads(column, crossing) * self.links + crossing.link;
                let (copy, letter) = (self.ghost * self.links + crossing.link, self.letter(column, index));
                for label in 0..count {
                    let message: S::f32s = load(simd, self.messages, copy * size + label * lanes);
                    message
                        .shift_elements_left::<1>(0.0)
                        .store_slice(&mut self.messages[kept * size + label * lanes..][..lanes]);
                    if let Some(at) = letter {
                        self.mail[0][at + label] = message[0];
                    }
                }
            } else if let Some(at) = self.letter_of_last_tail(column, index) {
                let tail = self.slabs.site(column, self.slabs.thickness - 1);
                let (edge, letter) =
                    (tail * self.links + crossing.link, &mut self.mail[1][at..at + count + 2]);
                let message = self.messages[edge * size..][..size].chunks_exact(lanes);
                letter.iter_mut().zip(message).for_each(|(value, vector)| *value = vector[lanes - 1]);
                letter[count..].copy_from_slice(&[
                    self.weights[(edge + 1) * lanes - 1],
                    self.labels[(tail + 1) * lanes - 1],
                ]);
            }
        }
    }

    /// The site whose lanes are the tails of a column's heads.
    #[inline(always)]
    fn tail_of_heads(&self, column: usize, crossing: Crossing) -> usize {
        self.slabs.site(
            column.wrapping_add_signed(-crossing.shift - self.slabs.lag as isize),
            self.slabs.thickness - 1,
        )
    }

    /// The place in the mail of an edge to a head in this column of the grid, if there is such a column.
    #[inline(always)]
    fn letter(&self, column: usize, crossing: usize) -> Option<usize> {
        (column < self.slabs.length)
            .then(|| (column * self.slabs.crossings.len() + crossing) * (self.count + 2))
    }

    #[inline(always)]
    fn letter_of_last_tail(&self, column: usize, crossing: usize) -> Option<usize> {
        let behind = ((Self::LANES - 1) * self.slabs.lag) as isize;
        self.letter(column.wrapping_add_signed(self.slabs.crossings[crossing].shift - behind), crossing)
    }
}

/// Copies a vector up by one lane, with `first` in the lane that this leaves empty.
#[inline(always)]
fn move_up<S: Simd>(simd: S, values: &mut [f32], (from, to): (usize, usize), first: f32) {
    load::<S, S::f32s>(simd, values, from)
        .shift_elements_right::<1>(first)
        .store_slice(&mut values[to..][..S::f32s::LEN]);
}
