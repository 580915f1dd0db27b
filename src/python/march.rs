//! Fast marching, its paths, and signed distances.

use ndarray::IxDyn;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::convert::{Typed, for_any, run};
use crate::march::{self, Options, Order};
use crate::runtime::Buffer;

#[derive(FromPyObject)]
pub(super) enum Reals<'py> {
    F32(Typed<'py, f32>),
    F64(Typed<'py, f64>),
}

/// Several types, since a copy would add an eighth to the memory.
#[derive(FromPyObject)]
pub(super) enum Seeds<'py> {
    U8(Typed<'py, u8>),
    I32(Typed<'py, i32>),
    I64(Typed<'py, i64>),
}

#[derive(FromPyObject)]
pub(super) enum Sources<'py> {
    Seeds(Seeds<'py>),
    /// With the grid's shape.
    Points(Typed<'py, f64, ndarray::Ix2>, Vec<usize>),
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python's")]
pub(super) fn fast_marching(
    py: Python,
    sources: Sources,
    speed: Reals,
    mask: Option<PyReadonlyArrayDyn<bool>>,
    spacing: Vec<f64>,
    order: u8,
    connectivity: usize,
    max_time: f64,
) -> PyResult<(Buffer<i32, IxDyn>, Buffer<f64, IxDyn>)> {
    let mask = mask.as_ref().map(|mask| mask.as_array());
    let order = if order == 1 { Order::First } else { Order::Second };
    let options = Options { spacing, order, connectivity, max_time, mask };
    let arrival = for_any!(speed, Reals[F32, F64], speed => match sources {
        Sources::Seeds(seeds) => for_any!(seeds, Seeds[U8, I32, I64], seeds => {
            run(py, |runtime| march::fast_marching(seeds, speed, &options, runtime))
        }),
        Sources::Points(points, shape) => {
            let points = points.as_array();
            run(py, |runtime| march::fast_marching_from_points(points, &shape, speed, &options, runtime))
        }
    })?;
    Ok((arrival.labels, arrival.time))
}

#[pyfunction]
pub(super) fn marching_path<'py>(
    py: Python<'py>,
    labels: PyReadonlyArrayDyn<i32>,
    time: PyReadonlyArrayDyn<f64>,
    end: Vec<f64>,
    points: Option<PyReadonlyArray2<f64>>,
    spacing: Vec<f64>,
    connectivity: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (labels, time, points) =
        (labels.as_array(), time.as_array(), points.as_ref().map(|points| points.as_array()));
    let options = Options { spacing, connectivity, ..Options::default() };
    Ok(run(py, |runtime| march::path(labels, time, &end, points, &options, runtime))?.into_pyarray(py))
}

#[pyfunction]
pub(super) fn signed_distance(
    py: Python,
    phi: Reals,
    spacing: Vec<f64>,
    max_distance: f64,
) -> PyResult<Buffer<f64, IxDyn>> {
    for_any!(phi, Reals[F32, F64], phi => run(py, |runtime| march::signed_distance(phi, &spacing, max_distance, runtime)))
}
