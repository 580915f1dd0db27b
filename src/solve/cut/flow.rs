//! Minimum cuts of a network, on a grid or a graph.
//!
//! Augmenting paths are fastest while they are short. Runs of nodes that fit the cache are solved apart and then
//! joined in pairs, keeping their search trees (Liu and Sun 2010, doi:10.1109/CVPR.2010.5539898). Where they are long,
//! pseudoflow takes over.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::arcs::{Layout, with_arcs};
use super::pseudoflow;
use super::search::{Node, Search};
use crate::Result;
use crate::grid::sampling_step;
use crate::runtime::{Buffer, Runtime};

/// Members in a first run: about as many as the cache holds. Shorter runs waste work on their borders,
const RUN: usize = 1 << 16;
/// but a small network is still shared between threads: in runs of at least so many members, and at most so many runs.
const DENSE_RUNS: (usize, usize) = (1 << 11, 4);
/// Where most nodes take no part, the others form islands that a border seldom cuts.
const SPARSE_RUNS: (usize, usize) = (1 << 9, 16);
/// Nodes that show how many the terminals touch.
const SAMPLE: usize = 1 << 11;
/// A search may take this many steps for each arc of its run, which is a few times what pseudoflow would take.
const STEPS: usize = 160;

/// A node that takes no part is zeros, and has no capacity towards it.
pub(super) struct Network<'a> {
    nodes: Buffer<Node>,
    excess: Buffer<f64>,
    capacities: Buffer<f64>,
    pub layout: Layout<'a>,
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

impl<'a> Network<'a> {
    /// A network of whatever the memory held. Each node must be written or cleared before it is solved.
    pub fn new(nodes: usize, layout: Layout<'a>) -> Result<Self> {
        let capacities = Buffer::new(layout.place(nodes))?;
        Ok(Self { nodes: Buffer::new(nodes)?, excess: Buffer::new(nodes)?, capacities, layout })
    }

    pub fn runs(&mut self, length: usize) -> impl ExactSizeIterator<Item = Run<'_>> + Send {
        let (layout, mut rest) = (&self.layout, self.capacities.as_mut_slice());
        let states =
            self.nodes.as_mut_slice().chunks_mut(length).zip(self.excess.as_mut_slice().chunks_mut(length));
        states.enumerate().map(move |(index, (nodes, excess))| {
            let first = index * length;
            let arcs = layout.place(first + nodes.len()) - layout.place(first);
            Run {
                first,
                nodes,
                excess,
                capacities: rest.split_off_mut(..arcs).expect("each node has its arcs"),
            }
        })
    }

    /// Whether paths will be long, since the terminals touch few of a large network's nodes.
    pub fn has_few_terminals(&self, members: &[usize]) -> bool {
        let excess = self.excess.as_slice();
        let sample = members.iter().step_by(sampling_step(members.len() / SAMPLE, self.layout.reach()));
        members.len() > SAMPLE.max(excess.len() / 2)
            && 4 * sample.clone().filter(|&&node| excess[node] != 0.0).count() < sample.len()
    }

    /// Finds each node's side by augmenting paths, unless they prove too long. That leaves the network spoilt.
    ///
    /// `members` are the nodes that take part, in order.
    pub fn augment(&mut self, members: &[usize], runtime: &Runtime) -> Result<bool> {
        let (layout, total, reach) = (&self.layout.clone(), self.nodes.as_slice().len(), self.layout.reach());
        let (shortest, most) = if 2 * members.len() < total { SPARSE_RUNS } else { DENSE_RUNS };
        let runs = (members.len() / RUN).max((members.len() / shortest).min(most)).min(total / (4 * reach));
        let (mut length, mut clock) = (total.div_ceil(1 << runs.max(1).ilog2()), 0);
        // One hard run among many is no reason to give up.
        let (least, has_failed) = ((layout.place(total) / 8).max(RUN), AtomicBool::new(false));
        for round in 0.. {
            let mut clocks = vec![clock; total.div_ceil(length)];
            runtime.for_each(self.runs(length).zip(&mut clocks), |(run, clock)| {
                if has_failed.load(Relaxed) {
                    return Ok(());
                }
                let (first, seam, steps) = (run.first, run.first + length / 2, STEPS * run.capacities.len().max(least));
                let woken = &members[if round == 0 { run.share_of(members) } else { between(members, seam - reach, seam + reach) }];
                match with_arcs!(layout, first, arcs => Search::new(run, arcs, *clock).run(woken, round == 0, steps, runtime))? {
                    Some(end) => *clock = end,
                    None => has_failed.store(true, Relaxed),
                }
                Ok(())
            })?;
            if length >= total || has_failed.load(Relaxed) {
                break;
            }
            (length, clock) = (2 * length, clocks.into_iter().max().expect("there are runs"));
        }
        Ok(!has_failed.into_inner())
    }

    /// Finds each node's side by pseudoflow.
    pub fn pseudoflow(&mut self, members: &[usize], runtime: &Runtime) -> Result<()> {
        let given = (self.excess.as_slice(), self.capacities.as_slice());
        let sides =
            with_arcs!(&self.layout, 0, arcs => pseudoflow::source_side(arcs, given, members, runtime))?;
        let nodes = self.nodes.as_mut_slice();
        members.iter().for_each(|&node| nodes[node] = Node::on_side(sides[node]));
        Ok(())
    }
}
