//! Where pixels lie among the cells that fronts move over.

use bytemuck::Pod;
use ndarray::IxDyn;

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
    /// Rows of walls before the first pixel, and after the last.
    margin: usize,
}

impl<'a> Layout<'a> {
    pub fn new(grid: &'a Grid) -> Result<Self> {
        let (is_volume, height) = (grid.sides[0] > 1, grid.sides[1]);
        let rows_in_plane = height + usize::from(is_volume);
        let layout = Self { grid, rows_in_plane, margin: 2 + if is_volume { rows_in_plane } else { 0 } };
        ensure!(layout.cells() <= u32::MAX as usize, "seeds", "has shape {:?}, which is too large", grid.shape());
        Ok(layout)
    }

    pub fn is_volume(&self) -> bool {
        self.grid.sides[0] > 1
    }

    fn rows(&self) -> usize {
        self.grid.sides[0] * self.rows_in_plane + 2 * self.margin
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

    /// An array with the `value` of each pixel's front and time: 0 and infinity where none was fixed.
    pub fn read<T: Pod + Send, const PACES: usize>(
        &self,
        cells: &[Cell<PACES>],
        value: impl Fn(u32, f64) -> T + Sync,
        runtime: &Runtime,
    ) -> Result<Buffer<T, IxDyn>> {
        let width = self.grid.width();
        runtime.build_lines(self.grid.shape(), |rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                for (out, cell) in out.iter_mut().zip(&cells[self.cell(row * width)..]) {
                    *out = match cell.front().checked_sub(FIXED) {
                        Some(front) => value(front, f64::from_bits(cell.time())),
                        None => value(0, f64::INFINITY),
                    };
                }
            }
            Ok(())
        })
    }
}
