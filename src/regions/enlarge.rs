//! From the labels of cells to those of their pixels, with borders that follow the colours.

use ndarray::{ArrayView3, ArrayView4};

use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::flat;
use crate::runtime::{Buffer3, Runtime, dispatch};

/// The most cells around a pixel.
const VOTERS: usize = 27;
/// A cell's say by its place along an axis, for a pixel in the first half of the middle cell, the second, or all.
const NEARNESS: [[f32; 3]; 3] = [[0.3, 0.6, 0.1], [0.1, 0.6, 0.3], [0.1, 0.8, 0.1]];

/// Doubles `labels` along each axis on which `fine` is longer than `coarse`, which holds the cells' colours.
///
/// The cells around a pixel vote, and each has more say the more its colour is like the pixel's. Differences count
/// against `tolerance` times their mean, so colours decide at an edge and places decide inside a texture.
pub fn enlarge_labels(
    labels: ArrayView3<i32>,
    coarse: ArrayView4<u8>,
    fine: ArrayView4<u8>,
    tolerance: f32,
    runtime: &Runtime,
) -> Result<Buffer3<i32>> {
    ensure_not_empty("fine", fine.shape())?;
    let (planes, height, width, channels) = fine.dim();
    let shifts = [0, 1, 2].map(|axis| usize::from(fine.shape()[axis] > coarse.shape()[axis]));
    let sides = [0, 1, 2].map(|axis| fine.shape()[axis].div_ceil(1 << shifts[axis]));
    ensure_shape("coarse", coarse.shape(), &[sides[0], sides[1], sides[2], channels])?;
    ensure_shape("labels", labels.shape(), &sides)?;
    let (labels, coarse, fine) = (flat(labels), flat(coarse), flat(fine));
    let around = |place: usize, axis: usize| {
        let says = NEARNESS[if shifts[axis] == 1 { place % 2 } else { 2 }];
        ((place >> shifts[axis]) as isize - 1..).zip(says).filter_map(move |(cell, say)| {
            Some((usize::try_from(cell).ok().filter(|&cell| cell < sides[axis])?, say))
        })
    };
    let enlarged = runtime.build_rows((planes * height, width), |rows, out| {
        let (mut is_mixed, mut lines) = (vec![false; sides[2]], Vec::new());
        dispatch!(runtime.simd(), _ => for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            let (z, y) = (row / height, row % height);
            let own = &labels[((z >> shifts[0]) * sides[1] + (y >> shifts[1])) * sides[2]..][..sides[2]];
            lines.clear();
            lines.extend(around(z, 0).flat_map(|(z, a)| around(y, 1).map(move |(y, b)| ((z * sides[1] + y) * sides[2], a * b))));
            is_mixed.fill(false);
            for line in lines.iter().map(|&(start, _)| &labels[start..][..sides[2]]) {
                for (mine, theirs) in [(0, 0), (0, 1), (1, 0)] {
                    for ((is_mixed, a), b) in is_mixed[mine..].iter_mut().zip(&own[mine..]).zip(&line[theirs..]) {
                        *is_mixed |= a != b;
                    }
                }
            }
            match shifts[2] {
                0 => out.copy_from_slice(own),
                _ => {
                    out.as_chunks_mut::<2>().0.iter_mut().zip(own).for_each(|(out, &label)| *out = [label; 2]);
                    out[width - 1] = own[sides[2] - 1];
                }
            }
            for cell in (0..sides[2]).filter(|&cell| is_mixed[cell]) {
                for x in cell << shifts[2]..width.min((cell + 1) << shifts[2]) {
                    let colour = &fine[(row * width + x) * channels..][..channels];
                    let (mut voters, mut count) = ([(0, 0.0, 0.0); VOTERS], 0);
                    for (column, across) in around(x, 2) {
                        for &(start, say) in &lines {
                            let cell = start + column;
                            voters[count] = (labels[cell], say * across, difference(colour, &coarse[cell * channels..]));
                            count += usize::from(labels[cell] != 0);
                        }
                    }
                    out[x] = vote(&mut voters[..count], tolerance);
                }
            }
        });
        Ok(())
    })?;
    Ok(enlarged.into_shape((planes, height, width)))
}

#[inline(always)]
fn difference(colour: &[u8], other: &[u8]) -> f32 {
    let square = |a: u8, b: u8| u32::from(a.abs_diff(b)).pow(2);
    match *colour {
        [grey] => square(grey, other[0]) as f32,
        [red, green, blue] => {
            (square(blue, other[2]) + square(green, other[1]) + square(red, other[0])) as f32
        }
        _ => colour.iter().zip(other).map(|(&a, &b)| square(a, b) as f32).sum(),
    }
}

/// The winner, given each voter's label, say, and squared difference in colour.
#[inline(always)]
fn vote(voters: &mut [(i32, f32, f32)], tolerance: f32) -> i32 {
    let scale = 4.0 + tolerance * voters.iter().map(|voter| voter.2).sum::<f32>() / voters.len() as f32;
    voters.iter_mut().for_each(|(_, say, difference)| *say /= (scale + *difference) * (scale + *difference));
    let (mut winner, mut most, mut counted) = (0, 0.0, 0_u32);
    while let Some(&(label, ..)) = voters.get(counted.trailing_ones() as usize) {
        let mut total = 0.0;
        for (index, voter) in voters.iter().enumerate() {
            total += std::hint::select_unpredictable(voter.0 == label, voter.1, 0.0);
            counted |= u32::from(voter.0 == label) << index;
        }
        (winner, most) = if total > most { (label, total) } else { (winner, most) };
    }
    winner
}
