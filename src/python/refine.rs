//! The steps of `refine`.

use std::ops::Range;

use ndarray::IxDyn;
use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::run;
use crate::refine::{self, Snap};
use crate::runtime::Buffer;

type Labels = Buffer<i32, IxDyn>;
type Mask<'py> = Option<PyReadonlyArrayDyn<'py, bool>>;

/// The labels and the margins.
#[pyfunction]
pub(super) fn decide(
    py: Python,
    probabilities: PyReadonlyArrayDyn<f32>,
    mask: Mask,
) -> PyResult<(Labels, Buffer<u16, IxDyn>)> {
    let (probabilities, mask) = (probabilities.as_array(), mask.as_ref().map(|mask| mask.as_array()));
    run(py, |runtime| refine::decide(probabilities, mask, runtime)).map(|found| (found.labels, found.margins))
}

/// The fields of `Borders`. `core` has a start and an end for each axis.
#[pyfunction]
pub(super) fn survey_borders<'py>(
    py: Python<'py>,
    labels: PyReadonlyArrayDyn<i32>,
    margins: Option<PyReadonlyArrayDyn<u16>>,
    core: Vec<(usize, usize)>,
) -> PyResult<Bound<'py, PyDict>> {
    let (labels, margins) = (labels.as_array(), margins.as_ref().map(|margins| margins.as_array()));
    let found = run(py, |runtime| refine::survey_borders(labels, margins, &ranges(core), runtime))?;
    let fields = PyDict::new(py);
    fields.set_item("areas", found.areas.into_pyarray(py))?;
    fields.set_item("total_margin", found.total_margin)?;
    fields.set_item("faces", found.faces.into_pyarray(py))?;
    fields.set_item("margins", found.margins.into_pyarray(py))?;
    fields.set_item("specks", found.specks.into_pyarray(py))?;
    fields.set_item("sliver_doubts", found.sliver_doubts.into_pyarray(py))?;
    Ok(fields)
}

/// The fields of `Profile`.
#[pyfunction]
pub(super) fn contrast_profile<'py>(
    py: Python<'py>,
    labels: PyReadonlyArrayDyn<i32>,
    colours: PyReadonlyArrayDyn<u8>,
    core: Vec<(usize, usize)>,
) -> PyResult<Bound<'py, PyDict>> {
    let (labels, colours) = (labels.as_array(), colours.as_array());
    let found = run(py, |runtime| refine::contrast_profile(labels, colours, &ranges(core), runtime))?;
    let fields = PyDict::new(py);
    fields.set_item("changes", found.changes.into_pyarray(py))?;
    fields.set_item("across", found.across.into_pyarray(py))?;
    fields.set_item("within", found.within.into_pyarray(py))?;
    Ok(fields)
}

fn ranges(ends: Vec<(usize, usize)>) -> Vec<Range<usize>> {
    ends.into_iter().map(|(start, end)| start..end).collect()
}

/// The mean Δ² that the contrast weights take from a histogram of steps.
#[pyfunction]
pub(super) fn mean_square_step(histogram: Vec<u64>) -> f64 {
    crate::image::robust_mean_square(&histogram)
}

/// Without `colours`, the options after them mean nothing.
#[pyfunction]
#[pyo3(signature = (probabilities, mask, *, floor, colours, radii, bandwidth, gain))]
pub(super) fn class_costs(
    probabilities: PyReadonlyArrayDyn<f32>,
    mask: Mask,
    floor: f32,
    colours: Option<PyReadonlyArrayDyn<u8>>,
    radii: Vec<f64>,
    bandwidth: f32,
    gain: f32,
) -> PyResult<Buffer<f32, IxDyn>> {
    let py = probabilities.py();
    let (probabilities, mask) = (probabilities.as_array(), mask.as_ref().map(|mask| mask.as_array()));
    let snap =
        colours.as_ref().map(|colours| Snap { colours: colours.as_array(), radii: &radii, bandwidth, gain });
    run(py, |runtime| refine::class_costs(probabilities, mask, floor, snap, runtime))
}

/// The labels that are settled, and the mask of the model that is left.
#[pyfunction]
pub(super) fn settle<'py>(
    py: Python<'py>,
    mut costs: PyReadwriteArrayDyn<f32>,
    mask: Mask,
    heaviest: Vec<f32>,
) -> PyResult<(Labels, Bound<'py, PyArrayDyn<bool>>)> {
    let (costs, mask) = (costs.as_array_mut(), mask.as_ref().map(|mask| mask.as_array()));
    let (labels, open) = run(py, |runtime| refine::settle(costs, mask, &heaviest, runtime))?;
    Ok((labels, open.into_pyarray(py)))
}
