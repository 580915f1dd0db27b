//! The stereo matching cost of a few disparities for each pixel, computed on demand in the solver's layout.

use fearless_simd::prelude::*;
use ndarray::ArrayView3;

use super::descriptor::{BLIND, Descriptors, distance};
use super::pair::Pair;
use crate::Result;
use crate::grid::{load, shuffle, transpose, unshuffle};
use crate::model::{BandCosts, Candidates, LabelSet};
use crate::runtime::{Buffer, Runtime, dispatch};

/// The cost of a few disparities for each pixel of the left image, from 0 to 19.
#[derive(Clone, Debug)]
pub struct CandidateCosts<'a> {
    pair: &'a Pair<'a>,
    candidates: Candidates<'a>,
}

/// Bytes in the descriptors of a column of two pixels.
const COLUMN: usize = 8;
/// Blind columns on each side of a row, for matches that fall outside it.
const MARGIN: usize = 2;

impl<'a> CandidateCosts<'a> {
    /// Costs of candidates that each 2×2 cell shares, with shape `(cell rows, count, cell columns)`.
    pub fn new(pair: &'a Pair, candidates: ArrayView3<'a, i16>) -> Result<Self> {
        let costs = Self { pair, candidates: Candidates::per_block(candidates) };
        costs.candidates.check(costs.shape())?;
        Ok(costs)
    }

    /// The disparities that the costs are for.
    pub fn labels(&self) -> LabelSet<'a> {
        LabelSet::Candidates(self.candidates.clone())
    }

    /// Works on two rows at a time, so that one 16-byte copy fetches the matches of a whole cell.
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8]) -> Result<()> {
        let (lanes, [height, width, count]) = (S::u8s::LEN, self.shape());
        let (rows, padded) = (top..height.min(top + lanes), width.next_multiple_of(lanes));
        let left = Descriptors::new(&self.pair.left, rows.clone())?;
        let right = Descriptors::new(&self.pair.right, rows.clone())?;
        let mut own = vec![[S::u8s::splat(simd, 0); COLUMN]; padded / lanes];
        let mut others = own.clone();
        let mut columns = vec![BLIND; (padded + 2 * MARGIN) * COLUMN];
        let mut starts = vec![0_u32; padded / 2];
        let mut fetched = Buffer::<u8>::new(padded * COLUMN)?;
        let fetched = fetched.as_mut_slice();
        for y in rows.step_by(2) {
            for (descriptors, out) in [(&left, &mut own), (&right, &mut others)] {
                for row in 0..2 {
                    descriptors.row(
                        simd,
                        (y + row).min(height - 1),
                        #[inline(always)]
                        |x, descriptor| out[x / lanes][4 * row..][..4].copy_from_slice(&descriptor),
                    );
                }
            }
            for (&bytes, out) in
                others.iter().zip(columns[MARGIN * COLUMN..].chunks_exact_mut(COLUMN * lanes))
            {
                for (vector, out) in shuffle(bytes, COLUMN).iter().zip(out.chunks_exact_mut(lanes)) {
                    vector.store_slice(out);
                }
            }
            columns[(MARGIN + width) * COLUMN..][..MARGIN * COLUMN].fill(BLIND);

            for label in 0..count {
                fetch(&columns, width, self.candidates.row(y, label), &mut starts, fetched);
                for (tile, (own, fetched)) in own.iter().zip(fetched.chunks_exact(COLUMN * lanes)).enumerate()
                {
                    let mut other = *own;
                    for (byte, other) in other.iter_mut().enumerate() {
                        *other = load(simd, fetched, byte * lanes);
                    }
                    let other = unshuffle(other);
                    for (row, (own, other)) in own.as_chunks().0.iter().zip(other.as_chunks().0).enumerate() {
                        let at = ((tile * lanes + y - top + row) * count + label) * lanes;
                        distance(simd, own, other).store_slice(&mut band[at..at + lanes]);
                    }
                }
            }
        }
        for tile in band.chunks_exact_mut(count * lanes * lanes) {
            transpose::<S, S::u8s>(simd, tile);
        }
        Ok(())
    }
}

/// Copies the two columns that each cell matches.
#[inline(always)]
fn fetch(columns: &[u8], width: usize, disparities: &[i16], starts: &mut [u32], out: &mut [u8]) {
    for (cell, (start, &disparity)) in starts.iter_mut().zip(disparities).enumerate() {
        let column = 2 * cell as i32 - i32::from(disparity) + MARGIN as i32;
        *start = column.max(0).min((width + MARGIN) as i32) as u32;
    }
    let columns = columns.as_chunks::<COLUMN>().0;
    for (&start, out) in starts.iter().zip(out.as_chunks_mut::<{ 2 * COLUMN }>().0) {
        out.copy_from_slice(columns[start as usize..start as usize + 2].as_flattened());
    }
}

impl BandCosts<u8> for CandidateCosts<'_> {
    fn shape(&self) -> [usize; 3] {
        let [height, width] = self.pair.shape();
        [height, width, self.candidates.count()]
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band))
    }
}
