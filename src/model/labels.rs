//! Which labels each pixel may take.

use fearless_simd::prelude::*;
use ndarray::ArrayView3;

use super::{Form, Pairwise};
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{Labels, Rows, load_or_zero};

/// The most labels that a pixel can choose between.
pub const MAX_LABELS: usize = i16::MAX as usize;

/// The labels behind the last axis of the unary costs. Pairwise costs are charged on these.
#[derive(Clone, Debug)]
pub enum LabelSet<'a> {
    /// Consecutive labels, the same for every pixel.
    Range {
        /// The lowest label.
        first: i16,
    },
    /// A few labels for each pixel.
    Candidates(Candidates<'a>),
}

/// A few labels for each pixel, or for each 2×2 block of pixels, as a coarser level suggests them.
#[derive(Clone, Debug)]
pub struct Candidates<'a> {
    labels: Rows<'a, i16>,
    shape: [usize; 3],
    /// From a pixel's coordinate to its block's.
    shift: u32,
    components: usize,
}

impl<'a> Candidates<'a> {
    /// Candidates with shape `(rows, count, columns)`.
    pub fn per_pixel(labels: ArrayView3<'a, i16>) -> Self {
        Self { labels: Rows::new(labels), shape: labels.dim().into(), shift: 0, components: 1 }
    }

    /// Candidates with shape `(⌈rows / 2⌉, count, ⌈columns / 2⌉)`.
    pub fn per_block(labels: ArrayView3<'a, i16>) -> Self {
        Self { shift: 1, ..Self::per_pixel(labels) }
    }

    /// Candidates that are 2-D vectors, with shape `(rows, each first component and then each second, columns)`.
    ///
    /// A pair costs the sum over the components, up to the form's cap. A pixel's label is its candidate's index.
    /// Only [`propagate`](crate::solve::bp::propagate) takes these.
    pub fn vectors(components: ArrayView3<'a, i16>) -> Self {
        Self { components: 2, ..Self::per_pixel(components) }
    }

    /// How many candidates a pixel has.
    pub fn count(&self) -> usize {
        self.shape[1] / self.components
    }

    pub(crate) fn components(&self) -> usize {
        self.components
    }

    /// The stored values of one candidate along pixel row `y`.
    #[inline(always)]
    pub(crate) fn row(&self, y: usize, index: usize) -> &[i16] {
        &self.labels.row(y >> self.shift)[index * self.shape[2]..][..self.shape[2]]
    }

    /// One candidate of the pixels from `(y, x)` rightwards, where `x` is even. Past the row's end, anything.
    #[inline(always)]
    pub(crate) fn vector<S: Simd>(&self, simd: S, (y, x): (usize, usize), index: usize) -> Labels<S> {
        let (labels, at) = (self.labels.onwards(y >> self.shift), index * self.shape[2] + (x >> self.shift));
        let first: S::i16s = load_or_zero(simd, labels, at);
        if self.shift == 0 {
            [first, load_or_zero(simd, labels, at + S::i16s::LEN)]
        } else {
            first.interleave(first).into()
        }
    }

    /// Where the costs of each of `pixels` have that of its label, or an index past them.
    pub(crate) fn indices(&self, width: usize, pixels: &[usize], labels: &[i32]) -> Vec<usize> {
        let [_, count, columns] = self.shape;
        let index = |&pixel: &usize| {
            let own = &self.labels.row((pixel / width) >> self.shift)[(pixel % width) >> self.shift..];
            (0..count)
                .rev()
                .fold(count, |found, i| if i32::from(own[i * columns]) == labels[pixel] { i } else { found })
        };
        pixels.iter().map(index).collect()
    }

    pub(crate) fn check(&self, [height, width, count]: [usize; 3]) -> Result<()> {
        let side = 1 << self.shift;
        ensure_shape(
            "candidates",
            &self.shape,
            &[height.div_ceil(side), count * self.components, width.div_ceil(side)],
        )
    }
}

impl LabelSet<'_> {
    /// The label that a pixel's `index`-th cost belongs to.
    #[inline]
    pub(crate) fn label(&self, y: usize, x: usize, index: usize) -> i32 {
        match self {
            Self::Range { first } => i32::from(*first) + index as i32,
            Self::Candidates(candidates) => candidates.row(y, index)[x >> candidates.shift].into(),
        }
    }

    /// No two labels are further apart.
    pub(crate) fn span(&self, count: usize) -> usize {
        match self {
            Self::Range { .. } => count - 1,
            Self::Candidates(_) => u16::MAX.into(),
        }
    }

    /// Checks that these labels suit costs of this shape and this pairwise form.
    pub(crate) fn check(&self, shape: [usize; 3], pairwise: &Pairwise) -> Result<()> {
        let count = shape[2];
        ensure_not_empty("unary", &shape)?;
        ensure!(count <= MAX_LABELS, "unary", "has {count} labels; the limit is {MAX_LABELS}");
        pairwise.check(count)?;
        ensure!(
            matches!(self, Self::Range { first: 0 }) || matches!(pairwise.form(), Form::Curve(_)),
            "pairwise",
            "has a table or vectors, which need the labels to be a range from 0"
        );
        match self {
            Self::Range { first } => {
                let last = i32::from(*first) + count as i32 - 1;
                ensure!(last <= i16::MAX.into(), "labels", "reach {last}; the limit is {}", i16::MAX);
            }
            Self::Candidates(candidates) => candidates.check(shape)?,
        }
        Ok(())
    }
}
