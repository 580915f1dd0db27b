//! The steps of the stereo recipes.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2};
use pyo3::prelude::*;

use super::convert::run;
use super::smoothness::Smoothness;
use crate::image::{self, BlockCost, CandidateCosts, CellCosts, Frame, Pair, PixelCosts, Sight, disparity};
use crate::runtime::{Buffer2, Buffer3};

type Bytes<'py> = PyReadonlyArray2<'py, u8>;
type Mask<'py> = Option<PyReadonlyArray2<'py, bool>>;
type Map<'py> = PyReadonlyArray2<'py, i16>;

/// The left and right images, each with its mask.
#[derive(FromPyObject)]
pub(super) struct PairArrays<'py>((Bytes<'py>, Mask<'py>), (Bytes<'py>, Mask<'py>));

impl PairArrays<'_> {
    fn view(&self) -> crate::Result<Pair<'_>> {
        let [left, right] = [&self.0, &self.1]
            .map(|(image, mask)| Frame::new(image.as_array(), mask.as_ref().map(|mask| mask.as_array())));
        Pair::new(left?, right?)
    }
}

#[pyfunction]
pub(super) fn match_cells(
    py: Python,
    pair: PairArrays,
    disparity_range: (i16, i16),
    smoothness: Smoothness,
) -> PyResult<(Buffer2<i16>, Buffer2<u8>)> {
    let (pair, (low, high)) = (pair.view()?, disparity_range);
    let costs = CellCosts::new(&pair, low, (low..=high).len());
    let beliefs = smoothness.solve(py, &costs, &costs.labels())?;
    Ok((beliefs.labels, beliefs.lowest))
}

#[pyfunction]
pub(super) fn match_candidates(
    py: Python,
    pair: PairArrays,
    candidates: PyReadonlyArray3<i16>,
    smoothness: Smoothness,
) -> PyResult<Buffer2<i16>> {
    let pair = pair.view()?;
    let costs = CandidateCosts::new(&pair, candidates.as_array())?;
    Ok(smoothness.solve(py, &costs, &costs.labels())?.labels)
}

#[pyfunction]
pub(super) fn match_pixels(
    py: Python,
    pair: PairArrays,
    colours: [PyReadonlyArray3<u8>; 2],
    disparity_range: (i16, i16),
    sight: Option<(Map, Map)>,
    smoothness: Smoothness,
) -> PyResult<Buffer2<i16>> {
    let (pair, (low, high)) = (pair.view()?, disparity_range);
    let mut costs =
        PixelCosts::new(&pair, [colours[0].as_array(), colours[1].as_array()], low, (low..=high).len())?;
    if let Some((left, right)) = &sight {
        costs = costs.with_sight(Sight { left: left.as_array(), right: right.as_array() })?;
    }
    Ok(smoothness.solve(py, &costs, &costs.labels())?.labels)
}

#[pyfunction]
pub(super) fn confirm(py: Python, left: Map, right: Map) -> PyResult<Buffer2<i16>> {
    let (left, right) = (left.as_array(), right.as_array());
    run(py, |runtime| disparity::confirm(left, right, runtime))
}

#[pyfunction]
pub(super) fn drop_collisions(
    py: Python,
    pair: PairArrays,
    cells: Map,
    belief: Bytes,
    worst: u8,
) -> PyResult<Buffer2<i16>> {
    let (pair, cells) = (pair.view()?, (cells.as_array(), belief.as_array()));
    run(py, |runtime| disparity::drop_collisions(&pair, cells, worst, runtime))
}

#[pyfunction]
pub(super) fn despeckle(py: Python, disparity: Map, support: u8) -> PyResult<Buffer2<i16>> {
    let disparity = disparity.as_array();
    run(py, |runtime| disparity::despeckle(disparity, support, runtime))
}

#[pyfunction]
pub(super) fn fill(py: Python, disparity: Map, fallback: i16) -> PyResult<Buffer2<i16>> {
    let disparity = disparity.as_array();
    run(py, |runtime| disparity::fill(disparity, fallback, runtime))
}

#[pyfunction]
pub(super) fn median(py: Python, disparity: Map) -> PyResult<Buffer2<i16>> {
    let disparity = disparity.as_array();
    run(py, |runtime| disparity::median(disparity, runtime))
}

#[pyfunction]
pub(super) fn guided_median(
    py: Python,
    disparity: Map,
    colours: PyReadonlyArray3<u8>,
) -> PyResult<Buffer2<i16>> {
    let (disparity, colours) = (disparity.as_array(), colours.as_array());
    run(py, |runtime| disparity::guided_median(disparity, colours, runtime))
}

#[pyfunction]
pub(super) fn candidates(
    py: Python,
    coarse: Map,
    scale: u8,
    disparity_range: (i16, i16),
) -> PyResult<Buffer3<i16>> {
    let coarse = coarse.as_array();
    run(py, |runtime| disparity::candidates(coarse, scale, disparity_range, runtime))
}

#[pyfunction]
pub(super) fn subpixel(
    py: Python,
    pair: PairArrays,
    disparity: Map,
    disparity_range: (i16, i16),
) -> PyResult<Buffer2<f32>> {
    let (pair, disparity) = (pair.view()?, disparity.as_array());
    run(py, |runtime| disparity::subpixel(&pair, disparity, disparity_range, runtime))
}

#[pyfunction]
pub(super) fn extend_margins(py: Python, mut disparity: PyReadwriteArray2<f32>, disparity_range: (f32, f32)) {
    let disparity = disparity.as_array_mut();
    py.detach(|| disparity::extend_margins(disparity, disparity_range));
}

#[pyfunction]
pub(super) fn validate<'py>(
    py: Python<'py>,
    pair: PairArrays,
    disparity: Map,
    cells: Map,
    halvings: u32,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let (pair, disparity, cells) = (pair.view()?, disparity.as_array(), cells.as_array());
    Ok(run(py, |runtime| disparity::validate(&pair, disparity, (cells, halvings), runtime))?.into_pyarray(py))
}

#[pyfunction]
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

type Matched<'py> = (Buffer2<f32>, Bound<'py, PyArray2<bool>>, (i16, i16), Option<String>);

#[pyfunction]
pub(super) fn match_stereo<'py>(
    py: Python<'py>,
    pair: PairArrays,
    colours: Option<[PyReadonlyArray3<u8>; 2]>,
    disparity_range: Option<(i16, i16)>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Matched<'py>> {
    let pair =
        [&pair.0, &pair.1].map(|(image, mask)| (image.as_array(), mask.as_ref().map(|mask| mask.as_array())));
    let colours = colours.as_ref().map(|views| views.each_ref().map(|view| view.as_array()));
    let (disparity, valid, range, warning) = super::convert::run_observed(py, progress, |runtime| {
        let [left, right] = pair.map(|(image, mask)| {
            runtime
                .map(image, |pixel| pixel)
                .map(|pixels| image::Grey::new(pixels, mask.map(|mask| mask.to_shared())))
        });
        let colours = match colours {
            Some([left, right]) => {
                Some([runtime.map(left, |value| value)?, runtime.map(right, |value| value)?])
            }
            None => None,
        };
        crate::stereo::compute(&[left?, right?], colours, disparity_range, runtime)
    })?;
    Ok((disparity, valid.into_pyarray(py), range, warning.map(|warning| warning.to_string())))
}
