//! Where pixels lie among the cells that fronts move over.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bytemuck::Pod;
use ndarray::IxDyn;

use super::front::{Axis, Cell, FIXED};
use crate::error::{Result, ensure};
use crate::grid::Grid;
use crate::runtime::{Buffer, Buffer2, Runtime};

/// The grid's rows with walls around them, so that each pixel has a cell on every side.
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
        let layout = Self { grid, rows_in_plane, margin: if is_volume { rows_in_plane } else { 1 } };
        let (rows, length) = layout.shape();
        ensure!(
            rows * length <= u32::MAX as usize,
            "seeds",
            "has shape {:?}, which is too large",
            grid.shape()
        );
        Ok(layout)
    }

    pub fn is_volume(&self) -> bool {
        self.grid.sides[0] > 1
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.grid.sides[0] * self.rows_in_plane + 2 * self.margin, self.grid.width() + 1)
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

    /// The cells before marching, and the highest label.
    pub fn cells<L: Copy + Into<i64> + Sync>(
        &self,
        seeds: &[L],
        mask: Option<&[bool]>,
        runtime: &Runtime,
    ) -> Result<(Buffer2<Cell>, usize)> {
        let (width, highest) = (self.grid.width(), AtomicI64::new(0));
        let cells = runtime.build_rows(self.shape(), |rows, out| {
            let (mut low, mut high) = (0, 0);
            for (row, out) in
                rows.map(|row| row.wrapping_sub(self.margin)).zip(out.chunks_exact_mut(width + 1))
            {
                let Some(first) = self.grid.pixel([row / self.rows_in_plane, row % self.rows_in_plane, 0])
                else {
                    out.fill(Cell::WALL);
                    continue;
                };
                for ((pixel, out), &seed) in (first as u32..).zip(&mut *out).zip(&seeds[first..first + width])
                {
                    let seed = seed.into();
                    *out = match seed {
                        _ if mask.is_some_and(|mask| !mask[pixel as usize]) => Cell::WALL,
                        0 => Cell { time: f64::INFINITY, label: 0, pixel },
                        _ => {
                            (low, high) = (low.min(seed), high.max(seed));
                            Cell { time: 0.0, label: seed as u32 | FIXED, pixel }
                        }
                    };
                }
                out[width] = Cell::WALL;
            }
            let wrong = if low < 0 { low } else { high };
            ensure!(
                (0..FIXED.into()).contains(&wrong),
                "seeds",
                "has {wrong}; expected 0 for none, or 1 to 2**31 - 1"
            );
            highest.fetch_max(high, Relaxed);
            Ok(())
        })?;
        let highest = highest.into_inner();
        ensure!(highest > 0, "seeds", "has no seed; expected a positive label at one unmasked pixel or more");
        Ok((cells, highest as usize))
    }

    /// An array with a value for each pixel's cell, where one that was not fixed counts as a wall.
    pub fn read<T: Pod + Send>(
        &self,
        cells: &[Cell],
        value: impl Fn(Cell) -> T + Sync,
        runtime: &Runtime,
    ) -> Result<Buffer<T, IxDyn>> {
        let [_, height, width] = self.grid.sides;
        runtime.build_lines(self.grid.shape(), |rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                let first = (self.margin + row / height * self.rows_in_plane + row % height) * (width + 1);
                for (out, &cell) in out.iter_mut().zip(&cells[first..]) {
                    *out = value(if cell.label < FIXED { Cell::WALL } else { cell });
                }
            }
            Ok(())
        })
    }
}
