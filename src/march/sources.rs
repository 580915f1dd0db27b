//! Where the fronts start: on seeds, or at points between pixels.

use ndarray::ArrayView2;

use super::cell::{Bid, FIXED};
use super::medium::Medium;
use crate::error::{Result, ensure};
use crate::grid::Grid;
use crate::runtime::{Runtime, dispatch};

/// What spreads from one point, or from all the other seeds of a label.
#[derive(Clone, Copy)]
pub(super) struct Front {
    pub label: u32,
    /// The point, in pixels.
    pub origin: Option<[f64; 3]>,
}

/// The highest label among the unmasked seeds, which must all be labels or 0.
pub(super) fn highest_label<L: Copy + Into<i64> + Sync>(
    seeds: &[L],
    mask: Option<&[bool]>,
    runtime: &Runtime,
) -> Result<usize> {
    const PART: usize = 1 << 12;
    let parts = runtime.map_rows(seeds.len().div_ceil(PART), PART, |parts| {
        let pixels = parts.start * PART..seeds.len().min(parts.end * PART);
        // A negative seed becomes a huge one.
        let labels = seeds[pixels.clone()].iter().map(|&seed| seed.into() as u64);
        Ok(dispatch!(runtime.simd(), _ => match mask {
            // Most parts have no seed, which the cheaper reduction shows.
            _ if labels.clone().fold(0, |any, label| any | label) == 0 => 0,
            None => labels.fold(0, u64::max),
            Some(mask) => labels.zip(&mask[pixels]).fold(0, |most, (label, &is)| most.max(label * u64::from(is))),
        }))
    })?;
    let highest = parts.into_iter().fold(0, u64::max);
    ensure!(
        highest < FIXED.into(),
        "seeds",
        "has {}; expected 0 for none, or 1 to 2**31 - 1",
        highest as i64
    );
    ensure!(highest > 0, "seeds", "has no seed; expected a positive label at one unmasked pixel or more");
    Ok(highest as usize)
}

/// A place in pixels, with a first coordinate of 0 in an image. It must lie on one of the grid's pixels.
pub(super) fn place(argument: &'static str, point: &[f64], grid: &Grid) -> Result<[f64; 3]> {
    let shape = grid.shape();
    let is_inside = |(at, &side): (&f64, &usize)| (-0.5..=side as f64 - 0.5).contains(at);
    ensure!(
        point.len() == shape.len() && point.iter().zip(shape).all(is_inside),
        argument,
        "has {point:?}; expected indices inside the shape {shape:?}"
    );
    let mut place = [0.0; 3];
    place[3 - shape.len()..].copy_from_slice(point);
    Ok(place)
}

pub(super) fn places(points: ArrayView2<f64>, grid: &Grid) -> Result<Vec<[f64; 3]>> {
    let count = points.nrows();
    ensure!((1..FIXED as usize).contains(&count), "points", "has {count} points; expected 1 to 2**31 - 1");
    points.rows().into_iter().map(|point| place("points", &point.to_vec(), grid)).collect()
}

pub(super) fn nearest_pixel(place: [f64; 3], grid: &Grid) -> [usize; 3] {
    [0, 1, 2].map(|axis| (place[axis].round() as usize).min(grid.sides[axis] - 1))
}

/// The eight pixels around a place, if they exist, and their weights in linear interpolation. The first is the
/// nearest, and each bit of the index is a step from it along an axis.
pub(super) fn around(place: [f64; 3], grid: &Grid) -> [Option<([usize; 3], f64)>; 8] {
    let nearest = nearest_pixel(place, grid);
    std::array::from_fn(|corner| {
        let (mut position, mut weight) = (nearest, 1.0);
        for axis in 0..3 {
            let offset = place[axis] - nearest[axis] as f64;
            if corner >> axis & 1 == 1 {
                position[axis] = nearest[axis].wrapping_add_signed(offset.signum() as isize);
                weight *= offset.abs();
            } else {
                weight *= 1.0 - offset.abs();
            }
        }
        (weight > 0.0 && grid.pixel(position).is_some()).then_some((position, weight))
    })
}

/// The fronts of some seeds. In a list by label, each has the pixel of its point, or `WIDE`.
pub(super) struct SeedFronts(Vec<(u32, u32)>);

const WIDE: u32 = u32::MAX;

impl SeedFronts {
    /// A seed that touches no other of its label, even at a corner, is a point.
    pub fn new<L: Copy + Into<i64> + Sync, T: Copy + Into<f64> + Sync>(
        seeds: &[L],
        medium: &Medium<T>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (grid, width) = (medium.grid, medium.grid.width());
        let label = |pixel: usize| if medium.is_used(pixel) { seeds[pixel].into() as u32 } else { 0 };
        let is_alone = |pixel: usize| {
            let position = grid.position(pixel);
            (0..27).filter(|&index| index != 13).all(|index| {
                let steps = [index / 9, index / 3 % 3, index % 3];
                let other = grid.pixel([0, 1, 2].map(|axis| (position[axis] + steps[axis]).wrapping_sub(1)));
                other.is_none_or(|other| label(other) != label(pixel))
            })
        };
        let parts = runtime.map_rows(grid.rows(), width, |rows| {
            let mut found = Vec::new();
            let has_seed = |first: &usize| {
                seeds[*first..first + width].iter().fold(0, |any, &seed| any | seed.into()) != 0
            };
            for first in rows.map(|row| row * width).filter(has_seed) {
                let mut previous = 0;
                for pixel in first..first + width {
                    let own = label(pixel);
                    if own != 0 && own != previous {
                        found.push((own, if is_alone(pixel) { pixel as u32 } else { WIDE }));
                    }
                    previous = own;
                }
            }
            found.sort_unstable();
            found.dedup();
            Ok(found)
        })?;
        let mut found = parts.concat();
        found.sort_unstable();
        found.dedup();
        Ok(Self(found))
    }

    /// The number of a seed's front.
    pub fn number(&self, label: u32, pixel: usize) -> u32 {
        let find = |pixel| self.0.binary_search(&(label, pixel));
        1 + find(pixel as u32).or_else(|_| find(WIDE)).unwrap_or_default() as u32
    }

    pub fn fronts(&self, grid: &Grid) -> Vec<Front> {
        let origin = |pixel: u32| (pixel != WIDE).then(|| grid.position(pixel as usize).map(|at| at as f64));
        self.0.iter().map(|&(label, pixel)| Front { label, origin: origin(pixel) }).collect()
    }
}

/// The best bid of the points for each pixel next to one, by pixel: along a straight ray, by the trapezoid rule.
pub(super) fn first_bids<T: Copy + Into<f64> + Sync>(
    points: &[[f64; 3]],
    medium: &Medium<T>,
) -> Result<Vec<(usize, Bid)>> {
    let mut bids = Vec::new();
    for (label, &point) in (1..).zip(points) {
        // Position, pixel, weight and speed of the corners that the nearest pixel reaches without crossing a wall.
        let mut open = [None; 8];
        for (index, corner) in around(point, medium.grid).into_iter().enumerate() {
            let is_joined = index == 0 || (0..3).any(|axis| open[index & !(1 << axis)].is_some());
            open[index] = corner.filter(|_| is_joined).and_then(|(position, weight)| {
                let pixel = medium.grid.pixel(position).filter(|&pixel| medium.is_used(pixel))?;
                let speed = medium.speeds.at(pixel, label);
                (speed > 0.0 || weight == 1.0).then_some((position, pixel, weight, speed))
            });
        }
        let (weights, speeds) = open
            .iter()
            .flatten()
            .fold((0.0, 0.0), |sum, &(.., weight, speed)| (sum.0 + weight, sum.1 + weight * speed));
        for &(position, pixel, _, speed) in open.iter().flatten() {
            let offsets = [0, 1, 2].map(|axis| (position[axis] as f64 - point[axis]) * medium.steps[axis]);
            let distance = offsets.iter().map(|offset| offset * offset).sum::<f64>().sqrt();
            let pace = 0.5 * (weights / speeds + 1.0 / speed);
            let time = if distance == 0.0 { 0.0 } else { distance * pace };
            if time < f64::INFINITY {
                bids.push((pixel, Bid { time: time.to_bits(), front: label, pace }));
            }
        }
    }
    ensure!(
        !bids.is_empty(),
        "points",
        "all lie in walls; expected one or more on an unmasked pixel with a speed"
    );
    bids.sort_unstable_by_key(|&(pixel, bid)| (pixel, bid.time, bid.front));
    bids.dedup_by_key(|&mut (pixel, _)| pixel);
    Ok(bids)
}
