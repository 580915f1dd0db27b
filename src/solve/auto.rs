//! Picking and combining solvers.
//!
//! TRW-S soon knows which few labels each pixel could take, but is slow to settle large regions between them.
//! Expansion moves settle a region at once, and among those few labels they cost little.

use super::cut::{self, Moves};
use super::gauge::Gauge;
use super::tracker::{Outcome, Stop, Tracker};
use super::trws::{self, Passes, Read};
use super::{Reason, bp, icm};
use crate::model::AnyModel;

/// Costs on demand are stored, as TRW-S must, up to this many.
const LARGEST_COPY: usize = 1 << 26;
/// Iterations of TRW-S between two looks at its labels, each of which costs as much as one of them.
const PASSES: usize = 8;
const ITERATIONS: usize = 200;
/// Each runs TRW-S further, and then expands.
const ROUNDS: usize = 3;
/// With no more costs and messages than this, every round together takes a few milliseconds, so all are run.
const SMALL: usize = 1 << 17;

/// A label is plausible if its belief is within this share of a typical edge's cost from the best.
const PLAUSIBLE: f64 = 0.4;

// The rest are shares of the energy's excess, as the `Gauge` measures it.
/// Close enough to the bound.
const GAP: f64 = 1e-3;
/// TRW-S hands over once three iterations raise the bound by no more than this.
const SLOW: f64 = 1.2e-3;
/// Expansion ends once a cycle gains no more than this.
const SETTLED: f64 = 5e-4;
/// Another round is worth its time if the energy is still this far from the bound.
const FAR: f64 = 1.2e-2;
/// With more neighbours the bound rises more slowly, so a graph's first round hands over sooner by this factor.
const HASTE_ON_GRAPHS: f64 = 3.0;

pub(super) fn run(tracker: &mut Tracker) -> Outcome {
    let (model, sites) = (tracker.model, tracker.model.sites());
    let size = (sites.total + model.edge_count()).saturating_mul(sites.count);
    match model {
        _ if cut::ensure_exact(model).is_ok() => return cut::run(tracker),
        AnyModel::Grid(grid) if bp::is_line(grid) => return bp::run(tracker, grid),
        AnyModel::Grid(grid) if !sites.unary.is_stored() && sites.total * sites.count > LARGEST_COPY => {
            return icm::multiscale(tracker, grid, icm::LEVELS, 0);
        }
        _ => {}
    }
    // The moves come late, and beside the messages.
    Moves::require_memory(model, (sites.total + model.edge_count()).saturating_mul(4 * (sites.count + 1)))?;
    let mut solver = trws::solver(model, tracker.runtime)?;
    let haste = if matches!(model, AnyModel::Graph(_)) { HASTE_ON_GRAPHS } else { 1.0 };
    let gauge = &mut Gauge::new(tracker, solver.floor());
    let (mut margin, mut slow, mut bounds) = (PLAUSIBLE * gauge.typical_edge, haste * SLOW, Vec::new());
    for round in 0..ROUNDS {
        let is_slow = |bounds: &[f64], gauge: &Gauge| matches!(bounds[..], [.., before, _, _, last] if last - before <= slow * gauge.excess(last));
        loop {
            tracker.allow(ITERATIONS)?;
            let done = bounds.len();
            let is_read = is_slow(&bounds, gauge) || done % PASSES == PASSES - 1;
            bounds.push(solver.iterate(if is_read { Read::Plausible(margin) } else { Read::Nothing })?);
            tracker.raise_bound(bounds[done]);
            if is_read {
                record(tracker, gauge, solver.labels()?)?;
            }
            // The labels may have changed the gauge.
            if is_read && is_slow(&bounds[..done], gauge) {
                break;
            }
        }
        expand(tracker, gauge, &*solver)?;
        let is_far = gauge.gap(tracker) > FAR || size <= SMALL;
        // Expansion moves are weak unless the pairwise cost is a metric, and then need better beliefs.
        let is_metric = model
            .pairwise()
            .is_some_and(|pairwise| pairwise.rescaled(pairwise.bounds(sites.count - 1).0, 1.0).is_metric());
        if !is_far && (round > 0 || is_metric) {
            break;
        }
        slow = slow.min(SLOW) / 3.0;
        margin *= if is_far { 3.0 } else { 1.0 };
    }
    Ok(Reason::Converged)
}

fn record(tracker: &mut Tracker, gauge: &mut Gauge, labels: Vec<i32>) -> Outcome<f64> {
    let energy = gauge.record(tracker, labels)?;
    if gauge.gap(tracker) <= GAP { Err(Stop::Early(Reason::Gap)) } else { Ok(energy) }
}

/// Expands each label over the sites where it is plausible, in cycles.
fn expand(tracker: &mut Tracker, gauge: &mut Gauge, solver: &dyn Passes) -> Outcome<()> {
    let mut energy = *tracker.history.last().expect("TRW-S has run");
    let mut moves = Moves::new(tracker.model, solver.labels()?, tracker.runtime)?;
    let sets = solver.plausible()?;
    loop {
        tracker.allow(ITERATIONS)?;
        for (label, set) in sets.view().columns().into_iter().enumerate() {
            moves.expand(label, &set.to_vec())?;
        }
        let before = std::mem::replace(&mut energy, record(tracker, gauge, moves.labels.clone())?);
        if before - energy <= SETTLED * gauge.excess(energy) {
            return Ok(());
        }
    }
}
