//! Sub-pixel flow: one warp of a variational energy, linearised around the flow so far.
//!
//! The energy has Charbonnier penalties on gradient constancy (Brox et al. 2004), normalised by the local slope
//! (Zimmer et al. 2011), and on the flow's total variation, which is weaker across the image's edges. It is solved by
//! lagged fixed-point iterations of red-black SOR. Overlapping tiles are solved on their own, each while it is in
//! cache.

use fearless_simd::prelude::*;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};

use super::cubic::Cubic;
use super::lattice::{HALF, Lattice, Pixels, Plane, WIDTH};
use super::{BLOCK, field};
use crate::error::{Result, ensure_shape};
use crate::grid::{Rows, load, store};
use crate::runtime::{Buffer3, Runtime, dispatch};

/// The most rows that a tile is responsible for.
const ROWS: usize = 72;
/// A level of fewer pixels has tiles half as high, or it would have too few for the threads.
const SMALL: usize = 40_000;
/// How far the second derivatives reach.
const RIM: usize = 4;
/// A pull towards the present flow, so that a pixel with neither links nor data keeps it.
const INERTIA: f32 = 1e-6;
/// An edge divides the smoothness by at most one more than this.
const MOST_WEAKENING: f32 = 9.0;
const RIGHT: (isize, isize) = (0, 1);
const DOWN: (isize, isize) = (1, 0);
const LEFT: (isize, isize) = (0, -1);
const UP: (isize, isize) = (-1, 0);

const FLOW: [Plane; 2] = [0, 1];
/// The weight of a pixel's links to those below it and to its right.
const LINKS: Plane = 2;
/// A pixel's 2×2 system: the reciprocals of the diagonal, the other entry, and the right-hand side.
const INVERSES: [Plane; 2] = [3, 4];
const COUPLING: Plane = 5;
const PULLS: [Plane; 2] = [6, 7];
/// The weight of its total variation.
const STIFFNESS: Plane = 8;
/// Equations `a·u + b·v + c = 0`, for the constancy of the slope along x and of that along y.
const EQUATIONS: [[Plane; 3]; 2] = [[9, 10, 11], [12, 13, 14]];
// Until there is a system, its planes hold the mean of the two images, their difference, 1 where that counts, and
// the mean's slopes.
const MEAN: Plane = 3;
const CHANGE: Plane = 4;
const SEEN: Plane = 5;
const SLOPES: [Plane; 2] = [6, 7];

/// The energy, and the effort spent on it.
#[derive(Clone, Copy, Debug)]
pub struct Refinement {
    /// The weight of the total variation.
    pub smoothness: f32,
    /// The image's slope at which that weight is halved.
    pub edge: f32,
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
    /// How far a tile reaches beyond its own pixels: 4, 6 or 8. More sweeps carry its rim further in.
    pub halo: usize,
}

/// How well a flow fits each block of pixels, as `(FITS, block rows, block columns)`.
///
/// The planes are the mean miss of the equations, how firmly they hold the flow in the direction where they are
/// weakest, the flow's mean slope, and its speed.
pub(super) type Fits = Buffer3<f32>;
const FITS: usize = 4;

/// A better flow near `flow`, median-filtered as Sun et al. (2010) advise, and its [`Fits`] if they are wanted.
pub fn refine(
    first: ArrayView2<f32>,
    (second, gain): (&Cubic<2>, f32),
    flow: ArrayView3<f32>,
    options: &Refinement,
    wants_fits: bool,
    runtime: &Runtime,
) -> Result<(Buffer3<f32>, Option<Fits>)> {
    ensure_shape("second", &second.shape, first.shape())?;
    let (height, width) = first.dim();
    ensure_shape("flow", flow.shape(), &[height, width, 2])?;
    let halo = options.halo;
    let scene = Scene { first: Rows::new(first), second, flow: Rows::new(flow), gain };
    let most = if height * width < SMALL { ROWS / 2 } else { ROWS };
    let (rows, columns) = (height.div_ceil(height.div_ceil(most)).next_multiple_of(BLOCK), WIDTH - 2 * halo);
    let mut refined = Buffer3::new((height, width, 2))?;
    let mut fits =
        Buffer3::new((if wants_fits { FITS } else { 0 }, height.div_ceil(BLOCK), width.div_ceil(BLOCK)))?;
    let (mut all, mut all_fits) = (refined.view_mut(), fits.view_mut());
    let bands =
        all.axis_chunks_iter_mut(Axis(0), rows).zip(all_fits.axis_chunks_iter_mut(Axis(1), rows / BLOCK));
    let mut bands: Vec<_> = bands.collect();
    let tiles = bands.iter_mut().enumerate().flat_map(|(band, (out, fits))| {
        let strips = out
            .axis_chunks_iter_mut(Axis(1), columns)
            .zip(fits.axis_chunks_iter_mut(Axis(2), columns / BLOCK));
        strips.enumerate().map(move |(strip, outs)| ([band * rows, strip * columns], outs))
    });
    runtime.for_each(tiles.collect::<Vec<_>>().into_iter(), |(corner, (out, fits))| {
        let (height, width) = (out.dim().0 + 2 * halo, out.dim().1 + 2 * halo);
        let mut memory = Lattice::memory(rows + 2 * halo)?;
        let tile = &mut dispatch!(runtime.simd(), simd => {
            scene.load(simd, corner.map(|at| at as isize - halo as isize), memory.as_mut_slice(), [height, width])
        });
        dispatch!(runtime.simd(), simd => solve(simd, tile, *options));
        dispatch!(runtime.simd(), simd => unload(simd, tile, halo, out));
        if wants_fits {
            dispatch!(runtime.simd(), simd => measure(simd, tile, halo, fits));
        }
        Ok(())
    })?;
    Ok((refined, wants_fits.then_some(fits)))
}

struct Scene<'a> {
    first: Rows<'a, f32>,
    second: &'a Cubic<2>,
    flow: Rows<'a, f32>,
    gain: f32,
}

impl Scene<'_> {
    /// Reads the flow of the tile at this corner, and warps the second image by it. The frame's border repeats.
    #[inline(always)]
    fn load<'a, S: Simd>(
        &self,
        simd: S,
        [top, left]: [isize; 2],
        memory: &'a mut [f32],
        size: [usize; 2],
    ) -> Lattice<'a> {
        let (Self { first, second, flow, gain }, lanes) = (self, S::f32s::LEN);
        let ([height, width], zero) = (second.shape, S::f32s::splat(simd, 0.0));
        let mut tile = Lattice::new::<S>(memory, size[0], size[1]);
        let columns = left.max(0) as usize..width.min((left + WIDTH as isize) as usize);
        let start = columns.start.wrapping_add_signed(-left);
        // Stencils are wrong at the tile's rim.
        let mut counts = [0.0; WIDTH];
        counts[start.max(RIM)..(start + columns.len()).min(tile.width - RIM)].fill(1.0);
        let xs: [i32; WIDTH] =
            std::array::from_fn(|x| (left + x as isize).clamp(0, width as isize - 1) as i32);
        let (mut spare_pixels, mut spare_vectors) = ([0.0; WIDTH], [[0.0; 2]; WIDTH]);
        let mut places = [second.locate(simd, [zero.to_int(); 2], [zero; 2]); WIDTH / 4];
        let (mut moved, starts) = ([0.0; WIDTH], tile.vectors::<S>());
        for row in 0..tile.height {
            let y = (top + row as isize).clamp(0, height as isize - 1) as usize;
            let is_rim = y as isize != top + row as isize || row < RIM || row + RIM >= tile.height;
            let pixels = padded(&first.row(y)[columns.clone()], start, &mut spare_pixels);
            let vectors =
                padded(&flow.row(y).as_chunks().0[columns.clone()], start, &mut spare_vectors).as_flattened();
            let mut band = tile.band(row);
            for at in starts.clone() {
                let (mut us, mut vs) = ([zero; 2], [zero; 2]);
                for (part, x) in [2 * at, 2 * at + lanes].into_iter().enumerate() {
                    let halves: [S::f32s; 2] =
                        [load(simd, vectors, 2 * x), load(simd, vectors, 2 * x + lanes)];
                    (us[part], vs[part]) = halves[0].deinterleave(halves[1]);
                    let own = [S::i32s::splat(simd, y as i32), load(simd, &xs, x)];
                    places[x / lanes] = second.locate(simd, own, [vs[part], us[part]]);
                }
                band.write(simd, FLOW[0], at, us);
                band.write(simd, FLOW[1], at, vs);
            }
            for (places, out) in
                places.iter().zip(moved.chunks_exact_mut(lanes)).take(2 * starts.clone().count())
            {
                (second.sample(simd, places) * *gain).store_slice(out);
            }
            for at in starts.clone() {
                let (mut means, mut changes, mut seen) = ([zero; 2], [zero; 2], [zero; 2]);
                for (part, x) in [2 * at, 2 * at + lanes].into_iter().enumerate() {
                    let (own, moved): (S::f32s, S::f32s) = (load(simd, pixels, x), load(simd, &moved, x));
                    (means[part], changes[part]) = ((own + moved) * 0.5, moved - own);
                    seen[part] =
                        places[x / lanes].is_inside.select(load::<S, S::f32s>(simd, &counts, x), zero);
                }
                band.write(simd, MEAN, at, means);
                band.write(simd, CHANGE, at, changes);
                band.write(simd, SEEN, at, seen);
            }
            if is_rim {
                band.plane(SEEN).fill(0.0);
            }
        }
        tile
    }
}

/// A tile's row that has these `values` from `start` on. Their ends repeat.
#[inline(always)]
fn padded<'a, T: Copy>(values: &'a [T], start: usize, spare: &'a mut [T; WIDTH]) -> &'a [T; WIDTH] {
    values.first_chunk().unwrap_or_else(|| {
        spare[..start].fill(values[0]);
        spare[start..][..values.len()].copy_from_slice(values);
        spare[start + values.len()..].fill(values[values.len() - 1]);
        spare
    })
}

/// Writes the middle of a tile's flow.
#[inline(always)]
fn unload<S: Simd>(simd: S, tile: &mut Lattice, halo: usize, mut out: ArrayViewMut3<f32>) {
    for (y, mut out) in (halo..).zip(out.outer_iter_mut()) {
        let (starts, mut band, out) =
            (tile.vectors::<S>(), tile.band(y), out.as_slice_mut().expect("rows are contiguous"));
        for at in starts {
            let even = band.pixels(simd, 0, at + halo / 2);
            let (even, odd) = (
                [even.own(FLOW[0]), even.own(FLOW[1])],
                [even.get(FLOW[0], RIGHT), even.get(FLOW[1], RIGHT)],
            );
            let (us, vs) = (even[0].interleave(odd[0]), even[1].interleave(odd[1]));
            let ((a, b), (c, d)) = (us.0.interleave(vs.0), us.1.interleave(vs.1));
            for (part, values) in [a, b, c, d].into_iter().enumerate() {
                store(values, out, 4 * at + part * S::f32s::LEN);
            }
        }
    }
}

#[inline(always)]
fn solve<S: Simd>(simd: S, tile: &mut Lattice, options: Refinement) {
    linearise(simd, tile, options);
    for _ in 0..options.fixed_point_iterations {
        tile.for_each(
            simd,
            #[inline(always)]
            |pixels| link(pixels, options.epsilons[1]),
        );
        tile.for_each(
            simd,
            #[inline(always)]
            |pixels| reweigh(pixels, options.epsilons[0]),
        );
        // Each half sweep follows a row behind the one before it, while that row is still in the nearest cache.
        let half_sweeps = 2 * options.sor_sweeps;
        for front in 0..tile.height + half_sweeps {
            for y in (front.saturating_sub(half_sweeps - 1)..tile.height.min(front + 1)).rev() {
                if front % 2 == 0 {
                    relax(simd, tile, y, 0, options.omega);
                } else {
                    relax(simd, tile, y, 1, options.omega);
                }
            }
        }
    }
    filter(
        simd,
        tile,
        #[inline(always)]
        |values| median::<S>(values),
    );
    if options.blur > 0.0 {
        filter(
            simd,
            tile,
            #[inline(always)]
            |values| blur::<S>(values, options.blur),
        );
    }
}

/// Each pixel's equations and stiffness.
#[inline(always)]
fn linearise<S: Simd>(simd: S, tile: &mut Lattice, options: Refinement) {
    let zero = S::f32s::splat(simd, 0.0);
    tile.for_each(
        simd,
        #[inline(always)]
        |pixels| {
            let (x, y) = (slope(pixels, MEAN, RIGHT), slope(pixels, MEAN, DOWN));
            let edge = (x * x + y * y) * (1.0 / (options.edge * options.edge));
            let weakening = edge.simd_gt(zero).select(edge, zero).min(MOST_WEAKENING) + 1.0;
            pixels.set(SLOPES[0], x);
            pixels.set(SLOPES[1], y);
            pixels.set(STIFFNESS, (zero + options.smoothness) / weakening);
        },
    );
    let last = tile.width - 1;
    for y in 0..tile.height {
        let mut band = tile.band(y);
        // Two columns' slopes read what lies beside the tile, which depends on the vectors' width.
        for (rim, inner) in [(0, 1), (last - 1, last - 2)] {
            *band.value(STIFFNESS, rim) = *band.value(STIFFNESS, inner);
        }
        // No link leaves the tile.
        *band.value(STIFFNESS, last) = 0.0;
    }
    tile.band(tile.height - 1).plane(STIFFNESS).fill(0.0);

    tile.for_each(
        simd,
        #[inline(always)]
        |pixels| {
            let (xx, xy, yy) = (
                slope(pixels, SLOPES[0], RIGHT),
                slope(pixels, SLOPES[0], DOWN),
                slope(pixels, SLOPES[1], DOWN),
            );
            equation(pixels, EQUATIONS[0], [xx, xy, slope(pixels, CHANGE, RIGHT)], options.noise);
            equation(pixels, EQUATIONS[1], [xy, yy, slope(pixels, CHANGE, DOWN)], options.noise);
        },
    );
}

/// `slopes · (flow - present flow) + change = 0` over the slopes' length, or zeros where unseen or masked.
#[inline(always)]
fn equation<S: Simd>(pixels: &mut Pixels<S>, planes: [Plane; 3], [x, y, change]: [S::f32s; 3], noise: f32) {
    let (scale, zero) = (pixels.own(SEEN) / (x * x + y * y + noise).sqrt(), S::f32s::splat(x.token(), 0.0));
    let constant = (change - x * pixels.own(FLOW[0]) - y * pixels.own(FLOW[1])) * scale;
    let is_known = constant.abs().simd_lt(1e9);
    pixels.set(planes[0], is_known.select(x * scale, zero));
    pixels.set(planes[1], is_known.select(y * scale, zero));
    pixels.set(planes[2], is_known.select(constant, zero));
}

/// The links at the present flow.
#[inline(always)]
fn link<S: Simd>(pixels: &mut Pixels<S>, epsilon: f32) {
    let (u, v) = (pixels.own(FLOW[0]), pixels.own(FLOW[1]));
    let [a, b] = [pixels.get(FLOW[0], RIGHT) - u, pixels.get(FLOW[0], DOWN) - u];
    let [c, d] = [pixels.get(FLOW[1], RIGHT) - v, pixels.get(FLOW[1], DOWN) - v];
    pixels.set(LINKS, pixels.own(STIFFNESS) / (a * a + b * b + (c * c + d * d) + epsilon).sqrt());
}

/// The tensor of a pixel's equations as `[uu, vv, uv]`, its right-hand side, and their squared miss.
#[inline(always)]
fn normal_equations<S: Simd>(pixels: &Pixels<S>) -> ([S::f32s; 3], [S::f32s; 2], S::f32s) {
    let (u, v, [first, second]) = (pixels.own(FLOW[0]), pixels.own(FLOW[1]), EQUATIONS);
    let (a, b, c) = (pixels.own(first[0]), pixels.own(first[1]), pixels.own(first[2]));
    let (d, e, f) = (pixels.own(second[0]), pixels.own(second[1]), pixels.own(second[2]));
    let (x, y) = (a * u + b * v + c, d * u + e * v + f);
    ([a * a + d * d, b * b + e * e, a * b + d * e], [a * c + d * f, b * c + e * f], x * x + y * y)
}

/// The linear system at the present flow.
#[inline(always)]
fn reweigh<S: Simd>(pixels: &mut Pixels<S>, epsilon: f32) {
    let ([uu, vv, uv], sides, miss) = normal_equations(pixels);
    let one = S::f32s::splat(miss.token(), 1.0);
    let weight = one / (miss + epsilon).sqrt();
    let links = pixels.own(LINKS) * 2.0 + pixels.get(LINKS, UP) + pixels.get(LINKS, LEFT) + INERTIA;
    let diagonal = [weight * uu + links, weight * vv + links];
    let inverse = one / (diagonal[0] * diagonal[1]);
    pixels.set(INVERSES[0], diagonal[1] * inverse);
    pixels.set(INVERSES[1], diagonal[0] * inverse);
    pixels.set(COUPLING, weight * uv);
    pixels.set(PULLS[0], pixels.own(FLOW[0]) * INERTIA - weight * sides[0]);
    pixels.set(PULLS[1], pixels.own(FLOW[1]) * INERTIA - weight * sides[1]);
}

/// Writes the [`Fits`] of the middle of a tile, from one row of each block.
#[inline(always)]
fn measure<S: Simd>(simd: S, tile: &mut Lattice, halo: usize, mut fits: ArrayViewMut3<f32>) {
    let mut columns = [[0.0; HALF]; 6];
    for (row, mut fits) in fits.axis_iter_mut(Axis(1)).enumerate() {
        let starts = tile.vectors::<S>();
        let mut band = tile.band((halo + row * BLOCK + 1).min(tile.height - halo - 1));
        for at in starts {
            let (even, odd) = (fit(&band.pixels(simd, 0, at)), fit(&band.pixels(simd, 1, at)));
            for (index, column) in columns.iter_mut().enumerate() {
                (even[index] + odd[index]).store_slice(&mut column[at..at + S::f32s::LEN]);
            }
        }
        let mut means = [[0.0; HALF / 2]; 6];
        for (means, column) in means.iter_mut().zip(&columns) {
            means
                .iter_mut()
                .zip(column[halo / 2..].as_chunks().0)
                .for_each(|(mean, [a, b])| *mean = 0.25 * (a + b));
        }
        let [miss, uu, vv, uv, slope, speed] = &means;
        let firmness: [f32; HALF / 2] =
            std::array::from_fn(|x| ((uu[x] * vv[x] - uv[x] * uv[x]) / (uu[x] + vv[x] + 1e-6)).abs());
        for (mut out, values) in fits.outer_iter_mut().zip([miss, &firmness, slope, speed]) {
            let out = out.as_slice_mut().expect("rows are contiguous");
            out.copy_from_slice(&values[..out.len()]);
        }
    }
}

/// The equations' miss and tensor, and the flow's slope and speed.
#[inline(always)]
fn fit<S: Simd>(pixels: &Pixels<S>) -> [S::f32s; 6] {
    let ([uu, vv, uv], _, miss) = normal_equations(pixels);
    let (mut slope, mut speed) = (S::f32s::splat(miss.token(), 0.0), S::f32s::splat(miss.token(), 0.0));
    for plane in FLOW {
        slope += (pixels.get(plane, RIGHT) - pixels.get(plane, LEFT)).abs()
            + (pixels.get(plane, (2, 0)) - pixels.get(plane, UP)).abs();
        speed += pixels.own(plane).abs();
    }
    [miss.sqrt(), uu, vv, uv, slope, speed]
}

/// Successive over-relaxation of a row's pixels of one parity.
#[inline(always)]
fn relax<S: Simd>(simd: S, tile: &mut Lattice, y: usize, parity: isize, omega: f32) {
    let (starts, mut band) = (tile.vectors::<S>(), tile.band(y));
    for at in starts {
        let mut pixels = band.pixels(simd, parity, at);
        let mut pulls = [pixels.own(PULLS[0]), pixels.own(PULLS[1])];
        for (pull, plane) in pulls.iter_mut().zip(FLOW) {
            *pull += pixels.own(LINKS) * (pixels.get(plane, DOWN) + pixels.get(plane, RIGHT))
                + (pixels.get(LINKS, UP) * pixels.get(plane, UP)
                    + pixels.get(LINKS, LEFT) * pixels.get(plane, LEFT));
        }
        let (u, v, coupling) = (pixels.own(FLOW[0]), pixels.own(FLOW[1]), pixels.own(COUPLING));
        let u = u + ((pulls[0] - coupling * v) * pixels.own(INVERSES[0]) - u) * omega;
        let v = v + ((pulls[1] - coupling * u) * pixels.own(INVERSES[1]) - v) * omega;
        pixels.set(FLOW[0], u);
        pixels.set(FLOW[1], v);
    }
}

/// Runs a filter of five taps over the flow, along rows and then along columns.
#[inline(always)]
fn filter<S: Simd>(simd: S, tile: &mut Lattice, taps: impl Fn([S::f32s; 5]) -> S::f32s) {
    tile.clear_beside(FLOW);
    tile.for_each(
        simd,
        #[inline(always)]
        |pixels| {
            pixels.set(PULLS[0], taps(pixels.line(FLOW[0], RIGHT)));
            pixels.set(PULLS[1], taps(pixels.line(FLOW[1], RIGHT)));
        },
    );
    tile.for_each(
        simd,
        #[inline(always)]
        |pixels| {
            pixels.set(FLOW[0], taps(pixels.line(PULLS[0], DOWN)));
            pixels.set(FLOW[1], taps(pixels.line(PULLS[1], DOWN)));
        },
    );
}

#[inline(always)]
fn slope<S: Simd>(pixels: &Pixels<S>, plane: Plane, step: (isize, isize)) -> S::f32s {
    let [a, b, _, c, d] = pixels.line(plane, step);
    field::slope::<S>([a, b, c, d])
}

#[inline(always)]
fn median<S: Simd>([a, b, c, d, e]: [S::f32s; 5]) -> S::f32s {
    let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
    low.min(high).max(low.max(high).min(e))
}

#[inline(always)]
fn blur<S: Simd>([a, b, own, c, d]: [S::f32s; 5], limit: f32) -> S::f32s {
    let mut sum = S::f32s::splat(own.token(), 0.0);
    for value in [a, b, c, d] {
        sum += (value - own).min(limit).max(-limit);
    }
    own + sum * 0.2
}
