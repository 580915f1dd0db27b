//! The background at full size, for people to look at. Detection needs only the cells.

use ndarray::Array3;

use super::cells::{Colours, cells, depth, read_row, to_rgb};
use super::labels::BACKGROUND;
use super::model::{Lesson, Model};
use super::planes::{BLOCK, band_height};
use crate::Result;
use crate::image::{Image, Screened};
use crate::runtime::{Buffer3, Runtime, dispatch};

/// Each row is brought up to date once in this many of the frames that are learnt, and sooner in the warm-up.
const PERIOD: usize = 16;
const YOUNG_PERIOD: usize = 4;

/// Grey or RGB, and NaN where nothing has been seen.
#[derive(Debug)]
pub(super) struct Picture(pub Buffer3<f32>);

impl Picture {
    pub fn new(frame: &Screened, runtime: &Runtime) -> Result<Self> {
        let ([height, width], depth) = (frame.shape, depth(frame));
        let pixels = runtime.build_rows((height, width, depth), |rows, out| {
            rows.zip(out.chunks_exact_mut(width * depth)).for_each(|(y, out)| read_row(frame, y, out));
            Ok(())
        });
        pixels.map(Self)
    }

    /// Gives the rows whose turn it is what the model has learnt since their last.
    pub fn learn(
        &mut self,
        frame: &Screened,
        (model, lesson): (&mut Model, &Lesson),
        turn: u64,
        runtime: &Runtime,
    ) -> Result<()> {
        let (labels, period) = (lesson.labels, if lesson.frames > 1.0 { PERIOD } else { YOUNG_PERIOD });
        let (length, depth) = (frame.shape[1] * depth(frame), depth(frame));
        let (blocks, rows) = (labels.blocks(), 4 * band_height(labels.width));
        let history = model.history.as_mut_slice().chunks_mut(rows * blocks);
        let bands = self.0.as_mut_slice().chunks_mut(2 * rows * length).zip(history);
        runtime.for_each(bands.enumerate(), |(index, (pixels, history))| {
            let (mut now, mut rates) = (vec![0.0; length], vec![0.0; 2 * labels.width * depth]);
            let rows =
                (index * rows..).zip(pixels.chunks_mut(2 * length).zip(history.chunks_exact_mut(blocks)));
            let due = rows.skip(turn as usize % period).step_by(period);
            dispatch!(runtime.simd(), _ => for (y, (pixels, history)) in due {
                let cells = rates.chunks_mut(2 * depth * BLOCK).zip(labels.row(y)[0].chunks(BLOCK));
                for ((rates, labels), history) in cells.zip(history) {
                    match depth {
                        1 => pay::<2>(&mut history.owed, labels, rates),
                        _ => pay::<6>(&mut history.owed, labels, rates),
                    }
                }
                for (y, row) in (2 * y..).zip(pixels.chunks_exact_mut(length)) {
                    read_row(frame, y, &mut now);
                    for ((known, &now), &rate) in row.iter_mut().zip(&now).zip(&rates) {
                        let blend = *known + rate * (now - *known);
                        *known = if now.is_nan() { *known } else if known.is_nan() { now } else { blend };
                    }
                }
            });
            Ok(())
        })
    }

    /// The picture's detail on the cells' `mean`, which is more recent and less noisy.
    pub fn render(&self, mean: &Colours, runtime: &Runtime) -> Result<Array3<f32>> {
        let own = cells(&Image::from(self.0.view()).screen("background", runtime)?, runtime)?;
        let (mut picture, mean, own) = (self.0.view().to_owned(), mean.reader(), own.reader());
        let (_, width, depth) = picture.dim();
        for (index, pixel) in picture.as_slice_mut().expect("it is new").chunks_exact_mut(depth).enumerate() {
            let cell = ((index / width / 2) as isize, (index % width / 2) as isize);
            let shift = to_rgb([0, 1, 2].map(|plane| mean(cell, plane) - own(cell, plane)));
            pixel.iter_mut().zip(shift).for_each(|(value, shift)| *value += shift);
        }
        Ok(picture)
    }
}

/// Turns what is owed to the cells that show the background into rates for the `VALUES` of a row of each.
#[inline(always)]
fn pay<const VALUES: usize>(owed: &mut [f32], labels: &[u8], rates: &mut [f32]) {
    for ((owed, &label), rates) in owed.iter_mut().zip(labels).zip(rates.as_chunks_mut::<VALUES>().0) {
        let rate = 1.0 - 1.0 / (1.0 + *owed);
        (*rates, *owed) = if label == BACKGROUND { ([rate; VALUES], 0.0) } else { ([0.0; VALUES], *owed) };
    }
}
