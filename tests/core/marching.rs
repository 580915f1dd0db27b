//! The marcher against the equation that it solves, and distances against brute force.

use labelfield::march::{Options, Order, fast_marching, fast_marching_from_points, signed_distance};
use ndarray::{Array2, ArrayD, Dimension, arr0};
use proptest::prelude::*;
use rand::RngExt;

use super::{random, runtimes, seeded, side};

proptest! {
    #![proptest_config(seeded(24))]

    /// The upwind equation has one solution, so it pins every time, whatever the queue did.
    #[test]
    fn each_time_solves_the_upwind_equation_of_its_own_label(
        depth in 0..5_usize, height in side(), width in side(), decades in 0..7, mut random in random()
    ) {
        let shape = &[depth, height, width][usize::from(depth == 0)..];
        let mut seeds = ArrayD::from_shape_simple_fn(shape, || random.random_range(-300..4).max(0));
        *seeds.first_mut().unwrap() = 1;
        let speed = ArrayD::from_shape_simple_fn(shape, || 0.1_f64.powf(f64::from(decades) * random.random::<f64>()));
        let spacing: Vec<f64> = shape.iter().map(|_| random.random_range(0.5..2.0)).collect();
        let options = Options { spacing: spacing.clone(), order: Order::First, ..Options::default() };
        let results: Vec<_> =
            runtimes().map(|runtime| fast_marching(seeds.view(), speed.view(), &options, &runtime).unwrap()).collect();
        let (labels, times) = (results[0].labels.view(), results[0].time.view());
        prop_assert!(results.iter().all(|result| result.time.view() == times && result.labels.view() == labels));

        for (pixel, &time) in times.indexed_iter().filter(|(pixel, _)| seeds[pixel] == 0) {
            let slope = |axis: usize| {
                let lead = |step: isize| {
                    let mut other = pixel.clone();
                    other.slice_mut()[axis] = pixel[axis].wrapping_add_signed(step);
                    if labels.get(&other) == Some(&labels[&pixel]) { time - times[&other] } else { 0.0 }
                };
                lead(-1).max(lead(1)).max(0.0) / spacing[axis]
            };
            let length = (0..shape.len()).map(|axis| slope(axis).powi(2)).sum::<f64>().sqrt();
            prop_assert!((length * speed[&pixel] - 1.0).abs() < 1e-6, "at {pixel:?}");
        }
    }

    /// Seeds, the same as points, and the zeros of a function each have a kernel of their own.
    #[test]
    fn distances_at_one_speed_are_those_of_brute_force(
        depth in 0..5_usize, height in side(), width in side(), rarity in 1..300, mut random in random()
    ) {
        let shape = &[depth, height, width][usize::from(depth == 0)..];
        let mut seeds = ArrayD::from_shape_simple_fn(shape, || i32::from(random.random_range(0..=rarity) == 0));
        *seeds.last_mut().unwrap() = 1;
        let mut places = Vec::new();
        for (label, (pixel, seed)) in (1..).zip(seeds.indexed_iter_mut().filter(|(_, seed)| **seed == 1)) {
            *seed = label;
            places.extend(pixel.slice().iter().map(|&index| index as f64));
        }
        let points = Array2::from_shape_vec((places.len() / shape.len(), shape.len()), places).unwrap();
        let spacing: Vec<f64> = shape.iter().map(|_| f64::from(random.random_range(1..3))).collect();
        let nearest = ArrayD::from_shape_fn(shape, |pixel| {
            let distances = points.outer_iter().map(|point| {
                (0..shape.len()).map(|axis| ((pixel[axis] as f64 - point[axis]) * spacing[axis]).powi(2)).sum::<f64>().sqrt()
            });
            distances.zip(1..).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        });
        let (times, labels) = (nearest.mapv(|pair| pair.0), nearest.mapv(|pair| pair.1));
        let (speed, phi) = (arr0(1.0).into_dyn(), seeds.mapv(|seed| f32::from(seed == 0)));
        let options = Options { spacing: spacing.clone(), ..Options::default() };
        for runtime in runtimes() {
            for result in [
                fast_marching(seeds.view(), speed.view(), &options, &runtime).unwrap(),
                fast_marching_from_points(points.view(), shape, speed.view(), &options, &runtime).unwrap(),
            ] {
                prop_assert_eq!((result.time.view(), result.labels.view()), (times.view(), labels.view()));
            }
            let signed = signed_distance(phi.view(), &spacing, f64::INFINITY, &runtime).unwrap();
            prop_assert_eq!(signed.view(), times.view());
        }
    }

    #[test]
    fn second_order_and_signed_distances_are_the_same_bits_everywhere(
        depth in 0..5_usize, height in side(), width in side(), connectivity in 1..3_usize, mut random in random()
    ) {
        let shape = &[depth, height, width][usize::from(depth == 0)..];
        let speed = ArrayD::from_shape_simple_fn(shape, || random.random_range(0.5..1.0));
        let points = Array2::from_shape_fn((5, shape.len()), |(_, axis)| random.random::<f64>() * shape[axis] as f64 - 0.5);
        let (options, phi) = (Options { connectivity, ..Options::default() }, &speed - speed.as_slice().unwrap()[0]);
        let results: Vec<_> = runtimes().map(|runtime| {
            let arrival = fast_marching_from_points(points.view(), shape, speed.view(), &options, &runtime).unwrap();
            let signed = signed_distance(phi.view(), &[1.0], f64::INFINITY, &runtime).unwrap();
            (arrival.labels.view().to_owned(), arrival.time.view().to_owned(), signed.view().to_owned())
        }).collect();
        prop_assert!(results.iter().all(|result| *result == results[0]));
    }
}
