//! What a whole frame says: how its light, its noise and the camera's shake differ from the background's.

use ndarray::Array2;

use super::cells::{Colours, LARGEST};
use super::labels::{BACKGROUND, Labels};
use super::planes::{MARGIN, at_least, at_most, repeat_ends, square};
use super::tuning::TUNING;
use crate::error::{Result, ensure};
use crate::image::survey::Survey;
use crate::image::{Image, Scale, Screened, noise_deviation};
use crate::runtime::{Runtime, dispatch};

/// A frame is judged from about this many cells a side,
const LATTICE: usize = 20;
/// and the scale from this many on the same rows.
const SCALE_SAMPLES: usize = 256;
/// The drift is interpolated between this many places a side.
const NODES: usize = 8;

/// How much a frame differs from the background where nothing moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conditions {
    /// One grey level of 255, in the frames' units.
    pub unit: f32,
    /// The variance of a cell's Y.
    pub noise: f32,
    /// The squared difference at an edge, over the edge's [`contrast`].
    pub shake: f32,
}

impl Conditions {
    /// The variance below which a difference means nothing.
    pub fn grain(&self) -> f32 {
        square(TUNING.grain * self.unit) + self.noise
    }
}

/// How steep the background is at a cell, from those two away on each side. Thin lines count too.
#[inline(always)]
pub(super) fn contrast(own: f32, [left, right, above, below]: [f32; 4]) -> f32 {
    at_least(square(left - own) + square(right - own) + square(above - own) + square(below - own), 0.0)
}

/// The Y of a frame and of the background, on a lattice of cells.
pub(super) struct Samples(Vec<Sample>);

struct Sample {
    y: usize,
    x: usize,
    now: f32,
    known: f32,
    contrast: f32,
    /// From its difference to the next cell's.
    step: f32,
    was_background: bool,
}

impl Sample {
    fn tells_the_light(&self, unit: f32) -> bool {
        self.was_background && self.known > TUNING.dark * unit && self.now >= 0.0
    }
}

impl Samples {
    pub fn new(frame: &Colours, background: &Colours, last: &Labels) -> Self {
        let places = |side: usize| (side / LATTICE / 2..side).step_by(side.div_ceil(LATTICE));
        let mut samples = Vec::with_capacity(LATTICE * LATTICE);
        for y in places(frame.height) {
            let ([now, ..], [labels]) = (frame.lines(y, 0), last.lines(y, 0));
            let [above, known, below] = [-2, 0, 2].map(|down| background.lines(y, down)[0]);
            samples.extend(places(frame.width).map(|x| {
                let at = MARGIN + x;
                Sample {
                    y,
                    x,
                    now: now[at],
                    known: known[at],
                    contrast: contrast(known[at], [known[at - 2], known[at + 2], above[at], below[at]]),
                    step: (now[at] - known[at]) - (now[at + 1] - known[at + 1]),
                    was_background: labels[at] == BACKGROUND,
                }
            }));
        }
        Self(samples)
    }

    /// The frame's brightness over the background's, if most of the cells that are not dark agree on it, or else 1.
    ///
    /// Also whether the light has jumped, as it does in a flash, on which they need not agree.
    pub fn gain(&self, unit: f32) -> (f32, bool) {
        let lit = self.0.iter().filter(|sample| sample.tells_the_light(unit));
        let mut ratios: Vec<_> = lit.map(|sample| sample.now / sample.known).collect();
        let Some(gain) = median(&mut ratios) else { return (1.0, false) };
        let agreeing =
            ratios.iter().filter(|&ratio| (ratio - gain).abs() <= TUNING.gain_spread * gain).count();
        let is_common = 2 * agreeing > ratios.len() && (gain - 1.0).abs() > TUNING.least_gain;
        (if is_common { gain } else { 1.0 }, gain.max(1.0 / gain) > TUNING.sudden_gain)
    }

    pub fn conditions(&self, unit: f32) -> Conditions {
        let is_edge = |sample: &&Sample| {
            sample.was_background && sample.contrast > square(TUNING.edge * unit) && !sample.now.is_nan()
        };
        let mut shakes: Vec<_> =
            self.0.iter().filter(is_edge).map(|edge| square(edge.now - edge.known) / edge.contrast).collect();
        let deviation = noise_deviation(self.0.iter().map(|sample| sample.step.into()));
        let shake = median(&mut shakes).map_or(0.0, |shake| shake.min(TUNING.most_shake));
        Conditions { unit, noise: square(deviation as f32), shake }
    }

    /// This `share` of the change in the light on each part of the scene, from the cells that are still background.
    pub fn drift(&self, labels: &Labels, unit: f32, share: f32) -> Drift {
        let (scale, clip) = (labels.shape().map(|side| (NODES - 1) as f32 / side as f32), TUNING.drift_clip);
        // Each node starts from one sample of no change.
        let (mut sums, mut weights) = ([[0.0; NODES]; NODES], [[1.0; NODES]; NODES]);
        for sample in &self.0 {
            if !sample.tells_the_light(unit) || labels.row(sample.y)[0][sample.x] != BACKGROUND {
                continue;
            }
            let change = share * (sample.now / sample.known - 1.0).clamp(-clip, clip);
            let ((top, down), (left, right)) =
                (between_nodes(sample.y, scale[0]), between_nodes(sample.x, scale[1]));
            for (y, along) in [(top, 1.0 - down), (top + 1, down)] {
                for (x, across) in [(left, 1.0 - right), (left + 1, right)] {
                    sums[y][x] += along * across * change;
                    weights[y][x] += along * across;
                }
            }
        }
        Drift {
            gains: std::array::from_fn(|y| std::array::from_fn(|x| 1.0 + sums[y][x] / weights[y][x])),
            scale,
        }
    }
}

/// Of values that are not negative. A few may all belong to one object, so they have none.
fn median(values: &mut [f32]) -> Option<f32> {
    let middle = values.len() / 2;
    (values.len() >= LATTICE).then(|| *values.select_nth_unstable_by_key(middle, |value| value.to_bits()).1)
}

/// A smooth field of gains, such as passing clouds make. It also reaches what objects hide.
pub(super) struct Drift {
    gains: [[f32; NODES]; NODES],
    /// Nodes for each cell, down and across.
    scale: [f32; 2],
}

impl Drift {
    /// The gain in each column of row `y`.
    #[inline(always)]
    pub fn row(&self, y: usize) -> impl Fn(usize) -> f32 {
        let ((top, down), scale) = (between_nodes(y, self.scale[0]), self.scale[1]);
        let [upper, lower] = [self.gains[top], self.gains[top + 1]];
        let row: [f32; NODES] = std::array::from_fn(|x| upper[x] + down * (lower[x] - upper[x]));
        #[inline(always)]
        move |x| {
            let (left, right) = between_nodes(x, scale);
            row[left] + right * (row[left + 1] - row[left])
        }
    }
}

/// The node before a cell, and how far the cell is on its way to the next.
#[inline(always)]
fn between_nodes(cell: usize, scale: f32) -> (usize, f32) {
    let place = cell as i32 as f32 * scale;
    let node = (place as i32).clamp(0, NODES as i32 - 2);
    (node as usize, place - node as f32)
}

/// A value of the background under `gain` times the light.
///
/// What is clipped, or shines by itself, follows only in part. So it goes as far as the frame shows, unless it is
/// hidden.
#[inline(always)]
pub(super) fn relit(known: f32, gain: f32, now: f32, is_hidden: bool) -> f32 {
    let full = gain * known;
    if is_hidden { full } else { at_most(at_least(now, at_most(known, full)), at_least(known, full)) }
}

/// The whole background, [`relit`].
pub(super) fn relight(
    background: &Colours,
    gain: f32,
    (frame, last): (&Colours, &Labels),
    runtime: &Runtime,
) -> Result<Colours> {
    let mut colours = Colours::new(background.shape())?;
    runtime.for_each(colours.bands(), |mut band| {
        dispatch!(runtime.simd(), _ => for y in band.rows.clone() {
            let ([labels], now, known) = (last.lines(y, 0), frame.lines(y, 0), background.lines(y, 0));
            for (plane, out) in band.lines_mut(y).into_iter().enumerate() {
                for (((out, &now), &known), &label) in out.iter_mut().zip(now[plane]).zip(known[plane]).zip(labels) {
                    *out = relit(known, gain, now, (label != BACKGROUND) | now.is_nan()).clamp(-LARGEST, LARGEST);
                }
                repeat_ends(out, background.width);
            }
        });
        Ok(())
    })?;
    Ok(colours)
}

/// One grey level of the background on the shared scale. It is 0 if that is blank.
pub(super) fn unit(background: &Colours, runtime: &Runtime) -> Result<f32> {
    let step = background.height.div_ceil(LATTICE);
    let rows = (0..background.height).step_by(step).map(|y| background.row(y)[0]);
    let luma = Array2::from_shape_vec((rows.len(), background.width), rows.collect::<Vec<_>>().concat());
    let luma = luma.expect("the rows are whole");
    Ok(scale(&Image::from(luma.view()).screen("frame", runtime)?, runtime)?.unit() as f32)
}

fn scale(image: &Screened, runtime: &Runtime) -> Result<Scale> {
    Scale::fit(&[&Survey::new(image, SCALE_SAMPLES, runtime)?], None)
}

/// Refuses a frame whose grey levels single precision cannot resolve, or whose squares it cannot hold.
pub(super) fn check_scale(frame: &Screened, runtime: &Runtime) -> Result<()> {
    let (scale, largest) = (scale(frame, runtime)?, f64::from(LARGEST));
    for (low, span) in (0..frame.curves()).map(|index| scale.curve(index).body()) {
        ensure!(
            span == 0.0 || ((1.0 / largest).max(1e-5 * low.abs()) < span && span < largest - low.abs()),
            "frame",
            "spans {low:e} to {:e}, which float32 cannot resolve; rescale it",
            low + span
        );
    }
    Ok(())
}
