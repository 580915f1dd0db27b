//! Each pixel's features at several scales, a row at a time.
//!
//! Every scale is measured on its own level of a pyramid and interpolated from there, so the coarse ones are
//! nearly free. Features are bytes: a classifier that only compares them needs no more.

use ndarray::{ArrayView4, Axis, Ix4};

use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::{MAX_LANES, fill, flat};
use crate::image::{BENDS, convolve, mirror, nearest_byte, shrink, texture};
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// Of each channel on each level: see [`Multiscale`].
const MEASURES: usize = 6;
/// Texture is pooled in cells of this many pixels a side, at the three scales that fit in one.
const TEXTURE_CELL: usize = 4;
const TEXTURES: usize = 3 * BENDS;
/// A Gaussian of σ = 1.
const BINOMIAL: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
/// Differences are stored as their roots, so that bytes hold faint ones and strong ones. A grey level takes so many steps.
const STEPS: f32 = 12.0;
/// Texture is stored as its logarithm, which turns linear below this many grey levels.
const KNEE: f32 = 0.5;
/// Rows are padded to whole groups of vectors.
pub(super) const GROUP: usize = 2 * MAX_LANES;

type Volume = Buffer<f32, Ix4>;

/// What the next level of a pyramid shrinks by: 2 along the axes that are about the finest, so that cells tend to
/// cubes. An axis of infinite spacing, such as the first of an image, is left alone.
pub fn halving(spacing: [f32; 3]) -> [usize; 3] {
    let finest = spacing.into_iter().fold(f32::INFINITY, f32::min);
    spacing.map(|step| if step < 1.5 * finest { 2 } else { 1 })
}

/// The features of an image or volume.
///
/// Each level has six for each channel: the value, its Gaussian blur, and that blur's gradient length, Laplacian
/// and two Hessian eigenvalues within the plane. Levels with cells of 4 pixels or more also have the first
/// channel's [`texture`].
pub struct Multiscale {
    sides: [usize; 3],
    /// What a difference along each axis counts, where the finest has 1.
    weights: [f32; 3],
    /// Each one's values, and their blur.
    channels: Vec<[Volume; 2]>,
    texture: Option<Volume>,
    coarser: Option<Coarser>,
    kinds: Vec<Kind>,
}

/// What one of the [`Multiscale`] features is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The level of the pyramid that it is measured on.
    pub level: usize,
    /// Whether it is one of the measures of texture.
    pub is_texture: bool,
}

/// The finished rows of the next level, which has the features of all further ones too.
struct Coarser {
    rows: Buffer2<u8>,
    sides: [usize; 3],
    factors: [usize; 3],
}

/// One level of the pyramid, before it is blurred.
struct Level {
    channels: Vec<Volume>,
    /// In cells of this many pixels, which are larger than the level's own at first.
    texture: Option<(Volume, [usize; 3])>,
    cell: [usize; 3],
    spacing: [f32; 3],
}

impl Multiscale {
    /// `image` is `(planes, rows, columns, channels)`, in grey levels from 0 to 255. Level 0 has its pixels, and
    /// each further one is smaller by [`halving`].
    pub fn new(image: ArrayView4<f32>, spacing: [f32; 3], levels: usize, runtime: &Runtime) -> Result<Self> {
        ensure_not_empty("image", image.shape())?;
        ensure!(spacing.iter().all(|&step| step > 0.0), "spacing", "is {spacing:?}; expected positive steps");
        ensure!((1..=12).contains(&levels), "levels", "is {levels}; expected 1 to 12");
        let ((planes, height, width, count), values) = (image.dim(), flat(image));
        let channel = |channel: usize| {
            let plane = runtime.build_rows(planes * height * width, |pixels, out| {
                let values = &values[pixels.start * count + channel..];
                match count {
                    1 => out.copy_from_slice(&values[..out.len()]),
                    _ => out
                        .iter_mut()
                        .zip(values.iter().step_by(count))
                        .for_each(|(out, &value)| *out = value),
                }
                Ok(())
            })?;
            Ok(plane.into_shape((planes, height, width, 1)))
        };
        let channels = (0..count).map(channel).collect::<Result<Vec<_>>>()?;
        let grey = channels[0].view().index_axis_move(Axis(3), 0);
        let bends =
            (levels > 2).then(|| texture(grey, TEXTURES / BENDS, TEXTURE_CELL, runtime)).transpose()?;
        let texture = bends.map(|bends| (bends, [1, TEXTURE_CELL, TEXTURE_CELL]));
        Self::on(Level { channels, texture, cell: [1; 3], spacing }, 0..levels, runtime)
    }

    fn on(mut level: Level, levels: std::ops::Range<usize>, runtime: &Runtime) -> Result<Self> {
        let (planes, height, width, _) = level.channels[0].view().dim();
        let factors = halving(level.spacing);
        let texture = level.texture.as_ref().filter(|(_, cell)| *cell == level.cell);
        let texture = texture.map(|(bends, _)| blur(bends.view(), factors, runtime)).transpose()?;
        let mut kinds =
            vec![Kind { level: levels.start, is_texture: false }; MEASURES * level.channels.len()];
        kinds.extend(texture.iter().flat_map(|_| [Kind { level: levels.start, is_texture: true }; TEXTURES]));
        let mut coarser = None;
        if levels.len() > 1 {
            let next = Self::on(level.halved(runtime)?, levels.start + 1..levels.end, runtime)?;
            kinds.extend(&next.kinds);
            coarser = Some(Coarser { rows: next.rows(runtime)?, sides: next.sides, factors });
        }
        let blurred =
            |values: Volume| Ok([blur(values.view(), factors, runtime)?, values]).map(|[a, b]| [b, a]);
        let finest = level.spacing.into_iter().fold(f32::MAX, f32::min);
        Ok(Self {
            sides: [planes, height, width],
            weights: level.spacing.map(|step| finest / step),
            channels: level.channels.into_iter().map(blurred).collect::<Result<_>>()?,
            texture,
            coarser,
            kinds,
        })
    }

    /// The planes, rows and columns.
    pub fn sides(&self) -> [usize; 3] {
        self.sides
    }

    /// How many features a pixel has.
    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    /// What each feature is.
    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// `(places, features)`, for the pixels with these flat indices. It is fastest if they rise.
    pub fn sample(&self, places: &[usize], runtime: &Runtime) -> Result<Buffer2<u8>> {
        let (size, width, pitch) = (self.sides.iter().product::<usize>(), self.sides[2], self.pitch());
        ensure!(places.iter().all(|&place| place < size), "places", "has one past the last of {size} pixels");
        runtime.build_rows((places.len(), self.count()), |range, out| {
            let (mut scratch, mut lines, mut known) = (self.scratch(), vec![0; self.count() * pitch], None);
            for (place, out) in places[range].iter().zip(out.chunks_exact_mut(self.count())) {
                if known.replace(place / width) != Some(place / width) {
                    self.row(place / width, &mut scratch, &mut lines, runtime);
                }
                out.iter_mut()
                    .zip(lines.chunks_exact(pitch))
                    .for_each(|(out, line)| *out = line[place % width]);
            }
            Ok(())
        })
    }

    /// The length of a feature's line in a [`Self::row`].
    pub(super) fn pitch(&self) -> usize {
        self.sides[2].next_multiple_of(GROUP)
    }

    pub(super) fn scratch(&self) -> Scratch {
        Scratch { around: vec![0.0; 3 * (self.sides[2] + 2)], line: vec![0; self.pitch() + 2] }
    }

    fn rows(&self, runtime: &Runtime) -> Result<Buffer2<u8>> {
        let length = self.count() * self.pitch();
        runtime.build_rows((self.sides[0] * self.sides[1], length), |rows, out| {
            let mut scratch = self.scratch();
            rows.zip(out.chunks_exact_mut(length))
                .for_each(|(row, out)| self.row(row, &mut scratch, out, runtime));
            Ok(())
        })
    }

    /// Writes a line for each feature. What lies past the width is anything.
    pub(super) fn row(&self, row: usize, scratch: &mut Scratch, out: &mut [u8], runtime: &Runtime) {
        let (width, pitch) = (self.sides[2], self.pitch());
        let (own, rest) = out.split_at_mut(MEASURES * self.channels.len() * pitch);
        let (textures, rest) = rest.split_at_mut(self.texture.as_ref().map_or(0, |_| TEXTURES * pitch));
        for (channel, out) in self.channels.iter().zip(own.chunks_exact_mut(MEASURES * pitch)) {
            dispatch!(runtime.simd(), _ => self.measure(channel, row, &mut scratch.around, out));
        }
        if let Some(bends) = &self.texture {
            let cells = bends.as_slice()[row * width * TEXTURES..].as_chunks::<TEXTURES>().0;
            for (bend, out) in textures.chunks_exact_mut(pitch).enumerate() {
                fill(&mut out[..width], |x| logarithm(cells[x][bend]));
            }
        }
        if let Some(coarser) = &self.coarser {
            let place = [row / self.sides[1], row % self.sides[1]];
            dispatch!(runtime.simd(), _ => coarser.interpolate(place, &mut scratch.line, rest, pitch));
        }
    }

    #[inline(always)]
    fn measure(&self, [values, blurred]: &[Volume; 2], row: usize, around: &mut [f32], out: &mut [u8]) {
        let ([planes, height, width], [deep, down, right]) = (self.sides, self.weights);
        let (z, y) = ((row / height) as isize, (row % height) as isize);
        let line =
            |z, y| &blurred.as_slice()[(mirror(z, planes) * height + mirror(y, height)) * width..][..width];
        for (y, padded) in (y - 1..).zip(around.chunks_exact_mut(width + 2)) {
            let line = line(z, y);
            padded[1..=width].copy_from_slice(line);
            (padded[0], padded[width + 1]) = (line[mirror(-1, width)], line[mirror(width as isize, width)]);
        }
        let at = |y: usize, x: usize| &around[y * (width + 2) + x..][..width];
        let (centre, north, south, west, east) = (at(1, 1), at(0, 1), at(2, 1), at(1, 0), at(1, 2));
        let (corners, front, back) =
            ([at(0, 0), at(2, 2), at(0, 2), at(2, 0)], line(z - 1, y), line(z + 1, y));
        let values = &values.as_slice()[row * width..][..width];
        let mut lines = out.chunks_exact_mut(self.pitch()).map(|line| &mut line[..width]);
        let [value, mean, slope, laplacian, lower, upper] =
            std::array::from_fn(|_| lines.next().expect("each measure has a line"));

        let slope_of = |a: &[f32], b: &[f32], weight: f32, x: usize| (0.5 * weight * (a[x] - b[x])).powi(2);
        let bend =
            |a: &[f32], b: &[f32], weight: f32, x: usize| weight * weight * (a[x] + b[x] - 2.0 * centre[x]);
        fill(
            value,
            #[inline(always)]
            |x| nearest_byte(values[x]),
        );
        fill(
            mean,
            #[inline(always)]
            |x| nearest_byte(centre[x]),
        );
        fill(
            slope,
            #[inline(always)]
            |x| {
                let square = slope_of(front, back, deep, x)
                    + slope_of(north, south, down, x)
                    + slope_of(west, east, right, x);
                nearest_byte(2.0 * STEPS * root(square.sqrt()))
            },
        );
        fill(
            laplacian,
            #[inline(always)]
            |x| {
                signed_root(
                    bend(front, back, deep, x) + bend(north, south, down, x) + bend(west, east, right, x),
                )
            },
        );
        for (out, sign) in [(lower, -0.5), (upper, 0.5)] {
            fill(
                out,
                #[inline(always)]
                |x| {
                    let (yy, xx) = (bend(north, south, down, x), bend(west, east, right, x));
                    let xy =
                        0.5 * down * right * (corners[0][x] + corners[1][x] - corners[2][x] - corners[3][x]);
                    signed_root(0.5 * (yy + xx) + sign * ((yy - xx) * (yy - xx) + xy * xy).sqrt())
                },
            );
        }
    }
}

/// What [`Multiscale::row`] works in.
pub(super) struct Scratch {
    around: Vec<f32>,
    line: Vec<u8>,
}

impl Level {
    fn halved(&mut self, runtime: &Runtime) -> Result<Self> {
        let factors = halving(self.spacing);
        let cell = [0, 1, 2].map(|axis| self.cell[axis] * factors[axis]);
        let texture = self.texture.take().map(|(bends, own)| {
            let more = [0, 1, 2].map(|axis| cell[axis].div_ceil(own[axis]));
            let bends = if more == [1; 3] { bends } else { shrink(bends.view(), more, runtime)? };
            Result::<_>::Ok((bends, [0, 1, 2].map(|axis| own[axis] * more[axis])))
        });
        let channels = self.channels.iter().map(|values| shrink(values.view(), factors, runtime));
        Ok(Self {
            channels: channels.collect::<Result<_>>()?,
            texture: texture.transpose()?,
            cell,
            spacing: [0, 1, 2].map(|axis| self.spacing[axis] * factors[axis] as f32),
        })
    }
}

impl Coarser {
    /// Writes the lines of the finer level's row at this plane and row, by linear interpolation.
    #[inline(always)]
    fn interpolate(&self, place: [usize; 2], line: &mut [u8], out: &mut [u8], pitch: usize) {
        let [[z, far_z], [y, far_y]] = [0, 1].map(|axis| {
            let (near, is_second) = (place[axis] / self.factors[axis], place[axis] % 2 == 1);
            let far = if is_second { (near + 1).min(self.sides[axis] - 1) } else { near.saturating_sub(1) };
            [near, if self.factors[axis] == 2 { far } else { near }]
        });
        let (width, length) = (self.sides[2], self.rows.view().ncols());
        // Whole vectors, since a remainder would take longer than the rest.
        let (own_pitch, whole) = (width.next_multiple_of(GROUP), width.next_multiple_of(MAX_LANES));
        let starts =
            [(z, y), (z, far_y), (far_z, y), (far_z, far_y)].map(|(z, y)| (z * self.sides[1] + y) * length);
        for (feature, out) in out.chunks_exact_mut(pitch).enumerate() {
            let [a, b, c, d] =
                starts.map(|start| &self.rows.as_slice()[start + feature * own_pitch..][..whole]);
            if z == far_z {
                fill(
                    &mut line[1..=whole],
                    #[inline(always)]
                    |x| lerp(a[x], b[x]),
                );
            } else {
                fill(
                    &mut line[1..=whole],
                    #[inline(always)]
                    |x| lerp(lerp(a[x], b[x]), lerp(c[x], d[x])),
                );
            }
            (line[0], line[width + 1]) = (line[1], line[width]);
            let (west, own, east) = (&line[..whole], &line[1..=whole], &line[2..whole + 2]);
            if self.factors[2] == 1 {
                out[..whole].copy_from_slice(own);
            } else {
                let pairs = &mut out.as_chunks_mut::<2>().0[..whole];
                fill(
                    pairs,
                    #[inline(always)]
                    |x| [lerp(own[x], west[x]), lerp(own[x], east[x])],
                );
            }
        }
    }
}

/// By [`BINOMIAL`], along the axes that are halved.
fn blur(values: ArrayView4<f32>, factors: [usize; 3], runtime: &Runtime) -> Result<Volume> {
    let [deep, down, right] = factors.map(|factor| if factor == 2 { &BINOMIAL[..] } else { &[1.0] });
    let within = convolve(values, [down, right], 1, runtime)?;
    if factors[0] == 1 {
        return Ok(within);
    }
    let shape = values.dim();
    let planes_as_rows = within.into_shape((1, shape.0, shape.1 * shape.2, shape.3));
    Ok(convolve(planes_as_rows.view(), [deep, &[1.0]], 1, runtime)?.into_shape(shape))
}

/// A quarter of the way from `near` to `far`.
#[inline(always)]
fn lerp(near: u8, far: u8) -> u8 {
    let mean_up = |a: u8, b: u8| ((u16::from(a) + u16::from(b) + 1) >> 1) as u8;
    // One mean rounds down and the other up, so that levels do not drift.
    mean_up(near, !mean_up(!near, !far))
}

/// Sixteen steps an octave of `size + KNEE`, from 0: a float's bits are nearly its logarithm.
#[inline(always)]
fn logarithm(size: f32) -> u8 {
    ((size + KNEE).to_bits().wrapping_sub(KNEE.to_bits()) >> 19).min(255) as u8
}

/// Within 6% of the square root, by halving that logarithm.
#[inline(always)]
fn root(size: f32) -> f32 {
    f32::from_bits((size.to_bits() >> 1) + (1.0_f32.to_bits() >> 1))
}

#[inline(always)]
fn signed_root(value: f32) -> u8 {
    nearest_byte(128.0 + STEPS * root(value.abs()).copysign(value))
}
