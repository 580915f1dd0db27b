//! The crate against naive references, at every instruction set that the machine has.

mod bp;
mod disparity;
mod flow;
mod general;
mod image;
mod marching;
mod motion;
mod naive;
mod regions;
mod runtime;
mod solvers;

use labelfield::Runtime;
use labelfield::runtime::SimdLevel;
use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;

/// Every instruction set on one thread, and the widest on three.
fn runtimes() -> impl Iterator<Item = Runtime<'static>> {
    let on = |threads| Runtime::new().unwrap().with_threads(threads);
    SimdLevel::available().map(move |level| on(1).with_simd(level)).chain([on(3)])
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn random() -> impl Strategy<Value = Random> {
    any::<u64>().prop_map(Random::seed_from_u64).no_shrink()
}

/// Small sides, and sides around the vector widths.
fn side() -> impl Strategy<Value = usize> {
    prop_oneof![1..10_usize, 15..19_usize, 31..35_usize, 62..68_usize, 127..135_usize]
}

fn noise(shape: (usize, usize), random: &mut Random) -> Array2<u8> {
    let highest = [3, 40, 255][random.random_range(0..3)];
    Array2::from_shape_simple_fn(shape, || random.random_range(0..=highest))
}

fn maybe_mask(shape: (usize, usize), random: &mut Random) -> Option<Array2<bool>> {
    random.random_bool(0.5).then(|| Array2::from_shape_simple_fn(shape, || random.random_bool(0.85)))
}

/// The pixel at `(y + down, x + right)`, with the border repeated.
fn near<T: Copy>(image: &Array2<T>, (y, x): (usize, usize), down: isize, right: isize) -> T {
    image[[
        y.saturating_add_signed(down).min(image.nrows() - 1),
        x.saturating_add_signed(right).min(image.ncols() - 1),
    ]]
}
