use labelfield::flow::{Estimator, Flow, Options, Quality};
use labelfield::image::Image;
use labelfield::{Error, Runtime};
use ndarray::{Array2, Array3, Axis, s};

use crate::{bad_share, motorcycle, runtimes};

fn bits(found: &Flow) -> (Array3<u32>, Array2<bool>) {
    (found.flow.view().mapv(f32::to_bits), found.valid.clone())
}

#[test]
fn the_flow_of_a_stereo_pair_is_its_disparity_everywhere() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    for quality in [Quality::Fast, Quality::Accurate] {
        let estimator = Estimator::new(Options { quality, ..Options::default() });
        let all: Vec<_> = runtimes()
            .map(|runtime| estimator.compute(left.view(), right.view(), &runtime).unwrap())
            .collect();
        assert!(all.iter().all(|found| bits(found) == bits(&all[0])));
        let share = bad_share(all[0].flow.view().index_axis(Axis(2), 0).mapv(|u| -u).view());
        assert!(share < 0.25, "{share}");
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
