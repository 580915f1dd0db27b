//! Models and solvers.

use std::ops::ControlFlow;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3, ToPyArray};
use pyo3::prelude::*;

use super::convert::{for_any, run};
use crate::model::{Candidates, LabelSet, Model, Pairwise, PerEdge, Unary};
use crate::solve::{Reason, Step, bp};

#[derive(FromPyObject)]
enum Costs<'py> {
    F32(PyReadonlyArray3<'py, f32>),
    I32(PyReadonlyArray3<'py, i32>),
    F64(PyReadonlyArray3<'py, f64>),
}

/// The Python classes, told apart by their attributes.
#[derive(FromPyObject)]
pub(super) enum Form<'py> {
    Linear { slope: f64, cap: Option<f64> },
    Quadratic { scale: f64, cap: Option<f64> },
    Binary { cost: f64, threshold: u32 },
    Potts { cost: f64 },
    Table(PyReadonlyArray2<'py, f64>),
}

impl Form<'_> {
    pub fn to_rust(&self) -> Pairwise {
        match *self {
            Self::Linear { slope, cap } => Pairwise::Linear { slope, cap },
            Self::Quadratic { scale, cap } => Pairwise::Quadratic { scale, cap },
            Self::Binary { cost, threshold } => Pairwise::Binary { cost, threshold },
            Self::Potts { cost } => Pairwise::Potts { cost },
            Self::Table(ref table) => Pairwise::Table(table.as_array().to_owned()),
        }
    }
}

/// The attributes of a Python `Model`.
#[derive(FromPyObject)]
pub(super) struct ModelArrays<'py> {
    unary: Costs<'py>,
    pairwise: Form<'py>,
    weights: Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>)>,
    mask: Option<PyReadonlyArray2<'py, bool>>,
    #[pyo3(attribute("_candidates"))]
    candidates: Option<PyReadonlyArray3<'py, i16>>,
}

impl ModelArrays<'_> {
    fn with_unary<U: Unary>(&self, unary: U) -> crate::Result<Model<'_, U>> {
        let mut model = Model::new(unary, self.pairwise.to_rust())?;
        if let Some((down, right)) = &self.weights {
            model = model.with_weights(PerEdge { down: down.as_array(), right: right.as_array() })?;
        }
        if let Some(mask) = &self.mask {
            model = model.with_mask(mask.as_array())?;
        }
        if let Some(candidates) = &self.candidates {
            model = model.with_labels(LabelSet::Candidates(Candidates::per_block(candidates.as_array())))?;
        }
        Ok(model)
    }
}

/// Evaluates `$body` with `$model` rebound to the Rust model of its unary costs' type.
macro_rules! with_model {
    ($model:ident => $body:expr) => {
        for_any!(&$model.unary, Costs[F32, I32, F64], unary => {
            let $model = $model.with_unary(unary)?;
            $body
        })
    };
}

#[pyfunction]
pub(super) fn check_model(py: Python, model: ModelArrays) -> PyResult<()> {
    with_model!(model => run(py, |runtime| model.check_costs(runtime)))
}

#[pyfunction]
pub(super) fn energy(py: Python, model: ModelArrays, labels: PyReadonlyArray2<i32>) -> PyResult<f64> {
    let labels = labels.as_array();
    with_model!(model => run(py, |runtime| model.energy(labels, runtime)))
}

/// Labels, energy, bound, history and reason.
type Outcome<'py> = (Bound<'py, PyArray2<i32>>, f64, Option<f64>, Vec<f64>, &'static str);

#[pyfunction]
pub(super) fn minimize_bp<'py>(
    py: Python<'py>,
    model: ModelArrays,
    iterations: usize,
    target_energy: Option<f64>,
    patience: Option<usize>,
    callback: Option<Py<PyAny>>,
) -> PyResult<Outcome<'py>> {
    let options = bp::Options::iterations(iterations);
    let options = target_energy.map_or(options, |energy| options.target_energy(energy));
    let options = patience.map_or(options, |iterations| options.patience(iterations));
    let mut stop = Ok(false);
    let observe = |step: Step| {
        if let Some(callback) = &callback {
            stop = Python::attach(|py| {
                callback.call1(py, (step.iteration, step.labels.to_pyarray(py), step.energy))?.is_truthy(py)
            });
        }
        if matches!(stop, Ok(false)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let solution = with_model!(model => run(py, |runtime| bp::minimize(&model, options, runtime, observe)))?;
    stop?;
    let reason = match solution.reason {
        Reason::Iterations => "iterations",
        Reason::TargetEnergy => "target_energy",
        Reason::Converged => "converged",
        Reason::Callback => "callback",
    };
    Ok((solution.labels.into_pyarray(py), solution.energy, solution.bound, solution.history, reason))
}
