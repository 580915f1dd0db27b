//! Errors, signals and arrays on their way between Rust and Python.

use std::any::Any;
use std::sync::OnceLock;

use bytemuck::Pod;
use ndarray::{ArrayView, Dimension, IxDyn};
use numpy::{Element, PyArray, PyArrayMethods, PyReadonlyArray};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::runtime::{Buffer, Runtime};
use crate::{Error, Result};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Invalid { .. } | Error::Shape { .. } => PyValueError::new_err(message),
            Error::Memory { .. } => PyMemoryError::new_err(
                message + ". lf.dask runs stereo, flow, refine, segment and classify in chunks",
            ),
            Error::Source(source) => {
                source.downcast().map_or_else(|_| PyRuntimeError::new_err(message), |raised| *raised)
            }
            Error::Threads(_) | Error::Cancelled => PyRuntimeError::new_err(message),
        }
    }
}

/// Runs `job` without the GIL. If a signal handler raises, as Ctrl-C does, so does the call.
pub(super) fn run<T: Send>(py: Python, job: impl FnOnce(&Runtime) -> Result<T> + Send) -> PyResult<T> {
    run_observed(py, None, job)
}

/// As [`run`], and calls `progress(done, total)` after each step. If that raises, so does the call.
pub(super) fn run_observed<T: Send>(
    py: Python,
    progress: Option<Py<PyAny>>,
    job: impl FnOnce(&Runtime) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let keep = |outcome: PyResult<()>| drop(outcome.map_err(|error| raised.set(error)));
    let interrupted = || {
        keep(Python::attach(|py| py.check_signals()));
        raised.get().is_some()
    };
    let observe = |done: usize, total: usize| {
        if let Some(progress) = &progress {
            keep(Python::attach(|py| progress.call1(py, (done, total)).map(drop)));
        }
    };
    let result = py.detach(|| job(&Runtime::new()?.with_interrupt(interrupted).with_progress(observe)));
    raised.into_inner().map_or_else(|| Ok(result?), Err)
}

/// An array in a `FromPyObject` enum of dtypes.
///
/// NumPy's own refusal names the dtypes by running Python code, which is slow and would swallow a Ctrl-C.
pub(super) struct Typed<'py, T: Element, D: Dimension = IxDyn>(PyReadonlyArray<'py, T, D>);

impl<'py, T: Element, D: Dimension> FromPyObject<'_, 'py> for Typed<'py, T, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array =
            object.cast::<PyArray<T, D>>().map_err(|_| PyTypeError::new_err("another dtype or rank"))?;
        Ok(Self(array.try_readonly()?))
    }
}

impl<'py, T: Element, D: Dimension> Typed<'py, T, D> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    pub fn as_array(&self) -> ArrayView<'_, T, D> {
        self.0.as_array()
    }
}

/// Evaluates `$body` for whichever array type a `FromPyObject` enum holds.
macro_rules! for_any {
    ($value:expr, $enum:ident[$($variant:ident),+], $view:ident => $body:expr) => {
        match $value {
            $($enum::$variant(array) => {
                let $view = array.as_array();
                $body
            })+
        }
    };
}
pub(super) use for_any;

/// The base of a NumPy array on recycled memory, which it hands back when the array dies.
#[pyclass(frozen, module = "labelfield._core")]
struct Memory {
    _buffer: Box<dyn Any + Send + Sync>,
}

impl<'py, T, D> IntoPyObject<'py> for Buffer<T, D>
where
    T: Element + Pod,
    D: Dimension + 'static,
{
    type Target = PyArray<T, D>;
    type Output = Bound<'py, PyArray<T, D>>;
    type Error = PyErr;

    #[expect(unsafe_code, reason = "NumPy can only borrow foreign memory through a raw pointer")]
    fn into_pyobject(mut self, py: Python<'py>) -> PyResult<Self::Output> {
        let view = self.view_mut().raw_view_mut();
        let owner = Bound::new(py, Memory { _buffer: Box::new(self) })?;
        // SAFETY: the mapping stays in place while `owner` lives, which is as long as the array does, and
        // `Memory` never reads or writes it.
        Ok(unsafe { PyArray::borrow_from_array(&view.deref_into_view_mut(), owner.into_any()) })
    }
}
