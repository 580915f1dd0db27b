//! Measuring and removing what is left of a rig's vertical misalignment after rectification.

use fearless_simd::prelude::*;
use ndarray::{ArrayView3, Axis};

use super::level::Level;
use super::plane::{Plane, Points};
use crate::Result;
use crate::grid::{Rows, load_or_zero, store};
use crate::image::Grey;
use crate::runtime::{Buffer3, Runtime, dispatch};

/// Patches are taken on a grid of this many a side,
const PATCHES: usize = 10;
/// and have this many rows and columns.
const PATCH: [usize; 2] = [8, 16];
/// They are followed down a pyramid of this many halvings or more, each of which doubles the offset they can find.
const HALVINGS: usize = 2;
/// A patch has matched if less than this share of its variance is left.
const RESIDUAL: f32 = 0.25;
/// In rows: patches this near to the plane agree with it,
const AGREEMENT: f32 = 0.5;
/// and it needs so many of them.
const FEWEST: usize = 10;
/// A smaller offset, as a root mean square over the image, costs less than resampling would.
const HARMLESS: f32 = 0.25;

/// How many rows lower a point lies in the right image than in the left: a plane over the right image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject), pyo3(from_item_all))]
pub struct Misalignment {
    /// At the centre.
    pub rows: f32,
    /// For each column to the right of that: the roll, in radians.
    pub per_column: f32,
    /// For each row below it, as a difference in focal length gives.
    pub per_row: f32,
}

impl Misalignment {
    /// At a place that is given from the centre.
    fn at(self, [y, x]: [f32; 2]) -> f32 {
        self.rows + self.per_column * x + self.per_row * y
    }

    /// That of the same pair, enlarged.
    pub(super) fn scaled(self, factor: f32) -> Self {
        Self { rows: self.rows * factor, ..self }
    }

    /// That which the pair shows, if it is clear and matters.
    pub(super) fn measure(finest: Level, runtime: &Runtime) -> Result<Option<Self>> {
        let mut levels = vec![finest];
        while let level = levels[levels.len() - 1]
            && level.shape().iter().all(|&side| side >= 4 * PATCH[1])
            && (levels.len() <= HALVINGS || level.shape()[1] > finest.tuning.thumbnail_width)
        {
            levels.push(level.halved(runtime)?);
        }
        let images: Vec<_> = levels
            .iter()
            .map(|level| [level.left, level.right].map(|grey| Rows::new(grey.pixels())))
            .collect();
        let mut offsets = [[None; PATCHES]; PATCHES];
        runtime.for_each(offsets.iter_mut().enumerate(), |(row, offsets)| {
            dispatch!(runtime.simd(), _ => for (column, offset) in offsets.iter_mut().enumerate() {
                *offset = follow(&levels, &images, [row, column]);
            });
            Ok(())
        })?;
        let Some(plane) = fit(&offsets.into_iter().flatten().flatten().collect::<Vec<_>>()) else {
            return Ok(None);
        };
        let [height, width] = finest.shape().map(|side| side as f32);
        let tilt = ((plane.per_column * width).powi(2) + (plane.per_row * height).powi(2)) / 12.0;
        Ok((plane.rows * plane.rows + tilt > HARMLESS * HARMLESS).then_some(plane))
    }

    /// The right image as an aligned camera would have seen it.
    pub(super) fn remove(self, right: &Grey, runtime: &Runtime) -> Result<Grey> {
        let shape @ (height, _) = right.pixels().dim();
        let pixels = self.resample(right.pixels().insert_axis(Axis(2)), runtime)?.into_shape(shape);
        let mask = right.mask().map(|mask| {
            let source = |y, x| (y as f32 + self.at(from_centre([y, x], shape.into())) + 0.5) as usize;
            ndarray::ArcArray2::from_shape_fn(shape, |(y, x)| mask[[source(y, x).min(height - 1), x]])
        });
        Ok(Grey::new(pixels, mask))
    }

    /// By Catmull-Rom interpolation down the columns of `(rows, columns, channels)`. The border repeats.
    pub(super) fn resample(self, image: ArrayView3<u8>, runtime: &Runtime) -> Result<Buffer3<u8>> {
        /// Values that share an offset, so that they vectorise.
        const RUN: usize = 32;
        /// Offsets are rounded to one of so many in a row, and the taps are fractions of this.
        const STEPS: i16 = 64;
        let taps: [[i16; 4]; STEPS as usize] = std::array::from_fn(|step| {
            let t = step as f32 / f32::from(STEPS);
            let [a, c, d] = [t * ((2.0 - t) * t - 1.0), t * ((4.0 - 3.0 * t) * t + 1.0), (t - 1.0) * t * t]
                .map(|tap| (tap * f32::from(STEPS / 2)).round() as i16);
            [a, STEPS - a - c - d, c, d]
        });
        let (shape @ (height, width, channels), image) = (image.dim(), Rows::new(image));
        let (length, values) = (width * channels, image.onwards(0));
        runtime.build_rows(shape, |rows, out: &mut [u8]| {
            dispatch!(runtime.simd(), simd => for (y, out) in rows.zip(out.chunks_exact_mut(length)) {
                let (border, per_run) = (self.at(from_centre([y, 0], [height, width])), self.per_column * RUN as f32 / channels as f32);
                for (run, out) in out.chunks_mut(RUN).enumerate() {
                    let offset = ((border + per_run * (run as i32 as f32 + 0.5)) * f32::from(STEPS)).round_ties_even() as i32;
                    let (top, mut starts) = (y as isize - 1 + (offset >> STEPS.ilog2()) as isize, [0; 4]);
                    for (row, start) in (top..).zip(&mut starts) {
                        *start = row.max(0).min(height as isize - 1) as usize * length + run * RUN;
                    }
                    mix(simd, values, starts, taps[(offset & i32::from(STEPS - 1)) as usize], STEPS.ilog2(), out);
                }
            });
            Ok(())
        })
    }
}

/// Writes the weighted sums of the values from four `starts` on, divided by 2^`shift`.
#[inline(always)]
fn mix<S: Simd>(simd: S, values: &[u8], starts: [usize; 4], taps: [i16; 4], shift: u32, out: &mut [u8]) {
    for x in (0..out.len()).step_by(S::u8s::LEN) {
        let mut sums = [S::i16s::splat(simd, 1 << (shift - 1)); 2];
        for (start, tap) in starts.into_iter().zip(taps) {
            let (low, high) = load_or_zero::<S, S::u8s>(simd, values, start + x).widen();
            sums = [sums[0] + low.cast_signed() * tap, sums[1] + high.cast_signed() * tap];
        }
        let [low, high] =
            [(sums[0] >> shift).max(0).cast_unsigned(), (sums[1] >> shift).max(0).cast_unsigned()];
        store(low.saturating_narrow(high), out, x);
    }
}

fn from_centre(place: [usize; 2], shape: [usize; 2]) -> [f32; 2] {
    [0, 1].map(|axis| place[axis] as f32 - (shape[axis] - 1) as f32 / 2.0)
}

/// One patch's vertical offset.
#[derive(Clone, Copy)]
struct Offset {
    /// In the right image, from its centre.
    place: [f32; 2],
    rows: f32,
    /// The inverse of its variance.
    weight: f32,
}

/// The offset of one of the grid's patches, which tries every disparity on the coarsest level and then its neighbours.
#[inline(always)]
fn follow(levels: &[Level], images: &[[Rows<u8>; 2]], index: [usize; 2]) -> Option<Offset> {
    let (low, high) = levels[levels.len() - 1].range;
    let (mut near, mut disparities, mut found) = (0, isize::from(low)..=isize::from(high), None);
    for (level, [left, right]) in levels.iter().zip(images).rev() {
        let shape = level.shape();
        let [top, start] = [0, 1].map(|axis| {
            ((2 * index[axis] + 1) * shape[axis] / (2 * PATCHES)) as isize - PATCH[axis] as isize / 2
        });
        let (top, start) = (
            top.max(2).min(shape[0] as isize - PATCH[0] as isize - 2),
            start.max(1).min(shape[1] as isize - PATCH[1] as isize - 1),
        );
        let (own, mut best) = (Patch::new(left, shape, [top, start])?, None::<(i64, _, _, _)>);
        for down in [near, near - 1, near + 1] {
            for disparity in disparities.clone() {
                let Some(other) = Patch::new(right, shape, [top + down, start - disparity]) else { continue };
                let mismatch = own.mismatch(&other);
                if best.is_none_or(|(least, ..)| mismatch < least) {
                    best = Some((mismatch, down, disparity, other));
                }
            }
        }
        let (_, down, disparity, other) = best?;
        let place = from_centre(
            [(top + down) as usize + PATCH[0] / 2, (start - disparity) as usize + PATCH[1] / 2],
            shape,
        );
        (near, disparities, found) =
            (2 * down, 2 * disparity - 2..=2 * disparity + 2, Some((own, other, down, place)));
    }
    let (own, other, down, place) = found?;
    let (fraction, weight) = own.fraction(&other)?;
    Some(Offset { place, rows: down as f32 + fraction, weight })
}

/// Some pixels of an image, which has a margin of one around them.
#[derive(Clone, Copy)]
struct Patch<'a> {
    /// From the margin's corner on.
    pixels: &'a [u8],
    width: usize,
}

impl<'a> Patch<'a> {
    #[inline(always)]
    fn new(image: &'a Rows<u8>, shape: [usize; 2], corner: [isize; 2]) -> Option<Self> {
        let [top, left] = [0, 1].map(|axis| {
            usize::try_from(corner[axis] - 1).ok().filter(|at| at + PATCH[axis] + 2 <= shape[axis])
        });
        Some(Self { pixels: &image.onwards(top?)[left?..], width: shape[1] })
    }

    /// `y` and `left` count from the margin.
    #[inline(always)]
    fn row(&self, y: usize, left: usize) -> &[u8; PATCH[1]] {
        self.pixels[y * self.width + left..].first_chunk().expect("the patch is inside")
    }

    /// The variance of the difference, which a change of brightness leaves alone, times the area squared.
    #[inline(always)]
    fn mismatch(&self, other: &Self) -> i64 {
        let mut differences = [[0; PATCH[1]]; PATCH[0]];
        for (y, row) in differences.iter_mut().enumerate() {
            for ((difference, &a), &b) in row.iter_mut().zip(self.row(y + 1, 1)).zip(other.row(y + 1, 1)) {
                *difference = i16::from(a) - i16::from(b);
            }
        }
        let differences = differences.as_flattened();
        let squares: i32 = differences.iter().map(|&difference| i32::from(difference).pow(2)).sum();
        differences.len() as i64 * i64::from(squares) - i64::from(differences.iter().sum::<i16>()).pow(2)
    }

    /// How much lower the match lies, and the weight of that, by one step of Lucas and Kanade in both directions.
    #[inline(always)]
    fn fraction(&self, other: &Self) -> Option<(f32, f32)> {
        // Of 1, the two slopes, the difference and the value.
        let mut products = [[0.0_f32; 5]; 5];
        for y in 1..=PATCH[0] {
            let at = |down: usize, left: usize| {
                let (a, b) = (self.row(down, left), other.row(down, left));
                std::array::from_fn::<_, { PATCH[1] }, _>(|x| i16::from(a[x]) + i16::from(b[x]))
            };
            let minus = |a: [i16; PATCH[1]], b: [i16; PATCH[1]]| {
                std::array::from_fn::<_, { PATCH[1] }, _>(|x| a[x] - b[x])
            };
            let own = self.row(y, 1).map(i16::from);
            let terms = [
                [1; PATCH[1]],
                minus(at(y, 2), at(y, 0)),
                minus(at(y + 1, 1), at(y - 1, 1)),
                minus(own, other.row(y, 1).map(i16::from)),
                own,
            ];
            for (i, j) in (0..5).flat_map(|i| (i..5).map(move |j| (i, j))) {
                products[i][j] +=
                    terms[i].iter().zip(terms[j]).map(|(&a, b)| i32::from(a) * i32::from(b)).sum::<i32>()
                        as f32;
            }
        }
        // Gaussian elimination of the mean, and then of the sideways shift.
        let mut variance = 0.0;
        for pivot in 0..2 {
            for (i, j) in (pivot + 1..5).flat_map(|i| (i..5).map(move |j| (i, j))) {
                products[i][j] -= products[pivot][i] * products[pivot][j] / (products[pivot][pivot] + 1e-3);
            }
            variance = if pivot == 0 { products[4][4] } else { variance };
        }
        // The slopes above are four times too large.
        let (information, step) = (products[2][2] + 1e-3, products[2][3] / (products[2][2] + 1e-3));
        let residual = (products[3][3] - step * products[2][3]).max(0.0) + (PATCH[0] * PATCH[1]) as f32 / 6.0;
        (residual < RESIDUAL * variance && step.abs() < 0.25)
            .then_some((4.0 * step, (information / 16.0 / residual).min(4.0)))
    }
}

/// The plane that most offsets agree with, if there is one.
fn fit(offsets: &[Offset]) -> Option<Misalignment> {
    /// In pixels.
    const BASELINE: f32 = 20.0;
    let mut points = Points::<{ (PATCHES * PATCHES).next_multiple_of(8) }>::NONE;
    for (index, offset) in offsets.iter().enumerate() {
        points.set(index, offset.place, offset.rows, offset.weight);
    }
    let widths = [16.0, 8.0, 4.0, 2.0, 2.0, 1.0, 1.0, 0.5, 0.5].map(|times| times * AGREEMENT);
    let plane @ Plane { level: rows, per_column, per_row } = Plane::default().fit(&points, &widths, BASELINE);
    let agreeing =
        (0..offsets.len()).filter(|&index| points.residual(index, plane).abs() < AGREEMENT).count();
    (agreeing >= FEWEST && 2 * agreeing > offsets.len()).then_some(Misalignment { rows, per_column, per_row })
}
