//! Sequential tree-reweighted message passing (Kolmogorov 2006, doi:10.1109/TPAMI.2006.200).
//!
//! Pixels are visited in a fixed order and then in reverse. Each passes a share of its belief on to the neighbours
//! that come later, and what it cannot pass on adds to a lower bound that never falls.
//!
//! The grid is cut into slabs, one to a vector lane, and each follows the one before it at a short distance, as
//! do the threads. With connectivity 1 the result is that of plain raster order.

mod edges;
mod group;
mod pass;
mod slabs;

use super::gauge::Gauge;
use super::local::whole;
use super::message::Plan;
use super::neighbours::PairCosts;
use super::tracker::{Outcome, Tracker};
use super::{Reason, graph};
use crate::error::{Result, ensure};
use crate::grid::{Cost, set_bits};
use crate::model::{ABSENT, AnyModel, Rescaled};
use crate::runtime::{Buffer, Runtime, require_memory};
use group::Group;
use pass::{Pass, Way};
use slabs::Slabs;

/// Vectors of costs that a group walks between hand-overs: about 20 µs.
const STEP: usize = 2048;
/// The bound gives up this share of each term's size, several times what rounding in `f32` adds to it.
pub(super) const ROUNDING: f32 = 4.0 * f32::EPSILON;
const ITERATIONS: usize = 1000;
/// TRW-S has stalled when the later half of its iterations has closed less than this share of the gap.
const STALLED: f64 = 0.02;

pub(super) fn run(tracker: &mut Tracker, tolerance: f64) -> Outcome {
    check_tolerance(tolerance)?;
    let (mut solver, mut past) = (solver(tracker.model, tracker.runtime)?, Vec::new());
    let mut gauge = Gauge::new(tracker, solver.floor());
    loop {
        tracker.allow(ITERATIONS)?;
        tracker.raise_bound(solver.iterate(Read::Labels)?);
        gauge.record(tracker, solver.labels())?;
        if gauge.gap(tracker) <= tolerance {
            return Ok(Reason::Gap);
        }
        let (energy, bound) = (tracker.lowest(), tracker.bound.expect("just raised"));
        past.push((energy, bound));
        let halfway = past[past.len() / 2];
        // A broken hard constraint makes the gap vast, and must not make the bound's progress look small.
        let worth_gaining = STALLED * (energy - bound).min(0.01 * gauge.excess(bound));
        if tracker.limit.is_none()
            && past.len() >= 20
            && (halfway.0 - energy).max(bound - halfway.1) <= worth_gaining
        {
            return Ok(Reason::Converged);
        }
    }
}

fn check_tolerance(tolerance: f64) -> Result<()> {
    ensure!(tolerance >= 0.0, "tolerance", "is {tolerance}; expected 0 or more");
    Ok(())
}

/// What an iteration reads off the beliefs as it goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Read {
    Nothing,
    Labels,
    /// The labels, and those whose belief is within this much of the lowest.
    Plausible(f64),
}

/// TRW-S on either kind of model.
pub(super) trait Passes {
    /// A pass forwards and a pass back. Returns the bound that the first proves.
    fn iterate(&mut self, read: Read) -> Result<f64>;

    /// The energy if every site and edge had its lowest cost.
    fn floor(&self) -> f64;

    /// The labels that the last iteration read.
    fn labels(&self) -> Vec<i32>;

    /// For each label, a bit for each site at which the last iteration found it plausible.
    fn plausible(&self) -> Vec<Vec<u64>>;
}

pub(super) fn solver<'a>(model: AnyModel<'a>, runtime: &'a Runtime<'a>) -> Result<Box<dyn Passes + 'a>> {
    Ok(match model {
        AnyModel::Grid(model) => Box::new(Solver::new(Rescaled::new(model, None), runtime)?),
        AnyModel::Graph(model) => Box::new(graph::Solver::new(model, runtime)?),
    })
}

struct Solver<'a> {
    model: Rescaled<'a>,
    runtime: &'a Runtime<'a>,
    slabs: Slabs,
    plan: Plan<f32>,
    pair_costs: PairCosts,
    groups: Vec<Group>,
    floor: f64,
}

impl<'a> Solver<'a> {
    fn new(model: Rescaled<'a>, runtime: &'a Runtime<'a>) -> Result<Self> {
        let (grid, count) = (model.model.grid(), model.model.label_count());
        let slabs = Slabs::new(grid, f32::lanes(runtime.simd()));
        require_memory(
            slabs
                .groups
                .saturating_mul(slabs.ghost() * slabs.lanes * 4)
                .saturating_mul((1 + slabs.links.len()) * (count + 1)),
        )?;
        let weights: Vec<_> = grid
            .directions()
            .into_iter()
            .map(|direction| model.weights(direction, runtime))
            .collect::<Result<_>>()?;
        let mut groups: Vec<_> =
            (0..slabs.groups).map(|_| Group::allocate(&slabs, count)).collect::<Result<_>>()?;
        runtime.for_each(groups.iter_mut().enumerate(), |(index, group)| {
            group.fill_weights(&slabs, index, &weights);
            Ok(())
        })?;
        // Before the volumes are touched, so that the planes do not add to the peak.
        weights.into_iter().for_each(Buffer::discard);
        runtime.for_each(groups.iter_mut().enumerate(), |(index, group)| {
            group.fill_costs(&slabs, index, &model, runtime)
        })?;
        let edge_floor = if model.scaling.edge_floor == 0.0 {
            0.0
        } else {
            model.scaling.edge_floor * model.model.total_weight(runtime)?
        };
        let floor = edge_floor + groups.iter().flat_map(|group| &group.floors[..slabs.lanes]).sum::<f64>();
        Ok(Self {
            plan: Plan::new(&model.scaling.pairwise, &model.model.labels, count)?,
            pair_costs: PairCosts::new(&model.scaling.pairwise, count)?,
            model,
            runtime,
            slabs,
            groups,
            floor,
        })
    }

    fn pass(&mut self, way: Way) -> Result<()> {
        let Self { runtime, slabs, plan, pair_costs, groups, .. } = self;
        let count = self.model.model.label_count();
        let pass = Pass { slabs, plan, pair_costs, count, way, runtime };
        let (letters, behind) = (slabs.crossings.len() * (count + 2), slabs.lanes * slabs.lag);
        for mut step in slabs.schedule(STEP.div_ceil(slabs.thickness * count)) {
            if way == Way::Back {
                step = step
                    .iter()
                    .rev()
                    .map(|columns| slabs.columns - columns.end..slabs.columns - columns.start)
                    .collect();
            }
            let busy: Vec<_> =
                groups.iter_mut().zip(step.clone()).filter(|(_, columns)| !columns.is_empty()).collect();
            runtime.for_each(busy.into_iter(), |(group, columns)| pass.run(group, columns))?;
            for next in 1..groups.len() {
                let [before, after] = groups.get_disjoint_mut([next - 1, next]).expect("two groups");
                let (sent, from, to) = match way {
                    Way::Back => (step[next].clone(), &after.mail[0], &mut before.mail[1]),
                    Way::Forwards(_) => (
                        step[next - 1].start.saturating_sub(behind)..step[next - 1].end,
                        &before.mail[1],
                        &mut after.mail[0],
                    ),
                };
                let sent = sent.start.min(slabs.length) * letters..sent.end.min(slabs.length) * letters;
                to[sent.clone()].copy_from_slice(&from[sent]);
            }
        }
        Ok(())
    }

    fn for_each_column(&self, mut visit: impl FnMut(&Group, usize, &[usize])) {
        let mut pixels = vec![0; self.slabs.thickness * self.slabs.lanes];
        for (index, group) in self.groups.iter().enumerate() {
            for column in 0..self.slabs.columns {
                self.slabs.pixels(index, column, &mut pixels);
                visit(group, column, &pixels);
            }
        }
    }
}

impl Passes for Solver<'_> {
    fn iterate(&mut self, read: Read) -> Result<f64> {
        let (slabs, count) = (&self.slabs, self.model.model.label_count());
        let read = if let Read::Plausible(margin) = read {
            Read::Plausible(margin * self.model.scaling.scale)
        } else {
            read
        };
        for group in &mut self.groups {
            group.bounds.fill(0.0);
            if let Read::Plausible(_) = read {
                group.plausible.resize(slabs.columns * slabs.thickness * count, 0);
            }
        }
        self.pass(Way::Forwards(read))?;
        let bound: f64 = self.groups.iter().flat_map(|group| &group.bounds[..self.slabs.lanes]).sum();
        self.pass(Way::Back)?;
        Ok(self.floor + bound / self.model.scaling.scale)
    }

    fn floor(&self) -> f64 {
        self.floor
    }

    fn labels(&self) -> Vec<i32> {
        let (slabs, mut labels) = (&self.slabs, vec![0; self.model.model.grid().pixels()]);
        self.for_each_column(|group, column, pixels| {
            for (&pixel, &label) in
                pixels.iter().zip(&group.labels.as_slice()[slabs.site(column, 0) * slabs.lanes..])
            {
                if let Some(out) = labels.get_mut(pixel) {
                    *out = whole(label);
                }
            }
        });
        labels
    }

    fn plausible(&self) -> Vec<Vec<u64>> {
        let (count, pixels) = (self.model.model.label_count(), self.model.model.grid().pixels());
        let mut sets = vec![vec![0_u64; pixels.div_ceil(64)]; count];
        self.for_each_column(|group, column, pixels| {
            let sites = group.plausible[column * self.slabs.thickness * count..].chunks_exact(count);
            for (pixels, site) in pixels.chunks_exact(self.slabs.lanes).zip(sites) {
                for (set, &lanes) in sets.iter_mut().zip(site) {
                    for pixel in
                        set_bits(lanes.into()).map(|lane| pixels[lane]).filter(|&pixel| pixel != ABSENT)
                    {
                        set[pixel / 64] |= 1 << (pixel % 64);
                    }
                }
            }
        });
        sets
    }
}
