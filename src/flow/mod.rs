//! Optical flow: with flow `(u, v)`, `first[y, x]` matches `second[y + v, x + u]`.

mod coarse_to_fine;
mod tuning;

use crate::image::flow::visible;
use crate::runtime::{Buffer2, Buffer3};
use crate::{Result, Runtime};
use coarse_to_fine::{BLOCK_LEVELS, State, count_levels, descend, pyramid};

/// The flow between two grey frames, and 1 where it is valid. `start` is that of the coarsest level.
pub(crate) fn compute(
    frames: [Buffer2<f32>; 2],
    start: Buffer3<f32>,
    (gains, noise): ([f64; 2], f64),
    (is_accurate, is_masked): (bool, bool),
    runtime: &Runtime,
) -> Result<(Buffer3<f32>, Buffer2<u8>)> {
    let effort = if is_accurate { &tuning::ACCURATE } else { &tuning::FAST };
    let count = count_levels(frames[0].view().dim().into());
    let levels = pyramid(frames, count, is_masked, runtime)?;
    let mut state = State { flow: start, vectors: None, gains, noise };
    let good = descend((&levels, 0), &mut state, effort, &mut runtime.progress(count), runtime)?;
    let shift = BLOCK_LEVELS + effort.finest_search.min(count - 1);
    let valid = visible(state.flow.view(), good.view(), shift as u8, runtime)?;
    Ok((state.flow, valid))
}
