//! Random ferns, or oblivious trees: every pixel is asked the same questions, so pixels can lie in the lanes.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u8x16;
use ndarray::{Array2, ArrayView2, Ix4};

use super::Multiscale;
use super::multiscale::GROUP;
use crate::error::{Result, ensure, ensure_not_empty, ensure_shape};
use crate::grid::{flat, load};
use crate::regions::with_few;
use crate::runtime::{Buffer, Buffer2, Runtime, dispatch};

/// The questions of a fern. Their answers pick one of 16 bytes, which is one shuffle.
pub const DEPTH: usize = 4;
/// The leaves of a fern.
pub const LEAVES: usize = 1 << DEPTH;
/// So many bytes add up in 16 bits.
pub const MAX_FERNS: usize = 256;
/// A leaf holds `ZERO + cost / UNIT`.
pub(super) const ZERO: f32 = 128.0;
pub(super) const UNIT: f32 = 1.0 / 64.0;

/// A sum of ferns, which gives each class's negative log probability, up to a constant for each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct Ferns {
    /// Each fern's questions: whether this feature reaches this threshold.
    pub questions: Vec<[(usize, u8); DEPTH]>,
    /// For each class but the first, each fern's costs.
    pub leaves: Vec<Vec<[u8; LEAVES]>>,
    /// `(256, classes)`: what the ferns add to, for each value of the first feature. A fit leaves it at 0.
    pub base: Array2<f32>,
}

impl Ferns {
    /// `(planes, rows, columns, classes)`.
    pub fn costs(&self, features: &Multiscale, runtime: &Runtime) -> Result<Buffer<f32, Ix4>> {
        self.costs_within(features, features.sides().map(|side| 0..side), runtime)
    }

    /// Those of some planes, rows and columns, for a part of an image whose margin only gives its features.
    pub fn costs_within(
        &self,
        features: &Multiscale,
        part: [Range<usize>; 3],
        runtime: &Runtime,
    ) -> Result<Buffer<f32, Ix4>> {
        let (classes, sides, pitch) = (self.check(features.count())?, features.sides(), features.pitch());
        let is_inside = part.iter().zip(sides).all(|(span, side)| span.start < span.end && span.end <= side);
        ensure!(is_inside, "part", "is {part:?}; expected some of {sides:?}");
        let [planes, height, width] = part.each_ref().map(Range::len);
        let costs = runtime.build_rows((planes * height, width * classes), |rows, out| {
            let (mut scratch, mut lines) = (features.scratch(), vec![0; features.count() * pitch + GROUP]);
            let mut asker = Asker::new(self);
            for (row, out) in rows.zip(out.chunks_exact_mut(width * classes)) {
                runtime.checkpoint()?;
                let row = (part[0].start + row / height) * sides[1] + part[1].start + row % height;
                features.row(row, &mut scratch, &mut lines[..features.count() * pitch], runtime);
                asker.write_costs(&lines[part[2].start..], pitch, out, runtime);
            }
            Ok(())
        })?;
        Ok(costs.into_shape((planes, height, width, classes)))
    }

    /// `(samples, classes)`, given `(samples, features)`.
    pub fn costs_of_samples(&self, samples: ArrayView2<u8>, runtime: &Runtime) -> Result<Buffer2<f32>> {
        ensure_not_empty("samples", samples.shape())?;
        let (classes, mut lines) = (self.check(samples.ncols())?, flat(samples.t()).into_owned());
        lines.resize(lines.len() + GROUP, 0);
        runtime.build_rows((samples.nrows(), classes), |range, out| {
            Asker::new(self).write_costs(&lines[range.start..], samples.nrows(), out, runtime);
            Ok(())
        })
    }

    /// The number of classes, if they fit each other and so many features.
    fn check(&self, features: usize) -> Result<usize> {
        let (count, classes) = (self.questions.len(), self.leaves.len() + 1);
        ensure!(count <= MAX_FERNS, "ferns", "are {count}; the limit is {MAX_FERNS}");
        ensure!(self.leaves.iter().all(|own| own.len() == count), "ferns", "lack leaves for their questions");
        let is_known = self.questions.as_flattened().iter().all(|question| question.0 < features);
        ensure!(is_known, "ferns", "ask for more than the {features} features");
        ensure_shape("base", self.base.shape(), &[256, classes])?;
        Ok(classes)
    }
}

/// The ferns, and room for their answers in a group of pixels.
struct Asker<'a> {
    ferns: &'a Ferns,
    base: Cow<'a, [f32]>,
    picks: Vec<[u8; GROUP]>,
    sums: Vec<[u16; GROUP]>,
}

impl<'a> Asker<'a> {
    fn new(ferns: &'a Ferns) -> Self {
        let (picks, sums) = (vec![[0; GROUP]; ferns.questions.len()], vec![[0; GROUP]; ferns.leaves.len()]);
        Self { ferns, base: flat(ferns.base.view()), picks, sums }
    }

    /// The features' `lines` lie `pitch` apart, and go on for whole groups.
    fn write_costs(&mut self, lines: &[u8], pitch: usize, out: &mut [f32], runtime: &Runtime) {
        let Self { ferns, base, picks, sums } = self;
        let classes = sums.len() + 1;
        dispatch!(runtime.simd(), simd => for (left, out) in (0..).step_by(GROUP).zip(out.chunks_mut(GROUP * classes)) {
            for (questions, picks) in ferns.questions.iter().zip(&mut *picks) {
                ask(simd, questions, &lines[left..], pitch, picks);
            }
            for (leaves, sums) in ferns.leaves.iter().zip(&mut *sums) {
                add_up(simd, leaves, picks, sums);
            }
            with_few!(classes, classes => interleave(&sums[..classes - 1], picks.len(), (base, &lines[left..]), out));
        });
    }
}

/// Writes the leaf of each pixel in a group. The features' lines lie `pitch` apart.
#[inline(always)]
pub(super) fn ask<S: Simd>(
    simd: S,
    questions: &[(usize, u8); DEPTH],
    lines: &[u8],
    pitch: usize,
    out: &mut [u8; GROUP],
) {
    let zero = S::u8s::splat(simd, 0);
    let mut picks = [zero; GROUP / 16];
    let picks = &mut picks[..GROUP / S::u8s::LEN];
    for &(feature, threshold) in questions {
        let (line, threshold) = (&lines[feature * pitch..][..GROUP], S::u8s::splat(simd, threshold));
        for (part, pick) in picks.iter_mut().enumerate() {
            let reaches = load::<S, S::u8s>(simd, line, part * S::u8s::LEN).simd_ge(threshold);
            // A set mask is -1.
            *pick = *pick + *pick - reaches.select(S::u8s::splat(simd, u8::MAX), zero);
        }
    }
    picks.iter().zip(out.chunks_exact_mut(S::u8s::LEN)).for_each(|(pick, out)| pick.store_slice(out));
}

/// Writes each pixel's sum of the leaves that it picked.
#[inline(always)]
fn add_up<S: Simd>(simd: S, leaves: &[[u8; LEAVES]], picks: &[[u8; GROUP]], out: &mut [u16; GROUP]) {
    let lanes = S::u8s::LEN;
    // Bytes are added in pairs, and the odd ones also alone. That is cheaper than widening them.
    let mut sums = [[S::u16s::splat(simd, 0); 2]; GROUP / 16];
    let sums = &mut sums[..GROUP / lanes];
    for (leaves, picks) in leaves.iter().zip(picks) {
        let table = S::u8s::block_splat(u8x16::from_slice(simd, leaves));
        for (part, [both, odd]) in sums.iter_mut().enumerate() {
            let pairs: S::u16s =
                table.swizzle_dyn_within_blocks(load::<S, S::u8s>(simd, picks, part * lanes)).bitcast();
            (*both, *odd) = (*both + pairs, *odd + (pairs >> 8));
        }
    }
    for (&mut [both, odd], out) in sums.iter_mut().zip(out.chunks_exact_mut(lanes)) {
        let (low, high) = (both - (odd << 8)).interleave(odd);
        low.store_slice(&mut out[..lanes / 2]);
        high.store_slice(&mut out[lanes / 2..]);
    }
}

#[inline(always)]
fn interleave(sums: &[[u16; GROUP]], ferns: usize, (base, values): (&[f32], &[u8]), out: &mut [f32]) {
    let classes = sums.len() + 1;
    for ((pixel, &value), out) in (0..GROUP).zip(values).zip(out.chunks_exact_mut(classes)) {
        let base = &base[usize::from(value) * classes..][..classes];
        out[0] = base[0];
        for ((out, base), sums) in out[1..].iter_mut().zip(&base[1..]).zip(sums) {
            *out = base + (f32::from(sums[pixel]) - ZERO * ferns as f32) * UNIT;
        }
    }
}
