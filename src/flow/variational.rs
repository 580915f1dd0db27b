//! Sub-pixel flow: one warp of a variational energy, linearised around the flow so far.
//!
//! The energy has Charbonnier penalties on gradient constancy (Brox et al. 2004), normalised by the local slope
//! (Zimmer et al. 2011), and on the flow's total variation, which is weaker across the image's edges. It is solved by
//! lagged fixed-point iterations of red-black SOR. Overlapping tiles are solved on their own, each while it is in
//! cache.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};

use super::cubic::Cubic;
use super::lattice::{HALF, Input, Lattice, WIDTH};
use crate::error::{Result, ensure_not_empty, ensure_shape};
use crate::grid::{Rows, exp_minus, load};
use crate::runtime::{Buffer, Buffer3, Runtime, dispatch};

/// How far a tile reaches beyond the pixels that it is responsible for.
const HALO: usize = 6;
/// The most rows that it is responsible for.
const ROWS: usize = 72;
/// How far the second derivatives reach.
const RIM: usize = 4;
/// A pull towards the present flow, so that a pixel with neither links nor data keeps it.
const INERTIA: f32 = 1e-6;
const HERE: (isize, isize) = (0, 0);
const RIGHT: (isize, isize) = (0, 1);
const DOWN: (isize, isize) = (1, 0);

/// The energy, and the effort spent on it.
#[derive(Clone, Copy, Debug)]
pub struct Refinement {
    /// The factor that gives the second image the first's contrast.
    pub gain: f32,
    /// The weight of the total variation.
    pub smoothness: f32,
    /// How fast that weight decays with the image's slope.
    pub edges: f32,
    /// The squared slope below which an image says little.
    pub noise: f32,
    /// The ε² of the Charbonnier penalty `√(x² + ε²)`, on the data and on the flow's slope.
    pub epsilons: [f32; 2],
    /// How often the robust weights are renewed.
    pub fixed_point_iterations: usize,
    /// The sweeps after each renewal.
    pub sor_sweeps: usize,
    /// Their over-relaxation, from 1 to 2.
    pub omega: f32,
    /// Unless 0, the result is blurred, with each neighbour's difference limited to this.
    pub blur: f32,
}

/// A better flow near `flow`, median-filtered as Sun et al. (2010) advise.
pub fn refine(
    first: ArrayView2<f32>,
    second: ArrayView2<f32>,
    flow: ArrayView3<f32>,
    options: &Refinement,
    runtime: &Runtime,
) -> Result<Buffer3<f32>> {
    ensure_not_empty("first", first.shape())?;
    ensure_shape("second", second.shape(), first.shape())?;
    let (height, width) = first.dim();
    ensure_shape("flow", flow.shape(), &[height, width, 2])?;
    let scene = Scene {
        first: Rows::new(first),
        second: Cubic::new(second),
        flow: Rows::new(flow),
        height,
        width,
        options,
    };
    let (rows, columns) = (height.div_ceil(height.div_ceil(ROWS)), WIDTH - 2 * HALO);
    let mut refined = Buffer3::new((height, width, 2))?;
    let mut all = refined.view_mut();
    let mut bands: Vec<_> = all.axis_chunks_iter_mut(Axis(0), rows).collect();
    let tiles = bands.iter_mut().enumerate().flat_map(|(band, out)| {
        out.axis_chunks_iter_mut(Axis(1), columns)
            .enumerate()
            .map(move |(strip, out)| ((band * rows, strip * columns), out))
    });
    runtime.for_each(tiles.collect::<Vec<_>>().into_iter(), |((top, left), out)| {
        let height = out.dim().0.next_multiple_of(2) + 2 * HALO;
        let tile = Tile {
            scene: &scene,
            top: top as isize - HALO as isize,
            left: left as isize - HALO as isize,
            height,
            lattice: Lattice::new(height),
        };
        let mut memory = Buffer::new(PLANES * tile.lattice.length())?;
        dispatch!(runtime.simd(), simd => tile.solve(simd, memory.as_mut_slice(), out));
        Ok(())
    })?;
    Ok(refined)
}

struct Scene<'a> {
    first: Rows<'a, f32>,
    second: Cubic<'a>,
    flow: Rows<'a, f32>,
    height: usize,
    width: usize,
    options: &'a Refinement,
}

struct Tile<'a> {
    scene: &'a Scene<'a>,
    top: isize,
    left: isize,
    height: usize,
    lattice: Lattice,
}

type Planes<'a, const N: usize> = [&'a mut [f32]; N];
const PLANES: usize = 15;

#[inline(always)]
fn take<'a, const N: usize>(planes: &mut impl Iterator<Item = &'a mut [f32]>) -> Planes<'a, N> {
    std::array::from_fn(|_| planes.next().expect("there are enough planes"))
}

impl Tile<'_> {
    #[inline(always)]
    fn solve<S: Simd>(&self, simd: S, memory: &mut [f32], mut out: ArrayViewMut3<f32>) {
        let (lattice, planes) = (self.lattice, &mut self.lattice.planes(memory));
        let (mut flow, mut terms, mut system, [stiffness, links]) =
            (take::<2>(planes), take::<6>(planes), take::<5>(planes), take(planes));
        self.load(simd, &mut flow, &mut system);
        self.linearise(simd, &flow, &mut system, &mut terms, stiffness);
        for _ in 0..self.scene.options.fixed_point_iterations {
            self.reweigh(simd, (&flow, &terms, stiffness), links, &mut system);
            for _ in 0..self.scene.options.sor_sweeps {
                // The black pixels follow a row behind the red, while that row is still in the nearest cache.
                for y in 0..=self.height as isize {
                    for (y, colour) in [(y, 0), (y - 1, 1)] {
                        if (0..self.height as isize).contains(&y) {
                            self.relax(simd, (y, (y + colour) & 1), links, &system, &mut flow);
                        }
                    }
                }
            }
        }
        for plane in &mut flow {
            lattice.map(
                simd,
                line(plane, RIGHT),
                [links],
                #[inline(always)]
                |values| [median::<S>(values)],
            );
            lattice.map(
                simd,
                line(links, DOWN),
                [plane],
                #[inline(always)]
                |values| [median::<S>(values)],
            );
        }
        let limit = self.scene.options.blur;
        for plane in flow.iter_mut().filter(|_| limit > 0.0) {
            lattice.map(
                simd,
                line(plane, RIGHT),
                [links],
                #[inline(always)]
                |values| [blur::<S>(values, limit)],
            );
            lattice.map(
                simd,
                line(links, DOWN),
                [plane],
                #[inline(always)]
                |values| [blur::<S>(values, limit)],
            );
        }
        for (y, mut out) in (HALO..).zip(out.outer_iter_mut()) {
            let (us, vs) = (lattice.read_row(flow[0], y), lattice.read_row(flow[1], y));
            let out = out.as_slice_mut().expect("rows are contiguous").as_chunks_mut().0;
            out.iter_mut().zip(&us[HALO..]).zip(&vs[HALO..]).for_each(|((out, &u), &v)| *out = [u, v]);
        }
    }

    /// Reads the flow. Leaves in `spare` the mean and the change of the two warped images, and 1 where those count.
    #[inline(always)]
    fn load<'a, S: Simd>(&self, simd: S, flow: &mut Planes<'a, 2>, spare: &mut Planes<'a, 5>) {
        let Scene { height, width, options: &Refinement { gain, .. }, .. } = *self.scene;
        let columns = self.left.max(0) as usize..width.min((self.left + WIDTH as isize) as usize);
        let (start, end) =
            (columns.start.wrapping_add_signed(-self.left), columns.end.wrapping_add_signed(-self.left));
        let mut rows = [[0.0; WIDTH]; 5];
        for row in 0..self.height {
            let y = (self.top + row as isize).clamp(0, height as isize - 1) as usize;
            let [us, vs, means, changes, seen] = &mut rows;
            let vectors = &self.scene.flow.row(y).as_chunks().0[columns.clone()];
            us[start..]
                .iter_mut()
                .zip(&mut vs[start..])
                .zip(vectors)
                .for_each(|((u, v), vector)| [*u, *v] = *vector);
            self.scene.second.sample(
                simd,
                (y, self.left),
                [&us[..], vs],
                &mut changes[..end.next_multiple_of(16)],
                seen,
            );
            for ((mean, change), first) in means[start..]
                .iter_mut()
                .zip(&mut changes[start..])
                .zip(&self.scene.first.row(y)[columns.clone()])
            {
                let (first, second) = (*first, gain * *change);
                (*mean, *change) = (0.5 * (first + second), second - first);
            }
            // Stencils are wrong at the tile's rim.
            let is_rim = y as isize != self.top + row as isize || row < RIM || row + RIM >= self.height;
            seen[..if is_rim { WIDTH } else { start.max(RIM) }].fill(0.0);
            seen[end.min(WIDTH - RIM)..].fill(0.0);
            for values in rows[..4].iter_mut().filter(|_| end - start < WIDTH) {
                let (first, last) = (values[start], values[end - 1]);
                values[..start].fill(first);
                values[end..].fill(last);
            }
            for (plane, values) in flow.iter_mut().chain(&mut *spare).zip(&rows) {
                self.lattice.write_row(plane, row, values);
            }
        }
    }

    /// Two equations `a·u + b·v + c = 0` for each pixel, in `terms`, and the weight of its total variation.
    #[inline(always)]
    fn linearise<S: Simd>(
        &self,
        simd: S,
        [u, v]: &Planes<2>,
        spare: &mut Planes<5>,
        terms: &mut Planes<6>,
        stiffness: &mut [f32],
    ) {
        let (lattice, options, zero) = (self.lattice, *self.scene.options, S::f32s::splat(simd, 0.0));
        let [mean, change, seen, mean_x, mean_y] = spare;
        let inputs: [_; 8] = joined([ends(mean, RIGHT), ends(mean, DOWN)]);
        lattice.map(
            simd,
            inputs,
            [mean_x, mean_y, stiffness],
            #[inline(always)]
            |values| {
                let (x, y) = (slope::<S>(&values[..4]), slope::<S>(&values[4..]));
                let decay = (x * x + y * y).sqrt() * options.edges;
                [x, y, exp_minus::<S>(decay.simd_gt(zero).select(decay, zero).min(2.3)) * options.smoothness]
            },
        );
        // No link leaves the tile.
        (0..self.height as isize).for_each(|y| stiffness[lattice.index(y, WIDTH as isize - 1)] = 0.0);
        (0..2).for_each(|x| stiffness[lattice.index(self.height as isize - 1, x)..][..HALF].fill(0.0));

        for ((mean, step), [a, b, c]) in
            [(&**mean_x, RIGHT), (mean_y, DOWN)].into_iter().zip(terms.as_chunks_mut().0)
        {
            let rest = [(&**u, HERE), (v, HERE), (seen, HERE), (seen, HERE)];
            let inputs: [_; 16] = joined([ends(mean, RIGHT), ends(mean, DOWN), ends(change, step), rest]);
            lattice.map(
                simd,
                inputs,
                [a, b, c],
                #[inline(always)]
                |values| {
                    let slopes =
                        [slope::<S>(&values[..4]), slope::<S>(&values[4..8]), slope::<S>(&values[8..12])];
                    equation::<S>(slopes, [values[12], values[13]], values[14], options.noise)
                },
            );
        }
    }

    /// Each pixel's link to those below it and to its right, and its linear system, at the present flow.
    #[inline(always)]
    fn reweigh<S: Simd>(
        &self,
        simd: S,
        ([u, v], terms, stiffness): (&Planes<2>, &Planes<6>, &[f32]),
        links: &mut [f32],
        system: &mut Planes<5>,
    ) {
        let (lattice, epsilons, one) = (self.lattice, self.scene.options.epsilons, S::f32s::splat(simd, 1.0));
        let inputs =
            [(&**u, HERE), (u, RIGHT), (u, DOWN), (v, HERE), (v, RIGHT), (v, DOWN), (stiffness, HERE)];
        lattice.map(
            simd,
            inputs,
            [links],
            #[inline(always)]
            |[u, ux, uy, v, vx, vy, stiffness]| {
                let [a, b, c, d] = [ux - u, uy - u, vx - v, vy - v];
                [stiffness / (a * a + b * b + c * c + d * d + epsilons[1]).sqrt()]
            },
        );

        let mut inputs = [(&**u, HERE); 11];
        inputs.iter_mut().zip(terms).for_each(|(input, plane)| input.0 = plane);
        inputs[7..].copy_from_slice(&[(v, HERE), (links, HERE), (links, (-1, 0)), (links, (0, -1))]);
        let outputs = system.each_mut().map(|plane| &mut **plane);
        lattice.map(
            simd,
            inputs,
            outputs,
            #[inline(always)]
            |[a, b, c, d, e, f, u, v, own, above, left]| {
                let [x, y] = [a * u + b * v + c, d * u + e * v + f];
                let (weight, links) =
                    (one / (x * x + y * y + epsilons[0]).sqrt(), own + own + above + left + INERTIA);
                [
                    one / (weight * (a * a + d * d) + links),
                    weight * (a * b + d * e),
                    one / (weight * (b * b + e * e) + links),
                    u * INERTIA - weight * (a * c + d * f),
                    v * INERTIA - weight * (b * c + e * f),
                ]
            },
        );
    }

    /// Successive over-relaxation of every second pixel of a row, from `(y, x)` on.
    #[inline(always)]
    fn relax<S: Simd>(
        &self,
        simd: S,
        (y, x): (isize, isize),
        links: &[f32],
        system: &Planes<5>,
        [us, vs]: &mut Planes<2>,
    ) {
        let (lattice, omega, own) = (self.lattice, self.scene.options.omega, self.lattice.index(y, x));
        let [below, right, above, left] = [
            lattice.index(y + 1, x),
            lattice.index(y, x + 1),
            lattice.index(y - 1, x),
            lattice.index(y, x - 1),
        ];
        for at in (0..HALF).step_by(S::f32s::LEN) {
            let mut pulls = [get(simd, system[3], own, at), get(simd, system[4], own, at)];
            for (pull, values) in pulls.iter_mut().zip([&**us, &**vs]) {
                *pull += get(simd, links, own, at)
                    * (get(simd, values, below, at) + get(simd, values, right, at))
                    + (get(simd, links, above, at) * get(simd, values, above, at)
                        + get(simd, links, left, at) * get(simd, values, left, at));
            }
            let (u, v, coupling) =
                (get(simd, us, own, at), get(simd, vs, own, at), get(simd, system[1], own, at));
            let u = u + ((pulls[0] - coupling * v) * get(simd, system[0], own, at) - u) * omega;
            let v = v + ((pulls[1] - coupling * u) * get(simd, system[2], own, at) - v) * omega;
            u.store_slice(&mut us[own..][..HALF][at..at + S::f32s::LEN]);
            v.store_slice(&mut vs[own..][..HALF][at..at + S::f32s::LEN]);
        }
    }
}

/// A vector of the half row from `start` on.
#[inline(always)]
fn get<S: Simd>(simd: S, plane: &[f32], start: usize, at: usize) -> S::f32s {
    load(simd, &plane[start..][..HALF], at)
}

/// Five pixels in a line.
#[inline(always)]
fn line(plane: &[f32], (down, right): (isize, isize)) -> [Input<'_>; 5] {
    [-2, -1, 0, 1, 2].map(|step| (plane, (step * down, step * right)))
}

/// The four that a [`slope`] needs.
#[inline(always)]
fn ends(plane: &[f32], step: (isize, isize)) -> [Input<'_>; 4] {
    let [a, b, _, c, d] = line(plane, step);
    [a, b, c, d]
}

#[inline(always)]
fn joined<'a, const N: usize, const M: usize>(groups: [[Input<'a>; 4]; N]) -> [Input<'a>; M] {
    groups.as_flattened().try_into().expect("there are that many")
}

#[inline(always)]
fn slope<S: Simd>(values: &[S::f32s]) -> S::f32s {
    (values[2] - values[1]) * (2.0 / 3.0) + (values[0] - values[3]) * (1.0 / 12.0)
}

/// `slopes · (flow - present flow) + change = 0` over the slopes' length, or zeros where unseen or masked.
#[inline(always)]
fn equation<S: Simd>(
    [x, y, change]: [S::f32s; 3],
    [u, v]: [S::f32s; 2],
    seen: S::f32s,
    noise: f32,
) -> [S::f32s; 3] {
    let (scale, zero) = (seen / (x * x + y * y + noise).sqrt(), S::f32s::splat(x.token(), 0.0));
    let constant = (change - x * u - y * v) * scale;
    let is_known = constant.abs().simd_lt(1e9);
    [is_known.select(x * scale, zero), is_known.select(y * scale, zero), is_known.select(constant, zero)]
}

#[inline(always)]
fn median<S: Simd>([a, b, c, d, e]: [S::f32s; 5]) -> S::f32s {
    let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
    low.min(high).max(low.max(high).min(e))
}

#[inline(always)]
fn blur<S: Simd>(values: [S::f32s; 5], limit: f32) -> S::f32s {
    let mut sum = values[2];
    for value in values {
        sum += (value - values[2]).min(limit).max(-limit) * 0.2;
    }
    sum
}
