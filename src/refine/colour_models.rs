//! Local colour models, whose evidence snaps a classifier's borders to the image.
//!
//! A class's model is a Parzen estimate of p(colour | class, place): the likeness of a pixel's colour to those of
//! a few samples around it, averaged with the class's probabilities as weights. Dividing by the class's own weight
//! there, unlike a bilateral filter or a dense CRF, gives a small class the same say as a large one.

use std::array::from_fn;
use std::borrow::Cow;

use fearless_simd::prelude::*;
use ndarray::ArrayViewD;

use super::bands::{Bands, Samples};
use super::channels_on;
use super::probabilities::split_channels;
use crate::error::{Result, ensure};
use crate::grid::{Grid, flat, ln, load_or_zero, store};
use crate::runtime::{Runtime, dispatch};

/// The most rows in a band. The others' heights divide it, so chunks should start at its multiples.
pub const TALLEST_BAND: usize = 4;
/// Bands along the samples' radius, at least.
const BANDS_PER_RADIUS: f64 = 6.0;
/// Samples around a pixel. Twice as many gain 1 or 2% of the error.
const SAMPLES: usize = 48;
/// A class that is less probable than this at a pixel gets no evidence there, which spares most of the work.
const PLAUSIBLE: f32 = 0.003;
/// Each model also has this many samples of all classes, so that one with hardly any weight says nothing.
const PRIOR_SAMPLES: f32 = 1.0;
/// The likelihood of a colour that no sample has, where that of a colour that all have is 1.
const OUTLIER: f32 = 0.003;
/// Differences between the channels count this many times as much as their mean, which shading changes.
const CHROMA_GAIN: f32 = 2.0;

/// How colours are weighed against the classifier.
#[derive(Clone, Debug)]
pub struct Snap<'a> {
    /// The image, with its channels last.
    pub colours: ArrayViewD<'a, u8>,
    /// How far the samples lie along each axis, in pixels.
    pub radii: &'a [f64],
    /// The squared difference of colour at which the likeness, `1 / (1 + Δ² / bandwidth)²`, is a quarter.
    pub bandwidth: f32,
    /// The factor of a colour's log likelihood.
    pub gain: f32,
}

pub(super) struct ColourModels<'a> {
    pub bands: Bands,
    palette: Palette<'a>,
    /// The bands' middle rows.
    sample_colours: Samples,
    /// In planes, bands and columns.
    offsets: [[isize; 3]; SAMPLES],
    gain: f32,
}

/// A class that is plausible somewhere in a band's columns, and its samples there.
struct Rival<S: Simd> {
    class: usize,
    weights: [S::f32s; SAMPLES],
    total_weight: S::f32s,
    /// The weighted sum of the likenesses, for the row at hand.
    alike: S::f32s,
}

impl<'a> ColourModels<'a> {
    pub fn new(snap: Snap<'a>, grid: &Grid, runtime: &Runtime) -> Result<Self> {
        let Snap { colours, radii, bandwidth, gain } = snap;
        let channels = channels_on(grid, &colours)?;
        ensure!(
            radii.len() == grid.shape().len() && radii.iter().all(|radius| (0.0..1e9).contains(radius)),
            "radii",
            "are {radii:?}; expected a distance for each axis"
        );
        ensure!(bandwidth >= 1e-20, "bandwidth", "is {bandwidth}; expected a positive number");
        ensure!((0.0..1e20).contains(&gain), "gain", "is {gain}; expected 0 or more");
        let height = (radii[radii.len() - 2] / BANDS_PER_RADIUS) as usize;
        let bands = Bands::new(grid, 1 << height.clamp(1, TALLEST_BAND).ilog2());
        let palette =
            Palette { pixels: flat(colours), channels, width: grid.width(), unit: bandwidth.sqrt().recip() };
        let sample_colours = Samples::build(bands, channels, runtime, |band, out| {
            dispatch!(runtime.simd(), _ => palette.read_row(bands.middle_row(band), out));
            Ok(())
        })?;
        Ok(Self { bands, palette, sample_colours, offsets: offsets(radii, bands.height), gain })
    }

    /// Takes the log likelihood ratios off the `costs` of some of a band's rows, from `first_row` on.
    ///
    /// Those and their `priors` are `[row][class][column]`. `weights` has the same for each band's middle row.
    #[inline(always)]
    pub fn add_evidence<S: Simd>(
        &self,
        simd: S,
        (band, first_row): (usize, usize),
        priors: &[f32],
        weights: &Samples,
        costs: &mut [f32],
    ) {
        let Palette { width, channels, .. } = self.palette;
        let (length, zero) = (weights.planes() * width, S::f32s::splat(simd, 0.0));
        let mut colours = vec![0.0; priors.len() / length * channels * width];
        for (row, out) in (first_row..).zip(colours.chunks_exact_mut(channels * width)) {
            self.palette.read_row(row, out);
        }
        // A sample outside the grid is shifted off the row, where it has no weight.
        let shifts = self.offsets.map(|[planes, bands, columns]| {
            self.bands.beside(band, planes, bands).map_or((band, width as isize), |other| (other, columns))
        });
        let (mut own, mut samples) = (vec![zero; channels], vec![zero; SAMPLES * channels]);
        let (weight_lines, colour_lines) = (weights.lines(), self.sample_colours.lines());
        let mut rivals: Vec<Rival<S>> = Vec::new();
        for x in (0..width).step_by(S::f32s::LEN) {
            let mut count = 0;
            for class in 0..weights.planes() {
                let mut highest = zero;
                for row in priors.chunks_exact(length) {
                    highest =
                        highest.max(load_or_zero::<S, S::f32s>(simd, &row[class * width..][..width], x));
                }
                if highest.simd_ge(PLAUSIBLE).any_true() {
                    if count == rivals.len() {
                        rivals.push(Rival {
                            class,
                            weights: [zero; SAMPLES],
                            total_weight: zero,
                            alike: zero,
                        });
                    }
                    rivals[count].class = class;
                    count += 1;
                }
            }
            if count < 2 {
                continue;
            }
            let rivals = &mut rivals[..count];
            let mut places = [(0, 0); SAMPLES];
            for (place, &(other, shift)) in places.iter_mut().zip(&shifts) {
                *place = (other, weights.column(x, shift));
            }
            for rival in &mut *rivals {
                let mut total = zero;
                for (weight, &(other, column)) in rival.weights.iter_mut().zip(&places) {
                    *weight = weight_lines.load(simd, other, rival.class, column);
                    total += *weight;
                }
                rival.total_weight = total;
            }
            for (sample, &(other, column)) in samples.chunks_exact_mut(channels).zip(&places) {
                for (channel, value) in sample.iter_mut().enumerate() {
                    *value = colour_lines.load(simd, other, channel, column);
                }
            }
            for (row, costs) in costs.chunks_exact_mut(length).enumerate() {
                for (channel, value) in own.iter_mut().enumerate() {
                    *value = load_or_zero(simd, &colours[(row * channels + channel) * width..][..width], x);
                }
                // Known counts keep the pixel's colour in registers.
                let likeness = match own[..] {
                    [grey] => likeness(simd, &[grey], &samples),
                    [red, green, blue] => likeness(simd, &[red, green, blue], &samples),
                    _ => likeness(simd, &own, &samples),
                };
                self.weigh(simd, &likeness, rivals, &priors[row * length..], x, costs);
            }
        }
    }

    /// Takes each plausible class's log likelihood, over that of them all, off its costs from `x` on.
    ///
    /// A lane's result does not depend on which other classes are among the `rivals`.
    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        likeness: &[S::f32s; SAMPLES],
        rivals: &mut [Rival<S>],
        priors: &[f32],
        x: usize,
        costs: &mut [f32],
    ) {
        let (width, zero) = (self.palette.width, S::f32s::splat(simd, 0.0));
        let (mut plausible, mut all_alike, mut all_weight) = (zero, zero, zero);
        for rival in &mut *rivals {
            let mut sums = [zero; 4];
            for (weights, likeness) in
                rival.weights.as_chunks::<4>().0.iter().zip(likeness.as_chunks::<4>().0)
            {
                for part in 0..4 {
                    sums[part] += weights[part] * likeness[part];
                }
            }
            rival.alike = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            let prior: S::f32s = load_or_zero(simd, &priors[rival.class * width..][..width], x);
            let is_plausible = prior.simd_ge(PLAUSIBLE);
            plausible += is_plausible.select(zero + 1.0, zero);
            all_alike += is_plausible.select(rival.alike, zero);
            all_weight += is_plausible.select(rival.total_weight, zero);
        }
        let usual = all_alike / all_weight.max(f32::MIN_POSITIVE);
        for rival in rivals {
            let likelihood = (rival.alike + usual * PRIOR_SAMPLES) / (rival.total_weight + PRIOR_SAMPLES);
            let evidence = ln::<S>((likelihood + OUTLIER) / (usual + OUTLIER)) * self.gain;
            let prior: S::f32s = load_or_zero(simd, &priors[rival.class * width..][..width], x);
            let evidence = (prior.simd_ge(PLAUSIBLE) & plausible.simd_gt(1.0)).select(evidence, zero);
            let costs = &mut costs[rival.class * width..][..width];
            store(load_or_zero::<S, S::f32s>(simd, costs, x) - evidence, costs, x);
        }
    }
}

/// The image, as colours in which the bandwidth is 1.
struct Palette<'a> {
    pixels: Cow<'a, [u8]>,
    channels: usize,
    width: usize,
    unit: f32,
}

impl Palette<'_> {
    /// Writes `[channel][column]`.
    #[inline(always)]
    fn read_row(&self, row: usize, out: &mut [f32]) {
        split_channels(&self.pixels[row * out.len()..][..out.len()], self.channels, out);
        let mut sums = vec![0.0; self.width];
        for channel in out.chunks_exact(self.width) {
            sums.iter_mut().zip(channel).for_each(|(sum, value)| *sum += value);
        }
        let share = (CHROMA_GAIN - 1.0) / self.channels as f32;
        for channel in out.chunks_exact_mut(self.width) {
            for (value, sum) in channel.iter_mut().zip(&sums) {
                *value = self.unit * (CHROMA_GAIN * *value - share * sum);
            }
        }
    }
}

/// How like a colour each of the `[sample][channel]` is, from 0 to 1.
#[inline(always)]
fn likeness<S: Simd>(simd: S, own: &[S::f32s], samples: &[S::f32s]) -> [S::f32s; SAMPLES] {
    let one = S::f32s::splat(simd, 1.0);
    let mut values = [one; SAMPLES];
    for (value, sample) in values.iter_mut().zip(samples.chunks_exact(own.len())) {
        let mut sum = one;
        for (&own, &other) in own.iter().zip(sample) {
            sum += (own - other) * (own - other);
        }
        *value = one / (sum * sum);
    }
    values
}

/// Points that fill a disc or a ball evenly, in opposite pairs: the Halton sequence, without what falls outside.
fn offsets(radii: &[f64], band_height: usize) -> [[isize; 3]; SAMPLES] {
    let radical_inverse = |index: u32, base: u32| {
        let digits = std::iter::successors(Some(index), |rest| Some(rest / base).filter(|&rest| rest > 0));
        let (sum, unit) = digits.fold((0, 1), |(sum, unit), rest| (sum * base + rest % base, unit * base));
        f64::from(sum) / f64::from(unit)
    };
    let mut scales = [0.0; 3];
    scales[3 - radii.len()..].copy_from_slice(radii);
    scales[1] /= band_height as f64;
    let half: Vec<[f64; 3]> = (1..)
        .map(|index| {
            let z = if radii.len() == 3 { 2.0 * radical_inverse(index, 5) - 1.0 } else { 0.0 };
            [z, radical_inverse(index, 3), 2.0 * radical_inverse(index, 2) - 1.0]
        })
        .filter(|point| point.iter().map(|part| part * part).sum::<f64>() <= 1.0)
        .take(SAMPLES / 2)
        .collect();
    from_fn(|index| {
        from_fn(|axis| [1, -1][index % 2] * (half[index / 2][axis] * scales[axis]).round() as isize)
    })
}
