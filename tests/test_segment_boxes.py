"""Cut-outs from a box, and superpixels."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, measure

import labelfield as lf
from labelfield.cli import main
from labelfield.metrics import iou

BOX = 40, 60, 170, 230


@pytest.fixture
def scene(rng):
    """A ring in two colours on gravel, and its twin outside the box."""
    y, x = np.indices((220, 420))
    ring, twin = (abs(np.hypot(y - 105, (x - at) / 1.3) - 42) < 16 for at in (145, 340))
    image = np.dstack([data.gravel()[:220, :420]] * 3) * [0.6, 0.8, 0.5]
    image[ring | twin] = np.where((y < 100)[..., None], [200, 60, 50], [60, 70, 210])[ring | twin]
    return image + rng.normal(0, 5, image.shape), ring


def test_the_object_in_the_box_is_cut_out_in_a_field_of_any_size(scene):
    image, ring = scene
    labels = lf.segment(image, box=BOX).labels
    assert iou(labels == 1, ring) > 0.97
    assert set(np.unique(labels)) == {1, 2}
    wider = lf.segment(np.pad(image, ((0, 2000), (0, 2000), (0, 0))), box=BOX).labels
    np.testing.assert_array_equal(wider[:220, :420], labels)


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize(("radius", "gap"), [(8, 7), (20, 10), (20, 18), (50, 8), (50, 25)])
def test_a_plain_object_gets_no_halo_in_a_loose_box(rng, radius, gap, noise):
    disc = np.hypot(*np.indices((4 * radius,) * 2) - 2 * radius) < radius
    box = (radius - gap,) * 2 + (3 * radius + gap,) * 2
    assert iou(lf.segment(rng.normal(50 + 50 * disc, noise), box=box).labels == 1, disc) > 0.99


def test_a_box_may_be_fractional_and_pass_the_borders(scene):
    image, ring = (each[30:180, 50:240] for each in scene)
    assert iou(lf.segment(image, box=np.array([-3.5, -9, 150.2, 999])).labels == 1, ring) > 0.95


def test_scribbles_correct_a_box(scene):
    image, ring = scene
    marks = np.zeros(ring.shape, int)
    marks[63, 120:170], marks[147, 130:160], marks[210, 10] = 1, 2, 2
    labels = lf.segment(image, box=BOX, scribbles=marks).labels
    np.testing.assert_array_equal(labels[marks > 0], marks[marks > 0])
    assert iou(labels == 1, ring & (np.indices(ring.shape)[0] < 100)) > 0.4
    marks = np.zeros(ring.shape, int)
    marks[105, 212] = 1
    assert iou(lf.segment(image, box=(40, 60, 170, 150), scribbles=marks).labels == 1, ring) > 0.9


def test_a_box_in_a_volume(rng):
    ball = np.linalg.norm(np.indices((40, 50, 60)).T - [20, 25, 30], axis=-1).T < 12
    labels = lf.segment(rng.normal(80 * ball, 15), box=(5, 10, 15, 36, 41, 46)).labels
    assert iou(labels == 1, ball) > 0.95


def test_the_command_takes_a_box(scene, tmp_path):
    lf.io.write_image(tmp_path / "in.png", scene[0].clip(0, 255).astype(np.uint8))
    assert (
        main(["segment", str(tmp_path / "in.png"), "--box", "40,60,170,230", "-o", str(tmp_path / "out.png")])
        == 0
    )
    assert iou(lf.io.read_labels(tmp_path / "out.png") == 1, scene[1]) > 0.97


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"box": (1, 2, 3)}, r"expected \(top, left, bottom, right\)"),
        ({"box": (4, 2, 3, 5)}, "holds no pixel"),
        ({"box": (9, 9, 12, 12)}, "holds no pixel"),
        ({"box": (0, 0, np.nan, 5)}, "box is nan"),
        ({"box": (0, 0, 3, 5), "classes": 2}, "at most one"),
        ({"box": (0, 0, 3, 5), "scribbles": np.full((6, 8), 3)}, "1 for the object and 2 for the rest"),
    ],
)
def test_a_bad_box_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lf.segment(np.ones((6, 8)), **arguments)


@pytest.mark.parametrize("count", [1, 30, 500, 5000])
@pytest.mark.parametrize("shape", [(300, 451), (7, 3000), (20, 60, 70)])
def test_superpixels_are_about_so_many_and_in_one_piece(rng, shape, count):
    labels = lf.superpixels(ndimage.gaussian_filter(rng.random(shape), 2), count, channels="none").labels
    assert labels.min() == 1
    assert abs(labels.max() - count) <= 0.1 * count
    assert measure.label(labels, connectivity=1).max() == labels.max() == len(np.unique(labels))


def test_superpixels_of_many_bands_that_are_all_masked():
    result = lf.superpixels(np.full((9, 9, 12), np.nan), channels="bands")
    np.testing.assert_array_equal(result.labels, np.zeros((9, 9)))


def test_superpixels_follow_edges_and_fill_a_mask(scene):
    image, ring = scene
    mask = np.indices(ring.shape)[1] < 250
    mask[5, 400] = True
    labels = lf.superpixels(image, 300, mask=mask).labels
    np.testing.assert_array_equal(labels > 0, mask)
    assert 270 < labels.max() < 330
    is_ring = np.bincount(labels.ravel(), ring.ravel()) > np.bincount(labels.ravel()) / 2
    assert iou(is_ring[labels], ring) > 0.95


@pytest.mark.parametrize("side", [120, 300, 700])
def test_an_object_as_faint_as_the_noise_is_found(rng, side):
    disc = np.hypot(*np.indices((side, side)) / side - 0.5) < 0.23
    image = 1.25 * disc + rng.normal(size=disc.shape)
    labels = lf.segment(image, box=side * np.array([0.2, 0.2, 0.8, 0.8])).labels
    assert lf.metrics.iou(labels == 1, disc) > 0.93


@pytest.mark.parametrize("side", [300, 700])
def test_thin_and_small_objects_get_no_halo(rng, side):
    y, x = abs(np.indices((side, side)) / side - 0.5)
    for shape in (np.minimum(y, x) < 0.015) & (np.hypot(y, x) < 0.3), np.hypot(y, x) < 0.08:
        image = 8 * shape + rng.normal(size=shape.shape)
        labels = lf.segment(image, box=side * np.array([0.15, 0.15, 0.85, 0.85])).labels
        assert lf.metrics.iou(labels == 1, shape) > 0.9
