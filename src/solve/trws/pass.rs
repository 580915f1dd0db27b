//! TRW-S over some columns of a group of slabs.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::edges::Edges;
use super::group::Group;
use super::slabs::{Neighbour, Slabs};
use super::{ROUNDING, Read, WORD};
use crate::Result;
use crate::grid::{load, prefetch};
use crate::runtime::{Runtime, dispatch};
use crate::solve::message::{Link, Plan, Route, with_route};
use crate::solve::neighbours::{PairCosts, cheapest};

/// How many costs ahead to prefetch.
const PREFETCH: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Forwards(Read),
    Back,
}

pub(super) struct Pass<'a> {
    pub slabs: &'a Slabs,
    pub plan: &'a Plan<f32>,
    pub pair_costs: &'a PairCosts,
    pub count: usize,
    pub way: Way,
    pub runtime: &'a Runtime<'a>,
}

impl Pass<'_> {
    pub fn run(&self, group: &mut Group, columns: Range<usize>) -> Result<()> {
        dispatch!(self.runtime.simd(), simd => with_route!(simd, self.plan, self.count, route => self.walk(simd, route, group, columns)))
    }

    #[inline(always)]
    fn walk<S: Simd>(
        &self,
        simd: S,
        route: &mut impl Route<S, f32>,
        group: &mut Group,
        columns: Range<usize>,
    ) -> Result<()> {
        let (slabs, is_back, lanes, half) = (self.slabs, self.way == Way::Back, S::f32s::LEN, S::f64s::LEN);
        let (zero, size) = (S::f32s::splat(simd, 0.0), self.count * lanes);
        let Group { costs, messages, weights, labels, plausible, mail, bounds: all_bounds, .. } = group;
        let (all_costs, buffers) =
            (costs.as_slice(), [messages, weights, labels].map(|buffer| buffer.as_mut_slice()));
        let mut edges = Edges::new(simd, slabs, self.count, buffers, mail);
        let mut scratch = vec![zero; 2 * slabs.links.len().max(1) * self.count];
        let mut bounds: [S::f64s; 2] = [load(simd, all_bounds, 0), load(simd, all_bounds, half)];
        let in_order = |step: usize, length: usize| if is_back { length - 1 - step } else { step };
        let ahead = (PREFETCH / size).max(1) as isize * if is_back { -1 } else { 1 };

        for column in (0..columns.len()).map(|step| columns.start + in_order(step, columns.len())) {
            self.runtime.checkpoint()?;
            edges.enter(column, is_back);
            let first = slabs.site(column, 0);
            for plane in (0..slabs.thickness).map(|step| in_order(step, slabs.thickness)) {
                let (place, [earlier, later]) = (column * slabs.thickness + plane, &slabs.neighbours[plane]);
                let (senders, receivers) = if is_back { (later, earlier) } else { (earlier, later) };
                let site = Site {
                    index: first + plane,
                    costs: &all_costs[place * size..][..size],
                    senders,
                    receivers,
                };
                if let Way::Forwards(read @ (Read::Labels | Read::Plausible(_))) = self.way {
                    let plausible = plausible
                        .get_mut(site.index * self.count.div_ceil(WORD) * lanes..)
                        .unwrap_or_default();
                    self.read(&mut edges, site, read, &mut scratch, plausible);
                }
                // Two neighbours each way, the commonest case, unroll and stay in registers.
                let gain = match (&senders[..], &receivers[..]) {
                    (&[a, b], &[c, d]) => {
                        let site = Site { senders: &[a, b], receivers: &[c, d], ..site };
                        self.update::<S, 2>(route, &mut edges, site, &mut scratch, ahead)
                    }
                    _ => self.update::<S, 26>(route, &mut edges, site, &mut scratch, ahead),
                };
                let (low, high) = gain.widen();
                bounds = [bounds[0] + low, bounds[1] + high];
            }
            edges.leave(column, is_back);
        }
        bounds[0].store_slice(&mut all_bounds[..half]);
        bounds[1].store_slice(&mut all_bounds[half..lanes]);
        Ok(())
    }

    /// Replaces the messages from a site's receivers with those to them, and returns what the bound gains.
    #[inline(always)]
    fn update<S: Simd, const MOST: usize>(
        &self,
        route: &mut impl Route<S, f32>,
        edges: &mut Edges<S>,
        site: Site,
        scratch: &mut [S::f32s],
        ahead: isize,
    ) -> S::f32s {
        let (simd, lanes, count) = (scratch[0].token(), S::f32s::LEN, self.count);
        let (one, receiving) = (S::f32s::splat(simd, 1.0), site.receivers.len());
        let share = one
            / edges.present(site.index, site.senders).max(edges.present(site.index, site.receivers)).max(one);

        // Each receiver's costs are a share of the belief, less its own message.
        let (mut lowest, mut lowests) = (one * f32::INFINITY, [one * f32::INFINITY; MOST]);
        let (mut from, mut to) = ([&[][..]; MOST], [&[][..]; MOST]);
        for (messages, neighbours) in [(&mut from, site.senders), (&mut to, site.receivers)] {
            for (message, neighbour) in messages.iter_mut().zip(neighbours) {
                *message = &edges.message(site.index, neighbour)[..site.costs.len()];
            }
        }
        for (label, costs) in site.costs.chunks_exact(lanes).enumerate() {
            prefetch(costs.as_ptr().wrapping_offset(ahead * site.costs.len() as isize));
            let mut belief = S::f32s::from_slice(simd, costs);
            for message in &to[..receiving] {
                prefetch(
                    message.as_ptr().wrapping_add(label * lanes).wrapping_offset(ahead * edges.site_size()),
                );
                belief += load::<S, S::f32s>(simd, message, label * lanes);
            }
            for message in &from[..site.senders.len()] {
                belief += load::<S, S::f32s>(simd, message, label * lanes);
            }
            lowest = lowest.min(belief);
            for (receiver, (message, lowest)) in to[..receiving].iter().zip(&mut lowests).enumerate() {
                let cost = belief * share - load::<S, S::f32s>(simd, message, label * lanes);
                (scratch[receiver * count + label], *lowest) = (cost, lowest.min(cost));
            }
        }

        let (mut gain, mut magnitude) = (lowest - lowest * share * receiving as f32, lowest);
        for (receiver, (neighbour, &taken)) in site.receivers.iter().zip(&lowests).enumerate() {
            let (costs, weight) =
                (&scratch[receiver * count..][..count], edges.weight(site.index, neighbour));
            edges.prefetch_weight(site.index, neighbour, ahead);
            let link = Link {
                cap: weight * self.plan.cap,
                weights: Some([weight; 2]),
                labels: [&[]; 2],
                backwards: neighbour.is_first,
            };
            route.prepare(costs, &link);
            for (label, out) in
                (0..count).zip(edges.message_mut(site.index, neighbour).chunks_exact_mut(lanes))
            {
                (route.cheapest(costs, label, &link) - taken).min(link.cap).store_slice(out);
            }
            (gain, magnitude) = (gain + taken, magnitude + taken.abs());
        }
        gain - magnitude * ROUNDING
    }

    /// Chooses a site's labels. Neighbours that have chosen count by their labels, and the others by their messages.
    #[inline(always)]
    fn read<S: Simd>(
        &self,
        edges: &mut Edges<S>,
        site: Site,
        read: Read,
        scratch: &mut [S::f32s],
        plausible: &mut [f32],
    ) {
        let (beliefs, given) = scratch[..2 * self.count].split_at_mut(self.count);
        for (belief, costs) in beliefs.iter_mut().zip(site.costs.chunks_exact(S::f32s::LEN)) {
            *belief = S::f32s::from_slice(belief.token(), costs);
        }
        edges.add(beliefs, site.index, site.receivers);
        given.copy_from_slice(beliefs);
        for neighbour in site.senders {
            let (label, weight) = (edges.label(site.index, neighbour), edges.weight(site.index, neighbour));
            self.pair_costs.add::<S>(given, label, weight, neighbour.is_first);
        }
        edges.set_label(site.index, cheapest::<S>(given).1);
        if let Read::Plausible(margin) = read {
            edges.add(beliefs, site.index, site.senders);
            let limit = cheapest::<S>(beliefs).0 + margin as f32;
            for (out, beliefs) in plausible.chunks_exact_mut(S::f32s::LEN).zip(beliefs.chunks(WORD)) {
                let mut word = S::f32s::splat(limit.token(), 0.0);
                for belief in beliefs.iter().rev() {
                    word = belief.simd_le(limit).select(word + word + 1.0, word + word);
                }
                word.store_slice(out);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Site<'a> {
    index: usize,
    costs: &'a [f32],
    /// The neighbours that this pass has visited, and those that it has not.
    senders: &'a [Neighbour],
    receivers: &'a [Neighbour],
}
