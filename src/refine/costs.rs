//! Unary costs from a classifier's probabilities, and from local colour models that snap its borders to the image.
//!
//! A class's model is a Parzen estimate of p(colour | class, place): the likeness of a pixel's colour to those of
//! a few samples around it, averaged with the class's probabilities as weights. Dividing by the class's own weight
//! there, unlike a bilateral filter or a dense CRF, gives a small class the same say as a large one.

use std::array::from_fn;

use fearless_simd::prelude::*;
use ndarray::{ArrayViewD, IxDyn};

use super::borders::channels_on;
use super::probabilities::{Probabilities, split_channels};
use crate::error::{Result, ensure};
use crate::grid::{Grid, MAX_LANES, exp_minus, flat, ln, load, load_or_zero, store};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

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

/// Each class's negative log probability, which counts as `floor` at least, in the layout of `probabilities`.
///
/// With a `snap`, the colour models are fitted to the probabilities, and again to the posteriors that they give.
/// The second models' evidence is added to the costs.
pub fn class_costs(
    probabilities: ArrayViewD<f32>,
    mask: Option<ArrayViewD<bool>>,
    floor: f32,
    snap: Option<Snap>,
    runtime: &Runtime,
) -> Result<Buffer<f32, IxDyn>> {
    ensure!((1e-30..=1.0).contains(&floor), "floor", "is {floor}; expected a positive probability");
    let given = Probabilities::new(probabilities.view(), mask.as_ref().map(|mask| mask.view()))?;
    let (grid, width) = (&given.grid, given.grid.width());
    let length = given.count * width;
    // These and the posteriors are `[row][class][column]`.
    let priors = runtime.build_rows((grid.rows(), length), |rows, out| {
        let mut totals = vec![0.0; width];
        dispatch!(runtime.simd(), _ => {
            for (row, out) in rows.zip(out.chunks_exact_mut(length)) {
                given.read_row(row, out, &mut totals)?;
            }
            Ok(())
        })
    })?;
    let models = snap.map(|snap| ColourModels::new(snap, grid, runtime)).transpose()?;
    let pass = |weights: &Buffer2<f32>, output: Output| {
        runtime.build_rows((grid.rows(), length), |rows, out| {
            let mut costs = Buffer::<f32>::new(length)?;
            let costs = costs.as_mut_slice();
            dispatch!(runtime.simd(), simd => {
                for (row, out) in rows.zip(out.chunks_exact_mut(length)) {
                    runtime.checkpoint()?;
                    let priors = &priors.as_slice()[row * length..][..length];
                    negative_logs(simd, priors, floor, costs);
                    if let Some(models) = &models {
                        models.add_evidence(simd, row, priors, weights.as_slice(), costs);
                    }
                    match output {
                        Output::Posteriors => softmin(simd, costs, priors, width, out),
                        Output::Costs => join_classes(costs, given.count, out),
                    }
                }
                Ok(())
            })
        })
    };
    let posteriors = models.as_ref().map(|_| pass(&priors, Output::Posteriors)).transpose()?;
    Ok(pass(posteriors.as_ref().unwrap_or(&priors), Output::Costs)?.into_shape(probabilities.shape()))
}

#[derive(Clone, Copy)]
enum Output {
    Posteriors,
    Costs,
}

struct ColourModels {
    sides: [usize; 3],
    channels: usize,
    /// `[row][channel][column]`, in units of the bandwidth's root.
    colours: Buffer2<f32>,
    offsets: [[isize; 3]; SAMPLES],
    gain: f32,
}

impl ColourModels {
    fn new(snap: Snap, grid: &Grid, runtime: &Runtime) -> Result<Self> {
        let Snap { colours, radii, bandwidth, gain } = snap;
        let (channels, width) = (channels_on(grid, &colours)?, grid.width());
        ensure!(
            radii.len() == grid.shape().len() && radii.iter().all(|radius| (0.0..1e9).contains(radius)),
            "radii",
            "are {radii:?}; expected a distance for each axis"
        );
        ensure!(bandwidth >= 1e-20, "bandwidth", "is {bandwidth}; expected a positive number");
        ensure!((0.0..1e20).contains(&gain), "gain", "is {gain}; expected 0 or more");
        let (pixels, length, unit) = (flat(colours), channels * width, bandwidth.sqrt().recip());
        let colours = runtime.build_rows((grid.rows(), length), |rows, out| {
            let mut sums = vec![0.0; width];
            dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(length)) {
                split_channels(&pixels[row * length..][..length], channels, out);
                sums.fill(0.0);
                for channel in out.chunks_exact(width) {
                    sums.iter_mut().zip(channel).for_each(|(sum, value)| *sum += value);
                }
                let share = (CHROMA_GAIN - 1.0) / channels as f32;
                for channel in out.chunks_exact_mut(width) {
                    for (value, sum) in channel.iter_mut().zip(&sums) {
                        *value = unit * (CHROMA_GAIN * *value - share * sum);
                    }
                }
            });
            Ok(())
        })?;
        Ok(Self { sides: grid.sides, channels, colours, offsets: offsets(radii), gain })
    }

    /// Takes the log likelihood ratios off a row's `costs`. `weights` has each class's share of every pixel.
    #[inline(always)]
    fn add_evidence<S: Simd>(&self, simd: S, row: usize, priors: &[f32], weights: &[f32], costs: &mut [f32]) {
        let [depth, height, width] = self.sides;
        let (zero, one) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 1.0));
        // The row and the shift of each sample that is in the grid.
        let samples: Vec<(usize, isize)> = (self.offsets.iter())
            .filter_map(|&[dz, dy, dx]| {
                let (z, y) = ((row / height).wrapping_add_signed(dz), (row % height).wrapping_add_signed(dy));
                (z < depth && y < height).then(|| (z * height + y, dx))
            })
            .collect();
        let mut rivals = Vec::new();
        for x in (0..width).step_by(S::f32s::LEN) {
            let (mut plausible, mut any_choice) = (zero, false);
            rivals.clear();
            for (class, priors) in priors.chunks_exact(width).enumerate() {
                let is_plausible = load_or_zero::<S, S::f32s>(simd, priors, x).simd_ge(PLAUSIBLE);
                if is_plausible.any_true() {
                    plausible += is_plausible.select(one, zero);
                    any_choice = plausible.simd_gt(1.0).any_true();
                    rivals.push((class, is_plausible, zero, zero));
                }
            }
            if !any_choice {
                continue;
            }
            let likeness = self.likeness(simd, row, x, &samples);
            let (mut all_alike, mut all_weight) = (zero, zero);
            for (class, is_plausible, alike, weight) in &mut rivals {
                let (weights, mut sums) = (&weights[*class * width..], [zero; 2]);
                for (&(other, shift), &likeness) in samples.iter().zip(&likeness) {
                    let share = load_shifted(simd, &weights[other * priors.len()..][..width], x, shift);
                    sums = [sums[0] + share * likeness, sums[1] + share];
                }
                [*alike, *weight] = sums;
                all_alike += is_plausible.select(*alike, zero);
                all_weight += is_plausible.select(*weight, zero);
            }
            let usual = all_alike / all_weight.max(f32::MIN_POSITIVE);
            for &(class, is_plausible, alike, weight) in &rivals {
                let likelihood = (alike + usual * PRIOR_SAMPLES) / (weight + PRIOR_SAMPLES);
                let evidence = ln::<S>((likelihood + OUTLIER) / (usual + OUTLIER)) * self.gain;
                // A lane's result must not depend on the lanes beside it.
                let evidence = (is_plausible & plausible.simd_gt(1.0)).select(evidence, zero);
                let costs = &mut costs[class * width..][..width];
                store(load_or_zero::<S, S::f32s>(simd, costs, x) - evidence, costs, x);
            }
        }
    }

    /// How like each sample's colour the pixels from `x` on are, from 0 to 1.
    #[inline(always)]
    fn likeness<S: Simd>(
        &self,
        simd: S,
        row: usize,
        x: usize,
        samples: &[(usize, isize)],
    ) -> [S::f32s; SAMPLES] {
        let (width, one) = (self.sides[2], S::f32s::splat(simd, 1.0));
        let length = self.channels * width;
        let mut values = [one; SAMPLES];
        for channel in 0..self.channels {
            let colours = &self.colours.as_slice()[channel * width..];
            let own: S::f32s = load_or_zero(simd, &colours[row * length..][..width], x);
            for (value, &(other, shift)) in values.iter_mut().zip(samples) {
                let difference = own - load_shifted(simd, &colours[other * length..][..width], x, shift);
                *value += difference * difference;
            }
        }
        for value in &mut values {
            *value = one / (*value * *value);
        }
        values
    }
}

/// Points that fill a disc or a ball evenly, in opposite pairs: the Halton sequence, without what falls outside.
fn offsets(radii: &[f64]) -> [[isize; 3]; SAMPLES] {
    let radical_inverse = |index: u32, base: u32| {
        let digits = std::iter::successors(Some(index), |rest| Some(rest / base).filter(|&rest| rest > 0));
        let (sum, unit) = digits.fold((0, 1), |(sum, unit), rest| (sum * base + rest % base, unit * base));
        f64::from(sum) / f64::from(unit)
    };
    let mut scales = [0.0; 3];
    scales[3 - radii.len()..].copy_from_slice(radii);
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

/// The vector that starts at `x + shift`, with zeros beyond both ends of the row.
#[inline(always)]
fn load_shifted<S: Simd>(simd: S, row: &[f32], x: usize, shift: isize) -> S::f32s {
    let (start, lanes) = (x as isize + shift, S::f32s::LEN as isize);
    if start >= 0 && start + lanes <= row.len() as isize {
        return load(simd, row, start as usize);
    }
    let (from, to) = (start.max(0), (start + lanes).min(row.len() as isize));
    if from >= to {
        return S::f32s::splat(simd, 0.0);
    }
    let mut values = [0.0; MAX_LANES / size_of::<f32>()];
    values[(from - start) as usize..(to - start) as usize].copy_from_slice(&row[from as usize..to as usize]);
    load(simd, &values, 0)
}

#[inline(always)]
fn negative_logs<S: Simd>(simd: S, values: &[f32], floor: f32, out: &mut [f32]) {
    for at in (0..values.len()).step_by(S::f32s::LEN) {
        store(-ln::<S>(load_or_zero::<S, S::f32s>(simd, values, at).max(floor)), out, at);
    }
}

/// The posteriors of a row's `costs`. A pixel whose `priors` are all 0, as a masked one's are, gets 0.
#[inline(always)]
fn softmin<S: Simd>(simd: S, costs: &[f32], priors: &[f32], width: usize, out: &mut [f32]) {
    let zero = S::f32s::splat(simd, 0.0);
    for x in (0..width).step_by(S::f32s::LEN) {
        let (mut lowest, mut known, mut total) = (S::f32s::splat(simd, f32::MAX), zero, zero);
        for (costs, priors) in costs.chunks_exact(width).zip(priors.chunks_exact(width)) {
            lowest = lowest.min(load_or_zero::<S, S::f32s>(simd, costs, x));
            known += load_or_zero::<S, S::f32s>(simd, priors, x);
        }
        for (costs, out) in costs.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
            // Limited, so that no product with a likeness is subnormal, which is slow.
            let odds = exp_minus::<S>((load_or_zero::<S, S::f32s>(simd, costs, x) - lowest).min(20.0));
            total += odds;
            store(odds, out, x);
        }
        let scale = known / total;
        for out in out.chunks_exact_mut(width) {
            store(load_or_zero::<S, S::f32s>(simd, out, x) * scale, out, x);
        }
    }
}

/// Turns `[class][column]` into `[column][class]`.
#[inline(always)]
fn join_classes(classes: &[f32], count: usize, out: &mut [f32]) {
    let width = classes.len() / count;
    if count == 2 {
        let pairs = classes[..width].iter().zip(&classes[width..]);
        return out.as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(out, (&a, &b))| *out = [a, b]);
    }
    for (x, out) in out.chunks_exact_mut(count).enumerate() {
        out.iter_mut().zip(classes.chunks_exact(width)).for_each(|(out, class)| *out = class[x]);
    }
}
