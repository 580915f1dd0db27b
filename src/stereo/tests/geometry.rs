use ndarray::Array3;

use crate::stereo::Misalignment;
use crate::stereo::plane::{Plane, Points};
use crate::support::runtimes;

#[test]
fn a_plane_is_found_though_a_third_of_the_points_lie_off_it() {
    let (truth, mut points) = (Plane { level: 3.0, per_column: 0.25, per_row: -0.5 }, Points::<64>::NONE);
    for index in 0..64 {
        let place = [(index / 8) as f32 - 3.5, (index % 8) as f32 - 3.5];
        points.set(index, place, truth.at(place) + if index % 3 == 0 { 25.0 } else { 0.0 }, 1.0);
    }
    let found = Plane::default().fit(&points, &[8.0, 4.0, 2.0, 1.0], 0.01);
    let errors =
        [found.level - truth.level, found.per_column - truth.per_column, found.per_row - truth.per_row];
    assert!(errors.iter().all(|error| error.abs() < 1e-3), "{found:?}");
}

#[test]
fn resampling_moves_a_ramp_by_the_offset_at_each_place() {
    let ramp = Array3::from_shape_fn((30, 201, 3), |(y, _, channel)| (8 * y + channel) as u8);
    let misalignment = Misalignment { rows: -1.5, per_column: 0.004, per_row: 0.02 };
    for runtime in runtimes() {
        let moved = misalignment.resample(ramp.view(), &runtime).unwrap();
        for ((y, x, channel), &value) in
            moved.view().indexed_iter().filter(|((y, ..), _)| (5..26).contains(y))
        {
            let source = y as f32 - 1.5 + 0.004 * (x as f32 - 100.0) + 0.02 * (y as f32 - 14.5);
            assert!((f32::from(value) - 8.0 * source - channel as f32).abs() < 1.0, "at {y}, {x}");
        }
    }
}
