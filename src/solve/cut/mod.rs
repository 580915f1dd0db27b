//! Graph cuts: the exact minimum for two labels, and expansion moves for more.
//!
//! Flows are `f64`, so whole costs give exact cuts.

mod arcs;
mod flow;
mod moves;
mod pseudoflow;
mod search;

use super::Reason;
use super::tracker::{Outcome, Tracker};
use crate::error::{Result, ensure};
use crate::model::AnyModel;
pub(super) use moves::Moves;

/// Cycles over all labels. Expansion ends by itself long before.
const CYCLES: usize = 100;

/// Fails unless one cut finds the minimum: there are two labels, and neighbours would rather agree.
pub(super) fn ensure_exact(model: AnyModel) -> Result<()> {
    ensure!(model.sites().count == 2, "unary", "has other than two labels");
    let is_submodular =
        |cost: &dyn Fn(usize, usize) -> f64| cost(0, 1) + cost(1, 0) >= cost(0, 0) + cost(1, 1);
    let culprits = match (model.pairwise(), model) {
        (None, AnyModel::Graph(graph)) => {
            let (sites, prices) = (model.sites(), graph.edges.prices());
            let mut edges = graph.edges.adjacency.ends().iter().enumerate();
            let found = edges.find(|&(edge, _)| !is_submodular(&|a, b| prices.of(edge, [a, b])));
            found.map(|(_, ends)| ends.map(|node| sites.name(node as usize)).join(" and "))
        }
        (pairwise, _) => pairwise
            .filter(|pairwise| !is_submodular(&|a, b| pairwise.form().cost(a, b)))
            .map(|_| "neighbours".into()),
    };
    if let Some(culprits) = culprits {
        ensure!(
            false,
            "pairwise",
            "makes {culprits} prefer different labels, which no cut can minimise; use TRW-S or annealing"
        );
    }
    Ok(())
}

pub(super) fn run(tracker: &mut Tracker) -> Outcome {
    let (model, sites, runtime) = (tracker.model, tracker.model.sites(), tracker.runtime);
    Moves::require_memory(model, size_of::<i32>() * sites.total)?;
    if sites.count == 2 {
        ensure_exact(model)?;
        // From here, one expansion of label 1 reaches every labelling that is allowed.
        let moves = Moves::new(model, sites.first_allowed_labels(runtime)?, runtime)?;
        let labels = moves.finish(1, &vec![u64::MAX; sites.total.div_ceil(64)])?;
        let energy = model.energy_of("labels", &labels, runtime)?;
        tracker.raise_bound(energy);
        tracker.record_known(labels, energy)?;
        return Ok(Reason::Optimal);
    }
    let cheapest = sites.cheapest_labels(runtime)?;
    let start = tracker.init.clone().filter(|_| tracker.lowest().is_finite()).unwrap_or(cheapest);
    let (mut moves, allowed) = (Moves::new(model, start, runtime)?, sites.allowed_pixels(runtime)?);
    // A label is not worth trying again until another has changed something.
    let (mut unchanged, mut before) = (0, f64::INFINITY);
    loop {
        tracker.allow(CYCLES)?;
        for (label, offered) in allowed.view().columns().into_iter().enumerate() {
            if unchanged < sites.count {
                unchanged = if moves.expand(label, &offered.to_vec())? == 0 { unchanged + 1 } else { 1 };
            }
        }
        let energy = tracker.record(moves.labels.clone())?;
        // Rounding can swap tied labels back and forth for ever.
        if unchanged == sites.count || energy >= std::mem::replace(&mut before, energy) {
            return Ok(Reason::Converged);
        }
    }
}
