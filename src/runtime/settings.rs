//! The process-wide defaults of a [`Runtime`](super::Runtime), and the environment variables behind them.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::SimdLevel;
use crate::error::{Result, ensure};

const MAX_THREADS: usize = 1024;
/// Zero until it is set or first read.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The default thread count: as last set, or `LABELFIELD_NUM_THREADS`, or the cores that the process may use.
pub fn num_threads() -> Result<usize> {
    if THREADS.load(Relaxed) == 0 {
        let count = match variable("LABELFIELD_NUM_THREADS") {
            Some(text) => {
                let count = text.parse().unwrap_or(0);
                ensure!(
                    (1..=MAX_THREADS).contains(&count),
                    "LABELFIELD_NUM_THREADS",
                    "is {text:?}; expected a whole number from 1 to {MAX_THREADS}"
                );
                count
            }
            None => std::thread::available_parallelism().map_or(1, NonZero::get),
        };
        // A count that another thread has set meanwhile wins.
        let _ = THREADS.compare_exchange(0, count, Relaxed, Relaxed);
    }
    Ok(THREADS.load(Relaxed))
}

/// Sets the default thread count, which includes the calling thread.
pub fn set_num_threads(count: usize) -> Result<()> {
    ensure!((1..=MAX_THREADS).contains(&count), "count", "is {count}; expected 1 to {MAX_THREADS} threads");
    THREADS.store(count, Relaxed);
    Ok(())
}

/// The widest instruction set of this machine that `LABELFIELD_SIMD` allows.
pub fn simd_level() -> Result<SimdLevel> {
    static LEVEL: OnceBox<SimdLevel> = OnceBox::new();
    let choose = || SimdLevel::at_most(variable("LABELFIELD_SIMD").as_deref().unwrap_or("avx512"));
    LEVEL.get_or_try_init(|| choose().map(Box::new)).copied()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}
