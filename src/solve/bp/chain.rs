//! The exact minimum of a single row or column.
//!
//! Beliefs are exact on a line, but where several labellings tie, pixels that choose alone can mix them. So
//! the messages run forwards only, and each pixel then chooses given its successor's label.

use fearless_simd::prelude::*;

use super::Problem;
use crate::Result;
use crate::grid::Arithmetic;
use crate::model::{Rescaled, Unary};
use crate::runtime::{Buffer, Buffer2, Runtime};
use crate::solve::message::{Link, Plan, Relay, with_relay};

pub(super) fn solve<U: Unary>(
    model: &Rescaled<U>,
    problem: &Problem<f32>,
    runtime: &Runtime,
) -> Result<Buffer2<i16>> {
    let [height, width, count] = problem.costs.shape();
    let (mut costs, mut scratch) = (Buffer::<f32>::new(height * width * count)?, Vec::new());
    for (y, row) in costs.as_mut_slice().chunks_exact_mut(width * count).enumerate() {
        model.row(y, &mut scratch, row);
    }
    let weights = if height == 1 { model.weights.right.as_slice() } else { model.weights.down.as_slice() };
    let label = |pixel: usize, index| problem.labels.label(pixel / width, pixel % width, index);
    add_messages(costs.as_mut_slice(), weights, &label, problem, runtime)?;

    let mut labels = Buffer2::new((height, width))?;
    let mut successor = None;
    for (pixel, costs) in costs.as_slice().chunks_exact(count).enumerate().rev() {
        let total = |index: usize| {
            let pair = |next| f64::from(weights[pixel]) * problem.pairwise.cost(label(pixel, index), next);
            (f64::from(costs[index]) + successor.map_or(0.0, pair), label(pixel, index))
        };
        let (_, best) = (0..count).map(total).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are labels");
        labels.as_mut_slice()[pixel] = best as i16;
        successor = Some(best);
    }
    Ok(labels)
}

/// Adds to each pixel's costs the message from its predecessor.
fn add_messages(
    costs: &mut [f32],
    weights: &[f32],
    label: &dyn Fn(usize, usize) -> i32,
    problem: &Problem<f32>,
    runtime: &Runtime,
) -> Result<()> {
    // There is one line, so wider vectors would gain nothing.
    type Scalar = fearless_simd::Fallback;
    type Vector = <f32 as Arithmetic>::Vector<Scalar>;
    let (simd, count) = (Scalar::new(), problem.costs.shape()[2]);
    let plan = Plan::<f32>::new(problem.pairwise, problem.labels, count)?;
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
