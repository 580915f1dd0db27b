//! What the background model remembers of a pixel.

use ndarray::ArrayView3;

use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::Rows;
use crate::image::LUMA;
use crate::runtime::{Buffer, Buffer3, Runtime, dispatch};

/// Cr and Cb are these shares of how far red and blue lie above the intensity.
pub const CHROMA: [f32; 2] = [0.713, 0.564];

/// A grey or RGB image's intensity and its two Sobel slopes over 4, and for RGB its Cr and Cb, in its own units.
///
/// `image` is `(rows, columns, channels)`, and the result `(rows, 3 or 5, columns)`. The border repeats.
pub fn features<T: Copy + Into<f64> + Sync>(image: ArrayView3<T>, runtime: &Runtime) -> Result<Buffer3<f32>> {
    let (height, width, channels) = image.dim();
    ensure_not_empty("frame", image.shape())?;
    ensure!(channels == 1 || channels == 3, "frame", "has {channels} channels; expected 1 or 3");
    let (image, planes, stride) = (Rows::new(image), channels + 2, width + 2);
    runtime.build_rows((height, planes, width), |rows, out| {
        let mut greys = Buffer::<f32>::new((rows.len() + 2) * stride)?;
        let (greys, mut rgb) = (greys.as_mut_slice(), vec![0.0; channels * width]);
        dispatch!(runtime.simd(), _ => {
            for (index, grey) in greys.chunks_exact_mut(stride).enumerate() {
                let row = image.row((rows.start + index).saturating_sub(1).min(height - 1));
                let floats = if channels == 1 { &mut grey[1..] } else { &mut rgb[..] };
                floats.iter_mut().zip(row).for_each(|(out, &value)| *out = value.into() as f32);
                if channels == 3 {
                    // The rows above and below the task's lend their intensity alone; the next row overwrites theirs.
                    let own = index.saturating_sub(1) * planes * width;
                    let mut spare = vec![0.0; if own < out.len() { 0 } else { 2 * width }];
                    split_colour(&rgb, &mut grey[1..], out.get_mut(own + 3 * width..own + 5 * width).unwrap_or(&mut spare));
                }
                (grey[0], grey[width + 1]) = (grey[1], grey[width]);
            }
            for (index, out) in out.chunks_exact_mut(planes * width).enumerate() {
                with_slopes(&greys[index * stride..][..3 * stride], &mut out[..3 * width]);
            }
        });
        Ok(())
    })
}

#[inline(always)]
fn split_colour(rgb: &[f32], grey: &mut [f32], differences: &mut [f32]) {
    let (reds, blues) = differences.split_at_mut(differences.len() / 2);
    for (((&[red, green, blue], grey), cr), cb) in rgb.as_chunks().0.iter().zip(grey).zip(reds).zip(blues) {
        *grey = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue;
        (*cr, *cb) = (CHROMA[0] * (red - *grey), CHROMA[1] * (blue - *grey));
    }
}

/// From three padded rows of intensity to the middle one and its slopes.
#[inline(always)]
fn with_slopes(rows: &[f32], out: &mut [f32]) {
    let width = out.len() / 3;
    let at = |row: usize, column: usize| &rows[row * (width + 2) + column..][..width];
    let (grey, slopes) = out.split_at_mut(width);
    let (across, down) = slopes.split_at_mut(width);
    grey.copy_from_slice(at(1, 1));
    let (corners, sides) =
        ([at(0, 0), at(0, 2), at(2, 0), at(2, 2)], [at(1, 0), at(1, 2), at(0, 1), at(2, 1)]);
    for (x, (across, down)) in across.iter_mut().zip(down).enumerate() {
        let (falling, rising) = (corners[3][x] - corners[0][x], corners[1][x] - corners[2][x]);
        *across = 0.25 * (falling + rising) + 0.5 * (sides[1][x] - sides[0][x]);
        *down = 0.25 * (falling - rising) + 0.5 * (sides[3][x] - sides[2][x]);
    }
}
