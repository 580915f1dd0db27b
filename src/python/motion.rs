//! The steps of the motion recipes.

use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3};
use pyo3::prelude::*;

use super::convert::{for_any, run};
use super::image::Pixels;
use super::model::Form;
use crate::image::background::{self, Lighting};
use crate::image::{self, EvidenceCosts};
use crate::model::{LabelSet, PerEdge};
use crate::runtime::{Buffer2, Buffer3};
use crate::solve::bp::sweep_once;

type Planes<'py> = PyReadonlyArray3<'py, f32>;

#[pyfunction]
pub(super) fn change_statistic(
    py: Python,
    difference: PyReadonlyArray2<f32>,
    window: usize,
) -> PyResult<Buffer2<f32>> {
    let difference = difference.as_array();
    run(py, |runtime| image::change_statistic(difference, window, runtime))
}

#[pyfunction]
pub(super) fn background_features(py: Python, image: Pixels) -> PyResult<Buffer3<f32>> {
    for_any!(image, Pixels[U8, U16, F32, F64], image => run(py, |runtime| background::features(image, runtime)))
}

/// The gain and the unit.
#[pyfunction]
#[pyo3(signature = (frame, model, *, last_unit))]
pub(super) fn lighting(py: Python, frame: Planes, model: Planes, last_unit: f32) -> PyResult<(f32, f32)> {
    let (frame, model) = (frame.as_array(), model.as_array());
    run(py, |runtime| Lighting::measure(frame, model, last_unit, runtime))
        .map(|found| (found.gain, found.unit))
}

#[pyfunction]
pub(super) fn surprise(
    py: Python,
    frame: Planes,
    model: Planes,
    gain: f32,
    unit: f32,
) -> PyResult<Buffer2<u8>> {
    let (frame, model) = (frame.as_array(), model.as_array());
    run(py, |runtime| background::surprise(frame, model, Lighting { gain, unit }, runtime))
}

/// `caps` are those of the edges downwards and rightwards.
#[pyfunction]
#[pyo3(signature = (evidence, *, threshold, most, border, caps))]
pub(super) fn smooth_threshold(
    py: Python,
    evidence: PyReadonlyArray2<u8>,
    threshold: u8,
    most: u8,
    border: Form,
    caps: [PyReadonlyArray2<u8>; 2],
) -> PyResult<Buffer2<i16>> {
    let costs = EvidenceCosts::new(evidence.as_array(), threshold, most);
    let (border, caps) = (border.to_rust(), PerEdge { down: caps[0].as_array(), right: caps[1].as_array() });
    run(py, |runtime| Ok(sweep_once(&costs, &LabelSet::Range { first: 0 }, &border, caps, runtime)?.labels))
}

#[pyfunction]
pub(super) fn sort_regions(
    py: Python,
    mask: PyReadonlyArray2<i16>,
    frame: Planes,
    model: Planes,
) -> PyResult<Buffer2<u8>> {
    let (mask, frame, model) = (mask.as_array(), frame.as_array(), model.as_array());
    run(py, |_| background::sort_regions(mask, frame, model))
}

#[pyfunction]
pub(super) fn learn_background(
    py: Python,
    frame: Planes,
    mut model: PyReadwriteArray3<f32>,
    kinds: PyReadonlyArray2<u8>,
    rates: [f32; 3],
    gain: f32,
    unit: f32,
) -> PyResult<()> {
    let (frame, model, kinds) = (frame.as_array(), model.as_array_mut(), kinds.as_array());
    run(py, |runtime| background::learn(frame, model, (kinds, rates), Lighting { gain, unit }, runtime))
}
