//! The memory of a tile: row after row, each with all of its planes, and each of those sorted by column parity.
//!
//! Pixels of one parity are not neighbours, and their neighbours in any direction are consecutive. So a red-black
//! sweep, like any stencil, is a plain loop over whole vectors. All that it reads lies at constant distances from
//! one address, which saves registers and bounds checks.

use fearless_simd::prelude::*;

use crate::Result;
use crate::grid::load;
use crate::runtime::Buffer;

/// The most pixels in a tile's row.
pub(super) const WIDTH: usize = 128;
/// Those of one parity.
pub(super) const HALF: usize = WIDTH / 2;
/// The values that each pixel has.
const PLANES: usize = 15;
/// How far a stencil may reach.
const REACH: usize = 2;
/// Zeros before a plane's row, for stencils to read. They are a cache line.
const MARGIN: usize = 16;
const ROW: usize = PLANES * (MARGIN + WIDTH);
const BAND: usize = (2 * REACH + 1) * ROW + MARGIN;

/// Which of a pixel's values.
pub(super) type Plane = usize;

/// A tile. What stencils read beside it is wrong, and depends on the vectors' width.
pub(super) struct Lattice<'a> {
    values: &'a mut [f32],
    pub height: usize,
    pub width: usize,
}

/// A row, and those within reach of it.
pub(super) struct Band<'a>(&'a mut [f32; BAND]);

/// A vector of pixels of one parity in a band's middle row.
pub(super) struct Pixels<'a, S> {
    simd: S,
    values: &'a mut [f32; BAND],
    parity: isize,
    at: usize,
}

impl<'a> Lattice<'a> {
    pub fn memory(height: usize) -> Result<Buffer<f32>> {
        Buffer::new((height - 1) * ROW + BAND)
    }

    #[inline(always)]
    pub fn new<S: Simd>(values: &'a mut [f32], height: usize, width: usize) -> Self {
        values[..REACH * ROW].fill(0.0);
        values[(REACH + height) * ROW..].fill(0.0);
        let used = width.div_ceil(2).next_multiple_of(S::f32s::LEN);
        for row in values[REACH * ROW..][..height * ROW].as_chunks_mut::<{ MARGIN + WIDTH }>().0 {
            (row[0], row[MARGIN - 1]) = (0.0, 0.0);
            if used < HALF {
                (row[MARGIN + used], row[MARGIN + HALF - 1], row[MARGIN + HALF + used]) = (0.0, 0.0, 0.0);
            }
        }
        Self { values, height, width }
    }

    #[inline(always)]
    pub fn band(&mut self, y: usize) -> Band<'_> {
        Band(self.values[y * ROW..].first_chunk_mut().expect("the row is in the tile"))
    }

    /// Where each vector starts among a row's pixels of one parity. The last may run past the tile's side.
    #[inline(always)]
    pub fn vectors<S: Simd>(&self) -> impl Iterator<Item = usize> + Clone + use<S> {
        (0..self.width.div_ceil(2 * S::f32s::LEN).min(HALF / S::f32s::LEN)).map(|index| index * S::f32s::LEN)
    }

    /// Makes what a stencil reads beside the tile in these planes the same for vectors of any width.
    #[inline(always)]
    pub fn clear_beside(&mut self, planes: [Plane; 2]) {
        // The last even column is what lies before the first odd one.
        let (width, columns) = (self.width, [self.width, self.width + 1, WIDTH - 2]);
        for column in columns.into_iter().filter(|column| (width..WIDTH).contains(column)) {
            for y in 0..self.height {
                let mut band = self.band(y);
                planes.into_iter().for_each(|plane| *band.value(plane, column) = 0.0);
            }
        }
    }

    /// Runs a stencil on every pixel.
    #[inline(always)]
    pub fn for_each<S: Simd>(&mut self, simd: S, stencil: impl Fn(&mut Pixels<S>)) {
        for y in 0..self.height {
            let (vectors, mut band) = (self.vectors::<S>(), self.band(y));
            for at in vectors {
                stencil(&mut band.pixels(simd, 0, at));
                stencil(&mut band.pixels(simd, 1, at));
            }
        }
    }
}

impl Band<'_> {
    /// The pixels of this parity, from the one that is `at` among them.
    #[inline(always)]
    pub fn pixels<S>(&mut self, simd: S, parity: isize, at: usize) -> Pixels<'_, S> {
        Pixels { simd, values: self.0, parity, at }
    }

    /// Sets two vectors of consecutive pixels, from column `2 × at` on.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, plane: Plane, at: usize, [first, second]: [S::f32s; 2]) {
        let (even, odd) = first.deinterleave(second);
        self.pixels(simd, 0, at).set(plane, even);
        self.pixels(simd, 1, at).set(plane, odd);
    }

    /// The middle row's values, in no particular order.
    #[inline(always)]
    pub fn plane(&mut self, plane: Plane) -> &mut [f32] {
        &mut self.0[index(plane, 0, 1)..][..WIDTH]
    }

    #[inline(always)]
    pub fn value(&mut self, plane: Plane, x: usize) -> &mut f32 {
        &mut self.0[index(plane, 0, x as isize)]
    }
}

impl<S: Simd> Pixels<'_, S> {
    #[inline(always)]
    pub fn own(&self, plane: Plane) -> S::f32s {
        self.get(plane, (0, 0))
    }

    /// The values of the pixels that lie `(down, right)` from these.
    #[inline(always)]
    pub fn get(&self, plane: Plane, (down, right): (isize, isize)) -> S::f32s {
        load(self.simd, self.values, index(plane, down, self.parity + right) + self.at)
    }

    /// Five pixels in a line, with these in the middle.
    #[inline(always)]
    pub fn line(&self, plane: Plane, (down, right): (isize, isize)) -> [S::f32s; 5] {
        [
            self.get(plane, (-2 * down, -2 * right)),
            self.get(plane, (-down, -right)),
            self.own(plane),
            self.get(plane, (down, right)),
            self.get(plane, (2 * down, 2 * right)),
        ]
    }

    #[inline(always)]
    pub fn set(&mut self, plane: Plane, values: S::f32s) {
        let start = index(plane, 0, self.parity) + self.at;
        values.store_slice(&mut self.values[start..start + S::f32s::LEN]);
    }
}

/// The odd columns come first, so that the pixel before column 0 is in the margin.
#[inline(always)]
fn index(plane: Plane, down: isize, x: isize) -> usize {
    let start = REACH * ROW + plane * (MARGIN + WIDTH) + MARGIN + if x & 1 == 0 { HALF } else { 0 };
    start.wrapping_add_signed(down * ROW as isize + (x >> 1))
}
