//! The steps of the optical flow recipe.

use ndarray::Ix3;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::convert::{Typed, run};
use super::image::Pixels;
use super::smoothness::Smoothness;
use crate::image::DisplacementCosts;
use crate::image::flow::{self, Proposals};
use crate::runtime::{Buffer2, Buffer3};

type Image<'py> = PyReadonlyArray2<'py, f32>;
type Flow<'py> = PyReadonlyArray3<'py, f32>;
type Vectors<'py> = PyReadonlyArray3<'py, i16>;

#[derive(FromPyObject)]
pub(super) struct Search(Vec<[i16; 4]>, u8, u8, u8, u8);

#[derive(FromPyObject)]
pub(super) struct Refinement {
    smoothness: f32,
    edges: f32,
    noise: f32,
    softness: [f32; 2],
    rounds: usize,
    sweeps: usize,
    relaxation: f32,
    blur: f32,
}

#[pyclass(frozen, module = "labelfield._core")]
pub(super) struct Blocks(flow::Blocks);

#[pymethods]
impl Blocks {
    #[new]
    fn new(py: Python, first: Image, second: Image, margins: [f32; 2]) -> PyResult<Self> {
        let (first, second) = (first.as_array(), second.as_array());
        run(py, |runtime| flow::Blocks::new(first, second, margins, runtime)).map(Self)
    }

    fn improve(
        &self,
        py: Python,
        vectors: Vectors,
        search: Search,
        smoothness: Smoothness,
    ) -> PyResult<Buffer3<i16>> {
        let (vectors, Search(moves, radius, stride, worst, unseen)) = (vectors.as_array(), search);
        let search = flow::Search { moves, radius, stride, worst, unseen };
        let proposals = run(py, |runtime| Proposals::new(&self.0, vectors, &search, runtime))?;
        Ok(proposals.chosen(smoothness.solve(py, &proposals, &proposals.labels())?.labels.view())?)
    }
}

#[pyfunction]
pub(super) fn displacements(py: Python<'_>, reach: u8) -> Bound<'_, PyArray2<i16>> {
    DisplacementCosts::vectors(reach.into()).into_pyarray(py)
}

#[pyfunction]
pub(super) fn whole_vectors(py: Python, flow: Flow, coarser: Option<Vectors>) -> PyResult<Buffer3<i16>> {
    let (flow, coarser) = (flow.as_array(), coarser.as_ref().map(|array| array.as_array()));
    run(py, |_| flow::whole_vectors(flow, coarser))
}

#[pyfunction]
pub(super) fn consistent(py: Python, vectors: Vectors, tolerance: u16) -> PyResult<Buffer2<u8>> {
    let vectors = vectors.as_array();
    run(py, |_| flow::consistent(vectors, tolerance))
}

#[pyfunction]
pub(super) fn spread(
    py: Python,
    vectors: Vectors,
    good: PyReadonlyArray2<u8>,
    guide: Image,
) -> PyResult<Buffer3<i16>> {
    let (vectors, good, guide) = (vectors.as_array(), good.as_array(), guide.as_array());
    run(py, |_| flow::spread(vectors, good, guide))
}

#[pyfunction]
pub(super) fn adopt(
    py: Python,
    mut flow: PyReadwriteArray3<f32>,
    before: Vectors,
    after: Vectors,
) -> PyResult<()> {
    let (flow, before, after) = (flow.as_array_mut(), before.as_array(), after.as_array());
    run(py, |_| flow::adopt(flow, before, after))
}

#[pyfunction]
pub(super) fn enlarge(py: Python, flow: Flow, size: (usize, usize)) -> PyResult<Buffer3<f32>> {
    let flow = flow.as_array();
    run(py, |runtime| flow::enlarge(flow, size, runtime))
}

#[pyfunction]
pub(super) fn refine_flow(
    py: Python,
    pair: (Image, Image),
    flow: Flow,
    gains: [f32; 2],
    options: Refinement,
) -> PyResult<Buffer3<f32>> {
    let Refinement { smoothness, edges, noise, softness, rounds, sweeps, relaxation, blur } = options;
    let options =
        flow::Refinement { gains, smoothness, edges, noise, softness, rounds, sweeps, relaxation, blur };
    let (first, second, flow) = (pair.0.as_array(), pair.1.as_array(), flow.as_array());
    run(py, |runtime| flow::refine(first, second, flow, &options, runtime))
}

#[pyfunction]
pub(super) fn visible(
    py: Python,
    flow: Flow,
    good: PyReadonlyArray2<u8>,
    shift: u8,
) -> PyResult<Buffer2<u8>> {
    let (flow, good) = (flow.as_array(), good.as_array());
    run(py, |runtime| flow::visible(flow, good, shift, runtime))
}

#[pyfunction]
pub(super) fn warp(py: Python, image: Pixels, flow: Flow) -> PyResult<Py<PyAny>> {
    fn typed<T: numpy::Element + bytemuck::Pod + Into<f64> + Sync>(
        py: Python,
        image: Typed<T, Ix3>,
        flow: Flow,
        convert: impl Fn(f64) -> T + Send + Sync,
    ) -> PyResult<Py<PyAny>> {
        let (image, flow) = (image.as_array(), flow.as_array());
        run(py, |runtime| flow::warp(image, flow, convert, runtime))?.into_py_any(py)
    }
    match image {
        Pixels::U8(image) => typed(py, image, flow, |value| (value + 0.5) as u8),
        Pixels::U16(image) => typed(py, image, flow, |value| (value + 0.5) as u16),
        Pixels::F32(image) => typed(py, image, flow, |value| value as f32),
        Pixels::F64(image) => typed(py, image, flow, |value| value),
    }
}

#[pyfunction]
pub(super) fn optical_flow(
    py: Python,
    pair: (Image, Image),
    start: Flow,
    calibration: ([f64; 2], f64),
    options: (bool, bool),
    progress: Option<Py<PyAny>>,
) -> PyResult<(Buffer3<f32>, Buffer2<u8>)> {
    let (first, second, start) = (pair.0.as_array(), pair.1.as_array(), start.as_array());
    super::convert::run_observed(py, progress, |runtime| {
        let frames = [runtime.map(first, |value| value)?, runtime.map(second, |value| value)?];
        crate::flow::compute(frames, runtime.map(start, |value| value)?, calibration, options, runtime)
    })
}
