//! Kernels over one image.

use ndarray::{Ix2, Ix3, Ix4, IxDyn};
use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4, PyReadonlyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::convert::{Typed, for_any, run};
use crate::runtime::{Buffer, Buffer2, Buffer3};
use crate::{Grid, image};

#[derive(FromPyObject)]
pub(super) enum Pixels<'py> {
    U8(Typed<'py, u8, Ix3>),
    U16(Typed<'py, u16, Ix3>),
    F32(Typed<'py, f32, Ix3>),
    F64(Typed<'py, f64, Ix3>),
}

impl<'py> Pixels<'py> {
    pub fn py(&self) -> Python<'py> {
        match self {
            Self::U8(array) => array.py(),
            Self::U16(array) => array.py(),
            Self::F32(array) => array.py(),
            Self::F64(array) => array.py(),
        }
    }
}

#[derive(FromPyObject)]
pub(super) enum Plane<'py> {
    U8(Typed<'py, u8, Ix2>),
    F32(Typed<'py, f32, Ix2>),
}

#[pyfunction]
pub(super) fn mix_channels(py: Python, image: Pixels, shares: Vec<f32>) -> PyResult<Buffer2<f32>> {
    for_any!(image, Pixels[U8, U16, F32, F64], image => run(py, |runtime| image::mix_channels(image, &shares, runtime)))
}

#[pyfunction]
pub(super) fn halve(py: Python, image: Plane, taps: Vec<f32>) -> PyResult<Py<PyAny>> {
    match image {
        Plane::U8(image) => {
            let image = image.as_array();
            run(py, |runtime| image::halve(image, &taps, runtime))?.into_py_any(py)
        }
        Plane::F32(image) => {
            let image = image.as_array();
            run(py, |runtime| image::halve_around_gaps(image, &taps, runtime))?.into_py_any(py)
        }
    }
}

#[pyfunction]
pub(super) fn fill_masked(py: Python, image: Plane, mask: PyReadonlyArray2<bool>) -> PyResult<Py<PyAny>> {
    let mask = mask.as_array();
    for_any!(image, Plane[U8, F32], image => run(py, |runtime| image::fill_masked(image, mask, runtime))?.into_py_any(py))
}

#[pyfunction]
pub(super) fn census(py: Python, image: PyReadonlyArray2<u8>) -> PyResult<Buffer2<u16>> {
    let image = image.as_array();
    run(py, |runtime| image::census(image, runtime))
}

fn contrasts(
    py: Python,
    image: PyReadonlyArrayDyn<u8>,
    mask: Option<PyReadonlyArrayDyn<bool>>,
    connectivity: usize,
) -> PyResult<Vec<image::Contrast>> {
    let (image, mask) = (image.as_array(), mask.as_ref().map(|mask| mask.as_array()));
    let grid = Grid::new(&image.shape()[..image.ndim() - 1], connectivity)?;
    run(py, |runtime| image::contrasts(image, mask, &grid, runtime))
}

/// A chunk has the whole image's `histograms`.
#[pyfunction]
#[pyo3(signature = (image, mask, *, connectivity=1, histograms=None))]
pub(super) fn contrast_weights(
    py: Python,
    image: PyReadonlyArrayDyn<u8>,
    mask: Option<PyReadonlyArrayDyn<bool>>,
    connectivity: usize,
    histograms: Option<Vec<Vec<u64>>>,
) -> PyResult<Vec<Buffer<f32, IxDyn>>> {
    let mut found = contrasts(py, image, mask, connectivity)?;
    found
        .iter_mut()
        .zip(histograms.unwrap_or_default())
        .for_each(|(contrast, whole)| contrast.histogram = whole);
    run(py, |runtime| found.into_iter().map(|contrast| contrast.weights(runtime)).collect())
}

#[pyfunction]
pub(super) fn contrast_histograms(
    py: Python,
    image: PyReadonlyArrayDyn<u8>,
    mask: Option<PyReadonlyArrayDyn<bool>>,
) -> PyResult<Vec<Vec<u64>>> {
    Ok(contrasts(py, image, mask, 1)?.into_iter().map(|contrast| contrast.histogram).collect())
}

#[derive(FromPyObject)]
pub(super) enum Volume<'py> {
    U8(Typed<'py, u8, Ix4>),
    F32(Typed<'py, f32, Ix4>),
}

#[pyfunction]
pub(super) fn lab(py: Python, colours: PyReadonlyArrayDyn<u8>) -> PyResult<Buffer<f32, IxDyn>> {
    let colours = colours.as_array();
    run(py, |runtime| image::lab(colours, runtime))
}

#[pyfunction]
pub(super) fn convolve(
    py: Python,
    image: PyReadonlyArray4<f32>,
    down: Vec<f32>,
    right: Vec<f32>,
    dilation: usize,
) -> PyResult<Buffer<f32, Ix4>> {
    let image = image.as_array();
    run(py, |runtime| image::convolve(image, [&down, &right], dilation, runtime))
}

#[pyfunction]
pub(super) fn gaussian_blur(
    py: Python,
    image: PyReadonlyArray4<f32>,
    sigma: f64,
) -> PyResult<Buffer<f32, Ix4>> {
    let image = image.as_array();
    run(py, |runtime| image::gaussian_blur(image, sigma, runtime))
}

#[pyfunction]
pub(super) fn shrink(py: Python, image: Volume, cell: [usize; 3]) -> PyResult<Py<PyAny>> {
    for_any!(image, Volume[U8, F32], image => run(py, |runtime| image::shrink(image, cell, runtime))?.into_py_any(py))
}

#[pyfunction]
pub(super) fn gradient_length(py: Python, image: PyReadonlyArray4<f32>) -> PyResult<Buffer3<f32>> {
    let image = image.as_array();
    run(py, |runtime| image::gradient_length(image, runtime))
}

#[pyfunction]
pub(super) fn texture(
    py: Python,
    grey: PyReadonlyArray3<f32>,
    levels: usize,
    cell: usize,
) -> PyResult<Buffer<f32, Ix4>> {
    let grey = grey.as_array();
    run(py, |runtime| image::texture(grey, levels, cell, runtime))
}

#[pyfunction]
pub(super) fn join_channels(py: Python, parts: Vec<PyReadonlyArray2<f32>>) -> PyResult<Buffer2<f32>> {
    let parts: Vec<_> = parts.iter().map(|part| part.as_array()).collect();
    run(py, |runtime| image::join_channels(&parts, runtime))
}
