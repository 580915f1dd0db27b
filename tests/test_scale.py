"""No outlier fools the scale, and no rare object or shadow is lost to it."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import labelfield as lf


def patched(image, value, share=0.1):
    image = image.copy()
    image[: int(share * image.shape[0]), : int(share * image.shape[1])] = value
    return image


def stamped(image):
    text = patched(np.zeros(image.shape, bool), True) & (np.arange(image.shape[1]) % 6 < 3)
    return np.where(text, 255, image // 4 + 10)


def lamp(image):
    """A bright patch that is not flat."""
    return image + patched(np.zeros(image.shape), 1, 0.15) * np.random.default_rng(0).normal(
        3e4, 300, image.shape
    )


def sunlit(image):
    """Its lower half is 300 times as bright."""
    return (image + 2.0) * np.where(np.arange(len(image)) < len(image) // 2, 1, 300)[:, None]


NUISANCES = {
    "saturated patch": lambda image: patched(200 + 4 * image.astype(np.uint16), 65535),
    "no data": lambda image: patched(image.astype(np.float32), -9999),
    "lowest float": lambda image: patched(image.astype(np.float32), np.finfo(np.float32).min),
    "both ends": lambda image: patched(patched(image.astype(float), 1e9, 0.14), -9999),
    "lamp": lamp,
    "linear light": lambda image: np.uint16(65535 * (image / 255) ** 2.2),
    "16 stops": lambda image: 2 ** (image / 16),
    "sun and shade": sunlit,
}
# Below the patches.
SCORED = np.s_[80:]


@pytest.fixture(scope="module")
def grey_pair(motorcycle):
    return motorcycle[0][..., 1], motorcycle[1][..., 1]


def bad_share(disparity, truth):
    return np.mean(np.abs(disparity - truth)[SCORED][np.isfinite(truth[SCORED])] > 2)


@pytest.mark.parametrize("nuisance", NUISANCES.values(), ids=NUISANCES)
@pytest.mark.parametrize(
    "job",
    [lambda *pair: lf.match_stereo(*pair).disparity, lambda *pair: -lf.optical_flow(*pair).flow[..., 0]],
    ids=["stereo", "flow"],
)
def test_matching_hardly_notices(grey_pair, motorcycle, job, nuisance):
    clean, disturbed = (
        bad_share(job(*map(form, grey_pair)), motorcycle[2]) for form in (np.asarray, nuisance)
    )
    assert disturbed < 1.2 * clean


def test_white_text_leaves_a_dim_scene_most_of_the_levels(grey_pair):
    assert np.ptp(lf.features.intensity(stamped(grey_pair[0]))[SCORED]) > 200


def test_no_data_may_cover_most_of_an_image(grey_pair):
    image = np.pad(grey_pair[0].astype(float), ((0, 2000), (0, 0)), constant_values=-9999)
    assert np.ptp(lf.features.intensity(image)[:500]) > 200


@pytest.mark.parametrize("name", ["camera", "astronaut", "coins", "grass", "page"])
def test_an_ordinary_image_is_stretched_linearly(name):
    image = getattr(data, name)()
    image = image if image.ndim == 2 else image[..., 0]
    line = np.polyfit(image.ravel(), levels := lf.features.intensity(image).ravel(), 1)
    assert np.abs(np.polyval(line, image.ravel()) - levels).mean() < 0.6


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("glint", "hot_pixels"), [(0, 0), (0.1, 0), (0, 6)])
def test_a_few_cells_stand_out_from_a_large_field(rng, sign, glint, hot_pixels):
    y, x = np.ogrid[:1500, :1500]
    cells = np.any([np.hypot(y - v, x - u) < 6 for v, u in [(300, 100), (400, 500), (900, 1200)]], axis=0)
    image = 200 + 3000 * cells + rng.normal(0, 10, cells.shape)
    image[7, 900 : 900 + 9 * hot_pixels : 9] = rng.uniform(1e4, 6e4, hot_pixels)
    levels = lf.features.intensity(sign * patched(image, 65535, glint)).astype(float)[200:]
    field = levels[~cells[200:]]
    assert sign * (levels[cells[200:]].mean() - field.mean()) > 15 * field.std() > 0


@pytest.mark.parametrize("sigma", [2, 6])
def test_computed_spots_are_not_lost_in_their_endless_tails(sigma):
    y, x = np.ogrid[:300, :300]
    squares = ((y % 150 - 75) ** 2 + (x % 150 - 75) ** 2) / sigma**2
    levels = lf.features.intensity(np.exp(-squares / 2))
    assert levels[squares < 1].min() > 150
    assert levels[squares > 16].max() < 60


@pytest.mark.parametrize("noise", [0.4, 3])
def test_a_rare_object_stands_out_beside_plain_classes(rng, noise):
    image = np.rint(rng.normal(np.repeat([40, 80, 120], 200), noise, (600, 600)))
    image[300:310, 500:510] = 250
    levels = lf.features.intensity(image).astype(int)
    assert levels[305, 505] - levels[:200, 400:].max() > 20


def discs(radius):
    y, x = np.mgrid[:256, :256]
    centres = [(60, 60), (180, 80), (120, 200)]
    return sum(label * (np.hypot(y - a, x - b) < radius) for label, (a, b) in enumerate(centres, 1))


def is_same_partition(labels, truth):
    commonest = np.array([np.bincount(labels[truth == label]).argmax() for label in np.unique(truth)])
    return len(set(commonest)) == len(commonest) and (commonest[truth] == labels).mean() > 0.995


@pytest.mark.parametrize("radius", [8, 15])
@pytest.mark.parametrize(
    ("ground", "shading", "contrast", "noise"), [(20, 10, 200, 1), (4000, 100, -3000, 5)]
)
def test_small_objects_outweigh_an_uneven_field(rng, radius, ground, shading, contrast, noise):
    objects = (discs(radius) > 0).astype(int)
    image = np.rint(rng.normal(ground + np.linspace(0, shading, 256) + contrast * objects, noise))
    assert is_same_partition(lf.segment(image, classes=2).labels, objects)


def test_small_objects_of_different_brightness_stay_apart(rng):
    for _ in range(10):
        image = rng.normal(np.array([100, 2000, 2400, 2800])[discs(15)], 5)
        assert is_same_partition(lf.segment(image).labels, discs(15))


@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
@pytest.mark.parametrize("flaw", ["noisy band", "hot pixel"])
def test_flat_bands_keep_their_shades_either_way_up(rng, axes, flaw):
    image = np.repeat([0, 60, 120, 180, 240], 50)[:, None] + np.zeros(250)
    if flaw == "noisy band":
        image[:50] += rng.integers(0, 4, (50, 250))
    else:
        image[5, 5] = 65535
    levels = lf.features.intensity(image.transpose(axes)).transpose(axes).astype(int)
    assert np.diff(levels[25::50, 100]).min() > 25


def test_quiet_noise_is_not_stretched_beside_a_few_cells(rng):
    image = np.rint(rng.normal(10, 0.4, (600, 600)))
    image[300:310, 500:510] = 250
    assert lf.features.intensity(image)[:200].std() < 12


def test_a_drawing_keeps_its_shades_beside_no_data():
    image = np.repeat(np.repeat(np.arange(25).reshape(5, 5) * 7 % 4 * 10.0, 60, axis=0), 60, axis=1)
    shades = np.unique(lf.features.intensity(patched(image, -9999))[SCORED])
    assert len(shades) == 4
    assert np.diff(shades).min() > 15


@pytest.mark.parametrize("value", [65535, -9999])
def test_segments_beside_a_patch(rng, value):
    truth = np.add.outer(np.arange(256) // 128 * 2, np.arange(256) // 128)
    labels = lf.segment(patched(440 + 120 * truth + rng.normal(0, 20, truth.shape), value), classes=5).labels
    assert lf.metrics.matched_accuracy(labels, patched(truth, 4)) > 0.99


@pytest.mark.parametrize("nuisance", ["saturated patch", "no data"])
def test_motion_beside_a_patch(rng, nuisance):
    detector, frames = lf.ForegroundDetector(), []
    for index in range(40):
        frame = rng.normal(data.coffee()[::2, ::2, 1], 2).clip(0, 255).astype(np.uint8)
        frame[80:110, 50 * index % 270 :][:, :30] = 250
        frames.append(NUISANCES[nuisance](frame))
    for mask in [detector.update(frame).mask for frame in frames][-2], lf.detect_motion(*frames[-3:]).mask:
        assert mask[80:110, 10:40].mean() > 0.8
        assert mask.mean() < 0.03


@pytest.mark.parametrize("blur", [0, 0.7])
@pytest.mark.parametrize("outside", [-1000, -9999, 65535])
def test_the_strongest_edges_do_not_hide_the_others(rng, blur, outside):
    y, x = np.ogrid[:256, :256]
    lesion, body = np.hypot(y - 120, x - 120) < 24, np.hypot(y - 128, x - 128) < 112
    scan = (
        ndimage.gaussian_filter(np.where(body, 100.0, outside), blur)
        - 50 * lesion
        + rng.normal(0, 8, body.shape)
    )
    _, weights = lf.contrast_weights(scan)
    assert weights[lesion[:, 1:] != lesion[:, :-1]].mean() < 0.2
    assert weights[lesion[:, 1:] & lesion[:, :-1]].mean() > 0.7
