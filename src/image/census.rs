//! The census transform (Zabih and Woodfill 1994): which of its neighbours are brighter than each pixel.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::Result;
use crate::grid::{Around, Padded, store};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// The eight neighbours `(down, right)`, from the lowest bit up.
pub(crate) const RING: [(isize, isize); 8] =
    [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)];

/// A bit for each of the eight pixels `radius` away that is brighter than the centre.
#[inline(always)]
pub(crate) fn ring<S: Simd>(simd: S, around: Around<u8>, x: usize, radius: isize) -> S::u8s {
    ring_where(
        simd,
        around,
        x,
        radius,
        #[inline(always)]
        |other, centre| other.simd_gt(centre),
    )
}

#[inline(always)]
pub(crate) fn ring_where<S: Simd>(
    simd: S,
    around: Around<u8>,
    x: usize,
    radius: isize,
    test: impl Fn(S::u8s, S::u8s) -> S::mask8s,
) -> S::u8s {
    let (centre, zero) = (around.at::<S, S::u8s>(simd, x, 0, 0), S::u8s::splat(simd, 0));
    let mut bits = zero;
    for (bit, (down, right)) in RING.into_iter().enumerate() {
        let neighbour: S::u8s = around.at(simd, x, radius * down, radius * right);
        bits |= test(neighbour, centre).select(S::u8s::splat(simd, 1 << bit), zero);
    }
    bits
}

/// Each pixel's 16-bit census: which of the 8 pixels one step away (low byte) and two steps away (high byte)
/// are brighter than it, each ring in row order. The border repeats.
pub fn census(image: ArrayView2<u8>, runtime: &Runtime) -> Result<Buffer2<u16>> {
    #[inline(always)]
    fn row<S: Simd>(simd: S, around: Around<u8>, out: &mut [u16]) {
        for x in (0..out.len()).step_by(S::u8s::LEN) {
            let (inner, outer) = (ring(simd, around, x, 1).widen(), ring(simd, around, x, 2).widen());
            store(inner.0 | outer.0 << 8, out, x);
            store(inner.1 | outer.1 << 8, out, x + S::u16s::LEN);
        }
    }

    crate::error::ensure_not_empty("image", image.shape())?;
    runtime.build_rows(image.dim(), |rows, out| {
        let padded = Padded::new(image, rows.clone(), 2)?;
        for (y, out) in rows.zip(out.chunks_exact_mut(image.ncols())) {
            dispatch!(runtime.simd(), simd => row(simd, padded.around(y), out));
        }
        Ok(())
    })
}
