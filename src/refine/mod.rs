//! The kernels of cleaning up a classifier's output. The recipe that tunes and joins them is in Python.

mod bands;
mod borders;
mod colour_models;
mod costs;
mod part;
mod persistency;
mod probabilities;
mod profile;
#[cfg(test)]
mod tests;

use ndarray::ArrayViewD;

pub use borders::{Borders, SURE, survey_borders};
pub use colour_models::{Snap, TALLEST_BAND};
pub use costs::class_costs;
pub use persistency::settle;
pub use probabilities::{Decisions, decide};
pub use profile::{Profile, REACH, contrast_profile};

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Grid;

/// How many channels `colours` has after the grid's axes.
fn channels_on(grid: &Grid, colours: &ArrayViewD<u8>) -> Result<usize> {
    let channels = colours.shape().last().copied().unwrap_or(0);
    ensure_not_empty("image", colours.shape())?;
    ensure_shape("image", colours.shape(), &[grid.shape(), &[channels]].concat())?;
    Ok(channels)
}
