//! The one error type of the crate.

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a value that the call cannot use.
    #[error("{argument} {problem}")]
    Invalid {
        /// The argument's name.
        argument: &'static str,
        /// What it was, and what was expected.
        problem: String,
    },
    /// An array does not have the shape that the other arguments imply.
    #[error("{argument} has shape {actual:?}; expected {expected:?}")]
    Shape {
        /// The argument's name.
        argument: &'static str,
        /// The shape that it has.
        actual: Vec<usize>,
        /// The shape that it should have.
        expected: Vec<usize>,
    },
    /// The job does not fit in memory.
    #[error(
        "this job needs {:.2} GB more memory, which is not available; \
         split the input into overlapping chunks, or use fewer labels",
        *bytes as f64 / 1e9
    )]
    Memory {
        /// How much was asked for.
        bytes: usize,
    },
    /// The operating system would not start the worker threads.
    #[error("could not start the worker threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// A source of costs failed.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    /// The runtime's interrupt asked to stop.
    #[error("the call was cancelled")]
    Cancelled,
}

/// The result of any fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] for `argument` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $argument:expr, $($problem:tt)+) => {
        match $condition {
            true => {}
            false => {
                return Err($crate::Error::Invalid { argument: $argument, problem: format!($($problem)+) });
            }
        }
    };
}
pub(crate) use ensure;

pub(crate) fn ensure_shape(argument: &'static str, actual: &[usize], expected: &[usize]) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(Error::Shape { argument, actual: actual.to_vec(), expected: expected.to_vec() })
}

pub(crate) fn ensure_not_empty(argument: &'static str, shape: &[usize]) -> Result<()> {
    ensure!(!shape.contains(&0), argument, "is empty: it has shape {shape:?}");
    Ok(())
}
