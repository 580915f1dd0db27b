//! The kernels of cleaning up a classifier's output. The recipe that tunes and joins them is in Python.

mod borders;
mod costs;
mod probabilities;
#[cfg(test)]
mod tests;

pub use borders::{Borders, REACH, SURE, survey_borders};
pub use costs::{Snap, class_costs};
pub use probabilities::{Decisions, decide};
