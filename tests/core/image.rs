use labelfield::image::disparity::UNKNOWN;
use labelfield::image::{self, BlockCost, CandidateCosts, CellCosts, Frame, Pair, PixelCosts, Sight};
use labelfield::model::BandCosts;
use labelfield::{Cost, Grid, Runtime};
use ndarray::{Array2, Array3, array};
use proptest::prelude::*;
use rand::RngExt;

use crate::{Random, maybe_mask, near, noise, random, runtimes, seeded, side};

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

    pub fn pair(&self) -> Pair<'_> {
        let [left, right] = [0, 1]
            .map(|i| Frame::new(self.images[i].view(), self.masks[i].as_ref().map(|array| array.view())));
        Pair::new(left.unwrap(), right.unwrap()).unwrap()
    }

    /// The column of `side` that lies `disparity` left of `x`, if it is inside the image and not masked.
    pub fn seen(&self, side: usize, (y, x): (usize, usize), disparity: i16) -> Option<usize> {
        let x = x.checked_add_signed(-isize::from(disparity)).filter(|&x| x < self.images[0].ncols())?;
        self.masks[side].as_ref().is_none_or(|mask| mask[[y, x]]).then_some(x)
    }

    fn cost(&self, (y, x): (usize, usize), disparity: i16) -> u8 {
        let (Some(_), Some(other)) = (self.seen(0, (y, x), 0), self.seen(1, (y, x), disparity)) else {
            return 7;
        };
        let [a, b] = [(&self.images[0], (y, x)), (&self.images[1], (y, other))]
            .map(|(image, pixel)| (census(image, pixel), image[pixel] / 8, slope(image, pixel)));
        (a.0 ^ b.0).count_ones() as u8 + a.1.abs_diff(b.1).min(2) + u8::from(a.2 != b.2)
    }
}

fn slope(image: &Array2<u8>, pixel: (usize, usize)) -> i32 {
    let column =
        |right| [-1, 0, 0, 1].map(|down| i32::from(near(image, pixel, down, right))).iter().sum::<i32>();
    (column(1) - column(-1)).div_euclid(4).clamp(-63, 63)
}

fn census(image: &Array2<u8>, pixel: (usize, usize)) -> u16 {
    let ring =
        |radius: isize| (0..9).filter(|&i| i != 4).map(move |i| (radius * (i / 3 - 1), radius * (i % 3 - 1)));
    let bits = ring(1).chain(ring(2)).map(|(down, right)| near(image, pixel, down, right) > image[pixel]);
    bits.enumerate().map(|(bit, set)| u16::from(set) << bit).sum()
}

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

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn cell_costs_sum_two_diagonal_pixels(h in side(), w in side(), first in -12..8_i16, mut random in random()) {
        let scene = Scene::new((h, w), &mut random);
        let expected = Array3::from_shape_fn((h.div_ceil(2), w.div_ceil(2), 9), |(y, x, i)| {
            let lower = ((2 * y + 1).min(h - 1), (2 * x + 1).min(w - 1));
            scene.cost((2 * y, 2 * x), first + i as i16) + scene.cost(lower, first + i as i16)
        });
        for runtime in runtimes() {
            prop_assert_eq!(&volume(&CellCosts::new(&scene.pair(), first, 9), &runtime), &expected);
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
        let costs = costs.with_sight(Sight { left: seen[0].view(), right: seen[1].view() }).unwrap();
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
    fn block_costs_are_mean_absolute_differences(h in 1..20_usize, w in 1..40_usize, radius in 0..4_isize, count in 1..20_usize, mut random in random()) {
        let scene = Scene::new((h, w), &mut random);
        let [left, right] = scene.images.each_ref().map(|image| image.mapv(f32::from));
        let mut level = 0;
        let first = left.map(|_| { if random.random_bool(0.1) { level = random.random_range(-30..20) } level });
        let expected = Array3::from_shape_fn((h, w, count), |(y, x, i)| {
            let Some(other) = scene.seen(1, (y, x), first[[y, x]] + i as i16) else { return 77.0 };
            let offsets = (-radius..=radius).flat_map(|down| (-radius..=radius).map(move |across| (down, across)));
            let sum: f32 = offsets.map(|(j, i)| (near(&left, (y, x), j, i) - near(&right, (y, other), j, i)).abs()).sum();
            sum / (2 * radius + 1).pow(2) as f32
        });
        let options = BlockCost { block: 2 * radius as usize + 1, outside: 77.0, right_mask: scene.masks[1].as_ref().map(|array| array.view()) };
        for runtime in runtimes() {
            let costs = image::block_costs((left.view(), right.view()), (first.view(), count), options, &runtime).unwrap();
            prop_assert_eq!(costs.view(), expected.view());
        }
    }

    #[test]
    fn census_and_caps_equal_the_naive_ones(h in side(), w in side(), mut random in random()) {
        // Transposed, so that it is not in C order.
        let image = noise((w, h), &mut random).reversed_axes();
        let caps = |j: usize, i: usize| {
            Array2::from_shape_fn((h - j, w - i), |(y, x)| if image[[y, x]].abs_diff(image[[y + j, x + i]]) < 3 { 50 } else { 5 })
        };
        for runtime in runtimes() {
            let bits = image::census(image.view(), &runtime).unwrap();
            prop_assert_eq!(bits.view(), Array2::from_shape_fn((h, w), |pixel| census(&image, pixel)));
            let found = image::contrast_caps(image.view(), 3, (50, 5), &runtime).unwrap();
            prop_assert_eq!((found.down.view().to_owned(), found.right.view().to_owned()), (caps(1, 0), caps(0, 1)));
        }
    }

    #[test]
    fn contrast_weights_decay_with_each_step(d in 1..4_usize, h in 1..9_usize, w in side(), channels in 1..5_usize, mut random in random()) {
        let image = ndarray::Array4::from_shape_simple_fn((d, h, w, channels), || random.random::<u8>());
        let (mask, grid) = (Array3::from_shape_simple_fn((d, h, w), || random.random_bool(0.9)), Grid::new(&[d, h, w], 3).unwrap());
        let weights = |runtime| image::contrast_weights(image.view().into_dyn(), Some(mask.view().into_dyn()), &grid, &runtime).unwrap();
        let results: Vec<_> = runtimes().map(weights).collect();
        for (direction, offset) in grid.offsets().enumerate() {
            let square = |at: ndarray::IxDyn| {
                let [a, b] = [-1, 1].map(|side| [0, 1, 2].map(|axis| at[axis] + usize::from(offset[axis] == side)));
                let step = |c| f64::from(image[[a[0], a[1], a[2], c]].abs_diff(image[[b[0], b[1], b[2], c]])).powi(2);
                (mask[a] && mask[b]).then(|| (0..channels).map(step).sum::<f64>())
            };
            let squares = ndarray::ArrayD::from_shape_fn(grid.edge_shape(direction), square);
            let mean = squares.iter().flatten().sum::<f64>().max(1.0) / squares.iter().flatten().count() as f64;
            for (square, &found) in squares.iter().zip(results[0][direction].as_slice()) {
                assert!((f64::from(found) - (-square.unwrap_or(0.0) / (2.0 * mean)).exp()).abs() < 1e-5);
            }
            assert!(results.iter().all(|result| result[direction].view() == results[0][direction].view()));
        }
    }

    #[test]
    fn halving_filters_and_decimates(h in side(), w in side(), length in 1..10_usize, mut random in random()) {
        let image = noise((h, w), &mut random).mapv(f32::from);
        let taps: Vec<f32> = (0..length).map(|_| f32::from(random.random_range(-4..8_i8)) / 8.0).collect();
        let placed = || (-(length as isize - 1) / 2..).zip(&taps);
        let expected = Array2::from_shape_fn((h.div_ceil(2), w.div_ceil(2)), |(y, x)| {
            placed().map(|(j, a)| placed().map(|(i, b)| a * b * near(&image, (2 * y, 2 * x), j, i)).sum::<f32>()).sum::<f32>()
        });
        for runtime in runtimes() {
            let half = image::halve(image.view(), &taps, &runtime).unwrap();
            prop_assert_eq!(half.view(), expected.view());
        }
    }

    #[test]
    fn intensity_stretches_and_mixes(h in side(), w in side(), channels in 1..5_usize, mut random in random()) {
        let image = Array3::from_shape_simple_fn((h, w, channels), || random.random_range(0..4000_u16));
        let scaled = image.mapv(|value| ((f32::from(value) - 500.0) * 255.0 / 3000.0).clamp(0.0, 255.0));
        let shares = if channels < 3 { [1.0].as_slice() } else { &image::LUMA };
        for runtime in runtimes() {
            for ((y, x), &grey) in image::intensity(image.view(), (500.0, 3500.0), &runtime).unwrap().view().indexed_iter() {
                let exact: f32 = shares.iter().enumerate().map(|(c, share)| share * scaled[[y, x, c]]).sum();
                assert!((f32::from(grey) - exact).abs() < if channels < 3 { 0.51 } else { 1.5 });
            }
        }
    }
}

#[test]
fn masked_pixels_take_their_nearest_neighbour() {
    let image = array![
        [9, 9, 9, 9, 9, 9],
        [9, 1, 9, 9, 2, 9],
        [9, 9, 9, 9, 9, 9],
        [9, 9, 9, 9, 9, 9],
        [3, 4, 5, 6, 7, 8_u8]
    ];
    let filled =
        image::fill_masked(image.view(), image.mapv(|value| value != 9).view(), &Runtime::new().unwrap());
    let (upper, lower) = ([1, 1, 1, 2, 2, 2], [3, 4, 5, 6, 7, 8]);
    assert_eq!(filled.unwrap().view(), ndarray::arr2(&[upper, upper, upper, lower, lower]));
}

#[test]
fn the_median_step_ignores_flat_areas() {
    let image = Array2::from_shape_fn((40, 41), |(y, x)| if y < 30 { 255 } else { 10 * (x % 2) as u8 });
    assert_eq!(image::median_step(image.view()), 10.0);
}
