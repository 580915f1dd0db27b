//! A tile's pixels sorted by the parity of their row and column.
//!
//! Pixels of one parity are not neighbours, and their neighbours in any direction are consecutive. So a red-black
//! sweep, like any stencil, is a plain loop over whole vectors.

use fearless_simd::prelude::*;

use crate::grid::load;

/// The pixels in a tile's row.
pub(super) const WIDTH: usize = 128;
/// Those of one parity.
pub(super) const HALF: usize = WIDTH / 2;
/// Values before and after a parity's, which stencils may read. The odd vector staggers the cache sets.
const MARGIN: usize = HALF + 16;

/// A plane, and how far `(down, right)` from each pixel to read it.
pub(super) type Input<'a> = (&'a [f32], (isize, isize));

/// The layout of one value for each pixel of a tile. A row's end runs on into a neighbouring row.
#[derive(Clone, Copy)]
pub(super) struct Lattice {
    /// The pixels of one parity.
    count: usize,
}

impl Lattice {
    /// `height` is even.
    pub fn new(height: usize) -> Self {
        Self { count: height / 2 * HALF }
    }

    /// The values in a plane.
    pub fn length(self) -> usize {
        4 * (self.count + MARGIN) + MARGIN
    }

    /// Cuts `memory` into planes, whose margins are zero.
    pub fn planes(self, memory: &mut [f32]) -> impl Iterator<Item = &mut [f32]> {
        for plane in memory.chunks_exact_mut(self.length()) {
            plane.chunks_mut(self.count + MARGIN).for_each(|parity| parity[..MARGIN].fill(0.0));
        }
        memory.chunks_exact_mut(self.length())
    }

    /// Where the pixel `(y, x)` is, from up to two outside the tile.
    #[inline(always)]
    pub fn index(self, y: isize, x: isize) -> usize {
        let start = MARGIN + (2 * (y & 1) + (x & 1)) as usize * (self.count + MARGIN);
        start.wrapping_add_signed((y >> 1) * HALF as isize + (x >> 1))
    }

    /// The pixel `(y, x)`, and all that follow it in steps of two.
    #[inline(always)]
    fn onwards(self, plane: &[f32], (y, x): (isize, isize)) -> &[f32] {
        &plane[self.index(y, x)..][..self.count]
    }

    #[inline(always)]
    fn onwards_mut(self, plane: &mut [f32], (y, x): (isize, isize)) -> &mut [f32] {
        &mut plane[self.index(y, x)..][..self.count]
    }

    /// Sets each pixel of `outputs` to a function of the `inputs`, each taken `(down, right)` from that pixel.
    #[inline(always)]
    pub fn map<S: Simd, const N: usize, const M: usize>(
        self,
        simd: S,
        inputs: [Input; N],
        mut outputs: [&mut [f32]; M],
        function: impl Fn([S::f32s; N]) -> [S::f32s; M],
    ) {
        for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let (mut sources, mut targets) = ([&[][..]; N], [(); M].map(|()| <&mut [f32]>::default()));
            for (source, (plane, (down, right))) in sources.iter_mut().zip(inputs) {
                *source = self.onwards(plane, (y + down, x + right));
            }
            for (target, plane) in targets.iter_mut().zip(&mut outputs) {
                *target = self.onwards_mut(plane, (y, x));
            }
            for at in (0..self.count / S::f32s::LEN).map(|index| index * S::f32s::LEN) {
                let mut values = [S::f32s::splat(simd, 0.0); N];
                for (value, source) in values.iter_mut().zip(&sources) {
                    *value = load(simd, source, at);
                }
                for (value, target) in function(values).iter().zip(&mut targets) {
                    value.store_slice(&mut target[at..at + S::f32s::LEN]);
                }
            }
        }
    }

    /// Sets row `y` from its pixels in their usual order.
    #[inline(always)]
    pub fn write_row(self, plane: &mut [f32], y: usize, row: &[f32; WIDTH]) {
        let (even, odd) = plane[self.index(y as isize, 0)..].split_at_mut(self.count + MARGIN);
        for ((even, odd), pair) in even[..HALF].iter_mut().zip(&mut odd[..HALF]).zip(row.as_chunks::<2>().0) {
            [*even, *odd] = *pair;
        }
    }

    /// Row `y` in its usual order.
    #[inline(always)]
    pub fn read_row(self, plane: &[f32], y: usize) -> [f32; WIDTH] {
        let (mut row, [even, odd]) = ([0.0; WIDTH], [self.index(y as isize, 0), self.index(y as isize, 1)]);
        for ((pair, even), odd) in
            row.as_chunks_mut::<2>().0.iter_mut().zip(&plane[even..][..HALF]).zip(&plane[odd..][..HALF])
        {
            *pair = [*even, *odd];
        }
        row
    }
}
