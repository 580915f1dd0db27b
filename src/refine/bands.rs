//! The rows of a band share their samples of the colour models, which all lie on the middle rows of bands.

use fearless_simd::prelude::*;

use crate::Result;
use crate::grid::{Grid, MAX_LANES, load};
use crate::runtime::{Buffer, Buffer2, Runtime};

/// Zeros at each end of a line of samples: the widest vector.
const PADDING: usize = MAX_LANES / size_of::<f32>();

/// Each plane's rows, in runs of one height but for the last.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    pub height: usize,
    sides: [usize; 3],
}

impl Bands {
    pub fn new(grid: &Grid, height: usize) -> Self {
        Self { height, sides: grid.sides }
    }

    pub fn per_plane(self) -> usize {
        self.sides[1].div_ceil(self.height)
    }

    pub fn count(self) -> usize {
        self.sides[0] * self.per_plane()
    }

    pub fn first_row(self, band: usize) -> usize {
        band / self.per_plane() * self.sides[1] + band % self.per_plane() * self.height
    }

    pub fn middle_row(self, band: usize) -> usize {
        let last_of_plane = (band / self.per_plane() + 1) * self.sides[1] - 1;
        last_of_plane.min(self.first_row(band) + self.height / 2)
    }

    /// The band that is this many planes and bands away, if there is one.
    pub fn beside(self, band: usize, planes: isize, bands: isize) -> Option<usize> {
        let z = (band / self.per_plane()).wrapping_add_signed(planes);
        let y = (band % self.per_plane()).wrapping_add_signed(bands);
        (z < self.sides[0] && y < self.per_plane()).then(|| z * self.per_plane() + y)
    }
}

/// Planes of values, one for each class or channel, on each band's middle row.
pub(super) struct Samples {
    values: Buffer2<f32>,
    planes: usize,
    width: usize,
}

impl Samples {
    /// `fill` writes a band's values as `[plane][column]`.
    pub fn build(
        bands: Bands,
        planes: usize,
        runtime: &Runtime,
        fill: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let (width, pitch) = (bands.sides[2], bands.sides[2] + 2 * PADDING);
        let values = runtime.build_rows((bands.count(), planes * pitch), |part, out| {
            let mut row = Buffer::<f32>::new(planes * width)?;
            for (band, out) in part.zip(out.chunks_exact_mut(planes * pitch)) {
                runtime.checkpoint()?;
                fill(band, row.as_mut_slice())?;
                for (line, out) in row.as_slice().chunks_exact(width).zip(out.chunks_exact_mut(pitch)) {
                    out[..PADDING].fill(0.0);
                    out[PADDING..][..width].copy_from_slice(line);
                    out[PADDING + width..].fill(0.0);
                }
            }
            Ok(())
        })?;
        Ok(Self { values, planes, width })
    }

    pub fn planes(&self) -> usize {
        self.planes
    }

    /// Where to load the vector that starts at `x + shift`, with zeros beyond the row's ends.
    #[inline(always)]
    pub fn column(&self, x: usize, shift: isize) -> usize {
        (x + PADDING).saturating_add_signed(shift).min(self.width + PADDING)
    }

    /// The lines, for [`load`](Lines::load)s that need not look the buffer up again.
    #[inline(always)]
    pub fn lines(&self) -> Lines<'_> {
        Lines { values: self.values.as_slice(), planes: self.planes, pitch: self.width + 2 * PADDING }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    values: &'a [f32],
    planes: usize,
    pitch: usize,
}

impl Lines<'_> {
    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, band: usize, plane: usize, column: usize) -> S::f32s {
        load(simd, self.values, (band * self.planes + plane) * self.pitch + column)
    }
}
