//! Solvers.

use std::ops::ControlFlow;

use numpy::{IntoPyArray, PyArrayDyn, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::run;
use super::model::{AnyArrays, Labels, view};
use crate::Error;
use crate::solve::{self, Method, Options, Reason, Sampling, Step};

/// One of the classes of `labelfield.solvers`.
fn to_method(options: &Bound<PyAny>) -> PyResult<Method> {
    Ok(match &*options.getattr("name")?.extract::<String>()? {
        "auto" => Method::Auto,
        "bp" => Method::Bp,
        "trws" => Method::Trws { tolerance: options.getattr("tolerance")?.extract()? },
        "icm" => Method::Icm { changes: options.getattr("changes")?.extract()? },
        "multiscale" => Method::Multiscale {
            levels: options.getattr("levels")?.extract()?,
            changes: options.getattr("changes")?.extract()?,
        },
        "anneal" => Method::Anneal {
            temperature: options.getattr("temperature")?.extract()?,
            cooling: options.getattr("cooling")?.extract()?,
        },
        "cut" => Method::Cut,
        name => return Err(PyValueError::new_err(format!("there is no method {name:?}"))),
    })
}

/// Returns the fields of a Python `Solution`.
#[pyfunction]
pub(super) fn minimize<'py>(
    py: Python<'py>,
    model: AnyArrays,
    method: &Bound<PyAny>,
    limits: (Option<usize>, Option<f64>),
    init: Option<Labels>,
    seed: u64,
    callback: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (model, method, (iterations, target_energy)) = (model.view()?, to_method(method)?, limits);
    let mut stop = Ok(false);
    let observe = |step: Step| {
        if let Some(callback) = &callback {
            stop = Python::attach(|py| {
                callback
                    .call1(py, (step.iteration, step.labels.to_pyarray(py), step.energy, step.bound))?
                    .is_truthy(py)
            });
        }
        if matches!(stop, Ok(false)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options =
        Options { iterations, target_energy, init: view(&init), seed, callback: Some(Box::new(observe)) };
    let solution = run(py, |runtime| solve::minimize(model.any(), method, options, runtime))?;
    stop?;
    let reason = match solution.reason {
        Reason::Optimal => "optimal",
        Reason::Gap => "gap",
        Reason::Converged => "converged",
        Reason::Iterations => "iterations",
        Reason::TargetEnergy => "target_energy",
        Reason::Callback => "callback",
    };
    let fields = PyDict::new(py);
    fields.set_item("labels", solution.labels.into_pyarray(py))?;
    fields.set_item("energy", solution.energy)?;
    fields.set_item("bound", solution.bound)?;
    fields.set_item("history", pyo3::types::PyTuple::new(py, solution.history)?)?;
    fields.set_item("bound_history", pyo3::types::PyTuple::new(py, solution.bound_history)?)?;
    fields.set_item("equivalent_sweeps", solution.equivalent_sweeps)?;
    fields.set_item("reason", reason)?;
    Ok(fields)
}

/// Sweeps, temperature, first labels, seed, and a function to call after each sweep.
#[derive(FromPyObject)]
pub(super) struct Chain<'py>(u32, f64, Option<Labels<'py>>, u64, Option<Py<PyAny>>);

impl Chain<'_> {
    fn sampling(&self) -> Sampling<'_> {
        let Self(sweeps, temperature, init, seed, progress) = self;
        let progress = progress.as_ref().map(|progress| {
            let call = || {
                Python::attach(|py| progress.call0(py).map(drop))
                    .map_err(|raised| Error::Source(raised.into()))
            };
            Box::new(call) as _
        });
        Sampling { sweeps: *sweeps, temperature: *temperature, init: view(init), seed: *seed, progress }
    }
}

#[pyfunction]
pub(super) fn sample<'py>(
    py: Python<'py>,
    model: AnyArrays,
    chain: Chain,
) -> PyResult<Bound<'py, PyArrayDyn<i32>>> {
    let (model, sampling) = (model.view()?, chain.sampling());
    Ok(run(py, |runtime| solve::sample(model.any(), sampling, runtime))?.into_pyarray(py))
}

#[pyfunction]
pub(super) fn marginals<'py>(
    py: Python<'py>,
    model: AnyArrays,
    chain: Chain,
    burn_in: u32,
) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
    let (model, sampling) = (model.view()?, chain.sampling());
    Ok(run(py, |runtime| solve::marginals(model.any(), sampling, burn_in, runtime))?.into_pyarray(py))
}
