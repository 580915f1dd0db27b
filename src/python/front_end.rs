//! Images, their scale and their noise.

use ndarray::{Array2, Array3, s};
use numpy::{
    IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, ToPyArray,
};
use pyo3::prelude::*;

use super::convert::{for_any, run};
use super::image::Pixels;
use crate::image::survey::{self, SAMPLES, Sample};
use crate::image::{self, Image, Scale};
use crate::runtime::{Buffer2, Buffer3};

/// The attributes of a Python `Image`.
#[derive(FromPyObject)]
pub(super) struct ImageArrays<'py> {
    pixels: Pixels<'py>,
    mask: Option<PyReadonlyArray2<'py, bool>>,
    bands: bool,
}

impl<'py> ImageArrays<'py> {
    pub fn py(&self) -> Python<'py> {
        self.pixels.py()
    }

    /// Its mask comes from [`usable_pixels`].
    pub fn view(&self) -> Image<'_> {
        self.unscreened().already_screened()
    }

    fn unscreened(&self) -> Image<'_> {
        let mut image = for_any!(&self.pixels, Pixels[U8, U16, F32, F64], view => Image::from(view));
        if let Some(mask) = &self.mask {
            image = image.with_mask(mask.as_array());
        }
        if self.bands { image.with_bands() } else { image }
    }
}

/// The pixels that are unmasked, finite and not transparent, or None for all.
#[pyfunction]
pub(super) fn usable_pixels<'py>(image: ImageArrays<'py>) -> PyResult<Option<Bound<'py, PyArray2<bool>>>> {
    let (py, image) = (image.py(), image.unscreened());
    let mask = run(py, |runtime| Ok(image.screen("image", runtime)?.mask))?;
    Ok(mask.map(|mask| mask.into_owned().into_pyarray(py)))
}

#[pyclass(frozen, module = "labelfield._core")]
pub(super) struct Survey(pub survey::Survey);

/// What [`survey_part`] gives: the first column, the runs that are not flat and the extremes.
type Part<'py> = (usize, PyReadonlyArray2<'py, f64>, PyReadonlyArray3<'py, f64>);

#[pymethods]
impl Survey {
    #[new]
    fn new(image: ImageArrays) -> PyResult<Self> {
        let (py, image) = (image.py(), image.view());
        run(py, |runtime| survey::Survey::new(&image.screen("image", runtime)?, SAMPLES, runtime)).map(Self)
    }

    /// That of an image whose `parts(step)` are a list of what `survey_part` gives for each.
    #[staticmethod]
    fn of_parts(shape: [usize; 2], parts: &Bound<PyAny>) -> PyResult<Self> {
        survey::Survey::dense_enough(shape, SAMPLES, |step| {
            let parts: Vec<Part> = parts.call1((step,))?.extract()?;
            let curves = parts.first().map_or(1, |part| part.2.as_array().dim().2);
            let mut whole = survey::Survey {
                sample: Sample::default(),
                extremes: survey::no_extremes(shape[1], curves).into(),
            };
            for (column, runs, extremes) in &parts {
                whole.sample.runs.extend(runs.as_array().outer_iter().map(|run| [run[0], run[1], run[2]]));
                let extremes = extremes.as_array();
                for (end, combine) in [f64::min, f64::max].into_iter().enumerate() {
                    let mut columns =
                        whole.extremes.slice_mut(s![end, *column..column + extremes.dim().1, ..]);
                    columns.zip_mut_with(&extremes.slice(s![end, .., ..]), |all, &own| {
                        *all = combine(*all, own)
                    });
                }
            }
            Ok(whole)
        })
        .map(Self)
    }

    /// `(lowest and highest, columns, curves)`, infinite in a masked column.
    #[getter]
    fn extremes<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray3<f64>> {
        self.0.extremes.to_pyarray(py)
    }
}

type Floats<'py, D> = Bound<'py, numpy::PyArray<f64, D>>;

/// `starts` has the flat index of each row's first pixel, in a whole image of this `width`.
#[pyfunction]
#[pyo3(signature = (image, *, step, starts, width))]
pub(super) fn survey_part<'py>(
    image: ImageArrays<'py>,
    step: usize,
    starts: Vec<usize>,
    width: usize,
) -> PyResult<(usize, Floats<'py, ndarray::Ix2>, Floats<'py, ndarray::Ix3>)> {
    let (py, image) = (image.py(), image.view());
    let (sample, extremes): (Sample, Array3<f64>) = run(py, |runtime| {
        let image = image.screen("image", runtime)?;
        Ok((Sample::of_part(&image, step, |row| starts[row], runtime)?, survey::extremes(&image, runtime)?))
    })?;
    Ok((starts[0] % width, Array2::from(sample.runs).into_pyarray(py), extremes.into_pyarray(py)))
}

#[pyfunction]
#[pyo3(signature = (surveys, *, value_range=None))]
pub(super) fn fit_scale(
    py: Python,
    surveys: Vec<Py<Survey>>,
    value_range: Option<(f64, f64)>,
) -> PyResult<Scale> {
    run(py, |_| Scale::fit(&surveys.iter().map(|survey| &survey.get().0).collect::<Vec<_>>(), value_range))
}

#[pyfunction]
pub(super) fn intensity(image: ImageArrays, scale: Scale) -> PyResult<Buffer2<u8>> {
    let (py, image) = (image.py(), image.view());
    run(py, |runtime| image::intensity(image, scale, runtime))
}

#[pyfunction]
#[pyo3(signature = (image, scale, *, fill))]
pub(super) fn colour_bytes(image: ImageArrays, scale: Scale, fill: bool) -> PyResult<Buffer3<u8>> {
    let (py, image) = (image.py(), image.view());
    run(py, |runtime| {
        let image = image.screen("image", runtime)?;
        if fill { image.filled_colour_bytes(&scale, runtime) } else { image.colour_bytes(&scale, runtime) }
    })
}

#[pyfunction]
pub(super) fn noise_deviation(differences: PyReadonlyArray1<f32>) -> f64 {
    image::noise_deviation(differences.as_array().iter().map(|&difference| difference.into()))
}

#[pyfunction]
pub(super) fn sampling_step(least: usize, width: usize) -> usize {
    crate::grid::sampling_step(least, width)
}
