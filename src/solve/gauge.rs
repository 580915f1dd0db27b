//! What a gap is a share of.

use super::tracker::{Outcome, Tracker};

/// A term that costs more than this many typical edges is a hard constraint that could not be met.
const OUTLIER: f64 = 1e3;

/// Measures energies by their excess over each site's and edge's lowest cost, which ignores their scale and offset.
///
/// Hard constraints that a labelling breaks are left out, or all else would look settled beside them.
pub(super) struct Gauge {
    /// The sum of the lowest costs.
    floor: f64,
    pub typical_edge: f64,
    /// The energy of the labels that were last searched for such terms, and their excess without them.
    ordinary: (f64, f64),
}

impl Gauge {
    pub fn new(tracker: &Tracker, floor: f64) -> Self {
        Self { floor, typical_edge: tracker.model.typical_edge(), ordinary: (f64::NAN, f64::INFINITY) }
    }

    /// Ends an iteration, as [`Tracker::record`] does.
    pub fn record(&mut self, tracker: &mut Tracker, labels: Vec<i32>) -> Outcome<f64> {
        let (model, runtime, limit) = (tracker.model, tracker.runtime, OUTLIER * self.typical_edge);
        let energy = model.energy_of("labels", &labels, runtime)?;
        // The search costs as much as an iteration, so it waits for an excess that every edge together could not explain.
        let is_high = energy - self.floor > self.typical_edge * model.edge_count() as f64 && limit > 0.0;
        let is_known =
            (energy - self.ordinary.0).abs() < limit.max(0.1 * self.ordinary.1.min(energy - self.floor));
        if is_high && !is_known {
            self.ordinary = (
                energy,
                (energy - self.floor - model.outliers(&labels, limit, runtime)?).max(self.typical_edge),
            );
        }
        tracker.record_known(labels, energy)?;
        Ok(energy)
    }

    pub fn excess(&self, energy: f64) -> f64 {
        (energy - self.floor).abs().min(self.ordinary.1)
    }

    /// How far the best energy is from the bound.
    pub fn gap(&self, tracker: &Tracker) -> f64 {
        let gap = tracker.lowest() - tracker.bound.unwrap_or(self.floor);
        if gap > 0.0 { gap / self.excess(tracker.lowest()).max(gap) } else { 0.0 }
    }
}
