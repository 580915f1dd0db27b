use labelfield::Runtime;
use labelfield::image::{Image, Scale, intensity, noise_deviation};
use ndarray::{Array2, ArrayView2};
use proptest::prelude::*;
use rand::RngExt;

use crate::{maybe_mask, motorcycle, random, runtimes, seeded, side};

fn levels(image: Image, runtime: &Runtime) -> Array2<u8> {
    let scale = Scale::measure(std::slice::from_ref(&image), runtime).unwrap();
    intensity(image, scale, runtime).unwrap().view().to_owned()
}

fn levels_of(values: ArrayView2<f64>) -> Array2<u8> {
    levels(values.into(), &Runtime::new().unwrap())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_values_keep_their_order_and_fill_the_levels(h in side(), w in side(), kinds in 1..5_usize, mut random in random()) {
        // Clusters of any size, place and width.
        let magnitudes = [0.0, 1e-300, 1e-9, 1.0, 300.0, 1e9, 1e38, 1e307];
        let mut pick = || magnitudes[random.random_range(0..8)] * random.random_range(-1.0..1.0);
        let clusters: Vec<(f64, f64)> = (0..kinds).map(|_| (pick(), pick())).collect();
        let values = Array2::from_shape_simple_fn((h, w), || {
            let (middle, width) = clusters[(random.random::<f64>().powi(6) * kinds as f64) as usize];
            middle + width * random.random::<f64>()
        });
        let mask = maybe_mask((h, w), &mut random).unwrap_or(Array2::from_elem((h, w), true));
        let all: Vec<_> = runtimes().map(|runtime| levels(Image::from(values.view()).with_mask(mask.view()), &runtime)).collect();
        prop_assert!(all.iter().all(|found| found == all[0]));

        let mut used: Vec<_> = values.iter().zip(&all[0]).zip(&mask).filter(|(_, used)| **used).map(|(pair, _)| pair).collect();
        used.sort_by(|a, b| a.0.total_cmp(b.0));
        prop_assert!(used.is_sorted_by_key(|pair| pair.1));
        if let [(low, darkest), .., (high, brightest)] = used[..] && *high - *low > 1e-290 && low.abs().max(high.abs()) < 1e300 {
            prop_assert_eq!((*darkest, *brightest), (0, 255));
        }
    }
}

#[test]
fn a_photograph_is_stretched_linearly() {
    let values = motorcycle("left").mapv(f64::from);
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let errors = levels_of(values.view()).mapv(f64::from) - (values - low) * 255.0 / (high - low);
    assert!(errors.iter().all(|error| error.abs() < 3.0));
}

#[test]
fn how_far_away_an_outlier_lies_changes_no_other_pixel() {
    let with_patch = |value: f64| {
        let scene = motorcycle("left");
        levels_of(
            Array2::from_shape_fn(
                scene.dim(),
                |(y, x)| if y < 25 && x < 37 { value } else { scene[[y, x]].into() },
            )
            .view(),
        )
    };
    let near = with_patch(1e4);
    assert!(
        near[[0, 0]] == 255 && (200..240).contains(near.slice(ndarray::s![25.., ..]).iter().max().unwrap())
    );
    for far in [1e6, f32::MAX.into(), f64::MAX] {
        assert_eq!(with_patch(far), near);
    }
}

#[test]
fn the_noise_is_that_of_the_gaussian_among_outliers() {
    let mut random = <crate::Random as rand::SeedableRng>::seed_from_u64(0);
    let mut gaussian = || 3.0 * ((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0);
    let differences: Vec<f64> = (0..20_000).map(|_| gaussian() - gaussian()).collect();
    assert!((noise_deviation(differences.clone()) - 3.0).abs() < 0.08);
    let spoilt = differences.into_iter().chain([1e30; 400]).chain([f64::NAN; 20_000]);
    assert!((noise_deviation(spoilt) - 3.0).abs() < 0.15);
    assert_eq!(noise_deviation([]), 0.0);
}
