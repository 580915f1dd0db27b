//! Sharing work between threads. All of the crate's parallelism goes through here.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use crossbeam_utils::CachePadded;
use ndarray::{Array2, ArrayView, Dimension, IntoDimension, IxDyn};
use rayon::Scope;

use super::process::{Process, lock};
use super::{Buffer, POLL_INTERVAL, Runtime, dispatch, trace};
use crate::Result;
use crate::grid::flat;

/// Elements in a task of a row-by-row kernel: 10 to 50 µs of work, and small enough for the L2 cache.
const GRAIN: usize = 1 << 14;
/// Elements in a task that only clears or converts them.
const COPY_GRAIN: usize = 1 << 17;
/// Rows in a row-by-row task at least, so that the margin that a stencil reads around it stays cheap.
const MIN_ROWS: usize = 16;
/// How long the caller spins for its helpers before it sleeps. Waking takes as long as a small kernel.
const SPIN: Duration = Duration::from_micros(500);
/// How long a helper looks for the next kernel before rayon may put it to sleep.
const LINGER: Duration = Duration::from_micros(100);
/// How long a finished helper takes to leave its scope. A caller that got there first would go to sleep.
const LEAVING: Duration = Duration::from_micros(1);

impl Runtime<'_> {
    /// Runs `work` on every task, in any order, and stops early with the error of the first that fails.
    ///
    /// The caller works too: it starts at once while the helpers wake, and it is there to see an interrupt. Each
    /// thread has its own queue of the tasks, so that from kernel to kernel the same rows stay in its cache, and
    /// then steals from the far ends of the others'.
    #[track_caller]
    pub(crate) fn for_each<T: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let (count, mut tasks) = (tasks.len(), tasks.enumerate());
        let (threads, work) = (self.threads.min(count), |task| self.checkpoint().and_then(|()| work(task)));
        // One call, so that the work is compiled once.
        let work: &(dyn Fn(T) -> Result<()> + Sync) = &work;
        if threads <= 1 {
            return tasks.try_for_each(|(_, task)| work(task));
        }
        if trace::is_tracing() {
            return trace::kernel(&mut || tasks.next().map(|(_, task)| work(task)));
        }
        let stretch = |thread: usize| tasks.by_ref().take((count + threads - 1 - thread) / threads).collect();
        let queues: Vec<CachePadded<Mutex<VecDeque<_>>>> =
            (0..threads).map(stretch).map(|queue| Mutex::new(queue).into()).collect();
        let (first_failed, failure) = (AtomicUsize::new(count), Mutex::new(None));
        self.run_together(threads, &|thread| {
            for owner in (thread..threads).chain(0..thread) {
                let next = || {
                    if owner == thread {
                        lock(&queues[owner]).pop_front()
                    } else {
                        lock(&queues[owner]).pop_back()
                    }
                };
                for (index, task) in
                    std::iter::from_fn(next).filter(|&(index, _)| index < first_failed.load(Relaxed))
                {
                    let Err(error) = work(task) else { continue };
                    let mut failure = lock(&failure);
                    if index < first_failed.fetch_min(index, Relaxed) {
                        *failure = Some(error);
                    }
                }
            }
        })?;
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Builds an array whose first axis is rows: `fill` gets a range of them and must write all their elements.
    #[track_caller]
    pub(crate) fn build_rows<T: Pod + Send, D: Dimension>(
        &self,
        shape: impl IntoDimension<Dim = D>,
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Buffer<T, D>> {
        self.build_rows_by(shape, Self::rows_per_task, fill)
    }

    /// The same, given how many rows of some length a task has.
    #[track_caller]
    pub(crate) fn build_rows_by<T: Pod + Send, D: Dimension>(
        &self,
        shape: impl IntoDimension<Dim = D>,
        rows_per_task: fn(usize) -> usize,
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Buffer<T, D>> {
        let shape = shape.into_dimension();
        let mut array = Buffer::new(shape.clone())?;
        if shape.size() > 0 {
            let row_length = shape.size() / shape[0];
            let rows = rows_per_task(row_length);
            self.for_each(
                array.as_mut_slice().chunks_mut(rows * row_length).enumerate(),
                |(index, chunk)| fill(index * rows..index * rows + chunk.len() / row_length, chunk),
            )?;
        }
        Ok(array)
    }

    /// As [`Self::build_rows`], for an image of flags, which recycled memory cannot hold.
    #[track_caller]
    pub(crate) fn build_flags(
        &self,
        [height, width]: [usize; 2],
        fill: impl Fn(Range<usize>, &mut [bool]) -> Result<()> + Sync,
    ) -> Result<Array2<bool>> {
        let (mut flags, rows) = (vec![false; height * width], Self::rows_per_task(width));
        self.for_each(flags.chunks_mut(rows * width).enumerate(), |(index, chunk)| {
            fill(index * rows..index * rows + chunk.len() / width, chunk)
        })?;
        Ok(Array2::from_shape_vec((height, width), flags).expect("the vector has the shape's size"))
    }

    #[track_caller]
    pub(crate) fn copy<T: Pod + Send + Sync, D: Dimension>(
        &self,
        array: ArrayView<T, D>,
    ) -> Result<Buffer<T, D>> {
        self.map(array, |value| value)
    }

    /// `convert` of each element.
    #[track_caller]
    pub(crate) fn map<S: Copy + Sync, T: Pod + Send, D: Dimension>(
        &self,
        array: ArrayView<S, D>,
        convert: impl Fn(S) -> T + Sync,
    ) -> Result<Buffer<T, D>> {
        let mut mapped = Buffer::new(array.raw_dim())?;
        let values = flat(array);
        self.for_each(mapped.as_mut_slice().chunks_mut(COPY_GRAIN).zip(values.chunks(COPY_GRAIN)), |(out, values)| {
            dispatch!(self.simd, _ => out.iter_mut().zip(values).for_each(|(out, &value)| *out = convert(value)));
            Ok(())
        })?;
        Ok(mapped)
    }

    /// As [`Buffer::zeroed`], for a large one, whose fresh pages are worth sharing out.
    #[track_caller]
    pub(crate) fn zeros<T: Pod + Send, D: Dimension>(
        &self,
        shape: impl IntoDimension<Dim = D>,
    ) -> Result<Buffer<T, D>> {
        let mut array = Buffer::new(shape)?;
        self.for_each(array.as_mut_slice().chunks_mut(COPY_GRAIN), |chunk| {
            chunk.fill(T::zeroed());
            Ok(())
        })?;
        Ok(array)
    }

    /// As [`Self::build_rows`], for an array of any rank whose rows lie along its last axis.
    #[track_caller]
    pub(crate) fn build_lines<T: Pod + Send>(
        &self,
        shape: &[usize],
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Buffer<T, IxDyn>> {
        let (width, others) = shape.split_last().expect("there are axes");
        Ok(self.build_rows((others.iter().product::<usize>(), *width), fill)?.into_shape(shape))
    }

    /// What `work` makes of each task, in their order.
    #[track_caller]
    pub(crate) fn map_each<T: Send, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        self.for_each(tasks.zip(&mut results), |(task, result)| {
            work(task).map(|value| *result = Some(value))
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The results of `work` on consecutive ranges of rows, which do not depend on the threads.
    #[track_caller]
    pub(crate) fn map_rows<T: Send>(
        &self,
        rows: usize,
        row_length: usize,
        work: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let step = Self::rows_per_task(row_length);
        self.map_each((0..rows).step_by(step), |first| work(first..rows.min(first + step)))
    }

    pub(crate) fn rows_per_task(row_length: usize) -> usize {
        GRAIN.div_ceil(row_length.max(1)).max(MIN_ROWS)
    }

    /// The same for a kernel that repeats no work on a margin, and whose rows may be very long.
    pub(crate) fn long_rows_per_task(row_length: usize) -> usize {
        Self::rows_per_task(row_length).min((2 * GRAIN).div_ceil(row_length.max(1)))
    }

    /// Runs `job` on this thread as number 0, and on helpers as the other numbers.
    fn run_together(&self, threads: usize, job: &(dyn Fn(usize) + Sync)) -> Result<()> {
        if rayon::current_thread_index().is_some() {
            rayon::in_place_scope(|scope| {
                (1..threads).for_each(|thread| scope.spawn(move |_| job(thread)));
                job(0);
            });
        } else {
            Process::current().helpers(self.threads - 1)?.in_place_scope(|scope| {
                let (working, finished) = mpsc::channel();
                wake(scope, 1..threads, job, working);
                job(0);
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
        let start = Instant::now();
        while start.elapsed() < LEAVING {
            std::hint::spin_loop();
        }
    }
}

/// Starts `job` for each of these threads. Each wakes half of the rest, since waking takes several microseconds.
fn wake<'s>(scope: &Scope<'s>, threads: Range<usize>, job: &'s (dyn Fn(usize) + Sync), working: Sender<()>) {
    let middle = threads.start.midpoint(threads.end);
    for half in [middle..threads.end, threads.start..middle].into_iter().filter(|half| !half.is_empty()) {
        let working = working.clone();
        scope.spawn(move |scope| {
            wake(scope, half.start + 1..half.end, job, working.clone());
            job(half.start);
            rayon::spawn(linger);
            drop(working);
        });
    }
}

/// Keeps a helper awake for the next kernel, which in a recipe or a solver is seldom far behind.
fn linger() {
    let start = Instant::now();
    while rayon::yield_now() == Some(rayon::Yield::Idle) && start.elapsed() < LINGER {
        std::thread::yield_now();
    }
}
