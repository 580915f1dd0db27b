//! Graph cuts: the exact minimum for two labels, and expansion moves for more.
//!
//! Flows are `f64`, so whole costs give exact cuts.

mod flow;
mod moves;
mod search;

use super::Reason;
use super::tracker::{Outcome, Tracker};
use crate::error::{Result, ensure};
use crate::model::Model;
pub(super) use moves::Moves;

/// Cycles over all labels. Expansion ends by itself long before.
const CYCLES: usize = 100;

/// Whether one cut finds the minimum: two labels, whose neighbours would rather agree.
pub(super) fn is_exact(model: &Model) -> bool {
    let cost = |a, b| model.pairwise().cost(a, b);
    model.label_count() == 2 && cost(0, 1) + cost(1, 0) >= cost(0, 0) + cost(1, 1)
}

pub(super) fn run(tracker: &mut Tracker) -> Outcome {
    let (model, runtime) = (tracker.model, tracker.runtime);
    Moves::require_memory(model, size_of::<i32>())?;
    if model.label_count() == 2 {
        ensure_exact(model)?;
        // From here, one expansion of label 1 reaches every labelling that is allowed.
        let mut moves = Moves::new(model, model.first_allowed_labels(runtime)?, runtime)?;
        moves.expand(1, std::iter::repeat(u64::MAX))?;
        let energy = model.energy_of("labels", &moves.labels, runtime)?;
        tracker.raise_bound(energy);
        tracker.record_known(moves.labels, energy)?;
        return Ok(Reason::Optimal);
    }
    let cheapest = model.cheapest_labels(runtime)?;
    let start = tracker.init.clone().filter(|_| tracker.lowest().is_finite()).unwrap_or(cheapest);
    let (mut moves, allowed) = (Moves::new(model, start, runtime)?, model.allowed_pixels(runtime)?);
    // A label is not worth trying again until another has changed something.
    let (mut unchanged, mut before) = (0, f64::INFINITY);
    loop {
        tracker.allow(CYCLES)?;
        for (label, offered) in allowed.view().columns().into_iter().enumerate() {
            if unchanged < model.label_count() {
                unchanged =
                    if moves.expand(label, offered.iter().copied())? == 0 { unchanged + 1 } else { 1 };
            }
        }
        let energy = tracker.record(moves.labels.clone())?;
        // Rounding can swap tied labels back and forth for ever.
        if unchanged == model.label_count() || energy >= std::mem::replace(&mut before, energy) {
            return Ok(Reason::Converged);
        }
    }
}

fn ensure_exact(model: &Model) -> Result<()> {
    ensure!(
        is_exact(model),
        "pairwise",
        "makes neighbours prefer different labels, which no cut can minimise; use TRW-S or annealing"
    );
    Ok(())
}
