//! A graph in the solvers' order, as compressed sparse rows.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::runtime::{Buffer, Runtime};

/// One way along an edge.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Link {
    /// From the node's number to its neighbour's.
    pub step: i32,
    /// Which of the neighbour's links leads back.
    pub back: u32,
    pub edge: u32,
}

/// Edges are numbered in the order of their lower nodes, and none repeats.
pub(crate) struct Adjacency {
    /// Where each node's links start, and the last one's end.
    pub starts: Vec<u32>,
    /// Each node's go to lower nodes, and then to higher ones.
    pub links: Buffer<Link>,
    /// The first edge whose lower node is this one or a later one, and the number of edges.
    pub first_edges: Vec<u32>,
    ends: Buffer<[u32; 2]>,
    /// The longest step.
    pub reach: usize,
}

impl Adjacency {
    /// Renumbers the caller's edges, `given`. Also gives for each twice its number here, plus one if its first node is the higher.
    pub(super) fn new(
        given: &mut [[u32; 2]],
        order: &[u32],
        runtime: &Runtime,
    ) -> Result<(Self, Buffer<u32>)> {
        let (count, mut ranks) = (order.len(), vec![0; order.len()]);
        (0..).zip(order).for_each(|(rank, &node)| ranks[node as usize] = rank);
        given.as_flattened_mut().iter_mut().for_each(|node| *node = ranks[*node as usize]);
        // A counting sort by the lower node, of the higher node and the caller's number.
        let (mut next, mut sorted) =
            (starts(count, given.iter().map(|&[a, b]| a.min(b))), Buffer::new(given.len())?);
        let sorted: &mut [[u32; 2]] = sorted.as_mut_slice();
        for (number, &[a, b]) in (0..).zip(&*given) {
            let next = &mut next[a.min(b) as usize];
            sorted[*next as usize] = [a.max(b), 2 * number + u32::from(a > b)];
            *next += 1;
        }
        runtime.checkpoint()?;

        let (mut slots, mut ends) = (Buffer::new(given.len())?, Buffer::new(given.len())?);
        let (numbers, pairs, mut edges, mut place) = (slots.as_mut_slice(), ends.as_mut_slice(), 0, 0);
        let (mut first_edges, mut starts) = (vec![0; count + 1], vec![0; count + 1]);
        // One more than the edge that each node was last the higher of, to tell a repeat by.
        let latest = &mut ranks;
        latest.fill(0);
        for (lower, &end) in (0..).zip(&next[..count]) {
            let first = edges;
            for &[higher, number] in &sorted[std::mem::replace(&mut place, end as usize)..end as usize] {
                if latest[higher as usize] <= first {
                    (pairs[edges as usize], edges) = ([lower, higher], edges + 1);
                    (latest[higher as usize], starts[higher as usize + 1]) =
                        (edges, starts[higher as usize + 1] + 1);
                }
                numbers[number as usize / 2] = 2 * (latest[higher as usize] - 1) + number % 2;
            }
            first_edges[lower as usize + 1] = edges;
            starts[lower as usize + 1] += starts[lower as usize] + edges - first;
        }
        runtime.checkpoint()?;

        let (mut links, filled, mut reach) = (Buffer::new(2 * edges as usize)?, latest, 0);
        let out = links.as_mut_slice();
        filled.fill(0);
        for (edge, &[lower, higher]) in (0..edges).zip(&*pairs) {
            let (step, [lower, higher]) = ((higher - lower) as i32, [lower as usize, higher as usize]);
            let (up, down) = (filled[lower], filled[higher]);
            out[(starts[lower] + up) as usize] = Link { step, back: down, edge };
            out[(starts[higher] + down) as usize] = Link { step: -step, back: up, edge };
            (filled[lower], filled[higher], reach) = (up + 1, down + 1, reach.max(step as usize));
        }
        Ok((Self { starts, links, first_edges, ends, reach }, slots))
    }

    /// The lower and the higher node of each edge.
    #[inline(always)]
    pub fn ends(&self) -> &[[u32; 2]] {
        &self.ends.as_slice()[..self.first_edges[self.first_edges.len() - 1] as usize]
    }

    #[inline(always)]
    pub fn places(&self, node: usize) -> Range<usize> {
        self.starts[node] as usize..self.starts[node + 1] as usize
    }

    /// The edges whose lower nodes are among these.
    #[inline(always)]
    pub fn edges_from(&self, nodes: Range<usize>) -> Range<usize> {
        self.first_edges[nodes.start] as usize..self.first_edges[nodes.end] as usize
    }
}

/// Where each key's entries start if they are sorted by it, and where the last one's end.
pub(super) fn starts(count: usize, keys: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut starts = vec![0; count + 1];
    keys.for_each(|key| starts[key as usize + 1] += 1);
    (1..=count).for_each(|key| starts[key] += starts[key - 1]);
    starts
}
