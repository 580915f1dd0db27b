import numpy as np
import pytest

import labelfield as lf

CAMERA = {"focal_length": 800, "baseline": 0.2, "offset": 12}


def test_points_project_back_to_their_pixels(rng):
    disparity = rng.uniform(0, 50, (6, 9))
    across, down, depth = np.moveaxis(lf.stereo.points(disparity, **CAMERA, principal_point=(4, 2)), 2, 0)
    y, x = np.indices(disparity.shape)
    np.testing.assert_allclose(800 * across / depth + 4, x, atol=1e-4)
    np.testing.assert_allclose(800 * down / depth + 2, y, atol=1e-4)
    np.testing.assert_allclose(800 * (across - 0.2) / depth + 4 + 12, x - disparity, atol=1e-4)
    np.testing.assert_array_equal(lf.stereo.depth(disparity, **CAMERA), depth)


def test_any_q_matrix_is_a_projective_map(rng):
    disparity, matrix = rng.uniform(1, 50, (6, 9)), rng.random((4, 4))
    y, x = np.indices(disparity.shape)
    homogeneous = np.dstack([x, y, disparity, np.ones_like(x)]) @ matrix.T
    np.testing.assert_allclose(
        lf.stereo.points(disparity, Q=matrix), homogeneous[..., :3] / homogeneous[..., 3:], rtol=1e-5
    )


def test_what_has_no_depth_is_nan():
    result = lf.StereoResult(
        np.float32([[8, 8, -12, -20, np.nan]]), np.array([[1, 0, 1, 1, 1]], bool), (-20, 8)
    )
    np.testing.assert_allclose(
        lf.stereo.depth(result, **CAMERA), [[8, np.nan, np.nan, np.nan, np.nan]], rtol=1e-6
    )
    assert np.isnan(lf.stereo.points(result, **CAMERA)[0, 1:]).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "calibration is missing"),
        ({"Q": np.eye(4), "baseline": 1}, TypeError, "either"),
        ({"Q": np.eye(3)}, ValueError, "Q has shape"),
        ({"focal_length": 1, "baseline": 0}, ValueError, "baseline is 0"),
    ],
)
def test_bad_calibrations_are_named(options, error, message):
    with pytest.raises(error, match=message):
        lf.stereo.depth(np.ones((2, 2)), **options)
