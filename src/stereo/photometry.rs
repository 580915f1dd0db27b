//! Making the two views alike, in exposure, shading and noise, by what a first match found.

use ndarray::{Array3, Array4, ArrayView2, ArrayView3, Axis, s};

use super::level::Level;
use super::tuning::Accurate;
use crate::Result;
use crate::grid::flat;
use crate::image::{Grey, Sample, census, gaussian_blur, interpolate, nearest_byte};
use crate::runtime::{Buffer3, Runtime, dispatch};

/// The left and right images, each `(rows, columns, channels)`.
type Views = [Buffer3<u8>; 2];

/// A sample of the pixels that match, as flat indices in each view.
pub(super) struct Matches(Vec<[usize; 2]>);

impl Matches {
    /// Every fourth row and column of the level that is `halvings` coarser than `matched`.
    pub fn sample(
        (disparity, valid): (ArrayView2<f32>, ArrayView2<bool>),
        is_sure: impl Fn(usize, usize) -> bool,
        halvings: u32,
    ) -> Self {
        const STEP: usize = 4;
        let width = valid.ncols().div_ceil(1 << halvings);
        let lattice = s![..;STEP << halvings, ..;STEP << halvings];
        let disparity = disparity.slice_move(lattice);
        let valid = valid.slice(lattice).into_iter().zip(disparity.indexed_iter());
        let places = valid
            .filter(|&(&valid, ((row, column), _))| {
                valid && is_sure((row * STEP) << halvings, (column * STEP) << halvings)
            })
            .map(|(_, ((row, column), disparity))| {
                let shift = (disparity / (1 << halvings) as f32).round_ties_even() as isize;
                let other = (STEP * column).saturating_add_signed(-shift).min(width - 1);
                [STEP * column, other].map(|x| STEP * row * width + x)
            });
        Self(places.collect())
    }

    /// One channel's values in each view.
    fn values(&self, views: &Views, channel: usize) -> [Vec<u8>; 2] {
        [0, 1].map(|side| {
            let (values, channels) = (views[side].as_slice(), views[side].view().dim().2);
            self.0.iter().map(|places| values[places[side] * channels + channel]).collect()
        })
    }
}

/// The level's greys and its three `colours`, which become `(3, rows, columns)`.
pub(super) fn equalise(
    level: &Level,
    mut colours: Views,
    matches: &Matches,
    runtime: &Runtime,
) -> Result<([Grey; 2], Views)> {
    let tuning = &level.tuning.accurate;
    let [left, right] =
        [level.left, level.right].map(|grey| runtime.copy(grey.pixels().insert_axis(Axis(2))));
    let mut greys = [left?, right?];
    if !matches.0.is_empty() {
        let [own, other] = matches.values(&greys, 0).map(sorted);
        let apart: u64 = own.iter().zip(&other).map(|(a, &b)| u64::from(a.abs_diff(b))).sum();
        let blur = blur_against_noise(level, matches, runtime)?;
        for views in [&mut greys, &mut colours] {
            if apart as f64 / own.len() as f64 > tuning.other_exposure {
                match_histograms(views, matches);
            }
            for view in views.iter_mut().filter(|_| blur > 0.0) {
                let floats = runtime.map(view.view().insert_axis(Axis(0)), f32::from)?;
                let blurred = gaussian_blur(floats.view(), blur, runtime)?;
                *view = runtime.map(blurred.view().remove_axis(Axis(0)), u8::nearest)?;
            }
        }
    }
    let [left, right] = greys.map(|grey| grey.into_shape(level.shape()));
    let greys = [Grey::new(left, level.left.mask.clone()), Grey::new(right, level.right.mask.clone())];
    Ok((greys, match_shading(&colours, matches, tuning, runtime)?))
}

/// A counting sort.
fn sorted(values: Vec<u8>) -> Vec<u8> {
    let mut counts = [0; 256];
    values.iter().for_each(|&value| counts[usize::from(value)] += 1);
    (0..=u8::MAX).zip(counts).flat_map(|(value, count)| std::iter::repeat_n(value, count)).collect()
}

/// The σ for the mean Hamming distance between the censuses of matching pixels.
fn blur_against_noise(level: &Level, matches: &Matches, runtime: &Runtime) -> Result<f64> {
    let (left, right) = (census(level.left.pixels(), runtime)?, census(level.right.pixels(), runtime)?);
    let (left, right) = (left.as_slice(), right.as_slice());
    let bits: u64 =
        matches.0.iter().map(|&[own, other]| u64::from((left[own] ^ right[other]).count_ones())).sum();
    let (bits, table) = (bits as f64 / matches.0.len() as f64, level.tuning.accurate.blur_for_bits);
    Ok(if bits < table[0].0 { 0.0 } else { interpolate(&table, bits) })
}

/// Histogram matching: the right view gets the left's tones, and both lose the highlights and shadows that either has lost.
fn match_histograms(views: &mut Views, matches: &Matches) {
    let channels = views[0].view().dim().2;
    for channel in 0..channels {
        let [own, other] = matches.values(views, channel).map(sorted);
        let (forth, back) = (same_rank(&own, &other), same_rank(&other, &own));
        let low = forth.iter().rposition(|&value| value == forth[0]).expect("the first is") as u8;
        let high = forth.iter().position(|&value| value == forth[255]).expect("the last is") as u8;
        if low >= high {
            continue;
        }
        for (view, table) in views.iter_mut().zip([std::array::from_fn(|value| value as u8), back]) {
            let table = table.map(|value| value.clamp(low, high));
            let values = view.as_mut_slice()[channel..].iter_mut().step_by(channels);
            values.for_each(|value| *value = table[usize::from(*value)]);
        }
    }
}

/// For each byte, the value that has the rank among the sorted `other` values that it has among its `own`.
fn same_rank(own: &[u8], other: &[u8]) -> [u8; 256] {
    std::array::from_fn(|byte| {
        let [below, up_to] =
            [byte, byte + 1].map(|limit| own.partition_point(|&value| usize::from(value) < limit));
        other[below.midpoint(up_to).min(other.len() - 1)]
    })
}

/// Both as `(3, rows, columns)`, with the right one's gain and smooth offset matched to the left's.
fn match_shading(views: &Views, matches: &Matches, tuning: &Accurate, runtime: &Runtime) -> Result<Views> {
    let ((height, width, _), cell) = (views[0].view().dim(), tuning.light_cell);
    let (rows, columns) = (height.div_ceil(cell), width.div_ceil(cell));
    let mut offsets = Array3::zeros((rows, columns, 3));
    let mut gains = [1.0; 3];
    let left = relight(views[0].view(), gains, (offsets.view(), cell), runtime)?;
    if !matches.0.is_empty() {
        let cells: Vec<usize> = matches
            .0
            .iter()
            .map(|[_, place]| place / width / cell * columns + place % width / cell)
            .collect();
        // For each cell, the sum of each channel's errors, and their number.
        let mut sums = vec![[0.0_f64; 4]; rows * columns];
        cells.iter().for_each(|&cell| sums[cell][3] += 1.0);
        let mut shifts = [0.0; 3];
        for channel in 0..3 {
            let [own, other] = matches
                .values(views, channel)
                .map(|values| values.into_iter().map(f32::from).collect::<Vec<_>>());
            gains[channel] = ((deviation(&own) + 1.0) / (deviation(&other) + 1.0)).clamp(0.25, 4.0);
            let errors: Vec<f32> =
                own.iter().zip(&other).map(|(own, other)| own - gains[channel] * other).collect();
            shifts[channel] = mean(&errors);
            for (&cell, error) in cells.iter().zip(errors) {
                sums[cell][channel] += f64::from((error - shifts[channel]).clamp(-20.0, 20.0));
            }
        }
        let sums = Array4::from_shape_fn((1, rows, columns, 4), |(_, y, x, part)| {
            sums[y * columns + x][part] as f32
        });
        let sums = gaussian_blur(sums.view(), tuning.light_blur, runtime)?;
        let sums = sums.view();
        for ((y, x, channel), offset) in offsets.indexed_iter_mut() {
            *offset = shifts[channel] + sums[[0, y, x, channel]] / (sums[[0, y, x, 3]] + 0.3);
        }
    }
    Ok([left, relight(views[1].view(), gains, (offsets.view(), cell), runtime)?])
}

fn mean(values: &[f32]) -> f32 {
    ndarray::aview1(values).sum() / values.len() as f32
}

fn deviation(values: &[f32]) -> f32 {
    let middle = mean(values);
    mean(&values.iter().map(|value| (value - middle).powi(2)).collect::<Vec<_>>()).sqrt()
}

/// `gain × colour + offset`, from `(rows, columns, 3)` to `(3, rows, columns)`.
///
/// `offsets` are `(rows, columns, 3)` for cells of `cell` × `cell` pixels.
fn relight(
    colours: ArrayView3<u8>,
    gains: [f32; 3],
    (offsets, cell): (ArrayView3<f32>, usize),
    runtime: &Runtime,
) -> Result<Buffer3<u8>> {
    let (height, width, _) = colours.dim();
    let colours = flat(colours);
    let planes = runtime.build_rows((3 * height, width), |rows, out| {
        let mut shifts = vec![0.0; width];
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            let (channel, y) = (row / height, row % height);
            shifts.chunks_mut(cell).enumerate().for_each(|(x, shifts)| shifts.fill(offsets[[y / cell, x, channel]]));
            let pixels = colours[3 * y * width..].as_chunks::<3>().0;
            for ((out, pixel), shift) in out.iter_mut().zip(pixels).zip(&shifts) {
                *out = nearest_byte(gains[channel] * f32::from(pixel[channel]) + shift);
            }
        });
        Ok(())
    })?;
    Ok(planes.into_shape((3, height, width)))
}
