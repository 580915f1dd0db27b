//! Augmenting paths, found by two search trees that are repaired after each (Boykov and Kolmogorov 2004,
//! doi:10.1109/TPAMI.2004.60).

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};

use super::arcs::Arcs;
use super::flow::Run;
use crate::Result;
use crate::grid::set_bits;
use crate::runtime::Runtime;

const FREE: u16 = 0;
const SOURCE: u16 = 1;
const SINK: u16 = 2;
/// In place of the arc to a parent.
const TERMINAL: u32 = u32::MAX - 1;
const ORPHAN: u32 = u32::MAX;

/// A node's place in the trees.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Node {
    /// When the node was last known to reach its terminal, and in how many steps.
    stamp: u32,
    depth: u32,
    /// The arc to its parent, and that arc's stride, so that each step of a walk is one load.
    stride: i32,
    arc: u32,
    tree: u16,
    queued: u16,
}

impl Node {
    pub fn on_side(is_source: bool) -> Self {
        Self { tree: if is_source { SOURCE } else { FREE }, ..Self::default() }
    }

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
    arcs: A,
    clock: u32,
    /// Along paths and over arcs.
    steps: usize,
    active: VecDeque<u32>,
    orphans: VecDeque<u32>,
    /// Each child on a path, and the places of the capacities to its parent: with the flow, and against it.
    path: Vec<[usize; 3]>,
}

impl<'a, A: Arcs> Search<'a, A> {
    pub fn new(Run { first, nodes, excess, capacities }: Run<'a>, arcs: A, clock: u32) -> Self {
        let (active, orphans, path) = Default::default();
        Self { first, nodes, excess, capacities, arcs, clock, steps: 0, active, orphans, path }
    }

    /// Saturates the run, searching from the `woken` nodes, which have no trees yet if it `is_new`.
    ///
    /// Returns the clock, or nothing if that would take more than `most` steps.
    pub fn run(
        mut self,
        woken: &[usize],
        is_new: bool,
        most: usize,
        runtime: &Runtime,
    ) -> Result<Option<u32>> {
        let first = self.first;
        if is_new {
            for &node in woken {
                self.push_on(node - first, true);
            }
            for node in woken.iter().rev().map(|node| node - first) {
                if A::ARE_PARALLEL {
                    self.push_on(node, false);
                }
                let tree =
                    u16::from(self.excess[node] > 0.0) * SOURCE + u16::from(self.excess[node] < 0.0) * SINK;
                // A root among roots of its own tree has nothing to find.
                let mut queued = 0;
                for arc in self.arcs.towards(node, true) {
                    if let Some(other) =
                        self.nodes.get_mut(node.wrapping_add_signed(self.arcs.follow(node, arc).0))
                    {
                        queued |= u16::from(other.tree != tree);
                        other.queued |= u16::from((other.tree != tree) & (other.tree != FREE));
                    }
                }
                self.nodes[node] =
                    Node { tree, arc: TERMINAL, queued: queued & u16::from(tree != FREE), ..Node::default() };
            }
            let (mut active, mut count) = (vec![0; woken.len() + 1], 0);
            for node in woken.iter().map(|node| node - first) {
                (active[count], count) = (node as u32, count + usize::from(self.nodes[node].queued));
            }
            active.truncate(count);
            self.active = active.into();
        } else {
            woken.iter().for_each(|node| self.activate(node - first));
        }
        while let Some(node) = self.active.pop_front() {
            while let Some((from, arc)) = self.grow(node as usize) {
                self.clock = self.clock.wrapping_add(1);
                self.augment(from, arc);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(orphan as usize);
                }
                if self.steps > most {
                    return Ok(None);
                }
                if self.clock.is_multiple_of(256) {
                    runtime.checkpoint()?;
                }
            }
            self.nodes[node as usize].queued = 0;
        }
        Ok(Some(self.clock))
    }

    /// The head of a node's arc, and where the capacities of that arc and of its reverse are. It must be in the run.
    #[inline(always)]
    fn cross(&self, node: usize, arc: usize) -> (usize, (usize, usize)) {
        let (step, back) = self.arcs.follow(node, arc);
        let other = node.wrapping_add_signed(step);
        (other, (self.arcs.place(node) + arc, self.arcs.place(other) + back))
    }

    /// Moves as much as it can of a node's excess, or deficit, to its later neighbours or its earlier ones.
    ///
    /// That changes no cut's cost, cancels most excess against nearby deficits, and gathers the rest into few
    /// nodes, so that far fewer paths remain to be found. Where it would scatter instead, only what cancels is moved.
    #[inline(always)]
    fn push_on(&mut self, node: usize, later: bool) {
        let mut excess = self.excess[node];
        for arc in self.arcs.towards(node, later) {
            if node.wrapping_add_signed(self.arcs.follow(node, arc).0) >= self.excess.len() {
                continue;
            }
            let (other, (there, back)) = self.cross(node, arc);
            let (most, least) = (self.capacities[there], -self.capacities[back]);
            let wanted = -self.excess[other];
            let flow = if A::ARE_PARALLEL {
                excess
            } else {
                lower(higher(excess, lower(wanted, 0.0)), higher(wanted, 0.0))
            };
            let flow = higher(lower(flow, most), least);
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

    /// Whether flow in `tree` can pass between a parent and the child along its `arc`.
    #[inline(always)]
    fn is_open(&self, tree: u16, (parent, arc): (usize, usize), (child, back): (usize, usize)) -> bool {
        self.capacities
            [if tree == SOURCE { self.arcs.place(parent) + arc } else { self.arcs.place(child) + back }]
            > 0.0
    }

    /// Takes in a node's free neighbours, and returns the first arc from the source's tree to the sink's.
    #[inline(always)]
    fn grow(&mut self, node: usize) -> Option<(usize, usize)> {
        let Node { tree, stamp, depth, .. } = self.nodes[node];
        if tree == FREE {
            return None;
        }
        self.steps += self.arcs.count(node);
        for arc in 0..self.arcs.count(node) {
            let (stride, back) = self.arcs.follow(node, arc);
            let other = node.wrapping_add_signed(stride);
            let Some(&next) = self.nodes.get(other) else { continue };
            let is_shortcut = (next.stamp <= stamp) & (next.depth > depth + 1);
            if !(((next.tree != tree) | is_shortcut) & self.is_open(tree, (node, arc), (other, back))) {
                continue;
            }
            if next.tree ^ tree == SOURCE ^ SINK {
                return Some(if tree == SOURCE { (node, arc) } else { (other, back) });
            }
            self.nodes[other] =
                Node { tree, stamp, depth: depth + 1, arc: back as u32, stride: -stride as i32, ..next };
            if next.tree == FREE {
                self.activate(other);
            }
        }
        None
    }

    /// A node's parent, and where the capacities between them are: with the flow in `tree`, and against it.
    #[inline(always)]
    fn towards_root(&self, node: usize, tree: u16) -> Option<(usize, (usize, usize))> {
        let state = &self.nodes[node];
        if state.arc >= TERMINAL {
            return None;
        }
        let (parent, arc) = (state.parent(node), state.arc as usize);
        let (up, down) =
            (self.arcs.place(node) + arc, self.arcs.place(parent) + self.arcs.reverse(node, arc));
        Some((parent, if tree == SOURCE { (down, up) } else { (up, down) }))
    }

    #[inline(always)]
    fn augment(&mut self, from: usize, arc: usize) {
        let (to, (bridge, reverse)) = self.cross(from, arc);
        let (mut flow, mut ends) = (self.capacities[bridge], [from, to]);
        let mut path = std::mem::take(&mut self.path);
        // Each step waits for the last, so the two trees are walked side by side.
        let mut climb = |node: &mut usize, tree: u16| {
            let Some((parent, (used, reverse))) = self.towards_root(*node, tree) else { return false };
            path.push([std::mem::replace(node, parent), used, reverse]);
            flow = lower(self.capacities[used], flow);
            true
        };
        while climb(&mut ends[0], SOURCE) & climb(&mut ends[1], SINK) {}
        while climb(&mut ends[0], SOURCE) {}
        while climb(&mut ends[1], SINK) {}
        let flow = lower(flow, lower(self.excess[ends[0]], -self.excess[ends[1]]));
        self.steps += 2 * path.len();
        self.capacities[bridge] -= flow;
        self.capacities[reverse] += flow;
        for [node, used, reverse] in path.drain(..) {
            self.capacities[reverse] += flow;
            self.capacities[used] -= flow;
            if self.capacities[used] == 0.0 {
                self.orphan(node);
            }
        }
        for (root, change) in ends.into_iter().zip([-flow, flow]) {
            self.excess[root] += change;
            if self.excess[root] == 0.0 {
                self.orphan(root);
            }
        }
        self.path = path;
    }

    /// Those nearest their root are adopted first.
    #[inline(always)]
    fn orphan(&mut self, node: usize) {
        self.nodes[node].arc = ORPHAN;
        self.orphans.push_front(node as u32);
    }

    /// A node's distance from its terminal, if it still has a path there. Stamps that path.
    #[inline(always)]
    fn depth(&mut self, start: usize) -> Option<u32> {
        let (mut node, mut walked, clock) = (start, 0, self.clock);
        let rest = loop {
            let state = &mut self.nodes[node];
            match state.arc {
                ORPHAN => break None,
                TERMINAL => (state.stamp, state.depth) = (clock, 0),
                _ => {}
            }
            if state.stamp == clock {
                break Some(state.depth);
            }
            (node, walked) = (state.parent(node), walked + 1);
        };
        self.steps += walked as usize;
        let depth = walked + rest?;
        let (mut node, mut left) = (start, depth);
        while self.nodes[node].stamp != clock {
            let state = &mut self.nodes[node];
            (state.stamp, state.depth) = (clock, left);
            (node, left) = (state.parent(node), left - 1);
        }
        Some(depth)
    }

    /// For an orphan's 64 arcs from `first` on: a bit for each to its tree that could carry flow, and for each to a child.
    #[inline(always)]
    fn relatives(&self, orphan: usize, tree: u16, first: usize) -> (u64, u64) {
        let (mut open, mut children) = (0, 0);
        for arc in first..self.arcs.count(orphan).min(first + 64) {
            let (stride, back) = self.arcs.follow(orphan, arc);
            let other = orphan.wrapping_add_signed(stride);
            let Some(next) = self.nodes.get(other) else { continue };
            open |= u64::from((next.tree == tree) & self.is_open(tree, (other, back), (orphan, arc)))
                << (arc - first);
            children |= u64::from((next.tree == tree) & (next.arc == back as u32)) << (arc - first);
        }
        (open, children)
    }

    /// Gives an orphan its nearest possible parent, or else frees it and orphans its children.
    #[inline(always)]
    fn adopt(&mut self, orphan: usize) {
        let (tree, arcs, count) = (self.nodes[orphan].tree, self.arcs, self.arcs.count(orphan));
        let neighbour = |arc: usize| orphan.wrapping_add_signed(arcs.follow(orphan, arc).0);
        let (mut best, mut nearest, mut last) = (0, u32::MAX, (0, 0));
        self.steps += count;
        for first in (0..count.div_ceil(64)).map(|word| 64 * word) {
            last = self.relatives(orphan, tree, first);
            for arc in set_bits(last.0 & !last.1).map(|bit| first + bit) {
                let depth = self.depth(neighbour(arc)).unwrap_or(u32::MAX);
                (best, nearest) = if depth < nearest { (arc, depth) } else { (best, nearest) };
            }
        }
        let state = &mut self.nodes[orphan];
        if nearest < u32::MAX {
            let stride = arcs.follow(orphan, best).0 as i32;
            *state = Node { arc: best as u32, stride, stamp: self.clock, depth: nearest + 1, ..*state };
            return;
        }
        state.tree = FREE;
        for first in (0..count.div_ceil(64)).map(|word| 64 * word) {
            let (open, children) = if count <= 64 { last } else { self.relatives(orphan, tree, first) };
            for bit in set_bits(open) {
                self.activate(neighbour(first + bit));
            }
            for child in set_bits(children).map(|bit| neighbour(first + bit)) {
                self.nodes[child].arc = ORPHAN;
                self.orphans.push_back(child as u32);
            }
        }
    }
}

/// One instruction, where `f64::min` also looks for NaN.
#[inline(always)]
fn lower(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn higher(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
