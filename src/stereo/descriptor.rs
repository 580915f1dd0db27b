//! The four-byte descriptor that pixels are matched by, and the distance between two of them.
//!
//! Two bytes are a census, which survives any change of exposure. The intensity and its horizontal slope
//! count for little, but decide on smooth shading, where every census is the same.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::pair::Frame;
use crate::Result;
use crate::grid::{Around, Padded, load_or_zero};
use crate::image::{ring, ring_where};

/// The census of the inner ring, that of the outer ring, an eighth of the intensity, and the slope.
pub(super) type Descriptor<S> = [<S as Simd>::u8s; 4];

/// The intensity of a pixel that is masked or outside the image. Real ones stay below it.
pub(super) const BLIND: u8 = 0x80;

/// What such a pixel costs: more than a good match, and less than a chance one.
pub(super) const BLIND_COST: u8 = 7;

/// A neighbour whose intensity differs by less than this probably lies on the same surface.
const ALIKE: u8 = 12;

/// The descriptors of some rows of a frame, computed when they are asked for.
pub(super) struct Descriptors<'a> {
    frame: &'a Frame<'a>,
    padded: Padded<u8>,
}

impl<'a> Descriptors<'a> {
    pub fn new(frame: &'a Frame, rows: Range<usize>) -> Result<Self> {
        Ok(Self { frame, padded: Padded::new(frame.image, rows, 2)? })
    }

    /// Passes each vector of row `y`, with its first column, to `visit`.
    #[inline(always)]
    pub fn row<S: Simd>(&self, simd: S, y: usize, mut visit: impl FnMut(usize, Descriptor<S>)) {
        let (around, mask) = (self.padded.around(y), self.frame.mask_row(y));
        for x in (0..self.frame.image.ncols()).step_by(S::u8s::LEN) {
            let mut intensity = around.at::<S, S::u8s>(simd, x, 0, 0) >> 3;
            if let Some(mask) = mask {
                let masked = load_or_zero::<S, S::u8s>(simd, bytemuck::cast_slice(mask), x).simd_eq(0);
                intensity = masked.select(S::u8s::splat(simd, BLIND), intensity);
            }
            visit(x, [ring(simd, around, x, 1), ring(simd, around, x, 2), intensity, slope(simd, around, x)]);
        }
    }

    /// For the vector of row `y` from `x` on, a bit for each pixel of the outer ring that is like the centre.
    #[inline(always)]
    pub fn alike<S: Simd>(&self, simd: S, y: usize, x: usize) -> S::u8s {
        ring_where(
            simd,
            self.padded.around(y),
            x,
            2,
            #[inline(always)]
            |other, centre| (other.max(centre) - other.min(centre)).simd_lt(ALIKE),
        )
    }
}

/// A quarter of the horizontal Sobel filter, clipped to ±63 and offset to be positive.
#[inline(always)]
fn slope<S: Simd>(simd: S, around: Around<u8>, x: usize) -> S::u8s {
    let mut sums = [S::u16s::splat(simd, 0); 2];
    for (down, weight) in [(-1, 1), (0, 2), (1, 1)] {
        let before = around.at::<S, S::u8s>(simd, x, down, -1).widen();
        let after = around.at::<S, S::u8s>(simd, x, down, 1).widen();
        sums = [sums[0] + (after.0 - before.0) * weight, sums[1] + (after.1 - before.1) * weight];
    }
    let (low, high) = (sums[0].bitcast::<S::i16s>() >> 2, sums[1].bitcast::<S::i16s>() >> 2);
    (low.saturating_narrow(high).clamp(-63, 63) + 63).cast_unsigned()
}

/// The cost of matching two pixels, from 0 to 19. Most of it is the Hamming distance of their censuses.
#[inline(always)]
pub(super) fn distance<S: Simd>(simd: S, a: &Descriptor<S>, b: &Descriptor<S>) -> S::u8s {
    let census = (a[0] ^ b[0]).count_ones() + (a[1] ^ b[1]).count_ones();
    let intensity = (a[2] - b[2]).cast_signed().unsigned_abs().min(2);
    let slope = (a[3] - b[3]).cast_signed().unsigned_abs().min(1);
    is_blind::<S>(a[2] | b[2]).select(S::u8s::splat(simd, BLIND_COST), census + intensity + slope)
}

#[inline(always)]
pub(super) fn is_blind<S: Simd>(intensity: S::u8s) -> S::mask8s {
    intensity.cast_signed().simd_lt(0)
}
