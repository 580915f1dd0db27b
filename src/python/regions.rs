//! Regions and classes.

use ndarray::{Ix2, IxDyn};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4,
    PyReadonlyArrayDyn,
};
use pyo3::prelude::*;

use super::convert::{Typed, for_any, run};
use crate::regions::{self, Linear, Linkage, Part, Regions, Start};
use crate::runtime::{Buffer, Buffer2, Buffer3};

type Features<'py> = PyReadonlyArray2<'py, f32>;
type Labels<'py> = PyReadonlyArray1<'py, i32>;
type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// The bins of each histogram, and the numbers of variances and of means.
#[derive(FromPyObject)]
pub(super) struct Columns(Vec<usize>, usize, usize);

impl Columns {
    fn parts(&self) -> Vec<Part> {
        let Self(bins, variances, means) = self;
        let others = [Part::Variances(*variances), Part::Means(*means)];
        bins.iter()
            .map(|&bins| Part::Histogram(bins))
            .chain(others)
            .filter(|part| part.columns() > 0)
            .collect()
    }
}

#[derive(FromPyObject)]
pub(super) enum BytesOrFloats<'py> {
    U8(Typed<'py, u8, Ix2>),
    F32(Typed<'py, f32, Ix2>),
}

#[pyfunction]
pub(super) fn project(
    py: Python,
    features: BytesOrFloats,
    weights: Features,
    offsets: PyReadonlyArray1<f32>,
) -> PyResult<Buffer2<f32>> {
    let linear = Linear::new(weights.as_array(), offsets.as_array())?;
    for_any!(features, BytesOrFloats[U8, F32], features => run(py, |runtime| linear.costs(features, runtime)))
}

#[pyfunction]
pub(super) fn mixture_costs(
    py: Python,
    features: Features,
    whitening: (Features, PyReadonlyArray1<f32>),
    gaussians: Vec<(usize, f32)>,
    classes: usize,
) -> PyResult<Buffer2<f32>> {
    let (features, linear) =
        (features.as_array(), Linear::new(whitening.0.as_array(), whitening.1.as_array())?);
    run(py, |runtime| linear.mixture_costs(features, &gaussians, classes, runtime))
}

#[pyfunction]
pub(super) fn nearest(py: Python, features: Features, centres: Features) -> PyResult<Buffer<i32>> {
    let (features, linear) = (features.as_array(), Linear::around(centres.as_array())?);
    run(py, |runtime| linear.cheapest(features, runtime))
}

#[pyfunction]
pub(super) fn argmin(py: Python, costs: Features) -> PyResult<Buffer<i32>> {
    let costs = costs.as_array();
    run(py, |runtime| regions::argmin(costs, runtime))
}

/// `numbers[labels]`, where a label past either end gets the last number.
#[pyfunction]
pub(super) fn renumber(
    py: Python,
    labels: PyReadonlyArrayDyn<i32>,
    numbers: PyReadonlyArray1<i32>,
) -> PyResult<Buffer<i32, IxDyn>> {
    let (labels, numbers) = (labels.as_array(), numbers.as_array().to_vec());
    let last = numbers.last().copied().unwrap_or_default();
    run(py, |runtime| runtime.map(labels, |label| numbers.get(label as usize).copied().unwrap_or(last)))
}

#[pyfunction]
pub(super) fn posteriors(py: Python, costs: Features, temperature: f32) -> PyResult<Buffer2<f32>> {
    let costs = costs.as_array();
    run(py, |runtime| regions::posteriors(costs, temperature, runtime))
}

#[pyfunction]
#[pyo3(signature = (points, count, *, start, iterations))]
pub(super) fn kmeans<'py>(
    py: Python<'py>,
    points: Features,
    count: usize,
    start: &str,
    iterations: usize,
) -> PyResult<Matrix<'py, f32>> {
    let (points, start) =
        (points.as_array(), if start == "farthest" { Start::Farthest } else { Start::Spread });
    Ok(run(py, |runtime| regions::kmeans(points, count, start, iterations, runtime))?.into_pyarray(py))
}

#[pyfunction]
#[pyo3(signature = (points, centres, *, iterations))]
pub(super) fn lloyd<'py>(
    py: Python<'py>,
    points: Features,
    centres: Features,
    iterations: usize,
) -> PyResult<Matrix<'py, f32>> {
    let (points, centres) = (points.as_array(), centres.as_array().to_owned());
    Ok(run(py, |runtime| regions::lloyd(points, centres, iterations, runtime))?.into_pyarray(py))
}

#[pyfunction]
pub(super) fn means<'py>(
    py: Python<'py>,
    features: Features,
    labels: Labels,
    count: usize,
) -> PyResult<(Vector<'py, f64>, Matrix<'py, f64>)> {
    let (features, labels) = (features.as_array(), labels.as_array());
    let (sizes, means) = run(py, |runtime| regions::means(features, labels, count, runtime))?;
    Ok((sizes.into_pyarray(py), means.into_pyarray(py)))
}

#[pyfunction]
pub(super) fn histograms<'py>(
    py: Python<'py>,
    codes: Labels,
    bins: usize,
    labels: Labels,
    count: usize,
) -> PyResult<Matrix<'py, f64>> {
    let (codes, labels) = (codes.as_array(), labels.as_array());
    Ok(run(py, |_| regions::histograms(codes, bins, labels, count))?.into_pyarray(py))
}

#[pyfunction]
pub(super) fn scatter<'py>(py: Python<'py>, features: Features) -> PyResult<Matrix<'py, f64>> {
    let features = features.as_array();
    Ok(run(py, |runtime| regions::scatter(features, runtime))?.into_pyarray(py))
}

#[pyfunction]
pub(super) fn bhattacharyya(
    py: Python,
    first: Features,
    second: Features,
    columns: Columns,
) -> PyResult<Buffer2<f32>> {
    let (first, second) = (first.as_array(), second.as_array());
    run(py, |runtime| regions::bhattacharyya(first, second, &columns.parts(), runtime))
}

#[pyfunction]
pub(super) fn merge<'py>(
    py: Python<'py>,
    image: (PyReadonlyArray2<i32>, Option<Features>),
    described: (PyReadonlyArray1<f32>, Features, Columns),
    linkage: Linkage,
    count: usize,
    limit: f32,
) -> PyResult<Vector<'py, i32>> {
    let ((labels, edges), (sizes, descriptions, columns)) = (&image, &described);
    let (edges, parts) = (edges.as_ref().map(|edges| edges.as_array()), columns.parts());
    let found = Regions {
        labels: labels.as_array().reborrow(),
        edges: edges.map(|edges| edges.reborrow()),
        sizes: sizes.as_array().reborrow(),
        descriptions: descriptions.as_array().reborrow(),
        parts: &parts,
    };
    Ok(run(py, |runtime| regions::merge(found, linkage, count, limit, runtime))?.into_pyarray(py))
}

/// Each pixel's region, and each region's label and size.
type Components<'py> = (Buffer<i32, IxDyn>, Vector<'py, i32>, Vector<'py, u32>);

#[pyfunction]
pub(super) fn components<'py>(py: Python<'py>, labels: PyReadonlyArrayDyn<i32>) -> PyResult<Components<'py>> {
    let labels = labels.as_array();
    let (numbers, found) = run(py, |runtime| regions::components(labels, runtime))?;
    let (owners, sizes): (Vec<_>, Vec<_>) = found.iter().map(|each| (each.label, each.size)).unzip();
    Ok((numbers, owners.into_pyarray(py), sizes.into_pyarray(py)))
}

#[pyfunction]
pub(super) fn enlarge_labels(
    py: Python,
    labels: PyReadonlyArray3<i32>,
    coarse: PyReadonlyArray4<u8>,
    fine: PyReadonlyArray4<u8>,
    tolerance: f32,
) -> PyResult<Buffer3<i32>> {
    let (labels, coarse, fine) = (labels.as_array(), coarse.as_array(), fine.as_array());
    run(py, |runtime| regions::enlarge_labels(labels, coarse, fine, tolerance, runtime))
}
