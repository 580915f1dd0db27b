//! Timing each task, from which `benches/scaling.py` predicts the speed-up on more cores than a machine has.

use std::cell::RefCell;
use std::time::Instant;

use crate::Result;

thread_local! {
    /// The seconds of each task of each kernel so far, if this thread is tracing.
    static KERNELS: RefCell<Option<Vec<Vec<f64>>>> = const { RefCell::new(None) };
}

/// Runs `job` with all its tasks on this thread, and returns how long they took, kernel by kernel.
#[cfg(feature = "python")]
pub(crate) fn trace(job: impl FnOnce()) -> Vec<Vec<f64>> {
    KERNELS.set(Some(Vec::new()));
    job();
    KERNELS.take().unwrap_or_default()
}

pub(super) fn is_tracing() -> bool {
    KERNELS.with_borrow(Option::is_some)
}

/// Runs a kernel's tasks by calling `next` until it has none.
pub(super) fn kernel(next: &mut dyn FnMut() -> Option<Result<()>>) -> Result<()> {
    let (mut seconds, mut start) = (Vec::new(), Instant::now());
    let outer = KERNELS.with_borrow(|kernels| kernels.as_ref().map_or(0, Vec::len));
    while let Some(outcome) = next() {
        outcome?;
        let before = std::mem::replace(&mut start, Instant::now());
        seconds.push((start - before).as_secs_f64());
    }
    KERNELS.with_borrow_mut(|kernels| {
        if let Some(kernels) = kernels {
            // The kernels inside a task are part of its time.
            kernels.truncate(outer);
            kernels.push(seconds);
        }
    });
    Ok(())
}
