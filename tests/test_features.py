import numpy as np
import pytest
from scipy import ndimage
from skimage.color import rgb2lab

import labelfield as lf
from labelfield.features import Features, bhattacharyya, describe, likelihood_distance


def test_lab_is_scikit_images(rng):
    image = rng.integers(0, 256, (37, 41, 3), np.uint8)
    np.testing.assert_allclose(lf.features.lab(image, value_range=(0, 255)), rgb2lab(image), atol=0.02)
    grey = lf.features.lab(image[..., 0], value_range=(0, 255))
    np.testing.assert_allclose(grey, rgb2lab(image[..., [0, 0, 0]])[..., :1], atol=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (37, 70)])
def test_wavelet_frames_are_spread_filters(rng, shape):
    plane = rng.normal(size=shape)
    frames, details = lf.features.wavelet_frames(plane, 3), []
    for level in range(3):
        low, high = np.zeros((2, 4 * 2**level + 1))
        low[:: 2**level], high[:: 2**level] = [1, 4, 6, 4, 1], [1, -4, 6, -4, 1]
        *bands, plane = (
            ndimage.correlate1d(ndimage.correlate1d(plane, down, 0, mode="mirror"), right, 1, mode="mirror")
            / 256
            for down, right in ((high, low), (low, high), (high, high), (low, low))
        )
        details += bands
    np.testing.assert_allclose(frames.details, np.dstack(details), atol=1e-5)
    np.testing.assert_allclose(frames.approximation, plane, atol=1e-5)


def test_one_channel_gets_the_lloyd_max_levels(rng):
    result = lf.features.quantise(rng.normal(10_000, 1, (140, 140)), 4)
    np.testing.assert_allclose(
        np.sort(result.centres[:, 0]) - 10_000, [-1.51, -0.453, 0.453, 1.51], atol=0.06
    )


def test_each_pixel_gets_its_nearest_centre_and_masked_ones_place_none(rng):
    values, mask = rng.normal(size=(30, 40, 2)), np.tile(np.arange(40) < 30, (30, 1))
    values[~mask] = 50
    result = lf.features.quantise(values, 16, mask=mask)
    distances = np.linalg.norm(values[:, :, None] - result.centres, axis=3)
    np.testing.assert_array_equal(result.codes, distances.argmin(axis=2) + 1)
    assert result.centres.shape == (16, 2)
    assert result.centres.max() < 5


@pytest.fixture
def described(rng):
    """Features of every kind, labels, and their descriptions."""
    labels, mask = rng.integers(0, 4, (30, 40)), rng.random((30, 40)) > 0.1
    values = rng.normal(size=(30, 40, 6)) * (1 + labels[..., None]) + labels[..., None]
    features = Features((lf.features.quantise(values[..., 0], 5),), values[..., 1:4], values[..., 4:], mask)
    return features, labels * mask, describe(features, labels)


def test_descriptions_are_each_regions_statistics(described):
    features, labels, regions = described
    for row, inside in enumerate(labels == label for label in (1, 2, 3)):
        assert regions.sizes[row] == inside.sum()
        counts = np.bincount(features.quantised[0].codes[inside], minlength=6)[1:]
        np.testing.assert_allclose(regions.histograms[0][row], counts / inside.sum(), rtol=1e-5)
        np.testing.assert_allclose(
            regions.variances[row], np.mean(features.details[inside] ** 2, axis=0), atol=0.02
        )
        np.testing.assert_allclose(regions.means[row], features.vectors[inside].mean(axis=0), rtol=1e-4)
    deviations = features.vectors[labels > 0] - regions.means[labels[labels > 0] - 1]
    np.testing.assert_allclose(regions.covariance, np.cov(deviations.T, bias=True), atol=1e-3)


def test_pooling_describes_the_union(described):
    features, labels, regions = described
    pooled, union = regions.pooled([1, 0, 1]), describe(features, labels % 2)
    for name in "sizes", "histograms", "variances", "means":
        np.testing.assert_allclose(getattr(pooled, name), getattr(union, name), rtol=1e-4)


def test_bhattacharyya_has_its_formulas(described):
    regions = described[2]
    (p, q), (a, b) = regions.histograms[0][[0, 2]], regions.variances[[0, 2]]
    step = regions.means[0] - regions.means[2]
    expected = (
        -np.log(0.01 + 0.99 * np.sqrt(p * q).sum()) + 0.5 * np.log((a + b) / (2 * np.sqrt(a * b))).sum()
    )
    distances = bhattacharyya(regions, regions)
    assert distances[0, 2] == pytest.approx(
        expected + step @ np.linalg.solve(regions.covariance, step) / 8, 1e-4
    )
    np.testing.assert_allclose(distances.diagonal(), 0, atol=1e-5)


def test_likelihood_distances_have_their_formulas(described):
    features, _, regions = described
    shares = 0.99 * regions.histograms[0].T[features.quantised[0].codes - 1] + 0.01 / 5
    bands = features.details[:, :, None] ** 2 / regions.variances + np.log(2 * np.pi * regions.variances)
    steps, precision = features.vectors[:, :, None] - regions.means, np.linalg.inv(regions.covariance)
    common = np.einsum("yxi,ij,yxj->yx", features.vectors, precision, features.vectors)[..., None]
    squares = np.einsum("yxki,ij,yxkj->yxk", steps, precision, steps) - common
    expected = -np.log(shares) + (bands.sum(axis=3) + squares) / 2
    np.testing.assert_allclose(likelihood_distance(features, regions), expected, rtol=1e-4)


def test_smoothing_shares_a_pixel_with_near_centres():
    quantised = lf.features.quantise([[0, 1, 100]], 3, smoothing=1)
    (shares,) = describe(Features((quantised,)), [[1, 0, 0]]).histograms[0]
    odds = np.exp(-0.5 * quantised.centres[:, 0] ** 2)
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=1e-6)


@pytest.mark.parametrize("source", ["intensity", "lightness", "approximation"])
@pytest.mark.parametrize("use", [["texture"], ["colour"], ["intensity"], ["texture", "colour", "intensity"]])
def test_any_subset_gives_finite_distances_on_a_flat_image(use, source):
    image = np.repeat(np.tile([[[200, 30, 30]], [[30, 30, 200]]], (1, 20, 1)), 10, axis=0)
    features = lf.features.extract(image, use=use, source=source)
    assert len(features.quantised) + (features.details is not None) == len(use)
    regions = describe(features, 1 + (image[..., 0] < 100))
    assert np.isfinite(bhattacharyya(regions, regions)).all()
    assert np.isfinite(likelihood_distance(features, regions)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lf.features.extract([[1, 2]], use=["shape"]), "use is"),
        (lambda: lf.features.extract([[1, 2]], use=["colour"]), "grey"),
        (lambda: lf.features.wavelet_frames(np.ones((4, 4, 3))), "grey has shape"),
        (lambda: lf.features.quantise([[1, np.nan]], 2), "NaN"),
        (lambda: Features(), "one feature or more"),
        (lambda: describe(Features(details=[[[1]]]), [[1, 1]]), "labels has shape"),
        (
            lambda: likelihood_distance(
                Features(details=[[[1, 2]]]), describe(Features(details=[[[1]]]), [[1]])
            ),
            "same",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_masked_arrays_place_no_centre_and_make_no_wavelet():
    values = np.ma.masked_equal([[0, 2, 10, 12, -9999]], -9999)
    assert sorted(lf.features.quantise(values, 2).centres.ravel()) == [1, 11]
    with pytest.raises(ValueError, match=r"grey has .* unmasked"):
        lf.features.wavelet_frames(values)


def test_vectors_whose_channels_are_alike_have_distances(rng):
    for _ in range(20):
        vectors = rng.uniform(0, 65535, (30, 40, 1)) * [1, 0.7, 0.3]
        regions = lf.features.describe(lf.features.Features(vectors=vectors), 1 + (vectors[..., 0] > 30_000))
        assert 1 < lf.features.bhattacharyya(regions, regions)[0, 1] < 2


@pytest.mark.parametrize("covariance", [np.eye(3), np.ones((2, 2)), -np.eye(2), np.full((2, 2), np.nan)])
def test_a_covariance_is_checked(covariance):
    with pytest.raises(ValueError, match="covariance has"):
        lf.features.describe(lf.features.Features(vectors=np.ones((1, 1, 2))), [[1]], covariance=covariance)


def test_work_in_strips_joins_up(rng, monkeypatch):
    image = rng.random((61, 50, 3))
    expected = lf.segment(image, classes=3, method="paper").labels, lf.detect_motion(*image.T).mask
    monkeypatch.setattr(lf._arrays, "_STRIP", 700)
    np.testing.assert_equal(
        (lf.segment(image, classes=3, method="paper").labels, lf.detect_motion(*image.T).mask), expected
    )
