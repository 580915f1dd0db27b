//! Deformable registration of volumes: least squares on cells of voxels, from coarse to fine.

use ndarray::{ArrayView3, ArrayView4, Axis};

use super::Calibration;
use super::cubic::Cubic;
use super::field::{Cellular, build, enlarge, grid_of, pick};
use super::least_squares::{Cells, Equations};
use super::pyramid::halve;
use super::translation::best_translation;
use super::tuning::{Effort, REGISTRATION};
use crate::Result;
use crate::image::GAUSSIAN;
use crate::runtime::{Buffer3, Runtime};

/// Two grey volumes, with NaN where masked.
pub(super) type Frames = [Buffer3<f32>; 2];

/// The levels of a pyramid whose voxels get closer to cubes as they grow.
pub(super) struct Plan {
    /// Each level's voxel, in those of the finest. The last only serves as the cells of the one before it.
    pub voxels: Vec<[usize; 3]>,
    spacing: [f64; 3],
}

/// What a level hands to the next.
pub(super) struct State {
    /// `(u, v, w)` in voxels of full size.
    pub flow: Cellular,
    /// The factor that gives the second volume the first's contrast. The coarsest level finds it.
    pub gain: Option<f64>,
}

impl Plan {
    pub fn new(shape: [usize; 3], spacing: [f64; 3]) -> Self {
        let (mut voxels, mut voxel) = (vec![[1; 3]], [1; 3]);
        loop {
            let is_long =
                [0, 1, 2].map(|axis| shape[axis].div_ceil(voxel[axis]) >= REGISTRATION.shortest_side);
            let sides = [0, 1, 2].map(|axis| spacing[axis] * voxel[axis] as f64);
            let finest = (0..3).filter(|&axis| is_long[axis]).map(|axis| sides[axis]).reduce(f64::min);
            let halves = |axis: usize| {
                finest.is_none_or(|finest| is_long[axis] && sides[axis] <= REGISTRATION.anisotropy * finest)
            };
            voxel = [0, 1, 2].map(|axis| voxel[axis] << usize::from(halves(axis)));
            voxels.push(voxel);
            if finest.is_none() {
                return Self { voxels, spacing };
            }
        }
    }

    /// The levels that are registered.
    pub fn levels(&self) -> usize {
        self.voxels.len() - 1
    }

    /// The level whose voxels are the cells of this one.
    pub fn level_of_cells(&self, level: usize) -> usize {
        (level + 1).max(REGISTRATION.finest_cells).min(self.levels())
    }

    fn cells(&self, level: usize) -> Cells {
        let coarse = self.level_of_cells(level);
        let sides = [0, 1, 2].map(|axis| self.spacing[axis] * self.voxels[coarse][axis] as f64);
        let halved = (0..3).filter(|&axis| self.voxels[coarse][axis] > self.voxels[coarse - 1][axis]);
        let unit = halved.map(|axis| sides[axis]).fold(f64::MAX, f64::min);
        let sides = sides.map(|side| (side / unit).clamp(1e-3, 1e3) as f32);
        Cells { size: ratio(self.voxels[coarse], self.voxels[level]), sides }
    }

    /// The level after this one.
    pub fn halve(
        &self,
        volume: ArrayView3<f32>,
        level: usize,
        is_masked: bool,
        runtime: &Runtime,
    ) -> Result<Buffer3<f32>> {
        let axes = ratio(self.voxels[level + 1], self.voxels[level]).map(|ratio| ratio > 1);
        halve(volume, (&GAUSSIAN, axes), is_masked, runtime)
    }

    /// The `levels`, of which the `frames` are the first.
    pub fn pyramid(
        &self,
        frames: Frames,
        levels: std::ops::Range<usize>,
        is_masked: bool,
        runtime: &Runtime,
    ) -> Result<Vec<Frames>> {
        let mut pyramid = vec![frames];
        for (place, level) in (levels.start..levels.end - 1).enumerate() {
            let [first, second] =
                pyramid[place].each_ref().map(|frame| self.halve(frame.view(), level, is_masked, runtime));
            pyramid.push([first?, second?]);
        }
        Ok(pyramid)
    }

    /// The state before the coarsest level, from a flow at full size that may have NaN.
    pub fn start_from(&self, init: ArrayView4<f32>, runtime: &Runtime) -> Result<State> {
        let cell = self.voxels[self.levels()];
        Ok(State { flow: Cellular { values: pick(init, cell, [1.0; 3], runtime)?, cell }, gain: None })
    }

    /// The state before the coarsest level of a pyramid that goes up to it: one shift of the whole volume.
    ///
    /// Least squares see a voxel or two far. The coarsest level has too few voxels to search, so the next does.
    pub fn start_shifted(&self, pyramid: &[Frames], runtime: &Runtime) -> Result<State> {
        let (back, cell) = (pyramid.len().min(2), self.voxels[self.levels()]);
        let (frames, voxel) =
            (pyramid[pyramid.len() - back].each_ref().map(Buffer3::view), self.voxels[self.levels() - back]);
        let (shift, cells) = (best_translation(frames, runtime)?, ratio(cell, voxel));
        let grid = [0, 1, 2].map(|axis| frames[0].shape()[axis].div_ceil(cells[axis]));
        let values = build(grid, runtime, |_| [2, 1, 0].map(|axis| shift[axis] as f32 * voxel[axis] as f32))?;
        Ok(State { flow: Cellular { values, cell }, gain: None })
    }

    /// Carries `state` down a [`pyramid`](Self::pyramid) whose first level is `finest`, and gives its cells' chances.
    pub fn descend(
        &self,
        (pyramid, finest): (&[Frames], usize),
        state: &mut State,
        (effort, calibration): (&Effort, &Calibration),
        runtime: &Runtime,
    ) -> Result<Cellular> {
        let (mut progress, mut last) = (runtime.progress(pyramid.len()), None);
        for (place, [first, second]) in pyramid.iter().enumerate().rev() {
            let (level, shape): (_, [usize; 3]) = (finest + place, first.view().dim().into());
            let warps = effort.volume_warps[level.min(effort.volume_warps.len() - 1)];
            if warps > 0 || last.is_none() {
                let (cells, cell) = (self.cells(level), self.voxels[self.level_of_cells(level)]);
                let grid = [0, 1, 2].map(|axis| shape[axis].div_ceil(cells.size[axis]));
                let [w, v, u] = self.voxels[level].map(|voxel| voxel as f32);
                let (before, gains) = (state.flow.values.view(), [1.0 / u, 1.0 / v, 1.0 / w]);
                let mut flow = enlarge(before, (ratio(state.flow.cell, cell), grid), gains, runtime)?;
                let second = Cubic::spline(second.as_slice(), shape, runtime)?;
                for _ in 0..warps.max(1) {
                    let moved = second.warp(flow.view(), cells.size, runtime)?.into_shape(shape);
                    let pairs =
                        first.as_slice().iter().zip(moved.as_slice()).map(|(&own, &other)| [own, other]);
                    let gain = *state.gain.get_or_insert_with(|| calibration.gain(pairs.collect()));
                    let equations = Equations::<3, 10>::new(
                        [first.view(), moved.view()],
                        gain as f32,
                        flow,
                        cells,
                        runtime,
                    )?;
                    let weights = equations.weights(&equations.start, runtime)?;
                    flow = equations.solve(&equations.start, &weights, &REGISTRATION.fit, runtime)?;
                    last = Some((equations, runtime.copy(flow.view())?));
                }
                state.flow =
                    Cellular { values: enlarge(flow.view(), ([1; 3], grid), [u, v, w], runtime)?, cell };
            }
            progress.advance()?;
        }
        let (equations, flow) = last.expect("the first level warps");
        let clues = equations.clues(&flow, runtime)?;
        let clues = clues.view().permuted_axes([3, 0, 1, 2]).as_standard_layout().into_owned();
        let planes =
            std::array::from_fn(|clue| clues.index_axis(Axis(0), clue).to_slice().expect("it is contiguous"));
        let values = effort.volume_odds.chances(planes, grid_of(&flow.view()), runtime)?;
        Ok(Cellular { values, cell: state.flow.cell })
    }
}

fn ratio(coarse: [usize; 3], fine: [usize; 3]) -> [usize; 3] {
    [0, 1, 2].map(|axis| coarse[axis] / fine[axis])
}
