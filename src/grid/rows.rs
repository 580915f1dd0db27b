//! Any array view as plain slices.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayView, Dimension};

/// An array's elements in C order, copied only if they were not.
pub(crate) fn flat<T: Clone, D: Dimension>(array: ArrayView<'_, T, D>) -> Cow<'_, [T]> {
    array.to_slice().map_or_else(|| array.iter().cloned().collect(), Cow::Borrowed)
}

/// A [`flat`] array. A row is everything at one index of the first axis.
#[derive(Clone, Debug)]
pub(crate) struct Rows<'a, T: Clone> {
    values: Cow<'a, [T]>,
    length: usize,
}

impl<'a, T: Clone> Rows<'a, T> {
    pub fn new<D: Dimension>(array: ArrayView<'a, T, D>) -> Self {
        Self { length: array.shape()[1..].iter().product(), values: flat(array) }
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[T] {
        self.rows(y..y + 1)
    }

    /// Row `y` and all later ones, so that a vector can run over the row's end.
    #[inline(always)]
    pub fn onwards(&self, y: usize) -> &[T] {
        self.values.get(y * self.length..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn rows(&self, rows: Range<usize>) -> &[T] {
        &self.values[rows.start * self.length..rows.end * self.length]
    }
}

/// Writes the `value` of each place, in a loop that vectorises if that only indexes slices of the same length.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the same range as in `value` lets its bounds checks go")]
pub(crate) fn fill<T>(out: &mut [T], value: impl Fn(usize) -> T) {
    for x in 0..out.len() {
        out[x] = value(x);
    }
}
