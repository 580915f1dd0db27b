//! TRW-S on a graph. An edge holds one message: that to whichever of its nodes is visited next.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::Tiles;
use super::costs::{Costs, Pairs};
use super::schedule::{Block, blocks, parts};
use crate::Result;
use crate::graph::GraphModel;
use crate::grid::{Cost, MAX_LANES, load, prefetch};
use crate::model::LabelSet;
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};
use crate::solve::message::{Link, Method, Plan, Route, with_route};
use crate::solve::trws::{Passes, ROUNDING, Read, by_label};

/// How many edges ahead to prefetch. Messages lie near each other, but in no order that the processor could guess.
const AHEAD: usize = 96;

pub(in crate::solve) struct Solver<'a> {
    shared: Shared<'a>,
    /// A row for each edge.
    messages: Buffer<f32>,
    /// A bit for each label, in a word for each piece of a node's row.
    plausible: Vec<u16>,
}

struct Shared<'a> {
    costs: Costs<'a>,
    runtime: &'a Runtime<'a>,
    plan: Plan<f32>,
    blocks: Vec<Block>,
    /// Each node's edges, doubled, and odd if it is their second node. Those to nodes that come first do too,
    edges: Buffer<u32>,
    /// and are so many.
    earlier: Buffer<u32>,
    /// A block writes its own, and reads those of blocks that are at rest.
    labels: Vec<AtomicU16>,
}

impl<'a> Solver<'a> {
    pub fn new(model: &'a GraphModel, runtime: &'a Runtime<'a>) -> Result<Self> {
        let (costs, total) = (Costs::new(model, None, runtime)?, model.node_count());
        let (graph, blocks) = (costs.graph, blocks(costs.graph));
        let (mut edges, mut earlier) = (Buffer::new(2 * graph.ends().len())?, Buffer::new(total)?);
        let places = blocks
            .iter()
            .map(|block| graph.starts[block.nodes.start] as usize..graph.starts[block.nodes.end] as usize);
        let outs = parts(edges.as_mut_slice(), 1, places).zip(parts(
            earlier.as_mut_slice(),
            1,
            blocks.iter().map(|block| block.nodes.clone()),
        ));
        runtime.for_each(blocks.iter().zip(outs), |(block, (mut edges, earlier))| {
            for (node, earlier) in block.nodes.clone().zip(earlier) {
                let own = edges.split_off_mut(..costs.links(node).len()).expect("each node has its places");
                let (mut front, mut back) = (0, own.len());
                for link in costs.links(node) {
                    let is_first = block.comes_first(node.wrapping_add_signed(link.step as isize), node);
                    (front, back) = (front + usize::from(is_first), back - usize::from(!is_first));
                    own[if is_first { front - 1 } else { back }] =
                        2 * link.edge + u32::from(!costs.is_from_first(link));
                }
                *earlier = front as u32;
            }
            Ok(())
        })?;
        let messages = runtime.zeros(graph.ends().len().saturating_mul(costs.stride))?;
        let plan = Plan::new(&costs.scaling.pairwise, &LabelSet::Range { first: 0 }, costs.count)?;
        let labels = (0..total).map(|_| AtomicU16::new(0)).collect();
        Ok(Self {
            shared: Shared { costs, runtime, plan, blocks, edges, earlier, labels },
            messages,
            plausible: Vec::new(),
        })
    }

    /// Returns what the bound gains.
    fn pass(&mut self, is_back: bool, read: Read) -> Result<f64> {
        let Self { shared, messages, plausible } = self;
        let (costs, mut gains) = (&shared.costs, vec![0.0; shared.blocks.len()]);
        let pieces = costs.stride / f32::lanes(costs.simd);
        let margin = if let Read::Plausible(margin) = read {
            Some((margin * costs.scaling.scale) as f32)
        } else {
            None
        };
        if margin.is_some() {
            plausible.resize(shared.labels.len() * pieces, 0);
        }
        for phase in if is_back { [1, 0] } else { [0, 1] } {
            let own = shared.blocks.iter().skip(phase).step_by(2);
            let messages =
                parts(messages.as_mut_slice(), costs.stride, own.clone().map(|block| block.edges.clone()));
            let plausible = parts(plausible, pieces, own.clone().map(|block| block.nodes.clone()));
            let outs = messages.zip(plausible).zip(gains.iter_mut().skip(phase).step_by(2));
            shared.runtime.for_each(own.zip(outs), |(block, ((messages, plausible), gain))| {
                let mut walk = Walk { shared, block, messages, is_back, margin, plausible };
                if read != Read::Nothing {
                    dispatch!(costs.simd, simd => walk.read_labels(simd));
                }
                *gain = dispatch!(costs.simd, simd => with_route!(simd, shared.plan, costs.count, route => walk.run(simd, route)))?;
                Ok(())
            })?;
        }
        Ok(gains.iter().sum())
    }
}

impl Passes for Solver<'_> {
    fn iterate(&mut self, read: Read) -> Result<f64> {
        let gain = self.pass(false, read)?;
        self.pass(true, Read::Nothing)?;
        Ok(self.floor() + gain / self.shared.costs.scaling.scale)
    }

    fn floor(&self) -> f64 {
        self.shared.costs.floor
    }

    fn labels(&self) -> Result<Vec<i32>> {
        Ok(self.shared.labels.iter().map(|label| label.load(Relaxed).into()).collect())
    }

    fn plausible(&self) -> Result<Buffer2<u64>> {
        let Shared { costs, runtime, .. } = &self.shared;
        by_label(&self.plausible, f32::lanes(costs.simd), costs.count, runtime)
    }
}

/// One pass over one block.
struct Walk<'a> {
    shared: &'a Shared<'a>,
    block: &'a Block,
    messages: &'a mut [f32],
    is_back: bool,
    margin: Option<f32>,
    plausible: &'a mut [u16],
}

impl Walk<'_> {
    #[inline(always)]
    fn place<S: Simd>(&self, edge: u32, piece: usize) -> usize {
        (edge as usize - self.block.edges.start) * self.shared.costs.stride + piece * S::f32s::LEN
    }

    /// Chooses the labels. Neighbours that have chosen count by their labels, and the others by their messages.
    #[inline(always)]
    fn read_labels<S: Simd>(&self, simd: S) {
        let Shared { costs, labels, .. } = self.shared;
        for node in self.block.nodes.clone() {
            let (mut best, mut lowest) = (0, f32::INFINITY);
            for piece in 0..costs.stride / S::f32s::LEN {
                let mut sum = costs.unary(simd, node, piece);
                for link in costs.links(node) {
                    let other = node.wrapping_add_signed(link.step as isize);
                    sum += match self.block.comes_first(other, node) {
                        true => costs.given(simd, link, labels[other].load(Relaxed).into(), piece),
                        false => load(simd, self.messages, self.place::<S>(link.edge, piece)),
                    };
                }
                let own = sum.reduce_min();
                let label = piece * S::f32s::LEN + sum.simd_eq(own).to_bitmask().trailing_zeros() as usize;
                (best, lowest) = if own < lowest { (label, own) } else { (best, lowest) };
            }
            labels[node].store(best as u16, Relaxed);
        }
    }

    /// Returns what the bound gains.
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, route: &mut impl Route<S, f32>) -> Result<f64> {
        let (Shared { costs, edges, earlier, runtime, .. }, lanes) = (self.shared, S::f32s::LEN);
        let (edges, earlier, zero) = (edges.as_slice(), earlier.as_slice(), S::f32s::splat(simd, 0.0));
        let (mut tiles, mut sending, mut scratch) =
            (Tiles::new(costs.stride / lanes), Vec::new(), vec![zero; costs.count]);
        let (mut beliefs, mut kept, mut sent) = (vec![zero; tiles.pieces], 0.0, 0.0);
        let [first_place, end_place] =
            [self.block.nodes.start, self.block.nodes.end].map(|node| costs.graph.starts[node] as usize);
        for (index, set) in self.block.sets(self.is_back).enumerate() {
            if index % 256 == 255 {
                runtime.checkpoint()?;
            }
            let (most, mut rows) =
                ((costs.graph.starts[set.end] - costs.graph.starts[set.start]) as usize, 0);
            tiles.make_room::<S>(most);
            sending.resize(sending.len().max(most), 0);
            for step in 0..set.len() {
                let node = if self.is_back { set.end - 1 - step } else { set.start + step };
                let own = &edges[costs.graph.places(node)];
                let start = costs.graph.places(node).start;
                let ahead = if self.is_back {
                    start.saturating_sub(AHEAD).max(first_place)
                } else {
                    (start + AHEAD).min(end_place - own.len())
                };
                let upcoming = &edges[ahead..ahead + own.len()];
                let (before, after) = own.split_at(earlier[node] as usize);
                let (receivers, share) = (
                    if self.is_back { before } else { after },
                    1.0 / before.len().max(after.len()).max(1) as i32 as f32,
                );
                let mut lowest = zero + f32::INFINITY;
                for (piece, out) in beliefs.iter_mut().enumerate() {
                    let mut belief = costs.unary(simd, node, piece);
                    for (edge, later) in own.iter().zip(upcoming) {
                        prefetch(self.messages.as_ptr().wrapping_add(self.place::<S>(later / 2, piece)));
                        belief += load::<S, S::f32s>(simd, self.messages, self.place::<S>(edge / 2, piece));
                    }
                    // Each receiver's costs are a share of the belief, less its own message.
                    for (row, &edge) in (rows..).zip(receivers) {
                        tiles.set::<S>(
                            row,
                            piece,
                            belief * share
                                - load::<S, S::f32s>(simd, self.messages, self.place::<S>(edge / 2, piece)),
                        );
                        sending[row] = edge;
                        prefetch(costs.weights.as_ptr().wrapping_add(edge as usize / 2));
                    }
                    (*out, lowest) = (belief, lowest.min(belief));
                }
                rows += receivers.len();
                if self.is_back {
                    continue;
                }
                let lowest = lowest.reduce_min();
                kept +=
                    f64::from(lowest - lowest * share * receivers.len() as i32 as f32 - lowest * ROUNDING);
                if let Some(margin) = self.margin {
                    for (bits, belief) in self.plausible[(node - self.block.nodes.start) * tiles.pieces..]
                        .iter_mut()
                        .zip(&beliefs)
                    {
                        *bits = belief.simd_le(lowest + margin).to_bitmask() as u16;
                    }
                }
            }
            for (tile, edges) in sending[..rows].chunks(lanes).enumerate() {
                let taken = self.send(route, tiles.turn(simd, tile), edges, &mut scratch);
                if !self.is_back {
                    // One by one, so that the sum does not depend on the lanes.
                    let gains = taken - taken.abs() * ROUNDING;
                    sent =
                        gains.as_slice()[..edges.len()].iter().fold(sent, |sum, &gain| sum + f64::from(gain));
                }
                tiles.turn(simd, tile);
                for piece in 0..tiles.pieces {
                    for (row, edge) in (tile * lanes..).zip(edges) {
                        let place = self.place::<S>(edge / 2, piece);
                        tiles.get(simd, row, piece).store_slice(&mut self.messages[place..place + lanes]);
                    }
                }
            }
        }
        Ok(kept + sent)
    }

    /// Replaces a tile of the senders' costs with their messages, and returns what was taken from each.
    #[inline(always)]
    fn send<S: Simd>(
        &self,
        route: &mut impl Route<S, f32>,
        tile: &mut [f32],
        edges: &[u32],
        costs: &mut [S::f32s],
    ) -> S::f32s {
        let (simd, lanes, shared) = (costs[0].token(), S::f32s::LEN, self.shared);
        let (mut weights, mut sides) = ([0.0; MAX_LANES / 4], [0.0; MAX_LANES / 4]);
        for ((weight, side), &edge) in weights.iter_mut().zip(&mut sides).zip(edges) {
            (*weight, *side) = (shared.costs.weights[edge as usize / 2], (edge % 2) as i32 as f32);
        }
        let (weight, mut lowest): (S::f32s, _) =
            (load(simd, &weights, 0), S::f32s::splat(simd, f32::INFINITY));
        for (cost, values) in costs.iter_mut().zip(tile.chunks_exact(lanes)) {
            *cost = S::f32s::from_slice(simd, values);
            lowest = lowest.min(*cost);
        }
        let (tile, padding) = tile.split_at_mut(costs.len() * lanes);
        padding.chunks_exact_mut(lanes).for_each(|padding| padding.fill(0.0));
        if let Pairs::Tables(tables) = &shared.costs.pairs {
            return send_by_tables::<S>(tables, tile, edges, costs);
        }
        let link = Link {
            cap: weight * shared.plan.cap,
            weights: Some([weight; 2]),
            labels: [&[]; 2],
            backwards: false,
        };
        route.prepare(costs, &link);
        let has_direction = shared.costs.has_direction() && matches!(shared.plan.method, Method::Table(_));
        for (label, out) in (0..costs.len()).zip(tile.chunks_exact_mut(lanes)) {
            let mut message = route.cheapest(costs, label, &link);
            if has_direction {
                let backwards = route.cheapest(costs, label, &Link { backwards: true, ..link });
                message = load::<S, S::f32s>(simd, &sides, 0).simd_gt(0.0).select(backwards, message);
            }
            (message - lowest).min(link.cap).store_slice(out);
        }
        lowest
    }
}

/// As [`Walk::send`], where each edge has its own table.
#[inline(always)]
fn send_by_tables<S: Simd>(tables: &[f32], tile: &mut [f32], edges: &[u32], costs: &[S::f32s]) -> S::f32s {
    let (simd, lanes, count) = (costs[0].token(), S::f32s::LEN, costs.len());
    let mut lowest = S::f32s::splat(simd, f32::INFINITY);
    for (to, out) in tile.chunks_exact_mut(lanes).enumerate() {
        for (lane, &edge) in edges.iter().enumerate() {
            let (start, step) = if edge % 2 == 0 { (to, count) } else { (to * count, 1) };
            let pairs = tables[edge as usize / 2 * count * count + start..].iter().step_by(step);
            out[lane] =
                costs.iter().zip(pairs).map(|(cost, pair)| cost[lane] + pair).fold(f32::INFINITY, f32::min);
        }
        lowest = lowest.min(S::f32s::from_slice(simd, out));
    }
    for out in tile.chunks_exact_mut(lanes) {
        (S::f32s::from_slice(simd, out) - lowest).store_slice(out);
    }
    lowest
}
