//! Filtering and enlarging `(planes, rows, columns, channels)` arrays. An image is one plane.

use fearless_simd::prelude::*;
use ndarray::{ArrayView4, Ix4};

use crate::Result;
use crate::image::{convolve, gaussian_taps};
use crate::runtime::{Buffer, Runtime, dispatch};

pub(super) type Field = Buffer<f32, Ix4>;

/// Planes, rows and columns.
pub(super) fn grid_of(field: &ArrayView4<f32>) -> [usize; 3] {
    std::array::from_fn(|axis| field.shape()[axis])
}

/// Convolves each axis with its centred taps. The borders are mirrored.
pub(super) fn filter(field: ArrayView4<f32>, taps: [&[f32]; 3], runtime: &Runtime) -> Result<Field> {
    let (planes, height, width, channels) = field.dim();
    let filtered = convolve(field, [taps[1], taps[2]], 1, runtime)?;
    if planes == 1 {
        return Ok(filtered);
    }
    let as_rows = filtered.into_shape((1, planes, height, width * channels));
    Ok(convolve(as_rows.view(), [taps[0], &[1.0]], 1, runtime)?.into_shape(field.dim()))
}

/// A Gaussian blur with a σ for each axis.
pub(super) fn blur(field: ArrayView4<f32>, sigmas: [f32; 3], runtime: &Runtime) -> Result<Field> {
    let taps =
        [0, 1, 2].map(|axis| gaussian_taps(sigmas[axis].clamp(0.01, field.shape()[axis] as f32).into()));
    filter(field, taps.each_ref().map(Vec::as_slice), runtime)
}

/// Values at the middles of cells of pixels.
pub(super) struct Cellular {
    pub values: Field,
    /// The pixels along each axis of a cell.
    pub cell: [usize; 3],
}

/// All rows of an [`Enlarger`].
pub(super) fn enlarge<const CHANNELS: usize>(
    cells: ArrayView4<f32>,
    (cell, shape): ([usize; 3], [usize; 3]),
    gains: [f32; CHANNELS],
    runtime: &Runtime,
) -> Result<Field> {
    let enlarged = runtime.build_rows((shape[0] * shape[1], shape[2] * CHANNELS), |rows, out| {
        let mut enlarger = Enlarger::new(cells, (cell, shape), gains);
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(shape[2] * CHANNELS)) {
            enlarger.row(row, out);
        });
        Ok(())
    })?;
    Ok(enlarged.into_shape((shape[0], shape[1], shape[2], CHANNELS)))
}

/// Linear interpolation between the middles of cells. Past the outermost middles, their values repeat.
pub(super) struct Enlarger<'a, const CHANNELS: usize> {
    values: &'a [f32],
    grid: [usize; 3],
    cell: [usize; 3],
    height: usize,
    gains: [f32; CHANNELS],
    line: Vec<[f32; CHANNELS]>,
    /// Rows are stretched first, while they are few. These are the last two, and their numbers.
    stretched: [(Option<usize>, Vec<f32>); 2],
}

impl<'a, const CHANNELS: usize> Enlarger<'a, CHANNELS> {
    /// For contiguous `cells` that are `cell` pixels large and cover a `shape`. Each channel gets its gain.
    pub fn new(
        cells: ArrayView4<'a, f32>,
        (cell, shape): ([usize; 3], [usize; 3]),
        gains: [f32; CHANNELS],
    ) -> Self {
        let grid = [0, 1, 2].map(|axis| shape[axis].div_ceil(cell[axis]));
        assert_eq!(cells.shape(), [grid[0], grid[1], grid[2], CHANNELS]);
        Self {
            values: cells.to_slice().expect("they are contiguous"),
            grid,
            cell,
            height: shape[1],
            gains,
            line: vec![[0.0; CHANNELS]; grid[2] + 2],
            stretched: [(); 2].map(|()| (None, vec![0.0; grid[2] * cell[2] * CHANNELS])),
        }
    }

    /// Writes a row of pixels. They count through all planes, and are fastest in order.
    #[inline(always)]
    pub fn row(&mut self, row: usize, out: &mut [f32]) {
        let Self { values, grid, cell, height, gains, ref mut line, ref mut stretched } = *self;
        let between = |axis: usize, pixel: usize| {
            let place = (2 * pixel + 1).saturating_sub(cell[axis]);
            let (low, rest) = (place / (2 * cell[axis]), place % (2 * cell[axis]));
            ([low, (low + 1).min(grid[axis] - 1)], rest as f32 / (2 * cell[axis]) as f32)
        };
        let (z, (ys, down), length) = (row / height, between(1, row % height), grid[2] * CHANNELS);
        for y in ys {
            let (held, stretched) = &mut stretched[y % 2];
            if held.replace(z * grid[1] + y) == Some(z * grid[1] + y) {
                continue;
            }
            let (zs, share) = between(0, z);
            let [near, far] = zs.map(|z| &values[(z * grid[1] + y) * length..][..length]);
            mix(near, far, share, line[1..].as_flattened_mut());
            (line[0], line[grid[2] + 1]) = (line[1], line[grid[2]]);
            // The usual factors are constants, so that they vectorise.
            match cell[2] {
                1 => stretch(line, 1, gains, stretched),
                2 => stretch(line, 2, gains, stretched),
                4 => stretch(line, 4, gains, stretched),
                16 => stretch(line, 16, gains, stretched),
                factor => stretch(line, factor, gains, stretched),
            }
        }
        mix(&stretched[ys[0] % 2].1, &stretched[ys[1] % 2].1, down, out);
    }
}

#[inline(always)]
fn mix(near: &[f32], far: &[f32], share: f32, out: &mut [f32]) {
    out.iter_mut().zip(near).zip(far).for_each(|((out, near), far)| *out = near + (far - near) * share);
}

/// `line` has one more cell at each end.
#[inline(always)]
fn stretch<const CHANNELS: usize>(
    line: &[[f32; CHANNELS]],
    factor: usize,
    gains: [f32; CHANNELS],
    out: &mut [f32],
) {
    let cells = line.iter().zip(&line[1..]).zip(&line[2..]);
    for (out, ((before, own), after)) in out.chunks_exact_mut(factor * CHANNELS).zip(cells) {
        for (index, out) in out.iter_mut().enumerate() {
            let (offset, channel) =
                (((index / CHANNELS) as f32 + 0.5) / factor as f32 - 0.5, index % CHANNELS);
            let other = if offset < 0.0 { before } else { after };
            *out = (own[channel] + (other[channel] - own[channel]) * offset.abs()) * gains[channel];
        }
    }
}

/// A vector for each cell of a flow that may have NaN: that of its middle, or else any that is known, or else 0.
///
/// Each channel is multiplied by its gain.
pub(super) fn pick<const RANK: usize>(
    flow: ArrayView4<f32>,
    cell: [usize; 3],
    gains: [f32; RANK],
    runtime: &Runtime,
) -> Result<Field> {
    let shape = grid_of(&flow);
    let grid = [0, 1, 2].map(|axis| shape[axis].div_ceil(cell[axis]));
    // Further vectors match nothing.
    let furthest = shape[0].max(shape[1]).max(shape[2]) as f32;
    build::<RANK>(grid, runtime, |index| {
        let place = [index / grid[2] / grid[1], index / grid[2] % grid[1], index % grid[2]];
        let [planes, rows, columns] =
            [0, 1, 2].map(|axis| place[axis] * cell[axis]..shape[axis].min((place[axis] + 1) * cell[axis]));
        let known = |[z, y, x]: [usize; 3]| {
            let vector: [f32; RANK] = std::array::from_fn(|axis| flow[[z, y, x, axis]]);
            vector.iter().all(|step| !step.is_nan()).then_some(vector)
        };
        let middle = known([&planes, &rows, &columns].map(|span| span.start.midpoint(span.end)));
        let any = || {
            planes
                .clone()
                .find_map(|z| rows.clone().find_map(|y| columns.clone().find_map(|x| known([z, y, x]))))
        };
        let vector = middle.or_else(any).unwrap_or([0.0; RANK]);
        std::array::from_fn(|axis| vector[axis].clamp(-furthest, furthest) * gains[axis])
    })
}

/// Builds a field of `N` channels from each cell's index.
pub(super) fn build<const N: usize>(
    [planes, height, width]: [usize; 3],
    runtime: &Runtime,
    cell: impl Fn(usize) -> [f32; N] + Sync,
) -> Result<Field> {
    let built = runtime.build_rows((planes * height, width * N), |rows, out| {
        (rows.start * width..).zip(out.as_chunks_mut().0).for_each(|(index, out)| *out = cell(index));
        Ok(())
    })?;
    Ok(built.into_shape((planes, height, width, N)))
}

/// A field's cells, which have `N` channels.
pub(super) fn cells<const N: usize>(field: &Field) -> &[[f32; N]] {
    field.as_slice().as_chunks().0
}

/// The five-point derivative, from the two pixels before and the two after.
#[inline(always)]
pub(super) fn slope<S: Simd>([a, b, c, d]: [S::f32s; 4]) -> S::f32s {
    (c - b) * (2.0 / 3.0) + (a - d) * (1.0 / 12.0)
}
