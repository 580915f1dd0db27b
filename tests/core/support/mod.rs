//! What the tests share: runtimes, seeded input and naive references.

pub mod naive;

use labelfield::model::BandCosts;
use labelfield::runtime::SimdLevel;
use labelfield::{Cost, Runtime};
use ndarray::{Array2, Array3};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
pub use rand_chacha::ChaCha8Rng as Random;

/// Every instruction set on one thread, and the widest on three.
pub fn runtimes() -> impl Iterator<Item = Runtime<'static>> {
    let on = |threads| Runtime::new().unwrap().with_threads(threads);
    SimdLevel::available().map(move |level| on(1).with_simd(level)).chain([on(3)])
}

/// What every runtime gives, which must be the same bits.
pub fn agreed<T: PartialEq + std::fmt::Debug>(job: impl Fn(&Runtime) -> T) -> T {
    runtimes()
        .map(|runtime| job(&runtime))
        .reduce(|first, next| {
            assert_eq!(first, next);
            first
        })
        .unwrap()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn random() -> impl Strategy<Value = Random> {
    any::<u64>().prop_map(Random::seed_from_u64).no_shrink()
}

/// Small sides, and sides around the vector widths.
pub fn side() -> impl Strategy<Value = usize> {
    prop_oneof![1..10_usize, 15..19_usize, 31..35_usize, 62..68_usize, 127..135_usize]
}

pub fn noise(shape: (usize, usize), random: &mut Random) -> Array2<u8> {
    let highest = [3, 40, 255][random.random_range(0..3)];
    Array2::from_shape_simple_fn(shape, || random.random_range(0..=highest))
}

pub fn maybe_mask(shape: (usize, usize), random: &mut Random) -> Option<Array2<bool>> {
    random.random_bool(0.5).then(|| Array2::from_shape_simple_fn(shape, || random.random_bool(0.85)))
}

/// The pixel at `(y + down, x + right)`, with the border repeated.
pub fn near<T: Copy>(image: &Array2<T>, (y, x): (usize, usize), down: isize, right: isize) -> T {
    image[[
        y.saturating_add_signed(down).min(image.nrows() - 1),
        x.saturating_add_signed(right).min(image.ncols() - 1),
    ]]
}

/// A pair of noise, perhaps with masks.
pub struct Scene {
    pub images: [Array2<u8>; 2],
    pub masks: [Option<Array2<bool>>; 2],
}

impl Scene {
    pub fn new(shape: (usize, usize), random: &mut Random) -> Self {
        Self {
            images: [(); 2].map(|()| noise(shape, random)),
            masks: [(); 2].map(|()| maybe_mask(shape, random)),
        }
    }

    /// The column of `side` that lies `disparity` left of `x`, if it is inside the image and not masked.
    pub fn seen(&self, side: usize, (y, x): (usize, usize), disparity: i16) -> Option<usize> {
        let x = x.checked_add_signed(-isize::from(disparity)).filter(|&x| x < self.images[0].ncols())?;
        self.masks[side].as_ref().is_none_or(|mask| mask[[y, x]]).then_some(x)
    }
}

pub fn census(image: &Array2<u8>, pixel: (usize, usize)) -> u16 {
    let ring =
        |radius: isize| (0..9).filter(|&i| i != 4).map(move |i| (radius * (i / 3 - 1), radius * (i % 3 - 1)));
    let bits = ring(1).chain(ring(2)).map(|(down, right)| near(image, pixel, down, right) > image[pixel]);
    bits.enumerate().map(|(bit, set)| u16::from(set) << bit).sum()
}

/// All the costs, from their bands.
#[allow(dead_code, reason = "only the tests of private kernels use it")]
pub fn volume(costs: &dyn BandCosts<u8>, runtime: &Runtime) -> Array3<u8> {
    let ([height, width, count], lanes) = (costs.shape(), u8::lanes(runtime.simd()));
    let mut bands = vec![vec![0; width.next_multiple_of(lanes) * count * lanes]; height.div_ceil(lanes)];
    for (index, band) in bands.iter_mut().enumerate() {
        costs.fill_band(index * lanes, band, runtime).unwrap();
    }
    Array3::from_shape_fn((height, width, count), |(y, x, i)| {
        bands[y / lanes][(x * count + i) * lanes + y % lanes]
    })
}

/// One of the images in `examples/motorcycle`.
pub fn motorcycle(name: &str) -> Array2<u8> {
    let pixels = ::image::open(format!("examples/motorcycle/{name}.png")).unwrap().into_luma8();
    Array2::from_shape_vec((pixels.height() as usize, pixels.width() as usize), pixels.into_raw()).unwrap()
}

/// The share of the motorcycle's known disparities that are off by more than 1.
pub fn bad_share(disparity: ndarray::ArrayView2<f32>) -> f64 {
    let truth = motorcycle("truth");
    let known = disparity.iter().zip(&truth).filter(|(_, truth)| **truth > 0);
    let good = known.clone().filter(|&(found, &truth)| (found - f32::from(truth) / 4.0).abs() <= 1.0);
    1.0 - good.count() as f64 / known.count() as f64
}
