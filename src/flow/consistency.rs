//! Occlusions: the blocks whose vector the way back does not undo.

use ndarray::{Array2, ArrayView2, ArrayView3, s};

use super::{BLOCK, size_of_field};
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Rows, flat};
use crate::runtime::{Buffer2, Buffer3, Runtime, dispatch};

/// The forward-backward check: 1 for the blocks whose whole vector leads to a block that points back, to within `tolerance` along each axis.
pub fn forward_backward_check(vectors: ArrayView3<i16>, tolerance: u16) -> Result<Buffer2<u8>> {
    let (height, width) = size_of_field("vectors", vectors.shape())?;
    ensure!(height % 2 == 0, "vectors", "has {height} rows; expected as many for each direction");
    let (vectors, half, mut found) = (flat(vectors), height / 2, Buffer2::new((height, width))?);
    let vectors = vectors.as_chunks::<2>().0;
    let moved =
        |block: usize, step: i16| (block * BLOCK + BLOCK / 2).wrapping_add_signed(step.into()) / BLOCK;
    for (y, (out, row)) in
        found.as_mut_slice().chunks_exact_mut(width).zip(vectors.chunks_exact(width)).enumerate()
    {
        let (own_row, others) = if y < half { (y, &vectors[half * width..]) } else { (y - half, vectors) };
        for (x, (out, &[u, v])) in out.iter_mut().zip(row).enumerate() {
            let (y, x) = (moved(own_row, v), moved(x, u));
            let undoes = |[a, b]: [i16; 2]| {
                a.saturating_add(u).unsigned_abs().max(b.saturating_add(v).unsigned_abs()) <= tolerance
            };
            *out = u8::from(y < half && x < width && undoes(others[y * width + x]));
        }
    }
    Ok(found)
}

/// Gives each block that is not `good` the vector of the nearest good one, in each direction's half.
///
/// Distance is geodesic: a step between blocks is 1 long, plus their difference in `guide`. Paths are those that a scan down and a scan
/// up can follow.
pub fn fill_occlusions(
    vectors: ArrayView3<i16>,
    good: ArrayView2<u8>,
    guide: ArrayView2<f32>,
) -> Result<Buffer3<i16>> {
    let (height, width) = size_of_field("vectors", vectors.shape())?;
    ensure!(height % 2 == 0, "vectors", "has {height} rows; expected as many for each direction");
    ensure_shape("good", good.shape(), &[height, width])?;
    ensure_shape("guide", guide.shape(), &[height, width])?;
    let mut filled = Buffer3::new(vectors.dim())?;
    filled.view_mut().assign(&vectors);
    for (side, vectors) in
        filled.as_mut_slice().as_chunks_mut::<2>().0.chunks_exact_mut(height / 2 * width).enumerate()
    {
        let rows = s![side * height / 2..(side + 1) * height / 2, ..];
        let (good, guide) = (flat(good.slice(rows)), flat(guide.slice(rows)));
        let mut distances: Vec<f32> =
            good.iter().map(|&good| if good > 0 { 0.0 } else { f32::INFINITY }).collect();
        let gaps: Vec<usize> = (0..good.len()).filter(|&block| good[block] == 0).collect();
        for &block in gaps.iter().chain(gaps.iter().rev()).chain(&gaps) {
            let x = block % width;
            let sides = [block - usize::from(x > 0), block + usize::from(x + 1 < width)];
            for other in sides
                .into_iter()
                .chain([block.wrapping_sub(width), block + width])
                .filter(|&other| other < good.len())
            {
                // `max` takes a masked block's NaN for no difference.
                let distance = distances[other] + 1.0 + (guide[block] - guide[other]).abs().max(0.0);
                if distance < distances[block] {
                    (distances[block], vectors[block]) = (distance, vectors[other]);
                }
            }
        }
    }
    Ok(filled)
}

/// The pixels that stay in the frame and whose block is `good`. A block has `1 << shift` pixels a side.
pub fn visible(
    flow: ArrayView3<f32>,
    good: ArrayView2<u8>,
    shift: u8,
    runtime: &Runtime,
) -> Result<Array2<bool>> {
    let (height, width) = size_of_field("flow", flow.shape())?;
    ensure!(shift < 16, "shift", "is {shift}; the limit is 15");
    ensure_shape("good", good.shape(), &[height.div_ceil(1 << shift), width.div_ceil(1 << shift)])?;
    let (flow, good) = (Rows::new(flow), Rows::new(good));
    let is_inside = |place: f32, length: usize| (place >= -0.5) & (place <= length as f32 - 0.5);
    runtime.build_flags([height, width], |rows, out| {
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
            for ((x, out), [u, v]) in (0..width as i32).zip(&mut *out).zip(flow.row(y).as_chunks().0) {
                *out = is_inside(x as f32 + u, width) & is_inside(y as f32 + v, height);
            }
            out.chunks_mut(1 << shift).zip(good.row(y >> shift)).filter(|(_, good)| **good == 0).for_each(|(out, _)| out.fill(false));
        });
        Ok(())
    })
}
