//! From an image of any type and scale to the intensities that kernels work on.

use std::ops::{Add, Mul};

use bytemuck::Pod;
use ndarray::{ArrayView3, Axis};

use super::input::{Screened, Value, Values, with_values};
use super::scale::Ramps;
use super::{Grey, Image, Scale, fill_masked};
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

/// The shares of red, green and blue in an intensity.
pub const LUMA: [f32; 3] = [0.299, 0.587, 0.114];
/// Eight-bit pictures land exactly on halves, where the last bit of a float copy would decide the byte.
const OFF_TIES: f32 = 1e-3;
/// Pixels that pass through the tone curves together, while they are in the nearest cache.
const BATCH: usize = 512;

/// The image in grey levels on a [`Scale`], or between the values of black and white.
///
/// Colours are mixed by [`LUMA`], and bands equally. Masked pixels repeat the nearest unmasked ones.
pub fn intensity<'a>(
    image: impl Into<Image<'a>>,
    scale: impl Into<Scale>,
    runtime: &Runtime,
) -> Result<Buffer2<u8>> {
    image.into().screen("image", runtime)?.grey_bytes(&scale.into(), runtime)
}

impl Screened<'_> {
    /// See [`intensity`].
    pub fn grey_bytes(&self, scale: &Scale, runtime: &Runtime) -> Result<Buffer2<u8>> {
        let bytes = self.convert(scale, 1, runtime, |levels, out| {
            dispatch!(runtime.simd(), _ => match self.channels {
                1 => out.iter_mut().zip(levels).for_each(|(out, &level)| *out = byte(level)),
                3 if !self.has_bands => mix_bytes::<3>(levels, out),
                4 if !self.has_bands => mix_bytes::<4>(levels, out),
                _ => for (out, pixel) in out.iter_mut().zip(levels.chunks_exact(self.channels)) {
                    *out = byte(mean(&pixel[..self.colours]));
                },
            })
        })?;
        let bytes = bytes.into_shape(self.shape);
        self.mask()
            .map_or(Ok(None), |mask| fill_masked(bytes.view(), mask, runtime).map(Some))
            .map(|filled| filled.unwrap_or(bytes))
    }

    pub fn grey(&self, scale: &Scale, runtime: &Runtime) -> Result<Grey> {
        Ok(Grey::new(self.grey_bytes(scale, runtime)?, self.mask.clone()))
    }

    /// Grey levels at full precision, and NaN where masked.
    pub fn grey_floats(&self, scale: &Scale, runtime: &Runtime) -> Result<Buffer2<f32>> {
        let mut floats = self.convert(scale, 1, runtime, |levels, out| self.mix(levels, out, runtime))?;
        for (level, &used) in floats.as_mut_slice().iter_mut().zip(self.flat_mask().unwrap_or_default()) {
            *level = if used { *level } else { f32::NAN };
        }
        Ok(floats.into_shape(self.shape))
    }

    /// The grey levels of the means of each 2×2 pixels, for an image without a mask.
    pub fn halved_grey_floats(&self, scale: &Scale, runtime: &Runtime) -> Result<Buffer2<f32>> {
        // Single precision holds the means of whole numbers, and is faster.
        match &self.values {
            Values::U8(values) => self.halved(values, f32::from, scale, runtime),
            Values::U16(values) => self.halved(values, f32::from, scale, runtime),
            Values::F32(values) => self.halved(values, f64::from, scale, runtime),
            Values::F64(values) => self.halved(values, f64::from, scale, runtime),
        }
    }

    fn halved<T: Value, M: Value + From<f32> + Add<Output = M> + Mul<Output = M>>(
        &self,
        values: &[T],
        widen: impl Fn(T) -> M + Sync,
        scale: &Scale,
        runtime: &Runtime,
    ) -> Result<Buffer2<f32>> {
        let ([height, width], channels, curves) = (self.shape, self.channels, scale.for_image(self)?);
        let (half, length, quarter) = (width.div_ceil(2), width * channels, M::from(0.25));
        runtime.build_rows((height.div_ceil(2), half), |rows, out| {
            let (mut sums, mut means) = (vec![quarter; 2 * half * channels], vec![quarter; half * channels]);
            let mut levels = vec![0.0; BATCH * channels];
            for (y, out) in rows.zip(out.chunks_exact_mut(half)) {
                let [upper, lower] = [2 * y, (2 * y + 1).min(height - 1)].map(|y| &values[y * length..][..length]);
                dispatch!(runtime.simd(), _ => {
                    for ((sum, &a), &b) in sums.iter_mut().zip(upper).zip(lower) {
                        *sum = widen(a) * quarter + widen(b) * quarter;
                    }
                    sums.copy_within(length - channels..length, (2 * half - 1) * channels);
                    if channels == 1 {
                        means.iter_mut().zip(sums.as_chunks().0).for_each(|(mean, &[a, b])| *mean = a + b);
                    } else {
                        for (means, pair) in means.chunks_exact_mut(channels).zip(sums.chunks_exact(2 * channels)) {
                            (0..channels).for_each(|channel| means[channel] = pair[channel] + pair[channels + channel]);
                        }
                    }
                });
                for (means, out) in means.chunks(BATCH * channels).zip(out.chunks_mut(BATCH)) {
                    to_levels(means, &curves, &mut levels, runtime);
                    self.mix(&levels[..means.len()], out, runtime);
                }
            }
            Ok(())
        })
    }

    /// Some pixels' grey levels, from those of all their channels.
    fn mix(&self, levels: &[f32], out: &mut [f32], runtime: &Runtime) {
        let [red, green, blue] = LUMA;
        dispatch!(runtime.simd(), _ => match self.channels {
            1 => out.copy_from_slice(levels),
            3 if !self.has_bands => weigh(levels, &LUMA, out),
            4 if !self.has_bands => weigh(levels, &[red, green, blue, 0.0], out),
            _ => for (out, pixel) in out.iter_mut().zip(levels.chunks_exact(self.channels)) {
                *out = mean(&pixel[..self.colours]);
            },
        })
    }

    /// The channels other than alpha. Masked pixels are anything.
    pub fn colour_bytes(&self, scale: &Scale, runtime: &Runtime) -> Result<Buffer3<u8>> {
        self.convert(scale, self.colours, runtime, |levels, out| {
            dispatch!(runtime.simd(), _ => if self.colours == self.channels {
                out.iter_mut().zip(levels).for_each(|(out, &level)| *out = byte(level));
            } else {
                for (out, pixel) in out.chunks_exact_mut(self.colours).zip(levels.chunks_exact(self.channels)) {
                    out.iter_mut().zip(pixel).for_each(|(out, &level)| *out = byte(level));
                }
            })
        })
    }

    /// The same, where masked pixels repeat the nearest unmasked ones.
    pub fn filled_colour_bytes(&self, scale: &Scale, runtime: &Runtime) -> Result<Buffer3<u8>> {
        let mut colours = self.colour_bytes(scale, runtime)?;
        if let Some(mask) = self.mask() {
            for mut channel in colours.view_mut().axis_iter_mut(Axis(2)) {
                let filled = fill_masked(channel.view(), mask, runtime)?;
                channel.assign(&filled.view());
            }
        }
        Ok(colours)
    }

    /// Builds `depth` values a pixel. `write` gets some pixels' grey levels in all their channels.
    fn convert<T: Pod + Send>(
        &self,
        scale: &Scale,
        depth: usize,
        runtime: &Runtime,
        write: impl Fn(&[f32], &mut [T]) + Sync,
    ) -> Result<Buffer3<T>> {
        let ([height, width], channels, curves) = (self.shape, self.channels, scale.for_image(self)?);
        runtime.build_rows((height, width, depth), |rows, out| {
            let mut levels = vec![0.0; BATCH * channels];
            for (first, out) in (rows.start * width..).step_by(BATCH).zip(out.chunks_mut(BATCH * depth)) {
                let span = first * channels..(first + out.len() / depth) * channels;
                with_values!(self, values => to_levels(&values[span.clone()], &curves, &mut levels, runtime));
                write(&levels[..span.len()], out);
            }
            Ok(())
        })
    }
}

/// Passes a batch through its one curve, or each band through its own.
fn to_levels<T: Value>(values: &[T], curves: &[Ramps], levels: &mut [f32], runtime: &Runtime) {
    dispatch!(runtime.simd(), simd => if let [curve] = curves {
        curve.levels(simd, values.iter().copied(), levels);
    } else {
        let mut own = [0.0; BATCH];
        for (band, curve) in curves.iter().enumerate() {
            curve.levels(simd, values.chunks_exact(curves.len()).map(|pixel| pixel[band]), &mut own);
            levels.chunks_exact_mut(curves.len()).zip(&own).for_each(|(pixel, &level)| pixel[band] = level);
        }
    });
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
fn mean(levels: &[f32]) -> f32 {
    levels.iter().sum::<f32>() / levels.len() as f32
}

#[inline(always)]
fn byte(level: f32) -> u8 {
    nearest_byte(level + OFF_TIES)
}

/// Rounds and clips, with NaN as 0. A saturating cast would not vectorise.
#[inline(always)]
pub(crate) fn nearest_byte(value: f32) -> u8 {
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < 255.0 { value } else { 255.0 };
    (value + 8_388_608.0).to_bits() as u8
}

/// Mixes in whole numbers, so that the result has no ties of its own.
#[inline(always)]
fn mix_bytes<const CHANNELS: usize>(levels: &[f32], out: &mut [u8]) {
    let (mut bytes, [red, green, blue]) = ([0; 4 * BATCH], LUMA.map(|share| (256.0 * share + 0.5) as u16));
    bytes.iter_mut().zip(levels).for_each(|(out, &level)| *out = byte(level));
    for (out, pixel) in out.iter_mut().zip(bytes.as_chunks::<CHANNELS>().0) {
        let sum = red * u16::from(pixel[0]) + green * u16::from(pixel[1]) + blue * u16::from(pixel[2]);
        *out = ((sum + 128) >> 8) as u8;
    }
}
