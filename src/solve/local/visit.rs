//! How a run of one class's sites pick their labels.

use fearless_simd::prelude::*;

use super::Heat;
use crate::grid::{exp_minus, load};
use crate::model::Scaling;
use crate::solve::neighbours::{PairCosts, cheapest};
use crate::solve::random::{BLOCK, fill_uniform};

/// Sites that go through each stage together. Short loops let the processor overlap their long chains.
const BATCH: usize = 8 * BLOCK;

#[derive(Clone, Copy)]
pub(in crate::solve) enum Rule {
    /// The cheapest label, keeping the present one on ties.
    Cheapest,
    /// A draw in proportion to `exp(-coldness × cost)`.
    Draw { coldness: f32, seed: u64, sweep: u32 },
}

/// One neighbour of every site of a class.
pub(super) struct View<'a> {
    pub labels: &'a [f32],
    pub weights: &'a [f32],
    /// Whether each [`STRETCH`] of the weights is all ones. Not loading those halves an unweighted model's traffic.
    pub is_plain: &'a [bool],
    pub is_first: bool,
}

/// The sites in the widest vector.
pub(super) const STRETCH: usize = 16;

pub(super) struct Visit<'a> {
    pub rule: Rule,
    pub pair_costs: &'a PairCosts,
    pub neighbours: &'a [View<'a>],
    /// The run's unary costs, as `[vector][label][lane]`. For two labels, only the second's less the first's.
    pub costs: &'a [f32],
    pub count: usize,
    /// The run's first site in its class, and that class's first among all sites.
    pub first: usize,
    pub class_first: usize,
}

impl Visit<'_> {
    /// Updates `labels` and returns how many changed. A draw adds its probabilities to `tallies`, if there are any.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, labels: &mut [f32], tallies: &mut [f64]) -> usize {
        let (lanes, size) = (S::f32s::LEN, self.count * S::f32s::LEN);
        let edges =
            (self.count == 2).then(|| [false, true].map(|first| self.pair_costs.excess_of_one(first)));
        let [mut random, mut chosen] = [[0.0; BATCH]; 2];
        let (mut local, mut changes) = (vec![S::f32s::splat(simd, 0.0); self.count], 0);
        for (start, labels) in (0..).step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
            let (random, chosen) = (&mut random[..labels.len()], &mut chosen[..labels.len()]);
            if let Rule::Draw { seed, sweep, .. } = self.rule {
                fill_uniform(simd, (seed, sweep), (self.class_first + self.first + start) as u32, random);
            }
            let mut tallies =
                tallies.get_mut(start * self.count..).unwrap_or_default().chunks_exact_mut(size);
            let given = labels.chunks_exact(lanes).zip(random.chunks_exact(lanes));
            if let Some(edges) = edges {
                self.excess_of_one(simd, edges, start, chosen);
                for (out, (present, random)) in chosen.chunks_exact_mut(lanes).zip(given) {
                    let (present, random) = (load(simd, present, 0), load(simd, random, 0));
                    self.choose_of_two::<S>(load(simd, out, 0), present, random, tallies.next())
                        .store_slice(out);
                }
            } else {
                for (index, (out, (present, random))) in chosen.chunks_exact_mut(lanes).zip(given).enumerate()
                {
                    self.local_costs(simd, start + index * lanes, &mut local);
                    self.rule
                        .choose::<S>(
                            &mut local,
                            load(simd, present, 0),
                            load(simd, random, 0),
                            tallies.next(),
                        )
                        .store_slice(out);
                }
            }
            changes += labels
                .iter_mut()
                .zip(&*chosen)
                .map(|(label, &new)| u32::from(std::mem::replace(label, new) != new))
                .sum::<u32>();
        }
        changes as usize
    }

    /// What each label costs a vector of sites, given their neighbours.
    #[inline(always)]
    fn local_costs<S: Simd>(&self, simd: S, at: usize, local: &mut [S::f32s]) {
        for (local, costs) in local.iter_mut().zip(self.costs[at * self.count..].chunks_exact(S::f32s::LEN)) {
            *local = S::f32s::from_slice(simd, costs);
        }
        for view in self.neighbours {
            let site = self.first + at;
            let weights = if view.is_plain[site / STRETCH] {
                S::f32s::splat(simd, 1.0)
            } else {
                load(simd, view.weights, site)
            };
            self.pair_costs.add::<S>(local, load(simd, view.labels, site), weights, view.is_first);
        }
    }

    /// With two labels one number says it all: how much more label 1 costs than label 0.
    #[inline(always)]
    fn excess_of_one<S: Simd>(&self, simd: S, edges: [[f32; 2]; 2], at: usize, excess: &mut [f32]) {
        excess.copy_from_slice(&self.costs[at..at + excess.len()]);
        let (fours, rest) = self.neighbours.as_chunks::<4>();
        for views in fours {
            add_edges(simd, views, edges, self.first + at, excess);
        }
        for views in rest.as_chunks::<2>().0 {
            add_edges(simd, views, edges, self.first + at, excess);
        }
    }

    #[inline(always)]
    fn choose_of_two<S: Simd>(
        &self,
        excess: S::f32s,
        present: S::f32s,
        random: S::f32s,
        tallies: Option<&mut [f64]>,
    ) -> S::f32s {
        let (zero, one) = (S::f32s::splat(excess.token(), 0.0), S::f32s::splat(excess.token(), 1.0));
        let prefers_one = excess.simd_lt(0.0);
        let Rule::Draw { coldness, .. } = self.rule else {
            return excess.simd_eq(0.0).select(present, prefers_one.select(one, zero));
        };
        let unlikely = exp_minus::<S>(excess.abs() * coldness);
        let odds = [prefers_one.select(unlikely, one), prefers_one.select(one, unlikely)];
        draw::<S>(&odds, unlikely + 1.0, random, tallies)
    }
}

impl Rule {
    pub fn new(heat: Option<Heat>, scaling: &Scaling) -> Self {
        let Some(Heat { temperature, seed, sweep }) = heat else { return Self::Cheapest };
        // Neither 0 nor infinity, which would make NaN of a forbidden label or of the cheapest.
        let coldness = ((1.0 / scaling.scale / temperature) as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
        Self::Draw { coldness, seed, sweep }
    }

    /// Each lane's label, given what each would cost. A draw adds its probabilities to the `tallies`.
    #[inline(always)]
    pub fn choose<S: Simd>(
        &self,
        costs: &mut [S::f32s],
        present: S::f32s,
        random: S::f32s,
        tallies: Option<&mut [f64]>,
    ) -> S::f32s {
        let ((lowest, best), zero) = (cheapest::<S>(costs), S::f32s::splat(present.token(), 0.0));
        let Rule::Draw { coldness, .. } = *self else {
            let (mut chosen, mut label) = (best, zero);
            for &cost in &*costs {
                chosen = (label.simd_eq(present) & cost.simd_eq(lowest)).select(present, chosen);
                label += 1.0;
            }
            return chosen;
        };
        let mut total = zero;
        for cost in &mut *costs {
            *cost = exp_minus::<S>((*cost - lowest) * coldness);
            total += *cost;
        }
        draw::<S>(costs, total, random, tallies)
    }
}

/// Adds some neighbours' edges to the `excess` of the sites from `first` on.
#[inline(always)]
fn add_edges<S: Simd, const N: usize>(
    simd: S,
    views: &[View; N],
    edges: [[f32; 2]; 2],
    first: usize,
    excess: &mut [f32],
) {
    let excess = excess.as_chunks_mut::<STRETCH>().0;
    let (mut labels, mut weights, mut is_plain, mut costs) =
        ([&[][..]; N], [&[][..]; N], [&[][..]; N], [[0.0; 2]; N]);
    for (n, view) in views.iter().enumerate() {
        labels[n] = &view.labels[first..].as_chunks::<STRETCH>().0[..excess.len()];
        weights[n] = &view.weights[first..].as_chunks::<STRETCH>().0[..excess.len()];
        (is_plain[n], costs[n]) =
            (&view.is_plain[first / STRETCH..][..excess.len()], edges[usize::from(view.is_first)]);
    }
    for (index, excess) in excess.iter_mut().enumerate() {
        for at in (0..STRETCH).step_by(S::f32s::LEN) {
            let mut sum: S::f32s = load(simd, excess, at);
            for n in 0..N {
                let is_zero = load::<S, S::f32s>(simd, &labels[n][index], at).simd_eq(0.0);
                let edge =
                    is_zero.select(S::f32s::splat(simd, costs[n][0]), S::f32s::splat(simd, costs[n][1]));
                sum += if is_plain[n][index] {
                    edge
                } else {
                    edge * load::<S, S::f32s>(simd, &weights[n][index], at)
                };
            }
            sum.store_slice(&mut excess[at..at + S::f32s::LEN]);
        }
    }
}

/// The label in whose share of the `odds` the `random` number falls.
#[inline(always)]
fn draw<S: Simd>(odds: &[S::f32s], total: S::f32s, random: S::f32s, tallies: Option<&mut [f64]>) -> S::f32s {
    let (simd, half) = (total.token(), S::f64s::LEN);
    for (&odds, tallies) in odds.iter().zip(tallies.unwrap_or_default().chunks_exact_mut(2 * half)) {
        let (low, high) = (odds / total).widen();
        (low + load::<S, S::f64s>(simd, tallies, 0)).store_slice(&mut tallies[..half]);
        (high + load::<S, S::f64s>(simd, tallies, half)).store_slice(&mut tallies[half..]);
    }
    let [mut chosen, mut below] = [S::f32s::splat(simd, 0.0); 2];
    for &odds in &odds[..odds.len() - 1] {
        below += odds;
        chosen = below.simd_le(total * random).select(chosen + 1.0, chosen);
    }
    chosen
}
