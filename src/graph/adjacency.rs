//! A graph in the solvers' order, as compressed sparse rows.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::order::Lists;
use crate::Result;
use crate::runtime::{Buffer, Runtime};

/// Nodes in a task.
const GRAIN: usize = 1 << 11;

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
    /// The lower and the higher node of each edge.
    pub ends: Vec<[u32; 2]>,
    /// The longest step.
    pub reach: usize,
}

impl Adjacency {
    /// Also gives, for each of the caller's edges, twice its number here, plus one if its first node is the higher.
    pub(super) fn new(lists: &Lists, order: &[u32], runtime: &Runtime) -> Result<(Self, Vec<u32>)> {
        let mut ranks = vec![0; order.len()];
        (0..).zip(order).for_each(|(rank, &node)| ranks[node as usize] = rank);
        let mut parts = vec![Vec::new(); order.len().div_ceil(GRAIN)];
        runtime.for_each(order.chunks(GRAIN).zip(&mut parts).enumerate(), |(task, (nodes, upwards))| {
            *upwards = upward_entries(lists, &ranks, task * GRAIN, nodes);
            Ok(())
        })?;

        let (given, count) = (lists.entries.len() / 2, order.len());
        let (mut slots, mut ends) = (vec![0; given], Vec::with_capacity(given));
        let (mut starts, mut first_edges) = (vec![0; count + 1], vec![0; count + 1]);
        // The edge that each higher node got last, to tell a repeat by.
        let mut latest = vec![[u32::MAX; 2]; count];
        for part in parts {
            runtime.checkpoint()?;
            for [lower, higher, number] in part {
                let latest = &mut latest[higher as usize];
                if latest[0] != lower {
                    *latest = [lower, ends.len() as u32];
                    ends.push([lower, higher]);
                    starts[higher as usize + 1] += 1;
                    first_edges[lower as usize + 1] += 1;
                }
                slots[number as usize / 2] = 2 * latest[1] + number % 2;
            }
        }
        for node in 1..=count {
            starts[node] += starts[node - 1] + first_edges[node];
            first_edges[node] += first_edges[node - 1];
        }

        let (mut links, mut filled, mut reach) = (Buffer::new(2 * ends.len())?, vec![0; count], 0);
        let out = links.as_mut_slice();
        for (edge, &[lower, higher]) in (0..).zip(&ends) {
            let (step, [lower, higher]) = ((higher - lower) as i32, [lower as usize, higher as usize]);
            let (up, down) = (filled[lower], filled[higher]);
            out[(starts[lower] + up) as usize] = Link { step, back: down, edge };
            out[(starts[higher] + down) as usize] = Link { step: -step, back: up, edge };
            (filled[lower], filled[higher], reach) = (up + 1, down + 1, reach.max(step as usize));
        }
        Ok((Self { starts, links, first_edges, ends, reach }, slots))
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

/// The new numbers of both nodes and the caller's number, for each edge that leads up from `nodes`.
fn upward_entries(lists: &Lists, ranks: &[u32], first: usize, nodes: &[u32]) -> Vec<[u32; 3]> {
    let most: usize = nodes.iter().map(|&node| lists.of(node).len()).sum();
    let (mut upwards, mut count) = (vec![[0; 3]; most + 1], 0);
    for (own, &node) in (first as u32..).zip(nodes) {
        for &[other, number] in lists.of(node) {
            let other = ranks[other as usize];
            upwards[count] = [own, other, number];
            count += usize::from(other > own);
        }
    }
    upwards.truncate(count);
    upwards
}
