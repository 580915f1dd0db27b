//! Optical flow, warping, and the paper's labels.

use ndarray::{ArrayViewD, Dimension};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray3, PyReadonlyArray4, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::convert::{Typed, run, run_observed};
use super::front_end::{ImageArrays, Survey};
use crate::flow::chunks::{Coarse, Layout, OwnedCoarse, Whole};
use crate::flow::{self, Calibration, Estimator, Flow, Interpolation, Options, Quality};
use crate::image::DisplacementCosts;
use crate::runtime::Buffer3;

impl FromPyObject<'_, '_> for Quality {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "fastest" => Ok(Self::Fastest),
            "fast" => Ok(Self::Fast),
            "accurate" => Ok(Self::Accurate),
            name => Err(PyValueError::new_err(format!("there is no quality {name:?}"))),
        }
    }
}

/// The flow, its validity and its confidence.
fn arrays<D: Dimension<Larger: 'static> + 'static>(py: Python, found: Flow<D>) -> PyResult<Py<PyAny>> {
    (found.flow, found.valid.into_pyarray(py), found.confidence).into_py_any(py)
}

fn ranked<'a, D: Dimension>(
    init: Option<ArrayViewD<'a, f32>>,
) -> PyResult<Option<ndarray::ArrayView<'a, f32, D>>> {
    init.map(|init| init.into_dimensionality().map_err(|_| PyValueError::new_err("init has another rank")))
        .transpose()
}

/// A `volume` is its shape and spacing. Its planes lie one below the other in the images.
#[pyfunction]
#[pyo3(signature = (first, second, *, volume, quality, value_range, init, progress))]
pub(super) fn optical_flow(
    first: ImageArrays,
    second: ImageArrays,
    volume: Option<([usize; 3], [f64; 3])>,
    quality: Quality,
    value_range: Option<(f64, f64)>,
    init: Option<PyReadonlyArrayDyn<f32>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Py<PyAny>> {
    let (py, first, second) = (first.py(), first.view(), second.view());
    let (estimator, init) =
        (Estimator::new(Options { quality, value_range }), init.as_ref().map(|init| init.as_array()));
    if let Some(grid) = volume {
        let init = ranked(init)?;
        return arrays(
            py,
            run_observed(py, progress, |runtime| {
                estimator.compute_stacked((first, second), grid, init, runtime)
            })?,
        );
    }
    let init = ranked(init)?;
    let found = run_observed(py, progress, |runtime| match init {
        Some(init) => estimator.compute_from(first, second, init, runtime),
        None => estimator.compute(first, second, runtime),
    })?;
    arrays(py, found)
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
pub(super) fn flow_layout(whole: Whole) -> Layout {
    whole.layout()
}

#[pyfunction]
#[pyo3(signature = (whole, image, *, index, shape))]
pub(super) fn flow_thumbnail(
    whole: Whole,
    image: ImageArrays,
    index: usize,
    shape: [usize; 3],
) -> PyResult<Buffer3<f32>> {
    let (py, image) = (image.py(), image.view());
    run(py, |runtime| whole.thumbnail((image, shape), index, runtime))
}

#[pyfunction]
pub(super) fn coarse_flow(
    py: Python,
    whole: Whole,
    thumbnails: [PyReadonlyArray3<f32>; 2],
) -> PyResult<Option<OwnedCoarse>> {
    let thumbnails = thumbnails.each_ref().map(|thumbnail| thumbnail.as_array());
    run(py, |runtime| whole.solve_coarse(thumbnails, runtime))
}

#[pyfunction]
#[pyo3(signature = (whole, first, second, *, origin, shape, coarse))]
pub(super) fn chunk_flow(
    whole: Whole,
    first: ImageArrays,
    second: ImageArrays,
    origin: [usize; 3],
    shape: [usize; 3],
    coarse: Option<Coarse<PyReadonlyArray4<f32>, PyReadonlyArray3<i16>>>,
) -> PyResult<Py<PyAny>> {
    let (py, images) = (first.py(), (first.view(), second.view()));
    let coarse = coarse.as_ref().map(|Coarse { flow, vectors, gain }| Coarse {
        flow: flow.as_array(),
        vectors: vectors.as_ref().map(|vectors| vectors.as_array()),
        gain: *gain,
    });
    match whole.spacing {
        Some(_) => {
            arrays(py, run(py, |runtime| whole.register_chunk(images, [origin, shape], coarse, runtime))?)
        }
        None => {
            arrays(py, run(py, |runtime| whole.estimate_chunk(images, [origin, shape], coarse, runtime))?)
        }
    }
}

#[pyfunction]
pub(super) fn displacements(py: Python<'_>, reach: u8) -> Bound<'_, PyArray2<i16>> {
    DisplacementCosts::vectors(reach.into()).into_pyarray(py)
}

/// An image or volume, with its channels last.
#[derive(FromPyObject)]
pub(super) enum Channels<'py> {
    U8(Typed<'py, u8>),
    U16(Typed<'py, u16>),
    F32(Typed<'py, f32>),
    F64(Typed<'py, f64>),
}

#[pyfunction]
#[pyo3(signature = (image, flow, *, cubic))]
pub(super) fn warp(image: Channels, flow: PyReadonlyArrayDyn<f32>, cubic: bool) -> PyResult<Py<PyAny>> {
    fn typed<T: numpy::Element + bytemuck::Pod + Into<f64> + Sync>(
        image: Typed<T>,
        (flow, interpolation): (ArrayViewD<f32>, Interpolation),
        convert: impl Fn(f64) -> T + Send + Sync,
    ) -> PyResult<Py<PyAny>> {
        let (py, image) = (image.py(), image.as_array());
        run(py, |runtime| flow::warp(image, flow, interpolation, convert, runtime))?.into_py_any(py)
    }
    let steps = (flow.as_array(), if cubic { Interpolation::Cubic } else { Interpolation::Linear });
    match image {
        Channels::U8(image) => typed(image, steps, |value| (value + 0.5) as u8),
        Channels::U16(image) => typed(image, steps, |value| (value + 0.5) as u16),
        Channels::F32(image) => typed(image, steps, |value| value as f32),
        Channels::F64(image) => typed(image, steps, |value| value),
    }
}
