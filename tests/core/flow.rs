use labelfield::flow::{Estimator, Flow, Options, Quality, Volume};
use labelfield::image::Image;
use labelfield::{Error, Runtime};
use ndarray::{Array2, Array3, Axis, Dimension, s};

use crate::{bad_share, motorcycle, runtimes};

const QUALITIES: [Quality; 3] = [Quality::Fastest, Quality::Fast, Quality::Accurate];

fn bits<D: Dimension>(found: &Flow<D>) -> Vec<u32> {
    let floats = found.flow.as_slice().iter().chain(found.confidence.as_slice()).map(|value| value.to_bits());
    floats.chain(found.valid.iter().map(|&is_valid| is_valid.into())).collect()
}

#[test]
fn the_flow_of_a_stereo_pair_is_its_disparity_everywhere() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    for quality in QUALITIES {
        let estimator = Estimator::new(Options { quality, ..Options::default() });
        let all: Vec<_> = runtimes()
            .map(|runtime| estimator.compute(left.view(), right.view(), &runtime).unwrap())
            .collect();
        assert!(all.iter().all(|found| bits(found) == bits(&all[0])));
        let share = bad_share(all[0].flow.view().index_axis(Axis(2), 0).mapv(|u| -u).view());
        assert!(share < if quality == Quality::Fastest { 0.4 } else { 0.25 }, "{share}");
    }
}

#[test]
fn masks_calibrations_and_starts() {
    let (scene, runtime) = (motorcycle("left").mapv(u16::from), Runtime::new().unwrap());
    let (first, second) = (scene.slice(s![..240, 7..]), scene.slice(s![3..243, ..363]));
    let mask = Array2::from_shape_fn(first.dim(), |(y, x)| y + x > 90);
    let (masked, estimator) = (Image::from(first).with_mask(mask.view()), Estimator::new(Options::default()));
    let found = estimator.compute(masked.clone(), second, &runtime).unwrap();
    assert_eq!(found.flow.view().index_axis(Axis(2), 1).mapv(f32::is_finite), mask);

    let calibrated = estimator.clone().with_calibration(found.calibration.clone());
    assert_eq!(bits(&calibrated.compute(masked, second, &runtime).unwrap()), bits(&found));
    let again = estimator.compute_from(first, second, found.flow.view(), &runtime).unwrap();
    assert_eq!([0, 1].map(|axis| again.flow.view()[[120, 180, axis]].round()), [7.0, -3.0]);
    let wrong = estimator.compute_from(first, second, Array3::zeros((2, 3, 2)).view(), &runtime);
    assert!(matches!(wrong, Err(Error::Shape { argument: "init", .. })));
}

#[test]
fn volumes_of_any_layout_have_the_same_bits_everywhere() {
    let image = motorcycle("left");
    let scan = Array3::from_shape_fn((27, 45, 53), |(z, y, x)| {
        u16::from(image[[y + 60, x + 90]]) + u16::from(image[[z + 99, x + y]])
    });
    let (first, second) = (scan.slice(s![1.., ..43, 3..]), scan.slice(s![..26, 2.., ..50]));
    let mask = Array3::from_shape_fn(first.dim(), |(z, y, x)| z + y + x > 20);
    for quality in QUALITIES {
        let estimator = Estimator::new(Options { quality, ..Options::default() });
        let register = |runtime| {
            estimator.compute_volumes(
                Volume::from(first).with_mask(mask.view()),
                second,
                [1.2, 1.0, 1.0],
                None,
                &runtime,
            )
        };
        let all: Vec<_> = runtimes().map(|runtime| register(runtime).unwrap()).collect();
        assert!(all.iter().all(|found| bits(found) == bits(&all[0])));
        assert_eq!(all[0].flow.view().index_axis(Axis(3), 2).mapv(f32::is_finite), mask);
        assert_eq!([0, 1, 2].map(|axis| all[0].flow.view()[[13, 22, 25, axis]].round()), [3.0, -2.0, 1.0]);
    }
}

#[test]
fn bad_volumes_are_named() {
    let (estimator, runtime, scan) =
        (Estimator::new(Options::default()), Runtime::new().unwrap(), Array3::<u8>::zeros((4, 5, 6)));
    let problem = |first, second, spacing| {
        estimator.compute_volumes(first, second, spacing, None, &runtime).unwrap_err()
    };
    assert!(matches!(problem(scan.view(), scan.t(), [1.0; 3]), Error::Shape { argument: "second", .. }));
    assert!(matches!(
        problem(scan.view(), scan.view(), [f64::NAN; 3]),
        Error::Invalid { argument: "spacing", .. }
    ));
    let empty = scan.slice(s![..0, .., ..]);
    assert!(matches!(problem(empty, empty, [1.0; 3]), Error::Invalid { argument: "first", .. }));
}
