//! Grids of pixels, and pixels in vector lanes: cost types, transposed tiles and padded rows.

mod cost;
mod exp;
mod forest;
mod lanes;
mod log;
mod padded;
mod rows;
mod shape;

pub use cost::Cost;
pub(crate) use cost::{Arithmetic, Curve, Labels};
pub(crate) use exp::{exp_minus, logistic};
pub(crate) use forest::Forest;
pub(crate) use lanes::{
    MAX_LANES, fill_tiles, lane_numbers, load, load_or_zero, prefetch, set_bits, shuffle, store, transpose,
    unshuffle,
};
pub(crate) use log::ln;
pub(crate) use padded::{Around, Padded};
pub(crate) use rows::{Rows, fill, flat};
pub(crate) use shape::{Direction, flatten, sampling_step};
pub use shape::{Grid, MAX_PIXELS};

/// The same type as `ArrayView2`, spelt so that a struct holding one can shorten its lifetime.
pub(crate) type View2<'a, T> = ndarray::ArrayBase<ndarray::ViewRepr<&'a T>, ndarray::Ix2, T>;
