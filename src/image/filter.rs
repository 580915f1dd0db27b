//! Filters over `(planes, rows, columns, channels)`: an image is one plane, and a volume has many.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView4, Ix4};

use super::Sample;
use super::pyramid::accumulate;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{MAX_LANES, Rows, flat, load, load_or_zero, store};
use crate::runtime::{Buffer, Buffer2, Buffer3, Runtime, dispatch};

/// Where `place` falls in `0..length`, when that is mirrored about its first and last pixels without end.
#[inline(always)]
pub(crate) fn mirror(place: isize, length: usize) -> usize {
    if (0..length as isize).contains(&place) {
        return place as usize;
    }
    let period = (2 * length - 2).max(1);
    let place = place.rem_euclid(period as isize) as usize;
    place.min(period - place)
}

/// Filters each plane downwards and then rightwards, with centred taps that lie `dilation` pixels apart.
///
/// The borders are mirrored.
pub fn convolve(
    image: ArrayView4<f32>,
    [down, right]: [&[f32]; 2],
    dilation: usize,
    runtime: &Runtime,
) -> Result<Buffer<f32, Ix4>> {
    ensure_not_empty("image", image.shape())?;
    ensure!(down.len() % 2 == 1 && right.len() % 2 == 1, "taps", "has an even length; expected an odd one");
    ensure!((1..=1 << 12).contains(&dilation), "dilation", "is {dilation}; expected 1 to 4096");
    let ((planes, height, width, channels), values) = (image.dim(), flat(image));
    let (length, margin) = (width * channels, right.len() / 2 * dilation);
    let filtered = runtime.build_rows_by((planes * height, length), Runtime::long_rows_per_task, |rows, out| {
        let mut line = vec![0.0; length + 2 * margin * channels + 4 * MAX_LANES];
        let mut starts = Vec::with_capacity(down.len());
        let shifts: Vec<usize> = (0..right.len()).map(|tap| tap * dilation * channels).collect();
        dispatch!(runtime.simd(), simd => for (row, out) in rows.zip(out.chunks_exact_mut(length)) {
            let (top, y) = (row - row % height, (row % height) as isize - (down.len() / 2 * dilation) as isize);
            starts.clear();
            starts.extend((0..down.len()).map(|tap| (top + mirror(y + (tap * dilation) as isize, height)) * length));
            weigh(simd, &values, &starts, down, &mut line[margin * channels..][..length]);
            for x in (0..margin).chain(margin + width..2 * margin + width) {
                let source = (margin + mirror(x as isize - margin as isize, width)) * channels;
                line.copy_within(source..source + channels, x * channels);
            }
            weigh(simd, &line, &shifts, right, out);
        });
        Ok(())
    })?;
    Ok(filtered.into_shape(image.dim()))
}

/// [Convolves](convolve) with a Gaussian of this positive σ, cut off at 2.5 σ.
pub fn gaussian_blur(image: ArrayView4<f32>, sigma: f64, runtime: &Runtime) -> Result<Buffer<f32, Ix4>> {
    ensure!(sigma > 0.0 && sigma <= 4096.0, "sigma", "is {sigma}; expected more than 0, and at most 4096");
    let taps = gaussian_taps(sigma);
    convolve(image, [&taps, &taps], 1, runtime)
}

pub(crate) fn gaussian_taps(sigma: f64) -> Vec<f32> {
    let radius = (2.5 * sigma).round_ties_even().max(1.0) as i32;
    let weights: Vec<f64> =
        (-radius..=radius).map(|step| (-0.5 * (f64::from(step) / sigma).powi(2)).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| (weight / total) as f32).collect()
}

/// Writes the sum of each tap times the values from its start on.
#[inline(always)]
fn weigh<S: Simd>(simd: S, values: &[f32], starts: &[usize], taps: &[f32], out: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for at in (0..out.len()).step_by(4 * lanes) {
        let mut sums = [S::f32s::splat(simd, 0.0); 4];
        for (start, &tap) in starts.iter().zip(taps) {
            let whole = values.get(start + at..start + at + 4 * lanes);
            for (part, sum) in sums.iter_mut().enumerate() {
                let vector: S::f32s = match whole {
                    Some(whole) => load(simd, whole, part * lanes),
                    None => load_or_zero(simd, values, start + at + part * lanes),
                };
                *sum += vector * tap;
            }
        }
        for (part, sum) in sums.into_iter().enumerate() {
            store(sum, out, at + part * lanes);
        }
    }
}

/// The means of cells that are `cell` pixels along each axis. The last pixel of a side fills its last cell.
pub fn shrink<T: Sample>(
    image: ArrayView4<T>,
    cell: [usize; 3],
    runtime: &Runtime,
) -> Result<Buffer<T, Ix4>> {
    ensure_not_empty("image", image.shape())?;
    ensure!(
        cell.iter().all(|side| (1..=1 << 12).contains(side)),
        "cell",
        "is {cell:?}; expected sides of 1 to 4096"
    );
    let ((planes, height, width, channels), values) = (image.dim(), flat(image));
    let shape = (planes.div_ceil(cell[0]), height.div_ceil(cell[1]), width.div_ceil(cell[2]), channels);
    let (length, share) = (width * channels, 1.0 / cell.iter().product::<usize>() as f32);
    let cells = runtime.build_rows((shape.0 * shape.1, shape.2 * channels), |rows, out| {
        let mut sums = vec![0.0; shape.2 * cell[2] * channels];
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(shape.2 * channels)) {
            for part in 0..cell[0] * cell[1] {
                let z = (row / shape.1 * cell[0] + part / cell[1]).min(planes - 1);
                let y = (row % shape.1 * cell[1] + part % cell[1]).min(height - 1);
                let line = &values[(z * height + y) * length..][..length];
                accumulate(&mut sums, line.iter().map(|&value| value.into()), part == 0);
            }
            (length..sums.len()).for_each(|index| sums[index] = sums[index - channels]);
            gather(&sums, cell[2], channels, share, out);
        });
        Ok(())
    })?;
    Ok(cells.into_shape(shape))
}

/// Writes `share` of the sum of each `count` pixels.
#[inline(always)]
pub(super) fn gather<T: Sample>(pixels: &[f32], count: usize, channels: usize, share: f32, out: &mut [T]) {
    #[inline(always)]
    fn sized<T: Sample>(pixels: &[f32], count: usize, channels: usize, share: f32, out: &mut [T]) {
        for (cell, out) in pixels.chunks_exact(count * channels).zip(out.chunks_exact_mut(channels)) {
            for (channel, out) in out.iter_mut().enumerate() {
                *out =
                    T::nearest(share * (0..count).map(|pixel| cell[pixel * channels + channel]).sum::<f32>());
            }
        }
    }
    // The usual sizes are constants, so that they vectorise.
    match (count, channels) {
        (1, 1) => sized(pixels, 1, 1, share, out),
        (2, 1) => sized(pixels, 2, 1, share, out),
        (3, 1) => sized(pixels, 3, 1, share, out),
        (4, 1) => sized(pixels, 4, 1, share, out),
        (2, 3) => sized(pixels, 2, 3, share, out),
        (2, _) => sized(pixels, 2, channels, share, out),
        _ => sized(pixels, count, channels, share, out),
    }
}

/// The length of the central differences along all three axes, over all channels.
pub fn gradient_length(image: ArrayView4<f32>, runtime: &Runtime) -> Result<Buffer3<f32>> {
    ensure_not_empty("image", image.shape())?;
    let ((planes, height, width, channels), values) = (image.dim(), flat(image));
    let length = width * channels;
    let line =
        |z: usize, y: usize| &values[(z.min(planes - 1) * height + y.min(height - 1)) * length..][..length];
    let lengths = runtime.build_rows((planes * height, width), |rows, out: &mut [f32]| {
        let mut squares = vec![0.0; length];
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            let (z, y) = (row / height, row % height);
            let steps = |a: &'_ [f32], b: &'_ [f32], squares: &mut [f32], restart| {
                accumulate(squares, a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)), restart)
            };
            steps(line(z + 1, y), line(z.saturating_sub(1), y), &mut squares, true);
            steps(line(z, y + 1), line(z, y.saturating_sub(1)), &mut squares, false);
            if width > 1 {
                let (own, last) = (line(z, y), length - channels);
                steps(&own[2 * channels..], own, &mut squares[channels..], false);
                steps(&own[channels..2 * channels], own, &mut squares, false);
                steps(&own[last..], &own[last - channels..], &mut squares[last..], false);
            }
            gather(&squares, channels, 1, 0.25, out);
            out.iter_mut().for_each(|square| *square = square.sqrt());
        });
        Ok(())
    })?;
    Ok(lengths.into_shape((planes, height, width)))
}

/// The channels of several `(pixels, channels)` arrays side by side.
pub fn join_channels(parts: &[ArrayView2<f32>], runtime: &Runtime) -> Result<Buffer2<f32>> {
    let (pixels, channels) =
        (parts.first().map_or(0, ArrayView2::nrows), parts.iter().map(ArrayView2::ncols).sum());
    parts.iter().try_for_each(|part| ensure_shape("parts", part.shape(), &[pixels, part.ncols().max(1)]))?;
    let parts: Vec<_> = parts.iter().map(|part| (part.ncols(), Rows::new(part.view()))).collect();
    runtime.build_rows((pixels, channels), |pixels, out| {
        let columns =
            parts.iter().flat_map(|(count, part)| (0..*count).map(move |channel| (channel, *count, part)));
        for (place, (channel, count, part)) in columns.enumerate() {
            let pairs = out.chunks_exact_mut(channels).zip(part.rows(pixels.clone()).chunks_exact(count));
            pairs.for_each(|(out, pixel)| out[place] = pixel[channel]);
        }
        Ok(())
    })
}
