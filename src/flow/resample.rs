//! Moving flow between levels and between pixels and blocks.

use ndarray::{ArrayView3, ArrayViewMut3, Axis, s};

use super::{BLOCK, shape_of_vectors, size_of_field};
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::image::{MEAN, halve_around_gaps};
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

/// The flow of the next finer level, which has this size, by bilinear interpolation.
pub fn upsample(
    flow: ArrayView3<f32>,
    (height, width): (usize, usize),
    runtime: &Runtime,
) -> Result<Buffer3<f32>> {
    ensure_not_empty("flow", flow.shape())?;
    let (rows, columns) = (height.div_ceil(2), width.div_ceil(2));
    ensure_shape("flow", flow.shape(), &[rows, columns, 2])?;
    let flow = Rows::new(flow);
    runtime.build_rows((height, width, 2), |range, out| {
        let mut blend = vec![0.0; 2 * columns + 4];
        dispatch!(runtime.simd(), _ => for (y, out) in range.zip(out.chunks_exact_mut(2 * width)) {
            let far = if y % 2 == 0 { (y / 2).saturating_sub(1) } else { (y / 2 + 1).min(rows - 1) };
            for ((blend, near), far) in blend[2..].iter_mut().zip(flow.row(y / 2)).zip(flow.row(far)) {
                *blend = 1.5 * near + 0.5 * far;
            }
            blend.copy_within(2..4, 0);
            blend.copy_within(2 * columns..2 * columns + 2, 2 * columns + 2);
            let (blend, mix) = (blend.as_chunks::<2>().0, |near: f32, far: f32| 0.75 * near + 0.25 * far);
            let (pairs, last) = out.as_chunks_mut::<4>();
            for (((out, before), own), after) in pairs.iter_mut().zip(blend).zip(&blend[1..]).zip(&blend[2..]) {
                *out = [mix(own[0], before[0]), mix(own[1], before[1]), mix(own[0], after[0]), mix(own[1], after[1])];
            }
            (0..).zip(last).for_each(|(axis, out)| *out = mix(blend[columns][axis], blend[columns - 1][axis]));
        });
        Ok(())
    })
}

/// The flow of the level that is `halvings` coarser, with 0 where it is not known.
pub fn shrink_flow(flow: ArrayView3<f32>, halvings: usize, runtime: &Runtime) -> Result<Buffer3<f32>> {
    let (height, width) = size_of_field("flow", flow.shape())?;
    let (scale, mut shrunk) =
        (1 << halvings, Buffer3::new((height.div_ceil(1 << halvings), width.div_ceil(1 << halvings), 2))?);
    // Further vectors match nothing.
    let furthest = height.max(width) as f32;
    for (component, mut out) in flow.axis_iter(Axis(2)).zip(shrunk.view_mut().axis_iter_mut(Axis(2))) {
        let halve = |plane: Buffer2<f32>, _| halve_around_gaps(plane.view(), &MEAN, runtime);
        let plane = (0..halvings).try_fold(runtime.copy(component)?, halve)?;
        out.zip_mut_with(&plane.view(), |out, step| {
            *out = if step.is_nan() { 0.0 } else { step.clamp(-furthest, furthest) / scale as f32 }
        });
    }
    Ok(shrunk)
}

/// The whole vectors to start a level from: `flow` at each block's middle, and the coarser level's way back.
///
/// Without a coarser level, the way back is the opposite of the way there.
pub fn block_vectors(flow: ArrayView3<f32>, coarser: Option<ArrayView3<i16>>) -> Result<Buffer3<i16>> {
    let (height, width) = size_of_field("flow", flow.shape())?;
    let [rows, columns, _] = shape_of_vectors((height, width));
    if let Some(coarser) = coarser {
        ensure_shape("coarser", coarser.shape(), &shape_of_vectors((height.div_ceil(2), width.div_ceil(2))))?;
    }
    let (flow, coarser) =
        (Rows::new(flow), coarser.map(|all| Rows::new(all.slice_move(s![all.dim().0 / 2.., .., ..]))));
    let mut vectors = Buffer3::new((rows, columns, 2))?;
    let (there, back) = vectors.as_mut_slice().split_at_mut(rows * columns);
    let middle = |block: usize, length: usize| (block * BLOCK + BLOCK / 2).min(length - 1);
    for (y, (there, back)) in
        there.chunks_exact_mut(2 * columns).zip(back.chunks_exact_mut(2 * columns)).enumerate()
    {
        let (flow, coarser) =
            (flow.row(middle(y, height)), coarser.as_ref().map(|coarser| coarser.row(y / 2)));
        for (index, (there, back)) in there.iter_mut().zip(back).enumerate() {
            let (x, axis) = (index / 2, index % 2);
            let real = flow[2 * middle(x, width) + axis];
            *there = (real + 0.5_f32.copysign(real)) as i16;
            *back = coarser.map_or(there.saturating_neg(), |row| row[x / 2 * 2 + axis].saturating_mul(2));
        }
    }
    Ok(vectors)
}

/// Where a block's vector has changed by more than a pixel, gives it to those of its pixels that are that far off.
pub fn snap_to_blocks(
    mut flow: ArrayViewMut3<f32>,
    before: ArrayView3<i16>,
    after: ArrayView3<i16>,
) -> Result<()> {
    let (height, width) = size_of_field("flow", flow.shape())?;
    let [rows, columns, _] = shape_of_vectors((height, width));
    ensure_shape("before", before.shape(), &[rows, columns, 2])?;
    ensure_shape("after", after.shape(), before.shape())?;
    let (before, after) = (Rows::new(before), Rows::new(after));
    for row in 0..rows / 2 {
        let pairs =
            before.row(row).as_chunks::<2>().0.iter().zip(after.row(row).as_chunks::<2>().0).enumerate();
        for (column, (_, new)) in
            pairs.filter(|(_, (old, new))| old[0].abs_diff(new[0]).max(old[1].abs_diff(new[1])) > 1)
        {
            let [u, v] = new.map(f32::from);
            for y in row * BLOCK..height.min((row + 1) * BLOCK) {
                for x in column * BLOCK..width.min((column + 1) * BLOCK) {
                    if (flow[[y, x, 0]] - u).abs().max((flow[[y, x, 1]] - v).abs()) > 1.0 {
                        (flow[[y, x, 0]], flow[[y, x, 1]]) = (u, v);
                    }
                }
            }
        }
    }
    Ok(())
}
