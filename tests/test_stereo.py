"""What the default matcher finds."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf


@pytest.fixture(params=["fast", "accurate"])
def match(request):
    return partial(lf.match_stereo, quality=request.param)


def bad_percent(result, truth):
    return 100 * np.mean(np.abs(result.disparity - truth)[np.isfinite(truth)] > 2)


def test_a_photograph_with_and_without_its_range(motorcycle):
    left, right, truth = motorcycle
    given, estimated = lf.match_stereo(left, right, (0, 69)), lf.match_stereo(left, right)
    assert (given.disparity.dtype, given.valid.dtype, given.disparity_range) == (np.float32, bool, (0, 69))
    assert np.isfinite(given.disparity).all()
    assert bad_percent(given, truth) < 8
    assert bad_percent(estimated, truth) < bad_percent(given, truth) + 0.5
    low, high = estimated.disparity_range
    assert low <= truth.min() < truth[np.isfinite(truth)].max() <= high < 100


@pytest.mark.parametrize("kind", ["colour", "grey", "bands"])
def test_accurate_makes_fewer_mistakes(motorcycle, kind):
    *pair, truth = motorcycle
    pair = [image[..., {"grey": 1, "bands": [0, 0, 1, 1, 2]}.get(kind, slice(None))] for image in pair]
    options = {"disparity_range": (0, 69), "channels": "bands" if kind == "bands" else None}
    fast, accurate = (lf.match_stereo(*pair, quality=quality, **options) for quality in ("fast", "accurate"))
    assert bad_percent(accurate, truth) < 0.93 * bad_percent(fast, truth)
    assert accurate.valid.mean() > 0.8


@pytest.mark.parametrize(("noise", "gain"), [(5, 1), (15, 1), (0, 2), (0, 1 / 8)])
def test_accurate_keeps_its_lead_in_poor_light(motorcycle, rng, noise, gain):
    left, right, truth = motorcycle
    pair = [
        (view + rng.normal(0, noise, view.shape)).clip(0, 255).round() for view in (left, gain * 1.0 * right)
    ]
    fast, accurate = (lf.match_stereo(*pair, (0, 69), quality=quality) for quality in ("fast", "accurate"))
    assert bad_percent(accurate, truth) < 0.93 * bad_percent(fast, truth)


def test_a_range_past_the_width_is_named_as_given(motorcycle):
    with pytest.warns(lf.StereoWarning, match=r"disparity_range \(800, 900\)"):
        lf.match_stereo(*motorcycle[:2], (800, 900))


def test_accurate_keeps_a_thin_pole(shifted, rng):
    left, right = (np.dstack([image] * 3) for image in shifted(4))
    left[:, 80:83] = right[:, 62:65] = rng.integers(0, 100, (90, 3, 1)) + np.array([150, 0, 0])
    disparity = lf.match_stereo(left, right, (0, 31), quality="accurate").disparity
    assert np.mean(np.abs(disparity[:, 80:83] - 18) < 1) > 0.9
    assert np.mean(np.abs(np.delete(disparity, [80, 81, 82], axis=1) - 4) < 1) > 0.995


def test_exposure_hardly_matters(match, motorcycle):
    left, right, truth = motorcycle
    assert bad_percent(match(left, 0.7 * right + 20, (0, 69)), truth) < 9


@pytest.mark.parametrize(
    ("disparity", "disparity_range"),
    [(-7, (-20, 5)), (7, (0, 15)), (0, (-4, 4)), (12, (12, 12)), (5, (-900, 900)), (40, None)],
)
def test_a_shift_is_found_across_the_whole_width(match, shifted, disparity, disparity_range):
    result = match(*shifted(disparity), disparity_range=disparity_range)
    np.testing.assert_allclose(result.disparity, disparity, atol=0.05)
    column = np.arange(150) - disparity
    in_view = (column >= 0) & (column < 150)
    assert not result.valid[:, ~in_view].any()
    assert result.valid[:, in_view].mean() > 0.97


@pytest.mark.parametrize(
    ("across", "down", "start"), [(0, 0, 10.5), (0.08, 0, 6), (0, 0.15, 5), (-0.05, 0.05, 25)]
)
def test_slanted_planes_to_a_fifth_of_a_pixel(match, texture, across, down, start):
    scene = texture(160, 300).astype(float)
    y, x = np.mgrid[:160, :250]
    truth = start + across * x + down * y
    result = match(ndimage.map_coordinates(scene, [y, x + 50 - truth]), scene[:, 50:], (0, 47))
    assert np.abs(result.disparity - truth).mean() < 0.2


def test_occlusions_are_marked_and_filled_from_behind(match, shifted, texture):
    left, right = shifted(4, 120, 200)
    left[30:90, 90:150] = right[30:90, 70:130] = texture(60, 60)
    truth, occluded = np.full(left.shape, 4), np.zeros(left.shape, bool)
    truth[30:90, 90:150] = 20
    occluded[30:90, 74:90] = True
    result = match(left, right, (0, 31))
    assert (~result.valid[occluded]).mean() > 0.85
    assert result.valid[~occluded].mean() > 0.9
    assert np.mean(np.abs(result.disparity - truth)[occluded] < 1) > 0.85


@pytest.mark.parametrize("side", [0, 1])
def test_masked_pixels_match_nothing_and_sway_nothing(match, shifted, rng, side):
    pair, mask = shifted(6), np.ones((90, 150), bool)
    mask[:, :20] = mask[:8] = mask[40:60, 70:90] = False
    results = []
    for junk in (0, 255, rng.integers(0, 256, (~mask).sum())):
        pair[side][~mask] = junk
        results.append(match(*pair, (0, 20), **{("left_mask", "right_mask")[side]: mask}))
    for result in results[1:]:
        np.testing.assert_array_equal(result.disparity, results[0].disparity)
        np.testing.assert_array_equal(result.valid, results[0].valid)
    disparity, valid = results[0].disparity, results[0].valid
    np.testing.assert_array_equal(np.isnan(disparity), ~mask & (side == 0))
    assert np.nanmax(np.abs(disparity - 6)) < 0.5
    assert not valid[~np.roll(mask, 6 * side, axis=1)].any()


def test_black_borders_in_both_images_give_no_false_depth(match, shifted):
    y, x = np.mgrid[:90, :150]
    mask = (x > 15 + y // 6) & (x < 140 - y // 9) & (y > 6)
    left, right = (image * mask for image in shifted(9))
    result = match(left, right, (0, 20), left_mask=mask, right_mask=mask)
    assert np.abs(result.disparity[mask] - 9).max() < 1


def test_scattered_holes_leave_the_rest_matched(match, shifted, rng):
    left, right = (np.where(rng.random(image.shape) < 0.1, np.nan, image) for image in shifted(6))
    result = match(left, right, (0, 20))
    assert np.mean(np.abs(result.disparity - 6)[~np.isnan(left)] < 0.5) > 0.99
    assert result.valid.mean() > 0.7


@pytest.mark.parametrize("name", ["left_mask", "right_mask"])
def test_nothing_is_valid_if_an_image_is_wholly_masked(match, shifted, name):
    result = match(*shifted(3), **{name: np.zeros((90, 150), bool)})
    assert not result.valid.any()
    assert np.isnan(result.disparity).all() == (name == "left_mask")


def test_a_blank_pair_has_nothing_valid():
    result = lf.match_stereo(np.full((40, 50), 7), np.full((40, 50), 7), (0, 9))
    assert np.isfinite(result.disparity).all()
    assert not result.valid.any()


@pytest.mark.parametrize("disparity_range", [(0, 63), None])
def test_an_unrectified_pair_is_named(motorcycle, disparity_range):
    left, right, _ = motorcycle
    with pytest.warns(lf.StereoWarning, match="not rectified.* 16 rows too low") as caught:
        result = lf.match_stereo(left[16:], right[:-16], disparity_range)
    assert result.valid.mean() < 0.2
    assert caught[0].filename == __file__


def test_a_swapped_pair_is_named(motorcycle):
    left, right, _ = motorcycle
    with pytest.warns(lf.StereoWarning, match="swapped"):
        result = lf.match_stereo(right, left, (0, 63))
    assert result.valid.mean() < 0.2


@pytest.mark.parametrize("disparity_range", [(0, 63), None])
def test_two_scales_are_named(motorcycle, disparity_range):
    with pytest.warns(lf.StereoWarning, match="different scales"):
        assert not lf.match_stereo(motorcycle[0] / 1, motorcycle[1] / 255, disparity_range).valid.any()


def test_too_narrow_a_range_is_named(shifted):
    with pytest.warns(lf.StereoWarning, match=r"outside disparity_range \(0, 15\)"):
        assert not lf.match_stereo(*shifted(30), (0, 15)).valid.any()


@pytest.mark.parametrize("disparity_range", [(0, 3), (0, 63)])
def test_unrelated_images_are_named(texture, disparity_range):
    with pytest.warns(lf.StereoWarning):
        assert lf.match_stereo(texture(90, 150), texture(90, 150), disparity_range).valid.mean() < 0.3


@pytest.mark.filterwarnings("ignore::labelfield.StereoWarning")
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 40), (40, 1), (2, 2), (8, 8), (33, 65), (129, 3), (1, 5000), (5000, 2)]
)
@pytest.mark.parametrize("disparity_range", [(0, 15), (-300, -200), (-16383, 16383), None])
def test_small_and_thin_images_give_the_same_result_each_time(rng, shape, disparity_range):
    left, right = rng.random((2, *shape))
    first, second = (lf.match_stereo(left, right, disparity_range) for _ in range(2))
    assert first.disparity.shape == first.valid.shape == shape
    low, high = first.disparity_range
    assert ((low <= first.disparity) & (first.disparity <= high)).all()
    np.testing.assert_array_equal(first.disparity, second.disparity)


def test_twenty_four_megapixels_over_320_disparities(texture):
    scene = np.tile(texture(500, 6300, blur=2), (8, 1))
    result = lf.match_stereo(scene[:, :6000], scene[:, 290:6290], (0, 319))
    assert np.mean(np.abs(result.disparity[::7, ::7] - 290) < 0.5) > 0.999


def test_a_result_is_frozen_brief_and_picklable(shifted):
    result = lf.match_stereo(*shifted(0), (0, 7))
    assert repr(result) == "StereoResult(shape=(90, 150), disparity_range=(0, 7), valid=100%)"
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).disparity, result.disparity)
    with pytest.raises(AttributeError):
        result.valid = None


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"right": np.ones((20, 31))},
            ValueError,
            r"left has shape \(20, 30\) and right has shape \(20, 31\)",
        ),
        ({"left": np.ones((0, 30))}, ValueError, "left is empty"),
        ({"left": np.ones(30)}, ValueError, r"left has shape \(30,\); expected"),
        ({"left": "left.png"}, TypeError, "left is 'left.png'; expected an array"),
        ({"right": None}, TypeError, "right is None"),
        ({"right": np.ones((20, 30), complex)}, TypeError, "right has dtype complex128"),
        ({"disparity_range": (9, 2)}, ValueError, r"disparity_range is \(9, 2\); expected the lowest first"),
        ({"disparity_range": 64}, TypeError, r"disparity_range is 64; expected \(lowest, highest\)"),
        ({"disparity_range": (0, 7.5)}, TypeError, "disparity_range is 7.5; expected a whole number"),
        ({"disparity_range": (0, 10**9)}, ValueError, "expected -16383 to 16383"),
        ({"left_mask": np.ones((20, 30))}, TypeError, "left_mask has dtype float64; expected booleans"),
        (
            {"right_mask": np.ones((2, 3), bool)},
            ValueError,
            r"right_mask has shape \(2, 3\); expected \(20, 30\)",
        ),
        ({"quality": "best"}, ValueError, "quality is 'best'"),
        ({"method": "sgm"}, TypeError, "method is 'sgm'"),
        ({"value_range": (1, 1)}, ValueError, "value_range is"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        lf.match_stereo(**{"left": np.ones((20, 30)), "right": np.ones((20, 30))} | options)


def test_an_impossible_size_is_refused_before_any_work():
    huge = np.broadcast_to(np.uint8(0), (2_000_000, 2_000_000))
    with pytest.raises(MemoryError, match=r"GB .* lf\.dask .* chunks"):
        lf.match_stereo(huge, huge, (0, 63))
