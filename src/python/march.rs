//! Fast marching.

use ndarray::IxDyn;
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use super::convert::{for_any, run};
use crate::march::{self, Options, Order};
use crate::runtime::Buffer;

#[derive(FromPyObject)]
pub(super) enum Speed<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

#[pyfunction]
pub(super) fn fast_marching(
    py: Python,
    seeds: PyReadonlyArrayDyn<i32>,
    speed: Speed,
    mask: Option<PyReadonlyArrayDyn<bool>>,
    spacing: Vec<f64>,
    order: u8,
    max_time: f64,
) -> PyResult<(Buffer<i32, IxDyn>, Buffer<f64, IxDyn>)> {
    let (seeds, mask) = (seeds.as_array(), mask.as_ref().map(|mask| mask.as_array()));
    let options =
        Options { spacing, order: if order == 1 { Order::First } else { Order::Second }, max_time, mask };
    let arrival = for_any!(speed, Speed[F32, F64], speed => run(py, |runtime| march::fast_marching(seeds, speed, &options, runtime)))?;
    Ok((arrival.labels, arrival.time))
}
