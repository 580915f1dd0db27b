//! A box in a labelling, which a survey measures while it looks at what lies around it.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::ArrayViewD;

use crate::error::{Result, ensure};
use crate::grid::{Grid, flat};

pub(super) struct Part<'a> {
    pub grid: Grid,
    /// Those of the whole grid. Negative ones are masked.
    pub labels: Cow<'a, [i32]>,
    planes: Range<usize>,
    rows: Range<usize>,
    pub columns: Range<usize>,
}

impl<'a> Part<'a> {
    pub fn new(labels: ArrayViewD<'a, i32>, core: &[Range<usize>]) -> Result<Self> {
        let grid = Grid::new(labels.shape(), 1)?;
        let (shape, rank) = (grid.shape(), grid.shape().len());
        ensure!(
            core.len() == rank
                && core.iter().zip(shape).all(|(span, &side)| !span.is_empty() && span.end <= side),
            "core",
            "is {core:?}; expected a part of {shape:?}"
        );
        let planes = if rank == 3 { core[0].clone() } else { 0..1 };
        Ok(Self {
            grid,
            labels: flat(labels),
            planes,
            rows: core[rank - 2].clone(),
            columns: core[rank - 1].clone(),
        })
    }

    pub fn rank(&self) -> usize {
        self.grid.shape().len()
    }

    /// The box's rows, in all of its planes.
    pub fn rows(&self) -> usize {
        self.planes.len() * self.rows.len()
    }

    /// The plane and the row in the grid of one of those.
    #[inline(always)]
    pub fn place(&self, row: usize) -> [usize; 2] {
        [self.planes.start + row / self.rows.len(), self.rows.start + row % self.rows.len()]
    }

    /// The number of a row's first pixel in the grid.
    #[inline(always)]
    pub fn start(&self, [z, y]: [usize; 2]) -> usize {
        (z * self.grid.sides[1] + y) * self.grid.width()
    }

    /// A row's labels, across the whole grid.
    #[inline(always)]
    pub fn row(&self, place: [usize; 2]) -> &[i32] {
        &self.labels[self.start(place)..][..self.grid.width()]
    }

    /// The labels before and after a row's along an axis, or its own where the grid ends.
    ///
    /// `padded` is the row between two masked labels.
    #[inline(always)]
    pub fn beside<'b>(&'b self, place: [usize; 2], axis: usize, padded: &'b [i32]) -> [&'b [i32]; 2] {
        let axis = axis + 3 - self.rank();
        if axis == 2 {
            return [padded, &padded[2..]];
        }
        let (mut before, mut after) = (place, place);
        before[axis] = place[axis].saturating_sub(1);
        after[axis] = (place[axis] + 1).min(self.grid.sides[axis] - 1);
        [self.row(before), self.row(after)]
    }
}
