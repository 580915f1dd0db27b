//! What is remembered of each cell beside its colour, and how both are learnt.

use bytemuck::{Pod, Zeroable};

use super::cells::Colours;
use super::evidence::{Evidence, LEVELS};
use super::labels::{BACKGROUND, Labels, OBJECT};
use super::lighting::{Conditions, Drift, relit};
use super::planes::{
    BLOCK, MARGIN, Planes, at_least, at_most, band_height, block, block_mut, repeat_ends, square, window,
};
use super::tuning::TUNING;
use crate::Result;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// Where a count stops, while single precision still counts exactly.
const MOST_FRAMES: f32 = 1e7;

/// What a block of cells is judged by. The order of the fields is part of the saved [`State`](super::State).
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Spread {
    /// The variances of Y, of Cb and Cr together, and of the slopes of Y.
    pub luma: [f32; BLOCK],
    pub chroma: [f32; BLOCK],
    pub slope: [f32; BLOCK],
    /// In how many frames the cell has shown this background.
    pub count: [f32; BLOCK],
}

/// What only learning needs, which is saved likewise.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct History {
    /// The last Y that was learnt from,
    pub last: [f32; BLOCK],
    /// and the recent mean square of its changes.
    pub unrest: [f32; BLOCK],
    /// For how many frames in a row the cell has not been background.
    pub absent: [f32; BLOCK],
    /// In what share of recent frames it has entered or left an object, or crossed its mean while hidden.
    pub blinking: [f32; BLOCK],
    /// How much of the frame the full-size picture has yet to take, against what it has. It is infinite for all.
    pub owed: [f32; BLOCK],
}

/// The background, as a Gaussian for each cell. Blocks are in `(rows, blocks)`.
#[derive(Debug)]
pub(super) struct Model {
    pub mean: Colours,
    pub spread: Buffer2<Spread>,
    pub history: Buffer2<History>,
    /// Those of the last frame.
    pub labels: Labels,
}

/// A frame, and all that was found in it.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub colours: &'a Colours,
    pub evidence: &'a Evidence,
    pub labels: &'a Labels,
    pub conditions: Conditions,
    /// The learning rate,
    pub rate: f32,
    /// and how many frames this one stands for.
    pub frames: f32,
}

impl Lesson<'_> {
    /// From 0 for a frozen background, to 1 for one that learns as fast as usual.
    #[inline(always)]
    pub fn openness(&self) -> f32 {
        at_most(self.rate / TUNING.usual_rate, 1.0)
    }
}

impl Model {
    /// That of one frame.
    pub fn new(mean: Colours) -> Result<Self> {
        let shape = (mean.height, mean.blocks());
        let (mut spread, mut history) =
            (Buffer2::<Spread>::zeroed(shape)?, Buffer2::<History>::zeroed(shape)?);
        for (((y, index), spread), history) in
            spread.view_mut().indexed_iter_mut().zip(history.as_mut_slice())
        {
            history.last = *block(mean.lines(y, 0)[0], index);
            spread.count = history.last.map(|luma| f32::from(!luma.is_nan()));
        }
        Ok(Self { labels: Planes::filled(mean.shape(), BACKGROUND)?, mean, spread, history })
    }

    /// Moves the cells that show the background towards the frame. Returns 1 for those that rest at something else.
    pub fn learn(&mut self, lesson: Lesson, drift: &Drift, runtime: &Runtime) -> Result<Planes<u8, 1>> {
        let (Lesson { colours, evidence, labels, .. }, last) = (lesson, &self.labels);
        let (width, blocks, mut resting) = (colours.width, colours.blocks(), Planes::new(colours.shape())?);
        let size = band_height(width) * blocks;
        let statistics =
            self.spread.as_mut_slice().chunks_mut(size).zip(self.history.as_mut_slice().chunks_mut(size));
        let bands = self.mean.bands().zip(resting.bands()).zip(statistics);
        runtime.for_each(bands, |((mut means, mut resting), (spread, history))| {
            let rows = means.rows.clone().zip(spread.chunks_exact_mut(blocks).zip(history.chunks_exact_mut(blocks)));
            dispatch!(runtime.simd(), _ => for (y, (spread, history)) in rows {
                let ([luma, cb, cr], [resting], now) = (means.lines_mut(y), resting.lines_mut(y), colours.lines(y, 0));
                let ([above], [own], [below]) = (labels.lines(y, -1), labels.lines(y, 0), labels.lines(y, 1));
                let ([surprise, ..], [slope, _]) = (evidence.bytes.lines(y, 0), evidence.floats.lines(y, 0));
                let ([was], gain) = (last.lines(y, 0), drift.row(y));
                for (index, (spread, history)) in spread.iter_mut().zip(history).enumerate() {
                    let (above, around, below) = (block(above, index), window(own, index), block(below, index));
                    let mut near = [0; BLOCK];
                    for (lane, near) in near.iter_mut().enumerate() {
                        let at = MARGIN + lane;
                        *near = around[at - 1] | around[at] | around[at + 1] | above[lane] | below[lane];
                    }
                    let seen = Seen {
                        colour: [block(now[0], index), block(now[1], index), block(now[2], index)],
                        slope: block(slope, index),
                        surprise: block(surprise, index),
                        label: block(own, index),
                        last_label: block(was, index),
                        near: &near,
                        gains: [gain(index * BLOCK), gain((index + 1) * BLOCK)],
                    };
                    let means = [block_mut(luma, index), block_mut(cb, index), block_mut(cr, index)];
                    *block_mut(resting, index) = seen.teach(means, spread, history, &lesson);
                }
                for line in [luma, cb, cr] {
                    repeat_ends(line, width);
                }
                repeat_ends(resting, width);
            });
            Ok(())
        })?;
        Ok(resting)
    }
}

/// What a frame shows of a block.
struct Seen<'a> {
    colour: [&'a [f32; BLOCK]; 3],
    slope: &'a [f32; BLOCK],
    surprise: &'a [u8; BLOCK],
    label: &'a [u8; BLOCK],
    last_label: &'a [u8; BLOCK],
    /// Not 0 on and beside what is not background.
    near: &'a [u8; BLOCK],
    /// The drift at both ends.
    gains: [f32; 2],
}

impl Seen<'_> {
    #[inline(always)]
    fn teach(
        &self,
        mean: [&mut [f32; BLOCK]; 3],
        cell: &mut Spread,
        past: &mut History,
        lesson: &Lesson,
    ) -> [u8; BLOCK] {
        let (frames, grain) = (lesson.frames, lesson.conditions.grain());
        let (rate, openness) = (at_most(frames * lesson.rate, 1.0), lesson.openness());
        // It keeps what decays from becoming a slow subnormal.
        let tiny = 1e-6 * grain;
        // Results go to arrays of its own first, so that the compiler knows that nothing overlaps.
        let (mut new_mean, mut new_cell, mut new_past) =
            ([[0.0; BLOCK]; 3], Spread::zeroed(), History::zeroed());
        let mut resting = [0; BLOCK];
        for at in 0..BLOCK {
            let now = [self.colour[0][at], self.colour[1][at], self.colour[2][at]];
            let (is_seen, is_new, count) = (!now[0].is_nan(), mean[0][at].is_nan(), cell.count[at]);
            let (is_known, is_hidden) = (is_seen & !is_new, self.near[at] != BACKGROUND);
            let if_known = |value: f32| if is_known { value } else { 0.0 };

            let gain = self.gains[0] + (self.gains[1] - self.gains[0]) * (at as f32 / BLOCK as f32);
            let gain = if is_known { gain } else { 1.0 };
            let lit = [relit(mean[0][at], gain, now[0], is_hidden), gain * mean[1][at], gain * mean[2][at]];
            let step = [if_known(now[0] - lit[0]), if_known(now[1] - lit[1]), if_known(now[2] - lit[2])];
            let (luma, chroma) = (square(step[0]), square(step[1]) + square(step[2]));

            let absent = if self.label[at] == BACKGROUND { 0.0 } else { past.absent[at] + frames };
            let change = at_least(square(now[0] - past.last[at]), tiny);
            let unrest = past.unrest[at] + TUNING.unrest_rate * (change - past.unrest[at]);
            let is_still = unrest < square(TUNING.stillness) * (luma + chroma) + grain;
            resting[at] = u8::from(absent > if is_still { 0.0 } else { TUNING.long_patience });
            let has_flipped = (self.label[at] ^ self.last_label[at]) & OBJECT != 0;
            let has_crossed = is_hidden & (change > TUNING.overshoot * (luma + chroma) + grain);
            let blinks = if has_flipped | has_crossed { 1.0 } else { 1e-6 };
            let blinking = past.blinking[at] + TUNING.blink_rate * (blinks - past.blinking[at]);
            (new_past.last[at], new_past.unrest[at]) = (now[0], unrest);
            (new_past.absent[at], new_past.blinking[at]) = (absent, blinking);

            // At first, all frames count equally.
            let equal = if count < TUNING.learnt { frames / (count + frames) } else { 0.0 };
            let (of_mean, of_variance) =
                (at_least(rate, equal), at_least(TUNING.variance_rate * rate, equal));
            let of_mean = if is_hidden { 0.0 } else { if_known(of_mean) };
            for plane in 0..3 {
                new_mean[plane][at] = if is_new { now[plane] } else { lit[plane] + of_mean * step[plane] };
            }
            new_past.owed[at] = past.owed[at] + of_mean;
            new_cell.count[at] =
                at_most(count + if is_seen & !is_hidden { frames } else { 0.0 }, MOST_FRAMES);

            // Leaves blink where objects only pass, so a variance that is too low can grow even under a label.
            let youth = at_least(1.0 - (count + absent) * TUNING.warm_up.recip(), 0.0);
            let hidden = TUNING.young_variance * youth * of_variance
                + TUNING.blink_gain * frames * openness * square(blinking);
            let of_variance = if_known(if is_hidden { hidden } else { of_variance });
            // Huber's weight.
            let weight =
                square(at_most(TUNING.variance_clip * LEVELS / (f32::from(self.surprise[at]) + 0.5), 1.0));
            let excess = at_least(1.0 - TUNING.calm_ratio * unrest / cell.luma[at], 0.0);
            let kept = (1.0 - of_variance) * (1.0 - if_known(TUNING.calm_rate * openness) * excess);
            let blend = |variance: f32, square: f32| kept * variance + of_variance * (weight * square + tiny);
            new_cell.luma[at] = blend(cell.luma[at], luma);
            new_cell.chroma[at] = blend(cell.chroma[at], chroma);
            new_cell.slope[at] = blend(cell.slope[at], self.slope[at]);
        }
        (*mean[0], *mean[1], *mean[2], *cell, *past) =
            (new_mean[0], new_mean[1], new_mean[2], new_cell, new_past);
        resting
    }
}
