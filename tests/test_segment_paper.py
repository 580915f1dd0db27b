import itertools

import numpy as np
import pytest

import labelfield as lf
from labelfield import segmentation as stages
from labelfield.features import Features, bhattacharyya, describe


def block_features(deviations):
    """Features whose 4×4 blocks have exactly these deviations, and the blocks' numbers."""
    details = np.kron(deviations, np.ones((4, 4)))[..., None]
    return Features(details=details), stages.blocks(details.shape[:2], 4)


def test_heterogeneity_is_the_median_less_the_least_distance(rng):
    features, numbers = block_features(rng.uniform(1, 9, (4, 5)))
    regions = describe(features, numbers)
    distances = bhattacharyya(regions, regions).reshape(4, 5, 4, 5)
    for (y, x), found in np.ndenumerate(stages.block_heterogeneity(numbers, regions).reshape(4, 5)):
        near = [distances[y, x, i, j] for i, j in np.ndindex(4, 5) if max(abs(i - y), abs(j - x)) == 1]
        assert found == pytest.approx(np.median(near) - min(near))


def test_the_closest_kept_neighbours_pair_first_and_once():
    features, numbers = block_features([[10, 11, 11.1, 13, 90, 91, 500]])
    pairs = stages.block_pairs(numbers, describe(features, numbers), np.arange(7) != 5)
    assert pairs.tolist() == [0, 1, 1, 0, 0, 0, 0]


def test_prototypes_come_from_pure_blocks(rng):
    deviations = np.repeat([[2] * 4 + [6] + [20] * 4], 6, axis=0) * rng.uniform(0.98, 1.02, (6, 9))
    prototypes, blocks = stages.block_prototypes(block_features(deviations)[0], 3, side=4)
    found = np.sort(np.sqrt(prototypes.variances[:, 0]))
    np.testing.assert_allclose(found[[0, -1]], [2, 20], rtol=0.03)
    assert blocks.shape == (24, 36)


def test_single_blocks_stand_in_for_missing_pairs():
    prototypes, _ = stages.block_prototypes(block_features([[1, 5, 30]])[0], 3, side=4)
    np.testing.assert_allclose(np.sort(prototypes.variances[:, 0]), [1, 25, 900], atol=0.02)


def test_local_distances_are_those_of_each_window(rng, monkeypatch):
    monkeypatch.setattr("labelfield.segmentation.paper._windows._STRIP", 100)
    mask = rng.random((17, 19)) > 0.2
    features = lf.features.extract(rng.random((17, 19, 3)), levels=1, mask=mask, smoothing=5)
    classes = describe(features, rng.integers(1, 4, mask.shape))
    found = stages.local_distances(features, classes, radius=2)
    for y, x in itertools.product(range(2, 15), range(2, 17, 4)):
        window = np.zeros(mask.shape, int)
        window[y - 2 : y + 3, x - 2 : x + 3] = 1
        np.testing.assert_allclose(
            found[y, x], bhattacharyya(describe(features, window), classes)[0], rtol=1e-4
        )


def test_seeds_are_each_classs_most_reliable_pixels_at_each_radius(rng):
    distances, expected = rng.random((12, 14, 3)), np.zeros((12, 14), int)
    margins = np.dstack([np.delete(distances, k, axis=2).min(axis=2) - distances[..., k] for k in range(3)])
    for radius in range(3):
        padded = np.pad([distances, margins], ((0, 0), (radius,) * 2, (radius,) * 2, (0, 0)), "reflect")
        sums, leads = sum(
            padded[:, y : y + 12, x : x + 14] for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1)
        )
        for k in range(3):
            members = [tuple(place) for place in np.argwhere(sums.argmin(axis=2) == k)]
            free = sorted(
                (place for place in members if not expected[place]), key=lambda place: -leads[place][k]
            )
            for place in free[: -(-len(members) // 8)]:
                expected[place] = k + 1
    np.testing.assert_array_equal(stages.reliable_seeds(distances, 0.375, radius=2), expected)


def test_speeds_are_posterior_probabilities(rng):
    distances, priors = rng.uniform(0, 9, (5, 6, 3)), rng.random((5, 6, 3))
    odds = priors[:, :, None] / priors[..., None] * np.exp(distances[..., None] - distances[:, :, None])
    np.testing.assert_allclose(
        stages.posterior_speeds(distances, priors=priors), 1 / odds.sum(axis=3) + 1e-3, 1e-4
    )


def test_the_method_is_its_stages(mosaic):
    image = mosaic[0]
    features = lf.features.extract(image, levels=2).with_bands([0, 1, 4])
    classes, _ = stages.block_prototypes(features, 3, side=32)
    seeds = stages.reliable_seeds(stages.local_distances(features, classes), 0.2)
    speeds = stages.posterior_speeds(lf.features.likelihood_distance(features, classes))
    method = stages.Paper(levels=2, bands=[0, 1, 4], block=32, seed_share=0.2)
    labels = lf.segment(image, classes=3, method=method).labels
    np.testing.assert_array_equal(labels, lf.fast_marching(seeds, speeds, order=1).labels)


@pytest.mark.parametrize("priors", ["equal", "local"])
def test_examples_are_good_prototypes(mosaic, priors):
    image, truth, examples = mosaic
    assert (
        np.mean(lf.segment(image, examples=examples, method=stages.Paper(priors=priors)).labels == truth)
        > 0.85
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (8, 8), (33, 65, 3)])
def test_small_and_masked_images_get_labels(rng, shape):
    mask = np.indices(shape[:2]).sum(axis=0) % 7 < 6
    result = lf.segment(rng.random(shape), classes=2, method="paper", mask=mask)
    np.testing.assert_array_equal(result.valid, mask)
