//! The stereo matching cost of every 2×2 cell, computed on demand in the solver's layout.

use fearless_simd::prelude::*;

use super::descriptor::{BLIND, is_blind};
use super::pair::{Frame, Pair};
use crate::Result;
use crate::grid::{MAX_LANES, Padded, load, load_or_zero, transpose};
use crate::image::{RING, ring};
use crate::model::{BandCosts, LabelSet};
use crate::runtime::{Buffer, Runtime, dispatch};

/// A cell's bytes: the censuses of its two diagonal pixels, two wider ones of the blurred image, and its intensity.
const BYTES: usize = 5;
/// The radius of the widest census. The other has half of it.
const RADIUS: usize = 4;
/// The most that intensity adds to a cost, at one for each 4 levels. It decides on smooth shading.
const INTENSITY: u8 = 4;
/// What a cell costs that is masked or outside the image: more than a good match, and less than a chance one.
const BLIND_COST: u8 = 11;

/// The cost of every disparity in a range, for each 2×2 cell of the left image, from 0 to 36.
///
/// Disparities and descriptors stay at full resolution, so the grid is a quarter of the size without losing the
/// fine texture that halving would blur.
#[derive(Clone, Debug)]
pub struct CellCosts<'a> {
    pair: &'a Pair<'a>,
    first: i16,
    count: usize,
}

impl<'a> CellCosts<'a> {
    /// Costs of the `count` disparities from `first` up.
    pub fn new(pair: &'a Pair, first: i16, count: usize) -> Self {
        Self { pair, first, count }
    }

    /// The disparities that the costs are for.
    pub fn labels(&self) -> LabelSet<'static> {
        LabelSet::Range { first: self.first }
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        let (lanes, width) = (S::u8s::LEN, self.pair.shape()[1]);
        let (left, right) = (columns(simd, &self.pair.left, top)?, columns(simd, &self.pair.right, top)?);
        let (left, right, count) = (left.as_slice(), right.as_slice(), self.count as isize);
        for (x, costs) in (0..width).step_by(2).zip(band.chunks_exact_mut(self.count * lanes)) {
            if x % 512 == 510 {
                runtime.checkpoint()?;
            }
            // The first label matches this column, and the later ones go leftwards.
            let column = x as isize - isize::from(self.first);
            let [start, end] =
                [column + 1 - width as isize, column + 1].map(|label| label.max(0).min(count) as usize);
            costs[..start * lanes].fill(BLIND_COST);
            costs[end * lanes..].fill(BLIND_COST);
            let own = cell(simd, &left[x * BYTES * lanes..][..BYTES * lanes]);
            let others = right[..(column + 1).max(0).min(width as isize) as usize * BYTES * lanes]
                .rchunks_exact(BYTES * lanes);
            for (out, other) in costs[start * lanes..end * lanes].chunks_exact_mut(lanes).zip(others) {
                distance(simd, &own, &cell(simd, other)).store_slice(out);
            }
        }
        Ok(())
    }
}

impl BandCosts<u8> for CellCosts<'_> {
    fn shape(&self) -> [usize; 3] {
        let [height, width] = self.pair.cells();
        [height, width, self.count]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band, runtime))
    }
}

#[inline(always)]
fn cell<S: Simd>(simd: S, column: &[u8]) -> [S::u8s; BYTES] {
    let mut bytes = [S::u8s::splat(simd, 0); BYTES];
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = load(simd, column, index * S::u8s::LEN);
    }
    bytes
}

#[inline(always)]
fn distance<S: Simd>(simd: S, a: &[S::u8s; BYTES], b: &[S::u8s; BYTES]) -> S::u8s {
    let mut cost = (a[4] - b[4]).cast_signed().unsigned_abs().min(INTENSITY);
    for census in 0..4 {
        cost += (a[census] ^ b[census]).count_ones();
    }
    is_blind::<S>(a[4] | b[4]).select(S::u8s::splat(simd, BLIND_COST), cost)
}

/// The cells that start at each column of a band of cell rows, as `[column][byte][cell row]`.
#[inline(always)]
fn columns<S: Simd>(simd: S, frame: &Frame, top: usize) -> Result<Buffer<u8>> {
    let (lanes, (height, width)) = (S::u8s::LEN, frame.image.dim());
    let rows = 2 * top..(2 * (top + lanes)).min(height.next_multiple_of(2));
    // One more row of margin lets the blurred rows be counted from the first.
    let padded = Padded::new(frame.image, rows.clone(), RADIUS + 1)?;
    let stride = width.next_multiple_of(MAX_LANES) + 2 * RADIUS;
    let mut blurred = Buffer::<i16>::new((rows.len() / 2 + RADIUS) * stride)?;
    let (blurred, mut sums) = (blurred.as_mut_slice(), vec![0; stride + 2]);
    for (down, out) in (-(RADIUS as isize)..).step_by(2).zip(blurred.chunks_exact_mut(stride)) {
        let [above, level, below] =
            [-1, 0, 1].map(|step| padded.around(rows.start).shifted(down + step, -1 - RADIUS as isize));
        for (((sum, &above), &level), &below) in sums.iter_mut().zip(above).zip(level).zip(below) {
            *sum = i16::from(above) + 2 * i16::from(level) + i16::from(below);
        }
        for (((out, before), own), after) in out.iter_mut().zip(&sums).zip(&sums[1..]).zip(&sums[2..]) {
            *out = before + 2 * own + after;
        }
    }

    let mut buffer = Buffer::new(width.next_multiple_of(lanes) * BYTES * lanes)?;
    let columns = buffer.as_mut_slice();
    for (row, y) in rows.step_by(2).enumerate() {
        let mut lines = [&blurred[..0]; RADIUS + 1];
        for (line, values) in lines.iter_mut().zip(blurred[row * stride..].chunks_exact(stride)) {
            *line = values;
        }
        for x in (0..width).step_by(lanes) {
            let ([near, far, intensity], right) = (wide(simd, &lines, x), wide(simd, &lines, x + lanes / 2));
            let mut intensity = intensity.narrow(right[2]);
            if let Some((upper, lower)) = frame.mask_row(y).zip(frame.mask_row((y + 1).min(height - 1))) {
                let upper: S::u8s = load_or_zero(simd, bytemuck::cast_slice(upper), x);
                let used = upper | load_or_zero::<S, S::u8s>(simd, bytemuck::cast_slice(lower), x + 1);
                intensity = used.simd_eq(0).select(S::u8s::splat(simd, BLIND), intensity);
            }
            let (upper, lower) =
                (ring(simd, padded.around(y), x, 1), ring(simd, padded.around(y + 1), x + 1, 1));
            let bytes = [upper, lower, near.narrow(right[0]), far.narrow(right[1]), intensity];
            for (byte, out) in bytes.iter().zip(columns[(x + row) * BYTES * lanes..].chunks_exact_mut(lanes))
            {
                byte.store_slice(out);
            }
        }
    }
    for tile in columns.chunks_exact_mut(BYTES * lanes * lanes) {
        transpose::<S, S::u8s>(simd, tile);
    }
    Ok(buffer)
}

/// The two wide censuses and a quarter of the intensity, from every other row of sixteen times the blurred image.
#[inline(always)]
fn wide<S: Simd>(simd: S, lines: &[&[i16]; RADIUS + 1], x: usize) -> [S::u16s; 3] {
    let mut windows = *lines;
    for window in &mut windows {
        *window = &window[x..x + S::i16s::LEN + 2 * RADIUS];
    }
    let centre: S::i16s = load(simd, windows[RADIUS / 2], RADIUS);
    let mut found = [S::i16s::splat(simd, 0), S::i16s::splat(simd, 0), centre >> 6];
    for (bits, radius) in found.iter_mut().zip([RADIUS as isize / 2, RADIUS as isize]) {
        for (down, right) in RING {
            let line = windows[(RADIUS / 2).wrapping_add_signed(down * radius / 2)];
            let other: S::i16s = load(simd, line, RADIUS.wrapping_add_signed(right * radius));
            *bits = *bits + *bits - ((centre - other) >> 15);
        }
    }
    [found[0].cast_unsigned(), found[1].cast_unsigned(), found[2].cast_unsigned()]
}
