use labelfield::image::{self, BlockCost};
use labelfield::{Grid, Runtime};
use ndarray::{Array2, Array3, array};
use proptest::prelude::*;
use rand::RngExt;

use crate::{Scene, census, near, noise, random, runtimes, seeded, side};

proptest! {
    #![proptest_config(seeded(40))]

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
    fn the_census_equals_the_naive_one(h in side(), w in side(), mut random in random()) {
        // Transposed, so that it is not in C order.
        let image = noise((w, h), &mut random).reversed_axes();
        for runtime in runtimes() {
            let bits = image::census(image.view(), &runtime).unwrap();
            prop_assert_eq!(bits.view(), Array2::from_shape_fn((h, w), |pixel| census(&image, pixel)));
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
            // Uniform noise has no outliers, but a handful of edges can seem to. Steps are rounded.
            let mut steps: Vec<f64> = squares.iter().flatten().map(|square| square.sqrt().round()).collect();
            let mean = steps.iter().map(|step| step * step).sum::<f64>().max(1.0) / steps.len() as f64;
            steps.retain(|&step| step > 0.0);
            steps.sort_by(f64::total_cmp);
            let rank = 0.875 * steps.len() as f64;
            let mean = steps.get(rank as usize).map_or(mean, |&step| {
                let [below, up_to] = [step, step + 1.0].map(|limit| steps.partition_point(|&other| other < limit) as f64);
                mean.min((step - 0.5 + (rank - below) / (up_to - below)).powi(2))
            });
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
        let image = Array3::from_shape_simple_fn((h, w, channels), || random.random_range(1..4000_u16));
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
