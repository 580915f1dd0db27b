//! State that belongs to one process.
//!
//! A forked child inherits a pool whose threads do not exist, and locks that nobody will release. So it
//! leaves its parent's state untouched and appends its own to a lock-free chain.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::spare::Spare;
use crate::Result;

#[derive(Default)]
pub(super) struct Process {
    id: u32,
    helpers: Mutex<Option<Arc<ThreadPool>>>,
    pub spare: Spare,
    child: OnceBox<Process>,
}

impl Process {
    pub fn current() -> &'static Self {
        static FIRST: OnceBox<Process> = OnceBox::new();
        let id = std::process::id();
        let new = || Box::new(Self { id, ..Self::default() });
        let mut last = FIRST.get_or_init(new);
        while let Some(child) = last.child.get() {
            last = child;
        }
        if last.id == id { last } else { last.child.get_or_init(new) }
    }

    /// The pool, with at least `count` threads.
    pub fn helpers(&self, count: usize) -> Result<Arc<ThreadPool>> {
        let mut helpers = lock(&self.helpers);
        if let Some(pool) = helpers.as_ref().filter(|pool| pool.current_num_threads() >= count) {
            return Ok(pool.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(count).thread_name(|i| format!("labelfield-{i}"));
        Ok(helpers.insert(Arc::new(builder.build()?)).clone())
    }
}

/// Locks state that a panic cannot leave inconsistent.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
