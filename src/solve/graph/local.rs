//! Sweeps of ICM and the Gibbs sampler on a graph.

use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::Tiles;
use super::costs::Costs;
use super::schedule::{Block, blocks, parts};
use crate::Result;
use crate::graph::GraphModel;
use crate::grid::{load, load_or_zero};
use crate::runtime::{Buffer, Runtime, dispatch};
use crate::solve::local::{Heat, Rule, Sweeps, whole};
use crate::solve::random::{BLOCK, fill_uniform};

pub(in crate::solve) struct Field<'a> {
    costs: Costs<'a>,
    runtime: &'a Runtime<'a>,
    blocks: Vec<Block>,
    /// A block writes its own, and reads those of blocks that are at rest.
    labels: Vec<AtomicU16>,
    /// `[node][label]`, if they are being kept.
    tallies: Option<Buffer<f64>>,
}

impl<'a> Field<'a> {
    /// Starts from `init`, or else from a sweep in which nodes ignore their neighbours.
    pub fn new(
        model: &'a GraphModel,
        init: Option<&[i32]>,
        heat: Option<Heat>,
        runtime: &'a Runtime<'a>,
    ) -> Result<Self> {
        let costs = Costs::new(model, heat.map(|heat| heat.temperature), runtime)?;
        let labels = (0..model.node_count())
            .map(|node| AtomicU16::new(init.map_or(0, |init| init[node] as u16)))
            .collect();
        let mut field = Self { blocks: blocks(costs.graph), costs, runtime, labels, tallies: None };
        if init.is_none() {
            field.update(heat, false)?;
        }
        Ok(field)
    }

    fn update(&mut self, heat: Option<Heat>, with_neighbours: bool) -> Result<usize> {
        let Self { costs, runtime, blocks, labels, tallies } = self;
        let (visit, changes) = (
            Visit { costs, labels, rule: Rule::new(heat, &costs.scaling), with_neighbours },
            AtomicUsize::new(0),
        );
        for phase in 0..2 {
            let own = blocks.iter().skip(phase).step_by(2);
            let tallies = tallies.as_mut().map(Buffer::as_mut_slice).unwrap_or_default();
            let tallies = parts(tallies, costs.count, own.clone().map(|block| block.nodes.clone()));
            runtime.for_each(own.zip(tallies), |(block, tallies)| {
                changes.fetch_add(
                    dispatch!(costs.simd, simd => visit.run(simd, block, tallies, runtime))?,
                    Relaxed,
                );
                Ok(())
            })?;
        }
        Ok(changes.into_inner())
    }
}

impl Sweeps for Field<'_> {
    fn sweep(&mut self, heat: Option<Heat>) -> Result<usize> {
        self.update(heat, true)
    }

    fn labels(&self) -> Result<Vec<i32>> {
        Ok(self.labels.iter().map(|label| label.load(Relaxed).into()).collect())
    }

    fn start_tallies(&mut self) -> Result<()> {
        self.tallies = Some(self.runtime.zeros(self.labels.len() * self.costs.count)?);
        Ok(())
    }

    fn tallies(&self, factor: f64) -> Result<Vec<f32>> {
        let (count, tallies) =
            (self.costs.count, self.tallies.as_ref().expect("they were started").as_slice());
        let mut given = vec![0.0; tallies.len()];
        for (&node, sums) in self.costs.order.iter().zip(tallies.chunks_exact(count)) {
            given[node as usize * count..]
                .iter_mut()
                .zip(sums)
                .for_each(|(out, sum)| *out = (sum * factor) as f32);
        }
        Ok(given)
    }
}

struct Visit<'a> {
    costs: &'a Costs<'a>,
    labels: &'a [AtomicU16],
    rule: Rule,
    with_neighbours: bool,
}

impl Visit<'_> {
    /// Updates a block's labels, and returns how many changed.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, block: &Block, tallies: &mut [f64], runtime: &Runtime) -> Result<usize> {
        let (Self { costs, labels, .. }, lanes, mut changes) = (self, S::f32s::LEN, 0);
        let (mut tiles, mut local) =
            (Tiles::new(costs.stride / lanes), vec![S::f32s::splat(simd, 0.0); costs.count]);
        let (first_random, mut odds) = (block.nodes.start / BLOCK * BLOCK, vec![0.0; costs.count * lanes]);
        let mut random = vec![0.0; block.nodes.end.next_multiple_of(BLOCK) - first_random];
        if let Rule::Draw { seed, sweep, .. } = self.rule {
            fill_uniform(simd, (seed, sweep), first_random as u32, &mut random);
        }
        for (index, set) in block.sets(false).enumerate() {
            if index % 256 == 255 {
                runtime.checkpoint()?;
            }
            tiles.make_room::<S>(set.len());
            for (row, node) in set.clone().enumerate() {
                for piece in 0..tiles.pieces {
                    let mut sum = costs.unary(simd, node, piece);
                    for link in if self.with_neighbours { costs.links(node) } else { &[] } {
                        let theirs = labels[node.wrapping_add_signed(link.step as isize)].load(Relaxed);
                        sum += costs.given(simd, link, theirs.into(), piece);
                    }
                    tiles.set::<S>(row, piece, sum);
                }
            }
            for (tile, first) in set.clone().step_by(lanes).enumerate() {
                let (own, turned) = (&labels[first..set.end.min(first + lanes)], tiles.turn(simd, tile));
                for (label, local) in local.iter_mut().enumerate() {
                    *local = load(simd, turned, label * lanes);
                }
                let present = S::f32s::from_fn(simd, |lane| {
                    own.get(lane).map_or(0.0, |label| label.load(Relaxed).into())
                });
                let tally = (!tallies.is_empty()).then(|| &mut odds[..]);
                let chosen = self.rule.choose::<S>(
                    &mut local,
                    present,
                    load_or_zero(simd, &random, first - first_random),
                    tally,
                );
                for (lane, label) in own.iter().enumerate() {
                    changes += usize::from(chosen[lane] != present[lane]);
                    label.store(whole(chosen[lane]) as u16, Relaxed);
                }
                if !tallies.is_empty() {
                    let sums =
                        tallies[(first - block.nodes.start) * costs.count..].chunks_exact_mut(costs.count);
                    for (lane, sums) in sums.take(own.len()).enumerate() {
                        sums.iter_mut()
                            .zip(odds.chunks_exact(lanes))
                            .for_each(|(sum, odds)| *sum += odds[lane]);
                    }
                    odds.fill(0.0);
                }
            }
        }
        Ok(changes)
    }
}
