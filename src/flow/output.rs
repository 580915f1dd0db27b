//! The result at full size: flow, confidence and validity, a row at a time while it is in cache.

use ndarray::{Array, Dimension};

use super::confidence::{UNSEEN, VALID};
use super::field::{Cellular, Enlarger, Field};
use super::{Calibration, Flow};
use crate::Result;
use crate::grid::MAX_LANES;
use crate::runtime::{Buffer, Runtime, dispatch};

/// Where vectors may start and end. An image is one plane.
#[derive(Clone, Copy)]
pub(super) struct Bounds<'a> {
    pub shape: [usize; 3],
    /// Each frame's, in C order.
    pub masks: [Option<&'a [bool]>; 2],
    /// The longest step along an axis that was looked for.
    pub reach: f32,
}

/// Enlarges a `flow` that is in pixels once multiplied by `gain`, and its `chances`.
pub(super) fn finish<const RANK: usize, D: Dimension>(
    (flow, gain): (Cellular, f32),
    chances: Cellular,
    (bounds, calibration): (Bounds, Calibration),
    runtime: &Runtime,
) -> Result<Flow<D>> {
    let (shape @ [planes, height, width], mut grid) = (bounds.shape, D::zeros(RANK));
    grid.slice_mut().copy_from_slice(&shape[3 - RANK..]);
    let (mut vectors, small) = match flow.cell {
        [1, 1, 1] => (flow.values, None),
        _ => (Field::new((planes, height, width, RANK))?, Some(flow)),
    };
    let (mut confidence, mut valid) = (Buffer::new(grid.clone())?, vec![false; grid.size()]);
    let rows = Runtime::rows_per_task(width / 2);
    let tasks = vectors.as_mut_slice().as_chunks_mut::<RANK>().0.chunks_mut(rows * width);
    let tasks =
        tasks.zip(confidence.as_mut_slice().chunks_mut(rows * width)).zip(valid.chunks_mut(rows * width));
    runtime.for_each(tasks.enumerate(), |(task, ((vectors, confidence), valid))| {
        let mut flow = small.as_ref().map(|small| Enlarger::new(small.values.view(), (small.cell, shape), [gain; RANK]));
        let mut chances = Enlarger::new(chances.values.view(), (chances.cell, shape), [1.0]);
        let outs = vectors.chunks_exact_mut(width).zip(confidence.chunks_exact_mut(width)).zip(valid.chunks_exact_mut(width));
        dispatch!(runtime.simd(), _ => for (row, ((vectors, confidence), valid)) in (task * rows..).zip(outs) {
            if let Some(flow) = &mut flow {
                flow.row(row, vectors.as_flattened_mut());
            }
            chances.row(row, confidence);
            bounds.apply(row, vectors, confidence);
            valid.iter_mut().zip(&*confidence).for_each(|(valid, &chance)| *valid = chance >= VALID);
        });
        Ok(())
    })?;
    let mut with_components = D::Larger::zeros(RANK + 1);
    with_components.slice_mut().copy_from_slice(&[planes, height, width, RANK][3 - RANK..]);
    let valid = Array::from_shape_vec(grid, valid).expect("it has that size");
    Ok(Flow { flow: vectors.into_shape(with_components), confidence, valid, calibration })
}

impl Bounds<'_> {
    #[inline(always)]
    fn apply<const RANK: usize>(&self, row: usize, vectors: &mut [[f32; RANK]], confidence: &mut [f32]) {
        let ([planes, height, width], reach) = (self.shape, self.reach + 0.5);
        let (y, z) = (row % height, row / height);
        let ends = |place: usize, length: usize| {
            [(-0.5 - place as f32).max(-reach), ((length - place) as f32 - 0.5).min(reach)]
        };
        let (limits, end) = ([[-reach, reach], ends(y, height), ends(z, planes)], width as f32 - 0.5);
        // Most rows can only leave the frame near their ends. Sizes are in the order of their bits.
        let longest = f32::from_bits(
            vectors.as_flattened().iter().fold(0, |most, step| most.max(step.abs().to_bits())),
        );
        let is_inner = limits[..RANK].iter().all(|[low, high]| longest <= -low && longest <= *high);
        let rim =
            if is_inner { (longest as usize + 1).next_multiple_of(MAX_LANES).min(width) } else { width };
        for span in [0..rim, (width - rim).max(rim)..width] {
            for ((x, chance), vector) in
                (span.start as i32..span.end as i32).zip(&mut confidence[span.clone()]).zip(&vectors[span])
            {
                let mut is_seen = (x as f32 + vector[0] >= -0.5) & (x as f32 + vector[0] <= end);
                for axis in 0..RANK {
                    is_seen &= (vector[axis] >= limits[axis][0]) & (vector[axis] <= limits[axis][1]);
                }
                *chance = if is_seen | (*chance < UNSEEN) { *chance } else { UNSEEN };
            }
        }
        if let Some(mask) = self.masks[1] {
            for (x, (chance, vector)) in confidence.iter_mut().zip(&*vectors).enumerate() {
                let nearest = |index: usize, axis: usize| {
                    let (place, length) = ([x, y, z][axis], self.shape[2 - axis]);
                    index * length
                        + place.saturating_add_signed(vector[axis].round_ties_even() as isize).min(length - 1)
                };
                if !mask[(0..RANK).rev().fold(0, nearest)] {
                    *chance = chance.min(UNSEEN);
                }
            }
        }
        for ((vector, chance), &is_used) in
            vectors.iter_mut().zip(confidence).zip(self.masks[0].map_or(&[][..], |mask| &mask[row * width..]))
        {
            (*vector, *chance) = if is_used { (*vector, *chance) } else { ([f32::NAN; RANK], 0.0) };
        }
    }
}
