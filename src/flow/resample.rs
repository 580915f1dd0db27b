//! Moving flow between levels and between pixels and blocks.

use ndarray::{ArrayView3, Axis, s};

use super::field::enlarge;
use super::tuning::MATCHING;
use super::{BLOCK, rows_of_blocks, shape_of_vectors};
use crate::Result;
use crate::grid::Rows;
use crate::runtime::{Buffer, Buffer3, Runtime};

/// The flow of the next finer level, which has this shape, by bilinear interpolation.
pub fn double(flow: ArrayView3<f32>, [height, width]: [usize; 2], runtime: &Runtime) -> Result<Buffer3<f32>> {
    let doubled = enlarge(flow.insert_axis(Axis(0)), ([1, 2, 2], [1, height, width]), [2.0; 2], runtime)?;
    Ok(doubled.into_shape((height, width, 2)))
}

/// What a level's search starts from: the flow at each block's middle, and whole vectors.
///
/// Their way back is that of the `coarser` level, or without one the opposite of the way there.
pub fn block_vectors(
    flow: ArrayView3<f32>,
    coarser: Option<ArrayView3<i16>>,
    runtime: &Runtime,
) -> Result<(Buffer<[f32; 2]>, Buffer3<i16>)> {
    let ((height, width, _), flow) = (flow.dim(), Rows::new(flow));
    let [rows, columns, _] = shape_of_vectors((height, width));
    let coarser = coarser.map(|all| Rows::new(all.slice_move(s![all.dim().0 / 2.., .., ..])));
    let (mut middles, mut vectors) = (Buffer::new(rows / 2 * columns)?, Buffer3::new((rows, columns, 2))?);
    let (there, back) = vectors.as_mut_slice().as_chunks_mut::<2>().0.split_at_mut(rows / 2 * columns);
    let step = rows_of_blocks(columns);
    let [there, back] = [there, back].map(|way| way.chunks_mut(step * columns));
    let tasks = middles.as_mut_slice().chunks_mut(step * columns).zip(there.zip(back));
    runtime.for_each(tasks.enumerate(), |(task, (middles, (there, back)))| {
        for (y, middles) in (task * step..).zip(middles.chunks_exact_mut(columns)) {
            let [upper, lower] =
                [1, 2].map(|down| flow.row((y * BLOCK + down).min(height - 1)).as_chunks::<2>().0);
            for (left, middle) in (0..).step_by(BLOCK).zip(middles) {
                let [a, b] = [upper[(left + 1).min(width - 1)], lower[(left + 2).min(width - 1)]];
                let is_smooth = (a[0] - b[0]).abs() + (a[1] - b[1]).abs() < 1.0;
                *middle = if is_smooth { [0.5 * (a[0] + b[0]), 0.5 * (a[1] + b[1])] } else { b };
            }
        }
        for ((there, back), real) in
            there.as_flattened_mut().iter_mut().zip(back.as_flattened_mut()).zip(middles.as_flattened())
        {
            *there = (real + 0.5_f32.copysign(*real)) as i16;
            *back = there.saturating_neg();
        }
        let Some(coarser) = &coarser else { return Ok(()) };
        for (y, back) in (task * step..).zip(back.chunks_exact_mut(columns)) {
            let coarser = coarser.row(y / 2).as_chunks::<2>().0;
            back.iter_mut()
                .enumerate()
                .for_each(|(x, back)| *back = coarser[x / 2].map(|step| step.saturating_mul(2)));
        }
        Ok(())
    })?;
    Ok((middles, vectors))
}

/// Where a block's vector has changed by most of a pixel or more, gives it to those of its pixels that are that far off.
pub fn snap_to_blocks(flow: &mut [[f32; 2]], width: usize, before: &[[f32; 2]], after: &[[f32; 2]]) {
    let is_far = |a: [f32; 2], b: [f32; 2]| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) > MATCHING.snap;
    let rows = before.chunks_exact(width.div_ceil(BLOCK)).zip(after.chunks_exact(width.div_ceil(BLOCK)));
    for (pixels, (before, after)) in flow.chunks_mut(BLOCK * width).zip(rows) {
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
