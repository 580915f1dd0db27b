//! Edges that let labels change where the image does.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::error::{Result, ensure_not_empty};
use crate::grid::{Rows, load_or_zero, store};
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

/// The median difference between horizontal neighbours, from a sample: how noisy or textured an image is.
pub fn median_step(image: ArrayView2<u8>) -> f32 {
    const SAMPLES_A_SIDE: usize = 48;
    let sample = |length: usize| (0..length).step_by(length.div_ceil(SAMPLES_A_SIDE).max(1));
    let mut counts = [0_u32; 256];
    for y in sample(image.nrows()) {
        for x in sample(image.ncols().saturating_sub(1)) {
            counts[usize::from(image[[y, x]].abs_diff(image[[y, x + 1]]))] += 1;
        }
    }
    // Saturated and filled areas are perfectly flat however noisy the rest is.
    counts[0] = counts[0].min(counts[1]);
    let mut remaining = counts.iter().sum::<u32>() as f32 / 2.0;
    for (step, count) in counts.into_iter().enumerate().map(|(step, count)| (step as f32, count as f32)) {
        if count > remaining {
            return step - 0.5 + remaining / count;
        }
        remaining -= count;
    }
    0.0
}
