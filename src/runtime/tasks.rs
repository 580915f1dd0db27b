//! Sharing work between threads. All of the crate's parallelism goes through here.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use ndarray::{Dimension, IntoDimension};

use super::process::{Process, lock};
use super::{Buffer, POLL_INTERVAL, Runtime};
use crate::Result;

/// Elements in a task of a row-by-row kernel: 10 to 50 µs of work, and small enough for the L2 cache.
const GRAIN: usize = 1 << 14;
/// Rows in such a task at least, so that the margin that a stencil reads around it stays cheap.
const MIN_ROWS: usize = 16;
/// How long the caller spins for its helpers before it sleeps. Waking takes as long as a small kernel.
const SPIN: Duration = Duration::from_micros(500);

impl Runtime<'_> {
    /// Runs `work` on every task, in any order, and stops early at an error.
    ///
    /// The caller works too: it starts at once while the helpers wake, and it is there to see an interrupt.
    pub(crate) fn for_each<T>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let helpers = self.threads.min(tasks.len()).saturating_sub(1);
        let (queue, failure) = (Mutex::new(Some(tasks)), Mutex::new(None));
        let next = || lock(&queue).as_mut()?.next();
        self.run_together(helpers, &|| {
            while let Some(task) = next() {
                if let Err(error) = self.checkpoint().and_then(|()| work(task)) {
                    *lock(&queue) = None;
                    lock(&failure).get_or_insert(error);
                }
            }
        })?;
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Builds an array whose first axis is rows: `fill` gets a range of them and must write all their elements.
    pub(crate) fn build_rows<T: Pod + Send, D: Dimension>(
        &self,
        shape: impl IntoDimension<Dim = D>,
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Buffer<T, D>> {
        let shape = shape.into_dimension();
        let mut array = Buffer::new(shape.clone())?;
        if shape.size() > 0 {
            let row_length = shape.size() / shape[0];
            let rows = Self::rows_per_task(row_length);
            self.for_each(
                array.as_mut_slice().chunks_mut(rows * row_length).enumerate(),
                |(index, chunk)| fill(index * rows..index * rows + chunk.len() / row_length, chunk),
            )?;
        }
        Ok(array)
    }

    pub(crate) fn rows_per_task(row_length: usize) -> usize {
        GRAIN.div_ceil(row_length.max(1)).max(MIN_ROWS)
    }

    fn run_together(&self, helpers: usize, job: &(dyn Fn() + Sync)) -> Result<()> {
        if helpers == 0 {
            job();
        } else if rayon::current_thread_index().is_some() {
            rayon::in_place_scope(|scope| {
                (0..helpers).for_each(|_| scope.spawn(|_| job()));
                job();
            });
        } else {
            Process::current().helpers(self.threads - 1)?.in_place_scope(|scope| {
                let (working, finished) = mpsc::channel();
                for working in std::iter::repeat_n::<Sender<()>>(working, helpers) {
                    scope.spawn(move |_| {
                        job();
                        drop(working);
                    });
                }
                job();
                self.wait(&finished);
            });
        }
        Ok(())
    }

    /// Waits until every sender is dropped, and keeps asking the interrupt on the helpers' behalf.
    fn wait(&self, finished: &Receiver<()>) {
        let start = Instant::now();
        while finished.try_recv() == Err(TryRecvError::Empty) && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let _ = self.checkpoint();
        }
    }
}
