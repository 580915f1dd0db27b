//! Filters over each disparity's neighbourhood. Borders repeat.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::UNKNOWN;
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::{Around, Padded, store};
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

/// Builds an array of `$shape` by calling `$row(simd, around, out, ...)` for each row of `$map`.
macro_rules! filter {
    ($map:expr, $radius:expr, $shape:expr, $runtime:expr, $row:ident($($argument:expr),*)) => {{
        ensure_not_empty("disparity", $map.shape())?;
        $runtime.build_rows($shape, |rows, out| {
            let padded = Padded::new($map, rows.clone(), $radius)?;
            let row_length = out.len() / rows.len();
            dispatch!($runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(row_length)) {
                $row(simd, padded.around(y), out, $($argument),*);
            });
            Ok(())
        })
    }};
}

/// The median of each 3×3 neighbourhood.
pub fn median(disparity: ArrayView2<i16>, runtime: &Runtime) -> Result<Buffer2<i16>> {
    filter!(disparity, 1, disparity.dim(), runtime, median_row())
}

#[inline(always)]
fn median_row<S: Simd>(simd: S, around: Around<i16>, out: &mut [i16]) {
    #[inline(always)]
    fn sorted<S: Simd, V: SimdBase<S>>(a: V, b: V, c: V) -> [V; 3] {
        let (low, high) = (a.min(b), a.max(b));
        [low.min(c), low.max(high.min(c)), high.max(c)]
    }

    for x in (0..out.len()).step_by(S::i16s::LEN) {
        let mut rows = [[S::i16s::splat(simd, 0); 3]; 3];
        for (down, row) in (-1..).zip(&mut rows) {
            *row = sorted(
                around.at(simd, x, down, -1),
                around.at(simd, x, down, 0),
                around.at(simd, x, down, 1),
            );
        }
        let [a, b, c] = rows;
        store(
            sorted(a[0].max(b[0]).max(c[0]), sorted(a[1], b[1], c[1])[1], a[2].min(b[2]).min(c[2]))[1],
            out,
            x,
        );
    }
}

/// A speckle filter: makes [`UNKNOWN`] each disparity that fewer than `support` of the 25 around it, itself included, lie within
/// 2 of. Wrong matches come in small clumps.
pub fn despeckle(disparity: ArrayView2<i16>, support: u8, runtime: &Runtime) -> Result<Buffer2<i16>> {
    filter!(disparity, 2, disparity.dim(), runtime, despeckle_row(support))
}

#[inline(always)]
fn despeckle_row<S: Simd>(simd: S, around: Around<i16>, out: &mut [i16], support: u8) {
    for x in (0..out.len()).step_by(S::i16s::LEN) {
        let centre: S::i16s = around.at(simd, x, 0, 0);
        let mut count = S::i16s::splat(simd, 0);
        for down in -2..3 {
            for right in -2..3 {
                let difference = around.at::<S, S::i16s>(simd, x, down, right) - (centre - 2);
                count = difference.cast_unsigned().simd_le(4).select(count + 1, count);
            }
        }
        store(count.simd_lt(i16::from(support)).select(S::i16s::splat(simd, UNKNOWN), centre), out, x);
    }
}

/// Candidates for the children of each coarse pixel, with shape `(rows, candidates, columns)`.
///
/// They are its own disparity, and the lowest and highest within two pixels, which let a depth edge move. Coarse
/// disparities are multiplied by `scale`. If that is over 1, one less and one more than its own are candidates too.
/// All stay inside `low..=high`.
pub fn candidates(
    coarse: ArrayView2<i16>,
    scale: u8,
    (low, high): (i16, i16),
    runtime: &Runtime,
) -> Result<Buffer3<i16>> {
    ensure!(low <= high, "disparity_range", "is ({low}, {high}); expected the lowest first");
    let count = if scale == 1 { 3 } else { 5 };
    // With only three candidates, an extreme this near is a slant's, and the pixel needs the step next to its own.
    let slant = if scale == 1 { 2 } else { 0 };
    filter!(
        coarse,
        2,
        (coarse.nrows(), count, coarse.ncols()),
        runtime,
        candidates_row(scale, (count, slant), (low, high))
    )
}

#[inline(always)]
fn candidates_row<S: Simd>(
    simd: S,
    around: Around<i16>,
    out: &mut [i16],
    scale: u8,
    (count, slant): (usize, i16),
    (low, high): (i16, i16),
) {
    let width = out.len() / count;
    for x in (0..width).step_by(S::i16s::LEN) {
        let own: S::i16s = around.at(simd, x, 0, 0);
        let (mut lowest, mut highest) = (own, own);
        for down in -2..3 {
            for right in -2..3 {
                let other: S::i16s = around.at(simd, x, down, right);
                (lowest, highest) = (lowest.min(other), highest.max(other));
            }
        }
        let [own, lowest, highest] =
            [own * i16::from(scale), lowest * i16::from(scale), highest * i16::from(scale)];
        let (less, more) = (own.saturating_sub(1), own.saturating_add(1));
        let lowest = (own - lowest).simd_le(slant).select(lowest.max(less), lowest);
        let highest = (highest - own).simd_le(slant).select(highest.min(more), highest);
        let candidates = [own, lowest, highest, less, more];
        for (candidate, out) in candidates.into_iter().zip(out.chunks_exact_mut(width)) {
            store(candidate.max(low).min(high), out, x);
        }
    }
}
