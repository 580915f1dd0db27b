//! The stereo matching cost of every pixel, in colour, and mindful of what the other camera sees.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3};

use super::UNKNOWN;
use super::descriptor::{BLIND_COST, Descriptors, is_blind};
use super::pair::{Frame, Pair};
use crate::error::{Result, ensure_shape};
use crate::grid::{Rows, load, load_or_zero, transpose};
use crate::model::{BandCosts, LabelSet};
use crate::runtime::{Buffer, Runtime, dispatch};

/// A pixel's bytes: its four of descriptor, three of colour, and two that differ between the views.
const BYTES: usize = 9;
/// The most that colour adds to a cost, at one for each 8 levels over the three channels.
const COLOUR: u8 = 4;
/// For a point that would hide what the other camera sees.
const IN_THE_WAY: u8 = 5;
/// The high byte of a disparity that is not known.
const NOT_SEEN: u8 = 0xff;

/// What a match from the right side found.
#[derive(Clone, Copy, Debug)]
pub struct Visibility<'a> {
    /// Each right pixel's disparity in the swapped pair, which has the other sign, or [`UNKNOWN`].
    pub right: ArrayView2<'a, i16>,
    /// [`UNKNOWN`] for the left pixels that may be hidden from the right.
    pub left: ArrayView2<'a, i16>,
}

/// The cost of every disparity in a range, for each pixel of the left image.
///
/// Neighbours that are unlike the pixel are left out of its census, so that near objects do not swell.
#[derive(Clone, Debug)]
pub struct PixelCosts<'a> {
    pair: &'a Pair<'a>,
    colours: [Rows<'a, u8>; 2],
    visibility: Option<[Rows<'a, i16>; 2]>,
    first: i16,
    count: usize,
}

impl<'a> PixelCosts<'a> {
    /// Costs of the `count` disparities from `first` up. Each image's `colours` are `(3, rows, columns)`.
    pub fn new(pair: &'a Pair, colours: [ArrayView3<'a, u8>; 2], first: i16, count: usize) -> Result<Self> {
        let [height, width] = pair.shape();
        colours
            .iter()
            .try_for_each(|colours| ensure_shape("colours", colours.shape(), &[3, height, width]))?;
        Ok(Self { pair, colours: colours.map(Rows::new), visibility: None, first, count })
    }

    /// A pixel that may be hidden then costs nothing special behind what the right camera sees, and more before it.
    pub fn with_visibility(self, Visibility { left, right }: Visibility<'a>) -> Result<Self> {
        [left, right]
            .iter()
            .try_for_each(|map| ensure_shape("visibility", map.shape(), &self.pair.shape()))?;
        Ok(Self { visibility: Some([left, right].map(Rows::new)), ..self })
    }

    /// The disparities that the costs are for.
    pub fn labels(&self) -> LabelSet<'static> {
        LabelSet::Range { first: self.first }
    }

    /// A band of one side's pixels, as `[column][byte][row]`.
    #[inline(always)]
    fn columns<S: Simd>(&self, simd: S, frame: &Frame, side: usize, top: usize) -> Result<Buffer<u8>> {
        let (lanes, [height, width]) = (S::u8s::LEN, self.pair.shape());
        let rows = top..height.min(top + lanes);
        let descriptors = Descriptors::new(frame, rows.clone())?;
        let mut buffer = Buffer::new(width.next_multiple_of(lanes) * BYTES * lanes)?;
        let (columns, mut seen) = (buffer.as_mut_slice(), [vec![NOT_SEEN; width], vec![0; width]]);
        for y in rows {
            if let Some(visibility) = &self.visibility {
                let [highs, lows] = &mut seen;
                for ((high, low), &disparity) in highs.iter_mut().zip(lows).zip(visibility[side].row(y)) {
                    let label = if disparity == UNKNOWN {
                        u16::MAX
                    } else {
                        disparity.wrapping_neg().wrapping_sub(self.first) as u16
                    };
                    [*high, *low] =
                        if side == 0 && disparity != UNKNOWN { [0; 2] } else { label.to_be_bytes() };
                }
            }
            descriptors.row(
                simd,
                y,
                #[inline(always)]
                |x, [inner, outer, intensity, slope]| {
                    let colour = |channel| &self.colours[side].row(channel)[y * width..];
                    let last = if side == 0 {
                        descriptors.alike(simd, y, x)
                    } else {
                        load_or_zero(simd, &seen[1], x)
                    };
                    let bytes: [S::u8s; BYTES] = [
                        inner,
                        outer,
                        intensity,
                        slope,
                        load_or_zero(simd, colour(0), x),
                        load_or_zero(simd, colour(1), x),
                        load_or_zero(simd, colour(2), x),
                        load_or_zero(simd, &seen[0], x),
                        last,
                    ];
                    for (byte, out) in
                        bytes.iter().zip(columns[(x + y - top) * BYTES * lanes..].chunks_exact_mut(lanes))
                    {
                        byte.store_slice(out);
                    }
                },
            );
        }
        for tile in columns.chunks_exact_mut(BYTES * lanes * lanes) {
            transpose::<S, S::u8s>(simd, tile);
        }
        Ok(buffer)
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        let (lanes, width) = (S::u8s::LEN, self.pair.shape()[1]);
        let (left, right) =
            (self.columns(simd, &self.pair.left, 0, top)?, self.columns(simd, &self.pair.right, 1, top)?);
        let (left, right) = (left.as_slice(), right.as_slice());
        for (x, costs) in band.chunks_exact_mut(self.count * lanes).take(width).enumerate() {
            if x % 256 == 255 {
                runtime.checkpoint()?;
            }
            let own = pixel(simd, left, x);
            for (label, out) in costs.chunks_exact_mut(lanes).enumerate() {
                let column = x.wrapping_add_signed(-isize::from(self.first)).wrapping_sub(label);
                if column >= width {
                    out.fill(BLIND_COST);
                    continue;
                }
                let other = pixel(simd, right, column);
                let cost = distance(simd, &own, &other);
                if self.visibility.is_some() { as_seen(simd, cost, label, &own, &other) } else { cost }
                    .store_slice(out);
            }
        }
        Ok(())
    }
}

impl BandCosts<u8> for PixelCosts<'_> {
    fn shape(&self) -> [usize; 3] {
        let [height, width] = self.pair.shape();
        [height, width, self.count]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band, runtime))
    }
}

type Pixel<S> = [<S as Simd>::u8s; BYTES];

#[inline(always)]
fn pixel<S: Simd>(simd: S, columns: &[u8], x: usize) -> Pixel<S> {
    let (lanes, mut bytes) = (S::u8s::LEN, [S::u8s::splat(simd, 0); BYTES]);
    let column = &columns[x * BYTES * lanes..][..BYTES * lanes];
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = load(simd, column, index * lanes);
    }
    bytes
}

#[inline(always)]
fn distance<S: Simd>(simd: S, a: &Pixel<S>, b: &Pixel<S>) -> S::u8s {
    let census = (a[0] ^ b[0]).count_ones() + ((a[1] ^ b[1]) & a[8]).count_ones();
    let mut colour = S::u8s::splat(simd, 0);
    for channel in 4..7 {
        colour += (a[channel].max(b[channel]) - a[channel].min(b[channel])).min(8 * COLOUR);
    }
    let cost = census + (colour >> 3).min(COLOUR) + (a[3] ^ b[3]).min(1);
    is_blind::<S>(a[2] | b[2]).select(S::u8s::splat(simd, BLIND_COST), cost)
}

/// The cost of a label, given the one that the right camera found at its match.
#[inline(always)]
fn as_seen<S: Simd>(simd: S, cost: S::u8s, label: usize, own: &Pixel<S>, other: &Pixel<S>) -> S::u8s {
    let (high, low) = (other[7], other[8]);
    let ([above_high, above_low], [below_high, below_low]) =
        ((label as u16 + 1).to_be_bytes(), (label as u16).saturating_sub(1).to_be_bytes());
    let is_hidden = high.simd_gt(above_high) | (high.simd_eq(above_high) & low.simd_gt(above_low));
    let is_before = high.simd_lt(below_high) | (high.simd_eq(below_high) & low.simd_lt(below_low));
    let changed =
        is_hidden.select(S::u8s::splat(simd, BLIND_COST), is_before.select(cost + IN_THE_WAY, cost));
    (own[7].simd_eq(NOT_SEEN) & high.simd_lt(NOT_SEEN)).select(changed, cost)
}
