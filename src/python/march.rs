//! Fast marching.

use ndarray::IxDyn;
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use super::convert::{Typed, for_any, run};
use crate::march::{self, Options, Order};
use crate::runtime::Buffer;

#[derive(FromPyObject)]
pub(super) enum Speed<'py> {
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

#[pyfunction]
pub(super) fn fast_marching(
    py: Python,
    seeds: Seeds,
    speed: Speed,
    mask: Option<PyReadonlyArrayDyn<bool>>,
    spacing: Vec<f64>,
    order: u8,
    max_time: f64,
) -> PyResult<(Buffer<i32, IxDyn>, Buffer<f64, IxDyn>)> {
    let mask = mask.as_ref().map(|mask| mask.as_array());
    let options =
        Options { spacing, order: if order == 1 { Order::First } else { Order::Second }, max_time, mask };
    let arrival = for_any!(seeds, Seeds[U8, I32, I64], seeds => for_any!(speed, Speed[F32, F64], speed => {
        run(py, |runtime| march::fast_marching(seeds, speed, &options, runtime))
    }))?;
    Ok((arrival.labels, arrival.time))
}
