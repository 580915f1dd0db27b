use std::sync::Mutex;

use labelfield::image::Image;
use labelfield::stereo::{Disparity, Matcher, Options, Priors, Quality, Warning};
use labelfield::{Error, Runtime};
use ndarray::{Array2, Array3, Axis, s};

use crate::{bad_share, motorcycle, runtimes};

fn matched<'a>(left: impl Into<Image<'a>>, right: impl Into<Image<'a>>, options: Options) -> Disparity {
    Matcher::new(options).compute(left, right, &Runtime::new().unwrap()).unwrap()
}

fn bits(found: &Disparity) -> ([Array2<u32>; 2], Array2<bool>) {
    ([&found.disparity, &found.confidence].map(|map| map.view().mapv(f32::to_bits)), found.valid.clone())
}

#[test]
fn a_real_pair_gets_the_same_good_match_everywhere() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    for quality in [Quality::Fast, Quality::Accurate] {
        let matcher = Matcher::new(Options { quality, ..Options::default() });
        let all: Vec<_> =
            runtimes().map(|runtime| matcher.compute(left.view(), right.view(), &runtime).unwrap()).collect();
        assert!(all.iter().all(|found| bits(found) == bits(&all[0])));
        assert!(bad_share(all[0].disparity.view()) < 0.13);
        assert_eq!(all[0].warning, None);
    }
}

#[test]
fn the_type_channels_and_layout_change_nothing() {
    let pair = [motorcycle("left"), motorcycle("right")];
    let expected = bits(&matched(pair[0].view(), pair[1].view(), Options::default()));

    let [left, right] = pair.each_ref().map(|image| image.mapv(|value| 200 + 16 * u16::from(value)));
    assert_eq!(bits(&matched(left.view(), right.view(), Options::default())), expected);
    let [left, right] = pair
        .each_ref()
        .map(|image| image.t().mapv(|value| f32::from(value) / 255.0).as_standard_layout().to_owned());
    assert_eq!(bits(&matched(left.t(), right.t(), Options::default())), expected);
    let [left, right] = pair.each_ref().map(|image| image.view().insert_axis(Axis(2)));
    let colours = [&left, &right].map(|image| image.broadcast((250, 370, 3)).unwrap());
    assert_eq!(bits(&matched(colours[0], colours[1], Options::default())), expected);
}

#[test]
fn nan_and_transparency_are_masks() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    let mask = Array2::from_shape_fn(left.dim(), |(y, x)| y + x > 90);
    let expected = matched(Image::from(left.view()).with_mask(mask.view()), right.view(), Options::default());
    assert_eq!(expected.disparity.view().mapv(f32::is_finite), mask);

    let holed = Array2::from_shape_fn(left.dim(), |at| if mask[at] { left[at].into() } else { f32::NAN });
    assert_eq!(bits(&matched(holed.view(), right.view(), Options::default())), bits(&expected));
    let with_alpha =
        Array3::from_shape_fn((250, 370, 2), |(y, x, channel)| [left[[y, x]], mask[[y, x]].into()][channel]);
    assert_eq!(bits(&matched(with_alpha.view(), right.view(), Options::default())), bits(&expected));
}

#[test]
fn a_calibration_serves_the_next_pair() {
    let (left, right, runtime) = (motorcycle("left"), motorcycle("right"), Runtime::new().unwrap());
    let first = matched(left.view(), right.view(), Options::default());
    let matcher = Matcher::new(Options::default()).with_calibration(first.calibration.clone());
    assert_eq!(bits(&matcher.compute(left.view(), right.view(), &runtime).unwrap()), bits(&first));
    let top = matcher.compute(left.slice(s![..60, ..]), right.slice(s![..60, ..]), &runtime).unwrap();
    assert_eq!(top.calibration, first.calibration);
}

#[test]
fn faults_of_the_rig_are_named() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    let options = Options { disparity_range: Some((0, 35)), ..Options::default() };
    let swapped = matched(right.view(), left.view(), options);
    assert!(matches!(swapped.warning, Some(Warning::OutsideRange { is_swapped: true, .. })));
    let shifted = matched(left.slice(s![14.., ..]), right.slice(s![..-14, ..]), options);
    assert_eq!(shifted.warning, Some(Warning::NotRectified { rows: 14 }));
    assert!(!shifted.valid.iter().any(|&valid| valid));
    let floats = right.mapv(|value| f32::from(value) / 255.0);
    assert_eq!(matched(left.view(), floats.view(), options).warning, Some(Warning::DifferentScales));
}

#[test]
fn priors_and_misalignment_give_the_same_bits_everywhere() {
    let (left, right) = (motorcycle("left"), motorcycle("right"));
    let (left, right) = (left.slice(s![2.., ..]), right.slice(s![..-2, ..]));
    let first = matched(left, right, Options::default());
    assert!((first.calibration.misalignment.rows - 2.0).abs() < 0.2);
    let disparity = first.disparity.view();
    let lowest = disparity.mapv(|disparity| disparity.max(15.0));
    let hints =
        Array2::from_shape_fn(
            left.dim(),
            |(y, x)| if (y + x) % 41 == 0 { disparity[[y, x]] } else { f32::NAN },
        );
    let previous = Some((disparity, first.confidence.view()));
    let priors =
        Priors { lowest: Some(lowest.view()), hints: Some(hints.view()), previous, ..Priors::default() };
    let matcher = Matcher::new(Options::default());
    let all: Vec<_> =
        runtimes().map(|runtime| matcher.compute_with(left, right, &priors, &runtime).unwrap()).collect();
    assert!(all.iter().all(|found| bits(found) == bits(&all[0])));
    assert!(all[0].disparity.view().iter().zip(&lowest).all(|(found, lowest)| found >= lowest));
}

#[test]
fn progress_counts_up_to_its_total() {
    let (left, right, steps) = (motorcycle("left"), motorcycle("right"), Mutex::new(Vec::new()));
    let runtime =
        Runtime::new().unwrap().with_progress(|done, total| steps.lock().unwrap().push((done, total)));
    let matcher = Matcher::new(Options { quality: Quality::Accurate, ..Options::default() });
    matcher.compute(left.view(), right.view(), &runtime).unwrap();
    assert_eq!(*steps.lock().unwrap(), [(1, 4), (2, 4), (3, 4), (4, 4)]);
}

#[test]
fn bad_input_is_an_error() {
    let (image, runtime) = (Array3::<u8>::ones((20, 30, 5)), Runtime::new().unwrap());
    let (grey, mask) = (Image::from(image.slice(s![.., .., 0])), Array2::from_elem((2, 3), true));
    let refused =
        |left: Image, right: Image, options| match Matcher::new(options).compute(left, right, &runtime) {
            Err(Error::Invalid { argument, .. } | Error::Shape { argument, .. }) => argument,
            other => panic!("got {other:?}"),
        };
    let (usual, empty) = (Options::default(), image.slice(s![..0, .., 0]));
    assert_eq!(refused(grey.clone(), image.slice(s![1.., .., 0]).into(), usual), "right");
    assert_eq!(refused(empty.into(), empty.into(), usual), "left");
    assert_eq!(refused(image.view().into(), grey.clone(), usual), "left");
    assert_eq!(refused(Image::from(image.view()).with_bands(), grey.clone(), usual), "images");
    assert_eq!(refused(grey.clone().with_mask(mask.view()), grey.clone(), usual), "mask");
    for range in [(5, 4), (0, i16::MAX), (i16::MIN, 0)] {
        let options = Options { disparity_range: Some(range), ..usual };
        assert_eq!(refused(grey.clone(), grey.clone(), options), "disparity_range");
    }
    for range in [(1.0, 1.0), (2.0, 1.0), (0.0, f64::NAN), (0.0, f64::INFINITY)] {
        assert_eq!(
            refused(grey.clone(), grey.clone(), Options { value_range: Some(range), ..usual }),
            "value_range"
        );
    }
}
