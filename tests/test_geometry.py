import re
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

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


def test_max_depth_leaves_out_what_is_farther():
    camera = {"focal_length": 100, "baseline": 1, "max_depth": 10}
    np.testing.assert_array_equal(lf.stereo.depth([[25, 12.5, 5]], **camera), [[4, 8, np.nan]])
    assert np.isnan(lf.stereo.points([[25, 12.5, 5]], **camera)).all(axis=2).tolist() == [
        [False, False, True]
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "form", [lambda c: c, lambda c: c * np.uint16(257), lambda c: c / 255, lambda c: c[..., 0]]
)
def test_another_reader_opens_a_point_cloud(tmp_path, rng, dtype, form):
    points, colours = rng.normal(5e6, 9, (5, 7, 3)).astype(dtype), rng.integers(0, 256, (5, 7, 4), np.uint8)
    points[0, 0], points[1, 1, 2] = np.nan, np.inf
    lf.io.write_points(tmp_path / "cloud.ply", points, form(colours))
    cloud, kept = trimesh.load(tmp_path / "cloud.ply"), np.isfinite(points).all(axis=2)
    np.testing.assert_array_equal(cloud.vertices, points[kept])
    expected = colours[kept][:, [0, 1, 2] if form(colours).ndim == 3 else [0, 0, 0]]
    np.testing.assert_array_equal(cloud.colors[:, :3], expected)


@pytest.mark.parametrize(
    ("name", "points", "colours", "message"),
    [
        ("a.obj", np.ones((2, 3)), None, ".ply"),
        ("a.ply", np.ones((3, 2)), None, "points has shape"),
        ("a.ply", np.ones((2, 3)), np.ones((3, 3)), "colours has shape"),
        ("a.ply", np.ones((2, 3)), np.full((2, 3), 200.0), "from 0 to 1"),
        ("a.ply", np.ones((2, 3)), np.full((2, 3), 300), "from 0 to 255"),
    ],
)
def test_a_bad_cloud_is_not_written(tmp_path, name, points, colours, message):
    with pytest.raises(ValueError, match=message):
        lf.io.write_points(tmp_path / name, points, colours)
    assert not list(tmp_path.iterdir())


def test_the_manual_s_rectification_gives_a_wall_s_distance(texture):
    cv2 = pytest.importorskip("cv2")
    camera, wall = np.array([[400.0, 0, 160], [0, 400, 120], [0, 0, 1]]), texture(400, 520)
    rotation, translation = (
        Rotation.from_rotvec([0.03, -0.02, 0.04]).as_matrix(),
        np.array([[-0.1], [0.004], [0]]),
    )
    from_wall = np.array([[1 / 200, 0, -1.3], [0, 1 / 200, -1], [0, 0, 2]])
    views = from_wall, rotation @ from_wall + translation * [0, 0, 1]
    raw_left, raw_right = (cv2.warpPerspective(wall, camera @ view, (320, 240)) for view in views)
    names = {
        "K1": camera,
        "K2": camera,
        "D1": np.zeros(5),
        "D2": np.zeros(5),
        "R": rotation,
        "T": translation,
    }
    names |= {"lf": lf, "raw_left": raw_left, "raw_right": raw_right}
    page = (Path(__file__).parent.parent / "docs/stereo.md").read_text("utf-8")
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names)
    distances = names["cloud"] @ names["R1"][:, 2]
    assert np.mean(np.abs(distances - 2) < 0.05) > 0.85
