import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf
from labelfield._refine import _calibration, _probabilities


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
        (lambda p: p[0, 0], {}, r"expected \(H, W, classes\)"),
        (lambda p: np.log(p[..., 0]), {}, "For logits, apply a sigmoid"),
        (lambda p: p.argmax(2), {}, "for labels, call refine_labels"),
        (lambda p: np.uint8(p[..., 0] > 0.5), {}, "For a hard mask, call refine_labels"),
        (lambda p: np.stack([p[..., 0]] * 170), {}, r"pass probabilities\[..., None\]"),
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


def iou(found, truth):
    return np.sum(found & truth) / np.sum(found | truth)


def smooth_noise(rng, shape, sigma):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return noise / noise.std()


@pytest.mark.parametrize("radius", [3, 5, 8, 13])
@pytest.mark.parametrize("contrast", [40, 150])
@pytest.mark.parametrize("kind", ["soft", "one-hot", "labels"])
def test_a_sure_lesion_survives_in_a_scan_with_air(rng, radius, contrast, kind):
    z, y, x = np.mgrid[:32, :80, :80]
    lesion = np.sqrt((z - 16) ** 2 + (y - 34) ** 2 + (x - 44) ** 2) <= radius
    tissue = 100 - contrast * ndimage.gaussian_filter(lesion * 1.0, 0.7)
    scan = np.where(np.hypot(y - 40, x - 40) < 36, tissue, -1000) + rng.normal(0, 12, lesion.shape)
    inside = 0.95 * ndimage.gaussian_filter(lesion * 1.0, 0.6) if kind == "soft" else lesion
    result = lf.refine_labels(lesion, scan) if kind == "labels" else lf.refine(inside[..., None], scan)
    assert iou(result.labels == 1, lesion) > 0.9


@pytest.mark.parametrize("width", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("contrast", [0, 10, 80])
@pytest.mark.parametrize("kind", ["soft", "one-hot", "labels"])
def test_sure_roads_survive_however_faint(rng, width, contrast, kind):
    y, x = np.mgrid[:256, :256]
    road = (abs(y - 60.2 - x / 2) < 0.55 * width) | (abs(x - 150 - 20 * np.sin(y / 30)) < width / 2)
    grey = 100 + contrast * road + 20 * ~(road & (contrast > 0)) * smooth_noise(rng, road.shape, 4)
    image = ndimage.gaussian_filter(grey[..., None] + rng.normal(0, 4, (256, 256, 3)), (0.7, 0.7, 0))
    inside = 1 / (1 + np.exp(4.5 - 7 * road - 0.7 * smooth_noise(rng, road.shape, 2)))
    result = (
        lf.refine_labels(road, image)
        if kind == "labels"
        else lf.refine(inside if kind == "soft" else road, image)
    )
    assert iou(result.labels == 1, road) > 0.9


@pytest.mark.parametrize("radius", [1.5, 3, 6, 12])
def test_a_few_bright_cells_survive(rng, radius):
    y, x = np.mgrid[:400, :400]
    cells = np.any([np.hypot(y - v, x - u) < radius for v, u in [(50, 60), (200, 300), (350, 100)]], axis=0)
    image = 200 + 3000 * ndimage.gaussian_filter(cells * 1.0, 1) + rng.normal(0, 10, y.shape)
    assert iou(lf.refine(np.where(cells, 0.8, 0.2), image).labels == 1, cells) > 0.9


@pytest.fixture
def street(rng):
    """Two wavy halves, a disc and a pole five pixels wide: an image and the truth."""
    y, x = np.mgrid[:192, :256]
    truth = np.int32(y > 90 + 12 * np.sin(x / 9))
    truth[np.hypot(y - 50, x - 60) < 25], truth[20:170, 180:185] = 2, 3
    colours = np.array([[90, 140, 200], [110, 110, 100], [190, 80, 70], [60, 60, 60]])
    return colours[truth] + 8 * smooth_noise(rng, (192, 256, 3), (1, 1, 0)), truth


def shifted(labels, *steps):
    return ndimage.shift(labels, steps, order=0, mode="nearest")


def upsampled(truth, factor):
    """What a network gives that sees `factor` pixels as one."""
    return ndimage.gaussian_filter(np.eye(truth.max() + 1)[truth], [0.6 * factor] * truth.ndim + [0])


@pytest.mark.parametrize("factor", [6, 10])
@pytest.mark.parametrize("turn", [np.asarray, lambda array: array.swapaxes(0, 1)])
def test_upsampled_borders_snap_and_a_lost_pole_returns(street, factor, turn):
    image, truth = map(turn, street)
    probabilities = upsampled(shifted(truth, 2, 2), factor)
    labels = lf.refine(probabilities, image).labels
    assert np.mean(labels != truth) < 0.2 * np.mean(probabilities.argmax(2) != truth)
    assert iou(labels == 3, truth == 3) > 0.8


def test_a_volume_snaps_along_every_axis(rng):
    offsets = np.moveaxis(np.indices((24, 64, 64)), 0, -1) * (2, 1, 1) - (24, 32, 32)
    truth, vague = np.linalg.norm(offsets, axis=-1) < 15, np.linalg.norm(offsets - 2, axis=-1) < 15
    image = truth + rng.normal(0, 0.15, truth.shape)
    inside = ndimage.gaussian_filter(vague * 1.0, (1.5, 3, 3))
    assert iou(vague, truth) < 0.75
    assert iou(lf.refine(inside[..., None], image, spacing=(2, 1, 1)).labels == 1, truth) > 0.95
    assert iou(lf.refine_labels(vague, image, spacing=(2, 1, 1)).labels, truth) > 0.95


def test_sharp_clean_output_is_left_alone_unless_strength_asks(street):
    image, truth = street
    probabilities = upsampled(truth, 1)
    probabilities[150, 20] = [0.6, 0.4, 0, 0]
    np.testing.assert_array_equal(lf.refine(probabilities, image).labels, probabilities.argmax(2))
    assert lf.refine(probabilities, image, strength=2).labels[150, 20] == 1


def test_the_default_changes_without_a_jump(street, rng):
    def calibrated(probabilities):
        found = _probabilities.read(probabilities, None)
        return _calibration.calibrate_whole(found.labels, found.margins, colours, [1, 1], 1)

    colours, lowered = np.uint8(street[0]), shifted(street[1], 2, 2)
    snaps = [calibrated(upsampled(lowered, factor)).snap for factor in np.arange(1, 6, 0.05)]
    assert (snaps[0], max(snaps)) == (0, 1)
    assert np.abs(np.diff(snaps)).max() < 0.2
    specks = rng.random(lowered.shape)
    weights = [
        calibrated(np.where(specks < share, 1, lowered > 0) * 0.9).smoothing for share in np.arange(60) / 5e3
    ]
    assert weights[0] == 0
    assert np.abs(np.diff(weights)).max() < 0.3 * max(weights)


@pytest.mark.parametrize(
    ("dtype", "certain"), [(float, 1), (np.float16, 1), (np.uint8, 255), (np.uint16, 65535)]
)
def test_one_class_is_that_class_against_the_rest(street, dtype, certain):
    image, truth = street
    given = (certain * upsampled(truth, 8)[..., 2]).astype(dtype)
    expected = lf.refine(np.dstack([certain - np.float32(given), given]), image).labels
    np.testing.assert_array_equal(lf.refine(given, image).labels, expected)
    np.testing.assert_array_equal(lf.refine(given[..., None], image).labels, expected)


def test_masked_pixels_sway_nothing(street, rng):
    image, truth = street
    probabilities, mask = upsampled(truth, 8), np.indices(truth.shape).sum(axis=0) % 90 > 20
    expected = lf.refine(probabilities, image, mask=mask).labels
    probabilities[~mask], image[~mask] = rng.normal(size=((~mask).sum(), 4)), 1e6
    np.testing.assert_array_equal(lf.refine(probabilities, image, mask=mask).labels, expected)
    assert np.mean(expected[mask] == truth[mask]) > 0.985


SPOILERS = {
    "blocky": lambda rng, truth: truth[4::8, 4::8].repeat(8, 0).repeat(8, 1),
    "speckled": lambda rng, truth: np.where(
        rng.random(truth.shape) < 0.1, rng.integers(0, 4, truth.shape), truth
    ),
    "rough": lambda rng, truth: ndimage.map_coordinates(
        truth,
        np.indices(truth.shape) + 3 * smooth_noise(rng, (2, *truth.shape), (0, 12, 12)),
        order=0,
        mode="nearest",
    ),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_hard_labels_improve_and_keep_their_numbers(street, rng, kind):
    image, truth = street
    numbers = np.array([-7, 0, 300, 20], np.int16)
    given = numbers[SPOILERS[kind](rng, truth)]
    labels = lf.refine_labels(given, image).labels
    assert labels.dtype == given.dtype
    assert np.mean(labels != numbers[truth]) < 0.25 * np.mean(given != numbers[truth])
    np.testing.assert_array_equal(lf.refine_labels(given, image, strength=0).labels, given)


def test_small_objects_survive_beside_a_rough_large_one(rng):
    y, x = np.mgrid[:300, :300]
    small = np.any([np.hypot(y - 30, x - 50 * radius + 50) < radius for radius in (2, 3, 4, 5)], axis=0)
    truth, given = ((np.hypot(y - 180, x - 150) < radius) | small for radius in (95, 100))
    labels = lf.refine_labels(given, truth + rng.normal(0, 0.1, truth.shape)).labels
    assert np.mean(labels != truth) < 0.1 * np.mean(given != truth)
    assert labels[small].mean() > 0.95


def test_correct_labels_stay(street):
    image, truth = street
    np.testing.assert_array_equal(lf.refine_labels(truth, image).labels, truth)
    np.testing.assert_array_equal(lf.refine_labels(truth).labels, truth)


def test_a_boolean_mask_stays_boolean_and_loses_speckle_without_an_image(street, rng):
    disc = street[1] == 2
    labels = lf.refine_labels(disc ^ (rng.random(disc.shape) < 0.03)).labels
    assert labels.dtype == bool
    assert iou(labels, disc) > 0.97


def test_masked_labels_stay_or_become_nodata(street):
    image, truth = street
    given, mask = np.uint8(shifted(truth, 3, 0)), np.indices(truth.shape)[1] > 50
    result = lf.refine_labels(given, image, mask=mask)
    np.testing.assert_array_equal(result.valid, mask)
    np.testing.assert_array_equal(result.labels[~mask], given[~mask])
    expected = np.where(mask, result.labels, 255)
    np.testing.assert_array_equal(lf.refine_labels(given, image, mask=mask, nodata=255).labels, expected)
    np.testing.assert_array_equal(
        lf.refine_labels(np.where(mask, given, 255), image, nodata=255).labels, expected
    )


@pytest.mark.parametrize("specks", [0, 0.03])
def test_thousands_of_instances_take_the_memory_of_a_few(rng, specks):
    y, x = np.mgrid[:800, :800]
    numbers = 1 + rng.permutation(2500)[y // 16 * 50 + x // 16]
    truth = numbers * (np.hypot(y % 16 - 7.5, x % 16 - 7.5) < 6)
    given, image = np.roll(truth, 0 if specks else 2, 1), (truth > 0) + rng.normal(0, 0.1, truth.shape)
    given = np.where(rng.random(truth.shape) < specks, rng.integers(0, 2501, truth.shape), given)
    tracemalloc.start()
    labels = lf.refine_labels(given, image).labels
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.mean(labels != truth) < 0.2 * np.mean(given != truth)
    assert peak < 300 * truth.size


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.full((4, 5), 0.5), {}, "For probabilities, call refine"),
        (np.zeros(5, int), {}, r"expected \(H, W\) or \(D, H, W\)"),
        (np.zeros((4, 5), int), {"image": np.zeros((5, 4))}, r"image has shape \(5, 4\)"),
        (np.zeros((4, 5), np.uint8), {"nodata": -1}, "nodata is -1; expected 0 to 255"),
        (np.zeros((4, 5), bool), {"nodata": 2}, "boolean labels cannot hold"),
    ],
)
def test_mistakes_in_labels_are_named(labels, options, message):
    with pytest.raises(ValueError, match=message):
        lf.refine_labels(labels, **options)
