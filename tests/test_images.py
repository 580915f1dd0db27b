"""The same picture gives the same answer, however it is stored."""

import numpy as np
import pytest
from jobs import JOBS

import labelfield as lf


def with_alpha(image, alpha=255):
    return np.dstack([image, np.broadcast_to(alpha, image.shape[:2]).astype(image.dtype)])


def unaligned(image):
    return np.frombuffer(b"\0" + image.astype(np.float32).tobytes(), np.float32, offset=1).reshape(
        image.shape
    )


STORAGE = {
    "0 to 1": lambda image: image / 255,
    "float32 0 to 1": lambda image: image / np.float32(255),
    "float16": lambda image: image.astype(np.float16),
    "long double": lambda image: image.astype(np.longdouble),
    "12 bits": lambda image: image.astype(np.uint16) * 16,
    "signed": lambda image: (image.astype(int) - 128).astype(np.int8),
    "int64 with an offset": lambda image: image.astype(np.int64) + 2**40,
    "tiny": lambda image: image * 1e-30,
    "big-endian": lambda image: image.astype(">u2"),
    "Fortran order": np.asfortranarray,
    "reversed and strided": lambda image: image[::-1].repeat(2, axis=1)[::-1, ::2],
    "unaligned and read-only": unaligned,
    "opaque alpha": with_alpha,
    "a channel axis": np.atleast_3d,
    "masked array": np.ma.masked_array,
    "lists": np.ndarray.tolist,
}


@pytest.fixture(params=["grey", "colour"])
def pair(request, motorcycle):
    crop = np.s_[150:300, 200:420, 1 if request.param == "grey" else slice(None)]
    return motorcycle[0][crop].copy(), motorcycle[1][crop].copy()


def assert_same(first, second):
    np.testing.assert_array_equal(first.disparity, second.disparity)
    np.testing.assert_array_equal(first.valid, second.valid)


@pytest.mark.parametrize("store", STORAGE.values(), ids=STORAGE)
def test_storage_changes_nothing(pair, store):
    assert_same(lf.match_stereo(*map(store, pair), (0, 63)), lf.match_stereo(*pair, (0, 63)))


def test_memory_mapped_inputs_are_read_and_left_alone(pair, tmp_path):
    np.save(tmp_path / "left.npy", pair[0])
    before, mask = pair[1].copy(), np.tri(150, 220, 190, dtype=bool)
    mapped = lf.match_stereo(np.load(tmp_path / "left.npy", mmap_mode="r"), pair[1], right_mask=mask)
    np.testing.assert_array_equal(pair[1], before)
    assert_same(mapped, lf.match_stereo(*pair, right_mask=mask))


def test_every_way_to_mask_is_the_same(pair):
    left, right = pair
    mask = np.ones(left.shape[:2], bool)
    mask[20:50, 30:90] = False
    hidden = np.broadcast_to(~mask if left.ndim == 2 else ~mask[..., None], left.shape)
    expected = lf.match_stereo(left, right, (0, 63), left_mask=mask)
    for image in (
        np.where(hidden, np.nan, left),
        np.where(hidden, np.inf, left),
        np.ma.array(left, mask=hidden),
        with_alpha(left, 255 * mask),
    ):
        assert_same(lf.match_stereo(image, right, (0, 63)), expected)
    as_pillow_stores_it = (255 * mask).astype(np.uint8).view(bool)
    assert_same(lf.match_stereo(left, right, (0, 63), left_mask=as_pillow_stores_it), expected)


def test_a_hot_pixel_changes_no_other(texture):
    image = texture(60, 80).astype(np.uint16)
    image[0, 0] = 255
    expected = lf.features.intensity(image)
    image[0, 0] = 65535
    np.testing.assert_array_equal(lf.features.intensity(image), expected)


def test_a_few_dots_on_black_are_the_picture():
    image = np.zeros((400, 400))
    image[5::37, 7::41] = 0.01
    image[0, 0] = 1e6
    assert set(lf.features.intensity(image)[image > 0]) == {255}


def test_a_small_mask_sets_the_scale(texture):
    image, mask = texture(400, 400).astype(float), np.zeros((400, 400), bool)
    mask[100:110, 100:110] = True
    image[mask] /= 1000
    assert np.ptp(lf.features.intensity(image, mask=mask)[mask]) == 255


def test_value_range_overrides_the_scale():
    np.testing.assert_array_equal(
        lf.features.intensity([[-5, 0, 20, 300]], value_range=(0, 100)), [[0, 0, 51, 255]]
    )


def test_colour_is_mixed_by_luma():
    np.testing.assert_allclose(
        lf.features.intensity(np.eye(3)[None]), [[0.299 * 255, 0.587 * 255, 0.114 * 255]], atol=1
    )


def test_bands_are_scaled_each_on_its_own(shifted):
    pair = [np.dstack(bands) for bands in zip(*(shifted(5) for _ in range(6)), strict=True)]
    plain = lf.match_stereo(*pair, (0, 15), channels="bands")
    assert_same(
        lf.match_stereo(*(image * 10.0 ** np.arange(6) + 3 for image in pair), (0, 15), channels="bands"),
        plain,
    )
    np.testing.assert_allclose(plain.disparity, 5, atol=0.05)


@pytest.mark.parametrize("shape", [(30, 40, 2), (30, 40, 4), (30, 40, 7), (3, 30, 40)])
def test_channels_are_never_dropped(rng, shape):
    with pytest.raises(ValueError, match='channels="bands"'):
        lf.features.intensity(rng.random(shape))


def test_census_compares_each_neighbour(texture):
    image = texture(20, 70)
    grey = lf.features.intensity(image)
    padded = np.pad(grey, 2, mode="edge")
    offsets = [(r * y, r * x) for r in (1, 2) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    expected = sum(
        (padded[2 + y : 22 + y, 2 + x : 72 + x] > grey) << bit for bit, (y, x) in enumerate(offsets)
    )
    np.testing.assert_array_equal(lf.features.census(image), expected)


@pytest.mark.parametrize(
    "name", ["stereo", "motion", "refine", "segment", "scribbles", "examples", "segment paper"]
)
def test_each_job_that_finds_its_scale_ignores_the_dtype(motorcycle, name):
    image = motorcycle[0][150:300, 200:420, 1]
    for same in image / 255, image.astype(np.uint16) * 16:
        np.testing.assert_array_equal(JOBS[name](same), JOBS[name](image))


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (8, 8), (33, 65)])
def test_each_job_takes_small_and_thin_images(rng, name, shape):
    image = rng.integers(1, 256, shape)
    result = JOBS[name](image)
    assert result.shape[:2] == shape
    np.testing.assert_array_equal(JOBS[name](image), result)


@pytest.mark.parametrize("shape", [(4096, 4096), (4096, 64), (2048, 2047), (4099, 1000)])
def test_the_scale_comes_from_all_over_the_image(rng, shape):
    image = rng.integers(50, 60, shape, np.uint8)
    patch = np.s_[: shape[0] // 4, shape[1] // 2 : shape[1] * 3 // 4]
    image[patch] += 150
    assert lf.features.intensity(image)[-1].max() < 20


def test_a_masks_own_masked_pixels_are_not_used(rng):
    image = rng.random((20, 30))
    mask = np.ma.masked_less(image, 0.2) > 0
    np.testing.assert_array_equal(lf.segment(image, mask=mask).valid, image >= 0.2)


@pytest.mark.parametrize("stored", [lambda image: image / 255, lambda image: image.astype(np.uint16) * 16])
@pytest.mark.parametrize(
    "job",
    [
        lf.match_stereo,
        lambda own, other: lf.detect_motion(own, other, own),
        lambda own, other: lf.segment(own, examples=[other[:30], other[30:]]),
    ],
)
def test_images_on_two_scales_are_refused(job, stored, shifted):
    own, other = shifted(3)
    job(own, other.astype(np.float32))
    with pytest.raises(ValueError, match=r"as uint8.* expected one scale"):
        job(own, stored(other))
