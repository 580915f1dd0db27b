//! The last hundredths of a pixel, for measuring.
//!
//! Total variation flattens smooth flow into steps, and Catmull-Rom interpolation pulls it towards certain
//! fractions. Least squares on splines has neither bias. It runs in a narrow window for turbulence and a wide one
//! for strain, and the wide fit wins wherever the narrow one explains little more.

use ndarray::Axis;

use super::coarse_to_fine::Frames;
use super::cubic::Cubic;
use super::field::{Field, blur, build, cells, enlarge, grid_of};
use super::least_squares::{Cells, Equations};
use super::tuning::POLISH;
use crate::Result;
use crate::image::shrink;
use crate::runtime::{Buffer3, Runtime};

const CELLS: Cells = Cells { size: [1, 2, 2], sides: [1.0; 3] };

pub(super) fn polish(
    [first, second]: &Frames,
    flow: &mut Buffer3<f32>,
    gain: f32,
    runtime: &Runtime,
) -> Result<()> {
    let ((height, width), pixels) = (first.view().dim(), flow.view().insert_axis(Axis(0)));
    let moved = Cubic::spline(second.as_slice(), [height, width], runtime)?.warp(pixels, [1; 3], runtime)?;
    let frames = [first.view(), moved.view()].map(|frame| frame.insert_axis(Axis(0)));
    let equations =
        Equations::<2, 6>::new(frames, gain, shrink(pixels, CELLS.size, runtime)?, CELLS, runtime)?;
    drop(moved);
    let (start, grid) = (&equations.start, grid_of(&equations.start.view()));
    let narrow = equations.solve(start, &equations.weights(start, runtime)?, &POLISH.narrow, runtime)?;
    let weights = equations.weights(&narrow, runtime)?;
    let wide = equations.solve(&narrow, &weights, &POLISH.wide, runtime)?;

    let squares = [equations.squares(&narrow, runtime)?, equations.squares(&wide, runtime)?];
    let ([of_narrow, of_wide], weights) = (squares.each_ref().map(Field::as_slice), weights.as_slice());
    let losses = build(grid, runtime, |cell| [weights[cell] * (of_wide[cell] - of_narrow[cell])])?;
    let losses = blur(losses.view(), [POLISH.wide.window; 3], runtime)?;
    let (losses, [start, narrow, wide]) = (losses.as_slice(), [start, &narrow, &wide].map(cells::<2>));
    // From 1 to 0, as the square of a ratio passes 1.
    let fading = |square: f32| 1.0 / (1.0 + square * square);
    let changes = build(grid, runtime, |cell| {
        let loss = losses[cell].max(0.0) / POLISH.tolerated_loss;
        let [u, v] = [0, 1].map(|a| {
            narrow[cell][a] + fading(loss * loss) * (wide[cell][a] - narrow[cell][a]) - start[cell][a]
        });
        [u, v].map(|change| change * fading((u * u + v * v) / (POLISH.longest * POLISH.longest)))
    })?;
    let changes = enlarge(changes.view(), (CELLS.size, [1, height, width]), [1.0; 2], runtime)?;
    flow.as_mut_slice().iter_mut().zip(changes.as_slice()).for_each(|(step, change)| *step += change);
    Ok(())
}
