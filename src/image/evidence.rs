//! Two-label costs from a map of evidence, in the sweep's layout.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use crate::Result;
use crate::grid::{Rows, fill_tiles, load_or_zero};
use crate::model::BandCosts;
use crate::runtime::{Runtime, dispatch};

/// Label 1 costs how far a pixel's evidence falls short of a threshold, and label 0 how far it exceeds it.
#[derive(Clone, Debug)]
pub struct EvidenceCosts<'a> {
    evidence: Rows<'a, u8>,
    shape: [usize; 3],
    threshold: u8,
    most: u8,
}

impl<'a> EvidenceCosts<'a> {
    /// No cost exceeds `most`, so that no single pixel outvotes its neighbours.
    pub fn new(evidence: ArrayView2<'a, u8>, threshold: u8, most: u8) -> Self {
        Self {
            shape: [evidence.nrows(), evidence.ncols(), 2],
            evidence: Rows::new(evidence),
            threshold,
            most,
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, top: usize, band: &mut [u8]) {
        let threshold = S::u8s::splat(simd, self.threshold);
        fill_tiles(
            simd,
            band,
            2,
            #[inline(always)]
            |y, left, label| {
                let evidence: S::u8s = load_or_zero(simd, self.evidence.onwards(top + y), left);
                if label == 0 {
                    evidence.saturating_sub(threshold)
                } else {
                    threshold.saturating_sub(evidence)
                }
                .min(self.most)
            },
        );
    }
}

impl BandCosts<u8> for EvidenceCosts<'_> {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn fill_band(&self, top: usize, band: &mut [u8], runtime: &Runtime) -> Result<()> {
        dispatch!(runtime.simd(), simd => self.fill(simd, top, band));
        Ok(())
    }
}
