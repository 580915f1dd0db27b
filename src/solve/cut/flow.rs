//! Maximum flow on a grid.
//!
//! Arcs are strides, so a node stores only its capacities. Runs of nodes that fit the cache are solved apart and
//! then joined in pairs, keeping their search trees (Liu and Sun 2010, doi:10.1109/CVPR.2010.5539898).

use super::search::{Node, Search};
use crate::Result;
use crate::runtime::{Buffer, Runtime};

/// Members in a first run: about as many as the L2 cache holds. Shorter runs waste work on their borders,
const RUN: usize = 1 << 14;
/// but a small graph is still shared between threads, down to this many.
const SHORTEST_RUN: usize = 1 << 11;

/// A node for each pixel. One that takes no part is zeros, and has no capacity towards it.
pub(super) struct Graph {
    nodes: Buffer<Node>,
    excess: Buffer<f64>,
    capacities: Buffer<f64>,
    /// Each direction forwards and then back, so that `arc ^ 1` is the reverse.
    pub strides: Vec<isize>,
}

/// Consecutive nodes.
pub(super) struct Run<'a> {
    pub first: usize,
    pub nodes: &'a mut [Node],
    /// What is left of the arc from the source if positive, and of the one to the sink if negative.
    pub excess: &'a mut [f64],
    /// `[node][arc]`.
    pub capacities: &'a mut [f64],
}

impl Run<'_> {
    /// The places in `members`, which are in order, of those in this run.
    pub fn share_of(&self, members: &[usize]) -> std::ops::Range<usize> {
        between(members, self.first, self.first + self.nodes.len())
    }
}

fn between(members: &[usize], from: usize, to: usize) -> std::ops::Range<usize> {
    members.partition_point(|&node| node < from)..members.partition_point(|&node| node < to)
}

impl Graph {
    /// A graph of whatever the memory held. Each node must be written or cleared before it is solved.
    pub fn new(nodes: usize, strides: Vec<isize>) -> Result<Self> {
        Ok(Self {
            nodes: Buffer::new(nodes)?,
            excess: Buffer::new(nodes)?,
            capacities: Buffer::new(nodes * strides.len())?,
            strides,
        })
    }

    pub fn runs(&mut self, length: usize) -> impl ExactSizeIterator<Item = Run<'_>> + Send {
        let states =
            self.nodes.as_mut_slice().chunks_mut(length).zip(self.excess.as_mut_slice().chunks_mut(length));
        let runs =
            states.zip(self.capacities.as_mut_slice().chunks_mut(length * self.strides.len())).enumerate();
        runs.map(move |(index, ((nodes, excess), capacities))| Run {
            first: index * length,
            nodes,
            excess,
            capacities,
        })
    }

    /// Saturates the graph. `members` are the nodes that take part, in order.
    pub fn solve(&mut self, members: &[usize], runtime: &Runtime) -> Result<()> {
        let (strides, total) = (self.strides.clone(), self.nodes.as_slice().len());
        let reach = strides.iter().map(|stride| stride.unsigned_abs()).max().unwrap_or(0);
        let runs = (members.len() / RUN).max((members.len() / SHORTEST_RUN).min(4)).min(total / (4 * reach));
        let (mut length, mut clock) = (total.div_ceil(1 << runs.max(1).ilog2()), 0);
        for round in 0.. {
            let mut clocks = vec![clock; total.div_ceil(length)];
            runtime.for_each(self.runs(length).zip(&mut clocks), |(run, clock)| {
                let seam = run.first + length / 2;
                let woken = &members[if round == 0 {
                    run.share_of(members)
                } else {
                    between(members, seam - reach, seam + reach)
                }];
                // Four arcs, the commonest case, unroll.
                *clock = match strides[..] {
                    [a, b, c, d] => Search::new(run, [a, b, c, d], *clock).run(woken, round == 0, runtime),
                    _ => Search::new(run, &strides[..], *clock).run(woken, round == 0, runtime),
                }?;
                Ok(())
            })?;
            if length >= total {
                break;
            }
            (length, clock) = (2 * length, clocks.into_iter().max().expect("there are runs"));
        }
        Ok(())
    }
}
