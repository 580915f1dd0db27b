//! Min-sum belief propagation by row and column sweeps (Dvornikov and Goshin).
//!
//! One iteration sends messages along each row in both directions and then along each column, each message
//! using the one before it. Threads share out the rows, then the columns. A pixel takes the label of lowest
//! belief, the first on ties.
//!
//! [`minimize`] solves a [`Model`]. [`propagate`] is the same solver for callers that compute their costs in
//! its own layout, in bytes or floats.

mod chain;
mod passes;
mod sweep;

use std::ops::ControlFlow;

use super::{Reason, Solution, Step};
use crate::error::{Result, ensure};
use crate::grid::{Cost, View2};
use crate::model::{BandCosts, LabelSet, Model, Pairwise, PerEdge, Rescaled, Unary};
use crate::runtime::{Buffer2, Runtime};
use passes::Solver;

/// When [`minimize`] stops.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    iterations: usize,
    target_energy: Option<f64>,
    patience: Option<usize>,
}

impl Options {
    /// Runs at most this many iterations, and returns the labels of the last.
    pub fn iterations(iterations: usize) -> Self {
        Self { iterations, target_energy: None, patience: None }
    }

    /// Stops once the energy is this or lower.
    pub fn target_energy(self, energy: f64) -> Self {
        Self { target_energy: Some(energy), ..self }
    }

    /// Stops once this many iterations in a row have gained under 0.1% of the progress so far, and returns
    /// the best labels seen: on a grid, an iteration can raise the energy.
    pub fn patience(self, iterations: usize) -> Self {
        Self { patience: Some(iterations.max(1)), ..self }
    }

    fn has_stalled(&self, history: &[f64]) -> bool {
        let Some(split) = self.patience.and_then(|patience| history.len().checked_sub(patience)) else {
            return false;
        };
        let best = |energies: &[f64]| energies.iter().copied().fold(f64::INFINITY, f64::min);
        let (before, since) = (best(&history[..split]), best(&history[split..]));
        split > 0 && before - since <= 1e-3 * (history[0] - before)
    }
}

/// Minimises a model's energy. The result is exact on a single row or column.
///
/// `callback` sees each iteration, and can stop the solver.
///
/// ```
/// use std::ops::ControlFlow::Continue;
///
/// use labelfield::{Model, Pairwise, Runtime, solve::bp};
/// use ndarray::array;
///
/// let unary = array![[[0, 9], [2, 1], [0, 9]], [[0, 9], [0, 9], [0, 9]]];
/// let model = Model::new(unary, Pairwise::Potts { cost: 1.0 })?;
/// let solution = bp::minimize(&model, bp::Options::iterations(5), &Runtime::new()?, |_| Continue(()))?;
/// assert_eq!(solution.labels, array![[0, 0, 0], [0, 0, 0]]);
/// assert_eq!(solution.energy, 2.0);
/// # Ok::<(), labelfield::Error>(())
/// ```
pub fn minimize<U: Unary>(
    model: &Model<U>,
    options: Options,
    runtime: &Runtime,
    mut callback: impl FnMut(Step) -> ControlFlow<()>,
) -> Result<Solution> {
    ensure!(options.iterations > 0, "iterations", "is 0; expected 1 or more");
    ensure!(!options.target_energy.is_some_and(f64::is_nan), "target_energy", "is NaN; expected a number");
    let rescaled = Rescaled::new(model, runtime)?;
    let problem = Problem {
        costs: &rescaled,
        labels: model.label_set(),
        pairwise: &rescaled.pairwise,
        edges: Edges::Weights(rescaled.weights.map(Buffer2::view)),
    };
    let is_line = model.shape()[..2].contains(&1);
    let mut solver = if is_line { None } else { Some(Solver::new(&problem, runtime)?) };
    let (mut history, mut kept) = (Vec::new(), None);
    loop {
        let iteration = history.len() + 1;
        let labels = match &mut solver {
            Some(solver) => solver.iterate(iteration == options.iterations)?.labels,
            None => chain::solve(&rescaled, &problem, runtime)?,
        };
        let labels = model.masked_labels(labels.view());
        let energy = model.energy(labels.view(), runtime)?;
        history.push(energy);
        let reason = [
            (callback(Step { iteration, labels: &labels, energy }).is_break(), Reason::Callback),
            (options.target_energy.is_some_and(|target| energy <= target), Reason::TargetEnergy),
            (is_line || options.has_stalled(&history), Reason::Converged),
            (iteration == options.iterations, Reason::Iterations),
        ];
        let (labels, energy) = match kept {
            Some((best, lowest)) if options.patience.is_some() && lowest <= energy => (best, lowest),
            _ => (labels, energy),
        };
        if let Some((_, reason)) = reason.into_iter().find(|&(holds, _)| holds) {
            return Ok(Solution { labels, energy, bound: None, history, reason });
        }
        kept = Some((labels, energy));
    }
}

/// An energy in the solver's own terms.
pub struct Problem<'a, T> {
    /// The unary costs.
    pub costs: &'a dyn BandCosts<T>,
    /// The labels that they are for.
    pub labels: &'a LabelSet<'a>,
    /// The pairwise costs, which are rounded to `T`.
    pub pairwise: &'a Pairwise,
    /// How the edges differ from each other.
    pub edges: Edges<'a, T>,
}

/// How each edge changes the pairwise cost. Either way, 0 removes the edge.
#[derive(Clone, Copy, Debug)]
pub enum Edges<'a, T> {
    /// The edge multiplies it.
    Weights(PerEdge<View2<'a, T>>),
    /// The edge limits it.
    Caps(PerEdge<View2<'a, T>>),
}

impl<'a, T> Edges<'a, T> {
    fn values(self) -> PerEdge<View2<'a, T>> {
        let (Self::Weights(values) | Self::Caps(values)) = self;
        values
    }
}

/// The outcome of an iteration.
#[derive(Debug)]
pub struct Beliefs<T: Cost> {
    /// Each pixel's label of lowest belief.
    pub labels: Buffer2<i16>,
    /// That belief: the label's cost, plus how far each neighbour's side of the grid disagrees with it.
    pub lowest: Buffer2<T>,
}

/// Runs this many iterations of belief propagation, from uniform messages.
pub fn propagate<T: Cost>(problem: &Problem<T>, iterations: usize, runtime: &Runtime) -> Result<Beliefs<T>> {
    ensure!(iterations > 0, "iterations", "is 0; expected 1 or more");
    let mut solver = Solver::new(problem, runtime)?;
    for _ in 1..iterations {
        solver.iterate(false)?;
    }
    solver.iterate(true)
}
