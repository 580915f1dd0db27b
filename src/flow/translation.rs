//! The whole shift between two small volumes, by normalised cross-correlation.

use ndarray::{ArrayView3, Slice, Zip};

use crate::Result;
use crate::runtime::Runtime;

/// The longest shift along an axis, in voxels. It is also at most a third of the side.
const FURTHEST: usize = 4;

/// The shift along each axis at which the second volume is most like the first. Both have NaN where masked.
///
/// A correlation counts by the root of its overlap, as its significance does, so of equal ones the shortest wins.
pub(super) fn best_translation(frames: [ArrayView3<f32>; 2], runtime: &Runtime) -> Result<[isize; 3]> {
    let [planes, rows, columns] =
        [0, 1, 2].map(|axis| FURTHEST.min(frames[0].shape()[axis] / 3) as isize).map(|far| -far..=far);
    let mut shifts = Vec::new();
    for z in planes {
        rows.clone().for_each(|y| shifts.extend(columns.clone().map(|x| ([z, y, x], 0.0))));
    }
    runtime.for_each(shifts.iter_mut(), |(shift, score)| {
        *score = significance(frames, *shift);
        Ok(())
    })?;
    Ok(shifts.into_iter().fold(([0; 3], 0.0), |best, next| if next.1 > best.1 { next } else { best }).0)
}

fn significance([first, second]: [ArrayView3<f32>; 2], shift: [isize; 3]) -> f64 {
    let overlap = |sign: isize| {
        move |axis: ndarray::AxisDescription| {
            let step = sign * shift[axis.axis.index()];
            Slice::from(step.max(0)..axis.len as isize + step.min(0))
        }
    };
    let mut sums = [0.0; 6];
    Zip::from(first.slice_each_axis(overlap(-1))).and(second.slice_each_axis(overlap(1))).for_each(
        |&a, &b| {
            let (a, b) = (f64::from(a), f64::from(b));
            if !(a + b).is_nan() {
                sums.iter_mut().zip([1.0, a, b, a * a, b * b, a * b]).for_each(|(sum, term)| *sum += term);
            }
        },
    );
    let [count, a, b, aa, bb, ab] = sums;
    // A tenth of a grey level keeps rounding errors from correlating.
    let [own, other] = [aa - a * a / count, bb - b * b / count].map(|squares| squares / count + 0.01);
    ((ab - a * b / count) / count - 0.01) / (own * other / count).sqrt()
}
