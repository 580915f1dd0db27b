//! One iteration of belief propagation in bytes, as the recipes use it.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::convert::run;
use super::model::Form;
use crate::model::{BandCosts, LabelSet, PerEdge};
use crate::solve::bp::{self, Beliefs, Edges, Problem};

/// A pairwise cost, and its cap on each edge downwards and rightwards.
#[derive(FromPyObject)]
pub(super) struct Smoothness<'py>(Form<'py>, (PyReadonlyArray2<'py, u8>, PyReadonlyArray2<'py, u8>));

impl Smoothness<'_> {
    pub fn solve(&self, py: Python, costs: &dyn BandCosts<u8>, labels: &LabelSet) -> PyResult<Beliefs<u8>> {
        let Self(pairwise, (down, right)) = self;
        let problem = Problem {
            costs,
            labels,
            pairwise: &pairwise.to_rust(),
            edges: Edges::Caps(PerEdge { down: down.as_array(), right: right.as_array() }),
        };
        run(py, |runtime| bp::propagate(&problem, 1, runtime))
    }
}
