//! Continuing slanted surfaces into the margins that the right camera does not see.

use ndarray::{ArrayView1, ArrayViewMut2, Axis, s};

use crate::{Result, Runtime};

/// A surface's slope is fitted to this many pixels beside the margin,
const FITTED: usize = 24;
/// counts only if they lie this close to the line, as a root mean square,
const FLATNESS: f32 = 0.4;
/// and is the median over this many rows up and down, which is renewed every few rows.
const REACH: usize = 16;
const RENEWED_EVERY: usize = 4;
const ROWS_PER_TASK: usize = 24 * RENEWED_EVERY;

/// Tilts the run of pixels at each end of a row whose match lies outside the image, which filling left level.
pub fn extend_margins(mut disparity: ArrayViewMut2<f32>, range: (f32, f32), runtime: &Runtime) -> Result<()> {
    extend_left(disparity.view_mut(), 1.0, range, runtime)?;
    extend_left(disparity.slice_mut(s![.., ..;-1]), -1.0, range, runtime)
}

/// `sign` is -1 in a mirrored view, where matches move the other way.
fn extend_left(
    mut disparity: ArrayViewMut2<f32>,
    sign: f32,
    (low, high): (f32, f32),
    runtime: &Runtime,
) -> Result<()> {
    if (sign * low).max(sign * high) <= 0.0 {
        return Ok(());
    }
    let fit = |row: ArrayView1<f32>| {
        let margin = (0..row.len()).find(|&x| x as f32 >= sign * row[x]).unwrap_or(0);
        (margin, slope(row, margin))
    };
    let bands = disparity.axis_chunks_iter(Axis(0), ROWS_PER_TASK);
    let fits = runtime.map_each(bands, |band| Ok(band.outer_iter().map(fit).collect::<Vec<_>>()))?;
    let (margins, slopes): (Vec<_>, Vec<_>) = fits.into_iter().flatten().unzip();
    runtime.for_each(
        disparity.axis_chunks_iter_mut(Axis(0), ROWS_PER_TASK).enumerate(),
        |(task, mut band)| {
            let (mut nearby, mut median) = (Vec::new(), 0.0);
            for (y, mut row) in (task * ROWS_PER_TASK..).zip(band.outer_iter_mut()) {
                if y % RENEWED_EVERY == 0 {
                    slopes[y.saturating_sub(REACH)..slopes.len().min(y + RENEWED_EVERY + REACH)]
                        .clone_into(&mut nearby);
                    let middle = nearby.len() / 2;
                    median = *nearby.select_nth_unstable_by(middle, f32::total_cmp).1;
                }
                for x in 0..margins[y] {
                    row[x] = (row[x] - median * (margins[y] - x) as i32 as f32).max(low).min(high);
                }
            }
            Ok(())
        },
    )
}

/// The least-squares slope of the pixels from `start` on, or 0 if they are not on a line.
fn slope(row: ArrayView1<f32>, start: usize) -> f32 {
    if start + FITTED > row.len() {
        return 0.0;
    }
    let count = FITTED as f32;
    let (mut sum, mut squares, mut moment) = (0.0, 0.0, 0.0);
    for x in 0..FITTED {
        let rise = row[start + x] - row[start];
        sum += rise;
        squares += rise * rise;
        moment += rise * (x as f32 - (count - 1.0) / 2.0);
    }
    let slope = moment / (count * (count * count - 1.0) / 12.0);
    let residual = squares - sum * sum / count - slope * moment;
    if residual <= count * FLATNESS * FLATNESS { slope } else { 0.0 }
}
