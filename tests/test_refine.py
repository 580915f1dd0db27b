import numpy as np
import pytest

import labelfield as lf


def classify(rng, truth, count, confidence=2.5):
    odds = np.exp(confidence * np.eye(count)[truth] + rng.normal(size=(*truth.shape, count)))
    return odds / odds.sum(-1, keepdims=True)


@pytest.fixture
def landscape(rng):
    """A dozen classes, of which 0 is roads two pixels wide: probabilities, an image and the truth."""
    y, x = np.mgrid[:160, :160]
    truth = 1 + (y // 40 * 4 + (x + y // 3) // 45) % 11
    truth[(y // 2 == 30) | (x // 2 == 55) | ((x - y) // 2 == 20)] = 0
    image = rng.uniform(40, 215, (12, 3))[truth] + rng.normal(0, 10, (160, 160, 3))
    return classify(rng, truth, 12), image, truth


@pytest.mark.parametrize(("with_image", "roads"), [(True, 0.97), (False, 0.88)])
def test_speckle_goes_and_thin_roads_stay(landscape, with_image, roads):
    probabilities, image, truth = landscape
    labels = lf.refine(probabilities, image if with_image else None).labels
    assert (probabilities.argmax(2) == truth).mean() < 0.8
    assert (labels == truth).mean() > 0.99
    assert (labels[truth == 0] == 0).mean() > roads


def test_a_blurred_border_moves_to_the_images(rng):
    x = np.arange(80) + np.zeros((50, 1))
    inside = 1 / (1 + np.exp((44 - x) / 6))
    labels = lf.refine(np.dstack([1 - inside, inside]), (x >= 40) + rng.normal(0, 0.05, x.shape)).labels
    np.testing.assert_array_equal(labels, x >= 40)


@pytest.mark.parametrize("channels", [None, 1, 3, 7])
def test_volumes_with_any_channels(rng, channels):
    truth = (np.linalg.norm(np.indices((12, 20, 20)) - 9, axis=0) < 7).astype(int)
    image = truth if channels is None else truth[..., None] * rng.uniform(1, 9, channels)
    assert (lf.refine(classify(rng, truth, 3, 1.5), image, spacing=(2, 1, 1)).labels == truth).mean() > 0.995


def test_distant_planes_smooth_each_other_less():
    inside = np.full((3, 30, 30), 0.01)
    inside[1] = 0.7
    probabilities = np.stack([1 - inside, inside], axis=-1)
    assert not lf.refine(probabilities).labels.any()
    assert lf.refine(probabilities, spacing=(10, 1, 1)).labels[1].all()


def test_strength_runs_from_the_most_probable_class_to_one_class(landscape):
    probabilities = landscape[0].astype(np.float32)
    np.testing.assert_array_equal(lf.refine(probabilities, strength=0).labels, probabilities.argmax(2))
    assert len(np.unique(lf.refine(probabilities[:40, :40], strength=1000).labels)) == 1


def test_zero_is_floored_not_forbidden():
    labels = np.zeros((9, 9), int)
    labels[4, 4] = 1
    for count in 2, 5:
        assert not lf.refine(np.eye(count, dtype=bool)[labels]).labels.any()


@pytest.mark.parametrize(
    ("total", "dtype"), [(100, np.uint8), (255, np.uint8), (10_000, np.uint16), (100, float)]
)
def test_scaled_probabilities(landscape, total, dtype):
    probabilities, image, _ = landscape
    scaled = np.rint(total * probabilities).astype(dtype)
    assert (lf.refine(scaled, image).labels == lf.refine(probabilities, image).labels).mean() > 0.998


def test_masks_and_class_values(landscape):
    probabilities, image, truth = landscape
    mask = np.ones(truth.shape, bool)
    mask[:10] = False
    probabilities[:10] = -9999
    probabilities[10:20, :, 3] = image[20:30] = np.nan
    result = lf.refine(probabilities, image, mask=mask, class_values=10 + 10 * np.arange(12), nodata=255)
    assert (result.labels[:30] == 255).all()
    assert (result.labels[30:] == 10 + 10 * truth[30:]).mean() > 0.99
    np.testing.assert_array_equal(result.valid, result.labels != 255)
    assert (lf.refine(probabilities, mask=mask).labels[:20] == -1).all()


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (np.log, {}, "not logits or costs: apply a softmax"),
        (lambda p: -np.log(p), {}, "expected the classes on that axis"),
        (lambda p: np.moveaxis(p, 2, 0), {}, "For classes first"),
        (lambda p: np.rint(255 * np.moveaxis(p[:, 1:2].repeat(50, 1), 2, 0)), {}, "For classes first"),
        (
            lambda p: np.random.default_rng(0).dirichlet([1] * 3, (1, 20, 300)).transpose(0, 3, 1, 2),
            {},
            "first",
        ),
        (lambda p: np.full((2, 30, 40), 0.5), {}, "For classes first"),
        (lambda p: p[..., 0], {}, r"np.stack\(\[1 - p, p\]"),
        (
            np.copy,
            {"image": np.ones((3, 160, 160))},
            r"image has shape \(3, 160, 160\), with its bands first",
        ),
        (np.copy, {"strength": -1}, "strength is -1"),
        (np.copy, {"spacing": (1, 1, 1)}, "spacing is"),
        (np.copy, {"class_values": [1, 2]}, "expected 12 whole numbers"),
        (np.copy, {"nodata": 0}, "nodata is 0, which is also a class"),
    ],
)
def test_mistakes_are_named(landscape, spoil, options, message):
    with pytest.raises(ValueError, match=message):
        lf.refine(spoil(landscape[0]), **options)
