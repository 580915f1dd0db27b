//! The chance that each vector is within a pixel of the truth, and which vectors are valid.
//!
//! A vector is right if nothing has gone wrong: the frames match there, they have the texture to show it, and no
//! other motion is near. So the chance is a product of logistic regressions, since in one sum of log odds, perfect
//! surroundings would outvote a patch that plainly does not match. Each weighs the logarithms of a few clues, in a
//! cell of pixels and around it.

use fearless_simd::prelude::*;

use super::field::{Field, blur};
use crate::Result;
use crate::grid::{ln, load_or_zero, logistic, store};
use crate::runtime::{Runtime, dispatch};

/// A vector is valid from this confidence on.
pub(super) const VALID: f32 = 0.75;
/// The most confidence in a vector that leads to nothing that could confirm it.
pub(super) const UNSEEN: f32 = 0.5;
/// The σ of what is around a cell, in cells.
const AROUND: f32 = 2.0;
const FACTORS: usize = 3;

/// The log odds that one thing has not gone wrong.
pub(super) struct Factor<const N: usize> {
    /// The weights of a cell's own logarithms,
    pub own: [f32; N],
    /// and of their means around it.
    pub around: [f32; N],
    pub offset: f32,
}

/// The regressions on `N` clues.
pub(super) struct Odds<const N: usize> {
    /// Less than these counts as none. They are added before the logarithms are taken.
    pub floors: [f32; N],
    pub factors: [Factor<N>; FACTORS],
}

impl<const N: usize> Odds<N> {
    /// The chance in each cell of a `grid`. The clues are finite and not negative.
    pub fn chances(&self, clues: [&[f32]; N], grid: [usize; 3], runtime: &Runtime) -> Result<Field> {
        let shape = (grid[0], grid[1], grid[2], 1);
        let mut factors = Vec::with_capacity(FACTORS);
        for _ in 0..FACTORS {
            factors.push([Field::new(shape)?, Field::new(shape)?]);
        }
        let step = Runtime::rows_per_task(N * grid[2]) * grid[2];
        let mut parts: Vec<_> =
            factors.as_flattened_mut().iter_mut().map(|sums| sums.as_mut_slice().chunks_mut(step)).collect();
        let tasks = (0..clues[0].len().div_ceil(step)).map(|task| {
            (task * step, std::array::from_fn(|index| parts[index].next().expect("they have one size")))
        });
        runtime.for_each(tasks, |(start, outs)| {
            dispatch!(runtime.simd(), simd => self.weigh(simd, clues.map(|clue| &clue[start..]), outs));
            Ok(())
        })?;
        for [_, around] in &mut factors {
            *around = blur(around.view(), [AROUND; 3], runtime)?;
        }
        let product = runtime.build_rows((grid[0] * grid[1], grid[2]), |rows, out| {
            let at = rows.start * grid[2];
            let sums =
                std::array::from_fn(|factor| factors[factor].each_ref().map(|sum| &sum.as_slice()[at..]));
            dispatch!(runtime.simd(), simd => multiply(simd, sums, out));
            Ok(())
        })?;
        Ok(product.into_shape(shape))
    }

    /// Writes each factor's sum for the cell itself, and that for the cells around it.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, clues: [&[f32]; N], mut outs: [&mut [f32]; 2 * FACTORS]) {
        let zero = S::f32s::splat(simd, 0.0);
        for at in (0..outs[0].len()).step_by(S::f32s::LEN) {
            let mut logarithms = [zero; N];
            for index in 0..N {
                logarithms[index] =
                    ln::<S>(load_or_zero::<S, S::f32s>(simd, clues[index], at) + self.floors[index]);
            }
            for (factor, [own, around]) in self.factors.iter().zip(outs.as_chunks_mut().0) {
                let mut sums = [zero + factor.offset, zero];
                for (index, &logarithm) in logarithms.iter().enumerate() {
                    sums =
                        [sums[0] + logarithm * factor.own[index], sums[1] + logarithm * factor.around[index]];
                }
                store(sums[0], own, at);
                store(sums[1], around, at);
            }
        }
    }
}

/// Writes the product of the factors' chances, given the two parts of each one's log odds.
#[inline(always)]
fn multiply<S: Simd>(simd: S, factors: [[&[f32]; 2]; FACTORS], out: &mut [f32]) {
    for x in (0..out.len()).step_by(S::f32s::LEN) {
        let mut product = S::f32s::splat(simd, 1.0);
        for [own, around] in factors {
            product *= logistic::<S>(
                load_or_zero::<S, S::f32s>(simd, own, x) + load_or_zero::<S, S::f32s>(simd, around, x),
            );
        }
        store(product, out, x);
    }
}
