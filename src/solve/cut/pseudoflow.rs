//! The pseudoflow algorithm, highest label first (Hochbaum 2008, doi:10.1287/opre.1080.0524).
//!
//! Excess moves in bulk along trees that merge and split, so long paths cost little. It ends when the excess is cut
//! off, which is soon if the cut lies near the source. Pushing deficits back from the sink is as good as that, so both
//! run side by side, and the first to end gives the cut.

use bytemuck::{Pod, Zeroable};

use super::arcs::Arcs;
use crate::Result;
use crate::runtime::{Buffer, Runtime};

/// In place of the arc to a parent.
const ROOT: u32 = u32::MAX;
/// Ends a list of children.
const NONE: u32 = u32::MAX;
/// The label of a node that can reach no deficit.
const CUT_OFF: u32 = u32::MAX;
/// Nodes that each way visits before they are compared: about a millisecond.
const TURN: usize = 1 << 15;

/// Whether each node is on the smallest source side of a minimum cut. Only the `members` have excess and capacities.
pub(super) fn source_side(
    arcs: impl Arcs + Send + Sync,
    (excess, capacities): (&[f64], &[f64]),
    members: &[usize],
    runtime: &Runtime,
) -> Result<Vec<bool>> {
    let mut ways = [None, None];
    loop {
        runtime.for_each(ways.iter_mut().zip([false, true]), |(way, is_mirrored)| {
            match way {
                None => *way = Some(Pseudoflow::new(arcs, (excess, capacities), members, is_mirrored)?),
                Some(way) => way.advance(),
            }
            Ok(())
        })?;
        if let Some(way) = ways.iter_mut().flatten().find(|way| way.is_done) {
            way.label_by_distance(members, way.is_mirrored);
            return Ok(way.nodes.as_slice().iter().map(|node| node.label != CUT_OFF).collect());
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    /// At most the distance to a deficit, and never less than its parent's.
    label: u32,
    parent: u32,
    /// The arcs before this one lead to no lower label.
    next_merger: u32,
    /// Its children form a list.
    first_child: u32,
    next_sibling: u32,
}

struct Pseudoflow<A> {
    arcs: A,
    /// Whether source and sink have changed places.
    is_mirrored: bool,
    is_done: bool,
    nodes: Buffer<Node>,
    excess: Buffer<f64>,
    capacities: Buffer<f64>,
    labels: Labels,
}

#[derive(Default)]
struct Labels {
    /// How many nodes have each.
    counts: Vec<u32>,
    /// The roots that have each, and excess.
    strong: Vec<Vec<u32>>,
    highest: usize,
}

impl Labels {
    fn count(&mut self, label: u32) {
        if label as usize == self.counts.len() {
            self.counts.push(0);
            self.strong.push(Vec::new());
        }
        self.counts[label as usize] += 1;
    }

    #[inline(always)]
    fn add_root(&mut self, node: usize, label: u32) {
        self.strong[label as usize].push(node as u32);
        self.highest = self.highest.max(label as usize);
    }

    #[inline(always)]
    fn take_root(&mut self) -> Option<usize> {
        loop {
            if let Some(root) = self.strong.get_mut(self.highest)?.pop() {
                return Some(root as usize);
            }
            self.highest = self.highest.checked_sub(1)?;
        }
    }
}

impl<A: Arcs> Pseudoflow<A> {
    fn new(arcs: A, (given, limits): (&[f64], &[f64]), members: &[usize], is_mirrored: bool) -> Result<Self> {
        let (mut excess, mut capacities) = (Buffer::zeroed(given.len())?, Buffer::new(limits.len())?);
        let (own, sign) = (excess.as_mut_slice(), if is_mirrored { -1.0 } else { 1.0 });
        members.iter().for_each(|&node| own[node] = sign * given[node]);
        let own = capacities.as_mut_slice();
        own.copy_from_slice(limits);
        for &node in members.iter().filter(|_| is_mirrored) {
            for arc in arcs.towards(node, true) {
                let (step, back) = arcs.follow(node, arc);
                if let other = node.wrapping_add_signed(step)
                    && other < given.len()
                {
                    own.swap(arcs.place(node) + arc, arcs.place(other) + back);
                }
            }
        }
        let (nodes, labels) = (Buffer::new(given.len())?, Labels::default());
        let mut flow = Self { arcs, is_mirrored, is_done: false, nodes, excess, capacities, labels };
        for node in flow.label_by_distance(members, true) {
            let label = flow.nodes.as_slice()[node as usize].label;
            flow.labels.count(label);
            if flow.excess.as_slice()[node as usize] > 0.0 {
                flow.labels.add_root(node as usize, label);
            }
        }
        Ok(flow)
    }

    /// Makes every node a root, with its distance to a deficit, or else from an excess. Returns those that have one.
    fn label_by_distance(&mut self, members: &[usize], to_deficit: bool) -> Vec<u32> {
        let (arcs, nodes, excess, capacities) =
            (self.arcs, self.nodes.as_mut_slice(), self.excess.as_slice(), self.capacities.as_slice());
        nodes.fill(Node {
            label: CUT_OFF,
            parent: ROOT,
            next_merger: 0,
            first_child: NONE,
            next_sibling: NONE,
        });
        let is_end = |&&node: &&usize| if to_deficit { excess[node] < 0.0 } else { excess[node] > 0.0 };
        let mut queue: Vec<u32> = members.iter().filter(is_end).map(|&node| node as u32).collect();
        queue.iter().for_each(|&node| nodes[node as usize].label = 0);
        let mut next = 0;
        while let Some(node) = queue.get(next).map(|&node| node as usize) {
            next += 1;
            for arc in 0..arcs.count(node) {
                let (step, back) = arcs.follow(node, arc);
                let other = node.wrapping_add_signed(step);
                if nodes.get(other).is_some_and(|other| other.label == CUT_OFF)
                    && capacities[if to_deficit { arcs.place(other) + back } else { arcs.place(node) + arc }]
                        > 0.0
                {
                    nodes[other].label = nodes[node].label + 1;
                    queue.push(other as u32);
                }
            }
        }
        queue
    }

    fn advance(&mut self) {
        let Self { arcs, nodes, excess, capacities, labels, .. } = self;
        let (nodes, excess, capacities) =
            (nodes.as_mut_slice(), excess.as_mut_slice(), capacities.as_mut_slice());
        let mut forest = Forest { arcs: *arcs, nodes, excess, capacities, labels, visits: 0 };
        while forest.visits < TURN && !self.is_done {
            match forest.labels.take_root() {
                Some(root) => forest.process(root),
                None => self.is_done = true,
            }
        }
    }
}

struct Forest<'a, A> {
    arcs: A,
    nodes: &'a mut [Node],
    excess: &'a mut [f64],
    capacities: &'a mut [f64],
    labels: &'a mut Labels,
    visits: usize,
}

impl<A: Arcs> Forest<'_, A> {
    /// Searches a strong root's descendants of its own label for an arc to a lower one, and relabels those without.
    #[inline(always)]
    fn process(&mut self, root: usize) {
        let label = self.nodes[root].label;
        // Past a label that no node has, nothing reaches a deficit.
        let is_cut_off = label > 0 && self.labels.counts[label as usize - 1] == 0;
        let (mut node, mut next) = (root, root as u32);
        loop {
            if let Some(new) = self.sibling_up_to(next, if is_cut_off { CUT_OFF } else { label }) {
                (node, next, self.visits) = (new, self.nodes[new].first_child, self.visits + 1);
                if label > 0
                    && !is_cut_off
                    && let Some(arc) = self.merger(node, label - 1)
                {
                    self.hang(node, arc);
                    return self.push_excess(root);
                }
                continue;
            }
            let state = &mut self.nodes[node];
            self.labels.counts[state.label as usize] -= 1;
            (state.label, state.next_merger) = (if is_cut_off { CUT_OFF } else { label + 1 }, 0);
            if !is_cut_off {
                self.labels.count(label + 1);
            }
            match node == root {
                true if is_cut_off => return,
                true => return self.labels.add_root(root, label + 1),
                false => {
                    next = state.next_sibling;
                    node = node.wrapping_add_signed(self.arcs.follow(node, state.parent as usize).0);
                }
            }
        }
    }

    #[inline(always)]
    fn merger(&mut self, node: usize, wanted: u32) -> Option<usize> {
        for arc in self.nodes[node].next_merger as usize..self.arcs.count(node) {
            let Some(other) = self.nodes.get(node.wrapping_add_signed(self.arcs.follow(node, arc).0)) else {
                continue;
            };
            if (other.label == wanted) & (self.capacities[self.arcs.place(node) + arc] > 0.0) {
                self.nodes[node].next_merger = arc as u32;
                return Some(arc);
            }
        }
        self.nodes[node].next_merger = self.arcs.count(node) as u32;
        None
    }

    /// The first in a list of children, from `next` on, whose label is at most the `highest`.
    #[inline(always)]
    fn sibling_up_to(&self, mut next: u32, highest: u32) -> Option<usize> {
        while self.nodes.get(next as usize)?.label > highest {
            next = self.nodes[next as usize].next_sibling;
        }
        Some(next as usize)
    }

    /// Makes a child a root.
    #[inline(always)]
    fn detach(&mut self, child: usize, parent: usize) {
        let next = self.nodes[child].next_sibling;
        self.nodes[child].parent = ROOT;
        let mut link = &mut self.nodes[parent].first_child;
        while let sibling = *link as usize
            && sibling != child
        {
            link = &mut self.nodes[sibling].next_sibling;
        }
        *link = next;
    }

    /// Makes `node` the root of its tree, and a child along its `arc`.
    #[inline(always)]
    fn hang(&mut self, node: usize, arc: usize) {
        let mut turning = Some((node, arc));
        while let Some((node, arc)) = turning.take() {
            if let old = self.nodes[node].parent
                && old != ROOT
            {
                let (step, back) = self.arcs.follow(node, old as usize);
                self.detach(node, node.wrapping_add_signed(step));
                turning = Some((node.wrapping_add_signed(step), back));
            }
            let parent = node.wrapping_add_signed(self.arcs.follow(node, arc).0);
            let next_sibling = std::mem::replace(&mut self.nodes[parent].first_child, node as u32);
            (self.nodes[node].parent, self.nodes[node].next_sibling) = (arc as u32, next_sibling);
        }
    }

    /// Pushes a node's excess towards its root. Where an arc cannot take it all, the tree splits.
    #[inline(always)]
    fn push_excess(&mut self, mut node: usize) {
        let mut was_strong = true;
        while self.excess[node] > 0.0 && self.nodes[node].parent != ROOT {
            let arc = self.nodes[node].parent as usize;
            let (step, back) = self.arcs.follow(node, arc);
            let (parent, there) = (node.wrapping_add_signed(step), self.arcs.place(node) + arc);
            let (excess, capacity) = (self.excess[node], self.capacities[there]);
            let flow = if capacity < excess { capacity } else { excess };
            was_strong = self.excess[parent] > 0.0;
            (self.capacities[there], self.excess[node]) = (capacity - flow, excess - flow);
            self.capacities[self.arcs.place(parent) + back] += flow;
            self.excess[parent] += flow;
            if flow < excess {
                self.detach(node, parent);
                self.labels.add_root(node, self.nodes[node].label);
            }
            (node, self.visits) = (parent, self.visits + 1);
        }
        if self.excess[node] > 0.0 && !was_strong {
            self.labels.add_root(node, self.nodes[node].label);
        }
    }
}
