//! The pixels of an image or volume, and which of them are neighbours.

use crate::error::{Result, ensure, ensure_not_empty};

/// The most pixels in a grid.
pub const MAX_PIXELS: usize = i32::MAX as usize;

/// Every direction, by the number of axes that it moves along. Each goes forwards in C order.
#[rustfmt::skip]
const OFFSETS: [[isize; 3]; 13] = [
    [1, 0, 0], [0, 1, 0], [0, 0, 1],
    [1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1],
    [1, 1, 1], [1, 1, -1], [1, -1, 1], [1, -1, -1],
];

/// A 2-D or 3-D grid. Pixels are numbered in C order, and each edge belongs to the first of its two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    /// An image is a volume of depth 1.
    pub(crate) sides: [usize; 3],
    rank: usize,
    connectivity: usize,
    offsets: Vec<[isize; 3]>,
}

/// A direction in which a grid has edges.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Direction {
    /// Its place among the grid's offsets, and so among a model's weights.
    pub index: usize,
    pub offset: [isize; 3],
    /// From an edge's first pixel to its second.
    pub stride: usize,
}

impl Grid {
    /// Neighbours differ along at most `connectivity` axes: 1 gives 4 neighbours (6 in 3-D), 2 gives 8 (18),
    /// and 3 gives 26.
    pub fn new(shape: &[usize], connectivity: usize) -> Result<Self> {
        let rank = shape.len();
        ensure!(rank == 2 || rank == 3, "grid", "has shape {shape:?}; expected 2 or 3 axes");
        ensure_not_empty("grid", shape)?;
        ensure!(
            (1..=rank).contains(&connectivity),
            "connectivity",
            "is {connectivity}; expected 1 to {rank} in {rank}-D"
        );
        let pixels = shape.iter().fold(1, |pixels: usize, &side| pixels.saturating_mul(side));
        ensure!(pixels <= MAX_PIXELS, "grid", "has shape {shape:?}; the limit is {MAX_PIXELS} pixels");
        let mut sides = [1; 3];
        sides[3 - rank..].copy_from_slice(shape);
        let allowed = |offset: &[isize; 3]| {
            (rank == 3 || offset[0] == 0) && offset.iter().filter(|&&step| step != 0).count() <= connectivity
        };
        Ok(Self { sides, rank, connectivity, offsets: OFFSETS.into_iter().filter(allowed).collect() })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.sides[3 - self.rank..]
    }

    /// The number of pixels.
    pub fn pixels(&self) -> usize {
        self.sides.iter().product()
    }

    /// Along how many axes neighbours may differ.
    pub fn connectivity(&self) -> usize {
        self.connectivity
    }

    /// From an edge's first pixel to its second, for each direction: the axes, then the diagonals.
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = &[isize]> {
        self.offsets.iter().map(|offset| &offset[3 - self.rank..])
    }

    /// The shape of the array of one direction's edges, in which an edge lies at the lowest corner of the box
    /// that it crosses.
    pub fn edge_shape(&self, direction: usize) -> Vec<usize> {
        self.edge_sides(self.offsets[direction])[3 - self.rank..].to_vec()
    }

    /// A pixel's index along each axis.
    pub fn coordinates(&self, pixel: usize) -> Vec<usize> {
        self.position(pixel)[3 - self.rank..].to_vec()
    }

    /// The directions that have edges: an axis of length 1 has none.
    pub(crate) fn directions(&self) -> Vec<Direction> {
        let fitting =
            self.offsets.iter().enumerate().filter(|&(_, &offset)| !self.edge_sides(offset).contains(&0));
        fitting
            .map(|(index, &offset)| Direction { index, offset, stride: flatten(offset, self.sides) as usize })
            .collect()
    }

    pub(crate) fn edge_sides(&self, offset: [isize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.sides[axis] - offset[axis].unsigned_abs())
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.sides[2]
    }

    /// The rows of all planes.
    pub(crate) fn rows(&self) -> usize {
        self.sides[0] * self.sides[1]
    }

    #[inline]
    pub(crate) fn position(&self, pixel: usize) -> [usize; 3] {
        let (row, x) = (pixel / self.sides[2], pixel % self.sides[2]);
        [row / self.sides[1], row % self.sides[1], x]
    }

    #[inline]
    pub(crate) fn pixel(&self, [z, y, x]: [usize; 3]) -> Option<usize> {
        let [depth, height, width] = self.sides;
        (z < depth && y < height && x < width).then(|| (z * height + y) * width + x)
    }

    /// The grid of blocks that are 2^`level` pixels a side.
    pub(crate) fn coarsened(&self, level: u32) -> Self {
        Self { sides: self.sides.map(|side| side.div_ceil(1 << level)), ..self.clone() }
    }
}

/// How far an offset moves in a C-ordered array with these sides.
pub(crate) fn flatten(offset: [isize; 3], sides: [usize; 3]) -> isize {
    (offset[0] * sides[1] as isize + offset[1]) * sides[2] as isize + offset[2]
}

/// The first step from `least` on that visits every column and area, and every phase of a colour mosaic.
pub(crate) fn sampling_step(least: usize, width: usize) -> usize {
    fn gcd(a: usize, b: usize) -> usize {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    // Such samples would crowd into a few lines, as on the diagonal of 4096×4096.
    let lines_up = |step: usize| {
        let near = (2 * step.isqrt() / 3).saturating_sub(1);
        (1..=near)
            .map(|rows| rows * width)
            .any(|start| start > near && (start % step).min(step - start % step) <= near)
    };
    (least.max(1)..).find(|&step| gcd(step, 6 * width) == 1 && !lines_up(step)).expect("some step does")
}
