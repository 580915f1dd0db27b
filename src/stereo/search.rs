//! The search over every disparity, on 2×2 cells, and what of it can be believed.

use ndarray::Zip;

use super::UNKNOWN;
use super::cell_costs::CellCosts;
use super::level::Level;
use super::occlusion::{fill_from_background, uniqueness_check};
use super::priors::{Expectation, Guided};
use super::stencils::despeckle;
use crate::Result;
use crate::runtime::{Buffer2, Runtime, dispatch};
use crate::solve::bp::{Beliefs, sweep_with_margins};

/// What the search found for each cell.
pub(super) struct Search {
    /// The disparity of lowest belief,
    pub labels: Buffer2<i16>,
    /// that belief,
    pub lowest: Buffer2<u8>,
    /// and how much higher it is for the best disparity that is over two away.
    pub margin: Buffer2<u8>,
    /// The labels, but `UNKNOWN` where they are occluded or not believable.
    pub cells: Buffer2<i16>,
    /// Those with a clear margin, and the background's where occluded. The rest are `UNKNOWN`, and get planes.
    pub settled: Buffer2<i16>,
}

impl Search {
    pub fn new(level: &Level, expectations: &[Expectation], runtime: &Runtime) -> Result<Self> {
        let (pair, tuning) = (level.pair()?, &level.tuning.fast);
        let costs = CellCosts::new(&pair, level.range.0, level.count());
        let caps = level.caps(level.left.halved(runtime)?, tuning.cells, runtime)?;
        let guided = Guided { costs: &costs, first: level.range.0, expectations };
        let (Beliefs { labels, lowest }, margin) = sweep_with_margins(
            &guided,
            &costs.labels(),
            &tuning.cells.pairwise(),
            caps.map(Buffer2::view),
            runtime,
        )?;

        // Neighbours have less to disagree about in a narrow range, so chance matches have lower beliefs there.
        let worst = tuning.worst_belief.min(12 + 3 * level.count()) as u8;
        let unique = uniqueness_check(&pair, (labels.view(), lowest.view()), worst, runtime)?;
        let mut cells = despeckle(unique.view(), tuning.support, runtime)?;
        for expectation in expectations.iter().filter(|expectation| expectation.vouches) {
            Zip::indexed(cells.view_mut()).and(labels.view()).for_each(|site, cell, &label| {
                *cell = if *cell == UNKNOWN && expectation.agrees(site, label) { label } else { *cell };
            });
        }

        let shape @ (_, width) = cells.view().dim();
        let settled = runtime.build_rows(shape, |rows, out: &mut [i16]| {
            let (cells, margins) =
                (&cells.as_slice()[rows.start * width..], &margin.as_slice()[rows.start * width..]);
            dispatch!(runtime.simd(), _ => {
                for ((out, &cell), &margin) in out.iter_mut().zip(cells).zip(margins) {
                    *out = if margin < tuning.clear_margin { UNKNOWN } else { cell };
                }
                for (out, cells) in out.chunks_exact_mut(width).zip(cells.chunks_exact(width)) {
                    fill_from_background(cells, tuning.occluded, out);
                }
            });
            Ok(())
        })?;
        Ok(Self { labels, lowest, margin, cells, settled })
    }
}
