//! A frame as the mean colours of its cells.

use super::planes::{MARGIN, Planes, repeat_ends};
use crate::Result;
use crate::image::{LUMA, Screened, Value, Values, with_values};
use crate::runtime::{Runtime, dispatch};

/// Y, Cb and Cr in the frames' own units, and NaN where unknown. Grey has no Cb or Cr.
pub(super) type Colours = Planes<f32, 3>;

/// Values are clipped to this, so that their squares fit in single precision.
pub(super) const LARGEST: f32 = 1e15;
/// Cb and Cr are these shares of how far blue and red lie above Y.
const CHROMA: [f32; 2] = [0.564, 0.713];

#[inline(always)]
pub(super) fn to_ycbcr<const DEPTH: usize>(pixel: [f32; DEPTH]) -> [f32; 3] {
    match pixel[..] {
        [red, green, blue] => {
            let luma = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue;
            [luma, CHROMA[0] * (blue - luma), CHROMA[1] * (red - luma)]
        }
        _ => [pixel[0], 0.0, 0.0],
    }
}

pub(super) fn to_rgb([luma, cb, cr]: [f32; 3]) -> [f32; 3] {
    let (red, blue) = (cr / CHROMA[1], cb / CHROMA[0]);
    [luma + red, luma - (LUMA[0] * red + LUMA[2] * blue) / LUMA[1], luma + blue]
}

/// How many values describe a pixel: 3 for RGB, and 1 for grey or for the mean of bands.
pub(super) fn depth(frame: &Screened) -> usize {
    if frame.colours == 3 && !frame.has_bands { 3 } else { 1 }
}

/// Writes [`depth`] values for each pixel of a row, which are NaN where it is masked.
#[inline(always)]
pub(super) fn read_row(frame: &Screened, y: usize, out: &mut [f32]) {
    let (width, channels, depth) = (frame.shape[1], frame.channels, depth(frame));
    with_values!(frame, values => {
        let row = &values[y * width * channels..][..width * channels];
        match (channels, depth) {
            (1, _) | (3, 3) => out.iter_mut().zip(row).for_each(|(out, &value)| *out = single(value)),
            (4, 3) => for (out, pixel) in out.as_chunks_mut().0.iter_mut().zip(row.as_chunks::<4>().0) {
                *out = [single(pixel[0]), single(pixel[1]), single(pixel[2])];
            },
            _ => for (out, pixel) in out.iter_mut().zip(row.chunks_exact(channels)) {
                *out = mean_of(&pixel[..frame.colours]);
            },
        }
    });
    let Some(mask) = frame.flat_mask() else { return };
    for (used, out) in mask[y * width..][..width].chunks(32).zip(out[..width * depth].chunks_mut(32 * depth))
    {
        match used.iter().map(|&used| u8::from(used)).sum::<u8>() {
            0 => out.fill(f32::NAN),
            32 => {}
            _ => out
                .chunks_exact_mut(depth)
                .zip(used)
                .filter(|pixel| !pixel.1)
                .for_each(|(out, _)| out.fill(f32::NAN)),
        }
    }
}

/// The Y, the Cb and the Cr of four pixels, whether or not they are masked.
#[inline(always)]
pub(super) fn read_pixels<T: Value>(values: &[T], frame: &Screened, indices: [usize; 4]) -> [[f32; 4]; 3] {
    let mut planes = [[0.0; 4]; 3];
    if depth(frame) == 1 {
        planes[0] = indices.map(|index| mean_of(&values[index * frame.channels..][..frame.colours]));
        return planes;
    }
    let pixels = indices.map(|index| &values[index * frame.channels..][..3]);
    for (at, pixel) in pixels.into_iter().enumerate() {
        [planes[0][at], planes[1][at], planes[2][at]] =
            to_ycbcr([single(pixel[0]), single(pixel[1]), single(pixel[2])]);
    }
    planes
}

#[inline(always)]
fn single<T: Value>(value: T) -> f32 {
    let value = value.into() as f32;
    if size_of::<T>() > 2 { value.clamp(-LARGEST, LARGEST) } else { value }
}

#[inline(always)]
fn mean_of<T: Value>(bands: &[T]) -> f32 {
    bands.iter().map(|&value| single(value)).sum::<f32>() / bands.len() as f32
}

/// The mean of each cell's pixels. Where some are masked or outside the frame, the others stand in for them.
pub(super) fn cells(frame: &Screened, runtime: &Runtime) -> Result<Colours> {
    let ([height, width], depth) = (frame.shape, depth(frame));
    let mut colours = Colours::new(frame.shape.map(|side| side.div_ceil(2)))?;
    let count = colours.width;
    runtime.for_each(colours.bands(), |mut band| {
        let (mut sums, mut spare) = (vec![0.0; 2 * count * depth], vec![0.0; width * depth]);
        for y in band.rows.clone() {
            let rows = [2 * y, (2 * y + 1).min(height - 1)];
            dispatch!(runtime.simd(), _ => add_rows(frame, rows, &mut sums[..width * depth], &mut spare));
            if width % 2 == 1 {
                sums.copy_within((width - 1) * depth..width * depth, width * depth);
            }
            dispatch!(runtime.simd(), _ => {
                let mut lines = band.lines_mut(y);
                match depth {
                    1 => average::<1>(&mut sums, frame.mask.is_some(), &mut lines),
                    _ => average::<3>(&mut sums, frame.mask.is_some(), &mut lines),
                }
                for line in lines {
                    repeat_ends(line, count);
                }
            });
        }
        Ok(())
    })?;
    Ok(colours)
}

#[inline(always)]
fn or_if_masked(value: f32, other: f32) -> f32 {
    if value.is_nan() { other } else { value }
}

#[inline(always)]
fn add_rows(frame: &Screened, [upper, lower]: [usize; 2], sums: &mut [f32], spare: &mut [f32]) {
    let length = sums.len();
    if let (Values::U8(bytes), None, true) = (&frame.values, &frame.mask, frame.channels == depth(frame)) {
        for ((sum, &upper), &lower) in
            sums.iter_mut().zip(&bytes[upper * length..]).zip(&bytes[lower * length..])
        {
            *sum = (i32::from(upper) + i32::from(lower)) as f32;
        }
        return;
    }
    for (y, out) in [(upper, &mut *sums), (lower, &mut *spare)] {
        read_row(frame, y, out);
    }
    for (upper, &lower) in sums.iter_mut().zip(&*spare) {
        *upper = or_if_masked(*upper, lower) + or_if_masked(lower, *upper);
    }
}

#[inline(always)]
fn average<const DEPTH: usize>(sums: &mut [f32], has_gaps: bool, [luma, cb, cr]: &mut [&mut [f32]; 3]) {
    let pairs = sums.as_chunks_mut::<DEPTH>().0.as_chunks_mut().0;
    if has_gaps {
        for (left, right) in pairs.iter_mut().flat_map(|[left, right]| left.iter_mut().zip(right)) {
            (*left, *right) = (or_if_masked(*left, *right), or_if_masked(*right, *left));
        }
    }
    let outputs = luma[MARGIN..].iter_mut().zip(&mut cb[MARGIN..]).zip(&mut cr[MARGIN..]);
    for (((luma, cb), cr), [left, right]) in outputs.zip(&*pairs) {
        [*luma, *cb, *cr] =
            to_ycbcr::<DEPTH>(std::array::from_fn(|channel| 0.25 * (left[channel] + right[channel])));
    }
}

/// The slopes of Y along one row, in a frame and in the background.
pub(super) struct Slopes<'a> {
    /// The row above, the row, and the row below.
    now: [&'a [f32]; 3],
    known: [&'a [f32]; 3],
}

impl<'a> Slopes<'a> {
    pub fn new(frame: &'a Colours, background: &'a Colours, y: usize) -> Self {
        let [now, known] = [frame, background].map(|image| [-1, 0, 1].map(|down| image.lines(y, down)[0]));
        Self { now, known }
    }

    pub fn difference(&self, x: usize) -> f32 {
        self.now[1][MARGIN + x] - self.known[1][MARGIN + x]
    }

    /// On each axis, the frame's slope and what it would be if only the light had changed.
    #[inline(always)]
    pub fn at(&self, x: usize) -> [(f32, f32); 2] {
        let at = MARGIN + x;
        let slopes = |[above, own, below]: [&[f32]; 3]| (own[at + 1] - own[at - 1], below[at] - above[at]);
        let (seen, known, ratio) =
            (slopes(self.now), slopes(self.known), self.now[1][at] / self.known[1][at]);
        [(seen.0, ratio * known.0), (seen.1, ratio * known.1)]
    }
}
