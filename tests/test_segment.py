import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import labelfield as lf
from labelfield.metrics import matched_accuracy

COLOURS = np.array([[50, 70, 200], [200, 60, 50], [50, 160, 80], [220, 210, 90]])
MODES = "classes", "none", "scribbles", "examples"


def shapes(height, width):
    y, x = np.indices((height, width)) / np.array([height, width])[:, None, None]
    truth = 1 + (x + 0.1 * np.sin(6 * y) > 0.8)
    truth[np.hypot(y - 0.3, x - 0.3) < 0.15] = 3
    truth[(abs(y - 0.7) < 0.12) & (abs(x - 0.4) < 0.17)] = 4
    return truth


def dots(truth):
    """One pixel deep inside each class."""
    marks = np.zeros_like(truth)
    for label in np.unique(truth):
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[(slice(1, -1),) * truth.ndim]
        marks.flat[depth.argmax()] = label
    return marks


def options(mode, truth, examples):
    return {
        "classes": {"classes": truth.max()},
        "none": {},
        "scribbles": {"scribbles": dots(truth)},
        "examples": {"examples": examples},
    }[mode]


def painted(rng, truth, noise=8):
    """An image of plain colours, and an example of each."""
    image, *examples = (
        np.clip(COLOURS[labels - 1] + rng.normal(0, noise, (*labels.shape, 3)), 0, 255).astype(np.uint8)
        for labels in (truth, *(np.full((40, 40), label) for label in range(1, truth.max() + 1)))
    )
    return image, examples


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "noise"), [((45, 67), 0), ((131, 97), 8), ((401, 523), 0), ((701, 903), 8)]
)
def test_plain_colours_get_borders_at_full_resolution(rng, mode, shape, noise):
    truth = shapes(*shape)
    image, examples = painted(rng, truth, noise)
    result = lf.segment(image, **options(mode, truth, examples))
    assert result.labels.dtype == np.int32
    assert result.valid.all()
    assert matched_accuracy(result.labels, truth) > 0.9995


@pytest.mark.parametrize(("mode", "least"), list(zip(MODES, (0.95, 0.85, 0.95, 0.95), strict=True)))
def test_textures_are_told_apart(mosaic, mode, least):
    image, truth, examples = mosaic
    labels = lf.segment(image, **options(mode, truth, examples)).labels
    assert (np.mean(labels == truth) if mode in MODES[2:] else matched_accuracy(labels, truth)) > least


def test_faint_organs_keep_out_of_the_tissue_that_is_nearer_to_their_marks(rng):
    (y, x), scores = np.indices((256, 256)), []
    body, marks = np.hypot(y - 128, x - 128) < 115, np.zeros((256, 256), int)
    marks[10, 25], marks[154, 205], marks[115, 102] = 1, 2, 3
    for tall, wide in rng.uniform(25, 55, (24, 2)):
        organ = np.hypot((y - 115) / tall, (x - 102) / wide) < 1
        noise = ndimage.gaussian_filter(rng.normal(size=body.shape), 0.7)
        image = np.where(body, 40 + 15 * organ, -1000) + 5 * noise / noise.std()
        scores.append(lf.metrics.iou(lf.segment(image, scribbles=marks).labels == 3, organ))
    assert np.mean(scores) > 0.99


@pytest.mark.parametrize("column", range(700, 800, 25))
def test_a_small_object_is_a_class_wherever_it_lies(rng, column):
    y, x = np.ogrid[:1000, :1500]
    disc = np.hypot(y - 500, x - column) < 31
    labels = lf.segment(120 * disc + rng.normal(0, 5, disc.shape), classes=2).labels
    assert lf.metrics.iou(labels == 2, disc) > 0.9


@pytest.mark.parametrize("diameter", [5, 9])
@pytest.mark.parametrize("noise", [0, 10])
@pytest.mark.parametrize("classes", [2, None])
def test_small_dots_are_a_class(rng, diameter, noise, classes):
    y, x = np.ogrid[:480, :640]
    dots = np.hypot(y % 40 - 20, x % 40 - 20) < diameter / 2
    labels = lf.segment(210 - 170 * dots + rng.normal(0, noise, dots.shape), classes=classes).labels
    assert lf.metrics.iou(labels == 1, dots) > 0.9


@pytest.mark.parametrize("texture", [data.grass, data.gravel])
@pytest.mark.parametrize("classes", [2, None])
def test_a_textured_object_on_a_plain_ground_is_one_class(texture, classes):
    y, x = np.ogrid[:512, :512]
    disc = np.hypot(y - 256, x - 230) < 102
    labels = lf.segment(np.where(disc, texture(), texture().mean()), classes=classes).labels
    assert lf.metrics.matched_accuracy(labels, disc + 1) > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_a_mottled_object_has_no_halo(seed):
    y, x = np.ogrid[:160, :220]
    oval = np.hypot((y - 80) / 40, (x - 100) / 65) < 1
    mottle = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=oval.shape), 1.5)
    image = (75 + 100 * oval + 15 * mottle / mottle.std()) * (0.6 + y / 400)
    assert lf.metrics.matched_accuracy(lf.segment(image, classes=2).labels, oval + 1) > 0.99


@pytest.mark.parametrize("side", [4, 9, 10])
def test_drawn_patterns_have_no_classes_of_rims(side):
    y, x = np.indices((300, 400))
    board = (y // side + x // side) % 2
    assert lf.segment(255.0 * board).labels.max() == 1
    labels = lf.segment(255.0 * np.where(x < 200, x // 4 % 2, board)).labels
    assert labels.max() == 2
    assert lf.metrics.matched_accuracy(labels, (x < 200) + 1) > 0.95


def test_a_photographs_objects_are_not_taken_for_a_texture():
    labels = lf.segment(data.coins(), classes=2).labels
    assert np.count_nonzero(np.bincount(ndimage.label(labels == 2)[0].ravel())[1:] > 500) == 24


def test_classes_count_from_the_darkest_and_join_regions_that_lie_apart():
    image = np.repeat(np.tile([200, 20, 100, 20, 200], (60, 1)), 30, axis=1)
    for labels in lf.segment(image).labels, lf.segment(image, classes=3).labels:
        assert labels[30, 15::30].tolist() == [3, 1, 2, 1, 3]


@pytest.mark.parametrize("noise", [0, 5])
def test_a_blank_image_is_one_class(rng, noise):
    assert (lf.segment(rng.normal(100, noise, (150, 200))).labels == 1).all()


@pytest.mark.parametrize("mode", MODES)
def test_dtypes_layouts_and_threads_change_nothing(mosaic, mode):
    image, truth, examples = mosaic
    expected = lf.segment(image, **options(mode, truth, examples)).labels
    for threads, convert in (1, lambda x: x / 255), (3, lambda x: np.asfortranarray(x.astype(">u2") * 16)):
        lf.set_num_threads(threads)
        result = lf.segment(convert(image), **options(mode, truth, [*map(convert, examples)]))
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).labels, expected)


@pytest.mark.parametrize("mode", MODES)
def test_masked_pixels_are_0_and_sway_nothing(rng, mosaic, mode):
    image, truth, examples = mosaic
    mask = np.indices(image.shape).sum(axis=0) > 90
    first = lf.segment(np.where(mask, image, np.nan), **options(mode, truth, examples))
    second = lf.segment(
        np.where(mask, image, rng.normal(0, 999, mask.shape)), mask=mask, **options(mode, truth, examples)
    )
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.valid, mask)
    assert matched_accuracy(first.labels, truth, mask=mask) > 0.85


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("count", [2, 30])
def test_bands_differ_where_their_mean_does_not(rng, mode, count):
    truth = 1 + (shapes(120, 150) == 3)
    spectra = np.array([np.arange(count) % 2, 1 - np.arange(count) % 2]) * 10.0 ** (np.arange(count) % 5)
    image, *examples = (
        spectra[labels - 1] + rng.normal(0, 0.05, (*labels.shape, count)) * spectra.max(axis=0)
        for labels in (truth, np.full((30, 30), 1), np.full((30, 30), 2))
    )
    labels = lf.segment(image, channels="bands", **options(mode, truth, examples)).labels
    assert matched_accuracy(labels, truth) > 0.999


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (8, 8), (33, 65), (3, 40_000)])
def test_any_shape_gets_labels(rng, mode, shape):
    truth = 1 + np.indices(shape).sum(axis=0) % 2
    labels = lf.segment(
        rng.random(shape), **options(mode, truth, [rng.random((1, 1)), rng.random((5, 3))])
    ).labels
    assert labels.shape == shape
    assert labels.min() >= 1


@pytest.mark.parametrize("unmarked", [False, True])
def test_scribbles_are_honoured_even_against_the_image(rng, unmarked):
    image = data.astronaut()
    marks = np.zeros(image.shape[:2], np.int64)
    marks.flat[rng.choice(marks.size, 60, replace=False)] = rng.choice([3, 70, 2**31 - 1], 60)
    marks[100, 100:103] = 5, 6, 7
    labels = lf.segment(image, scribbles=marks, unmarked=unmarked).labels
    np.testing.assert_array_equal(labels[marks > 0], marks[marks > 0])
    assert set(np.unique(labels)) == set(marks[marks > 0])


def test_unmarked_objects_are_found_only_on_request_and_holes_always(rng):
    y, x = np.mgrid[:200, :300]
    ring, other = abs(np.hypot(y - 100, x - 80) - 40) < 20, np.hypot(y - 100, x - 220) < 40
    image, _ = painted(rng, 1 + (ring | other))
    marks = np.zeros((200, 300), int)
    marks[10, 150], marks[100, 40] = 1, 2
    np.testing.assert_array_equal(lf.segment(image, scribbles=marks).labels == 2, ring)
    np.testing.assert_array_equal(lf.segment(image, scribbles=marks, unmarked=True).labels == 2, ring | other)


def test_an_island_that_no_scribble_reaches_is_0(rng):
    truth = shapes(400, 500)
    marks, mask = dots(truth), np.ones(truth.shape, bool)
    mask[30, :31] = mask[:31, 30] = False
    result = lf.segment(painted(rng, truth)[0], scribbles=marks, mask=mask)
    truth[:31, :31] = 0
    assert not result.valid[:31, :31].any()
    assert np.mean(result.labels == truth) > 0.9995


@pytest.mark.parametrize(("shape", "spacing"), [((20, 30, 40), (1, 1, 1)), ((24, 150, 160), (5, 1, 1))])
def test_scribbles_fill_a_volume(rng, shape, spacing):
    places = (np.indices(shape).T / shape).T - 0.5
    truth = np.where(np.linalg.norm(places, axis=0) < 0.3, 3, 1 + (places[0] > 0.35))
    labels = lf.segment(truth * 50 + rng.normal(0, 8, shape), scribbles=dots(truth), spacing=spacing).labels
    assert np.mean(labels == truth) > 0.999


@pytest.mark.parametrize(("shape", "radius"), [((2000, 3000), 80), ((64, 64, 64), 15)])
def test_a_ball_in_the_middle_neither_swells_nor_vanishes(rng, shape, radius):
    ball = (
        sum((at - side // 2) ** 2 for at, side in zip(np.indices(shape, sparse=True), shape, strict=True))
        < radius**2
    )
    marks = np.zeros(shape, np.uint8)
    marks.flat[0], marks[tuple(side // 2 for side in shape)] = 1, 2
    labels = lf.segment(100 * ball + rng.normal(0, 10, shape), scribbles=marks).labels
    assert lf.metrics.iou(labels == 2, ball) > 0.97


def test_spacing_decides_where_the_image_does_not():
    marks = np.zeros((9, 41, 41), int)
    marks[0, 0], marks[8, 40] = 1, 2
    by_depth, by_row = (
        lf.segment(np.ones(marks.shape), scribbles=marks, spacing=(z, 1, 1)).stages["marched"]
        for z in (50, 1)
    )
    assert (by_depth[0, 35, 0], by_row[0, 35, 0]) == (1, 2)


def test_grey_and_colour_examples_mix(mosaic):
    image, truth, examples = mosaic
    labels = lf.segment(image, examples=[np.dstack([examples[0]] * 3), *examples[1:]]).labels
    assert np.mean(labels == truth) > 0.95


def test_everything_masked_is_0():
    assert not lf.segment(np.full((5, 5), np.nan), classes=2).labels.any()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"classes": 0}, ValueError, "classes is 0"),
        ({"classes": 2.5}, TypeError, "classes"),
        ({"classes": 2, "examples": [[[1]]]}, ValueError, "at most one"),
        ({"scribbles": np.zeros((6, 8))}, ValueError, "no mark"),
        ({"scribbles": np.ones((8, 6))}, ValueError, "scribbles has shape"),
        ({"scribbles": np.ones((6, 8, 3))}, ValueError, "scribbles has shape"),
        ({"scribbles": np.full((6, 8), -1)}, ValueError, "scribbles has -1"),
        ({"examples": []}, ValueError, "examples has 0"),
        ({"examples": np.ones((6, 8))}, TypeError, "a list"),
        ({"examples": [[[np.nan]]]}, ValueError, r"examples\[0\] is masked"),
        ({"method": "paper"}, ValueError, "needs classes or examples"),
        ({"method": "best"}, ValueError, "method"),
        ({"unmarked": True}, ValueError, "only to scribbles"),
        ({"spacing": (1, 2)}, ValueError, "only to scribbles"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        lf.segment(np.ones((6, 8)), **arguments)


@pytest.mark.parametrize("side", [16, 25])
def test_a_chessboard_with_soft_edges_has_two_classes(side):
    board = np.indices((200, 200)) // side
    board = board.sum(axis=0) % 2
    assert np.mean(lf.segment(ndimage.gaussian_filter(255.0 * board, 0.5)).labels == board + 1) > 0.99


@pytest.mark.parametrize("radius", [1.5, 4])
@pytest.mark.parametrize("unmarked", [False, True])
def test_a_scribbled_vessel_is_followed(rng, radius, unmarked):
    z, y, x = np.ogrid[:100, :128, :128]
    vessel, other = ((y - 64 - 20 * np.sin(z / 20)) ** 2 + (x - at) ** 2 < radius**2 for at in (40, 90))
    marks = np.zeros(vessel.shape, int)
    marks[45:55], marks[50, 10, 10:100] = 7 * vessel[45:55], 3
    volume = rng.normal(100 + 300 * (vessel | other), 20)
    labels = lf.segment(volume, scribbles=marks, unmarked=unmarked).labels
    assert lf.metrics.iou(labels == 7, vessel | (other & unmarked)) > 0.95
    assert set(np.unique(labels)) == {3, 7}


@pytest.mark.parametrize("mode", ["scribbles", "examples", "classes"])
def test_soft_tissues_are_told_apart_beside_air_and_bone(rng, mode):
    y, x = np.indices((256, 256))
    truth = 1 + (np.hypot(y - 128, x - 128) < 110) + (np.hypot(y - 128, x - 165) < 33)
    truth[175:200, 90:115] = 4
    scan = rng.normal(np.array([0, -1000, 40, 80, 700])[truth], 8)
    corners = (0, 0), (100, 60), (118, 155), (177, 92)
    marks = np.zeros_like(truth)
    for label, (top, left) in enumerate(corners, 1):
        marks[top + 10, left : left + 20] = label
    examples = [scan[top : top + 20, left : left + 20] for top, left in corners]
    labels = lf.segment(scan, **{mode: {"scribbles": marks, "examples": examples, "classes": 4}[mode]}).labels
    assert lf.metrics.iou(labels == 3, truth == 3) > 0.9


@pytest.mark.parametrize("bands", [3, 6])
def test_plain_materials_are_counted_under_noise(rng, bands):
    truth = np.kron([[1, 2, 1], [3, 1, 3], [1, 2, 1]], np.ones((80, 80), int))
    image = rng.normal(30 + 50 * truth[..., None], 20, (*truth.shape, bands))
    assert np.mean(lf.segment(image, channels="bands" if bands > 3 else None).labels == truth) > 0.98


@pytest.mark.parametrize("blur", [1, 3])
def test_soft_edges_are_no_classes(blur):
    y, x = np.indices((300, 300))
    discs = (np.hypot(y % 150 - 75, x % 150 - 75) < 40) * (1 + y // 150 * 2 + x // 150)
    labels = lf.segment(ndimage.gaussian_filter(np.array([50.0, 100, 130, 160, 250])[discs], blur)).labels
    assert labels.max() == 5
    assert np.mean(labels == discs + 1) > 0.95


def test_class_numbers_have_no_gaps():
    labels = lf.segment(data.shepp_logan_phantom()).labels
    assert np.bincount(labels.ravel())[1:].all()


@pytest.mark.parametrize("classes", [None, 3])
def test_an_enlarged_picture_keeps_its_regions(mosaic, classes):
    image = mosaic[0] if classes else data.chelsea()
    large = np.array(Image.fromarray(image).resize((8 * image.shape[1], 8 * image.shape[0]), Image.BICUBIC))
    assert "merged" in lf.segment(large, classes=classes).stages
