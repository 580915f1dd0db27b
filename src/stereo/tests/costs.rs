use ndarray::{Array2, Array3};
use proptest::prelude::*;
use rand::RngExt;

use crate::image::RING;
use crate::stereo::UNKNOWN;
use crate::stereo::candidate_costs::CandidateCosts;
use crate::stereo::cell_costs::CellCosts;
use crate::stereo::edges::contrast_caps;
use crate::stereo::pixel_costs::{PixelCosts, Visibility};
use crate::stereo::priors::{Expectation, Guided};
use crate::support::{Scene, census, near, noise, random, runtimes, seeded, side, volume};

impl Scene {
    fn cost(&self, (y, x): (usize, usize), disparity: i16) -> u8 {
        let (Some(_), Some(other)) = (self.seen(0, (y, x), 0), self.seen(1, (y, x), disparity)) else {
            return 7;
        };
        let [a, b] = [(&self.images[0], (y, x)), (&self.images[1], (y, other))]
            .map(|(image, pixel)| (census(image, pixel), image[pixel] / 8, slope(image, pixel)));
        (a.0 ^ b.0).count_ones() as u8 + a.1.abs_diff(b.1).min(2) + u8::from(a.2 != b.2)
    }
}

/// The bits of a cell's four censuses, and its intensity.
fn cell(image: &Array2<u8>, pixel: (usize, usize)) -> (Vec<bool>, i32) {
    let raw = |down, right| i32::from(near(image, pixel, down, right));
    let blurred = |down: isize, right: isize| {
        (0..9)
            .map(|i| (i / 3 - 1, i % 3 - 1))
            .map(|(j, i): (isize, isize)| (4 >> (j.abs() + i.abs())) * raw(down + j, right + i))
            .sum::<i32>()
    };
    let bits = RING.into_iter().flat_map(|(j, i)| {
        let [near, far] = [2, 4].map(|radius| blurred(radius * j, radius * i) > blurred(0, 0));
        [raw(j, i) > raw(0, 0), raw(1 + j, 1 + i) > raw(1, 1), near, far]
    });
    (bits.collect(), blurred(0, 0) / 64)
}

fn slope(image: &Array2<u8>, pixel: (usize, usize)) -> i32 {
    let column =
        |right| [-1, 0, 0, 1].map(|down| i32::from(near(image, pixel, down, right))).iter().sum::<i32>();
    (column(1) - column(-1)).div_euclid(4).clamp(-63, 63)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn cell_costs_equal_the_naive_ones(h in side(), w in side(), first in -12..8_i16, mut random in random()) {
        let scene = Scene::new((h, w), &mut random);
        let expected = Array3::from_shape_fn((h.div_ceil(2), w.div_ceil(2), 9), |(y, x, i)| {
            let described = |side: usize, disparity: i16| {
                let (y, x) = (2 * y, (2 * x).checked_add_signed(-isize::from(disparity)).filter(|&x| x < w)?);
                let is_seen = [(y, x), ((y + 1).min(h - 1), x + 1)].iter().any(|&pixel| scene.seen(side, pixel, 0).is_some());
                is_seen.then(|| cell(&scene.images[side], (y, x)))
            };
            described(0, 0).zip(described(1, first + i as i16)).map_or(11, |(a, b)| {
                a.0.iter().zip(b.0).filter(|&(&a, b)| a != b).count() as u8 + a.1.abs_diff(b.1).min(4) as u8
            })
        });
        for runtime in runtimes() {
            prop_assert_eq!(&volume(&CellCosts::new(&scene.pair(), first, 9), &runtime), &expected);
        }
    }

    #[test]
    fn an_expectation_charges_every_other_disparity(h in side(), w in 1..20_usize, count in prop_oneof![1..9_usize, Just(300)], mut random in random()) {
        let (scene, first) = (Scene::new((h, w), &mut random), -7);
        let (pair, shape) = (scene.pair(), [h.div_ceil(2), w.div_ceil(2)]);
        let sites = Array2::from_shape_simple_fn(shape, || (random.random_range(-10..count as i16), random.random::<u8>()));
        let expectations = &[Expectation::near(shape, |y, x| (sites[[y, x]].0.into(), sites[[y, x]].1), &runtimes().next().unwrap()).unwrap()];
        let costs = &CellCosts::new(&pair, first, count);
        for runtime in runtimes() {
            let mut expected = volume(costs, &runtime);
            for ((y, x, i), cost) in expected.indexed_iter_mut() {
                let (disparity, penalty) = sites[[y, x]];
                *cost = cost.saturating_add(if disparity.abs_diff(first + i as i16) > 1 { penalty } else { 0 });
            }
            prop_assert_eq!(volume(&Guided { costs, first, expectations }, &runtime), expected);
        }
    }

    #[test]
    fn pixel_costs_equal_the_naive_ones(h in 1..70_usize, w in 1..70_usize, count in prop_oneof![1..9_usize, Just(262)], mut random in random()) {
        let (scene, first) = (Scene::new((h, w), &mut random), 4 - count as i16);
        let colours = [(); 2].map(|()| Array3::from_shape_simple_fn((3, h, w), || random.random_range(0..30_u8)));
        let seen = [1, -1].map(|sign| Array2::from_shape_simple_fn((h, w), || if random.random_bool(0.4) { UNKNOWN } else { sign * random.random_range(first.max(-12)..4) }));
        let expected = Array3::from_shape_fn((h, w, count), |(y, x, label)| {
            let disparity = first + label as i16;
            let Some(column) = x.checked_add_signed(-isize::from(disparity)).filter(|&column| column < w) else { return 7 };
            let [a, b] = [(&scene.images[0], (y, x)), (&scene.images[1], (y, column))];
            let is_alike = |i: isize| near(a.0, a.1, 2 * (i / 3 - 1), 2 * (i % 3 - 1)).abs_diff(a.0[a.1]) < 12;
            let alike = (0..9).filter(|&i| i != 4).zip(8..).fold(0xff, |bits, (i, bit)| bits | u16::from(is_alike(i)) << bit);
            let colour = (0..3).map(|c| colours[0][[c, y, x]].abs_diff(colours[1][[c, y, column]])).sum::<u8>() / 8;
            let cost = ((census(a.0, a.1) ^ census(b.0, b.1)) & alike).count_ones() as u8 + colour.min(4) + u8::from(slope(a.0, a.1) != slope(b.0, b.1));
            let cost = scene.seen(0, (y, x), 0).and(scene.seen(1, (y, x), disparity)).map_or(7, |_| cost);
            match (seen[0][[y, x]], seen[1][[y, column]]) {
                (UNKNOWN, other) if other != UNKNOWN && -other > disparity + 1 => 7,
                (UNKNOWN, other) if other != UNKNOWN && -other < disparity - 1 => cost + 5,
                _ => cost,
            }
        });
        let pair = scene.pair();
        let costs = PixelCosts::new(&pair, [colours[0].view(), colours[1].view()], first, count).unwrap();
        let costs = costs.with_visibility(Visibility { left: seen[0].view(), right: seen[1].view() }).unwrap();
        for runtime in runtimes() {
            prop_assert_eq!(volume(&costs, &runtime), &expected);
        }
    }

    #[test]
    fn candidate_costs_equal_the_naive_ones(h in side(), w in side(), mut random in random()) {
        let scene = Scene::new((h, w), &mut random);
        let reach = w as i16 + 3;
        let candidates = Array3::from_shape_simple_fn((h.div_ceil(2), 3, w.div_ceil(2)), || random.random_range(-reach..reach));
        let expected = Array3::from_shape_fn((h, w, 3), |(y, x, i)| scene.cost((y, x), candidates[[y / 2, i, x / 2]]));
        for runtime in runtimes() {
            prop_assert_eq!(&volume(&CandidateCosts::new(&scene.pair(), candidates.view()).unwrap(), &runtime), &expected);
        }
    }

    #[test]
    fn caps_equal_the_naive_ones(h in side(), w in side(), mut random in random()) {
        let image = noise((w, h), &mut random).reversed_axes();
        let caps = |j: usize, i: usize| {
            Array2::from_shape_fn((h - j, w - i), |(y, x)| if image[[y, x]].abs_diff(image[[y + j, x + i]]) < 3 { 50 } else { 5 })
        };
        for runtime in runtimes() {
            let found = contrast_caps(image.view(), 3, (50, 5), &runtime).unwrap();
            prop_assert_eq!((found.down.view().to_owned(), found.right.view().to_owned()), (caps(1, 0), caps(0, 1)));
        }
    }
}
