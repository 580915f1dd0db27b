//! One iteration on any grid: the sweep along the lines of each direction in turn.
//!
//! In C order a direction is a stride, and every stride-th pixel forms a line, cut by weights of 0 wherever it
//! wraps around the grid. Neighbouring lines are neighbouring pixels, so they fill a vector's lanes.

use ndarray::{ArrayViewMut3, Axis};

use super::sweep::{Lines, Onto, sweep};
use crate::Result;
use crate::grid::{Cost, Direction};
use crate::model::{ABSENT, Rescaled, Scratch};
use crate::runtime::{Buffer, Buffer2, Runtime, require_memory};
use crate::solve::message::Plan;

pub(super) struct Solver<'a> {
    model: &'a Rescaled<'a>,
    runtime: &'a Runtime<'a>,
    plan: Plan<f32>,
    /// `[pixel][label]`, padded to whole lines. In `f64`, because messages are added and taken away again.
    beliefs: Buffer2<f64>,
    families: Vec<Family>,
}

/// The lines of one direction.
struct Family {
    lines: usize,
    length: usize,
    /// Whether the lines are rows, which follow each other in memory. All others are interleaved.
    are_rows: bool,
    /// `[bundle][pixel and one more][line]`: the weight of the edge before each pixel.
    edges: Buffer2<f32>,
    /// `[bundle][pixel][label][line]`: the sum of the messages from both sides.
    messages: Buffer2<f32>,
}

impl<'a> Solver<'a> {
    pub fn new(model: &'a Rescaled<'a>, runtime: &'a Runtime<'a>) -> Result<Self> {
        let (grid, count, lanes) =
            (model.model.grid(), model.model.label_count(), f32::lanes(runtime.simd()));
        let mut directions = grid.directions();
        // The last axis first, as in an image.
        let axes = directions.iter().filter(|direction| direction.index < grid.shape().len()).count();
        directions[..axes].reverse();
        require_memory(grid.pixels().saturating_mul(count * (8 + 4 * directions.len())))?;

        let padding = directions.iter().map(|direction| direction.stride).max().unwrap_or(0);
        let mut beliefs = runtime.zeros((grid.pixels() + padding, count))?;
        let batch = 64 * lanes;
        runtime.for_each(
            beliefs.as_mut_slice().chunks_mut(batch * count).enumerate(),
            |(index, beliefs)| {
                let pixels: Vec<_> = (index * batch..)
                    .take(batch)
                    .map(|pixel| if pixel < grid.pixels() { pixel } else { ABSENT })
                    .collect();
                let mut costs = vec![0.0; batch * count];
                model.fill(&pixels, &mut costs, &mut Scratch::default(), runtime)?;
                for (pixel, beliefs) in beliefs.chunks_exact_mut(count).enumerate() {
                    let costs = costs[pixel / lanes * lanes * count + pixel % lanes..].iter().step_by(lanes);
                    beliefs.iter_mut().zip(costs).for_each(|(belief, &cost)| *belief = cost.into());
                }
                Ok(())
            },
        )?;
        let families = directions
            .into_iter()
            .map(|direction| Family::new(model, direction, runtime))
            .collect::<Result<_>>()?;
        Ok(Self {
            model,
            runtime,
            plan: Plan::new(&model.scaling.pairwise, &model.model.labels, count)?,
            beliefs,
            families,
        })
    }

    pub fn iterate(&mut self) -> Result<Vec<i32>> {
        let (count, lanes) = (self.model.model.label_count(), f32::lanes(self.runtime.simd()));
        for Family { lines, length, are_rows, edges, messages } in &mut self.families {
            let shape = if *are_rows { (*lines, *length, count) } else { (*length, *lines, count) };
            let mut beliefs =
                ArrayViewMut3::from_shape(shape, self.beliefs.as_mut_slice()).expect("padded to whole lines");
            if *are_rows {
                beliefs.swap_axes(0, 1);
            }
            let (edges, mut messages) = (edges.view(), messages.view_mut());
            let tasks = beliefs
                .axis_chunks_iter_mut(Axis(1), lanes)
                .zip(messages.outer_iter_mut())
                .zip(edges.outer_iter());
            self.runtime.for_each(tasks, |((beliefs, messages), edges)| {
                let lines = Lines {
                    length: *length,
                    count,
                    edges: edges.to_slice().expect("a row"),
                    weighted: true,
                    candidates: &[],
                    planes: 0,
                };
                sweep_bundle(
                    (&self.plan, &lines),
                    beliefs,
                    messages.into_slice().expect("a row"),
                    self.runtime,
                )
            })?;
        }
        let mut labels = vec![0; self.model.model.grid().pixels()];
        self.runtime.for_each(
            labels.chunks_mut(4096).zip(self.beliefs.as_slice().chunks(4096 * count)),
            |(labels, beliefs)| {
                for (label, beliefs) in labels.iter_mut().zip(beliefs.chunks_exact(count)) {
                    let lower = |best: (i32, f64), (label, &belief): (i32, &f64)| {
                        if belief < best.1 { (label, belief) } else { best }
                    };
                    *label = (0..).zip(beliefs).fold((0, f64::INFINITY), lower).0;
                }
                Ok(())
            },
        )?;
        Ok(labels)
    }
}

/// Replaces a bundle's messages in its beliefs, which are `(pixel along the line, line, label)`.
fn sweep_bundle(
    problem: (&Plan<f32>, &Lines<f32>),
    mut beliefs: ArrayViewMut3<f64>,
    messages: &mut [f32],
    runtime: &Runtime,
) -> Result<()> {
    let (count, lanes) = (beliefs.dim().2, f32::lanes(runtime.simd()));
    let mut costs = Buffer::zeroed(messages.len())?;
    let tiles =
        costs.as_mut_slice().chunks_exact_mut(count * lanes).zip(messages.chunks_exact_mut(count * lanes));
    for (mut pixels, (costs, old)) in beliefs.outer_iter_mut().zip(tiles) {
        for (line, pixel) in pixels.outer_iter_mut().enumerate() {
            let labels = costs.chunks_exact_mut(lanes).zip(old.chunks_exact(lanes));
            for (belief, (costs, old)) in
                pixel.into_slice().expect("labels are contiguous").iter_mut().zip(labels)
            {
                *belief -= f64::from(old[line]);
                costs[line] = *belief as f32;
            }
        }
        old.fill(0.0);
    }
    let mut tiles: Vec<_> = costs.as_mut_slice().chunks_exact_mut(lanes * count * lanes).collect();
    sweep(problem, &mut tiles, (messages, Onto::Sums), &mut |_, _, _| {}, runtime)?;
    for (mut pixels, new) in beliefs.outer_iter_mut().zip(messages.chunks_exact(count * lanes)) {
        for (line, pixel) in pixels.outer_iter_mut().enumerate() {
            let labels =
                pixel.into_slice().expect("labels are contiguous").iter_mut().zip(new.chunks_exact(lanes));
            labels.for_each(|(belief, new)| *belief += f64::from(new[line]));
        }
    }
    Ok(())
}

impl Family {
    fn new(model: &Rescaled, direction: Direction, runtime: &Runtime) -> Result<Self> {
        let (grid, lanes) = (model.model.grid(), f32::lanes(runtime.simd()));
        let are_rows = direction.offset == [0, 0, 1];
        let lines = if are_rows { grid.rows() } else { direction.stride };
        let (length, bundles) = (grid.pixels().div_ceil(lines), lines.div_ceil(lanes));
        let weights = model.weights(direction, runtime)?;
        let (weights, [across, along]) =
            (weights.as_slice(), if are_rows { [length, 1] } else { [1, lines] });
        let edges = runtime.build_rows((bundles, (length + 1) * lanes), |bundles, out| {
            out.fill(0.0);
            for (bundle, out) in bundles.zip(out.chunks_exact_mut((length + 1) * lanes)) {
                for (step, out) in out[lanes..].chunks_exact_mut(lanes).enumerate() {
                    for (line, out) in (bundle * lanes..lines).zip(out) {
                        *out = weights.get(line * across + step * along).copied().unwrap_or(0.0);
                    }
                }
            }
            Ok(())
        })?;
        let messages =
            runtime.zeros((bundles, length.next_multiple_of(lanes) * model.model.label_count() * lanes))?;
        Ok(Self { lines, length, are_rows, edges, messages })
    }
}
