use ndarray::{Array2, Array3, array, s};
use proptest::prelude::*;
use rand::RngExt;

use crate::Runtime;
use crate::stereo::{UNKNOWN, margins, occlusion, repeats, smoothing, stencils, subpixel, weighted_median};
use crate::support::{Random, Scene, near, random, runtimes, seeded, side};

fn map(shape: (usize, usize), random: &mut Random) -> Array2<i16> {
    Array2::from_shape_simple_fn(shape, || random.random_range(-3..6))
}

fn window(map: &Array2<i16>, pixel: (usize, usize), radius: isize) -> Vec<i16> {
    let mut values: Vec<_> =
        (-radius..=radius).flat_map(|j| (-radius..=radius).map(move |i| near(map, pixel, j, i))).collect();
    values.sort_unstable();
    values
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn stencils_equal_the_naive_ones(h in side(), w in side(), mut random in random()) {
        let map = map((h, w), &mut random);
        let holed = map.mapv(|value| if value == 5 { UNKNOWN } else { value });
        let median = Array2::from_shape_fn((h, w), |pixel| window(&map, pixel, 1)[4]);
        let supported = Array2::from_shape_fn((h, w), |pixel| {
            let support = window(&holed, pixel, 2).iter().filter(|other| other.abs_diff(holed[pixel]) <= 2).count();
            if support >= 12 { holed[pixel] } else { UNKNOWN }
        });
        let candidates = Array3::from_shape_fn((h, 5, w), |(y, index, x)| {
            let (own, around) = (2 * map[[y, x]], window(&map, (y, x), 2));
            [own, 2 * around[0], 2 * around[24], own - 1, own + 1][index].clamp(-5, 9)
        });
        let few = Array3::from_shape_fn((h, 3, w), |(y, index, x)| {
            let (own, around) = (map[[y, x]], window(&map, (y, x), 2));
            let step = [own, around[0], around[24]][index] - own;
            (own + if step.abs() > 2 { step } else { step.signum() }).clamp(-2, 4)
        });
        for runtime in runtimes() {
            assert_eq!(stencils::median(map.view(), &runtime).unwrap().view(), median);
            assert_eq!(stencils::despeckle(holed.view(), 12, &runtime).unwrap().view(), supported);
            assert_eq!(stencils::candidates(map.view(), 2, (-5, 9), &runtime).unwrap().view(), candidates);
            assert_eq!(stencils::candidates(map.view(), 1, (-2, 4), &runtime).unwrap().view(), few);
        }
    }

    #[test]
    fn the_weighted_median_halves_the_weight(h in 1..20_usize, w in side(), mut random in random()) {
        let values = Array2::from_shape_simple_fn((h, w), || random.random_range(-300..300_i16));
        let colours = ndarray::Array3::from_shape_simple_fn((3, h, w), || random.random_range(0..50_u8));
        let planes: Vec<_> = colours.outer_iter().map(|plane| plane.to_owned()).collect();
        let expected = Array2::from_shape_fn((h, w), |pixel| {
            let vote = |(down, right): (isize, isize)| {
                let difference: u32 = planes.iter().map(|plane| u32::from(near(plane, pixel, down, right).abs_diff(plane[pixel]))).sum();
                (near(&values, pixel, down, right), 60_u32.saturating_sub(difference).pow(2) / 8)
            };
            let votes: Vec<_> = (0..49).map(|i| vote((i / 7 * 2 - 6, i % 7 * 2 - 6))).collect();
            let up_to = |limit: i16| votes.iter().filter(|vote| vote.0 <= limit).map(|vote| vote.1).sum::<u32>();
            votes.iter().map(|vote| vote.0).filter(|&value| 2 * up_to(value) >= up_to(i16::MAX)).min().unwrap()
        });
        for runtime in runtimes() {
            let found = weighted_median::weighted_median(values.view(), colours.view(), &runtime).unwrap();
            prop_assert_eq!(found.view(), expected.view());
        }
    }

    #[test]
    fn a_pixel_is_valid_if_nothing_hides_it(h in side(), w in side(), halvings in 0..3_u32, mut random in random()) {
        let (scene, map) = (Scene::new((h, w), &mut random), map((h, w), &mut random));
        let shape = (h.div_ceil(1 << halvings), w.div_ceil(1 << halvings));
        let cells = Array2::from_shape_simple_fn(shape, || if random.random_bool(0.2) { UNKNOWN } else { 0 });
        let expected = Array2::from_shape_fn((h, w), |(y, x)| {
            let column = |x: usize| x as i16 - map[[y, x]];
            let hidden = (x..w).any(|other| scene.seen(0, (y, other), 0).is_some() && column(other) < column(x));
            let seen = scene.seen(0, (y, x), 0).and(scene.seen(1, (y, x), map[[y, x]])).is_some();
            seen && !hidden && cells[[y >> halvings, x >> halvings]] != UNKNOWN
        });
        for runtime in runtimes() {
            assert_eq!(occlusion::unoccluded(map.view(), scene.masks(), Some((cells.view(), halvings)), &runtime).unwrap(), expected);
        }
    }

    #[test]
    fn fractions_stay_near_and_are_the_same_bits_everywhere(h in side(), w in side(), mut random in random()) {
        let (scene, map) = (Scene::new((h, w), &mut random), map((h, w), &mut random) + 9000 * random.random_range(-1..2_i16));
        let refine = |runtime| subpixel::subpixel(&scene.pair(), map.view(), (-9999, 9999), &runtime).unwrap();
        let results: Vec<_> = runtimes().map(refine).collect();
        assert!(results.iter().all(|result| result.view() == results[0].view()));
        assert!(results[0].view().iter().zip(&map).all(|(&fine, &whole)| (fine - f32::from(whole)).abs() <= 5.0));
    }
}

#[test]
fn a_shifted_wave_gives_its_fraction() {
    let wave = |shift: f32| {
        Array2::from_shape_fn((20, 90), |(y, x)| {
            (128.0 + 90.0 * (0.6 * (x as f32 + shift) + y as f32).sin()) as u8
        })
    };
    let scene = Scene { images: [wave(0.0), wave(3.3)], masks: [None, None] };
    let whole = Array2::from_elem((20, 90), 3);
    let refined = subpixel::subpixel(&scene.pair(), whole.view(), (0, 9), &Runtime::new().unwrap()).unwrap();
    assert!(refined.view().slice(s![.., 8..86]).iter().all(|value| (value - 3.3).abs() < 0.06));
}

#[test]
fn the_lower_belief_wins_a_collision() {
    let scene = Scene { images: [Array2::zeros((1, 14)), Array2::zeros((1, 14))], masks: [None, None] };
    let (cells, belief) = (array![[2, 0, 0, 4, 4, 0, 0]], array![[1, 9, 5, 5, 9, 99, 1]]);
    for runtime in runtimes() {
        let kept =
            occlusion::uniqueness_check(&scene.pair(), (cells.view(), belief.view()), 50, &runtime).unwrap();
        assert_eq!(kept.view(), array![[UNKNOWN, UNKNOWN, 0, 4, UNKNOWN, UNKNOWN, 0]]);
    }
}

#[test]
fn gaps_as_wide_as_their_step_take_the_farther_side() {
    const U: i16 = UNKNOWN;
    let filled = |cells: &[i16]| {
        let mut out = cells.to_vec();
        occlusion::fill_from_background(cells, 0.5, &mut out);
        out
    };
    assert_eq!(filled(&[U, 3, U, U, 8, U, -1, U, U, U, 1]), [3, 3, 3, 3, 8, U, -1, U, U, U, 1]);
    assert_eq!(filled(&[-9, U, U]), [-9; 3]);
    assert_eq!(filled(&[U; 40]), [U; 40]);
}

#[test]
fn smoothing_keeps_planes_and_edges_and_removes_noise() {
    let surfaces = Array2::from_shape_fn((40, 70), |(y, x)| {
        0.3 * x as f32 - 0.2 * y as f32 + if x > 33 { 20.0 } else { 0.0 }
    });
    let ripple = Array2::from_shape_fn((40, 70), |(y, x)| 0.2 * (1.3 * x as f32 + 0.9 * y as f32).sin());
    for runtime in runtimes() {
        let error = |map: Array2<f32>| {
            (&smoothing::smooth_surfaces(map.view(), 1.5, &runtime).unwrap().view() - &surfaces).abs()
        };
        assert!(error(surfaces.clone()).slice(s![6..34, 6..64]).iter().all(|&error| error < 1e-4));
        assert!(error(&surfaces + &ripple).slice(s![6..34, 6..64]).mean() < Some(0.02));
    }
}

#[test]
fn only_a_periodic_pattern_repeats() {
    let degrees = |value: fn(usize) -> usize| {
        let image = Array2::from_shape_fn((16, 128), |(_, x)| value(x) as u8);
        repeats::repetition(image.view(), 24, &Runtime::new().unwrap()).unwrap().view().to_owned()
    };
    assert!(degrees(|x| x % 9 * 25).iter().all(|&degree| degree > 0.9));
    for value in [|_| 100, |x| x, |x| x * x * x % 251] {
        assert!(degrees(value).iter().all(|&degree| degree < 0.6));
    }
}

#[test]
fn planes_continue_into_either_margin() {
    let plane = Array2::from_shape_fn((9, 80), |(_, x)| 9.0 + 0.1 * x as f32);
    let levelled = plane.mapv(|value| value.max(10.0));
    let mirrored = |map: &Array2<f32>| -map.slice(s![.., ..;-1]).to_owned();
    for (mut map, expected) in [(levelled.clone(), plane.clone()), (mirrored(&levelled), mirrored(&plane))] {
        margins::extend_margins(map.view_mut(), (-99.0, 99.0), &Runtime::new().unwrap()).unwrap();
        assert!((map - expected).iter().all(|error| error.abs() < 1e-3));
    }
}
