//! Filling unknown pixels from the known ones in their row.

use bytemuck::Pod;
use ndarray::{ArrayView2, aview_mut1};

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::runtime::{Buffer2, Runtime};

/// Gives each pixel where `mask` is false the nearest other value in its row, or the nearest row's.
///
/// Filters then treat a mask's edge as they treat the image's. If everything is masked, the result is zeros.
pub fn fill_masked<T: Pod + Send + Sync>(
    image: ArrayView2<T>,
    mask: ArrayView2<bool>,
    runtime: &Runtime,
) -> Result<Buffer2<T>> {
    ensure_shape("mask", mask.shape(), image.shape())?;
    let nearest = |gap: &mut [T], before, after| {
        let (first, second) = gap.split_at_mut(gap.len().div_ceil(2));
        first.fill(before);
        second.fill(after);
    };
    fill_gaps(image, |y, x, _| mask[[y, x]], nearest, T::zeroed(), runtime)
}

/// Copies `image`, passing each row's runs of unknown pixels to `fill` with the values at their two ends.
///
/// A run at the border gets its one end twice. A row with no known pixel copies the nearest that has one.
pub(crate) fn fill_gaps<T: Pod + Send + Sync>(
    image: ArrayView2<T>,
    known: impl Fn(usize, usize, T) -> bool + Sync,
    fill: impl Fn(&mut [T], T, T) + Sync,
    if_none_known: T,
    runtime: &Runtime,
) -> Result<Buffer2<T>> {
    ensure_not_empty("image", image.shape())?;
    let (height, width) = image.dim();
    let mut filled = runtime.build_rows((height, width), |rows, out| {
        for (y, row) in rows.zip(out.chunks_exact_mut(width)) {
            aview_mut1(row).assign(&image.row(y));
            let mut end = 0;
            while let Some(start) = (end..width).find(|&x| !known(y, x, row[x])) {
                end = (start..width).find(|&x| known(y, x, row[x])).unwrap_or(width);
                let (before, after) = (start.checked_sub(1).map(|x| row[x]), row.get(end).copied());
                let ends = [before.or(after), after.or(before)].map(|end| end.unwrap_or(if_none_known));
                fill(&mut row[start..end], ends[0], ends[1]);
            }
        }
        Ok(())
    })?;
    let has_known = |&y: &usize| image.row(y).iter().enumerate().any(|(x, &value)| known(y, x, value));
    let sources: Vec<usize> = (0..height).filter(has_known).collect();
    for y in 0..height {
        let Err(next) = sources.binary_search(&y) else { continue };
        if let Some(source) =
            sources[next.saturating_sub(1)..].iter().take(2).min_by_key(|row| row.abs_diff(y))
        {
            filled.as_mut_slice().copy_within(source * width..(source + 1) * width, y * width);
        }
    }
    Ok(filled)
}
