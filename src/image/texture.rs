//! Texture: how strongly an image bends, by direction and scale.

use ndarray::{ArrayView2, ArrayView3, Ix4};

use super::filter::{gather, mirror};
use super::halve;
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::Rows;
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// The measures of [`texture`] at each level.
pub const BENDS: usize = 7;
const HALVING: [f32; 4] = [0.125, 0.375, 0.375, 0.125];

/// The mean texture in each plane's cells of `cell` × `cell` pixels: `(planes, rows, columns, levels × BENDS)`.
///
/// Each level halves the one before, and `cell` is a multiple of the last one's pixels. The measures are the sizes
/// of the second differences along the axes, the diagonals and across them, and the root and the square of the
/// Laplacian's size, which tell sparse marks from even grain.
pub fn texture(
    grey: ArrayView3<f32>,
    levels: usize,
    cell: usize,
    runtime: &Runtime,
) -> Result<Buffer<f32, Ix4>> {
    ensure_not_empty("grey", grey.shape())?;
    ensure!((1..=12).contains(&levels), "levels", "is {levels}; expected 1 to 12");
    let fits = (1..=1 << 12).contains(&cell) && cell.is_multiple_of(1 << (levels - 1));
    ensure!(fits, "cell", "is {cell}; expected a multiple of {}, up to 4096", 1 << (levels - 1));
    let (planes, height, width) = grey.dim();
    let shape = (planes, height.div_ceil(cell), width.div_ceil(cell), levels * BENDS);
    let (mut cells, length) = (Buffer::new(shape)?, shape.2 * shape.3);
    for (plane, out) in grey.outer_iter().zip(cells.as_mut_slice().chunks_exact_mut(shape.1 * length)) {
        let mut coarser: Vec<Buffer2<f32>> = Vec::new();
        for _ in 1..levels {
            coarser.push(halve(coarser.last().map_or(plane.view(), Buffer2::view), &HALVING, runtime)?);
        }
        let pyramid: Vec<_> =
            [plane.view()].into_iter().chain(coarser.iter().map(Buffer2::view)).map(Level::new).collect();
        let rows = Runtime::rows_per_task(width).div_ceil(cell);
        runtime.for_each(out.chunks_mut(rows * length).enumerate(), |(task, out)| {
            let mut scratch = vec![0.0; (BENDS + 4) * (shape.2 * cell + 2)];
            dispatch!(runtime.simd(), _ => for (row, out) in (task * rows..).zip(out.chunks_exact_mut(length)) {
                for (index, level) in pyramid.iter().enumerate() {
                    level.measure(row, cell >> index, &mut scratch, &mut out[index * BENDS..], shape.3);
                }
            });
            Ok(())
        })?;
    }
    Ok(cells)
}

struct Level<'a> {
    pixels: Rows<'a, f32>,
    size: (usize, usize),
}

impl<'a> Level<'a> {
    fn new(pixels: ArrayView2<'a, f32>) -> Self {
        Self { size: pixels.dim(), pixels: Rows::new(pixels) }
    }

    /// Writes the measures of each cell in a row of them, `stride` apart.
    #[inline(always)]
    fn measure(&self, row: usize, cell: usize, scratch: &mut [f32], out: &mut [f32], stride: usize) {
        let ((height, width), cells) = (self.size, out.len().div_ceil(stride));
        let length = cells * cell;
        let (sums, rest) = scratch.split_at_mut(BENDS * length);
        let (lines, means) = rest.split_at_mut(3 * (length + 2));
        sums.fill(0.0);
        for y in row * cell..(row + 1) * cell {
            for (down, line) in (-1..).zip(lines.chunks_exact_mut(length + 2)) {
                let pixels = self.pixels.row(mirror(y as isize + down, height));
                line[1..=width].copy_from_slice(pixels);
                for x in (width + 1..length + 2).chain([0]) {
                    line[x] = pixels[mirror(x as isize - 1, width)];
                }
            }
            let at = |down: usize, right: usize| &lines[down * (length + 2) + right..][..length];
            let (centre, mut sums) = (at(1, 1), sums.chunks_exact_mut(length));
            for (a, b) in
                [(at(1, 0), at(1, 2)), (at(0, 1), at(2, 1)), (at(0, 0), at(2, 2)), (at(0, 2), at(2, 0))]
            {
                add(sums.next(), |x| (a[x] + b[x] - 2.0 * centre[x]).abs());
            }
            let (a, b, c, d) = (at(0, 0), at(2, 2), at(0, 2), at(2, 0));
            add(sums.next(), |x| (a[x] + b[x] - c[x] - d[x]).abs());
            let (a, b, c, d) = (at(1, 0), at(1, 2), at(0, 1), at(2, 1));
            let laplacian = |x: usize| (a[x] + b[x] + c[x] + d[x] - 4.0 * centre[x]).abs();
            add(sums.next(), |x| laplacian(x).sqrt());
            add(sums.next(), |x| laplacian(x) * laplacian(x));
        }
        for (bend, sums) in sums.chunks_exact(length).enumerate() {
            gather(sums, cell, 1, 1.0 / (cell * cell) as f32, &mut means[..cells]);
            out[bend..].iter_mut().step_by(stride).zip(&*means).for_each(|(out, &mean)| *out = mean);
        }
    }
}

#[inline(always)]
fn add(sums: Option<&mut [f32]>, term: impl Fn(usize) -> f32) {
    let sums = sums.expect("there are sums for each measure");
    for (x, sum) in sums.iter_mut().enumerate() {
        *sum += term(x);
    }
}
