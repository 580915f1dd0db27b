"""Stereo on real rigs and hard scenes: what is found, and what is at least not valid."""

import warnings

import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf


def grain(rng, shape, blur):
    values = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return values / values.std()


def filmed(rng, *views, noise=2):
    return [(view + rng.normal(0, noise, view.shape)).clip(0, 255).round().astype(np.uint8) for view in views]


def is_bad(result, truth):
    return np.abs(result.disparity - truth)[np.isfinite(truth)] > 2


def lowered(image, rows, per_column):
    y, x = np.mgrid[: image.shape[0], : image.shape[1]]
    source = y - rows - per_column * (x - (image.shape[1] - 1) / 2)
    return ndimage.map_coordinates(image, [source, x], mode="nearest")


@pytest.fixture
def grey(motorcycle):
    return motorcycle[0][..., 1] / 1, motorcycle[1][..., 1] / 1, motorcycle[2]


@pytest.mark.parametrize("disparity_range", [None, (0, 255)])
def test_thin_poles_at_full_hd_are_found_or_not_valid(rng, disparity_range):
    wall, paint = (
        level + 14 * (grain(rng, (1080, 1950), 1) + grain(rng, (1080, 1950), 3)) for level in (140, 95)
    )
    left, right = wall[:, :1920].copy(), wall[:, 30:].copy()
    poles = {width: slice(x, x + width) for width, x in [(8, 401), (10, 702), (12, 1003), (20, 1400)]}
    for columns in poles.values():
        left[:, columns] = right[:, columns.start - 111 : columns.stop - 111] = paint[:, columns]
    result = lf.match_stereo(*filmed(rng, left, right), disparity_range)
    is_near = np.abs(result.disparity - 111) < 2
    for width, columns in poles.items():
        assert is_near[:, columns].mean() > 0.75 or width < 12
        assert (result.valid & ~is_near)[:, columns].mean() < 0.2


@pytest.mark.parametrize("period", [11, 14.5, 23])
def test_a_fence_is_right_or_not_valid_and_leaves_the_range_narrow(rng, period):
    wall, x = 120 + 25 * grain(rng, (360, 646), 1.5), np.arange(640)
    views = [wall[:, :640].copy(), wall[:, 6:].copy()]
    for view, along in zip(views, (x, x + 19), strict=True):
        inside = (along > 140) & (along < 540)
        view[80:300, inside] = 125 + 70 * np.tanh(3 * np.sin(2 * np.pi * along[inside] / period))
    result = lf.match_stereo(*filmed(rng, *views))
    assert (result.valid & (np.abs(result.disparity - 19) > 3))[80:300, 141:540].mean() < 0.15
    assert result.disparity_range[1] - result.disparity_range[0] < 160


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_a_blank_slanted_wall_gets_the_plane_of_its_posters(rng, quality):
    wall = np.full((240, 400), 170.0)
    for top, left in (10, 20), (190, 40), (20, 320), (180, 310), (100, 5):
        wall[top : top + 40, left : left + 50] += 30 * grain(rng, (40, 50), 1)
    y, x = np.mgrid[:240, :400]
    truth = 6 + 0.04 * x + 0.02 * y
    left = ndimage.map_coordinates(wall, [y, x - truth], mode="nearest")
    result = lf.match_stereo(*filmed(rng, left, wall, noise=1), (0, 47), quality=quality)
    assert np.mean(np.abs(result.disparity - truth)[60:170, 90:310] < 2) > 0.9
    assert np.median(result.confidence[60:170, 90:310]) < 0.7


@pytest.mark.parametrize(("rows", "per_column"), [(1, 0), (-3, 0), (0.4, 0.0087), (-1, -0.005)])
@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_misalignment_is_measured_and_removed(grey, quality, rows, per_column):
    left, right, truth = grey
    aligned = lf.match_stereo(left, right, (0, 69), quality=quality)
    result = lf.match_stereo(left, lowered(right, rows, per_column), (0, 69), quality=quality)
    assert aligned.misalignment == (0, 0, 0)
    assert (np.abs(np.subtract(result.misalignment, (rows, per_column, 0))) < (0.2, 5e-4, 5e-4)).all()
    assert is_bad(result, truth).mean() < 1.1 * is_bad(aligned, truth).mean()


@pytest.mark.parametrize("disparity_range", [None, (0, 69)])
def test_a_vertical_rig_is_named(grey, disparity_range):
    with pytest.warns(lf.StereoWarning, match="vertical rig"):
        assert not lf.match_stereo(grey[0].T, grey[1].T, disparity_range).valid.any()


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_swapped_cameras_match_as_in_a_mirror(grey, quality):
    left, right, _ = grey
    plain = lf.match_stereo(left, right, (0, 69), quality=quality, value_range=(0, 255))
    swapped = lf.match_stereo(left[:, ::-1], right[:, ::-1], (-69, 0), quality=quality, value_range=(0, 255))
    assert np.mean(np.abs(swapped.disparity[:, ::-1] + plain.disparity) < 1) > 0.99
    with pytest.warns(lf.StereoWarning, match="swapped"):
        assert np.median(lf.match_stereo(right, left, quality=quality).disparity) < -20


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_confidence_is_the_chance_of_being_right(motorcycle, quality):
    *pair, truth = motorcycle
    result = lf.match_stereo(*pair, (0, 69), quality=quality)
    known = np.isfinite(truth)
    chances, is_right, valid = result.confidence[known], ~is_bad(result, truth), result.valid[known]
    assert result.confidence.dtype == np.float32
    bins = np.digitize(chances, [0.5, 0.7, 0.85, 0.95, 0.99])
    assert np.abs(np.bincount(bins, chances - is_right)).sum() < 0.03 * known.sum()
    assert is_right[valid].mean() > 0.97
    assert valid[is_right].mean() > 0.87
    assert chances[valid].min() > 0.839


def test_what_is_nearer_than_the_range_has_little_confidence(grey):
    left, right, truth = grey
    with warnings.catch_warnings(action="ignore"):
        result = lf.match_stereo(left, right, (0, 35))
    outside = np.isfinite(truth) & (truth > 39)
    assert result.confidence[outside].mean() < 0.4
    assert result.valid[outside].mean() < 0.05


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_sparse_hints_remove_errors_though_some_are_wrong(grey, rng, quality):
    left, right, truth = grey
    is_hinted = (rng.random(truth.shape) < 0.02) & np.isfinite(truth)
    hints = np.where(is_hinted, truth, np.nan)
    hints = np.where(is_hinted & (rng.random(truth.shape) < 0.05), rng.uniform(0, 69, truth.shape), hints)
    plain, hinted = (
        lf.match_stereo(left, right, (0, 69), hints=each, quality=quality) for each in (None, hints)
    )
    assert is_bad(hinted, truth).mean() < 0.7 * is_bad(plain, truth).mean()


@pytest.mark.parametrize("quality", ["fast", "accurate"])
@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_for_each_pixel_decide_between_equal_matches(rng, quality, sign):
    scene = np.tile(rng.integers(0, 256, (80, 16), np.uint8), 14)
    left, right = scene[:, :200], np.roll(scene, -5 * sign, axis=1)[:, :200]
    truth = sign * np.where(np.arange(80)[:, None] < 40, 5.0, 21.0) * np.ones(200)
    result = lf.match_stereo(left, right, (truth - 4, truth + 4), quality=quality)
    assert result.disparity_range == (truth.min() - 4, truth.max() + 4)
    assert np.abs(result.disparity - truth).max() <= 4
    assert np.mean(np.abs(result.disparity - truth) < 1) > 0.9


def test_the_previous_frame_steadies_valid_and_hides_no_new_object(grey, rng):
    left, right, _ = grey
    frames = [filmed(rng, left, right, noise=3) for _ in range(6)]
    alone, steadied = [lf.match_stereo(*frame, (0, 69)) for frame in frames], [None]
    for frame in frames:
        steadied.append(lf.match_stereo(*frame, (0, 69), init=steadied[-1]))
    flicker = [np.diff([each.valid for each in results[-4:]], axis=0).mean() for results in (steadied, alone)]
    assert flicker[0] < 0.5 * flicker[1]

    left[40:80, 300:340] = right[40:80, 238:278] = 120 + 30 * grain(rng, (40, 40), 1)
    result = lf.match_stereo(*filmed(rng, left, right, noise=3), (0, 69), init=steadied[-1])
    assert np.mean((result.valid & (np.abs(result.disparity - 62) < 1))[46:74, 306:334]) > 0.9


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"hints": np.ones((3, 3))}, ValueError, r"hints has shape \(3, 3\); expected \(20, 30\)"),
        ({"init": np.ones((20, 30))}, TypeError, "init is a ndarray"),
        ({"disparity_range": (np.full((20, 30), np.nan), 9)}, ValueError, "without any number"),
        ({"disparity_range": (9 * np.eye(20, 30), 9 - 9 * np.eye(20, 30))}, ValueError, "lowest first"),
        ({"disparity_range": (9 * np.eye(20, 30), 5)}, ValueError, "lowest first"),
        ({"hints": np.ones((20, 30)), "method": lf.stereo.Paper()}, ValueError, "takes no hints"),
    ],
)
def test_bad_priors_are_named(options, error, message):
    with pytest.raises(error, match=message):
        lf.match_stereo(np.ones((20, 30)), np.ones((20, 30)), **options)


def test_wild_hints_change_little(shifted, rng):
    hints = rng.choice([np.nan, np.inf, -np.inf, 1e30, -1e30, 4e4], (90, 150))
    np.testing.assert_allclose(lf.match_stereo(*shifted(7), (0, 15), hints=hints).disparity, 7, atol=0.1)
