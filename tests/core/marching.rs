//! The marcher against the equation that it solves.

use labelfield::march::{Options, Order, fast_marching};
use ndarray::{ArrayD, Dimension};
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
}
