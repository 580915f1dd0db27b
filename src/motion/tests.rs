//! The private kernels against naive references and closed forms.

use ndarray::{Array2, Array3, s};
use proptest::prelude::*;
use rand::RngExt;

use super::cells::{Colours, cells, to_rgb, to_ycbcr};
use super::labels::{BACKGROUND, Labels};
use super::lighting::Samples;
use super::{ForegroundDetector, Options};
use crate::Runtime;
use crate::image::Image;
use crate::support::{random, runtimes, seeded, side};

fn colours<'a>(image: impl Into<Image<'a>>, runtime: &Runtime) -> Colours {
    cells(&image.into().screen("frame", runtime).unwrap(), runtime).unwrap()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_cell_has_the_mean_colour_of_its_pixels(h in side(), w in side(), channels in 1..=4_usize, mut random in random()) {
        let bytes = Array3::from_shape_simple_fn((h, w, channels), || random.random_range(1..=255_u8));
        let floats = bytes.mapv(f32::from);
        for runtime in runtimes() {
            let (found, from_floats) = (colours(bytes.view(), &runtime), colours(floats.view(), &runtime));
            for (y, x) in ndarray::indices(found.shape()) {
                prop_assert_eq!(found.row(y), from_floats.row(y));
                let pixels = floats.slice(s![2 * y..h.min(2 * y + 2), 2 * x..w.min(2 * x + 2), ..]);
                for (channel, value) in to_rgb(found.row(y).map(|plane| plane[x])).into_iter().enumerate() {
                    let mean = pixels.slice(s![.., .., if channels < 3 { 0 } else { channel }]).mean().unwrap();
                    prop_assert!((value - mean).abs() < 1e-3);
                }
            }
        }
    }
}

#[test]
fn masked_pixels_have_no_share_in_a_cell() {
    let values = ndarray::array![[1.0, 90.0, 90.0, 90.0, 2.0, 4.0], [90.0, 90.0, 90.0, 90.0, 90.0, 90.0]];
    let used = values.mapv(|value: f32| value < 90.0);
    for runtime in runtimes() {
        let found = colours(Image::from(values.view()).with_mask(used.view()), &runtime);
        assert!(matches!(found.row(0)[0], [1.0, gap, 3.0] if gap.is_nan()));
    }
}

#[test]
fn grey_has_no_chroma() {
    assert!(to_ycbcr([80.0; 3]).into_iter().zip([80.0, 0.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn the_gain_and_the_drift_are_those_of_the_light() {
    let runtime = Runtime::new().unwrap();
    let scene = Array2::from_shape_fn((160, 200), |(y, x)| (60 + (7 * y + 3 * x) % 90) as f32);
    let (background, labels) =
        (colours(scene.view(), &runtime), Labels::filled([80, 100], BACKGROUND).unwrap());
    let under = |light: fn(usize) -> f32| {
        let frame = Array2::from_shape_fn(scene.dim(), |(y, x)| scene[[y, x]] * light(x));
        Samples::new(&colours(frame.view(), &runtime), &background, &labels)
    };
    assert_eq!(under(|x| if x < 60 { 0.0 } else { 2.0 }).gain(1.0), (2.0, true));
    assert_eq!(under(|x| if x < 60 { 2.0 } else { 1.0 }).gain(1.0), (1.0, false));

    let drift = under(|x| 0.95 + x as f32 / 2000.0).drift(&labels, 1.0, 1.0);
    for x in [20, 50, 80] {
        assert!((drift.row(40)(x) - (0.95 + x as f32 / 1000.0)).abs() < 0.005);
    }
}

#[test]
fn a_cell_learns_the_mean_and_the_variance_of_its_noise() {
    let mut random = <crate::support::Random as rand::SeedableRng>::seed_from_u64(0);
    let (mut detector, runtime) = (ForegroundDetector::new(Options::default()), Runtime::new().unwrap());
    for _ in 0..300 {
        let frame = Array2::from_shape_simple_fn((32, 32), || random.random_range(97.0..103.0_f32));
        detector.update(frame.view(), &runtime).unwrap();
    }
    // The planes of Y and of its variance. A pixel's is 6² / 12, and a cell has four. Huber's weights take a little.
    let cells = detector.state().unwrap().cells;
    let [mean, variance] = [0, 3].map(|plane| cells.slice(s![plane, .., ..]).mean().unwrap());
    assert!((mean - 100.0).abs() < 0.1 && (0.5..0.8).contains(&variance), "{mean}, {variance}");
}
