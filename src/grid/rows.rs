//! Any array view as plain slices.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayView, ArrayViewD, Axis, Dimension, Ix2};

/// An array's elements in C order, copied only if they were not.
pub(crate) fn flat<T: Clone, D: Dimension>(array: ArrayView<'_, T, D>) -> Cow<'_, [T]> {
    array.to_slice().map(Cow::Borrowed).unwrap_or_else(|| {
        let mut values = array.first().map_or(Vec::new(), |first| vec![first.clone(); array.len()]);
        copy(array.into_dyn(), &mut values);
        values.into()
    })
}

/// Along the longest lines, since ndarray's iterator is slow to step from one short line to the next.
fn copy<T: Clone>(array: ArrayViewD<T>, out: &mut [T]) {
    if let Some(values) = array.as_slice() {
        return out.clone_from_slice(values);
    }
    match *array.shape() {
        [_] => copy(array.insert_axis(Axis(1)), out),
        [_, channels @ ..=4] => {
            let table = array.into_dimensionality::<Ix2>().expect("it has two axes");
            for (channel, line) in table.columns().into_iter().enumerate() {
                out.chunks_exact_mut(channels)
                    .enumerate()
                    .for_each(|(index, out)| out[channel] = line[index].clone());
            }
        }
        _ => {
            let parts = out.chunks_exact_mut(out.len() / array.len_of(Axis(0)));
            array.outer_iter().zip(parts).for_each(|(part, out)| copy(part, out));
        }
    }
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
