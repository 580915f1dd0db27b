//! Where pixels lie among the cells that fronts move over.

use super::Arrival;
use super::cell::{Bid, Cell, FIXED};
use crate::error::{Result, ensure};
use crate::grid::Grid;
use crate::runtime::{Buffer, Runtime};

/// An axis of the cells.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub stride: usize,
    pub pixel_stride: usize,
    pub spacing: f64,
}

/// The grid's rows with walls around them, so that each pixel has a cell on every side and at every corner.
///
/// One wall lies between two rows, and one row of them between two planes.
pub(super) struct Layout<'a> {
    grid: &'a Grid,
    rows_in_plane: usize,
    /// Rows of walls before the first pixel: two whole rows or planes, since threads divide the cells between
    /// those. One follows the last pixel.
    margin: usize,
}

impl<'a> Layout<'a> {
    pub fn new(grid: &'a Grid) -> Result<Self> {
        let (is_volume, height) = (grid.sides[0] > 1, grid.sides[1]);
        let rows_in_plane = height + usize::from(is_volume);
        let layout = Self { grid, rows_in_plane, margin: 2 * if is_volume { rows_in_plane } else { 1 } };
        ensure!(
            layout.cells() <= u32::MAX as usize,
            "seeds",
            "has shape {:?}, which is too large",
            grid.shape()
        );
        Ok(layout)
    }

    pub fn is_volume(&self) -> bool {
        self.grid.sides[0] > 1
    }

    fn rows(&self) -> usize {
        self.grid.sides[0] * self.rows_in_plane + self.margin + self.margin / 2
    }

    pub fn cells(&self) -> usize {
        self.rows() * (self.grid.width() + 1)
    }

    pub fn cell(&self, pixel: usize) -> usize {
        let [z, y, x] = self.grid.position(pixel);
        (self.margin + z * self.rows_in_plane + y) * (self.grid.width() + 1) + x
    }

    /// The last `N` axes, given the spacing of all three.
    pub fn axes<const N: usize>(&self, spacing: [f64; 3]) -> [Axis; N] {
        let [_, height, width] = self.grid.sides;
        let strides = [(self.rows_in_plane * (width + 1), height * width), (width + 1, width), (1, 1)];
        std::array::from_fn(|axis| {
            let (stride, pixel_stride) = strides[3 - N + axis];
            Axis { stride, pixel_stride, spacing: spacing[3 - N + axis] }
        })
    }

    /// Gives each pixel's cell its `start`, and returns the first cell of each row that has a seed.
    pub fn fill<const PACES: usize>(
        &self,
        cells: &[Cell<PACES>],
        start: impl Fn(usize) -> Bid + Sync,
        runtime: &Runtime,
    ) -> Result<Vec<usize>> {
        let width = self.grid.width();
        let seeded = runtime.map_rows(self.rows(), width + 1, |rows| {
            let mut seeded = Vec::new();
            for index in rows {
                let (row, cells) = (index.wrapping_sub(self.margin), &cells[index * (width + 1)..][..=width]);
                let first = self.grid.pixel([row / self.rows_in_plane, row % self.rows_in_plane, 0]);
                let (pixels, walls) = cells.split_at(if first.is_some() { width } else { 0 });
                let mut has_seed = false;
                for (pixel, cell) in (first.unwrap_or(0)..).zip(pixels) {
                    let bid = start(pixel);
                    has_seed |= bid.front > FIXED;
                    cell.set(bid);
                    cell.set_pixel(pixel);
                }
                walls.iter().for_each(|wall| wall.set(Bid::WALL));
                seeded.extend(has_seed.then_some(index * (width + 1)));
            }
            Ok(seeded)
        })?;
        Ok(seeded.concat())
    }

    /// The `label` of each pixel's front, and its time: 0 and infinity where none was fixed.
    pub fn read<const PACES: usize>(
        &self,
        cells: &[Cell<PACES>],
        label: impl Fn(u32) -> u32 + Sync,
        runtime: &Runtime,
    ) -> Result<Arrival> {
        let (width, shape) = (self.grid.width(), self.grid.shape());
        let (mut labels, mut time) = (Buffer::<i32, _>::new(shape)?, Buffer::<f64, _>::new(shape)?);
        let part = Runtime::rows_per_task(width) * width;
        let parts = labels.as_mut_slice().chunks_mut(part).zip(time.as_mut_slice().chunks_mut(part));
        runtime.for_each(parts.enumerate(), |(task, (labels, time))| {
            let rows = labels.chunks_exact_mut(width).zip(time.chunks_exact_mut(width));
            for (first, (labels, time)) in (task * part..).step_by(width).zip(rows) {
                for ((out, time), cell) in labels.iter_mut().zip(time).zip(&cells[self.cell(first)..]) {
                    (*out, *time) = match cell.front() {
                        front if front > FIXED => (label(front - FIXED) as i32, f64::from_bits(cell.time())),
                        _ => (0, f64::INFINITY),
                    };
                }
            }
            Ok(())
        })?;
        Ok(Arrival { labels, time })
    }
}
