import pickle

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import labelfield as lf

QUALITIES = pytest.mark.parametrize("quality", ["fast", "accurate"])


def moved(scene, u, v):
    """A first image whose flow to `scene` is (u, v)."""
    y, x = np.indices(scene.shape)
    return ndimage.map_coordinates(scene, (y + v, x + u), float, mode="mirror")


def error(flow, u, v):
    return np.hypot(flow[..., 0] - u, flow[..., 1] - v)


@pytest.fixture
def pair(texture):
    """Its flow is (3.25, -1.5)."""
    scene = texture(150, 190, blur=2) // 2 + 20
    return np.rint(moved(scene, 3.25, -1.5)).astype(np.uint8), scene


@QUALITIES
@pytest.mark.parametrize(("u", "v"), [(0, 0), (0.2, -0.1), (-2.5, 0.75), (17.3, 9), (-30, -41.6)])
def test_translations_are_recovered(texture, quality, u, v):
    scene = texture(200, 260, blur=2) / 2 + texture(200, 260, blur=8)
    result = lf.optical_flow(moved(scene, u, v), scene, quality=quality)
    assert result.flow.dtype == np.float32
    assert error(result.flow, u, v)[result.valid].mean() < 0.05
    assert result.valid.mean() > 0.9 * (1 - abs(u) / 260) * (1 - abs(v) / 200)


@QUALITIES
def test_zoom_and_rotation(quality):
    y, x = np.mgrid[:512, :512] - 256
    u, v = 0.06 * x - 0.04 * y, 0.06 * y + 0.04 * x
    result = lf.optical_flow(moved(data.gravel(), u, v), data.gravel(), quality=quality)
    assert error(result.flow, u, v)[result.valid].mean() < 0.15


@QUALITIES
@pytest.mark.parametrize(("u", "v"), [(200, 0), (0, -200), (-141, 141)])
def test_two_hundred_pixels(quality, u, v):
    scene = ndimage.zoom(data.astronaut()[..., 1], 2.75, order=1)
    result = lf.optical_flow(
        scene[200 + v :, 200 + u :][:1000, :1000], scene[200:1200, 200:1200], quality=quality
    )
    overlap = error(result.flow, u, v)[max(-v, 0) : 1000 - v, max(-u, 0) : 1000 - u]
    assert (overlap < 1).mean() > 0.95


@QUALITIES
def test_occlusions_are_marked_and_filled(texture, quality):
    first, skin = texture(200, 260, blur=2) // 2, texture(80, 80, blur=2) // 2 + 120
    second = first.copy()
    first[64:144, 64:144], second[64:144, 88:168] = skin, skin
    result = lf.optical_flow(first, second, quality=quality)
    assert np.median(error(result.flow, 24, 0)[64:144, 64:144]) < 0.1
    assert result.valid[64:144, 144:168].mean() < 0.3
    assert np.median(error(result.flow, 0, 0)[64:144, 144:168]) < 3
    assert result.valid[:, :60].mean() > 0.95


@pytest.mark.parametrize(("u", "v"), [(0, 0), (-2.5, 0.75), (17.3, 9), (-30, -41.6)])
def test_the_fastest_quality_follows_video(texture, u, v):
    scene, result = texture(201, 263, blur=2) / 2 + texture(201, 263, blur=8), None
    for speed in 1, 1.1, 1.2:
        result = lf.optical_flow(moved(scene, speed * u, speed * v), scene, quality="fastest", init=result)
        assert error(result.flow, speed * u, speed * v)[result.valid].mean() < 0.35
        assert result.valid.mean() > 0.7 * (1 - abs(u) / 263) * (1 - abs(v) / 201)
    after_a_cut = lf.optical_flow(moved(scene, 4, 3), scene, quality="fastest", init=result)
    assert np.median(error(after_a_cut.flow, 4, 3)) < 0.35


def test_a_result_without_a_confidence_gets_one():
    result = lf.FlowResult(np.zeros((1, 2, 2), np.float32), np.array([[True, False]]))
    del vars(result)["confidence"]
    assert pickle.loads(pickle.dumps(result)).confidence.tolist() == [[1, 0]]


def test_the_dtype_changes_nothing(pair):
    expected = lf.optical_flow(*pair).flow
    for convert in (
        lambda a: a / 255,
        lambda a: a.astype(np.uint16) * 16,
        lambda a: np.dstack([a] * 3),
        np.asfortranarray,
    ):
        assert np.abs(lf.optical_flow(*map(convert, pair)).flow - expected).mean() < 0.002


@QUALITIES
@pytest.mark.parametrize(("gain", "offset"), [(1, 20), (0.5, 0), (1.6, -10), (1 / 255, 0)])
def test_the_exposure_changes_nearly_nothing(pair, quality, gain, offset):
    flow = lf.optical_flow(pair[0], gain * pair[1].astype(float) + offset, quality=quality).flow
    assert np.abs(flow - lf.optical_flow(*pair, quality=quality).flow).mean() < 0.02


def test_the_threads_change_no_bit(pair):
    flows = []
    for threads in 1, 3:
        lf.set_num_threads(threads)
        flows.append(lf.optical_flow(*pair, quality="accurate").flow)
    assert np.array_equal(*flows)


@QUALITIES
def test_masked_pixels_have_no_say(pair, rng, quality):
    first, second = (image.astype(float) for image in pair)
    mask = np.ones(first.shape, bool)
    mask[20:60, 20:60], first[20:60, 20:60], second[90:130, 110:160] = (
        False,
        rng.normal(0, 1e4, (40, 40)),
        np.nan,
    )
    result = lf.optical_flow(first, second, first_mask=mask, quality=quality)
    assert np.array_equal(np.isfinite(result.flow).all(axis=2), mask)
    assert error(result.flow, 3.25, -1.5)[mask].mean() < 0.15
    assert not result.valid[~mask].any()
    assert not result.valid[93:130, 108:156].any()
    assert not lf.optical_flow(*pair, second_mask=np.zeros_like(mask)).valid.any()


def test_an_initial_flow_settles_a_repeated_pattern(texture):
    scene = np.tile(texture(40, 40, blur=2), (5, 8))
    pair = np.roll(scene, -43, axis=1), scene
    assert np.median(lf.optical_flow(*pair).flow[..., 0]) == pytest.approx(3, abs=0.1)
    guided = lf.optical_flow(*pair, init=np.full((200, 320, 2), (41, 1)))
    assert np.median(guided.flow[..., 0]) == pytest.approx(43, abs=0.1)
    again = lf.optical_flow(*pair, init=pickle.loads(pickle.dumps(guided)))
    assert np.median(again.flow[..., 0]) == pytest.approx(43, abs=0.1)


@pytest.mark.parametrize("quality", ["fastest", "fast", "accurate"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 3), (31, 33), (63, 129), (73, 117)])
@pytest.mark.parametrize("contrast", [0, 1])
def test_nothing_moves_between_equal_images(rng, quality, shape, contrast):
    image = contrast * rng.random(shape)
    result = lf.optical_flow(image, image, quality=quality)
    assert np.abs(result.flow).max() < 0.01
    # A blank frame could have moved anywhere.
    assert min(shape) < 4 or (result.valid == contrast).all()


def test_bad_input_is_named(pair):
    with pytest.raises(ValueError, match=r"second has shape \(149, 190\)"):
        lf.optical_flow(pair[0], pair[1][1:])
    with pytest.raises(ValueError, match="quality"):
        lf.optical_flow(*pair, quality="best")
    with pytest.raises(ValueError, match=r"init has shape \(2, 150, 190\)"):
        lf.optical_flow(*pair, init=np.zeros((2, 150, 190)))
    with pytest.raises(ValueError, match="flow has shape"):
        lf.warp(pair[0], np.zeros((150, 190)))


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("channels", [(), (1,), (7,)])
@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
def test_warping_equals_scipys(rng, dtype, channels, interpolation):
    image, flow = (
        rng.integers(0, 250, (20, 30, *channels)).astype(dtype),
        rng.normal(0, 5, (20, 30, 2)).astype("f4"),
    )
    places = np.indices((20, 30)) + flow.transpose(2, 0, 1)[::-1]
    planes = np.atleast_3d(image).astype(float).transpose(2, 0, 1)
    expected = [
        ndimage.map_coordinates(p, places, order=interpolation == "linear", mode="nearest") for p in planes
    ]
    warped = lf.warp(image, flow, interpolation=interpolation)
    assert (warped.dtype, warped.shape) == (image.dtype, image.shape)
    np.testing.assert_allclose(
        np.atleast_3d(warped), np.dstack(expected), 1e-3, 0.5 * (image.dtype.kind != "f")
    )


@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
def test_warping_volumes_equals_scipys(rng, interpolation):
    volume, flow = rng.random((7, 9, 11, 2)), rng.normal(0, 3, (7, 9, 11, 3)).astype("f4")
    places = np.indices((7, 9, 11)) + np.moveaxis(flow, 3, 0)[::-1]
    expected = ndimage.map_coordinates(
        volume[..., 1], places, order=interpolation == "linear", mode="nearest"
    )
    np.testing.assert_allclose(lf.warp(volume, flow, interpolation=interpolation)[..., 1], expected)
    np.testing.assert_allclose(lf.warp(volume[..., 1], flow, interpolation=interpolation), expected)


@pytest.mark.parametrize("shape", [(20, 30), (9, 10, 11)])
def test_cubic_warping_is_exact_on_quadratics(rng, shape):
    def bowl(places):
        return np.square(places - 3.3).sum(axis=0) + places[0] * places[-1]

    places, flow = np.indices(shape), rng.uniform(-1, 1, (*shape, len(shape))).astype("f4")
    warped, inner = lf.warp(bowl(places), flow, interpolation="cubic"), (slice(2, -2),) * len(shape)
    np.testing.assert_allclose(warped[inner], bowl(places + np.moveaxis(flow, -1, 0)[::-1])[inner])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i8", "f2"])
def test_cubic_warping_overshoots_only_as_far_as_the_dtype_allows(dtype):
    limits = np.finfo(dtype) if dtype == "f2" else np.iinfo(dtype)
    edge = np.array([[limits.min] * 3 + [limits.max] * 3], dtype)
    warped = lf.warp(edge, np.full((1, 6, 2), (0.5, 0)), interpolation="cubic")
    np.testing.assert_allclose(warped[0, [0, 1, 3, 4]], edge[0, [0, 1, 3, 4]], 1e-12)


def test_cubic_warping_masks_what_reads_a_masked_pixel():
    image = np.ma.masked_equal([np.arange(8)], 4)
    for step, hidden in (0.5, [2, 3, 4, 5]), (1, [3]):
        warped = lf.warp(image, np.full((1, 8, 2), (step, 0)), interpolation="cubic")
        assert np.flatnonzero(warped.mask).tolist() == hidden


def test_warping_keeps_extremes_masks_and_unknowns():
    flow = np.array([[[1, 0], [np.nan, np.nan], [-np.inf, 0], [-0.5, 0]]])
    labels = np.array([[2**63 - 1, 2**62 + 1, 5, 5]])
    assert lf.warp(labels, flow, interpolation="nearest").tolist() == [[2**62 + 1, 2**62 + 1, 2**63 - 1, 5]]
    assert (lf.warp(labels, flow) > 0).all()
    np.testing.assert_array_equal(lf.warp([[1, 2, np.nan, 4]], flow), [[2, 2, 1, np.nan]])
    assert lf.warp(np.ma.masked_equal([[1, 2, 3, 4]], 3), flow).tolist() == [[2, 2, 1, None]]


@pytest.mark.parametrize(("gain", "offset"), [(1e100, 0), (1e-42, 0), (1, 1e11)])
def test_values_beyond_float32_give_the_same_flow(pair, gain, offset):
    flow = lf.optical_flow(*(gain * image.astype(float) + offset for image in pair)).flow
    assert np.abs(flow - lf.optical_flow(*pair).flow).mean() < 0.02


@QUALITIES
def test_a_blank_background_does_not_match_by_its_noise(rng, quality):
    for frames in rng.normal(0, 2, (6, 2, 240, 320)):
        frames[0, 100:120, 100:120] = frames[1, 100:120, 105:125] = 200
        assert error(lf.optical_flow(*frames, quality=quality).flow, 0, 0).mean() < 5


def test_a_rare_value_for_no_data_does_not_overflow(pair):
    first, second = (image.astype(np.float32) for image in pair)
    first[0, :3] = second[0, :3] = np.finfo(np.float32).min
    result = lf.optical_flow(first, second)
    assert np.isfinite(result.flow).all()
    assert np.median(error(result.flow, 3.25, -1.5)) < 0.15
