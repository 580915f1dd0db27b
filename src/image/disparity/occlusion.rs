//! Finding the pixels that the right camera does not see.

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::UNKNOWN;
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{MAX_LANES, Rows};
use crate::image::Pair;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// Makes [`UNKNOWN`] each 2×2 cell whose match a cell of lower belief claims with another disparity, whose match
/// has no claim with a belief of `worst` or less, or that is wholly masked or matches nothing.
pub fn drop_collisions(
    pair: &Pair,
    (disparity, belief): (ArrayView2<i16>, ArrayView2<u8>),
    worst: u8,
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
    ensure_shape("disparity", disparity.shape(), &pair.cells())?;
    ensure_shape("belief", belief.shape(), &pair.cells())?;
    let [_, cells] = pair.cells();
    let (disparity, belief) = (Rows::new(disparity), Rows::new(belief));
    runtime.build_rows(pair.cells(), |rows, out| {
        // The last winner stands for the cells that have no match.
        let (mut targets, mut claims, mut winners) = (vec![0; cells], vec![0; cells], vec![0; cells + 1]);
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(cells)) {
            let disparity = disparity.row(y);
            find_targets(pair, 2 * y, disparity, &mut targets);
            // The lowest belief wins, and then the nearest surface.
            for ((claim, &disparity), &belief) in claims.iter_mut().zip(disparity).zip(belief.row(y)) {
                *claim = u32::from(belief) << 16 | u32::from(nearest_first(disparity));
            }
            winners.fill(u32::MAX);
            for (&target, &claim) in targets.iter().zip(&claims) {
                winners[target as usize] = winners[target as usize].min(claim);
            }
            for (claim, &target) in claims.iter_mut().zip(&targets) {
                *claim = winners[target as usize];
            }
            for (((out, &target), &winner), &disparity) in out.iter_mut().zip(&targets).zip(&claims).zip(disparity) {
                let agrees = ((winner as u16).abs_diff(nearest_first(disparity)) <= 1) & (winner >> 16 <= worst.into());
                *out = if agrees & (target < cells as u32) { disparity } else { UNKNOWN };
            }
        });
        Ok(())
    })
}

/// The right image's cell that each cell of pixel row `y` matches, or the number of cells if none.
#[inline(always)]
fn find_targets(pair: &Pair, y: usize, disparity: &[i16], targets: &mut [u32]) {
    let (width, none) = (pair.shape()[1] as u32, targets.len() as u32);
    for (cell, (target, &disparity)) in targets.iter_mut().zip(disparity).enumerate() {
        let column = (2 * cell as i32 - i32::from(disparity)) as u32;
        *target = if column < width { column / 2 } else { none };
    }
    let last = pair.shape()[0] - 1;
    for (frame, is_left) in [(&pair.left, true), (&pair.right, false)] {
        let (Some(upper), Some(lower)) = (frame.mask_row(y), frame.mask_row(last.min(y + 1))) else {
            continue;
        };
        for (cell, target) in targets.iter_mut().enumerate() {
            let x = 2 * if is_left { cell } else { *target as usize };
            let is_used = |x| upper.get(x) == Some(&true) || lower.get(x) == Some(&true);
            *target = if is_used(x) || is_used(x + 1) { *target } else { none };
        }
    }
}

#[inline(always)]
fn nearest_first(disparity: i16) -> u16 {
    i16::MAX.abs_diff(disparity)
}

/// Makes [`UNKNOWN`] each `left` disparity whose match does not point back to within 1 of it.
///
/// `right` is what the swapped pair gives, so its disparities have the other sign.
pub fn confirm(left: ArrayView2<i16>, right: ArrayView2<i16>, runtime: &Runtime) -> Result<Buffer2<i16>> {
    ensure_shape("right", right.shape(), left.shape())?;
    let (shape, left, right) = (left.dim(), Rows::new(left), Rows::new(right));
    runtime.build_rows(shape, |rows, out| {
        for (y, out) in rows.zip(out.chunks_exact_mut(shape.1)) {
            let right = right.row(y);
            for (x, (out, &own)) in out.iter_mut().zip(left.row(y)).enumerate() {
                let other = right.get(x.wrapping_add_signed(-isize::from(own)));
                *out = if other.is_some_and(|other| other.saturating_add(own).unsigned_abs() <= 1) {
                    own
                } else {
                    UNKNOWN
                };
            }
        }
        Ok(())
    })
}

/// Which pixels have a disparity that was measured, not filled in.
///
/// Such a pixel is not masked, lies in a known cell, and matches an unmasked pixel that no nearer surface
/// hides. `cells` is the checked map of the coarsest level, `halvings` times smaller than `disparity`.
pub fn validate(
    pair: &Pair,
    disparity: ArrayView2<i16>,
    (cells, halvings): (ArrayView2<i16>, u32),
    runtime: &Runtime,
) -> Result<Array2<bool>> {
    let [height, width] = pair.shape();
    ensure!(halvings < 31, "halvings", "is {halvings}; expected at most 30");
    ensure_shape("disparity", disparity.shape(), &[height, width])?;
    ensure_shape("cells", cells.shape(), &[height.div_ceil(1 << halvings), width.div_ceil(1 << halvings)])?;
    let (disparity, cells) = (Rows::new(disparity), Rows::new(cells));
    let mut valid = vec![false; height * width];
    let step = Runtime::rows_per_task(width);
    runtime.for_each(valid.chunks_mut(step * width).enumerate(), |(index, out)| {
        let padded = width.next_multiple_of(MAX_LANES);
        let (mut known, mut columns, mut horizon) = (Vec::new(), vec![i32::MAX; padded], vec![0; padded]);
        dispatch!(runtime.simd(), simd => for (y, out) in (index * step..).zip(out.chunks_exact_mut(width)) {
            if known.is_empty() || y.trailing_zeros() >= halvings {
                expand_known(cells.row(y >> halvings), halvings, &mut known);
            }
            let disparity = disparity.row(y);
            for (x, (column, &disparity)) in columns.iter_mut().zip(disparity).enumerate() {
                *column = x as i32 - i32::from(disparity);
            }
            for (column, &used) in columns.iter_mut().zip(pair.left.mask_row(y).unwrap_or_default()) {
                *column = if used { *column } else { i32::MAX };
            }
            // Whatever matches beyond the leftmost match of the pixels to its right is hidden.
            suffix_minima(simd, &columns, &mut horizon);
            for (((out, &known), &column), &horizon) in out.iter_mut().zip(&known).zip(&columns).zip(&horizon) {
                *out = known & ((column as u32) < width as u32) & (column <= horizon);
            }
            if let Some(mask) = pair.right.mask_row(y) {
                for (out, &column) in out.iter_mut().zip(&columns) {
                    *out &= mask.get(column as usize) == Some(&true);
                }
            }
        });
        Ok(())
    })?;
    Ok(Array2::from_shape_vec((height, width), valid).expect("the vector has the shape's size"))
}

/// The lowest of each value and all later ones.
#[inline(always)]
fn suffix_minima<S: Simd>(simd: S, values: &[i32], out: &mut [i32]) {
    let (lanes, highest) = (S::i32s::LEN, S::i32s::splat(simd, i32::MAX));
    let mut later = highest;
    for (values, out) in values.chunks_exact(lanes).zip(out.chunks_exact_mut(lanes)).rev() {
        let mut lowest = S::i32s::from_slice(simd, values);
        lowest = lowest.min(lowest.slide::<1>(highest));
        lowest = lowest.min(lowest.slide::<2>(highest));
        if lanes > 4 {
            lowest = lowest.min(lowest.slide::<4>(highest));
        }
        if lanes > 8 {
            lowest = lowest.min(lowest.slide::<8>(highest));
        }
        lowest.min(later).store_slice(out);
        later = later.min(lowest[0]);
    }
}

/// Whether each cell is known, repeated 2^`halvings` times.
#[inline(always)]
fn expand_known(cells: &[i16], halvings: u32, known: &mut Vec<bool>) {
    known.clear();
    known.extend(cells.iter().map(|&disparity| disparity != UNKNOWN));
    for _ in 0..halvings {
        *known = known.iter().map(|&known| [known; 2]).collect::<Vec<_>>().into_flattened();
    }
}
