use labelfield::image::background::{self, Kind, Lighting};
use labelfield::image::{self, DisplacementCosts, EvidenceCosts, LUMA};
use ndarray::{Array2, Array3, Axis, concatenate, s};
use proptest::prelude::*;
use rand::RngExt;

use crate::volume;
use crate::{near, noise, random, runtimes, seeded, side};

fn is_close(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-3 + 1e-4 * b.abs()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_change_statistic_is_what_a_plane_explains(h in 1..40_usize, w in side(), radius in 1..4_isize, mut random in random()) {
        let difference = noise((h, w), &mut random).mapv(|value| f32::from(value) - 20.0);
        let offsets = || (-radius..=radius).flat_map(|y| (-radius..=radius).map(move |x| (y, x)));
        for runtime in runtimes() {
            let statistic = image::change_statistic(difference.view(), 2 * radius as usize + 1, &runtime).unwrap();
            for (pixel, &found) in statistic.view().indexed_iter() {
                let explained = [|_, _| 1, |y, _| y, |_, x| x].map(|basis: fn(isize, isize) -> isize| {
                    let product: f32 = offsets().map(|(y, x)| basis(y, x) as f32 * near(&difference, pixel, y, x)).sum();
                    product * product / offsets().map(|(y, x)| basis(y, x).pow(2)).sum::<isize>() as f32
                });
                prop_assert!(is_close(found, explained.iter().sum()));
            }
        }
    }

    #[test]
    fn displacement_costs_are_squared_differences(h in 1..12_usize, w in 1..12_usize, reach in 0..4_usize, mut random in random()) {
        // Only here: it would hide ndarray's `fill`.
        use labelfield::model::Unary;
        let [first, second] = [(); 2].map(|()| noise((h, w), &mut random).mapv(f32::from));
        let (costs, vectors) = (DisplacementCosts::new(first.view(), second.view(), reach).unwrap(), DisplacementCosts::vectors(reach));
        let mut filled = Array3::zeros((h, w, vectors.nrows()));
        costs.fill(&Vec::from_iter(0..h * w), filled.as_slice_mut().unwrap()).unwrap();
        for ((y, x, label), &cost) in filled.indexed_iter() {
            let other = near(&second, (y, x), vectors[[label, 1]].into(), vectors[[label, 0]].into());
            prop_assert_eq!([cost, costs.cost(y * w + x, label)], [f64::from(first[[y, x]] - other).powi(2); 2]);
        }
    }

    #[test]
    fn evidence_costs_the_label_that_it_speaks_against(h in side(), w in side(), mut random in random()) {
        let evidence = noise((h, w), &mut random);
        let expected = Array3::from_shape_fn((h, w, 2), |(y, x, label)| {
            ((i32::from(evidence[[y, x]]) - 20) * [1, -1][label]).clamp(0, 15) as u8
        });
        for runtime in runtimes() {
            prop_assert_eq!(&volume(&EvidenceCosts::new(evidence.view(), 20, 15), &runtime), &expected);
        }
    }

    #[test]
    fn background_features_equal_the_naive_ones(h in side(), w in side(), is_colour: bool, mut random in random()) {
        let image = Array3::from_shape_simple_fn((h, w, if is_colour { 3 } else { 1 }), || random.random::<u8>());
        let mix = |pixel: &[u8]| if is_colour { pixel.iter().zip(LUMA).map(|(&v, w)| w * f32::from(v)).sum() } else { pixel[0].into() };
        let grey: Array2<f32> = image.map_axis(Axis(2), |pixel| mix(pixel.as_slice().unwrap()));
        for runtime in runtimes() {
            for ((y, plane, x), &found) in background::features(image.view(), &runtime).unwrap().view().indexed_iter() {
                let sobel = |step: &dyn Fn(isize) -> f32| [-1, 0, 0, 1].map(step).iter().sum::<f32>() / 4.0;
                let at = |down, right| near(&grey, (y, x), down, right);
                let expected = match plane {
                    0 => at(0, 0),
                    1 => sobel(&|down| at(down, 1) - at(down, -1)),
                    2 => sobel(&|right| at(1, right) - at(-1, right)),
                    3 => 0.713 * (f32::from(image[[y, x, 0]]) - at(0, 0)),
                    _ => 0.564 * (f32::from(image[[y, x, 2]]) - at(0, 0)),
                };
                prop_assert!(is_close(found, expected), "{found} for {expected} at {:?}", (y, plane, x));
            }
        }
    }
}

#[test]
fn the_background_learns_the_mean_and_the_variance_of_noise() {
    let (lighting, kinds) = (Lighting { gain: 1.0, unit: 1.0 }, Array2::zeros((20, 70)));
    for runtime in runtimes() {
        let mut model = Array3::zeros((20, 2, 70));
        model.slice_mut(s![.., 0, ..]).fill(f32::NAN);
        for value in [97.0, 103.0].repeat(400) {
            let frame = Array3::from_elem((20, 1, 70), value);
            background::learn(frame.view(), model.view_mut(), (kinds.view(), [0.01; 3]), lighting, &runtime)
                .unwrap();
        }
        assert!(
            model.indexed_iter().all(|((_, plane, _), value)| (value - [100.0, 9.0][plane]).abs() < 0.15)
        );

        // The variance has a floor of 16 added, so the deviation is 5.
        for (value, gain, expected) in
            [(110.0, 1.0, 32), (200.0, 2.0, 0), (f32::NAN, 1.0, 0), (1e30, 1.0, 255)]
        {
            let frame = Array3::from_elem((20, 1, 70), value);
            let surprise =
                background::surprise(frame.view(), model.view(), Lighting { gain, unit: 1.0 }, &runtime)
                    .unwrap();
            assert!(surprise.as_slice().iter().all(|&found| found == expected));
        }
    }
}

#[test]
fn a_region_with_its_outline_in_the_model_is_a_ghost() {
    let [mut frame, mut means] = [(); 2].map(|()| Array3::zeros((30, 1, 60)));
    frame.slice_mut(s![5..15, .., 5..15]).fill(100.0);
    // A U, whose arms join late.
    means.slice_mut(s![5..25, .., 30..55]).fill(100.0);
    means.slice_mut(s![5..20, .., 38..47]).fill(0.0);
    let mask = (&frame + &means).index_axis_move(Axis(1), 0).mapv(|value| i16::from(value > 0.0));
    let model = concatenate![Axis(1), means, Array3::zeros((30, 1, 60))];
    let kinds = background::sort_regions(mask.view(), frame.view(), model.view()).unwrap();
    for ((y, x), &kind) in kinds.view().indexed_iter() {
        let is_near = (-2..=2).any(|down| (-2..=2).any(|right| near(&mask, (y, x), down, right) == 1));
        let region = if x < 20 { Kind::Object } else { Kind::Ghost };
        assert_eq!(kind, if is_near { region } else { Kind::Background } as u8);
    }
}
