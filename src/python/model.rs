//! Models.

use ndarray::ArrayViewD;
use numpy::{IntoPyArray, PyArray1, PyArrayDyn, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::convert::{Typed, for_any, run};
use super::graph::GraphArrays;
use crate::image::DisplacementCosts;
use crate::model::{AnyModel, Blocks, Candidates, Model, Pairwise, Unary};
use crate::runtime::require_memory;
use crate::{Error, GraphModel, Grid, Result};

#[derive(FromPyObject)]
pub(super) enum Stored<'py> {
    F32(Typed<'py, f32>),
    I32(Typed<'py, i32>),
    F64(Typed<'py, f64>),
}

#[derive(FromPyObject)]
enum Costs<'py> {
    Stored(Stored<'py>),
    Displacements { first: PyReadonlyArray2<'py, f32>, second: PyReadonlyArray2<'py, f32>, reach: usize },
    OnDemand(OnDemand),
}

#[derive(FromPyObject)]
enum Weights<'py> {
    F32(Vec<Typed<'py, f32>>),
    I32(Vec<Typed<'py, i32>>),
    F64(Vec<Typed<'py, f64>>),
}

/// Costs from a Python function of pixel numbers, which any worker may call.
#[derive(FromPyObject)]
struct OnDemand {
    shape: Vec<usize>,
    #[pyo3(attribute("_costs"))]
    costs: Py<PyAny>,
}

impl OnDemand {
    fn call(&self, pixels: &[usize], read: impl FnOnce(ndarray::ArrayView2<f64>)) -> Result<()> {
        let call = |py: Python| -> PyResult<()> {
            let costs = self.costs.bind(py).call1((pixels
                .iter()
                .map(|&pixel| pixel as i64)
                .collect::<Vec<_>>()
                .into_pyarray(py),))?;
            read(costs.extract::<PyReadonlyArray2<f64>>()?.as_array());
            Ok(())
        };
        Python::attach(call).map_err(|raised| Error::Source(raised.into()))
    }
}

impl Unary for &OnDemand {
    fn shape(&self) -> Vec<usize> {
        self.shape.clone()
    }

    fn cost(&self, pixel: usize, label: usize) -> f64 {
        let mut cost = [0.0];
        self.pick(&[pixel], &[label], &mut cost).map_or(f64::NAN, |()| cost[0])
    }

    fn fill(&self, pixels: &[usize], out: &mut [f64]) -> Result<()> {
        self.call(pixels, |costs| out.iter_mut().zip(costs).for_each(|(out, &cost)| *out = cost))
    }

    fn pick(&self, pixels: &[usize], labels: &[usize], out: &mut [f64]) -> Result<()> {
        let batch = (1 << 18) / self.shape[self.shape.len() - 1];
        pixels.chunks(batch).zip(labels.chunks(batch)).zip(out.chunks_mut(batch)).try_for_each(
            |((pixels, labels), out)| {
                self.call(pixels, |costs| {
                    labels
                        .iter()
                        .zip(out)
                        .enumerate()
                        .for_each(|(row, (&label, out))| *out = costs[[row, label]])
                })
            },
        )
    }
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
    vectors: Option<PyReadonlyArray2<'py, i16>>,
    weights: Option<Weights<'py>>,
    connectivity: usize,
    mask: Option<PyReadonlyArrayDyn<'py, bool>>,
    #[pyo3(attribute("_candidates"))]
    candidates: Option<PyReadonlyArray3<'py, i16>>,
}

impl ModelArrays<'_> {
    pub fn view(&self) -> Result<Model<'_>> {
        let (mut pairwise, connectivity) = (self.pairwise.to_rust(), self.connectivity);
        if let Some(vectors) = &self.vectors {
            pairwise = Pairwise::Vectors { vectors: vectors.as_array().to_owned(), form: Box::new(pairwise) };
        }
        let mut model = match &self.unary {
            Costs::Stored(costs) => {
                for_any!(costs, Stored[F32, I32, F64], costs => Model::new(costs, pairwise, connectivity))
            }
            Costs::Displacements { first, second, reach } => Model::new(
                DisplacementCosts::new(first.as_array(), second.as_array(), *reach)?,
                pairwise,
                connectivity,
            ),
            Costs::OnDemand(costs) => Model::new(costs, pairwise, connectivity),
        }?;
        model = match &self.weights {
            Some(Weights::F32(arrays)) => model.with_weights(arrays.iter().map(|array| array.as_array()))?,
            Some(Weights::I32(arrays)) => model.with_weights(arrays.iter().map(|array| array.as_array()))?,
            Some(Weights::F64(arrays)) => model.with_weights(arrays.iter().map(|array| array.as_array()))?,
            None => model,
        };
        if let Some(mask) = &self.mask {
            model = model.with_mask(mask.as_array())?;
        }
        if let Some(candidates) = &self.candidates {
            model = model.with_candidates(Candidates::per_block(candidates.as_array()))?;
        }
        Ok(model)
    }
}

/// Those of either kind of model.
#[derive(FromPyObject)]
pub(super) enum AnyArrays<'py> {
    Grid(ModelArrays<'py>),
    Graph(GraphArrays<'py>),
}

pub(super) enum Viewed<'a> {
    Graph(GraphModel<'a>),
    Grid(Box<Model<'a>>),
}

impl AnyArrays<'_> {
    pub fn view(&self) -> Result<Viewed<'_>> {
        match self {
            Self::Graph(arrays) => arrays.view().map(Viewed::Graph),
            Self::Grid(arrays) => Ok(Viewed::Grid(arrays.view()?.into())),
        }
    }
}

impl Viewed<'_> {
    pub fn any(&self) -> AnyModel<'_> {
        match self {
            Self::Graph(model) => model.into(),
            Self::Grid(model) => AnyModel::Grid(model),
        }
    }
}

pub(super) type Labels<'py> = PyReadonlyArrayDyn<'py, i32>;

pub(super) fn view<'a>(labels: &'a Option<Labels>) -> Option<ArrayViewD<'a, i32>> {
    labels.as_ref().map(|labels| labels.as_array())
}

#[pyfunction]
pub(super) fn offsets(shape: Vec<usize>, connectivity: usize) -> PyResult<Vec<Vec<isize>>> {
    Ok(Grid::new(&shape, connectivity)?.offsets().map(<[isize]>::to_vec).collect())
}

/// Checks everything but costs that are on demand, or mapped from a file that outgrows the memory.
///
/// Those are checked as they are read, so that a solver that has no room for them says so at once.
#[pyfunction]
pub(super) fn check_model(py: Python, model: ModelArrays) -> PyResult<()> {
    let model = model.view()?;
    let bytes = model.grid().pixels().saturating_mul(size_of::<f32>() * model.label_count());
    let is_at_hand = model.unary.is_stored() && require_memory(bytes).is_ok();
    run(py, |runtime| if is_at_hand { model.check_costs(runtime) } else { Ok(()) })
}

#[pyfunction]
pub(super) fn energy(py: Python, model: AnyArrays, labels: Labels) -> PyResult<f64> {
    let (model, labels) = (model.view()?, labels.as_array());
    run(py, |runtime| model.any().energy_of("labels", &model.any().ordered("labels", labels)?, runtime))
}

type Floats<'py> = Bound<'py, PyArrayDyn<f64>>;
/// Costs, weights and a flat mask.
type Coarse<'py> = (Floats<'py>, Vec<Floats<'py>>, Option<Bound<'py, PyArray1<bool>>>);

#[pyfunction]
pub(super) fn coarsen<'py>(py: Python<'py>, model: ModelArrays, level: u32) -> PyResult<Coarse<'py>> {
    let model = model.view()?;
    let (costs, weights, mask) = run(py, |runtime| {
        let blocks = Blocks::new(&model, level, runtime)?;
        Ok((blocks.costs(runtime)?, blocks.weights, blocks.mask))
    })?;
    let weights = weights.into_iter().map(|weights| weights.into_pyarray(py)).collect();
    Ok((costs.into_pyarray(py), weights, mask.map(|mask| mask.into_pyarray(py))))
}
