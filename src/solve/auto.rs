//! Picking and combining solvers.
//!
//! TRW-S soon knows which few labels each pixel could take, but is slow to settle large regions between them.
//! Expansion moves settle a region at once, and among those few labels they cost little.

use super::cut::{self, Moves};
use super::tracker::{Outcome, Stop, Tracker};
use super::trws::{Read, Solver};
use super::{Reason, bp, icm};
use crate::model::Rescaled;

/// Costs on demand are stored, as TRW-S must, up to this many.
const LARGEST_COPY: usize = 1 << 26;
/// Iterations of TRW-S between two looks at its labels, each of which costs as much as one of them.
const PASSES: usize = 8;
const ITERATIONS: usize = 200;
/// Each runs TRW-S further, and then expands.
const ROUNDS: usize = 3;
/// With no more costs than this, every round together takes under 0.1 s, so all are run.
const SMALL: usize = 1 << 18;

/// A label is plausible if its belief is within this share of a typical edge's cost from the best.
const PLAUSIBLE: f64 = 0.4;

// The rest are shares of the energy's excess over the lowest costs, and so ignore their scale and offset.
/// Close enough to the bound.
const GAP: f64 = 1e-3;
/// TRW-S hands over once three iterations raise the bound by no more than this.
const SLOW: f64 = 1.2e-3;
/// Expansion ends once a cycle gains no more than this.
const SETTLED: f64 = 5e-4;
/// Another round is worth its time if the energy is still this far from the bound.
const FAR: f64 = 1.2e-2;

pub(super) fn run(tracker: &mut Tracker) -> Outcome {
    let model = tracker.model;
    let size = model.grid().pixels() * model.label_count();
    if cut::is_exact(model) {
        return cut::run(tracker);
    }
    if bp::is_line(model) {
        return bp::run(tracker);
    }
    if !model.unary.is_stored() && size > LARGEST_COPY {
        return icm::run(tracker, icm::LEVELS, 0);
    }
    // The moves come late, and beside the messages.
    let messages = 4 * (1 + model.grid().directions().len()) * (model.label_count() + 1);
    Moves::require_memory(model, messages)?;
    let rescaled = Rescaled::new(model);
    let mut solver = Solver::new(&rescaled, tracker.runtime)?;
    let (mut margin, mut slow, mut bounds) =
        (PLAUSIBLE * model.typical_edge(tracker.runtime)?, SLOW, Vec::new());
    for round in 0..ROUNDS {
        loop {
            tracker.allow(ITERATIONS)?;
            let is_slow = matches!(bounds[..], [.., before, _, _, last] if last - before <= slow * (last - solver.floor()));
            let is_read = is_slow || bounds.len() % PASSES == PASSES - 1;
            bounds.push(solver.iterate(if is_read { Read::Plausible(margin) } else { Read::Nothing })?);
            tracker.raise_bound(bounds[bounds.len() - 1]);
            if is_read {
                record(tracker, &solver, solver.labels())?;
            }
            if is_slow {
                break;
            }
        }
        expand(tracker, &solver)?;
        let is_far = solver.gap(tracker) > FAR || size <= SMALL;
        // Expansion moves are weak unless the pairwise cost is a metric, and then need better beliefs.
        if !is_far && (round > 0 || rescaled.pairwise.is_metric()) {
            break;
        }
        slow /= 3.0;
        margin *= if is_far { 3.0 } else { 1.0 };
    }
    Ok(Reason::Converged)
}

fn record(tracker: &mut Tracker, solver: &Solver, labels: Vec<i32>) -> Outcome<f64> {
    let energy = tracker.record(labels)?;
    if solver.gap(tracker) <= GAP { Err(Stop::Early(Reason::Gap)) } else { Ok(energy) }
}

/// Expands each label over the pixels where it is plausible, in cycles.
fn expand(tracker: &mut Tracker, solver: &Solver) -> Outcome<()> {
    let mut energy = *tracker.history.last().expect("TRW-S has run");
    let mut moves = Moves::new(tracker.model, solver.labels(), tracker.runtime)?;
    let sets = solver.plausible();
    loop {
        tracker.allow(ITERATIONS)?;
        for (label, set) in sets.iter().enumerate() {
            moves.expand(label, set.iter().copied())?;
        }
        let before = std::mem::replace(&mut energy, record(tracker, solver, moves.labels.clone())?);
        if before - energy <= SETTLED * (energy - solver.floor()).abs() {
            return Ok(());
        }
    }
}
