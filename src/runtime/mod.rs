//! What every job shares: the instruction set, threads, cancellation and recycled memory.

mod limits;
mod memory;
mod process;
mod settings;
mod simd;
mod spare;
mod tasks;
mod trace;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub use memory::{Buffer, Buffer2, Buffer3, release_memory, require_memory};
pub use settings::{num_threads, set_num_threads, simd_level};
pub use simd::SimdLevel;
pub(crate) use simd::{Token, dispatch};
#[cfg(feature = "python")]
pub(crate) use trace::trace;

use crate::{Error, Result};

/// How often the interrupt is asked. Python's has to take the GIL.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Kernels check often, and asking for the current thread takes two atomic steps.
    static THREAD: ThreadId = thread::current().id();
}

/// How a call runs: its instruction set, its threads and what may stop it. None of them changes a result.
///
/// Work runs on the calling thread and on the crate's own pool, which survives `fork`. A call from inside a
/// rayon pool uses that pool instead.
///
/// ```
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// let stop = AtomicBool::new(false);
/// let runtime = labelfield::Runtime::new()?.with_threads(4).with_interrupt(|| stop.load(Ordering::Relaxed));
/// assert_eq!(runtime.threads(), 4);
/// # Ok::<(), labelfield::Error>(())
/// ```
pub struct Runtime<'a> {
    simd: SimdLevel,
    threads: usize,
    interrupt: Option<Interrupt<'a>>,
    observer: Option<Box<dyn Fn(usize, usize) + Sync + 'a>>,
}

/// Counts a job's steps for the runtime's observer.
pub(crate) struct Progress<'a> {
    runtime: &'a Runtime<'a>,
    done: usize,
    total: usize,
}

impl Progress<'_> {
    pub fn advance(&mut self) -> Result<()> {
        self.done += 1;
        if let Some(observer) = &self.runtime.observer {
            observer(self.done, self.total);
        }
        self.runtime.checkpoint()
    }
}

struct Interrupt<'a> {
    requested: Box<dyn Fn() -> bool + Sync + 'a>,
    /// Python delivers signals to one thread only, so that thread asks and the others read `seen`.
    asker: ThreadId,
    start: Instant,
    /// In microseconds from the start. Only the asker uses it.
    last_asked: AtomicU64,
    seen: AtomicBool,
}

impl<'a> Runtime<'a> {
    /// A runtime with the defaults, [`simd_level`] and [`num_threads`], or with the threads of the rayon pool
    /// that it is made in. Fails if an environment variable is malformed.
    pub fn new() -> Result<Self> {
        let in_pool = rayon::current_thread_index().is_some();
        let threads = if in_pool { rayon::current_num_threads() } else { num_threads()? };
        Ok(Self { simd: simd_level()?, threads, interrupt: None, observer: None })
    }

    /// Uses this instruction set.
    pub fn with_simd(self, simd: SimdLevel) -> Self {
        Self { simd, ..self }
    }

    /// Uses at most this many threads, the calling one included.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Ends calls with [`Error::Cancelled`] once `requested` has returned true.
    ///
    /// It is asked every 50 ms, only on this thread, so make the calls from here too.
    pub fn with_interrupt(self, requested: impl Fn() -> bool + Sync + 'a) -> Self {
        let interrupt = Interrupt {
            requested: Box::new(requested),
            asker: thread::current().id(),
            start: Instant::now(),
            last_asked: AtomicU64::new(0),
            seen: AtomicBool::new(false),
        };
        Self { interrupt: Some(interrupt), ..self }
    }

    /// Calls `observer(done, total)` on the calling thread, after each step of stereo matching or optical flow.
    pub fn with_progress(self, observer: impl Fn(usize, usize) + Sync + 'a) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    pub(crate) fn progress(&self, total: usize) -> Progress<'_> {
        Progress { runtime: self, done: 0, total }
    }

    /// For a step that must not be left half done.
    pub(crate) fn without_interrupt(&self) -> Runtime<'static> {
        Runtime { simd: self.simd, threads: self.threads, interrupt: None, observer: None }
    }

    /// The instruction set in use.
    pub fn simd(&self) -> SimdLevel {
        self.simd
    }

    /// The most threads in use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Fails once the call has been cancelled. Long tasks call this every few milliseconds.
    pub fn checkpoint(&self) -> Result<()> {
        let Some(interrupt) = &self.interrupt else { return Ok(()) };
        if !interrupt.seen.load(Relaxed) && THREAD.with(|&own| own == interrupt.asker) {
            let now = || interrupt.start.elapsed().as_micros() as u64;
            if now() >= interrupt.last_asked.load(Relaxed) + POLL_INTERVAL.as_micros() as u64 {
                interrupt.seen.store((interrupt.requested)(), Relaxed);
                interrupt.last_asked.store(now(), Relaxed);
            }
        }
        if interrupt.seen.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
