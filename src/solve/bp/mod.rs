//! Min-sum belief propagation by row and column sweeps (Dvornikov and Goshin).
//!
//! One iteration sends messages along each row in both directions and then along each column, each message
//! using the one before it. Threads share out the rows, then the columns. A pixel takes the label of lowest
//! belief, the first on ties.
//!
//! [`Method::Bp`](super::Method::Bp) solves a model on any grid this way, one direction after another.
//! [`propagate`] is the same solver for callers that compute an image's costs in its own layout, in bytes or
//! floats.

mod chain;
mod lines;
mod passes;
mod sweep;

use ndarray::s;

use super::Reason;
use super::tracker::{Outcome, Tracker};
use crate::error::{Result, ensure};
use crate::grid::{Cost, View2};
use crate::model::{BandCosts, LabelSet, Model, Pairwise, PerEdge, Rescaled};
use crate::runtime::{Buffer2, Runtime};
use passes::Solver;

const ITERATIONS: usize = 10;

pub(super) fn is_line(model: &Model) -> bool {
    model.grid().directions().len() <= 1
}

pub(super) fn run(tracker: &mut Tracker, model: &Model) -> Outcome {
    let (rescaled, runtime) = (Rescaled::new(model, None), tracker.runtime);
    if is_line(model) {
        tracker.record(chain::solve(&rescaled, runtime)?)?;
        return Ok(Reason::Converged);
    }
    if !model.is_four_connected_image() {
        let mut solver = lines::Solver::new(&rescaled, runtime)?;
        return repeat(tracker, |_| solver.iterate());
    }
    let directions = model.grid().directions();
    let (down, right) =
        (rescaled.weights(directions[0], runtime)?, rescaled.weights(directions[1], runtime)?);
    let edges = Edges::Weights(PerEdge {
        down: down.view().slice_move(s![..-1, ..]),
        right: right.view().slice_move(s![.., ..-1]),
    });
    let problem =
        Problem { costs: &rescaled, labels: &model.labels, pairwise: &rescaled.scaling.pairwise, edges };
    let mut solver = Solver::new(&problem, runtime)?;
    repeat(tracker, |last| {
        Ok(solver.iterate(last)?.labels.as_slice().iter().map(|&label| label.into()).collect())
    })
}

/// Runs `iterate`, telling it which iteration is the last.
fn repeat(tracker: &mut Tracker, mut iterate: impl FnMut(bool) -> Result<Vec<i32>>) -> Outcome {
    loop {
        tracker.allow(ITERATIONS)?;
        let labels = iterate(tracker.is_past(ITERATIONS, 1))?;
        tracker.forget_iterations()?;
        tracker.record(labels)?;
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

/// One iteration in bytes, with a cap for each edge, which is how the jobs use it.
pub(crate) fn sweep_once(
    costs: &dyn BandCosts<u8>,
    labels: &LabelSet,
    pairwise: &Pairwise,
    caps: PerEdge<View2<u8>>,
    runtime: &Runtime,
) -> Result<Beliefs<u8>> {
    propagate(&Problem { costs, labels, pairwise, edges: Edges::Caps(caps) }, 1, runtime)
}

/// The same over a range of labels, and each pixel's margin: how much higher the belief of its nearest rival is.
pub(crate) fn sweep_with_margins(
    costs: &dyn BandCosts<u8>,
    labels: &LabelSet,
    pairwise: &Pairwise,
    caps: PerEdge<View2<u8>>,
    runtime: &Runtime,
) -> Result<(Beliefs<u8>, Buffer2<u8>)> {
    let ([height, width, _], problem) =
        (costs.shape(), Problem { costs, labels, pairwise, edges: Edges::Caps(caps) });
    let mut margins = Buffer2::new((height, width))?;
    let beliefs = Solver::new(&problem, runtime)?.iterate_with(true, Some(margins.view_mut()))?;
    Ok((beliefs, margins))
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
