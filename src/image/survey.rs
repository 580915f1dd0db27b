//! What the front end reads of an image to find its scale and its noise.
//!
//! The surveys of an image's parts add up to that of the whole, so chunks get the very same scale.

use std::ops::Range;

use ndarray::{ArcArray, Array3, Axis, Ix3, s};

use super::input::{Screened, Value, with_values};
use super::{Scale, noise_deviation};
use crate::Result;
use crate::grid::sampling_step;
use crate::runtime::{Runtime, dispatch};

/// The usual number of pixels to sample.
pub(crate) const SAMPLES: usize = 1024;
/// Values in a task of finding the extremes, at least.
const THREAD_GRAIN: usize = 1 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Survey {
    pub sample: Sample,
    /// `(lowest and highest, columns, curves)` of the unmasked values. A masked column has them the wrong way round.
    ///
    /// They show the small objects that a sample misses.
    pub extremes: ArcArray<f64, Ix3>,
}

/// Runs of three unmasked pixels along rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// For each run whose first two pixels differ, its values for each curve. Colours give their channels in turn.
    ///
    /// Flat areas are left out: saturation, borders and values for no data say nothing of the scene.
    pub runs: Vec<[f64; 3]>,
}

impl Survey {
    /// Samples about `count` pixels.
    pub fn new(image: &Screened, count: usize, runtime: &Runtime) -> Result<Self> {
        Self::of_each([image], count, Ok, runtime).map(|[survey]| survey)
    }

    /// Surveys several images at once, and gives what `then` makes of each on the same thread.
    pub fn of_each<const N: usize, T: Send>(
        images: [&Screened; N],
        count: usize,
        then: impl Fn(Self) -> Result<T> + Sync,
        runtime: &Runtime,
    ) -> Result<[T; N]> {
        let parts = extremes_of_parts(&images, runtime)?;
        let found = runtime.map_each(images.into_iter().zip(parts), |(image, parts)| {
            let extremes = widest(parts).into_shared();
            then(Self::dense_enough(image.shape, count, |step| {
                let sample = Sample::of_part(image, step, |row| row * image.shape[1], runtime)?;
                Result::<_>::Ok(Self { sample, extremes: extremes.clone() })
            })?)
        })?;
        Ok(found.try_into().ok().expect("there is one for each image"))
    }

    /// Calls `survey` with ever shorter steps, until it finds a fair share of `count` runs that are not flat.
    pub fn dense_enough<E>(
        [height, width]: [usize; 2],
        count: usize,
        mut survey: impl FnMut(usize) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let mut step = height * width / count;
        loop {
            let survey = survey(sampling_step(step, width))?;
            let found = survey.sample.runs.len() / survey.curves();
            if 4 * found >= count || step <= 1 || survey.is_blank() {
                return Ok(survey);
            }
            step = step * found.max(count / 64) / count;
        }
    }

    /// Whether each curve has at most one value.
    pub fn is_blank(&self) -> bool {
        (0..self.curves()).all(|curve| {
            let mut values = self.columns(curve).flatten();
            values.next().is_none_or(|first| values.all(|value| value == first))
        })
    }

    pub fn curves(&self) -> usize {
        self.extremes.len_of(Axis(2))
    }

    /// One curve's runs that are not flat.
    pub fn runs(&self, curve: usize) -> impl Iterator<Item = [f64; 3]> {
        self.sample.runs.chunks_exact(self.curves()).map(move |pixel| pixel[curve]).filter(|[a, b, _]| a != b)
    }

    /// One curve's lowest and highest value in each column that has any.
    pub fn columns(&self, curve: usize) -> impl Iterator<Item = [f64; 2]> {
        let ends =
            self.extremes.slice(s![0, .., curve]).into_iter().zip(self.extremes.slice(s![1, .., curve]));
        ends.map(|(&low, &high)| [low, high]).filter(|[low, high]| low <= high)
    }

    /// The noise in the image's own units. Fine texture counts too.
    pub fn raw_noise(&self) -> f64 {
        noise_deviation((0..self.curves()).flat_map(|curve| self.runs(curve)).map(|[a, b, _]| a - b))
    }

    /// The same in grey levels.
    pub fn noise(&self, scale: &Scale) -> f32 {
        let steps = |index| {
            self.runs(index).map(move |[a, b, _]| scale.curve(index).at(a) - scale.curve(index).at(b))
        };
        noise_deviation((0..self.curves()).flat_map(steps)) as f32
    }
}

impl Sample {
    /// The runs whose flat index in the whole image is a multiple of `step`, given that of each row's first.
    ///
    /// Parts must overlap by two columns.
    pub fn of_part(
        image: &Screened,
        step: usize,
        start: impl Fn(usize) -> usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let ([height, width], channels, mask) = (image.shape, image.channels, image.flat_mask());
        let mut sample = Self::default();
        with_values!(image, values => for row in 0..height {
            if row % 256 == 255 {
                runtime.checkpoint()?;
            }
            let first = start(row).div_ceil(step);
            for (ordinal, x) in (first..).zip((first * step - start(row)..width.saturating_sub(2)).step_by(step)) {
                let pixel = row * width + x;
                if mask.is_some_and(|mask| !(mask[pixel] & mask[pixel + 1] & mask[pixel + 2])) {
                    continue;
                }
                let channel = if image.has_bands || image.colours == 1 { 0 } else { ordinal % 3 };
                let run = [0, 1, 2].map(|right| &values[(pixel + right) * channels + channel..][..image.curves()]);
                if run[0].iter().zip(run[1]).any(|(a, b)| a != b) {
                    sample.runs.extend((0..image.curves()).map(|curve| run.map(|pixel| moderate(pixel[curve]))));
                }
            }
        });
        Ok(sample)
    }
}

/// Leaves room for sums and differences.
fn moderate(value: impl Value) -> f64 {
    value.into().clamp(-1e300, 1e300)
}

/// Those of an image that is masked everywhere.
pub(crate) fn no_extremes(width: usize, curves: usize) -> Array3<f64> {
    let mut extremes = Array3::from_elem((2, width, curves), f64::INFINITY);
    extremes.index_axis_mut(Axis(0), 1).fill(f64::NEG_INFINITY);
    extremes
}

#[cfg(feature = "python")]
pub(crate) fn extremes(image: &Screened, runtime: &Runtime) -> Result<Array3<f64>> {
    Ok(widest(extremes_of_parts(&[image], runtime)?.remove(0)))
}

/// For each image, the extremes of some stretches of its rows.
fn extremes_of_parts(images: &[&Screened], runtime: &Runtime) -> Result<Vec<Vec<Array3<f64>>>> {
    let size: usize = images.iter().map(|image| image.shape[0] * image.shape[1] * image.channels).sum();
    let parts = runtime.threads().min(size.div_ceil(THREAD_GRAIN)).div_ceil(images.len());
    let found = runtime.map_each(0..images.len() * parts, |task| {
        let (image, part) = (images[task / parts], task % parts);
        let rows = image.shape[0] * part / parts..image.shape[0] * (part + 1) / parts;
        with_values!(image, values => extremes_of_rows(values, image, rows, runtime))
    })?;
    let mut found = found.into_iter();
    Ok(images.iter().map(|_| found.by_ref().take(parts).collect()).collect())
}

fn widest(parts: Vec<Array3<f64>>) -> Array3<f64> {
    let join = |mut all: Array3<f64>, part: Array3<f64>| {
        all.index_axis_mut(Axis(0), 0).zip_mut_with(&part.index_axis(Axis(0), 0), |a, b| *a = a.min(*b));
        all.index_axis_mut(Axis(0), 1).zip_mut_with(&part.index_axis(Axis(0), 1), |a, b| *a = a.max(*b));
        all
    };
    parts.into_iter().reduce(join).expect("an image has parts")
}

fn extremes_of_rows<T: Value>(
    values: &[T],
    image: &Screened,
    rows: Range<usize>,
    runtime: &Runtime,
) -> Result<Array3<f64>> {
    let (width, channels, mask) = (image.shape[1], image.channels, image.flat_mask());
    let length = width * channels;
    let (lows, highs) = (&mut vec![T::HIGHEST; length][..], &mut vec![T::LOWEST; length][..]);
    for y in rows {
        if y % 256 == 255 {
            runtime.checkpoint()?;
        }
        let row = &values[y * length..][..length];
        dispatch!(runtime.simd(), _ => match mask.map(|mask| &mask[y * width..][..width]) {
            None => widen(row, std::iter::repeat(true), lows, highs),
            Some(mask) if channels == 1 => widen(row, mask.iter().copied(), lows, highs),
            Some(mask) => {
                let mut at = 0;
                for run in mask.chunk_by(|a, b| a == b) {
                    let part = &row[at..at + if run[0] { run.len() * channels } else { 0 }];
                    widen(part, std::iter::repeat(true), &mut lows[at..], &mut highs[at..]);
                    at += run.len() * channels;
                }
            }
        });
    }
    let mut extremes = no_extremes(width, image.curves());
    let (lowest, highest) = extremes.as_slice_mut().expect("it is new").split_at_mut(width * image.curves());
    for channel in 0..image.colours / image.curves() {
        let ends = lows[channel..].iter().zip(&highs[channel..]).step_by(channels / image.curves());
        for ((lowest, highest), (&low, &high)) in lowest.iter_mut().zip(&mut *highest).zip(ends) {
            if low <= high {
                (*lowest, *highest) = (lowest.min(moderate(low)), highest.max(moderate(high)));
            }
        }
    }
    Ok(extremes)
}

/// Widens each range to hold its value, if that is used.
#[inline(always)]
fn widen<T: Value>(values: &[T], used: impl Iterator<Item = bool>, lows: &mut [T], highs: &mut [T]) {
    for (((&value, low), high), is_used) in values.iter().zip(lows).zip(highs).zip(used) {
        *low = if is_used & (value < *low) { value } else { *low };
        *high = if is_used & (value > *high) { value } else { *high };
    }
}
