//! What the image shows at a labelling's borders: where its edges lie, and whether the two sides differ at all.

use std::ops::Range;

use ndarray::{Array3, ArrayViewD};

use super::channels_on;
use super::part::Part;
use crate::Result;
use crate::grid::{flat, set_bits};
use crate::runtime::{Runtime, dispatch};

/// How many pixels from a border the contrast is followed.
const DEPTH: usize = 16;
/// Windows are 1, 2, 4 and so on pixels long, at this many scales.
const SCALES: usize = 6;
/// A window's colour is the mean of at most this many of its pixels.
const PROBES: usize = 4;
/// Windows lie on one line in this many, since those beside each other say much the same.
const LINE_STEP: usize = 4;
/// How many pixels beyond a border are read.
pub const REACH: usize = 1 << SCALES;
/// Differences of colour are summed in whole numbers of this fraction of a level.
const FRACTIONS: f32 = 16.0;

/// Differences of colour behind the faces at which a pixel meets another label. The last axis of each array has
/// their sum and their count, so those of an image's parts add up to the whole's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// `[axis][depth]`: between neighbours at that depth, as far as the pixel's label goes.
    pub changes: Array3<u64>,
    /// `[axis][scale]`: between the windows on the two sides of the face.
    pub across: Array3<u64>,
    /// `[axis][scale]`: between the window behind the face and the next, where both have the pixel's label.
    pub within: Array3<u64>,
}

/// One axis of a [`Profile`].
#[derive(Clone, Copy, Default)]
struct Sums {
    changes: [[u64; 2]; DEPTH + 1],
    across: [[u64; 2]; SCALES],
    within: [[u64; 2]; SCALES],
}

/// The [`Profile`] of the pixels in `core`. Negative labels are masked. `colours` has its channels last.
pub fn contrast_profile(
    labels: ArrayViewD<i32>,
    colours: ArrayViewD<u8>,
    core: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Profile> {
    let part = Part::new(labels, core)?;
    let (channels, colours) = (channels_on(&part.grid, &colours)?, flat(colours));
    let (rank, sides, columns) = (part.rank(), part.grid.sides, part.columns.clone());
    let parts = runtime.map_rows(part.rows(), columns.len(), |rows| {
        let (mut sums, mut padded) = ([Sums::default(); 3], vec![-1; sides[2] + 2]);
        dispatch!(runtime.simd(), _ => for row in rows {
            let place @ [z, y] = part.place(row);
            let own = part.row(place);
            padded[1..=sides[2]].copy_from_slice(own);
            for (index, sums) in sums[..rank].iter_mut().enumerate() {
                let axis = index + 3 - rank;
                let stride = sides[axis + 1..].iter().product::<usize>() as isize;
                for (others, step) in part.beside(place, index, &padded).into_iter().zip([stride, -stride]) {
                    for left in columns.clone().step_by(64) {
                        let span = left..columns.end.min(left + 64);
                        for x in set_bits(faces(&own[span.clone()], &others[span])).map(|bit| left + bit) {
                            let at = [z, y, x][axis];
                            let [room, room_outside] = if step > 0 { [sides[axis] - 1 - at, at] } else { [at, sides[axis] - 1 - at] };
                            let has_windows = (z + y + x - at) % LINE_STEP == 0;
                            let way = Way { from: part.start(place) + x, step, room, room_outside, has_windows };
                            match channels {
                                1 => way.measure(&part.labels, &colours, 1, sums),
                                3 => way.measure(&part.labels, &colours, 3, sums),
                                _ => way.measure(&part.labels, &colours, channels, sums),
                            }
                        }
                    }
                }
            }
        });
        Ok(sums)
    })?;
    let total = |length: usize, field: fn(&Sums) -> &[[u64; 2]]| {
        Array3::from_shape_fn((rank, length, 2), |(axis, at, kind)| {
            parts.iter().map(|sums| field(&sums[axis])[at][kind]).sum()
        })
    };
    Ok(Profile {
        changes: total(DEPTH + 1, |sums| &sums.changes),
        across: total(SCALES, |sums| &sums.across),
        within: total(SCALES, |sums| &sums.within),
    })
}

/// A bit for each of up to 64 pairs of unmasked labels that differ.
#[inline(always)]
fn faces(labels: &[i32], others: &[i32]) -> u64 {
    let differ = labels.iter().zip(others).map(|(&a, &b)| (a >= 0) & (b >= 0) & (a != b));
    differ.enumerate().fold(0, |bits, (place, differ)| bits | u64::from(differ) << place)
}

/// From a pixel at a border into its region.
struct Way {
    from: usize,
    step: isize,
    /// The pixels that lie that way in the grid, and the other way.
    room: usize,
    room_outside: usize,
    has_windows: bool,
}

impl Way {
    #[inline(always)]
    fn measure(&self, labels: &[i32], colours: &[u8], channels: usize, sums: &mut Sums) {
        let (label, outside) = (labels[self.from], labels[self.pixel(-1)]);
        for (depth, sum) in (0..).zip(&mut sums.changes).take(self.room + 1) {
            if labels[self.pixel(depth)] != label {
                break;
            }
            add_difference(colours, channels, [self.pixel(depth)], [self.pixel(depth - 1)], sum);
        }
        if !self.has_windows {
            return;
        }
        for scale in 0..SCALES {
            let length = 1 << scale;
            let Some(near) = self.window(0, length, labels, label) else { return };
            if let Some(beyond) = self.window(-length, length, labels, outside) {
                add_difference(colours, channels, near, beyond, &mut sums.across[scale]);
            }
            if let Some(next) = self.window(length, length, labels, label) {
                add_difference(colours, channels, near, next, &mut sums.within[scale]);
            }
        }
    }

    #[inline(always)]
    fn pixel(&self, depth: isize) -> usize {
        self.from.wrapping_add_signed(self.step * depth)
    }

    /// Pixels that are spread over a window, if it is in the grid and they all have this `label`.
    #[inline(always)]
    fn window(&self, start: isize, length: isize, labels: &[i32], label: i32) -> Option<[usize; PROBES]> {
        if start < -(self.room_outside as isize) || start + length - 1 > self.room as isize {
            return None;
        }
        let mut pixels = [0; PROBES];
        for (probe, pixel) in (0..).zip(&mut pixels) {
            *pixel = self.pixel(start + (2 * probe + 1) * length / (2 * PROBES as isize));
        }
        pixels.iter().all(|&pixel| labels[pixel] == label).then_some(pixels)
    }
}

/// Counts the distance between the mean colours of two sets of pixels.
#[inline(always)]
fn add_difference<const N: usize>(
    colours: &[u8],
    channels: usize,
    first: [usize; N],
    second: [usize; N],
    [sum, count]: &mut [u64; 2],
) {
    let mut square = 0_u64;
    for channel in 0..channels {
        let value = |pixel: usize| i64::from(colours[pixel * channels + channel]);
        let difference: i64 = first.iter().zip(second).map(|(&a, b)| value(a) - value(b)).sum();
        square += difference.pow(2) as u64;
    }
    *sum += u64::from((FRACTIONS / N as f32 * (square as f32).sqrt()) as u32);
    *count += 1;
}
