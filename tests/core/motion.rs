use labelfield::Runtime;
use labelfield::image::{self, DisplacementCosts, Image};
use labelfield::motion::{self, ForegroundDetector, Options};
use ndarray::{Array2, Array3, s};
use proptest::prelude::*;
use rand::RngExt;

use crate::{Random, agreed, maybe_mask, near, noise, random, runtimes, seeded, side};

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
    fn objects_are_what_a_flood_fill_finds(h in side(), w in side(), density in 0.0..0.7, mut random in random()) {
        let mask = Array2::from_shape_simple_fn((h, w), || random.random_bool(density));
        let (found, expected) = (motion::objects(mask.view()).unwrap(), flooded(mask.clone()));
        prop_assert_eq!(found.len(), expected.len());
        let mut large = mask;
        motion::drop_small_objects(large.view_mut(), 4).unwrap();
        for (object, pixels) in found.iter().zip(expected) {
            prop_assert_eq!(object.area, pixels.len());
            prop_assert!(pixels.iter().all(|&pixel| large[pixel] == (pixels.len() >= 4)));
            for axis in 0..2 {
                let places = || pixels.iter().map(|pixel| pixel[axis]);
                prop_assert_eq!([object.bounds[axis], object.bounds[axis + 2]], [places().min().unwrap(), places().max().unwrap() + 1]);
                prop_assert_eq!(object.centre[axis], places().sum::<usize>() as f64 / pixels.len() as f64);
            }
        }
    }

    #[test]
    fn the_detector_gives_the_same_bits_everywhere_and_from_its_state(h in side(), w in side(), is_colour: bool, mut random in random()) {
        let (frames, mask) = (video((h, w, if is_colour { 3 } else { 1 }), &mut random), maybe_mask((h, w), &mut random));
        let run = |runtime: &Runtime, restores: bool| {
            let mut detector = ForegroundDetector::new(Options::default());
            let found = Vec::from_iter(frames.iter().enumerate().map(|(time, frame)| {
                if restores && time % 10 == 9 {
                    detector = ForegroundDetector::from_state(Options::default(), &detector.state().unwrap(), runtime).unwrap();
                }
                let image = Image::from(frame.view());
                detector.update(mask.iter().fold(image, |image, mask| image.with_mask(mask.view())), runtime).unwrap()
            }));
            (found, detector.background(runtime).unwrap().unwrap().mapv(|value| (!value.is_nan()).then_some(value)))
        };
        prop_assert!(agreed(|runtime| run(runtime, false)) == run(&Runtime::new().unwrap(), true));
    }
}

/// The pixels of each piece, joined at sides and corners.
fn flooded(mut mask: Array2<bool>) -> Vec<Vec<[usize; 2]>> {
    let mut pieces = Vec::new();
    for (y, x) in ndarray::indices(mask.dim()) {
        let (mut piece, mut front) = (Vec::new(), vec![[y, x]]);
        while let Some([y, x]) = front.pop() {
            if mask.get_mut([y, x]).is_some_and(std::mem::take) {
                piece.push([y, x]);
                front.extend((0..9).map(|i| [(y + i / 3).wrapping_sub(1), (x + i % 3).wrapping_sub(1)]));
            }
        }
        pieces.extend((!piece.is_empty()).then_some(piece));
    }
    pieces
}

/// Noisy frames with a ghost at the right border, a passing block and its shadow, and a change of light.
fn video((height, width, channels): (usize, usize, usize), random: &mut Random) -> Vec<Array3<u8>> {
    let scene = Array3::from_shape_simple_fn((height, width, channels), || random.random_range(90.0..130.0));
    let frame = |time: usize| {
        Array3::from_shape_fn(scene.dim(), |(y, x, channel)| {
            let value = match (x + 2 * time) % 90 {
                _ if time < 4 && x + 16 > width => 10.0,
                0..14 if 3 * y < height => 190.0,
                14..26 if 3 * y < height => 0.7 * scene[[y, x, channel]],
                _ => scene[[y, x, channel]],
            };
            (value * if time > 40 { 1.2 } else { 1.0 } + random.random_range(0.0..4.0)) as u8
        })
    };
    (0..50).map(frame).collect()
}

#[test]
fn the_detector_tells_an_object_from_its_shadow() {
    let scene = Array2::from_shape_fn((60, 90), |(y, x)| (120 + (y * y + 3 * x * x) % 31) as u16);
    let (object, shadow) = (s![10..31, 15..40], s![34..54, 40..70]);
    let mut frame = scene.clone();
    frame.slice_mut(object).fill(250);
    frame.slice_mut(shadow).mapv_inplace(|value| value * 3 / 4);
    let [mask, shadow] = [object, shadow].map(|part| {
        let mut flags = Array2::default(scene.dim());
        flags.slice_mut(part).fill(true);
        flags
    });
    for runtime in runtimes() {
        let mut detector = ForegroundDetector::new(Options::default());
        let frames = [&scene; 30].into_iter().chain([&frame; 5]);
        let found = frames.map(|frame| detector.update(frame.view(), &runtime).unwrap()).last().unwrap();
        assert_eq!((&found.mask, &found.shadow), (&mask, &shadow));
    }
}

#[test]
fn the_detector_refuses_bad_options_frames_and_states() {
    let (runtime, frame) = (Runtime::new().unwrap(), Array2::<u8>::zeros((8, 10)));
    let usual = Options::default();
    for options in [Options { threshold: f32::NAN, ..usual }, Options { learning_rate: 2.0, ..usual }] {
        assert!(ForegroundDetector::new(options).update(frame.view(), &runtime).is_err());
    }
    let mut detector = ForegroundDetector::new(usual);
    assert!(detector.update(frame.slice(s![..0, ..]), &runtime).is_err());
    detector.update(frame.view(), &runtime).unwrap();
    assert!(detector.update(frame.t(), &runtime).is_err());
    assert_eq!(detector.frames(), 1);

    let mut state = detector.state().unwrap();
    state.cells.slice_collapse(s![.., 1.., ..]);
    assert!(ForegroundDetector::from_state(usual, &state, &runtime).is_err());
}
