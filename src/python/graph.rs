//! Models on graphs.

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use super::convert::{for_any, run};
use super::model::{Form, Stored};
use crate::Result;
use crate::graph::{self, EdgeCosts, GraphModel};

#[derive(FromPyObject)]
pub(super) enum Ends<'py> {
    I32(PyReadonlyArray2<'py, i32>),
    I64(PyReadonlyArray2<'py, i64>),
}

#[derive(FromPyObject)]
pub(super) enum Terms<'py> {
    Shared(Form<'py>),
    Tables(PyReadonlyArray3<'py, f64>),
}

/// A graph's edges as the solvers take them, which are worth keeping from call to call.
#[pyclass(frozen)]
pub(super) struct Edges(Arc<graph::Edges>);

#[pymethods]
impl Edges {
    /// Checks the unary costs too.
    #[new]
    fn new(
        py: Python,
        unary: Stored,
        ends: Ends,
        pairwise: Terms,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let shape = for_any!(&unary, Stored[F32, I32, F64], costs => costs.shape().to_vec());
        let ends = for_any!(&ends, Ends[I32, I64], ends => graph::checked(ends, &shape))?;
        let costs = match &pairwise {
            Terms::Shared(form) => EdgeCosts::Shared(form.to_rust()),
            Terms::Tables(tables) => EdgeCosts::Tables(tables.as_array()),
        };
        let weights = weights.as_ref().map(|weights| weights.as_array());
        let edges = Arc::new(run(py, |runtime| {
            graph::Edges::new([shape[0], shape[1]], ends, costs, weights, runtime)
        })?);
        let model = unary.on(edges.clone())?;
        run(py, |runtime| model.check_costs(runtime)).map(|()| Self(edges))
    }
}

/// The attributes of a Python `GraphModel`.
#[derive(FromPyObject)]
pub(super) struct GraphArrays<'py> {
    #[pyo3(attribute("_edges"))]
    edges: Bound<'py, Edges>,
    unary: Stored<'py>,
}

impl GraphArrays<'_> {
    pub fn view(&self) -> Result<GraphModel<'_>> {
        self.unary.on(self.edges.get().0.clone())
    }
}

impl Stored<'_> {
    fn on(&self, edges: Arc<graph::Edges>) -> Result<GraphModel<'_>> {
        for_any!(self, Stored[F32, I32, F64], costs => GraphModel::on(costs, edges))
    }
}
