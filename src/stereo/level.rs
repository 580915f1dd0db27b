//! A pair and its range of disparities, at one scale of a pyramid.

use super::edges::contrast_caps;
use super::pair::{Frame, Pair};
use super::tuning::{Smoothness, Tuning};
use crate::image::Grey;
use crate::model::PerEdge;
use crate::runtime::Buffer2;
use crate::{Result, Runtime};

#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub left: &'a Grey,
    pub right: &'a Grey,
    /// The lowest and highest disparity.
    pub range: (i16, i16),
    /// In grey levels.
    pub noise: f32,
    pub tuning: &'a Tuning,
}

impl<'a> Level<'a> {
    pub fn shape(&self) -> [usize; 2] {
        self.left.pixels().dim().into()
    }

    pub fn pair(&self) -> Result<Pair<'a>> {
        let [left, right] = [self.left, self.right].map(|grey| Frame::new(grey.pixels(), grey.mask()));
        Pair::new(left?, right?)
    }

    /// The number of disparities.
    pub fn count(&self) -> usize {
        count(self.range)
    }

    /// Contrast-sensitive smoothness, which is nearly free across the edges of `guide`.
    pub fn caps(
        &self,
        guide: &Grey,
        smoothness: Smoothness,
        runtime: &Runtime,
    ) -> Result<PerEdge<Buffer2<u8>>> {
        let tuning = &self.tuning.fast;
        let edge = (tuning.edge_over_noise * self.noise).max(tuning.least_edge).round() as u8;
        contrast_caps(guide.pixels(), edge, (u8::MAX, smoothness.cap_across_edges), runtime)
    }

    pub fn halved(&self, runtime: &Runtime) -> Result<Self> {
        let (left, right) = (self.left.halved(runtime)?, self.right.halved(runtime)?);
        Ok(Self { left, right, range: halved(self.range), noise: self.noise / 2.0, ..*self })
    }

    /// This level and `halvings` coarser ones.
    pub fn pyramid(self, halvings: u32, runtime: &Runtime) -> Result<Vec<Self>> {
        let mut levels = vec![self];
        for index in 0..halvings as usize {
            levels.push(levels[index].halved(runtime)?);
        }
        Ok(levels)
    }
}

fn count((low, high): (i16, i16)) -> usize {
    usize::from(high.abs_diff(low)) + 1
}

fn halved((low, high): (i16, i16)) -> (i16, i16) {
    (low >> 1, (high + 1) >> 1)
}

pub(super) fn shrunken(range: (i16, i16), halvings: u32) -> (i16, i16) {
    (0..halvings).fold(range, |range, _| halved(range))
}

/// The range, without the disparities that match nothing in images of this width.
pub(super) fn reachable((low, high): (i16, i16), width: usize) -> (i16, i16) {
    let furthest = i16::try_from(width - 1).unwrap_or(i16::MAX);
    (low.max(-furthest).min(high), high.min(furthest).max(low))
}

/// The costs in a search over `count` disparities for each cell of `cell`² pixels.
pub(super) fn search_size(shape: [usize; 2], count: usize, cell: usize) -> usize {
    // The solver works on tiles of up to 64×64 cells, so a thin image costs more than its area.
    shape.iter().fold(count, |size, side| size.saturating_mul((side / cell).max(64)))
}

/// How often a pair must be halved for its search to have at most `largest` costs.
pub(super) fn halvings_for(mut shape: [usize; 2], mut range: (i16, i16), cell: usize, largest: usize) -> u32 {
    let mut halvings = 0;
    while search_size(shape, count(range), cell) > largest {
        shape = shape.map(|side| side.div_ceil(2));
        range = halved(range);
        halvings += 1;
    }
    halvings
}
