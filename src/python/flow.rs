//! Optical flow, warping, and the paper's labels.

use ndarray::Ix3;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::convert::{Typed, run, run_observed};
use super::front_end::{ImageArrays, Survey};
use super::image::Pixels;
use crate::flow::chunks::{self, Coarse};
use crate::flow::{self, Calibration, Estimator, Options, Quality};
use crate::image::{DisplacementCosts, Scale};
use crate::runtime::{Buffer2, Buffer3};

type Field<'py> = PyReadonlyArray3<'py, f32>;
/// The flow and its validity.
type Found<'py> = (Buffer3<f32>, Bound<'py, PyArray2<bool>>);

impl FromPyObject<'_, '_> for Quality {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "fast" => Ok(Self::Fast),
            "accurate" => Ok(Self::Accurate),
            name => Err(PyValueError::new_err(format!("there is no quality {name:?}"))),
        }
    }
}

#[pyfunction]
#[pyo3(signature = (first, second, *, quality, value_range, init, progress))]
pub(super) fn optical_flow<'py>(
    first: ImageArrays<'py>,
    second: ImageArrays<'py>,
    quality: Quality,
    value_range: Option<(f64, f64)>,
    init: Option<Field>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Found<'py>> {
    let (py, first, second) = (first.py(), first.view(), second.view());
    let (estimator, init) =
        (Estimator::new(Options { quality, value_range }), init.as_ref().map(|init| init.as_array()));
    let found = run_observed(py, progress, |runtime| match init {
        Some(init) => estimator.compute_from(first, second, init, runtime),
        None => estimator.compute(first, second, runtime),
    })?;
    Ok((found.flow, found.valid.into_pyarray(py)))
}

#[pyfunction]
#[pyo3(signature = (surveys, *, value_range))]
pub(super) fn calibrate_flow(
    surveys: [Py<Survey>; 2],
    value_range: Option<(f64, f64)>,
) -> PyResult<Calibration> {
    Ok(Calibration::new(surveys.each_ref().map(|survey| &survey.get().0), value_range)?)
}

#[pyfunction]
#[pyo3(signature = (image, scale, *, depth))]
pub(super) fn flow_thumbnail(image: ImageArrays, scale: Scale, depth: usize) -> PyResult<Buffer2<f32>> {
    let (py, image) = (image.py(), image.view());
    run(py, |runtime| chunks::thumbnail(image, &scale, depth, runtime))
}

#[pyfunction]
#[pyo3(signature = (thumbnails, *, shape, depth, quality, calibration))]
pub(super) fn coarse_flow(
    py: Python,
    thumbnails: [PyReadonlyArray2<f32>; 2],
    shape: [usize; 2],
    depth: usize,
    quality: Quality,
    calibration: Calibration,
) -> PyResult<Option<Coarse<Buffer3<f32>, Buffer3<i16>>>> {
    let thumbnails = thumbnails.each_ref().map(|thumbnail| thumbnail.as_array());
    run(py, |runtime| chunks::solve_coarse(thumbnails, (shape, depth), (quality, &calibration), runtime))
}

#[pyfunction]
#[pyo3(signature = (first, second, *, origin, coarse, quality, calibration))]
pub(super) fn chunk_flow<'py>(
    first: ImageArrays<'py>,
    second: ImageArrays<'py>,
    origin: [usize; 2],
    coarse: Option<Coarse<Field, PyReadonlyArray3<i16>>>,
    quality: Quality,
    calibration: Calibration,
) -> PyResult<Found<'py>> {
    let (py, images) = (first.py(), (first.view(), second.view()));
    let coarse = coarse.as_ref().map(|&Coarse { ref flow, ref vectors, gain, depth }| Coarse {
        flow: flow.as_array(),
        vectors: vectors.as_array(),
        gain,
        depth,
    });
    let found =
        run(py, |runtime| chunks::solve_chunk(images, origin, coarse, (quality, calibration), runtime))?;
    Ok((found.flow, found.valid.into_pyarray(py)))
}

#[pyfunction]
pub(super) fn displacements(py: Python<'_>, reach: u8) -> Bound<'_, PyArray2<i16>> {
    DisplacementCosts::vectors(reach.into()).into_pyarray(py)
}

#[pyfunction]
pub(super) fn warp(py: Python, image: Pixels, flow: Field) -> PyResult<Py<PyAny>> {
    fn typed<T: numpy::Element + bytemuck::Pod + Into<f64> + Sync>(
        py: Python,
        image: Typed<T, Ix3>,
        flow: Field,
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
