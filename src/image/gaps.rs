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
    ensure_not_empty("image", image.shape())?;
    let (height, width) = image.dim();
    let mut filled = runtime.build_rows((height, width), |rows, out| {
        for (y, row) in rows.zip(out.chunks_exact_mut(width)) {
            aview_mut1(row).assign(&image.row(y));
            let mut end = 0;
            while let Some(start) = (end..width).find(|&x| !mask[[y, x]]) {
                end = (start..width).find(|&x| mask[[y, x]]).unwrap_or(width);
                let (before, after) = (start.checked_sub(1).map(|x| row[x]), row.get(end).copied());
                let (first, second) = row[start..end].split_at_mut((end - start).div_ceil(2));
                first.fill(before.or(after).unwrap_or(T::zeroed()));
                second.fill(after.or(before).unwrap_or(T::zeroed()));
            }
        }
        Ok(())
    })?;
    let has_known = |&y: &usize| mask.row(y).iter().any(|&is_known| is_known);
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
