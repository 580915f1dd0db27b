//! The order in which nodes are visited. It depends on the graph alone.
//!
//! Consecutive nodes form blocks that touch only the next and the last. The even blocks come first and then the odd
//! ones, so that those of a phase can run at once. Within a block come sets, in which no two nodes are neighbours.

use std::ops::Range;

use crate::graph::Adjacency;

/// Blocks in a graph, where that leaves their size within these limits. In smaller ones messages travel less far.
const BLOCKS: usize = 32;
const BLOCK_SIZES: (usize, usize) = (1 << 10, 1 << 15);
/// The most nodes in a set, so that its rows stay in the L1 cache.
const LARGEST_SET: usize = 64;

pub(super) struct Block {
    pub nodes: Range<usize>,
    /// Those that touch it, and some others of the block before.
    pub edges: Range<usize>,
    /// Where each set starts, and the last one ends.
    starts: Vec<u32>,
    is_odd: bool,
}

impl Block {
    pub fn sets(&self, is_back: bool) -> impl Iterator<Item = Range<usize>> {
        let count = self.starts.len() - 1;
        (0..count)
            .map(move |step| if is_back { count - 1 - step } else { step })
            .map(|set| self.starts[set] as usize..self.starts[set + 1] as usize)
    }

    /// Whether a neighbour of one of its nodes is visited before that node.
    #[inline(always)]
    pub fn comes_first(&self, neighbour: usize, node: usize) -> bool {
        if self.nodes.contains(&neighbour) { neighbour < node } else { self.is_odd }
    }
}

pub(super) fn blocks(graph: &Adjacency) -> Vec<Block> {
    let (total, links) = (graph.starts.len() - 1, graph.links.as_slice());
    let size = (total / BLOCKS).clamp(BLOCK_SIZES.0, BLOCK_SIZES.1);
    let (mut blocks, mut before, mut touched) = (Vec::new(), 0..0, 0);
    while before.end < total {
        let nodes = before.end..(before.end + size).max(touched + 1).min(total);
        touched = graph.ends()[graph.edges_from(nodes.clone())]
            .iter()
            .map(|ends| ends[1] as usize)
            .max()
            .unwrap_or(0);
        let (mut starts, mut start) = (vec![nodes.start as u32], nodes.start);
        for node in nodes.clone() {
            // Links to lower nodes are in order, so the last is the nearest.
            let lower = graph.places(node).len() - graph.edges_from(node..node + 1).len();
            let nearest = links[graph.places(node)][..lower]
                .last()
                .map(|link| node.wrapping_add_signed(link.step as isize));
            if nearest >= Some(start) || node - start == LARGEST_SET {
                starts.push(node as u32);
                start = node;
            }
        }
        starts.push(nodes.end as u32);
        let (edges, is_odd) = (graph.edges_from(before.start..nodes.end), blocks.len() % 2 == 1);
        blocks.push(Block { nodes: nodes.clone(), edges, starts, is_odd });
        before = nodes;
    }
    blocks
}

/// The parts of `values` at these ranges, which are in order, with `size` values for each index.
pub(super) fn parts<T>(
    mut values: &mut [T],
    size: usize,
    ranges: impl ExactSizeIterator<Item = Range<usize>>,
) -> impl ExactSizeIterator<Item = &mut [T]> {
    let mut done = 0;
    ranges.map(move |range| {
        let skipped = size * (range.start - std::mem::replace(&mut done, range.end));
        values.split_off_mut(..skipped + size * range.len()).map_or(&mut [][..], |part| &mut part[skipped..])
    })
}
