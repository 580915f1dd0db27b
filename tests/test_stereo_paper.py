"""The method of Dvornikov and Goshin, as written."""

import numpy as np
import pytest
import reference

import labelfield as lf

FORMS = [
    lf.Binary(9, threshold=1),
    lf.Linear(3),
    lf.Linear(4, cap=10),
    lf.Quadratic(1),
    lf.Quadratic(2, cap=20),
]


def block_costs(left, right, disparities, block, outside):
    """Costs of (H, W, K) disparities."""
    left, right = (np.pad(image.astype(float), block // 2, mode="edge") for image in (left, right))
    costs = np.full(disparities.shape, float(outside))
    for (y, x, k), disparity in np.ndenumerate(disparities):
        if 0 <= (other := x - disparity) < disparities.shape[1]:
            rows = np.s_[y : y + block]
            costs[y, x, k] = np.abs(left[rows, x : x + block] - right[rows, other : other + block]).mean()
    return costs


def test_the_model_has_block_costs_on_intensities_as_given(rng):
    left, right = rng.integers(0, 4096, (2, 9, 14, 3))
    model = lf.stereo.model(left, right, (-3, 6), block=3, pairwise=lf.Potts(2), outside=50)
    grey = (image @ [0.299, 0.587, 0.114] for image in (left, right))
    expected = block_costs(*grey, np.broadcast_to(np.arange(-3, 7), (9, 14, 10)), 3, 50)
    np.testing.assert_allclose(model.unary, expected, rtol=1e-5)
    assert model.pairwise == lf.Potts(2)


@pytest.mark.parametrize("pairwise", FORMS, ids=repr)
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_the_pyramid_equals_a_naive_one(rng, pairwise, levels):
    # Multiples of 16 keep the means whole, and so the sums exact.
    pairs = [16.0 * rng.integers(0, 5, (2, 11, 21))]
    for _ in range(1, levels):
        even = np.pad(pairs[-1], [(0, 0), *((0, side % 2) for side in pairs[-1].shape[1:])], mode="edge")
        pairs.append(even.reshape(2, even.shape[1] // 2, 2, -1, 2).mean(axis=(2, 4)))
    found = None
    for level, (left, right) in reversed(list(enumerate(pairs))):
        low, high = -5 // 2**level, -(-10 // 2**level)
        if found is None:
            labels = np.broadcast_to(np.arange(low, high + 1), (*left.shape, high - low + 1))
        else:
            base = 2 * np.kron(found, np.ones((2, 2), int))[: left.shape[0], : left.shape[1]]
            labels = np.clip(base - 1, low, high - 3)[..., None] + np.arange(4)
        found = reference.propagate(block_costs(left, right, labels, 1, 12), pairwise, 2, labels)

    method = lf.stereo.Paper(levels=levels, corrections=4, iterations=2, block=1, pairwise=pairwise)
    np.testing.assert_array_equal(lf.match_stereo(*pairs[0], (-5, 10), method=method).disparity, found)


def test_the_defaults_match_a_photograph(motorcycle):
    left, right, truth = motorcycle
    result = lf.match_stereo(left, right, (0, 69), method=lf.stereo.Paper())
    assert np.mean(np.abs(result.disparity - truth)[np.isfinite(truth) & result.valid] > 2) < 0.15


def test_a_target_energy_stops_the_finest_level(rng):
    pair = rng.integers(0, 60, (2, 30, 40))

    def run(**options):
        return lf.match_stereo(*pair, (0, 9), method=lf.stereo.Paper(levels=1, **options)).disparity

    target = lf.stereo.model(*pair, (0, 9)).energy(run(iterations=2))
    np.testing.assert_array_equal(run(iterations=50, target_energy=target), run(iterations=2))
    assert (run(iterations=50) != run(iterations=2)).any()


def test_masks(shifted):
    left, right = shifted(6)
    mask = np.ones(left.shape, bool)
    mask[30:50, 60:80] = False
    result = lf.match_stereo(
        left * mask, right * mask, (0, 15), left_mask=mask, right_mask=mask, method=lf.stereo.Paper()
    )
    np.testing.assert_array_equal(np.isnan(result.disparity), ~mask)
    assert np.mean(result.disparity[mask] == 6) > 0.97
    assert not result.valid[30:50, 60:80].any()


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="block is 4; expected an odd"):
        lf.stereo.model(np.ones((5, 5)), np.ones((5, 5)), (0, 2), block=4)
    with pytest.raises(ValueError, match="levels is 0"):
        lf.stereo.Paper(levels=0)
    with pytest.raises(MemoryError, match="GB"):
        lf.stereo.model(np.ones((4000, 4000), np.uint8), np.ones((4000, 4000), np.uint8), (-16000, 16000))
