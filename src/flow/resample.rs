//! Moving flow between levels and between pixels and blocks.

use ndarray::{ArrayView3, Axis, s};

use super::field::enlarge;
use super::tuning::MATCHING;
use super::{BLOCK, shape_of_vectors};
use crate::Result;
use crate::grid::Rows;
use crate::runtime::{Buffer3, Runtime};

/// The flow of the next finer level, which has this shape, by bilinear interpolation.
pub fn double(flow: ArrayView3<f32>, [height, width]: [usize; 2], runtime: &Runtime) -> Result<Buffer3<f32>> {
    let doubled = enlarge(flow.insert_axis(Axis(0)), ([1, 2, 2], [1, height, width]), [2.0; 2], runtime)?;
    Ok(doubled.into_shape((height, width, 2)))
}

/// The whole vectors to start a level of this size from: its [`block_flow`], and the coarser level's way back.
///
/// Without a coarser level, the way back is the opposite of the way there.
pub fn block_vectors(
    flow: &[[f32; 2]],
    size: (usize, usize),
    coarser: Option<ArrayView3<i16>>,
) -> Result<Buffer3<i16>> {
    let [rows, columns, _] = shape_of_vectors(size);
    let coarser = coarser.map(|all| Rows::new(all.slice_move(s![all.dim().0 / 2.., .., ..])));
    let mut vectors = Buffer3::new((rows, columns, 2))?;
    let (there, back) = vectors.as_mut_slice().split_at_mut(rows * columns);
    for ((there, back), real) in there.iter_mut().zip(&mut *back).zip(flow.as_flattened()) {
        *there = (real + 0.5_f32.copysign(*real)) as i16;
        *back = there.saturating_neg();
    }
    for (y, back) in back.as_chunks_mut::<2>().0.chunks_exact_mut(columns).enumerate() {
        let Some(coarser) = coarser.as_ref().map(|coarser| coarser.row(y / 2).as_chunks::<2>().0) else {
            break;
        };
        back.iter_mut()
            .enumerate()
            .for_each(|(x, back)| *back = coarser[x / 2].map(|step| step.saturating_mul(2)));
    }
    Ok(vectors)
}

/// The flow at each block's middle.
pub fn block_flow(flow: ArrayView3<f32>) -> Vec<[f32; 2]> {
    let ((height, width, _), flow) = (flow.dim(), Rows::new(flow));
    let mut middles = Vec::with_capacity(height.div_ceil(BLOCK) * width.div_ceil(BLOCK));
    for top in (0..height).step_by(BLOCK) {
        let [upper, lower] = [1, 2].map(|down| flow.row((top + down).min(height - 1)).as_chunks::<2>().0);
        middles.extend((0..width).step_by(BLOCK).map(|left| {
            let [a, b] = [upper[(left + 1).min(width - 1)], lower[(left + 2).min(width - 1)]];
            if (a[0] - b[0]).abs() + (a[1] - b[1]).abs() < 1.0 {
                [0.5 * (a[0] + b[0]), 0.5 * (a[1] + b[1])]
            } else {
                b
            }
        }));
    }
    middles
}

/// Where a block's vector has changed by most of a pixel or more, gives it to those of its pixels that are that far off.
pub fn snap_to_blocks(flow: &mut Buffer3<f32>, before: &[[f32; 2]], after: &[[f32; 2]]) {
    let width = flow.view().dim().1;
    let is_far = |a: [f32; 2], b: [f32; 2]| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) > MATCHING.snap;
    let rows = before.chunks_exact(width.div_ceil(BLOCK)).zip(after.chunks_exact(width.div_ceil(BLOCK)));
    for (pixels, (before, after)) in
        flow.as_mut_slice().as_chunks_mut::<2>().0.chunks_mut(BLOCK * width).zip(rows)
    {
        for (column, (_, &new)) in
            before.iter().zip(after).enumerate().filter(|(_, (old, new))| is_far(**old, **new))
        {
            for row in pixels.chunks_exact_mut(width) {
                for vector in &mut row[column * BLOCK..width.min((column + 1) * BLOCK)] {
                    *vector = if is_far(*vector, new) { new } else { *vector };
                }
            }
        }
    }
}
