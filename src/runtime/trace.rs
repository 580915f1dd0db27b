//! Timing each task, from which `benches/scaling.py` predicts the speed-up on more cores than a machine has.

use std::cell::RefCell;
use std::panic::Location;
use std::time::Instant;

use crate::Result;

/// Where in the source a kernel is, the serial seconds before it, and those of each of its tasks.
type Kernel = (String, f64, Vec<f64>);

thread_local! {
    /// If this thread is tracing: the kernels so far, and when the last one ended.
    static TRACE: RefCell<Option<(Vec<Kernel>, Instant)>> = const { RefCell::new(None) };
}

/// Runs `job` with all its tasks on this thread, and returns its kernels.
#[cfg(feature = "python")]
pub(crate) fn trace(job: impl FnOnce()) -> Vec<Kernel> {
    TRACE.set(Some((Vec::new(), Instant::now())));
    job();
    TRACE.take().map(|trace| trace.0).unwrap_or_default()
}

pub(super) fn is_tracing() -> bool {
    TRACE.with_borrow(Option::is_some)
}

/// Runs a kernel's tasks by calling `next` until it has none.
#[track_caller]
pub(super) fn kernel(next: &mut dyn FnMut() -> Option<Result<()>>) -> Result<()> {
    let (mut seconds, mut start) = (Vec::new(), Instant::now());
    let (outer, serial) = TRACE.with_borrow(|trace| {
        trace.as_ref().map_or((0, 0.0), |(kernels, end)| (kernels.len(), (start - *end).as_secs_f64()))
    });
    while let Some(outcome) = next() {
        outcome?;
        let before = std::mem::replace(&mut start, Instant::now());
        seconds.push((start - before).as_secs_f64());
    }
    let place = Location::caller();
    TRACE.with_borrow_mut(|trace| {
        if let Some((kernels, end)) = trace {
            // The kernels inside a task are part of its time.
            kernels.truncate(outer);
            kernels.push((format!("{}:{}", place.file(), place.line()), serial, seconds));
            *end = Instant::now();
        }
    });
    Ok(())
}
