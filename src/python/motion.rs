//! The foreground detector, and the steps of the paper's method.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::run;
use super::front_end::ImageArrays;
use crate::motion::{self, ForegroundDetector, Options, State};
use crate::runtime::{Buffer2, Runtime};
use crate::{Result, image};

type Flags<'py> = Bound<'py, PyArray2<bool>>;
/// A box, an area and a centre.
type Object = ((usize, usize, usize, usize), usize, (f64, f64));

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
pub(super) fn moving_objects(py: Python, mask: PyReadonlyArray2<bool>) -> PyResult<Vec<Object>> {
    let mask = mask.as_array();
    let objects = run(py, |_| motion::objects(mask))?;
    Ok(objects.iter().map(|object| (object.bounds.into(), object.area, object.centre.into())).collect())
}

#[pyfunction]
pub(super) fn drop_small_objects(
    py: Python,
    mut mask: PyReadwriteArray2<bool>,
    min_area: usize,
) -> PyResult<()> {
    let mask = mask.as_array_mut();
    run(py, |_| motion::drop_small_objects(mask, min_area))
}

#[pyclass(frozen, module = "labelfield._core")]
pub(super) struct Detector(Mutex<ForegroundDetector>);

impl Detector {
    /// The lock is taken without the GIL, which its holder needs to look for Ctrl-C.
    fn with<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&mut ForegroundDetector, &Runtime) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, |runtime| job(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), runtime))
    }
}

#[pymethods]
impl Detector {
    /// `state` is what [`Self::state`] gave.
    #[new]
    #[pyo3(signature = (options, state=None))]
    fn new(py: Python, options: Options, state: Option<Bound<PyAny>>) -> PyResult<Self> {
        let Some(state) = state else { return Ok(Self(ForegroundDetector::new(options).into())) };
        let state = State {
            picture: state.get_item("picture")?.extract::<PyReadonlyArray3<f32>>()?.as_array().to_owned(),
            cells: state.get_item("cells")?.extract::<PyReadonlyArray3<f32>>()?.as_array().to_owned(),
            labels: state.get_item("labels")?.extract::<PyReadonlyArray2<u8>>()?.as_array().to_owned(),
            shadows: state.get_item("shadows")?.extract()?,
            frames: state.get_item("frames")?.extract()?,
            odd_frames: state.get_item("odd_frames")?.extract()?,
            unit: state.get_item("unit")?.extract()?,
        };
        Ok(Self(run(py, |runtime| ForegroundDetector::from_state(options, &state, runtime))?.into()))
    }

    #[staticmethod]
    fn from_background(
        py: Python,
        options: Options,
        mean: PyReadonlyArray3<f32>,
        variance: PyReadonlyArray2<f32>,
        frames: u64,
    ) -> PyResult<Self> {
        let known = (mean.as_array(), variance.as_array());
        Ok(Self(
            run(py, |runtime| ForegroundDetector::from_background(options, known, frames, runtime))?.into(),
        ))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(state) = self.with(py, |detector, _| Ok(detector.state()))? else { return Ok(None) };
        let items = PyDict::new(py);
        items.set_item("picture", state.picture.into_pyarray(py))?;
        items.set_item("cells", state.cells.into_pyarray(py))?;
        items.set_item("labels", state.labels.into_pyarray(py))?;
        items.set_item("shadows", state.shadows)?;
        items.set_item("frames", state.frames)?;
        items.set_item("odd_frames", state.odd_frames)?;
        items.set_item("unit", state.unit)?;
        Ok(Some(items))
    }

    fn frames(&self, py: Python) -> PyResult<u64> {
        self.with(py, |detector, _| Ok(detector.frames()))
    }

    fn background<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray3<f32>>>> {
        Ok(self
            .with(py, |detector, runtime| detector.background(runtime))?
            .map(|picture| picture.into_pyarray(py)))
    }

    /// The mask and the shadow.
    fn update<'py>(&self, frame: ImageArrays<'py>) -> PyResult<(Flags<'py>, Flags<'py>)> {
        let (py, frame) = (frame.py(), frame.view());
        let found = self.with(py, |detector, runtime| detector.update(frame, runtime))?;
        Ok((found.mask.into_pyarray(py), found.shadow.into_pyarray(py)))
    }
}
