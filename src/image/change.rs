//! The change test of Pérez and Heitz.

use ndarray::ArrayView2;

use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::Padded;
use crate::runtime::{Buffer2, Runtime, dispatch};

/// How much of each window of a frame difference `d` a plane explains: `(Σd)²/N + (Σxd)²/Σx² + (Σyd)²/Σy²`.
///
/// Where nothing changed, that is the variance of `d` times a χ² with three degrees of freedom. `window` is the odd
/// side of the window, and the border repeats.
pub fn change_statistic(
    difference: ArrayView2<f32>,
    window: usize,
    runtime: &Runtime,
) -> Result<Buffer2<f32>> {
    ensure_not_empty("difference", difference.shape())?;
    ensure!(
        window % 2 == 1 && (3..=63).contains(&window),
        "window",
        "is {window}; expected an odd size from 3 to 63"
    );
    let (width, radius) = (difference.ncols(), window as isize / 2);
    let (area, spread) = ((window * window) as f32, (window * window * (window * window - 1)) as f32 / 12.0);
    runtime.build_rows(difference.dim(), |rows, out| {
        let padded = Padded::new(difference, rows.clone(), window / 2)?;
        let (mut columns, mut sums) =
            ([(); 2].map(|()| vec![0.0; width + window - 1]), [(); 3].map(|()| vec![0.0; width]));
        dispatch!(runtime.simd(), _ => for (y, out) in rows.zip(out.chunks_exact_mut(width)) {
            columns.iter_mut().chain(&mut sums).for_each(|values| values.fill(0.0));
            for down in -radius..=radius {
                let row = padded.around(y).shifted(down, -radius);
                add(&mut columns[0], row, 1.0);
                add(&mut columns[1], row, down as f32);
            }
            for (start, right) in (-radius..=radius).enumerate() {
                add(&mut sums[0], &columns[0][start..], 1.0);
                add(&mut sums[1], &columns[0][start..], right as f32);
                add(&mut sums[2], &columns[1][start..], 1.0);
            }
            for (((out, sum), across), down) in out.iter_mut().zip(&sums[0]).zip(&sums[1]).zip(&sums[2]) {
                *out = sum * sum / area + (across * across + down * down) / spread;
            }
        });
        Ok(())
    })
}

#[inline(always)]
fn add(sums: &mut [f32], values: &[f32], factor: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
