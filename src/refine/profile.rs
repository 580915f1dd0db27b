//! The image's contrast by distance from a labelling's borders. It peaks at 0 if they lie on the image's edges.

use std::ops::Range;

use ndarray::{Array3, ArrayViewD};

use super::channels_on;
use super::part::Part;
use crate::Result;
use crate::grid::{flat, set_bits};
use crate::runtime::{Runtime, dispatch};

/// How many pixels from a border the contrast is followed.
pub const REACH: usize = 16;
/// Changes of colour are summed in whole numbers of this fraction of a level.
const FRACTIONS: f32 = 16.0;

/// For each depth, the sum of the changes of colour, and how many there are.
type Sums = [[u64; 2]; REACH + 1];

/// `[axis][depth]`: the sum and the count of the changes of colour at that depth behind each face at which a pixel
/// of `core` meets another label, as far as its own label goes. Those of an image's parts add up to the whole's.
///
/// Negative labels are masked. `colours` has its channels last.
pub fn contrast_profile(
    labels: ArrayViewD<i32>,
    colours: ArrayViewD<u8>,
    core: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Array3<u64>> {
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
                            let room = if step > 0 { sides[axis] - 1 - at } else { at };
                            let way = Way { from: part.start(place) + x, step, room };
                            way.follow(&part.labels, &colours, channels, sums);
                        }
                    }
                }
            }
        });
        Ok(sums)
    })?;
    Ok(Array3::from_shape_fn((rank, REACH + 1, 2), |(axis, depth, field)| {
        parts.iter().map(|sums| sums[axis][depth][field]).sum()
    }))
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
    /// The pixels that lie that way in the grid.
    room: usize,
}

impl Way {
    #[inline(always)]
    fn follow(&self, labels: &[i32], colours: &[u8], channels: usize, sums: &mut Sums) {
        let colour = |pixel: usize| &colours[pixel * channels..][..channels];
        for (depth, [changes, count]) in sums.iter_mut().enumerate().take(self.room + 1) {
            let inner = self.from.wrapping_add_signed(self.step * depth as isize);
            if labels[inner] != labels[self.from] {
                return;
            }
            let pairs = colour(inner).iter().zip(colour(inner.wrapping_add_signed(-self.step)));
            let square = pairs.fold(0_u32, |sum, (&a, &b)| sum.wrapping_add(u32::from(a.abs_diff(b)).pow(2)));
            *changes += u64::from((FRACTIONS * (square as f32).sqrt()) as u32);
            *count += 1;
        }
    }
}
