//! Finding the pixels that the right camera does not see.

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::UNKNOWN;
use super::pair::Pair;
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{MAX_LANES, Rows};
use crate::runtime::{Buffer2, Runtime, dispatch};

/// The uniqueness constraint: makes [`UNKNOWN`] each 2×2 cell whose match a cell of lower belief claims with another disparity, whose match
/// has no claim with a belief of `worst` or less, or that is wholly masked or matches nothing.
pub fn uniqueness_check(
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

/// The left-right check (Fua 1993): makes [`UNKNOWN`] each `left` disparity whose match does not point back to within 1 of it.
///
/// `right` is what the swapped pair gives, so its disparities have the other sign.
pub fn left_right_check(
    left: ArrayView2<i16>,
    right: ArrayView2<i16>,
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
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

/// Writes the lower of its two ends over each run of [`UNKNOWN`] cells that may be occluded, which lies behind.
///
/// An occlusion is as wide as the step up to its right. A run counts if its step is at least `share` of that.
#[inline(always)]
pub fn fill_from_background(cells: &[i16], share: f32, out: &mut [i16]) {
    let mut end = 0;
    while let Some(start) = find(cells, end, |cell| cell == UNKNOWN) {
        end = find(cells, start, |cell| cell != UNKNOWN).unwrap_or(cells.len());
        // The descriptors of the last cell before an occlusion reach into it, so one further back is more exact.
        let further = start.checked_sub(3).map(|x| cells[x]);
        let before = start
            .checked_sub(1)
            .map(|x| further.filter(|cell| cell.abs_diff(cells[x]) <= 2).unwrap_or(cells[x]));
        let after = cells.get(end).copied();
        // The image's border hides as a surface of disparity 0 would.
        let step = i32::from(after.unwrap_or(0)) - i32::from(before.unwrap_or(0));
        if let Some(behind) = before.into_iter().chain(after).min()
            && step as f32 >= share * 2.0 * (end - start + 1) as f32
        {
            out[start..end].fill(behind);
        }
    }
}

/// The first cell from `start` on that passes a test, which is tried on a whole group at once.
#[inline(always)]
fn find(cells: &[i16], start: usize, test: impl Fn(i16) -> bool) -> Option<usize> {
    let groups = cells[start..].as_chunks::<16>().0.iter();
    let from = start
        + 16 * groups.take_while(|group| !group.iter().fold(false, |any, &cell| any | test(cell))).count();
    cells[from..].iter().position(|&cell| test(cell)).map(|place| from + place)
}

/// The unmasked pixels that match an unmasked pixel, which by the ordering constraint no nearer surface hides.
///
/// They must also be known in `checked`, if there is one: a map that is so many halvings smaller.
pub fn unoccluded(
    disparity: ArrayView2<i16>,
    masks: [Option<ArrayView2<bool>>; 2],
    checked: Option<(ArrayView2<i16>, u32)>,
    runtime: &Runtime,
) -> Result<Array2<bool>> {
    ensure_not_empty("disparity", disparity.shape())?;
    let (height, width) = disparity.dim();
    masks.iter().flatten().try_for_each(|mask| ensure_shape("mask", mask.shape(), &[height, width]))?;
    if let Some((cells, halvings)) = checked {
        ensure_shape("checked", cells.shape(), &[height, width].map(|side| side.div_ceil(1 << halvings)))?;
    }
    let (disparity, [left_mask, right_mask]) = (Rows::new(disparity), masks.map(|mask| mask.map(Rows::new)));
    let checked = checked.map(|(cells, halvings)| (Rows::new(cells), halvings));
    runtime.build_flags([height, width], |rows, out| {
        let padded = width.next_multiple_of(MAX_LANES);
        let (mut known, mut columns, mut horizon) = (vec![true; width], vec![i32::MAX; padded], vec![0; padded]);
        dispatch!(runtime.simd(), simd => for (y, out) in rows.clone().zip(out.chunks_exact_mut(width)) {
            if let Some((cells, halvings)) = &checked && (y == rows.start || y.trailing_zeros() >= *halvings) {
                expand_known(cells.row(y >> halvings), *halvings, &mut known);
            }
            for (x, (column, &disparity)) in columns.iter_mut().zip(disparity.row(y)).enumerate() {
                *column = x as i32 - i32::from(disparity);
            }
            if let Some(mask) = &left_mask {
                for (column, &used) in columns.iter_mut().zip(mask.row(y)) {
                    *column = if used { *column } else { i32::MAX };
                }
            }
            // Whatever matches beyond the leftmost match of the pixels to its right is hidden.
            suffix_minima(simd, &columns, &mut horizon);
            for (((out, &known), &column), &horizon) in out.iter_mut().zip(&known).zip(&columns).zip(&horizon) {
                *out = known & ((column as u32) < width as u32) & (column <= horizon);
            }
            if let Some(mask) = &right_mask {
                for (out, &column) in out.iter_mut().zip(&columns) {
                    *out &= mask.row(y).get(column as usize) == Some(&true);
                }
            }
        });
        Ok(())
    })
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
