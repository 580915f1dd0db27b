//! Solvers. They see a model's costs and know nothing of the job that built it.

pub mod bp;
mod envelope;
mod message;

use ndarray::Array2;

/// What a solver found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// Each pixel's label, or -1 where it is masked.
    pub labels: Array2<i32>,
    /// The energy of `labels`.
    pub energy: f64,
    /// A proven lower bound on any labelling's energy, if the solver has one.
    pub bound: Option<f64>,
    /// The energy after each iteration.
    pub history: Vec<f64>,
    /// Why the solver stopped.
    pub reason: Reason,
}

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It ran as many iterations as it was allowed.
    Iterations,
    /// The energy came down to the target.
    TargetEnergy,
    /// More iterations would not help.
    Converged,
    /// The callback asked it to.
    Callback,
}

/// What a callback sees after each iteration.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// How many iterations have run.
    pub iteration: usize,
    /// The labels after this one.
    pub labels: &'a Array2<i32>,
    /// Their energy.
    pub energy: f64,
}
