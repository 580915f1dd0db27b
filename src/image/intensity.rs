//! From an image of any type and scale to the intensities that kernels work on.

use ndarray::ArrayView3;

use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// The shares of red, green and blue in an intensity.
pub const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// Maps `low..=high` to `0..=255`, clipping, and mixes colour into grey.
///
/// `image` is `(rows, columns, channels)`: grey or RGB, and then perhaps an alpha channel, which is ignored.
pub fn intensity<T: Copy + Into<f64> + Sync>(
    image: ArrayView3<T>,
    (low, high): (f64, f64),
    runtime: &Runtime,
) -> Result<Buffer2<u8>> {
    let (height, width, channels) = image.dim();
    ensure_not_empty("image", image.shape())?;
    ensure!(channels <= 4, "image", "has {channels} channels; expected 1 to 4");
    ensure!(low < high, "value_range", "is ({low}, {high}); expected a low value, then a higher one");
    let image = Rows::new(image);
    let gain = 255.0 / (high - low);
    runtime.build_rows((height, width), |rows, out| {
        let values = image.rows(rows);
        let mut bytes = vec![0; if channels == 1 { 0 } else { values.len() }];
        dispatch!(runtime.simd(), _ => {
            quantise(values, low, gain, if channels == 1 { &mut *out } else { &mut bytes });
            match channels {
                1 => {}
                2 => out.iter_mut().zip(bytes.as_chunks::<2>().0).for_each(|(out, [grey, _])| *out = *grey),
                3 => mix::<3>(&bytes, out),
                _ => mix::<4>(&bytes, out),
            }
        });
        Ok(())
    })
}

/// The sum of each pixel's channels times their `shares`, in the image's own units.
pub fn mix_channels<T: Copy + Into<f64> + Sync>(
    image: ArrayView3<T>,
    shares: &[f32],
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    let (height, width, _) = image.dim();
    ensure_not_empty("image", image.shape())?;
    ensure_shape("image", image.shape(), &[height, width, shares.len()])?;
    let image = Rows::new(image);
    runtime.build_rows((height, width), |rows, out| {
        // The usual counts are constants, so that they vectorise.
        dispatch!(runtime.simd(), _ => match *shares {
            [grey] => weigh(image.rows(rows), &[grey], out),
            [red, green, blue] => weigh(image.rows(rows), &[red, green, blue], out),
            _ => weigh(image.rows(rows), shares, out),
        });
        Ok(())
    })
}

#[inline(always)]
fn weigh<T: Copy + Into<f64>>(values: &[T], shares: &[f32], out: &mut [f32]) {
    for (out, pixel) in out.iter_mut().zip(values.chunks_exact(shares.len())) {
        *out = pixel.iter().zip(shares).map(|(&value, share)| value.into() as f32 * share).sum();
    }
}

#[inline(always)]
fn quantise<T: Copy + Into<f64>>(values: &[T], low: f64, gain: f64, out: &mut [u8]) {
    // Eight-bit pictures land exactly on halves, where the last bit of a float copy would decide the result.
    const OFF_TIES: f32 = 1e-3;
    for (out, &value) in out.iter_mut().zip(values) {
        *out = nearest_byte(((value.into() - low) * gain) as f32 + OFF_TIES);
    }
}

/// Rounds and clips, with NaN as 0. A saturating cast would not vectorise.
#[inline(always)]
pub(super) fn nearest_byte(value: f32) -> u8 {
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < 255.0 { value } else { 255.0 };
    (value + 8_388_608.0).to_bits() as u8
}

#[inline(always)]
fn mix<const CHANNELS: usize>(bytes: &[u8], out: &mut [u8]) {
    let [red, green, blue] = LUMA.map(|share| (256.0 * share + 0.5) as u16);
    for (out, pixel) in out.iter_mut().zip(bytes.as_chunks::<CHANNELS>().0) {
        let sum = red * u16::from(pixel[0]) + green * u16::from(pixel[1]) + blue * u16::from(pixel[2]);
        *out = ((sum + 128) >> 8) as u8;
    }
}

/// The value at `x` of the polyline through `knots`, which rise in their first number. It is level past its ends.
pub(crate) fn interpolate(knots: &[(f64, f64)], x: f64) -> f64 {
    let next = knots.partition_point(|knot| knot.0 <= x);
    let ((x0, y0), (x1, y1)) = (knots[next.saturating_sub(1)], knots[next.min(knots.len() - 1)]);
    if x1 > x0 { y0 + (y1 - y0) / (x1 - x0) * (x - x0) } else { y0 }
}
