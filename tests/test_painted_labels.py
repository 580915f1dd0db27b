import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from skimage.data import astronaut

import labelfield as lf

INKS = [(237, 28, 36), (34, 177, 76), (63, 72, 204)]
LINES = [(10, 20, 150, 45), (20, 100, 140, 100), (110, 10, 60, 80)]


def strokes(width, paper, inks=INKS, blur=0):
    """Anti-aliased lines, two of which cross, and the class of each pixel that one touches."""
    picture, truth = Image.new("RGBA", (160, 120), paper), np.zeros((120, 160), int)
    for number, (ink, line) in enumerate(zip(inks, LINES, strict=False), 1):
        brush = Image.new("L", (1280, 960))
        ImageDraw.Draw(brush).line([8 * end for end in line], 255, round(8 * width))
        layer = Image.new("RGBA", picture.size, ink)
        layer.putalpha(brush.reduce(8).filter(ImageFilter.GaussianBlur(blur)))
        picture.alpha_composite(layer)
        truth[np.array(layer)[..., 3] > 127] = number
    return picture, truth


def check(marks, truth):
    assert set(np.unique(marks)) == set(np.unique(truth))
    for number in range(1, truth.max() + 1):
        assert np.mean(marks[truth == number] == number) > 0.7
        assert not np.any((marks == number) & ~ndimage.binary_dilation(truth == number, iterations=4))


@pytest.mark.parametrize("paper", [(0, 0, 0, 0), "white", "black", (250, 240, 200)])
@pytest.mark.parametrize(("width", "blur"), [(1.5, 0), (3, 0), (9, 0), (10, 2)])
def test_soft_strokes(tmp_path, paper, width, blur):
    picture, truth = strokes(width, paper, blur=blur)
    picture.save(tmp_path / "a.png")
    check(lf.io.read_labels(tmp_path / "a.png"), truth)


@pytest.mark.parametrize("width", [3, 9])
@pytest.mark.parametrize("name", ["a.jpg", "a.gif", "a.webp"])
def test_strokes_in_a_lossy_file(tmp_path, name, width):
    picture, truth = strokes(width, "white")
    picture.convert("RGB").save(tmp_path / name)
    check(lf.io.read_scribbles(tmp_path / name), truth)


@pytest.mark.parametrize(
    ("paper", "inks", "mode"),
    [
        ("white", ["black", "grey"], "L"),
        ("black", ["grey", "white"], "RGB"),
        ((0,) * 4, ["black", "white"], "LA"),
    ],
)
def test_a_strong_inks_edge_is_not_a_pale_ink(tmp_path, paper, inks, mode):
    picture, truth = strokes(7, paper, inks)
    picture.convert(mode).save(tmp_path / "a.png")
    check(lf.io.read_scribbles(tmp_path / "a.png"), truth)


@pytest.mark.parametrize("width", [2, 7])
def test_strokes_on_the_photograph(tmp_path, width):
    layer, truth = strokes(width, (0, 0, 0, 0))
    photograph = astronaut()[:120, :160]
    Image.alpha_composite(Image.fromarray(photograph).convert("RGBA"), layer).save(tmp_path / "a.png")
    check(lf.io.read_scribbles(tmp_path / "a.png", image=photograph), truth)
    with pytest.raises(ValueError, match=r"a\.png: it has too many colours"):
        lf.io.read_scribbles(tmp_path / "a.png")


def test_single_pixels_count_by_hue(tmp_path):
    picture = np.full((9, 9, 3), 255, np.uint8)
    picture[4, :4] = (0, 0, 0), (0, 0, 255), (255, 0, 10), (255, 255, 0)
    lf.io.write_image(tmp_path / "a.png", picture)
    assert lf.io.read_labels(tmp_path / "a.png")[4, :5].tolist() == [4, 3, 1, 2, 0]


def test_every_colour_of_a_crisp_map_is_a_class(tmp_path):
    truth = np.arange(300).reshape(15, 20).repeat(4, 0).repeat(4, 1)
    lf.io.write_image(tmp_path / "a.png", np.dstack([truth % 20 + 9, truth // 20, 0 * truth]))
    assert lf.metrics.matched_accuracy(lf.io.read_labels(tmp_path / "a.png"), truth) == 1


@pytest.mark.parametrize("channels", [1, 3])
def test_numbers_stay_numbers(tmp_path, channels):
    marks = 7 * strokes(3, "white")[1]
    lf.io.write_image(tmp_path / "a.png", np.dstack([marks] * channels))
    for read in lf.io.read_labels, lf.io.read_scribbles:
        np.testing.assert_array_equal(read(tmp_path / "a.png"), marks)


@pytest.mark.parametrize("name", ["a.jpg", "a.gif", "a.webp"])
def test_strokes_on_a_lossy_copy_of_the_photograph(tmp_path, name):
    layer, truth = strokes(7, (0, 0, 0, 0))
    photograph = astronaut()[:120, :160]
    copy = Image.alpha_composite(Image.fromarray(photograph).convert("RGBA"), layer)
    copy.convert("RGB").save(tmp_path / name)
    check(lf.io.read_scribbles(tmp_path / name, image=photograph), truth)


def test_strokes_on_a_copy_of_a_16_bit_photograph(tmp_path):
    layer, truth = strokes(7, (0, 0, 0, 0))
    photograph = astronaut()[:120, :160]
    Image.alpha_composite(Image.fromarray(photograph).convert("RGBA"), layer).save(tmp_path / "a.png")
    check(lf.io.read_scribbles(tmp_path / "a.png", image=photograph * np.uint16(257)), truth)


@pytest.mark.parametrize(("paper", "ground"), [((0, 0, 0, 0), 0), ("black", 0), ("white", 250)])
@pytest.mark.parametrize("noise", [0, 5])
def test_a_plain_layer_is_no_copy_of_a_mostly_plain_photograph(tmp_path, rng, paper, ground, noise):
    picture, truth = strokes(7, paper)
    picture.save(tmp_path / "a.png")
    cells = ground + rng.integers(0, noise + 1, truth.shape, np.uint8)
    cells[55:85, 10:45] = 130
    check(lf.io.read_scribbles(tmp_path / "a.png", image=cells), truth)
