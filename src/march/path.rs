//! The route by which a front came: down the gradient of the times, between pixels.

use ndarray::{Array2, ArrayView2, ArrayViewD};

use super::Options;
use super::medium::Spacing;
use super::sources::{around, nearest_pixel, place};
use crate::error::{Result, ensure, ensure_shape};
use crate::grid::{Grid, flat};
use crate::runtime::Runtime;

/// The length of a step, in pixels.
const STEP: f64 = 0.5;
/// More steps than cross a voxel. After them the route is stuck, and goes to the centre of a neighbour.
const STEPS_IN_PIXEL: usize = 5;

type Position = [usize; 3];

/// The route from its source to `end`, as rows of indices that may lie between pixels.
///
/// `labels` and `time` are an [`Arrival`](super::Arrival)'s, and `options` and `points` those that gave it. The
/// route keeps to the pixels of its label, and each that it enters from `end` on was reached earlier than the last.
pub fn path(
    labels: ArrayViewD<i32>,
    time: ArrayViewD<f64>,
    end: &[f64],
    points: Option<ArrayView2<f64>>,
    options: &Options,
    runtime: &Runtime,
) -> Result<Array2<f64>> {
    let (grid, rank) = (Grid::new(labels.shape(), options.connectivity)?, labels.ndim());
    ensure_shape("time", time.shape(), grid.shape())?;
    let (labels, time, steps) = (flat(labels), flat(time), Spacing::new(&options.spacing, rank)?.steps);
    let mut at = place("point", end, &grid)?;
    let mut position = nearest_pixel(at, &grid);
    let label = grid.pixel(position).map_or(0, |pixel| labels[pixel]);
    let slope = Slope { grid: &grid, labels: &labels, time: &time, label, steps };
    ensure!(label > 0 && slope.time(position).is_some(), "point", "is {end:?}, which no front reached");
    let point =
        points.and_then(|points| points.outer_iter().nth(label as usize - 1).map(|point| point.to_vec()));
    let origin = point.map(|point| place("points", &point, &grid)).transpose()?;

    let (mut route, mut stayed) = (vec![at], 0);
    let is_beside = |position: Position, origin: [f64; 3]| {
        (0..3).all(|axis| (position[axis] as f64 - origin[axis]).abs() < 1.0)
    };
    while slope.time(position) > Some(0.0) && origin.is_none_or(|origin| !is_beside(position, origin)) {
        let Some(lower) = slope.steepest(position) else { break };
        let before = position;
        match slope.direction(at).filter(|_| stayed < STEPS_IN_PIXEL && slope.is_open(position, lower)) {
            Some(direction) => slope.step(&mut at, &mut position, direction),
            None => (at, position) = (lower.map(|index| index as f64), lower),
        }
        stayed = if position == before { stayed + 1 } else { 0 };
        route.push(at);
        if route.len().is_multiple_of(1 << 12) {
            runtime.checkpoint()?;
        }
    }
    route.push(origin.unwrap_or(position.map(|index| index as f64)));
    route.dedup();
    Ok(Array2::from_shape_fn((route.len(), rank), |(row, axis)| {
        route[route.len() - 1 - row][3 - rank + axis]
    }))
}

/// The times of one label.
struct Slope<'a> {
    grid: &'a Grid,
    labels: &'a [i32],
    time: &'a [f64],
    label: i32,
    steps: [f64; 3],
}

fn moved(position: Position, offset: [isize; 3]) -> Position {
    [0, 1, 2].map(|axis| position[axis].wrapping_add_signed(offset[axis]))
}

fn beside(mut position: Position, axis: usize, way: isize) -> Position {
    position[axis] = position[axis].wrapping_add_signed(way);
    position
}

impl Slope<'_> {
    fn time(&self, position: Position) -> Option<f64> {
        let pixel = self.grid.pixel(position).filter(|&pixel| self.labels[pixel] == self.label)?;
        Some(self.time[pixel]).filter(|time| time.is_finite())
    }

    /// The neighbour towards which the time falls fastest. A sliver of an exact Voronoi cell can miss the pixels
    /// next to this one, and then the search widens.
    fn steepest(&self, position: Position) -> Option<Position> {
        let own = self.time(position)?;
        let among = |reach: usize, axes: usize| {
            let [zs, ys, xs] =
                self.grid.sides.map(|side| reach.min(side - 1) as isize).map(|reach| -reach..=reach);
            let rows = zs.flat_map(|z| ys.clone().map(move |y| (z, y)));
            let offsets = rows.flat_map(|(z, y)| xs.clone().map(move |x| [z, y, x]));
            let falls = offsets
                .filter(|offset| offset.iter().filter(|&&step| step != 0).count() <= axes)
                .filter_map(|offset| {
                    let lower = self.time(moved(position, offset)).filter(|&time| time < own)?;
                    let squared: f64 =
                        (0..3).map(|axis| (offset[axis] as f64 * self.steps[axis]).powi(2)).sum();
                    Some(((own - lower) / squared.sqrt(), moved(position, offset)))
                });
            falls.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, lower)| lower)
        };
        let doublings = self.grid.sides.into_iter().fold(1, usize::max).ilog2() + 1;
        among(1, self.grid.connectivity()).or_else(|| (0..=doublings).find_map(|power| among(1 << power, 3)))
    }

    /// Whether `lower` is a neighbour, and the way to it does not squeeze past a corner.
    fn is_open(&self, position: Position, lower: Position) -> bool {
        (0..3).all(|axis| {
            let way = lower[axis] as isize - position[axis] as isize;
            way.abs() <= 1 && self.time(beside(position, axis, way)).is_some()
        })
    }

    /// The fall of the time per length, along each axis.
    fn fall(&self, position: Position) -> Option<[f64; 3]> {
        let own = self.time(position)?;
        Some([0, 1, 2].map(|axis| {
            let falls = [-1, 1].map(|way| self.time(beside(position, axis, way)).map(|time| own - time));
            let (way, down, other) =
                if falls[0] > falls[1] { (-1.0, falls[0], falls[1]) } else { (1.0, falls[1], falls[0]) };
            let down = down.unwrap_or(0.0).max(0.0);
            // The central difference, limited as in van Leer's MC scheme. On a ridge, one side has to be chosen.
            let fall = other
                .filter(|&other| other < 0.0)
                .map_or(down, |other| (0.5 * (down - other)).min(2.0 * down));
            way * fall / self.steps[axis]
        }))
    }

    /// A step of one pixel's length against the gradient, whose direction is interpolated.
    fn direction(&self, at: [f64; 3]) -> Option<[f64; 3]> {
        let mut sum = [0.0; 3];
        for (position, weight) in around(at, self.grid).into_iter().flatten() {
            let Some(fall) = self.fall(position).and_then(unit) else { continue };
            sum = [0, 1, 2].map(|axis| sum[axis] + weight * fall[axis] / self.steps[axis]);
        }
        unit(sum)
    }

    /// Takes a step, but slides along the side of a pixel that is not earlier.
    fn step(&self, at: &mut [f64; 3], position: &mut Position, direction: [f64; 3]) {
        for axis in 0..3 {
            let to = at[axis] + STEP * direction[axis];
            let offset = to - position[axis] as f64;
            if offset.abs() >= 0.5 {
                let next = beside(*position, axis, offset.signum() as isize);
                if offset.abs() == 0.5
                    || self.time(next).is_none_or(|time| Some(time) >= self.time(*position))
                {
                    // Rounding a place must give its pixel, so none is left on a border.
                    at[axis] = 0.5 * (at[axis] + position[axis] as f64 + 0.499 * offset.signum());
                    continue;
                }
                *position = next;
            }
            at[axis] = to;
        }
    }
}

fn unit(vector: [f64; 3]) -> Option<[f64; 3]> {
    let length = vector[0].hypot(vector[1]).hypot(vector[2]);
    (length > 0.0 && length.is_finite()).then(|| vector.map(|part| part / length))
}
