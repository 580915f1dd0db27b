//! Iterated conditional modes, on the model alone or down its renormalised levels (Pérez and Heitz 1992).

use super::tracker::{Outcome, Tracker};
use super::{Reason, local};
use crate::error::{Error, Result, ensure};
use crate::model::{AnyModel, Blocks, Model};

/// ICM ends by itself long before this.
const SWEEPS: usize = 1000;
/// The levels of Pérez and Heitz.
pub(super) const LEVELS: u32 = 4;

pub(super) fn run(tracker: &mut Tracker, changes: usize) -> Outcome {
    descend(tracker, (tracker.model, 0), tracker.init.clone().as_deref(), changes)?;
    Ok(Reason::Converged)
}

pub(super) fn multiscale(tracker: &mut Tracker, fine: &Model, levels: u32, changes: usize) -> Outcome {
    check_levels(levels)?;
    let runtime = tracker.runtime;
    // Beyond one block there is nothing left to coarsen.
    let longest = fine.grid().shape().iter().max().expect("there are axes");
    let coarsest = (levels - 1).min(longest.next_power_of_two().ilog2());
    let mut labels: Option<Vec<i32>> = None;
    for level in (1..=coarsest).rev() {
        let coarse = match fine.coarsen(level, runtime) {
            Err(Error::Invalid { argument: "level", .. }) => continue,
            coarse => coarse?,
        };
        if let (None, Some(init)) = (&labels, &tracker.init) {
            labels = Some(Blocks::new(fine, level, runtime)?.majority(init));
        }
        let found = descend(tracker, ((&coarse).into(), level), labels.as_deref(), changes >> (2 * level))?;
        labels = Some(Blocks::expand(&fine.grid().coarsened(level - 1), 1, found));
    }
    let labels = labels.or(tracker.init.clone());
    descend(tracker, (fine.into(), 0), labels.as_deref(), changes)?;
    Ok(Reason::Converged)
}

fn check_levels(levels: u32) -> Result<()> {
    ensure!(levels > 0, "levels", "is 0; expected 1 or more");
    Ok(())
}

/// Sweeps one level until at most `changes` labels change.
fn descend(
    tracker: &mut Tracker,
    (model, level): (AnyModel, u32),
    init: Option<&[i32]>,
    changes: usize,
) -> Outcome<Vec<i32>> {
    let mut field = local::field(model, init, None, tracker.runtime)?;
    let work = 0.5_f64.powi(level as i32 * model.shape().len() as i32);
    let mut before = f64::NAN;
    loop {
        tracker.allow(SWEEPS)?;
        let changed = field.sweep(None)?;
        *tracker.equivalent_sweeps.get_or_insert(0.0) += work;
        let labels = field.labels()?;
        let energy = model.energy_of("labels", &labels, tracker.runtime)?;
        let labels = if let AnyModel::Grid(fine) = tracker.model {
            Blocks::expand(fine.grid(), level, labels)
        } else {
            labels
        };
        tracker.record_known(labels, energy)?;
        // Rounding can swap tied labels back and forth for ever.
        if changed <= changes || energy >= std::mem::replace(&mut before, energy) {
            return Ok(field.labels()?);
        }
    }
}
