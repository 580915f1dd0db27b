//! What all minimisers share: the history, the best labels so far, and the caller's reasons to stop.

use ndarray::{ArrayD, ArrayViewD};

use super::{Callback, Options, Reason, Solution, Step};
use crate::error::{Error, Result, ensure};
use crate::model::AnyModel;
use crate::runtime::Runtime;

/// Ends a solver from anywhere, through `?`.
pub(super) enum Stop {
    Early(Reason),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Outcome<T = Reason> = Result<T, Stop>;

pub(super) struct Tracker<'a, 'o> {
    pub model: AnyModel<'a>,
    pub runtime: &'a Runtime<'a>,
    /// The caller's labels, with 0 where masked.
    pub init: Option<Vec<i32>>,
    pub limit: Option<usize>,
    pub bound: Option<f64>,
    pub equivalent_sweeps: Option<f64>,
    pub history: Vec<f64>,
    bound_history: Vec<f64>,
    target: Option<f64>,
    callback: Option<Box<Callback<'o>>>,
    best: Option<(ArrayD<i32>, f64)>,
}

impl<'a, 'o> Tracker<'a, 'o> {
    pub fn new(model: AnyModel<'a>, options: Options<'o>, runtime: &'a Runtime<'a>) -> Result<Self> {
        let Options { iterations: limit, target_energy: target, init, callback, .. } = options;
        ensure!(limit != Some(0), "iterations", "is 0; expected 1 or more");
        ensure!(!target.is_some_and(f64::is_nan), "target_energy", "is NaN; expected a number");
        let (init, best) = match init.map(|init| start(model, init, runtime)).transpose()? {
            Some((labels, energy)) => (Some(labels.clone()), Some((model.shaped(labels), energy))),
            None => (None, None),
        };
        let (history, bound_history) = Default::default();
        Ok(Self {
            model,
            runtime,
            init,
            limit,
            bound: None,
            equivalent_sweeps: None,
            history,
            bound_history,
            target,
            callback,
            best,
        })
    }

    /// Stops the solver if it has run the caller's number of iterations, or by default this many.
    pub fn allow(&self, by_default: usize) -> Outcome<()> {
        if self.is_past(by_default, 0) { Err(Stop::Early(Reason::Iterations)) } else { Ok(()) }
    }

    /// Whether the limit is reached after `more` iterations.
    pub fn is_past(&self, by_default: usize, more: usize) -> bool {
        self.history.len() + more >= self.limit.unwrap_or(by_default)
    }

    /// Ends an iteration, and returns the energy of its labels.
    pub fn record(&mut self, labels: Vec<i32>) -> Outcome<f64> {
        let energy = self.model.energy_of("labels", &labels, self.runtime)?;
        self.record_known(labels, energy)?;
        Ok(energy)
    }

    pub fn record_known(&mut self, labels: Vec<i32>, energy: f64) -> Outcome<()> {
        let labels = self.model.shaped(labels);
        // Rounding can lift a tight bound past the optimum.
        self.bound = self.bound.map(|bound| bound.min(energy).min(self.lowest()));
        self.history.push(energy);
        self.bound_history.extend(self.bound);
        let step = Step { iteration: self.history.len(), labels: &labels, energy, bound: self.bound };
        let interrupted = self.callback.as_mut().is_some_and(|callback| callback(step).is_break());
        if energy <= self.lowest() {
            self.best = Some((labels, energy));
        }
        match self.target {
            _ if interrupted => Err(Stop::Early(Reason::Callback)),
            Some(target) if energy <= target => Err(Stop::Early(Reason::TargetEnergy)),
            _ => Ok(()),
        }
    }

    /// Lets the next iteration replace the earlier ones even if it is worse. The caller's labels stay.
    pub fn forget_iterations(&mut self) -> Result<()> {
        let init = self.init.clone();
        let scored = init.map(|labels| {
            self.model
                .energy_of("init", &labels, self.runtime)
                .map(|energy| (self.model.shaped(labels), energy))
        });
        self.best = scored.transpose()?;
        Ok(())
    }

    pub fn raise_bound(&mut self, bound: f64) {
        self.bound = Some(self.bound.map_or(bound, |known| known.max(bound)));
    }

    /// The lowest energy so far.
    pub fn lowest(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |best| best.1)
    }

    pub fn solution(&mut self, reason: Reason) -> Solution {
        let (labels, energy) = self.best.take().expect("an iteration has run");
        let (history, bound_history) =
            (std::mem::take(&mut self.history), std::mem::take(&mut self.bound_history));
        Solution {
            labels,
            energy,
            bound: self.bound,
            history,
            bound_history,
            equivalent_sweeps: self.equivalent_sweeps,
            reason,
        }
    }
}

/// The caller's labels, checked and with 0 where masked, and their energy.
pub(super) fn start(model: AnyModel, init: ArrayViewD<i32>, runtime: &Runtime) -> Result<(Vec<i32>, f64)> {
    let labels = model.ordered("init", init)?;
    model.energy_of("init", &labels, runtime).map(|energy| (labels, energy))
}
