//! The signed distance to the zero level of a function.
//!
//! The level is sampled where it crosses the lines between pixels. Each pixel finds its nearest sample, and measures
//! to a small disc around that, which is tangent to the level and closes the gaps between the samples.

use ndarray::{ArrayViewD, IxDyn};

use super::medium::Spacing;
use super::nearest::{Run, SIDE, Search, Site};
use crate::error::{Result, ensure};
use crate::grid::{Grid, flat};
use crate::runtime::{Buffer, Runtime, dispatch, require_memory};

/// Larger values, infinite ones too, count as this, so that differences stay finite.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, Default)]
struct Disc {
    /// In units of the finest spacing.
    centre: [f64; 3],
    normal: [f64; 3],
    /// In pixels. It is 0 where the function only touches zero.
    radius: f64,
}

/// The Euclidean distance from each pixel to the zero level of `phi`, with the sign of `phi`.
///
/// Between two pixels of opposite signs, the level lies where the line between their values is 0. `spacing` has one
/// length for all axes, or one for each. Distances above `max_distance` are infinite.
///
/// ```
/// use labelfield::{Runtime, march::signed_distance, ndarray::array};
///
/// let phi = array![[-1.0, 3.0, 4.0]].into_dyn();
/// let distance = signed_distance(phi.view(), &[1.0], f64::INFINITY, &Runtime::new()?)?;
/// assert_eq!(distance.as_slice(), [-0.25, 0.75, 1.75]);
/// # Ok::<(), labelfield::Error>(())
/// ```
pub fn signed_distance<T: Copy + Into<f64> + Sync>(
    phi: ArrayViewD<T>,
    spacing: &[f64],
    max_distance: f64,
    runtime: &Runtime,
) -> Result<Buffer<f64, IxDyn>> {
    let grid = Grid::new(phi.shape(), 1)?;
    let Spacing { steps, unit } = Spacing::new(spacing, phi.ndim())?;
    ensure!(max_distance >= 0.0, "max_distance", "is {max_distance}; expected 0 or more");
    let values = flat(phi);
    let radius = 0.5 * (grid.sides.iter().filter(|&&side| side > 1).count() as f64).sqrt();
    let discs = Level { values: &values, grid: &grid, steps, radius }.discs(runtime)?;
    ensure!(!discs.is_empty(), "phi", "has no zero level; expected a 0, or both signs");

    let sites: Vec<_> = (0..).zip(&discs).map(|(index, disc)| Site { place: disc.centre, index }).collect();
    let reach = max_distance / unit + radius * steps.into_iter().fold(0.0, f64::max);
    let search = Search { sites: &sites, grid: &grid, steps, reach, runtime };
    let mut distances = Buffer::<f64, _>::new(grid.shape())?;
    let slabs = distances.as_mut_slice().chunks_mut(search.slab()).zip(values.chunks(search.slab()));
    runtime.for_each(slabs.enumerate(), |(slab, (out, values))| {
        dispatch!(runtime.simd(), simd => search.run(simd, slab, #[inline(always)] |run| {
            let distances = to_discs(&run, &discs, steps);
            for ((out, &value), distance) in out[run.pixels.clone()].iter_mut().zip(&values[run.pixels]).zip(distances) {
                let (value, distance): (f64, f64) = (value.into(), (distance * unit).max(f64::MIN_POSITIVE));
                let distance = if distance <= max_distance { distance } else { f64::INFINITY };
                *out = if value == 0.0 { 0.0 } else { distance.copysign(value) };
            }
        }))
    })?;
    Ok(distances)
}

/// The distance from each pixel of a run to its disc.
#[inline(always)]
fn to_discs(run: &Run, discs: &[Disc], steps: [f64; 3]) -> [f64; SIDE] {
    if run.squares[0] == f64::INFINITY {
        return *run.squares;
    }
    let (mut offsets, mut normals, mut radii) = ([[0.0; SIDE]; 3], [[0.0; SIDE]; 3], [0.0; SIDE]);
    for lane in 0..SIDE {
        let disc = &discs[run.sites[lane] as usize];
        for axis in 0..3 {
            (offsets[axis][lane], normals[axis][lane]) =
                (run.place[axis] - disc.centre[axis], disc.normal[axis]);
        }
        radii[lane] = disc.radius;
    }
    let (rates, mut distances) = (steps.map(f64::recip), [0.0; SIDE]);
    for lane in 0..SIDE {
        offsets[2][lane] += lane as f64 * steps[2];
        let above = offsets[0][lane] * normals[0][lane]
            + offsets[1][lane] * normals[1][lane]
            + offsets[2][lane] * normals[2][lane];
        let (mut aside, mut in_pixels) = (0.0, f64::MIN_POSITIVE);
        for axis in 0..3 {
            let part = offsets[axis][lane] - above * normals[axis][lane];
            (aside, in_pixels) = (aside + part * part, in_pixels + (part * rates[axis]).powi(2));
        }
        let outside = 1.0 - radii[lane] / in_pixels.sqrt();
        let outside = if outside > 0.0 { outside } else { 0.0 };
        distances[lane] = (above * above + outside * outside * aside).sqrt();
    }
    distances
}

struct Level<'a, T> {
    values: &'a [T],
    grid: &'a Grid,
    steps: [f64; 3],
    /// Half a pixel's diagonal, which is as far as a plane gets from its samples.
    radius: f64,
}

impl<T: Copy + Into<f64> + Sync> Level<'_, T> {
    fn discs(&self, runtime: &Runtime) -> Result<Vec<Disc>> {
        /// Pixels that are passed over at once if the level is not among them.
        const PART: usize = 32;
        let [_, height, width] = self.grid.sides;
        let parts = runtime.map_rows(self.grid.rows(), width, |rows| {
            let mut discs = Vec::new();
            for (row, x) in rows.flat_map(|row| (0..width).step_by(PART).map(move |x| (row, x))) {
                let first = row * width + x;
                let own = &self.values[first..first + PART.min(width - x)];
                let is_clear = dispatch!(runtime.simd(), _ => [height * width, width, 1].iter().all(|stride| {
                    let next = self.values.get(first + stride..first + stride + own.len());
                    let pairs = own.iter().zip(next.unwrap_or(own));
                    let is_cut_short = next.is_none() && first + stride < self.values.len();
                    pairs.fold(!is_cut_short, |all, (&a, &b)| all & (a.into() * b.into() > 0.0))
                }));
                if !is_clear {
                    (x..x + own.len())
                        .try_for_each(|x| self.sample([row / height, row % height, x], &mut discs))?;
                }
            }
            Ok(discs)
        })?;
        // The discs once more, their sites, and the sites that the search keeps.
        require_memory(
            parts.iter().map(Vec::len).sum::<usize>() * (size_of::<Disc>() + 4 * size_of::<Site>()),
        )?;
        Ok(parts.concat())
    }

    /// Adds the level's samples on a pixel, and between it and the next along each axis.
    fn sample(&self, position: [usize; 3], discs: &mut Vec<Disc>) -> Result<()> {
        let own = self.beside(position, 0, 0).unwrap_or_default();
        ensure!(
            !own.is_nan(),
            "phi",
            "is NaN at {:?}; expected numbers",
            &position[3 - self.grid.shape().len()..]
        );
        if own == 0.0 {
            let pairs =
                [0, 1, 2].map(|axis| [-1, 1].map(|way| self.beside(position, axis, way).unwrap_or(0.0)));
            // Inside a region of zeros, a sample is the nearest to no other pixel.
            if position == [0; 3] || pairs.as_flattened().iter().any(|&value| value != 0.0) {
                let has = |sign: f64| pairs.as_flattened().iter().any(|&value| value * sign > 0.0);
                let slopes = [0, 1, 2].map(|axis| self.slope(position, axis));
                discs.push(self.disc(
                    position.map(|at| at as f64),
                    if has(1.0) && has(-1.0) { slopes } else { [0.0; 3] },
                ));
            }
            return Ok(());
        }
        for axis in 0..3 {
            let Some(next) = self.beside(position, axis, 1).filter(|next| next * own.signum() < 0.0) else {
                continue;
            };
            let (share, mut place, mut other) = (own / (own - next), position.map(|at| at as f64), position);
            place[axis] += share;
            other[axis] += 1;
            let slope = |along: usize| match along == axis {
                true => next - own,
                false => (1.0 - share) * self.slope(position, along) + share * self.slope(other, along),
            };
            discs.push(self.disc(place, [0, 1, 2].map(slope)));
        }
        Ok(())
    }

    /// The disc at a place in pixels, across these slopes per pixel.
    fn disc(&self, place: [f64; 3], slopes: [f64; 3]) -> Disc {
        let centre = [0, 1, 2].map(|axis| place[axis] * self.steps[axis]);
        let steepest = slopes.into_iter().map(f64::abs).fold(0.0, f64::max);
        if steepest == 0.0 {
            return Disc { centre, ..Disc::default() };
        }
        let gradient = [0, 1, 2].map(|axis| slopes[axis] / steepest / self.steps[axis]);
        let length = gradient.iter().map(|part| part * part).sum::<f64>().sqrt();
        Disc { centre, normal: gradient.map(|part| part / length), radius: self.radius }
    }

    /// The central difference, or a one-sided one at the grid's edge.
    fn slope(&self, position: [usize; 3], axis: usize) -> f64 {
        match [-1, 0, 1].map(|way| self.beside(position, axis, way)) {
            [Some(before), _, Some(after)] => 0.5 * (after - before),
            [Some(before), Some(after), None] | [None, Some(before), Some(after)] => after - before,
            _ => 0.0,
        }
    }

    #[inline]
    fn beside(&self, mut position: [usize; 3], axis: usize, way: isize) -> Option<f64> {
        position[axis] = position[axis].wrapping_add_signed(way);
        self.grid.pixel(position).map(|pixel| self.values[pixel].into().clamp(-LARGEST, LARGEST))
    }
}
