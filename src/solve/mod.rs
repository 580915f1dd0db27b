//! Solvers. They see a model's costs and know nothing of the job that built it.
//!
//! [`minimize`] finds labels of low energy by any [`Method`]; [`sample`] and [`marginals`] treat the model as a
//! probability distribution.

mod auto;
pub mod bp;
mod cut;
mod envelope;
mod gauge;
mod gibbs;
mod graph;
mod icm;
mod local;
mod message;
mod neighbours;
mod random;
mod tracker;
mod trws;

use std::ops::ControlFlow;

use ndarray::{ArrayD, ArrayViewD};

pub use gibbs::{Sampling, marginals, sample};

use crate::error::{Error, Result, ensure};
use crate::model::{AnyModel, LabelSet, Model};
use crate::runtime::{Runtime, require_memory};
use tracker::{Stop, Tracker};

/// A way to minimise an energy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Method {
    /// An exact method where there is one. Otherwise TRW-S, with expansion moves among the labels that it
    /// finds plausible, until the energy is within 0.1% of the bound or stops falling.
    #[default]
    Auto,
    /// Belief propagation along each direction's lines. Returns its last iteration, by default the tenth.
    /// It needs a grid.
    Bp,
    /// Sequential tree-reweighted message passing, which proves a lower bound.
    Trws {
        /// Stops once the energy is this close to the bound, as a share of its excess over each pixel's and
        /// edge's lowest cost.
        tolerance: f64,
    },
    /// Iterated conditional modes: each pixel takes its best label given its neighbours'.
    Icm {
        /// Stops once a sweep changes at most this many labels.
        changes: usize,
    },
    /// ICM on the [renormalised](Model::coarsen) models, coarsest first. It needs a grid.
    Multiscale {
        /// How many levels, the model itself included, if that many exist.
        levels: u32,
        /// As for ICM on the finest level, and a quarter as many on each coarser one.
        changes: usize,
    },
    /// Simulated annealing with the Gibbs sampler, down to a thousandth of its first temperature, then ICM.
    Anneal {
        /// The first temperature. By default, what it costs a pixel to differ from all its neighbours.
        temperature: Option<f64>,
        /// Each sweep's temperature over the last one's. By default 0.97, or what suits a given iteration count.
        cooling: Option<f64>,
    },
    /// Graph cuts: the exact minimum for two labels, and expansion moves for more.
    Cut,
}

/// Sees each iteration, and can stop the solver.
pub type Callback<'a> = dyn FnMut(Step) -> ControlFlow<()> + Send + 'a;

/// What every method takes.
#[derive(Default)]
pub struct Options<'a> {
    /// The most iterations to run.
    pub iterations: Option<usize>,
    /// Stop once the energy is this or lower.
    pub target_energy: Option<f64>,
    /// Labels to start from. Message passing cannot, but no method returns worse ones.
    pub init: Option<ArrayViewD<'a, i32>>,
    /// The seed of annealing, the only method that is random.
    pub seed: u64,
    /// Called after each iteration.
    pub callback: Option<Box<Callback<'a>>>,
}

/// What a solver found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// Each pixel's or node's label, or -1 where it is masked.
    pub labels: ArrayD<i32>,
    /// The energy of `labels`.
    pub energy: f64,
    /// A lower bound on any labelling's energy, if the method proves one.
    pub bound: Option<f64>,
    /// The energy after each iteration.
    pub history: Vec<f64>,
    /// The bound after each iteration, if there is one.
    pub bound_history: Vec<f64>,
    /// The work of ICM, multiscale ICM or annealing, in sweeps over the full grid.
    pub equivalent_sweeps: Option<f64>,
    /// Why the solver stopped.
    pub reason: Reason,
}

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// No labelling has a lower energy.
    Optimal,
    /// The energy is within the tolerance of the bound.
    Gap,
    /// More iterations would gain little or nothing.
    Converged,
    /// It ran as many iterations as it was allowed.
    Iterations,
    /// The energy came down to the target.
    TargetEnergy,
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
    pub labels: &'a ArrayD<i32>,
    /// Their energy.
    pub energy: f64,
    /// The best bound so far.
    pub bound: Option<f64>,
}

/// Finds labels of low energy, for a [`Model`] or a [`GraphModel`](crate::GraphModel).
///
/// ```
/// use labelfield::solve::{Method, Options, minimize};
/// use labelfield::{Model, Pairwise, Runtime};
/// use ndarray::array;
///
/// let unary = array![[[0, 9], [2, 1], [0, 9]], [[0, 9], [0, 9], [0, 9]]];
/// let model = Model::new(unary, Pairwise::Potts { cost: 1.0 }, 1)?;
/// let solution = minimize(&model, Method::Auto, Options::default(), &Runtime::new()?)?;
/// assert_eq!(solution.labels, array![[0, 0, 0], [0, 0, 0]].into_dyn());
/// assert_eq!((solution.energy, solution.bound), (2.0, Some(2.0)));
/// # Ok::<(), labelfield::Error>(())
/// ```
pub fn minimize<'m>(
    model: impl Into<AnyModel<'m>>,
    method: Method,
    options: Options,
    runtime: &Runtime,
) -> Result<Solution> {
    minimize_any(model.into(), method, options, runtime)
}

/// Apart from the generic function, so that it is compiled once.
fn minimize_any(model: AnyModel, method: Method, options: Options, runtime: &Runtime) -> Result<Solution> {
    if method != Method::Bp {
        ensure_range(model)?;
    }
    require_least_memory(model)?;
    let seed = options.seed;
    let tracker = &mut Tracker::new(model, options, runtime)?;
    let outcome = match method {
        Method::Auto => auto::run(tracker),
        Method::Bp => bp::run(tracker, on_grid(model)?),
        Method::Trws { tolerance } => trws::run(tracker, tolerance),
        Method::Icm { changes } => icm::run(tracker, changes),
        Method::Multiscale { levels, changes } => icm::multiscale(tracker, on_grid(model)?, levels, changes),
        Method::Anneal { temperature, cooling } => gibbs::anneal(tracker, temperature, cooling, seed),
        Method::Cut => cut::run(tracker),
    };
    match outcome {
        Ok(reason) | Err(Stop::Early(reason)) => Ok(tracker.solution(reason)),
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// What every solver needs sooner or later: a few labellings, the weights, and a copy of stored costs.
fn require_least_memory(model: AnyModel) -> Result<()> {
    let sites = model.sites();
    let costs = if sites.unary.is_stored() { sites.count } else { 0 };
    require_memory(sites.total.saturating_mul(24 + 4 * costs).saturating_add(8 * model.edge_count()))
}

fn on_grid(model: AnyModel<'_>) -> Result<&Model<'_>> {
    let problem = || "needs a grid; on a graph use auto, TRW-S, a cut, ICM or annealing".into();
    if let AnyModel::Grid(model) = model {
        Ok(model)
    } else {
        Err(Error::Invalid { argument: "method", problem: problem() })
    }
}

fn ensure_range(model: AnyModel) -> Result<()> {
    let has_candidates = matches!(model, AnyModel::Grid(Model { labels: LabelSet::Candidates(_), .. }));
    ensure!(!has_candidates, "model", "has candidates, which only belief propagation takes");
    Ok(())
}
