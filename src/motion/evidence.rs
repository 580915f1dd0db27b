//! How well each cell fits the background, and a shadow on it.

use super::cells::Colours;
use super::lighting::{Conditions, contrast};
use super::model::Spread;
use super::planes::{
    BLOCK, MARGIN, Planes, Window, at_least, at_most, block, block_mut, repeat_ends, square, window,
};
use super::shadows::BINS;
use super::tuning::TUNING;
use crate::Result;
use crate::image::nearest_byte;
use crate::runtime::{Runtime, dispatch};

/// A standard deviation in bytes.
pub(super) const LEVELS: f32 = 8.0;
/// What an object costs in every cell. The other labels cost more or less.
pub(super) const OBJECT_COST: u8 = 32;

/// In deviations. It outweighs four borders, and leaves room in a byte for their messages.
const MOST_EXCESS: f32 = 8.0;

/// The margins hold anything.
pub(super) struct Evidence {
    /// The distance from the background, that label's cost, the distance from a shadow, and the shadow's bin.
    pub bytes: Planes<u8, 4>,
    /// The squared differences from the background, in slope and in colour.
    pub floats: Planes<f32, 2>,
}

/// A block's colours, and the Y of the rows above and below it.
struct Patch<'a> {
    colour: [&'a Window<f32>; 3],
    above: &'a [f32; BLOCK],
    below: &'a [f32; BLOCK],
}

impl<'a> Patch<'a> {
    #[inline(always)]
    fn new(([luma, cb, cr], above, below): ([&'a [f32]; 3], &'a [f32], &'a [f32]), index: usize) -> Self {
        let colour = [window(luma, index), window(cb, index), window(cr, index)];
        Self { colour, above: block(above, index), below: block(below, index) }
    }

    #[inline(always)]
    fn colour(&self, lane: usize) -> [f32; 3] {
        [self.colour[0][MARGIN + lane], self.colour[1][MARGIN + lane], self.colour[2][MARGIN + lane]]
    }

    /// From a cell to those on its left and right, above it and below.
    #[inline(always)]
    fn steps(&self, lane: usize) -> [f32; 4] {
        let (luma, at) = (self.colour[0], MARGIN + lane);
        [
            luma[at - 1] - luma[at],
            luma[at + 1] - luma[at],
            self.above[lane] - luma[at],
            self.below[lane] - luma[at],
        ]
    }
}

/// The squared slope that is left of the frame's steps, after `ratio` times the background's.
///
/// Each axis counts the smaller of its two, so that an object's outline is no evidence against the cell outside it.
#[inline(always)]
fn unexplained(now: [f32; 4], known: [f32; 4], ratio: f32) -> f32 {
    let left = |side: usize| square(now[side] - ratio * known[side]);
    at_least(at_most(left(0), left(1)) + at_most(left(2), left(3)), 0.0)
}

/// A base-2 logarithm to within 0.09, from the bits of a positive number.
#[inline(always)]
fn rough_log2(value: f32) -> f32 {
    (value.to_bits() as i32 - 1_f32.to_bits() as i32) as f32 / (1 << 23) as f32
}

/// `background` stands in for the model's mean, which may be under another light.
pub(super) fn weigh(
    (frame, background): (&Colours, &Colours),
    spread: &[Spread],
    (conditions, threshold): (Conditions, f32),
    runtime: &Runtime,
) -> Result<Evidence> {
    let (mut bytes, mut floats) = (Planes::new(frame.shape())?, Planes::new(frame.shape())?);
    runtime.for_each(bytes.bands().zip(floats.bands()), |(mut bytes, mut floats)| {
        dispatch!(runtime.simd(), _ => for y in bytes.rows.clone() {
            let now = (frame.lines(y, 0), frame.lines(y, -1)[0], frame.lines(y, 1)[0]);
            let known = (background.lines(y, 0), background.lines(y, -1)[0], background.lines(y, 1)[0]);
            let far = [background.lines(y, -2)[0], background.lines(y, 2)[0]];
            let ([surprises, costs, misfits, bins], [slopes, differences]) = (bytes.lines_mut(y), floats.lines_mut(y));
            for (index, spread) in spread[y * frame.blocks()..][..frame.blocks()].iter().enumerate() {
                let cells = Cells { now: Patch::new(now, index), known: Patch::new(known, index), conditions };
                let far = [block(far[0], index), block(far[1], index)];
                let [surprise, cost, slope, difference] = cells.as_background(spread, far, threshold);
                let cost = to_bytes(cost);
                (*block_mut(surprises, index), *block_mut(costs, index)) = (to_bytes(surprise), cost);
                (*block_mut(slopes, index), *block_mut(differences, index)) = (slope, difference);
                // Most blocks are plainly background. The others' margins may hold anything, so they have no say.
                let has_say = &cost[..BLOCK.min(frame.width - index * BLOCK)];
                let is_plain = match has_say.first_chunk::<BLOCK>() {
                    Some(whole) => is_plain(whole),
                    None => is_plain(has_say),
                };
                (*block_mut(misfits, index), *block_mut(bins, index)) = match is_plain {
                    true => ([u8::MAX; BLOCK], [0; BLOCK]),
                    false => cells.as_shadow(),
                };
            }
            repeat_ends(differences, frame.width);
        });
        Ok(())
    })?;
    Ok(Evidence { bytes, floats })
}

#[inline(always)]
fn is_plain(costs: &[u8]) -> bool {
    costs.iter().fold(0, |most, &cost| cost.max(most)) < OBJECT_COST
}

#[inline(always)]
fn to_bytes(levels: [f32; BLOCK]) -> [u8; BLOCK] {
    let mut bytes = [0; BLOCK];
    for at in 0..BLOCK {
        bytes[at] = nearest_byte(levels[at]);
    }
    bytes
}

struct Cells<'a> {
    now: Patch<'a>,
    known: Patch<'a>,
    conditions: Conditions,
}

impl Cells<'_> {
    /// The Mahalanobis distance and the label's cost, in levels, and the squared differences in slope and in colour.
    ///
    /// `far` is the background's Y two rows above and below. A cell that is NaN in either image fits exactly.
    #[inline(always)]
    fn as_background(&self, cell: &Spread, far: [&[f32; BLOCK]; 2], threshold: f32) -> [[f32; BLOCK]; 4] {
        let Conditions { unit, noise, shake } = self.conditions;
        let (mut out, per_width) = ([[0.0; BLOCK]; 4], square(TUNING.wide * unit).recip());
        for lane in 0..BLOCK {
            let (at, now, known) = (MARGIN + lane, self.now.colour(lane), self.known.colour(lane));
            let (luma, chroma) =
                (square(now[0] - known[0]), square(now[1] - known[1]) + square(now[2] - known[2]));
            let slope = unexplained(self.now.steps(lane), self.known.steps(lane), 1.0);

            // Noise is independent from cell to cell, and the prior averages it out. Water and leaves are not, so
            // whatever varies by more than the noise counts several times.
            let sway = at_least(cell.luma[lane] - TUNING.noise_share * noise, 0.0);
            let inflation = 1.0 + TUNING.sway_gain * at_least(sway / cell.luma[lane], 0.0);
            // A young cell does not know its variances yet.
            let doubt = 1.0 + TUNING.young_floor / cell.count[lane];
            let floor = doubt * square(unit);
            let around =
                [self.known.colour[0][at - 2], self.known.colour[0][at + 2], far[0][lane], far[1][lane]];
            let unlearnt =
                TUNING.shake_gain * shake * contrast(known[0], around) + TUNING.noise_floor * noise * doubt;
            let of_luma = inflation * cell.luma[lane] + square(TUNING.luma_floor) * floor + unlearnt;
            let of_chroma = inflation * TUNING.chroma_gain * cell.chroma[lane]
                + square(TUNING.chroma_floor) * floor
                + TUNING.leak * unlearnt;
            let of_slope = TUNING.slope_gain * cell.slope[lane]
                + square(TUNING.slope_floor) * floor
                + TUNING.leak * unlearnt;
            let surprise = at_least(luma / of_luma + chroma / of_chroma + slope / of_slope, 0.0).sqrt();

            // As in a likelihood ratio, a wide background is unlikely to give any one value.
            let width = rough_log2(1.0 + at_most(sway * per_width, 1e3));
            let excess = if surprise > 0.0 { surprise + TUNING.width_gain * width } else { 0.0 } - threshold;
            let most = TUNING.most_for + TUNING.strong_share * (excess - TUNING.most_for);
            let cost = at_most(at_least(at_most(excess, most), -TUNING.most_against), MOST_EXCESS);
            (out[0][lane], out[1][lane]) = (LEVELS * surprise, f32::from(OBJECT_COST) + LEVELS * cost);
            (out[2][lane], out[3][lane]) = (slope, at_least(luma + chroma, 0.0));
        }
        out
    }

    /// The misfit and the bin of a shadow, which multiplies the colour and the texture by one ratio.
    #[inline(always)]
    fn as_shadow(&self) -> ([u8; BLOCK], [u8; BLOCK]) {
        let grain = self.conditions.grain();
        let tint_floor = square(TUNING.tint_floor * self.conditions.unit) + self.conditions.noise;
        let (mut misfits, mut bins) = ([0.0; BLOCK], [0.0; BLOCK]);
        for lane in 0..BLOCK {
            let (now, known) = (self.now.colour(lane), self.known.colour(lane));
            let (ratio, depth) = (now[0] / known[0], known[0] - now[0]);
            let tint = square(now[1] - ratio * known[1]) + square(now[2] - ratio * known[2]);
            let tint = tint / (tint_floor + square(TUNING.tint * depth));
            let (steps, known_steps) = (self.now.steps(lane), self.known.steps(lane));
            let (left, own) = (unexplained(steps, known_steps, ratio), unexplained(steps, known_steps, 0.0));
            let texture =
                at_most(left / (0.5 * grain + square(TUNING.penumbra * depth)), square(TUNING.most_texture));
            let misfit =
                (tint + texture + at_least(left - 2.0 * own, 0.0) * (TUNING.flatness / grain)).sqrt();
            misfits[lane] =
                if (now[0] > 0.0) & (depth > 0.0) { at_most(LEVELS * misfit, 255.0) } else { 255.0 };
            bins[lane] = at_most(BINS as f32 * ratio - 0.5, (BINS - 1) as f32);
        }
        (to_bytes(misfits), to_bytes(bins))
    }
}
