//! Where an image repeats along its rows, as a fence does, so that several disparities match it.

use ndarray::ArrayView2;

use crate::Result;
use crate::grid::Rows;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// One figure stands for so many rows and columns.
pub(super) const WINDOW: [usize; 2] = [8, 16];
/// The longest period. A window would say little of a longer one.
const LONGEST: usize = 32;

/// For each window, from 0 to 1: how much better it matches at some lag up to `longest` than at the shorter ones.
///
/// This is the normalised difference function of the YIN pitch estimator (de Cheveigné and Kawahara 2002).
pub(super) fn repetition(image: ArrayView2<u8>, longest: usize, runtime: &Runtime) -> Result<Buffer2<f32>> {
    let ((height, width), image) = (image.dim(), Rows::new(image));
    let (shape, longest) = ((height.div_ceil(WINDOW[0]), width.div_ceil(WINDOW[1])), longest.min(LONGEST));
    let mut found = Buffer2::new(shape)?;
    runtime.for_each(found.as_mut_slice().chunks_mut(2 * shape.1).enumerate(), |(task, out)| {
        dispatch!(runtime.simd(), _ => for (row, out) in (2 * task..).zip(out.chunks_exact_mut(shape.1)) {
            let lines = [1, 5].map(|down| image.row((row * WINDOW[0] + down).min(height - 1)));
            for (left, out) in (0..).step_by(WINDOW[1]).zip(out) {
                *out = of_window(lines, left, longest);
            }
        });
        Ok(())
    })?;
    Ok(found)
}

#[inline(always)]
fn of_window(lines: [&[u8]; 2], left: usize, longest: usize) -> f32 {
    let Some(last) = lines[0].len().checked_sub(WINDOW[1] + longest) else { return 0.0 };
    let mut differences = [0; LONGEST];
    for line in lines {
        // The two copies lie on either side of the window.
        let line = &line[left.saturating_sub(longest / 2).min(last)..][..WINDOW[1] + longest];
        for (lag, difference) in (1..=longest).zip(&mut differences) {
            let start = (longest - lag) / 2;
            let (Some(a), Some(b)) = (
                line[start..].first_chunk::<{ WINDOW[1] }>(),
                line[start + lag..].first_chunk::<{ WINDOW[1] }>(),
            ) else {
                break;
            };
            let mut sum = 0;
            for x in 0..WINDOW[1] {
                sum += (i32::from(a[x]) - i32::from(b[x])).abs();
            }
            *difference += sum;
        }
    }
    let (mut total, mut lowest) = (0, 1.0);
    for (lag, &difference) in (1..).zip(&differences[..longest]) {
        // A level of difference at each pixel keeps blank windows from repeating.
        let difference = difference + 2 * WINDOW[1] as i32;
        total += difference;
        let ratio = (difference * lag) as f32 / total as f32;
        lowest = if ratio < lowest { ratio } else { lowest };
    }
    1.0 - lowest
}
