//! Contrast-sensitive caps on the smoothness, which let disparity jump where the image does.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3};

use crate::error::{Result, ensure_not_empty};
use crate::grid::{Rows, load_or_zero, store};
use crate::image::nearest_byte;
use crate::model::PerEdge;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// For each edge, the first of `caps`, or the second if its pixels differ by `threshold` or more.
pub fn contrast_caps(
    image: ArrayView2<u8>,
    threshold: u8,
    caps: (u8, u8),
    runtime: &Runtime,
) -> Result<PerEdge<Buffer2<u8>>> {
    ensure_not_empty("image", image.shape())?;
    let (height, width) = image.dim();
    let image = Rows::new(image);
    let towards = |down: usize, right: usize| {
        runtime.build_rows((height - down, width - right), |rows, out| {
            dispatch!(runtime.simd(), simd => for (index, y) in rows.enumerate() {
                let ends = [image.onwards(y), &image.onwards(y + down)[right..]];
                // A vector may run over into the next row, which is written afterwards.
                cap_row(simd, ends, threshold, caps, width - right, &mut out[index * (width - right)..]);
            });
            Ok(())
        })
    };
    Ok(PerEdge { down: towards(1, 0)?, right: towards(0, 1)? })
}

#[inline(always)]
fn cap_row<S: Simd>(simd: S, ends: [&[u8]; 2], threshold: u8, caps: (u8, u8), width: usize, out: &mut [u8]) {
    let (within, across) = (S::u8s::splat(simd, caps.0), S::u8s::splat(simd, caps.1));
    for x in (0..width).step_by(S::u8s::LEN) {
        let (a, b): (S::u8s, S::u8s) = (load_or_zero(simd, ends[0], x), load_or_zero(simd, ends[1], x));
        store((a.max(b) - a.min(b)).simd_lt(threshold).select(within, across), out, x);
    }
}

/// For each difference, a cap that falls from the first to the second by a factor e over every `edge` levels.
pub fn fading_caps((within, across): (u8, u8), edge: f64) -> [u8; 256] {
    let (ratio, mut excess) = ((-edge.recip()).exp(), f64::from(within) - f64::from(across));
    [(); 256].map(|()| {
        let cap = (f64::from(across) + excess + 0.5) as u8;
        excess *= ratio;
        cap
    })
}

/// For each edge, the entry of `caps` at the largest difference in any of the `(channels, rows, columns)` colours.
pub fn graded_caps(
    colours: ArrayView3<f32>,
    caps: &[u8; 256],
    runtime: &Runtime,
) -> Result<PerEdge<Buffer2<u8>>> {
    ensure_not_empty("colours", colours.shape())?;
    let ((channels, height, width), colours) = (colours.dim(), Rows::new(colours));
    let towards = |down: usize, right: usize| {
        runtime.build_rows((height - down, width - right), |rows, out: &mut [u8]| {
            out.fill(0);
            dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width - right)) {
                for near in (0..channels).map(|channel| &colours.row(channel)[y * width..]) {
                    for ((step, a), b) in out.iter_mut().zip(near).zip(&near[down * width + right..]) {
                        *step = nearest_byte((a - b).abs()).max(*step);
                    }
                }
            });
            out.iter_mut().for_each(|step| *step = caps[usize::from(*step)]);
            Ok(())
        })
    };
    Ok(PerEdge { down: towards(1, 0)?, right: towards(0, 1)? })
}
