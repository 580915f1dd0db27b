//! From the cells' labels to masks of pixels.

use std::ops::Range;

use ndarray::Array2;

use super::cells::{Colours, read_pixels};
use super::evidence::Evidence;
use super::labels::{Labels, OBJECT, SHADOW};
use super::pieces::{Run, runs_of};
use super::planes::{MARGIN, at_least, band_height, square};
use super::tuning::TUNING;
use crate::Result;
use crate::image::{Screened, Value, with_values};
use crate::runtime::{Runtime, dispatch};

/// The pixels of objects, and those of shadows.
pub(super) fn masks(
    frame: &Screened,
    (background, evidence, labels): (&Colours, &Evidence, &Labels),
    runtime: &Runtime,
) -> Result<[Array2<bool>; 2]> {
    let ([height, width], rows) = (frame.shape, band_height(labels.width));
    let (mut objects, mut shadows) = (vec![false; height * width], vec![false; height * width]);
    let bands = objects.chunks_mut(2 * rows * width).zip(shadows.chunks_mut(2 * rows * width));
    runtime.for_each(bands.enumerate(), |(index, (objects, shadows))| {
        let band = index * rows..labels.height.min((index + 1) * rows);
        let mut outline = vec![0; band.len() * labels.width];
        dispatch!(runtime.simd(), _ => for (y, out) in band.clone().zip(outline.chunks_exact_mut(labels.width)) {
            let ([above], [own], [below]) = (labels.row(y.saturating_sub(1)), labels.lines(y, 0), labels.lines(y, 1));
            let around = own[MARGIN - 1..].iter().zip(&own[MARGIN + 1..]).zip(above.iter().zip(&below[MARGIN..]));
            for ((out, own), ((left, right), (above, below))) in out.iter_mut().zip(&own[MARGIN..]).zip(around) {
                *out = own & !(left & right & above & below);
            }
        });
        let first = 2 * band.start * width;
        for (label, out) in [(OBJECT, &mut *objects), (SHADOW, &mut *shadows)] {
            for run in runs_of(band.clone().map(|y| (y, labels.row(y)[0])), label, runtime.simd()) {
                pixels_of(run, frame.shape).for_each(|pixels| out[pixels.start - first..pixels.end - first].fill(true));
            }
        }
        let outline = runs_of(band.zip(outline.chunks_exact(labels.width)), OBJECT, runtime.simd());
        with_values!(frame, values => trim((values, frame), (background, evidence), &outline, (objects, first)));
        if let Some(used) = frame.flat_mask() {
            for out in [objects, shadows] {
                out.iter_mut().zip(&used[first..]).for_each(|(out, used)| *out &= used);
            }
        }
        Ok(())
    })?;
    Ok([objects, shadows].map(|flags| Array2::from_shape_vec(frame.shape, flags).expect("it has that size")))
}

/// The flat indices of the pixels in a run of cells, for each of its rows.
fn pixels_of(run: Run, [height, width]: [usize; 2]) -> impl Iterator<Item = Range<usize>> {
    let (left, right) = (2 * run.start as usize, width.min(2 * run.end as usize));
    (2 * run.row()..height.min(2 * run.row() + 2)).map(move |y| y * width + left..y * width + right)
}

/// Keeps a pixel of the outline's cells if it differs by about half as much as the object does there.
///
/// That is where a blurred edge lies, however strong it is.
fn trim<T: Value>(
    (values, frame): (&[T], &Screened),
    (background, evidence): (&Colours, &Evidence),
    outline: &[Run],
    (mask, first): (&mut [bool], usize),
) {
    let (share, [height, width]) = (square(TUNING.outline_share), frame.shape);
    for runs in outline.chunk_by(|a, b| a.y == b.y) {
        let (y, known) = (runs[0].row(), background.row(runs[0].row()));
        let differences = [-1, 0, 1].map(|down| &evidence.floats.lines(y, down)[1][MARGIN - 1..]);
        let [upper, lower] = [2 * y * width, (2 * y + 1).min(height - 1) * width];
        for x in runs.iter().flat_map(Run::columns) {
            let [above, own, below] = differences.map(|row| &row[x..x + 3]);
            let column = |at: usize| at_least(at_least(above[at], own[at]), below[at]);
            let least = share * at_least(at_least(column(0), column(1)), column(2));
            let (left, right) = (2 * x, (2 * x + 1).min(width - 1));
            let indices = [upper + left, upper + right, lower + left, lower + right];
            let (pixels, known) =
                (read_pixels(values, frame, indices), [known[0][x], known[1][x], known[2][x]]);
            let difference = |plane: usize, at: usize| square(pixels[plane][at] - known[plane]);
            let differences: [f32; 4] =
                std::array::from_fn(|at| difference(0, at) + difference(1, at) + difference(2, at));
            for (index, difference) in indices.into_iter().zip(differences) {
                mask[index - first] = difference >= least;
            }
        }
    }
}
