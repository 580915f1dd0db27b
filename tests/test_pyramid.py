import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf


@pytest.mark.parametrize("name", lf.pyramid.FILTERS)
@pytest.mark.parametrize("shape", [(1, 1), (7, 12), (20, 9, 3)])
def test_halving_equals_filtering_then_decimating(rng, name, shape):
    image = expected = rng.random(shape)
    taps = lf.pyramid.FILTERS[name]
    assert sum(taps) == pytest.approx(1, abs=1e-4)
    for axis in 0, 1:
        expected = ndimage.correlate1d(expected, taps, axis, mode="nearest", origin=len(taps) % 2 - 1)
    np.testing.assert_allclose(lf.pyramid.halve(image, filter=name), expected[::2, ::2], atol=1e-6)


def test_bytes_and_masks_keep_their_type():
    half = lf.pyramid.halve(np.array([[10, 11, 255], [11, 11, 255]], np.uint8))
    assert (half.dtype, half.tolist()) == (np.uint8, [[11, 255]])
    assert lf.pyramid.halve(np.array([[0, 0, 0, 0], [0, 1, 0, 0]], bool)).tolist() == [[True, False]]


def test_missing_pixels_do_not_spread():
    image = np.full((8, 8), 3.0)
    image[:2, :3] = np.nan
    expected = np.full((4, 4), 3.0)
    expected[0, 0] = np.nan
    for stored in image, np.ma.array(np.nan_to_num(image), mask=np.isnan(image)):
        np.testing.assert_allclose(lf.pyramid.halve(stored, filter="lowpass"), expected, atol=1e-3)


def test_expanding_undoes_halving_of_blocks(rng):
    fine = lf.pyramid.expand(rng.integers(0, 9, (4, 5)), (7, 10))
    np.testing.assert_array_equal(lf.pyramid.expand(lf.pyramid.build(fine, 2)[1], fine.shape), fine)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="filter is 'box'"):
        lf.pyramid.halve(np.ones((4, 4)), filter="box")
    with pytest.raises(ValueError, match="levels is 0"):
        lf.pyramid.build(np.ones((4, 4)), 0)
    with pytest.raises(ValueError, match=r"labels has shape \(4, 4\); expected \(2, 2\)"):
        lf.pyramid.expand(np.ones((4, 4)), (4, 4))
