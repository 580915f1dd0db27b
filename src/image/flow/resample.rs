//! Moving flow between levels and between pixels and blocks, and moving images by it.

use ndarray::{ArrayView3, ArrayViewMut3, s};

use super::{BLOCK, shape_of_vectors, size_of_field};
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::Rows;
use crate::runtime::{Buffer3, Runtime, dispatch};

/// The flow of the next finer level, which has this size, by bilinear interpolation.
pub fn enlarge(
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

/// The whole vectors to start a level from: `flow` at each block's middle, and the coarser level's way back.
///
/// Without a coarser level, the way back is the opposite of the way there.
pub fn whole_vectors(flow: ArrayView3<f32>, coarser: Option<ArrayView3<i16>>) -> Result<Buffer3<i16>> {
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
pub fn adopt(mut flow: ArrayViewMut3<f32>, before: ArrayView3<i16>, after: ArrayView3<i16>) -> Result<()> {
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

/// `image[y + v, x + u]` by bilinear interpolation, which `convert` turns into pixels. The border repeats.
///
/// `image` is `(rows, columns, channels)`. Where the flow is NaN, a pixel stays in place.
pub fn warp<T: bytemuck::Pod + Into<f64> + Send + Sync>(
    image: ArrayView3<T>,
    flow: ArrayView3<f32>,
    convert: impl Fn(f64) -> T + Sync,
    runtime: &Runtime,
) -> Result<Buffer3<T>> {
    ensure_not_empty("image", image.shape())?;
    let (height, width, channels) = image.dim();
    ensure_shape("flow", flow.shape(), &[height, width, 2])?;
    let (image, flow) = (Rows::new(image), Rows::new(flow));
    // A whole step reads one pixel, so that a NaN beside it does not leak in.
    let between = |index: usize, step: f32, length: usize| {
        let place =
            (index as f64 + if step.is_nan() { 0.0 } else { step.into() }).clamp(0.0, (length - 1) as f64);
        let (low, share) = (place as i32 as usize, place - f64::from(place as i32));
        (low, low + usize::from(share > 0.0), share)
    };
    let mix = |a: f64, b: f64, share: f64| if share > 0.0 { (1.0 - share) * a + share * b } else { a };
    runtime.build_rows((height, width, channels), |rows, out| {
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
            for (x, (out, &[u, v])) in out.chunks_exact_mut(channels).zip(flow.row(y).as_chunks().0).enumerate() {
                let ((top, bottom, down), (left, right, across)) = (between(y, v, height), between(x, u, width));
                let (top, bottom) = (image.row(top), image.row(bottom));
                for (channel, out) in out.iter_mut().enumerate() {
                    let along = |row: &[T]| mix(row[left * channels + channel].into(), row[right * channels + channel].into(), across);
                    *out = convert(mix(along(top), along(bottom), down));
                }
            }
        });
        Ok(())
    })
}
