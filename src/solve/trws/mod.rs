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

use ndarray::{Array4, Axis};

use super::gauge::Gauge;
use super::local::whole;
use super::message::Plan;
use super::neighbours::PairCosts;
use super::tracker::{Outcome, Tracker};
use super::{Reason, graph};
use crate::error::{Result, ensure};
use crate::grid::{Cost, set_bits};
use crate::model::{AnyModel, Rescaled};
use crate::runtime::{Buffer, Buffer2, Runtime, require_memory};
use group::Group;
use pass::{Pass, Way};
use slabs::Slabs;

/// Vectors of costs that a group walks between hand-overs: about 20 µs.
const STEP: usize = 4096;
/// The bound gives up this share of each term's size, several times what rounding in `f32` adds to it.
pub(super) const ROUNDING: f32 = 4.0 * f32::EPSILON;
/// Labels in a word of those that are plausible.
const WORD: usize = 16;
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
        gauge.record(tracker, solver.labels()?)?;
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
    fn labels(&self) -> Result<Vec<i32>>;

    /// A bit for each site at which the last iteration found a label plausible, as `[64 sites][label]`.
    fn plausible(&self) -> Result<Buffer2<u64>>;
}

/// From each site's `words`, which have a bit for so many labels each, to what [`Passes::plausible`] gives.
pub(super) fn by_label(
    words: &[u16],
    per_word: usize,
    count: usize,
    runtime: &Runtime,
) -> Result<Buffer2<u64>> {
    let pieces = count.div_ceil(per_word);
    runtime.build_rows((words.len().div_ceil(64 * pieces), count), |rows, sets| {
        sets.fill(0);
        for (sets, words) in
            sets.chunks_exact_mut(count).zip(words[64 * pieces * rows.start..].chunks(64 * pieces))
        {
            for (site, words) in words.chunks_exact(pieces).enumerate() {
                for (sets, &word) in sets.chunks_mut(per_word).zip(words) {
                    set_bits(u64::from(word) & ((1 << sets.len()) - 1))
                        .for_each(|label| sets[label] |= 1 << site);
                }
            }
        }
        Ok(())
    })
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

    /// For each pixel, the whole numbers that its group keeps `of` it as `[site][piece][lane]`.
    fn gather<T: Copy + Default + Send>(
        &self,
        pieces: usize,
        of: impl Fn(&Group) -> &[f32] + Sync,
        convert: impl Fn(i32) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (slabs, [depth, height, width]) = (&self.slabs, self.model.model.grid().sides);
        let mut all = Array4::from_shape_vec(
            (depth, height, width, pieces),
            vec![T::default(); depth * height * width * pieces],
        )
        .expect("it has that size");
        let mut turned = all.view_mut().permuted_axes([slabs.axes[0], slabs.axes[1], slabs.axes[2], 3]);
        let parts = turned.axis_chunks_iter_mut(Axis(0), slabs.lanes * slabs.thickness);
        self.runtime.for_each(parts.zip(&self.groups), |(mut part, group)| {
            let ((across, outer, inner, _), values) = (part.dim(), of(group));
            for (column, (a, b)) in (0..outer).flat_map(|a| (0..inner).map(move |b| (a, b))).enumerate() {
                for (lane, first) in (0..across).step_by(slabs.thickness).enumerate() {
                    let (site, planes) = (
                        slabs.site(column + lane * slabs.lag, 0),
                        first..across.min(first + slabs.thickness),
                    );
                    for piece in 0..pieces {
                        for (at, site) in planes.clone().zip(site..) {
                            part[[at, a, b, piece]] =
                                convert(whole(values[(site * pieces + piece) * slabs.lanes + lane]));
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(all.into_raw_vec_and_offset().0)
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
                group.plausible.resize(slabs.ghost() * count.div_ceil(WORD) * slabs.lanes, 0.0);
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

    fn labels(&self) -> Result<Vec<i32>> {
        self.gather(1, |group| group.labels.as_slice(), |label| label)
    }

    fn plausible(&self) -> Result<Buffer2<u64>> {
        let count = self.model.model.label_count();
        let words = self.gather(count.div_ceil(WORD), |group| &group.plausible, |word| word as u16)?;
        by_label(&words, WORD, count, self.runtime)
    }
}
