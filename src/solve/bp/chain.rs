//! The exact minimum of a single row or column.
//!
//! Beliefs are exact on a line, but where several labellings tie, pixels that choose alone can mix them. So
//! the messages run forwards only, and each pixel then chooses given its successor's label.

use fearless_simd::prelude::*;

use crate::Result;
use crate::grid::{Arithmetic, Cost};
use crate::model::{ABSENT, Rescaled, Scratch};
use crate::runtime::{Buffer, Runtime};
use crate::solve::message::{Link, Plan, Relay, with_relay};

pub(super) fn solve(model: &Rescaled, runtime: &Runtime) -> Result<Vec<i32>> {
    let (grid, count, lanes) = (model.model.grid(), model.model.label_count(), f32::lanes(runtime.simd()));
    let mut costs = Buffer::<f32>::new(grid.pixels() * count)?;
    let (mut vectors, mut scratch) = (vec![0.0; lanes * count], Scratch::default());
    for (index, costs) in costs.as_mut_slice().chunks_mut(lanes * count).enumerate() {
        let pixels: Vec<_> = (index * lanes..)
            .take(lanes)
            .map(|pixel| if pixel < grid.pixels() { pixel } else { ABSENT })
            .collect();
        model.fill(&pixels, &mut vectors, &mut scratch, runtime)?;
        costs.iter_mut().enumerate().for_each(|(at, cost)| *cost = vectors[at % count * lanes + at / count]);
    }
    let weights =
        grid.directions().first().map(|&direction| model.weights(direction, runtime)).transpose()?;
    let weights = weights.as_ref().map_or(&[][..], |weights| weights.as_slice());
    let label =
        |pixel: usize, index| model.model.labels.label(pixel / grid.width(), pixel % grid.width(), index);
    add_messages(costs.as_mut_slice(), weights, &label, model, runtime)?;

    let mut labels = vec![0; grid.pixels()];
    for (pixel, costs) in costs.as_slice().chunks_exact(count).enumerate().rev() {
        let total = |index: usize| {
            let pair =
                |&next| f64::from(weights[pixel]) * model.scaling.pairwise.cost(label(pixel, index), next);
            (f64::from(costs[index]) + labels.get(pixel + 1).map_or(0.0, pair), label(pixel, index))
        };
        labels[pixel] = (0..count).map(total).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are labels").1;
    }
    Ok(labels)
}

/// Adds to each pixel's costs the message from its predecessor.
fn add_messages(
    costs: &mut [f32],
    weights: &[f32],
    label: &dyn Fn(usize, usize) -> i32,
    model: &Rescaled,
    runtime: &Runtime,
) -> Result<()> {
    // There is one line, so wider vectors would gain nothing.
    type Scalar = fearless_simd::Fallback;
    type Vector = <f32 as Arithmetic>::Vector<Scalar>;
    let (simd, count) = (Scalar::new(), model.model.label_count());
    let plan = Plan::<f32>::new(&model.scaling.pairwise, &model.model.labels, count)?;
    let weight = |edge: usize| Vector::splat(simd, weights.get(edge).copied().unwrap_or(0.0));
    let [mut sender, mut receiver] = [(); 2].map(|()| vec![0.0; count * Vector::LEN]);
    with_relay!(simd, plan, count, relay => {
        for (pixel, costs) in costs.chunks_exact_mut(count).enumerate() {
            if pixel % 16 == 0 {
                runtime.checkpoint()?;
            }
            std::mem::swap(&mut sender, &mut receiver);
            for (index, lanes) in receiver.chunks_exact_mut(Vector::LEN).enumerate() {
                lanes.fill(label(pixel, index) as f32);
            }
            let weights = [weight(pixel.wrapping_sub(1)), weight(pixel)];
            let labels = [&sender[..], &receiver[..]];
            let link = Link { cap: weights[0] * plan.cap, weights: Some(weights), labels, backwards: false };
            Relay::<Scalar, f32>::step(relay, link, |index, message| {
                costs[index] += message[0];
                Vector::splat(simd, costs[index])
            });
        }
        Ok(())
    })
}
