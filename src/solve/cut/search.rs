//! Augmenting paths, found by two search trees that are repaired after each (Boykov and Kolmogorov 2004,
//! doi:10.1109/TPAMI.2004.60).

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};

use super::flow::Run;
use crate::Result;
use crate::grid::set_bits;
use crate::runtime::Runtime;

const FREE: u8 = 0;
const SOURCE: u8 = 1;
const SINK: u8 = 2;
/// In place of the arc to a parent.
const TERMINAL: u8 = 0xfe;
const ORPHAN: u8 = 0xff;

/// A node's place in the trees.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Node {
    /// When the node was last known to reach its terminal, and in how many steps.
    stamp: u32,
    depth: u32,
    /// The arc to its parent, and that arc's stride, so that each step of a walk is one load.
    stride: i32,
    arc: u8,
    tree: u8,
    queued: u16,
}

impl Node {
    /// Whether the source reaches it after the flow: the smallest such side of a minimum cut.
    pub fn is_on_source_side(&self) -> bool {
        self.tree == SOURCE
    }

    #[inline(always)]
    fn parent(&self, own: usize) -> usize {
        own.wrapping_add_signed(self.stride as isize)
    }
}

/// The search in one run. An arc that leaves the run is ignored.
pub(super) struct Search<'a, A> {
    first: usize,
    nodes: &'a mut [Node],
    excess: &'a mut [f64],
    capacities: &'a mut [f64],
    strides: A,
    clock: u32,
    active: VecDeque<u32>,
    orphans: VecDeque<u32>,
}

impl<'a, A: AsRef<[isize]> + Copy> Search<'a, A> {
    pub fn new(Run { first, nodes, excess, capacities }: Run<'a>, strides: A, clock: u32) -> Self {
        Self {
            first,
            nodes,
            excess,
            capacities,
            strides,
            clock,
            active: VecDeque::new(),
            orphans: VecDeque::new(),
        }
    }

    /// Saturates the run, searching from the `woken` nodes, which have no trees yet if it `is_new`. Returns the clock.
    pub fn run(mut self, woken: &[usize], is_new: bool, runtime: &Runtime) -> Result<u32> {
        let first = self.first;
        if is_new {
            for &node in woken {
                self.push_on(node - first, 0);
            }
            for node in woken.iter().rev().map(|node| node - first) {
                self.push_on(node, 1);
                let tree =
                    u8::from(self.excess[node] > 0.0) * SOURCE + u8::from(self.excess[node] < 0.0) * SINK;
                self.nodes[node] = Node { tree, arc: TERMINAL, ..Node::default() };
            }
        }
        for &node in woken {
            self.activate(node - first);
        }
        while let Some(node) = self.active.pop_front() {
            while let Some((from, arc)) = self.grow(node as usize) {
                self.clock = self.clock.wrapping_add(1);
                self.augment(from, arc);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(orphan as usize);
                }
                if self.clock.is_multiple_of(256) {
                    runtime.checkpoint()?;
                }
            }
            self.nodes[node as usize].queued = 0;
        }
        Ok(self.clock)
    }

    /// Where the capacities of a node's arc to `other`, and of its reverse, are.
    #[inline(always)]
    fn arcs(&self, node: usize, other: usize, arc: usize) -> (usize, usize) {
        let count = self.strides.as_ref().len();
        (node * count + arc, other * count + (arc ^ 1))
    }

    /// Moves as much as it can of a node's excess, or deficit, along its forward (0) or backward (1) arcs.
    ///
    /// That changes no cut's cost, cancels most excess against nearby deficits, and gathers the rest into few
    /// nodes, so that far fewer paths remain to be found.
    #[inline(always)]
    fn push_on(&mut self, node: usize, way: usize) {
        let (mut excess, strides) = (self.excess[node], self.strides);
        for direction in 0..strides.as_ref().len() / 2 {
            let other = node.wrapping_add_signed(strides.as_ref()[2 * direction + way]);
            let (there, back) = if other < self.excess.len() {
                self.arcs(node, other, 2 * direction + way)
            } else {
                continue;
            };
            let (most, least) = (self.capacities[there], -self.capacities[back]);
            let flow = if excess < most { excess } else { most };
            let flow = if flow > least { flow } else { least };
            (self.capacities[there], self.capacities[back]) = (most - flow, flow - least);
            self.excess[other] += flow;
            excess -= flow;
        }
        self.excess[node] = excess;
    }

    #[inline(always)]
    fn activate(&mut self, node: usize) {
        let state = &mut self.nodes[node];
        if state.queued == 0 && state.tree != FREE {
            state.queued = 1;
            self.active.push_back(node as u32);
        }
    }

    /// The arc that flow in `tree` takes between a parent and the child along its `arc`, and the reverse.
    #[inline(always)]
    fn downstream(&self, tree: u8, parent: usize, child: usize, arc: usize) -> (usize, usize) {
        let (down, up) = self.arcs(parent, child, arc);
        if tree == SOURCE { (down, up) } else { (up, down) }
    }

    #[inline(always)]
    fn is_open(&self, tree: u8, parent: usize, child: usize, arc: usize) -> bool {
        self.capacities[self.downstream(tree, parent, child, arc).0] > 0.0
    }

    /// Takes in a node's free neighbours, and returns the first arc from the source's tree to the sink's.
    #[inline(always)]
    fn grow(&mut self, node: usize) -> Option<(usize, usize)> {
        let (Node { tree, stamp, depth, .. }, strides) = (self.nodes[node], self.strides);
        if tree == FREE {
            return None;
        }
        for (arc, &stride) in strides.as_ref().iter().enumerate() {
            let other = node.wrapping_add_signed(stride);
            let Some(&next) = self.nodes.get(other) else { continue };
            let is_shortcut = (next.stamp <= stamp) & (next.depth > depth + 1);
            if !(((next.tree != tree) | is_shortcut) & self.is_open(tree, node, other, arc)) {
                continue;
            }
            if next.tree ^ tree == SOURCE ^ SINK {
                return Some(if tree == SOURCE { (node, arc) } else { (other, arc ^ 1) });
            }
            self.nodes[other] =
                Node { tree, stamp, depth: depth + 1, arc: (arc ^ 1) as u8, stride: -stride as i32, ..next };
            if next.tree == FREE {
                self.activate(other);
            }
        }
        None
    }

    /// A node's parent and the [`Self::downstream`] arcs from it, unless the node is a root.
    #[inline(always)]
    fn towards_root(&self, node: usize, tree: u8) -> Option<(usize, (usize, usize))> {
        let state = &self.nodes[node];
        let parent = state.parent(node);
        (state.arc < TERMINAL)
            .then(|| (parent, self.downstream(tree, parent, node, usize::from(state.arc ^ 1))))
    }

    #[inline(always)]
    fn augment(&mut self, from: usize, arc: usize) {
        let to = from.wrapping_add_signed(self.strides.as_ref()[arc]);
        let (bridge, reverse) = self.arcs(from, to, arc);
        let mut flow = self.capacities[bridge];
        for (mut node, tree) in [(from, SOURCE), (to, SINK)] {
            while let Some((parent, (used, _))) = self.towards_root(node, tree) {
                flow = if self.capacities[used] < flow { self.capacities[used] } else { flow };
                node = parent;
            }
            flow = flow.min(self.excess[node].abs());
        }
        self.capacities[bridge] -= flow;
        self.capacities[reverse] += flow;
        for (mut node, tree) in [(from, SOURCE), (to, SINK)] {
            while let Some((parent, (used, reverse))) = self.towards_root(node, tree) {
                self.capacities[reverse] += flow;
                self.capacities[used] -= flow;
                if self.capacities[used] == 0.0 {
                    self.nodes[node].arc = ORPHAN;
                    self.orphans.push_front(node as u32);
                }
                node = parent;
            }
            self.excess[node] += if tree == SOURCE { -flow } else { flow };
            if self.excess[node] == 0.0 {
                self.nodes[node].arc = ORPHAN;
                self.orphans.push_front(node as u32);
            }
        }
    }

    /// A node's distance from its terminal, if it still has a path there. Stamps that path.
    #[inline(always)]
    fn depth(&mut self, start: usize) -> Option<u32> {
        let (mut node, mut depth, clock) = (start, 0, self.clock);
        loop {
            let state = &mut self.nodes[node];
            match state.arc {
                ORPHAN => return None,
                TERMINAL => (state.stamp, state.depth) = (clock, 0),
                _ => {}
            }
            if state.stamp == clock {
                depth += state.depth;
                break;
            }
            (node, depth) = (state.parent(node), depth + 1);
        }
        let (mut node, mut left) = (start, depth);
        while self.nodes[node].stamp != clock {
            let state = &mut self.nodes[node];
            (state.stamp, state.depth) = (clock, left);
            (node, left) = (state.parent(node), left - 1);
        }
        Some(depth)
    }

    /// Gives an orphan its nearest possible parent, or else frees it and orphans its children.
    #[inline(always)]
    fn adopt(&mut self, orphan: usize) {
        let (tree, strides) = (self.nodes[orphan].tree, self.strides);
        // A bit for each arc to the same tree that could carry flow, and for each that leads to a child.
        let (mut open, mut children) = (0, 0);
        for (arc, &stride) in strides.as_ref().iter().enumerate() {
            let other = orphan.wrapping_add_signed(stride);
            let Some(next) = self.nodes.get(other) else { continue };
            open |= u64::from((next.tree == tree) & self.is_open(tree, other, orphan, arc ^ 1)) << arc;
            children |= u64::from((next.tree == tree) & (usize::from(next.arc) == arc ^ 1)) << arc;
        }
        let neighbour = |arc: usize| orphan.wrapping_add_signed(strides.as_ref()[arc]);
        let (mut best, mut nearest) = (0, u32::MAX);
        for arc in set_bits(open & !children) {
            let depth = self.depth(neighbour(arc)).unwrap_or(u32::MAX);
            (best, nearest) = if depth < nearest { (arc, depth) } else { (best, nearest) };
        }
        let state = &mut self.nodes[orphan];
        if nearest < u32::MAX {
            *state = Node {
                arc: best as u8,
                stride: strides.as_ref()[best] as i32,
                stamp: self.clock,
                depth: nearest + 1,
                ..*state
            };
            return;
        }
        state.tree = FREE;
        for arc in set_bits(open) {
            self.activate(neighbour(arc));
        }
        for arc in set_bits(children) {
            self.nodes[neighbour(arc)].arc = ORPHAN;
            self.orphans.push_back(neighbour(arc) as u32);
        }
    }
}
