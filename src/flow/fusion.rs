//! Taking back a level's changes where they explain the frames no better than the coarser level did.
//!
//! The census and the normalised equations give faint detail as much say as bright detail. Where two motions are
//! interleaved, as with tracers over a river's bed, the faint one would win once it is resolved. Where there is no
//! detail that fine, the noise would.

use ndarray::{ArrayView2, ArrayView3, Axis};

use super::BLOCK;
use super::cubic::Cubic;
use super::field::{blur, cells};
use super::tuning::FALLING_BACK;
use crate::Result;
use crate::runtime::{Buffer3, Runtime, dispatch};

/// Gives the `coarser` flow to the blocks around which it leaves smaller residuals, or there is little but `noise`.
///
/// For the first, only the blocks that are `matched` count, since occluded ones are explained by no right flow.
pub(super) fn fall_back(
    first: ArrayView2<f32>,
    (second, gain): (&Cubic<2>, f32),
    (flow, coarser): (&mut Buffer3<f32>, ArrayView3<f32>),
    (matched, noise): (&[bool], f32),
    runtime: &Runtime,
) -> Result<()> {
    let ((height, width), first) = (first.dim(), first.to_slice().expect("frames are contiguous"));
    let (rows, columns) = (height.div_ceil(BLOCK), width.div_ceil(BLOCK));
    let [old, new] =
        [coarser.view(), flow.view()].map(|flow| second.warp(flow.insert_axis(Axis(0)), [1; 3], runtime));
    let (old, new) = (old?, new?);
    // The variances in each block: of the first frame and of the old residual, and how much the new one has more.
    let variances = runtime.build_rows((rows, columns, 3), |rows, out: &mut [f32]| {
        let mut scratch = [(); 2].map(|()| vec![0.0; columns * BLOCK]);
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.as_chunks_mut::<3>().0.chunks_exact_mut(columns)) {
            let span = row * BLOCK * width..height.min((row + 1) * BLOCK) * width;
            for (index, (other, gain)) in [(first, 0.0), (old.as_slice(), gain), (new.as_slice(), gain)].into_iter().enumerate() {
                let variances = block_variances([&first[span.clone()], &other[span.clone()]], gain, width, &mut scratch);
                out.iter_mut().zip(variances).for_each(|(out, variance)| out[index] = variance);
            }
            for (out, &is_matched) in out.iter_mut().zip(&matched[row * columns..]) {
                let [own, old, new] = if (out[1] + out[2]).is_nan() { [0.0; 3] } else { *out };
                *out = [own, old, if is_matched { new - old } else { 0.0 }];
            }
        });
        Ok(())
    })?;
    let around = blur(variances.view().insert_axis(Axis(0)), [FALLING_BACK.window; 3], runtime)?;
    let is_no_better = |&[own, old, rise]: &[f32; 3]| {
        // The calibration takes fine texture for noise, but such texture would leave a much smaller residual.
        let is_noise = old < FALLING_BACK.noise * noise * noise && own < FALLING_BACK.detail * old;
        is_noise || rise > FALLING_BACK.margin
    };
    let (coarser, flow) = (coarser.to_slice().expect("it is contiguous"), flow.as_mut_slice());
    for (block, _) in cells(&around).iter().enumerate().filter(|(_, variances)| is_no_better(variances)) {
        let (top, left) = (block / columns * BLOCK, block % columns * BLOCK);
        for y in top..height.min(top + BLOCK) {
            let span = 2 * (y * width + left)..2 * (y * width + width.min(left + BLOCK));
            flow[span.clone()].copy_from_slice(&coarser[span]);
        }
    }
    Ok(())
}

/// Those of `other × gain - own`, in one row of blocks.
#[inline(always)]
fn block_variances<'a>(
    [own, other]: [&[f32]; 2],
    gain: f32,
    width: usize,
    [sums, squares]: &'a mut [Vec<f32>; 2],
) -> impl Iterator<Item = f32> + use<'a> {
    sums.fill(0.0);
    squares.fill(0.0);
    for (own, other) in own.chunks_exact(width).zip(other.chunks_exact(width)) {
        for ((sum, square), (own, other)) in sums.iter_mut().zip(&mut *squares).zip(own.iter().zip(other)) {
            let residual = other * gain - own;
            (*sum, *square) = (*sum + residual, *square + residual * residual);
        }
    }
    let mean = |sums: &[f32; BLOCK]| sums.iter().sum::<f32>() / (BLOCK * BLOCK) as f32;
    sums.as_chunks()
        .0
        .iter()
        .zip(squares.as_chunks().0)
        .map(move |(sums, squares)| mean(squares) - mean(sums) * mean(sums))
}
