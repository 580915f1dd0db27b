//! k-means.

use ndarray::{Array2, ArrayView2, Axis};

use super::{Linear, means};
use crate::error::{Result, ensure, ensure_not_empty};
use crate::grid::flat;
use crate::runtime::{Runtime, dispatch};

/// How [`kmeans`] picks each first centre after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The point that is farthest from those so far.
    Farthest,
    /// As k-means++ does, with odds of that distance squared, but from an even sequence instead of random numbers.
    Spread,
}

/// Up to `count` centres of the `points`, after at most `iterations` of Lloyd's steps. None is without points.
pub fn kmeans(
    points: ArrayView2<f32>,
    count: usize,
    start: Start,
    iterations: usize,
    runtime: &Runtime,
) -> Result<Array2<f32>> {
    ensure_not_empty("points", points.shape())?;
    ensure!(count > 0, "count", "is 0; expected 1 or more");
    ensure!(points.iter().all(|value| value.is_finite()), "points", "has NaN or infinite values");
    lloyd(points, points.select(Axis(0), &pick(points, count, start, runtime)?), iterations, runtime)
}

/// The `centres` after at most `iterations` of Lloyd's steps. Those that are left without points are dropped.
pub fn lloyd(
    points: ArrayView2<f32>,
    mut centres: Array2<f32>,
    iterations: usize,
    runtime: &Runtime,
) -> Result<Array2<f32>> {
    for _ in 0..iterations {
        let labels = Linear::around(centres.view())?.cheapest(points, runtime)?;
        let (sizes, moved) = means(points, labels.view(), centres.nrows(), runtime)?;
        let kept: Vec<usize> = (0..sizes.len()).filter(|&centre| sizes[centre] > 0.0).collect();
        let moved = moved.select(Axis(0), &kept).mapv(|value| value as f32);
        if std::mem::replace(&mut centres, moved) == centres {
            break;
        }
    }
    Ok(centres)
}

fn pick(points: ArrayView2<f32>, count: usize, start: Start, runtime: &Runtime) -> Result<Vec<usize>> {
    let (planes, size) = (flat(points.t()), points.nrows());
    let (mut picks, mut nearest, mut squares) = (vec![size / 2], vec![f32::INFINITY; size], vec![0.0; size]);
    // The farthest points are the purest of their clusters, and the first should be one too.
    let mut is_provisional = start == Start::Farthest;
    while picks.len() < count {
        runtime.checkpoint()?;
        dispatch!(runtime.simd(), _ => {
            for plane in planes.chunks_exact(size) {
                let centre = plane[picks[picks.len() - 1]];
                squares.iter_mut().zip(plane).for_each(|(square, value)| *square += (value - centre) * (value - centre));
            }
            for (nearest, square) in nearest.iter_mut().zip(&mut squares) {
                (*nearest, *square) = (if *square < *nearest { *square } else { *nearest }, 0.0);
            }
        });
        let next = match start {
            Start::Farthest => {
                // Squares are in the order of their bits, whose maximum vectorises.
                let most = dispatch!(runtime.simd(), _ => nearest.iter().fold(0, |most, square| square.to_bits().max(most)));
                nearest.iter().rposition(|square| square.to_bits() == most)
            }
            Start::Spread => {
                const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
                let total: f64 = nearest.iter().map(|&square| f64::from(square)).sum();
                let mut left = total * (picks.len() as f64 * GOLDEN_RATIO).fract();
                nearest.iter().position(|&square| {
                    left -= f64::from(square);
                    left < 0.0
                })
            }
        };
        let Some(next) = next.filter(|&point| nearest[point] > 0.0) else { break };
        if std::mem::take(&mut is_provisional) {
            picks.clear();
            nearest.fill(f32::INFINITY);
        }
        picks.push(next);
    }
    Ok(picks)
}
