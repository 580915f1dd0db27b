//! Multiscale features and ferns against naive references.

use labelfield::classify::{Ferns, Multiscale};
use ndarray::{Array2, Array4, ArrayView4};
use proptest::prelude::*;
use rand::RngExt;

use super::{agreed, random, runtimes, seeded, side};

const FLAT: [f32; 3] = [f32::INFINITY, 1.0, 1.0];

/// `(pixels, features)`.
fn all_features(image: ArrayView4<f32>, spacing: [f32; 3], levels: usize) -> Array2<u8> {
    agreed(|runtime| {
        let features = Multiscale::new(image, spacing, levels, runtime).unwrap();
        let places: Vec<usize> = (0..features.sides().iter().product()).collect();
        features.sample(&places, runtime).unwrap().view().to_owned()
    })
}

#[test]
fn a_quadratic_has_its_own_derivatives_on_each_level() {
    let (xx, yy, zz, xy) = (0.02, -0.03, 0.05, 0.015);
    let image = Array4::from_shape_fn((33, 33, 33, 1), |(z, y, x, _)| {
        let [z, y, x] = [z, y, x].map(|at| at as f32 - 16.0);
        100.0 + 2.0 * x - y + (xx * x * x + yy * y * y + zz * z * z) / 2.0 + xy * x * y
    });
    let features = all_features(image.view(), [1.0; 3], 2);
    let spread = (((xx - yy) / 2.0_f32).powi(2) + xy * xy).sqrt();
    for (level, found) in features.row(33 * 33 * 33 / 2).to_vec().chunks(6).enumerate() {
        let cell = (1 << level) as f32;
        let signed = |bend: f32| 128.0 + 12.0 * cell * bend.abs().sqrt().copysign(bend);
        let slope = 24.0 * (cell * 5.0_f32.sqrt()).sqrt();
        let bends = [xx + yy + zz, (xx + yy) / 2.0 - spread, (xx + yy) / 2.0 + spread].map(signed);
        for (&found, expected) in found.iter().zip([100.0, 100.0, slope].into_iter().chain(bends)) {
            let tolerance = if expected == slope { 0.07 * slope } else { 1.0 };
            assert!((f32::from(found) - expected).abs() <= tolerance, "{found} against {expected}");
        }
    }
}

#[test]
fn ferns_learn_what_no_single_feature_shows() {
    let image = Array4::from_shape_fn((1, 60, 60, 2), |(_, y, x, channel)| 4.0 * [y, x][channel] as f32);
    let classes: Vec<i32> = (0..3600).map(|at| 1 + (at / 60 / 20 + at % 60 / 20) % 3).collect();
    let samples = all_features(image.view(), FLAT, 1);
    let ferns = agreed(|runtime| Ferns::fit(samples.view(), &classes, &[1.0; 12], 256, runtime).unwrap());
    let runtime = runtimes().next().unwrap();
    let costs = ferns.costs(&Multiscale::new(image.view(), FLAT, 1, &runtime).unwrap(), &runtime).unwrap();
    let is_right =
        |(costs, &class): (&[f32], &i32)| costs.iter().all(|&cost| cost >= costs[class as usize - 1]);
    assert!(costs.as_slice().chunks(3).zip(&classes).filter(|&each| is_right(each)).count() > 3500);
}

#[test]
fn classes_with_gaps_are_refused() {
    let runtime = runtimes().next().unwrap();
    for classes in [[1, 3, 3], [0, 1, 2], [1, 2, -1], [1, 2, i32::MAX]] {
        assert!(Ferns::fit(Array2::zeros((3, 1)).view(), &classes, &[1.0], 4, &runtime).is_err());
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn costs_are_the_sum_of_the_leaves_that_the_features_pick(
        planes in 1..4_usize, height in 1..12_usize, width in side(), classes in 1..8_usize, mut random in random()
    ) {
        let image = Array4::from_shape_simple_fn((planes, height, width, 2), || random.random_range(0.0..255.0));
        let spacing = [0; 3].map(|_| [1.0, 1.0, 3.0][random.random_range(0..3)]);
        let (features, count) = (all_features(image.view(), spacing, 4), [0, 3, 256][random.random_range(0..3)]);
        let ferns = Ferns {
            questions: (0..count).map(|_| [0; 4].map(|_| (random.random_range(0..features.ncols()), random.random()))).collect(),
            leaves: (1..classes).map(|_| (0..count).map(|_| random.random()).collect()).collect(),
            base: Array2::from_shape_simple_fn((256, classes), || f32::from(random.random::<u8>())),
        };
        let costs = agreed(|runtime| {
            ferns.costs(&Multiscale::new(image.view(), spacing, 4, runtime).unwrap(), runtime).unwrap().as_slice().to_vec()
        });
        prop_assert_eq!(&costs, &agreed(|runtime| ferns.costs_of_samples(features.view(), runtime).unwrap().as_slice().to_vec()));
        for (features, costs) in features.outer_iter().zip(costs.chunks(classes)) {
            let leaf = |questions: &[(usize, u8); 4]| questions.iter().fold(0, |leaf, &(at, least)| 2 * leaf + usize::from(features[at] >= least));
            let sum = |leaves: &Vec<[u8; 16]>| leaves.iter().zip(&ferns.questions).map(|(own, questions)| f32::from(own[leaf(questions)]) / 64.0 - 2.0).sum();
            let sums = [0.0].into_iter().chain(ferns.leaves.iter().map(sum));
            let expected: Vec<f32> = sums.zip(ferns.base.row(features[0].into())).map(|(sum, base)| sum + base).collect();
            prop_assert_eq!(costs, expected);
        }
    }
}
