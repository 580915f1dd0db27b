//! Builds a model whose costs are computed on demand, and solves it: `cargo run --release --example denoise`.

use labelfield::model::Unary;
use labelfield::ndarray::Array2;
use labelfield::solve::{Method, Options, minimize};
use labelfield::{Model, Pairwise, Runtime};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHADES: [char; 5] = [' ', '.', '+', '#', '@'];

/// A shade costs its squared difference from the noisy picture.
struct Observed<'a>(&'a Array2<f64>);

impl Unary for Observed<'_> {
    fn shape(&self) -> Vec<usize> {
        vec![self.0.nrows(), self.0.ncols(), SHADES.len()]
    }

    fn cost(&self, pixel: usize, label: usize) -> f64 {
        (self.0[[pixel / self.0.ncols(), pixel % self.0.ncols()]] - label as f64).powi(2)
    }
}

fn main() -> labelfield::Result<()> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let noisy = Array2::from_shape_fn((20, 40), |(y, x)| {
        let radius = (2.0 * y as f64 - 19.0).hypot(x as f64 - 19.5);
        [4.0, 1.0, 3.0, 0.0, 0.0][radius as usize / 7] + random.random_range(-1.2..1.2)
    });

    let model = Model::new(Observed(&noisy), Pairwise::Potts { cost: 0.6 }, 2)?;
    let solution = minimize(&model, Method::Auto, Options::default(), &Runtime::new()?)?;

    let shade = |value: f64| SHADES[value.round().clamp(0.0, 4.0) as usize];
    for (before, after) in noisy.outer_iter().zip(solution.labels.outer_iter()) {
        let before: String = before.iter().map(|&value| shade(value)).collect();
        println!("{before}  {}", after.iter().map(|&label| shade(label.into())).collect::<String>());
    }
    println!(
        "energy {:.2}, bound {:.2?}, stopped because {:?}",
        solution.energy, solution.bound, solution.reason
    );
    Ok(())
}
