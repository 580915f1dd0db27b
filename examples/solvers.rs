//! Stereo as a model of your own, by four solvers: `cargo run --release --example solvers`.

use labelfield::image::{BlockCost, block_costs};
use labelfield::march::{self, fast_marching};
use labelfield::ndarray::{Array2, Array3, ArrayD, ArrayViewD, arr0};
use labelfield::solve::{Method, Options, Sampling, minimize, sample};
use labelfield::{Model, Pairwise, Result, Runtime};

const SHAPE: (usize, usize) = (96, 128);
const DISPARITIES: usize = 12;

/// A square in front of a wall.
fn true_disparity(y: usize, x: usize) -> usize {
    if (24..72).contains(&y) && (40..88).contains(&x) { 8 } else { 3 }
}

/// Random dots, drawn from a model whose pixels ignore each other.
fn dots(runtime: &Runtime) -> Result<ArrayD<i32>> {
    let flat = Array3::<f32>::zeros((SHAPE.0, SHAPE.1 + DISPARITIES, 16));
    let model = Model::new(flat, Pairwise::Potts { cost: 0.0 }, 1)?;
    sample(&model, Sampling { sweeps: 1, ..Sampling::default() }, runtime)
}

fn share_right(disparity: ArrayViewD<i32>) -> f64 {
    let right = disparity.indexed_iter().filter(|(at, found)| **found == true_disparity(at[0], at[1]) as i32);
    right.count() as f64 / disparity.len() as f64
}

/// The share of the disparities that each method gets right.
fn compare() -> Result<[(&'static str, f64); 4]> {
    let runtime = Runtime::new()?;
    let scene = dots(&runtime)?;
    let right = Array2::from_shape_fn(SHAPE, |(y, x)| scene[[y, x + DISPARITIES]] as f32);
    let left =
        Array2::from_shape_fn(SHAPE, |(y, x)| scene[[y, x + DISPARITIES - true_disparity(y, x)]] as f32);

    let lowest = Array2::zeros(SHAPE);
    let cost = BlockCost { block: 3, outside: 3.0, right_mask: None };
    let costs = block_costs((left.view(), right.view()), (lowest.view(), DISPARITIES), cost, &runtime)?;
    let model = Model::new(costs.view(), Pairwise::Linear { slope: 1.0, cap: Some(3.0) }, 1)?;

    let bp = minimize(&model, Method::Bp, Options::default(), &runtime)?;
    let icm = minimize(&model, Method::Multiscale { levels: 4, changes: 0 }, Options::default(), &runtime)?;
    let draw = sample(&model, Sampling { temperature: 0.5, ..Sampling::default() }, &runtime)?;

    // Where two draws agree the label is sure, and marching spreads it over the rest.
    let other = sample(&model, Sampling { temperature: 2.0, seed: 1, ..Sampling::default() }, &runtime)?;
    let mut seeds = draw.clone();
    seeds.zip_mut_with(&other, |seed, &other| *seed = if *seed == other { *seed } else { 0 });
    let speed = arr0(1.0).into_dyn();
    let grown = fast_marching(seeds.view(), speed.view(), &march::Options::default(), &runtime)?;

    Ok([
        ("belief propagation", share_right(bp.labels.view())),
        ("multiscale ICM", share_right(icm.labels.view())),
        ("sampling", share_right(draw.view())),
        ("marching", share_right(grown.labels.view())),
    ])
}

fn main() -> Result<()> {
    for (method, share) in compare()? {
        println!("{method}: {:.1}% of the disparities are right", 100.0 * share);
    }
    Ok(())
}

#[test]
fn every_method_finds_the_square() -> Result<()> {
    for (method, share) in compare()? {
        assert!(share > 0.95, "{method} got {share}");
    }
    Ok(())
}
