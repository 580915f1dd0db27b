"""Segmentation of what is not a photograph: scans, cells and pores."""

import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf
from labelfield.metrics import iou, matched_accuracy


def cells(rng, side, radius=4, noise=30, density=0.001):
    truth = ndimage.distance_transform_edt(rng.random((side, side)) > density) < radius
    return 200 + 300 * ndimage.gaussian_filter(1.0 * truth, 1) + rng.normal(0, noise, truth.shape), truth


def strokes(truth, window):
    marks = np.zeros(truth.shape, int)
    marks[window] = (ndimage.binary_erosion(truth) + 2 * ~ndimage.binary_dilation(truth))[window]
    return marks


@pytest.mark.parametrize("tiles", [1, 6])
def test_small_cells_in_a_field_of_any_size(rng, tiles):
    image, truth = (np.tile(each, (tiles, tiles)) for each in cells(rng, 256))
    marks = strokes(truth, np.s_[:128, :128])
    assert iou(lf.segment(image, scribbles=marks, unmarked=True).labels == 1, truth) > 0.9
    assert iou(lf.segment(image, classes=2).labels == 2, truth) > 0.9
    pieces = ndimage.label(truth)[0]
    assert iou(lf.segment(image, scribbles=marks).labels == 1, np.isin(pieces, pieces[marks == 1])) > 0.8


@pytest.mark.parametrize("classes", [2, None])
@pytest.mark.parametrize(
    ("radius", "density", "noise"), [(4, 4e-3, 20), (5, 1e-3, 1), (12, 1e-4, 1), (20, 1.5e-4, 2)]
)
def test_mottled_cells_of_varying_brightness_are_found_without_a_halo(rng, radius, density, noise, classes):
    truth = cells(rng, 384, radius, density=density)[1]
    pieces, count = ndimage.label(truth)
    brightness = truth * rng.uniform(300, 700, count + 1)[pieces]
    mottle = 1 + ndimage.gaussian_filter(rng.normal(size=truth.shape), 1.5)
    image = rng.normal(200 + ndimage.gaussian_filter(brightness * mottle, 0.7), noise)
    assert iou(lf.segment(image, classes=classes).labels > 1, truth) > 0.9


@pytest.mark.parametrize("tiles", [1, 3, 6])
def test_textures_in_a_field_of_any_size(mosaic, tiles):
    image, truth = (
        np.pad(each, [(0, (tiles - 1) * side) for side in each.shape], "symmetric") for each in mosaic[:2]
    )
    assert matched_accuracy(lf.segment(image, classes=3).labels, truth) > 0.93


def test_no_cliff_as_noise_grows():
    scores = []
    for noise in range(0, 211, 30):
        image, truth = cells(np.random.default_rng(0), 256, radius=6, noise=noise)
        scores.append(iou(lf.segment(image, classes=2).labels == 2, truth))
    assert scores[0] > 0.95
    assert np.diff(scores).min() > -0.12


@pytest.mark.parametrize("light", [0, 40, 80, 120, 200])
@pytest.mark.parametrize("kind", ["ramp", "vignette"])
@pytest.mark.parametrize("objects", ["one", "many"])
def test_no_cliff_as_the_light_grows_uneven(rng, light, kind, objects):
    y, x = np.mgrid[:256, :256] / 256
    truth = np.hypot(y - 0.5, x - 0.5) < 0.23 if objects == "one" else cells(rng, 256, radius=8)[1]
    shading = x if kind == "ramp" else -2 * ((y - 0.5) ** 2 + (x - 0.5) ** 2)
    labels = lf.segment(100 * truth + light * shading + rng.normal(0, 5, truth.shape), classes=2).labels
    assert matched_accuracy(labels, truth + 1) > 0.99


@pytest.mark.parametrize("noise", [0, 40])
def test_every_pore_from_one_marked_slice_or_a_count(rng, noise):
    field = ndimage.gaussian_filter(rng.standard_normal((64, 64, 64)), 3)
    pores = field < np.quantile(field, 0.2)
    volume = ndimage.gaussian_filter(np.where(pores, 60.0, 180.0), 0.8) + rng.normal(0, noise, pores.shape)
    assert iou(lf.segment(volume, scribbles=strokes(pores, 32), unmarked=True).labels == 1, pores) > 0.85
    assert iou(lf.segment(volume, classes=2, channels="none").labels == 1, pores) > 0.85


@pytest.mark.parametrize("classes", [3, None])
def test_the_materials_of_a_volume(rng, classes):
    truth = 1 + np.indices((30, 40, 50))[2] // 17
    labels = lf.segment(rng.normal(50 * truth, 8), classes=classes, channels="none", spacing=(3, 1, 1)).labels
    assert np.mean(labels == truth) > 0.995


def test_unmarked_coarse_textures_come_as_regions(mosaic):
    image, truth, _ = mosaic
    marks = np.zeros_like(truth)
    marks[30:290, 20], marks[30:290, 360], marks[110:230, 200] = 1, 2, 3
    assert np.mean(lf.segment(image, scribbles=marks, unmarked=True).labels == truth) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_one_mark_each_parts_touching_objects(seed):
    rng, (y, x) = np.random.default_rng(seed), np.indices((200, 220))
    centres = [(35 + 31 * row, 30 + 35 * column + 17 * (row % 2)) for row in range(5) for column in range(5)]
    distances = np.stack([np.hypot(y - a, x - b) for a, b in centres + rng.uniform(-2, 2, (25, 2))])
    nearest, distance = distances.argmin(axis=0) + 2, distances.min(axis=0)
    truth, marks = np.where(distance < 19, nearest, 1), nearest * (distance < 2)
    marks[3] = 1
    image = ndimage.gaussian_filter(120.0 * (truth > 1), 1) + rng.normal(0, 5, truth.shape)
    labels = lf.segment(image, scribbles=marks).labels
    assert min(iou(labels == label, truth == label) for label in range(1, 27)) > 0.7


@pytest.mark.parametrize("spacing", [(3, 1, 1), (1, 1, 1)])
def test_an_organ_beside_air_and_bone(rng, spacing):
    z, y, x = np.mgrid[:24, :128, :128]
    radius = np.sqrt((spacing[0] * (z - 12)) ** 2 + (y - 60) ** 2 + (x - 50) ** 2)
    units = np.where(
        np.hypot(y - 64, x - 64) < 58,
        40 + 50 * (radius < 11) + 900 * (np.hypot(y - 100, x - 70) < 8),
        -1000.0,
    )
    scan = ndimage.gaussian_filter(units, (0, 0.7, 0.7)) + rng.normal(0, 8, radius.shape)
    marks = (z == 12) * (2 * (radius < 5) + (abs(radius - 25) < 1.5))
    assert iou(lf.segment(scan, scribbles=marks, spacing=spacing).labels == 2, radius < 11) > 0.85


def test_a_wide_mask_does_not_make_the_borders_of_textures_cheap(rng):
    y, x = np.indices((256, 256))
    truth = 1 + (np.hypot(y - 128, x - 90) < 50) + 2 * (np.hypot(y - 100, x - 200) < 35)
    image = np.pad(rng.normal(50 * truth, 10), (0, 500), constant_values=np.nan)
    assert np.mean(lf.segment(image, classes=3).labels[:256, :256] == truth) > 0.995


def test_a_volume_shows_its_pores_without_a_count(rng):
    field = ndimage.gaussian_filter(rng.normal(size=(30, 60, 60)), 3)
    pores = field > np.quantile(field, 0.8)
    assert np.mean(lf.segment(rng.normal(100 * pores, 15), channels="none").labels == 1 + pores) > 0.99
    for plain in field, rng.normal(size=field.shape):
        assert lf.segment(plain, channels="none").labels.max() == 1


def test_a_volume_that_is_taken_for_bands_is_told_how_to_say_so():
    with pytest.raises(ValueError, match='channels="none" marks one'):
        lf.segment(np.ones((6, 40, 40)), classes=2)
