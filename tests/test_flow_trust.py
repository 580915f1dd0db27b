"""Flow is right, or else not valid, and precise enough to measure with."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import labelfield as lf

ALL = pytest.mark.parametrize("quality", ["fastest", "fast", "accurate"])
FULL_SIZE = pytest.mark.parametrize("quality", ["fast", "accurate"])


def grain(rng, shape, sigma=1.5):
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return field / field.std()


def shots(rng, noise, *scenes):
    return [np.rint(scene + rng.normal(0, noise, scene.shape)).clip(0, 255).astype("u1") for scene in scenes]


def error(result, u, v):
    return np.hypot(result.flow[..., 0] - u, result.flow[..., 1] - v)


@ALL
@pytest.mark.parametrize(("u", "v", "shade", "noise"), [(8, 0, 220, 0), (-5, 6, 10, 0), (0, -11, 200, 1)])
def test_a_plain_card_is_followed_or_not_valid(rng, quality, u, v, shade, noise):
    first = 100 + 25 * grain(rng, (300, 400))
    second = first.copy()
    first[80:220, 100:240] = second[80 + v : 220 + v, 100 + u : 240 + u] = shade
    result = lf.optical_flow(*shots(rng, noise, first, second), quality=quality)
    assert (result.valid & (error(result, u, v) > 2))[80:220, 100:240].mean() < 0.2
    assert result.valid[:50].mean() > 0.95


@FULL_SIZE
@pytest.mark.parametrize(("side", "u", "v"), [(12, 30, 0), (16, -25, 40), (24, 60, -12)])
def test_a_small_fast_object_is_followed_or_not_valid(rng, quality, side, u, v):
    first = 100 + 25 * grain(rng, (300, 400))
    second, place = first.copy(), np.s_[130 : 130 + side, 170 : 170 + side]
    first[place] = second[130 + v :, 170 + u :][:side, :side] = 140 + 40 * grain(rng, (side, side))
    result = lf.optical_flow(*shots(rng, 1, first, second), quality=quality)
    assert (result.valid & (error(result, u, v) > 2))[place].mean() < 0.2


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_most_lattices_take_their_slowest_match(rng, quality):
    (y, x), shares = np.ogrid[:480, :640], []
    for periods in rng.uniform(12, 40, (24, 2)):
        down, right = periods * rng.uniform(-0.3, 0.3, 2)
        waves = (
            [np.sin(2 * np.pi * (y - a) / periods[0]), np.sin(2 * np.pi * (x - b) / periods[1])]
            for a, b in [(0, 0), (down, right)]
        )
        pair = (60 * np.tanh(4 * np.minimum(*each)) + rng.normal(0, 2, (480, 640)) for each in waves)
        found = lf.optical_flow(*pair, quality=quality).flow
        shares.append(np.mean(np.linalg.norm(found - (right, down), axis=2) < 1))
    assert np.mean(shares) > 0.9


def test_thin_fast_objects_are_followed(rng):
    first = data.astronaut()[:400, :400, 1].copy()
    second, strips = first.copy(), np.zeros(first.shape, bool)
    for left in 60, 150, 240:
        place = np.s_[50:350, left : left + 12]
        first[place] = second[58:358, left + 30 : left + 42] = data.gravel()[place]
        strips[place] = True
    result = lf.optical_flow(*shots(rng, 1.5, first, second), quality="accurate")
    assert (error(result, 30, 8)[strips] < 1).mean() > 0.7


@ALL
def test_a_decorrelated_patch_is_not_valid(rng, quality):
    first = 128 + 30 * grain(rng, (300, 400), 2)
    second = np.roll(first, 3, axis=1)
    second[80:220, 103:243] = 128 + 30 * grain(rng, (140, 140), 2)
    valid = lf.optical_flow(*shots(rng, 1, first, second), quality=quality).valid
    assert valid[80:220, 100:240].mean() < 0.1
    assert valid[:50, :390].mean() > 0.95


@ALL
def test_unrelated_pictures_have_no_valid_flow(rng, quality):
    pairs = [
        (data.camera()[:400, :400], data.astronaut()[:400, :400, 1]),
        (data.chelsea(), data.coffee()[:300, :451]),
        (data.brick(), data.grass()),
        rng.random((2, 200, 300)),
    ]
    assert max(lf.optical_flow(*pair, quality=quality).valid.mean() for pair in pairs) < 0.05


@ALL
def test_the_confidence_is_a_probability(quality):
    left, right, disparity = data.stereo_motorcycle()
    result, known = lf.optical_flow(left, right, quality=quality), np.isfinite(disparity)
    assert (result.confidence.dtype, result.confidence.shape) == (np.float32, known.shape)
    assert np.array_equal(result.valid, result.confidence >= 0.75)
    # Vectors that leave the frame are capped, however right they are.
    known &= np.arange(known.shape[1]) + result.flow[..., 0] > 0
    chances, is_right = result.confidence[known], error(result, -disparity, 0)[known] < 1
    bins = np.digitize(chances, (0.3, 0.75, 0.95))
    counts, expected, found = (np.bincount(bins, weights) for weights in (None, chances, is_right))
    assert (np.diff(found / counts) > 0).all()
    # The expected calibration error.
    assert np.abs(found - expected).sum() / counts.sum() < 0.08


@ALL
def test_what_leaves_the_frame_is_not_valid(rng, quality):
    scene = 128 + 30 * grain(rng, (230, 300), 3)
    result = lf.optical_flow(scene[:200, 20:], scene[30:, :280], quality=quality)
    ends = np.moveaxis(np.indices((200, 280)), 0, 2) + result.flow[..., ::-1]
    assert result.confidence[((ends < -0.5) | (ends > (199.5, 279.5))).any(axis=2)].max() <= 0.5
    assert result.valid[50:, :240].mean() > 0.95


@pytest.mark.parametrize(
    "motion",
    [lambda y, x: (0.01 * x, 0 * y), lambda y, x: (0.3 + 0.004 * y, -0.003 * y), lambda y, x: (2.25, -0.4)],
    ids=["stretch", "shear", "shift"],
)
def test_speckle_measures_strain(rng, motion):
    paint = 125 + 95 * ndimage.gaussian_filter(np.tanh(2 * grain(rng, (400, 400), 1.6)), 0.8)
    y, x = np.mgrid[-160:160, -160:160]
    u, v = motion(y, x)
    scenes = ndimage.map_coordinates(paint, (200 + y + v, 200 + x + u), order=5), paint[40:360, 40:360]
    flow = lf.optical_flow(*shots(rng, 1.5, *scenes), quality="accurate").flow
    for found, true in (flow[..., 0], u), (flow[..., 1], v):
        assert np.sqrt(np.square(found - true)[40:-40, 40:-40].mean()) < 0.008


@FULL_SIZE
def test_bright_tracers_over_a_faint_still_bed(rng, quality):
    specks = ndimage.gaussian_filter((rng.random((256, 256)) < 0.01) * rng.uniform(250, 600, (256, 256)), 0.8)
    bed = 60 + 3 * grain(rng, specks.shape)
    first, second = shots(rng, 1, bed + specks, bed + np.roll(specks, 4, axis=1))
    flow = lf.optical_flow(first, second, quality=quality).flow
    assert flow[first > 90, 0].mean() == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("scene", ["windows", "tiles", "faint"])
def test_accurate_is_not_worse_than_fast(rng, scene):
    y, x = np.indices((320, 320))
    picture = {
        "windows": ndimage.gaussian_filter(np.where((x % 24 < 14) & (y % 32 < 20), 60.0, 170), 0.8),
        "tiles": np.tile(data.brick()[:64, :64], (5, 5)),
        "faint": 100 + 2 * grain(rng, x.shape, 2),
    }[scene] + grain(rng, x.shape, 3)
    u, v = 4.4 + np.sin(y / 50), 2.2
    pair = shots(rng, 1.5, ndimage.map_coordinates(picture, (y + v, x + u), mode="mirror"), picture)
    fast, accurate = (
        error(lf.optical_flow(*pair, quality=quality), u, v)[20:-20, 20:-20].mean()
        for quality in ("fast", "accurate")
    )
    assert accurate < 1.1 * fast < 0.5
