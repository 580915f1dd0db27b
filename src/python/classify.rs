//! Multiscale features and ferns.

use ndarray::{Array2, Array3, Ix4};
use numpy::{
    IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4,
};
use pyo3::prelude::*;

use super::convert::run;
use crate::classify::{self, DEPTH, Ferns, LEAVES};
use crate::error::ensure_shape;
use crate::runtime::{Buffer, Buffer2};

#[pyclass(frozen, module = "labelfield._core")]
pub(super) struct Multiscale(classify::Multiscale);

#[pymethods]
impl Multiscale {
    #[new]
    #[pyo3(signature = (image, *, spacing, levels))]
    fn new(image: PyReadonlyArray4<f32>, spacing: [f32; 3], levels: usize) -> PyResult<Self> {
        let (py, image) = (image.py(), image.as_array());
        run(py, |runtime| classify::Multiscale::new(image, spacing, levels, runtime)).map(Self)
    }

    #[getter]
    fn levels(&self) -> Vec<usize> {
        self.0.kinds().iter().map(|kind| kind.level).collect()
    }

    #[getter]
    fn is_texture(&self) -> Vec<bool> {
        self.0.kinds().iter().map(|kind| kind.is_texture).collect()
    }

    fn sample(&self, places: PyReadonlyArray1<isize>) -> PyResult<Buffer2<u8>> {
        let (py, places) =
            (places.py(), places.as_array().iter().map(|&place| place as usize).collect::<Vec<_>>());
        run(py, |runtime| self.0.sample(&places, runtime))
    }

    fn costs(&self, py: Python, ferns: FernArrays, part: [(usize, usize); 3]) -> PyResult<Buffer<f32, Ix4>> {
        let ferns = ferns.ferns()?;
        run(py, |runtime| ferns.costs_within(&self.0, part.map(|(start, end)| start..end), runtime))
    }
}

/// The attributes of a Python `Ferns`.
#[derive(FromPyObject)]
pub(super) struct FernArrays<'py> {
    features: PyReadonlyArray2<'py, u16>,
    thresholds: PyReadonlyArray2<'py, u8>,
    leaves: PyReadonlyArray3<'py, u8>,
    base: PyReadonlyArray2<'py, f32>,
}

impl FernArrays<'_> {
    fn ferns(&self) -> crate::Result<Ferns> {
        let (features, thresholds, leaves) =
            (self.features.as_array(), self.thresholds.as_array(), self.leaves.as_array());
        let (others, count, _) = leaves.dim();
        ensure_shape("features", features.shape(), &[count, DEPTH])?;
        ensure_shape("thresholds", thresholds.shape(), &[count, DEPTH])?;
        ensure_shape("leaves", leaves.shape(), &[others, count, LEAVES])?;
        let question = |at: [usize; 2]| (features[at].into(), thresholds[at]);
        let of_class =
            |class| (0..count).map(|fern| std::array::from_fn(|leaf| leaves[[class, fern, leaf]])).collect();
        Ok(Ferns {
            questions: (0..count).map(|fern| std::array::from_fn(|depth| question([fern, depth]))).collect(),
            leaves: (0..others).map(of_class).collect(),
            base: self.base.as_array().to_owned(),
        })
    }
}

type Fitted<'py> = (Bound<'py, PyArray2<u16>>, Bound<'py, PyArray2<u8>>, Bound<'py, PyArray3<u8>>);

/// The features, thresholds and leaves.
#[pyfunction]
#[pyo3(signature = (samples, classes, *, odds, count))]
pub(super) fn fit_ferns<'py>(
    samples: PyReadonlyArray2<'py, u8>,
    classes: PyReadonlyArray1<i32>,
    odds: Vec<f32>,
    count: usize,
) -> PyResult<Fitted<'py>> {
    let (py, samples, classes) = (samples.py(), samples.as_array(), classes.as_array().to_vec());
    let Ferns { questions, leaves, .. } =
        run(py, |runtime| Ferns::fit(samples, &classes, &odds, count, runtime))?;
    let shape = (questions.len(), DEPTH);
    Ok((
        Array2::from_shape_fn(shape, |(fern, depth)| questions[fern][depth].0 as u16).into_pyarray(py),
        Array2::from_shape_fn(shape, |(fern, depth)| questions[fern][depth].1).into_pyarray(py),
        Array3::from_shape_fn((leaves.len(), shape.0, LEAVES), |(class, fern, leaf)| {
            leaves[class][fern][leaf]
        })
        .into_pyarray(py),
    ))
}

#[pyfunction]
pub(super) fn fern_costs(ferns: FernArrays, samples: PyReadonlyArray2<u8>) -> PyResult<Buffer2<f32>> {
    let (py, samples, ferns) = (samples.py(), samples.as_array(), ferns.ferns()?);
    run(py, |runtime| ferns.costs_of_samples(samples, runtime))
}

#[pyfunction]
pub(super) fn halving(spacing: [f32; 3]) -> [usize; 3] {
    classify::halving(spacing)
}
