//! Stereo matching, and the parts of the paper's method.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::convert::{run, run_observed};
use super::front_end::{ImageArrays, Survey};
use crate::image::{self, BlockCost, Grey, Scale};
use crate::runtime::{Buffer2, Buffer3};
use crate::stereo::{self, Calibration, Matcher, Options, Overview, Priors, Quality};

type Mask<'py> = Option<PyReadonlyArray2<'py, bool>>;
type Map<'py> = PyReadonlyArray2<'py, i16>;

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

type Floats<'py> = PyReadonlyArray2<'py, f32>;

/// The attributes of a Python `Priors`.
#[derive(FromPyObject)]
pub(super) struct PriorArrays<'py> {
    lowest: Option<Floats<'py>>,
    highest: Option<Floats<'py>>,
    hints: Option<Floats<'py>>,
    previous: Option<(Floats<'py>, Floats<'py>)>,
}

impl PriorArrays<'_> {
    fn view(&self) -> Priors<'_> {
        let [lowest, highest, hints] =
            [&self.lowest, &self.highest, &self.hints].map(|map| map.as_ref().map(|map| map.as_array()));
        Priors {
            lowest,
            highest,
            hints,
            previous: self.previous.as_ref().map(|maps| (maps.0.as_array(), maps.1.as_array())),
        }
    }
}

/// The disparity, its confidence and validity, the calibration and a warning.
type Found<'py> = (Buffer2<f32>, Buffer2<f32>, Bound<'py, PyArray2<bool>>, Calibration, Option<String>);

/// A chunk has the whole pair's `calibration`.
#[pyfunction]
#[pyo3(signature = (images, *, quality, disparity_range=None, value_range=None, priors=None, calibration=None, progress=None))]
pub(super) fn match_stereo<'py>(
    images: [ImageArrays<'py>; 2],
    quality: Quality,
    disparity_range: Option<(i16, i16)>,
    value_range: Option<(f64, f64)>,
    priors: Option<PriorArrays>,
    calibration: Option<Calibration>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Found<'py>> {
    let (py, [left, right]) = (images[0].py(), images.each_ref().map(ImageArrays::view));
    let mut matcher = Matcher::new(Options { disparity_range, quality, value_range });
    if let Some(calibration) = calibration {
        matcher = matcher.for_chunks(calibration);
    }
    let priors = priors.as_ref().map(PriorArrays::view).unwrap_or_default();
    let found = run_observed(py, progress, |runtime| matcher.compute_with(left, right, &priors, runtime))?;
    let warning = found.warning.map(|warning| warning.to_string());
    Ok((found.disparity, found.confidence, found.valid.into_pyarray(py), found.calibration, warning))
}

/// For chunks: the calibration, a warning, and whether nothing can be valid.
#[pyfunction]
#[pyo3(signature = (thumbnails, *, halvings, shape, surveys, scale, disparity_range))]
pub(super) fn calibrate_stereo(
    py: Python,
    thumbnails: [(PyReadonlyArray2<u8>, Mask); 2],
    halvings: u32,
    shape: [usize; 2],
    surveys: [Py<Survey>; 2],
    scale: Scale,
    disparity_range: Option<(i16, i16)>,
) -> PyResult<(Calibration, Option<String>, bool)> {
    let views = thumbnails
        .each_ref()
        .map(|(pixels, mask)| (pixels.as_array(), mask.as_ref().map(|mask| mask.as_array())));
    let (calibration, diagnosis) = run(py, |runtime| {
        let [left, right] = views.map(|(pixels, mask)| {
            runtime.copy(pixels).map(|pixels| Grey::new(pixels, mask.map(|mask| mask.to_shared())))
        });
        let surveys = surveys.each_ref().map(|survey| &survey.get().0);
        let overview = Overview { shape, surveys, scale, thumbnails: [left?, right?], halvings };
        Matcher::new(Options { disparity_range, ..Options::default() }).calibrate_chunks(overview, runtime)
    })?;
    Ok((calibration, diagnosis.warning.map(|warning| warning.to_string()), diagnosis.is_hopeless))
}

#[pyfunction]
#[pyo3(signature = (disparity, *, left_mask, right_mask))]
pub(super) fn unoccluded<'py>(
    py: Python<'py>,
    disparity: Map,
    left_mask: Mask,
    right_mask: Mask,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let disparity = disparity.as_array();
    let masks = [&left_mask, &right_mask].map(|mask| mask.as_ref().map(|mask| mask.as_array()));
    Ok(run(py, |runtime| stereo::unoccluded(disparity, masks, None, runtime))?.into_pyarray(py))
}

#[pyfunction]
#[pyo3(signature = (images, *, first, count, block, outside, right_mask))]
pub(super) fn block_costs(
    py: Python,
    images: (PyReadonlyArray2<f32>, PyReadonlyArray2<f32>),
    first: Map,
    count: usize,
    block: usize,
    outside: f32,
    right_mask: Mask,
) -> PyResult<Buffer3<f32>> {
    let (images, first) = ((images.0.as_array(), images.1.as_array()), first.as_array());
    let options = BlockCost { block, outside, right_mask: right_mask.as_ref().map(|mask| mask.as_array()) };
    run(py, |runtime| image::block_costs(images, (first, count), options, runtime))
}
