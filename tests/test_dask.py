import pickle
import threading
import tracemalloc
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import ndimage
from skimage.data import astronaut

import labelfield as lf
from labelfield import _core
from labelfield._input import _images, _intensity
from labelfield.dask._raster import Raster
from labelfield.dask._tiling import Tiling


def chunked(array, sides=(128, 128)):
    return da.from_array(array, (*sides, *array.shape[len(sides) :]), asarray=False)


def assert_agree(found, expected, tolerance=1):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    errors = np.linalg.norm(np.atleast_3d(np.nan_to_num(found - expected)), axis=2)
    assert np.mean(errors <= tolerance) >= 0.99


@pytest.fixture
def pair(motorcycle):
    """Small, with disparities up to 20."""
    return [image[::3, ::3] for image in motorcycle[:2]]


@pytest.fixture
def classified(rng):
    """Makes noisy probabilities of three classes, and an image whose left half has no noise."""

    def make(*shape):
        truth = sum(np.indices(shape) // 25) % 3
        odds = np.exp(np.eye(3)[truth] + rng.normal(size=(*shape, 3)))
        image = 30 * truth + rng.normal(0, 25, shape) * (np.arange(shape[-1]) > shape[-1] // 2)
        return odds / odds.sum(axis=-1, keepdims=True), image

    return make


def test_stereo_agrees_with_the_whole_image(motorcycle):
    left, right, _ = motorcycle
    whole = lf.match_stereo(left, right, (0, 69))
    lazy = lf.dask.match_stereo(chunked(left, (250, 250)), chunked(right, (250, 250)), (0, 69))
    assert repr(lazy) == "LazyResult(StereoResult, shape=(500, 741), chunks=(256, 256))"
    result = lazy.compute()
    assert result.disparity_range == (0, 69)
    # With each chunk's own scale or noise level, far fewer are this close.
    assert_agree(result.disparity, whole.disparity, tolerance=0.01)
    assert np.mean(result.valid == whole.valid) > 0.999


def test_accurate_stereo_agrees_with_the_whole_image(motorcycle):
    left, right, _ = motorcycle
    lazy = lf.dask.match_stereo(chunked(left, (250, 250)), right, (0, 69), quality="accurate")
    assert_agree(
        lazy.disparity.compute(), lf.match_stereo(left, right, (0, 69), quality="accurate").disparity
    )


def test_stereo_halves_chunks_as_often_as_the_whole_image(motorcycle):
    # Too wide a range for the whole pair to be searched at full size, but not for a chunk.
    left, right, wide = motorcycle[1][..., 0], motorcycle[0][..., 0], (-700, 100)
    lazy = lf.dask.match_stereo(chunked(left, (101, 251)), right, wide)
    assert_agree(lazy.disparity.compute(), lf.match_stereo(left, right, wide).disparity, tolerance=0.01)


def test_a_range_left_out_is_the_whole_pairs(motorcycle, monkeypatch):
    monkeypatch.setattr("labelfield.dask._stereo._THUMBNAIL", 200)
    left, right, _ = motorcycle
    lazy = lf.dask.match_stereo(chunked(left, (250, 250)), right)
    assert lazy.disparity_range == lf.match_stereo(left, right).disparity_range


@pytest.mark.parametrize("value_range", [None, (0, 255)])
def test_segments_agree_with_the_whole_image(mosaic, value_range):
    image, _, examples = mosaic
    options = {
        "examples": examples,
        "mask": np.indices(image.shape).sum(axis=0) > 60,
        "value_range": value_range,
    }
    whole, lazy = lf.segment(image, **options), lf.dask.segment(chunked(image), **options).compute()
    assert_agree(lazy.labels, whole.labels, tolerance=0)
    np.testing.assert_array_equal(lazy.valid, options["mask"])


@pytest.mark.parametrize("quality", ["fast", "accurate"])
def test_flow_agrees_with_the_whole_image(quality):
    first, second = astronaut()[:301, 5:310], 0.5 * astronaut()[3:304, :305]
    lazy = lf.dask.optical_flow(chunked(first), chunked(second), max_displacement=16, quality=quality)
    assert_agree(lazy.flow.compute(), lf.optical_flow(first, second, quality=quality).flow)


def test_motion_beyond_the_overlap_is_not_valid(texture):
    scene = texture(260, 330, blur=2)
    for reach, share in (8, 0), (20, pytest.approx(0.93, abs=0.05)):
        lazy = lf.dask.optical_flow(chunked(scene[:, 20:]), scene[:, :-20], max_displacement=reach)
        assert lazy.valid.mean().compute() == share


def test_the_fastest_flow_agrees_with_the_whole_image(texture):
    scene = texture(700, 900, blur=4)
    pair = scene[5:, :-9], scene[:-5, 9:]
    lazy = lf.dask.optical_flow(*map(chunked, pair), max_displacement=12, quality="fastest")
    assert lazy.valid.npartitions > 1
    result, whole = lazy.compute(), lf.optical_flow(*pair, quality="fastest")
    assert_agree(result.flow, whole.flow)
    assert np.abs(result.confidence - whole.confidence).mean() < 0.02


def test_flow_over_more_levels_in_each_chunk(monkeypatch):
    monkeypatch.setattr("labelfield.dask._flow._THUMBNAIL", 64**2)
    first, second = astronaut()[:330, 40:], astronaut()[9:339, :-40]
    lazy = lf.dask.optical_flow(chunked(first), second, max_displacement=40)
    assert_agree(lazy.flow.compute(), lf.optical_flow(first, second).flow)


def test_refine_snaps_chunks_as_it_does_the_whole_image():
    image = astronaut()
    vague = ndimage.gaussian_filter(np.float32(np.hypot(*(np.indices((512, 512)) - 220)) < 170), 4)
    # Only some chunks have speckle of their own.
    vague[:30:3, :60:3] = 0.8
    whole = lf.refine(vague, image).labels
    assert np.mean(whole != (vague > 0.5)) > 0.003
    assert np.mean(lf.dask.refine(da.from_array(vague, 150), image).labels.compute() == whole) > 0.9999


@pytest.mark.parametrize(("shape", "spacing"), [((90, 140), 1), ((40, 6, 100), (4, 1, 1))])
@pytest.mark.parametrize("is_guided", [False, True])
def test_refine_agrees_with_the_whole_image(classified, shape, spacing, is_guided):
    probabilities, image = classified(*shape)
    probabilities[:35, ..., :70, :], image[:35, ..., :70], image[-3:] = np.nan, -9999, np.nan
    mask = np.indices(shape)[-1] != 80
    options = {"spacing": spacing, "mask": mask, "class_values": [5, 6, 2**40], "nodata": 0}
    whole = lf.refine(probabilities, image if is_guided else None, **options)
    given = da.from_array(probabilities, (*[35] * len(shape), 2))
    result = lf.dask.refine(given, image if is_guided else None, **options).compute()
    assert result.labels.dtype == whole.labels.dtype
    assert np.mean(result.labels == whole.labels) > 0.995
    np.testing.assert_array_equal(result.valid, whole.valid)


@pytest.mark.parametrize("kind", ["mask", "nan", "masked array", "alpha", "blank", "bands", "value_range"])
@pytest.mark.parametrize("job", ["match_stereo", "optical_flow"])
def test_chunks_are_read_as_the_whole_image_is(texture, job, kind):
    scene = np.dstack([texture(40, 505) for _ in range(3)])
    first, second = scene[:, :500], scene[:, 5:]
    used = np.broadcast_to(np.arange(500) >= 290, (40, 500))
    first, options = {
        "mask": (first, {"left_mask" if job == "match_stereo" else "first_mask": used}),
        "nan": (np.where(used[..., None], first, np.nan), {}),
        "masked array": (np.ma.array(first, mask=np.dstack([~used] * 3)), {}),
        "alpha": (np.dstack([first, 255 * used]), {}),
        "blank": (first * used[..., None], {}),
        "bands": (first * [1, 100, 0.01], {"channels": "bands"}),
        "value_range": (first, {"value_range": (50, 200)}),
    }[kind]
    second = (
        second * [1, 100, 0.01]
        if kind == "bands"
        else second * used[..., None]
        if kind == "blank"
        else second
    )
    if job == "match_stereo":
        name, options, reach = "disparity", {**options, "disparity_range": (0, 9)}, {}
    else:
        name, reach = "flow", {"max_displacement": 8}
    whole = getattr(lf, job)(first, second, **options)
    result = getattr(lf.dask, job)(chunked(first, (40, 170)), second, **options, **reach).compute()
    if kind == "blank":
        assert np.isfinite(getattr(result, name)).all()
        assert_agree(getattr(result, name)[:, 300:], getattr(whole, name)[:, 300:])
    else:
        assert_agree(getattr(result, name), getattr(whole, name))
        assert np.mean(result.valid == whole.valid) > 0.99


@pytest.mark.parametrize("background", [np.nan, 7000])
def test_a_picture_that_the_regular_sample_misses_sets_the_scale(shifted, background):
    left, right = np.full((2, 1000, 1000), background, np.float32)
    left[500:530, 500:540], right[500:530, 500:540] = 7000.0 + np.array(shifted(3, 30, 40))
    result = lf.dask.match_stereo(chunked(left, (500, 500)), right, (0, 7))
    assert np.mean(abs(result.disparity[505:525, 510:535].compute() - 3) < 0.5) > 0.95


@pytest.mark.parametrize("kind", ["grey", "colour", "bands", "sparse", "volume"])
def test_chunks_get_the_very_scale_of_the_whole_image(rng, kind):
    shape = {"grey": (301, 403), "volume": (40, 50, 70)}.get(kind, (301, 403, 3))
    image, rank = rng.lognormal(0, 3, shape), 3 if kind == "volume" else 2
    mask, channels = (
        rng.random(shape[:rank]) < (0.1 if kind == "sparse" else 0.9),
        "bands" if kind == "bands" else None,
    )
    raster = Raster("image", chunked(image, [33] * rank), chunked(mask, [47] * rank), channels, rank)
    whole = _images.check_on_grid("image", image, mask, channels, shape[:rank])
    found, expected = (
        _core.colour_bytes(whole, scale, fill=True)
        for scale in (raster.scale(None), _intensity.scale_of([whole], None))
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("thumbnail", [2048, 400])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda left, right: (right, left), "swapped"),
        (lambda left, right: (left[16:], right[:-16]), "not rectified.* 16 rows too low"),
        (lambda left, right: (left / 1, right / 255), "different scales"),
    ],
)
def test_chunks_warn_as_the_whole_image_does(motorcycle, monkeypatch, thumbnail, fault, message):
    monkeypatch.setattr("labelfield.dask._stereo._THUMBNAIL", thumbnail)
    left, right = fault(*motorcycle[:2])
    with pytest.warns(lf.StereoWarning, match=message) as caught:
        result = lf.dask.match_stereo(chunked(left, (250, 250)), right, (0, 63))
    assert caught[0].filename == __file__
    assert not result.valid.any().compute()


def test_images_on_two_scales_are_refused(pair):
    with pytest.raises(ValueError, match="expected one scale"):
        lf.dask.match_stereo(chunked(pair[0]), pair[1] / 255)


def test_wholly_masked_and_blank_images_have_nothing_valid():
    unknown, blank = da.full((40, 70), np.nan, chunks=35), da.ones((40, 70), chunks=35)
    assert not lf.dask.match_stereo(blank, blank).valid.any().compute()
    assert np.isnan(lf.dask.match_stereo(unknown, unknown).compute().disparity).all()
    assert np.isnan(lf.dask.optical_flow(unknown, unknown).compute().flow).all()
    assert (lf.dask.refine(da.dstack([unknown, unknown]), blank).compute().labels == -1).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (8, 8)])
def test_tiny_images(rng, shape):
    image = rng.random(shape)
    given, probabilities = chunked(image, (5, 5)), np.dstack([image, 1 - image])
    assert_agree(
        lf.dask.match_stereo(given, given).compute().disparity, lf.match_stereo(image, image).disparity
    )
    assert_agree(lf.dask.optical_flow(given, given).compute().flow, lf.optical_flow(image, image).flow)
    assert lf.dask.refine(probabilities, given).compute().labels.shape == shape


def test_uneven_and_tiny_chunks(pair):
    left = da.from_array(pair[0], ((1, 2, 90, 0, 74), (3, 100, 1, 143), 1))[::-1]
    lazy = lf.dask.match_stereo(left, chunked(pair[1][::-1], (9, 300)), (0, 23))
    assert_agree(lazy.disparity.compute(), lf.match_stereo(pair[0][::-1], pair[1][::-1], (0, 23)).disparity)


def test_no_chunks_are_kept_from_pass_to_pass(texture):
    def read():
        block = image.copy()
        weakref.finalize(block, held.pop)
        held.append(0)
        peaks.append(len(held))
        return block

    image, held, peaks = texture(100, 32), [], []
    blocks = [da.from_delayed(dask.delayed(read)(), image.shape, image.dtype) for _ in range(24)]
    tall = da.concatenate(blocks)[:, 1:]
    with dask.config.set(scheduler="sync"):
        assert lf.dask.refine(da.dstack([tall, 255 - tall])).valid.all().compute()
        assert abs(lf.dask.match_stereo(tall, tall, (0, 3)).disparity).max().compute() < 1
        assert abs(lf.dask.optical_flow(tall, tall, max_displacement=1).flow).max().compute() < 1
        assert lf.dask.refine(da.dstack([tall, 255 - tall]), tall).valid.all().compute()
    assert max(peaks) <= 8


def test_a_memory_mapped_file_is_not_loaded(tmp_path):
    image = np.lib.format.open_memmap(tmp_path / "image.npy", "w+", ">u2", (4096, 4096))
    tracemalloc.start()
    result = lf.dask.segment(image, examples=[image[:9, :9]], value_range=(0, 9))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.valid.chunksize == (2048, 2048)
    assert peak < image.nbytes / 4


def test_tasks_use_one_thread_each_and_restore_the_count():
    def count(_):
        together.wait(timeout=10)
        return lf.get_num_threads()

    lf.set_num_threads(3)
    together = threading.Barrier(2)
    assert Tiling(da.ones((64, 64), chunks=32), (0, 0)).survey(count, set).compute(num_workers=2) == {1}
    assert lf.get_num_threads() == 3


def test_on_worker_processes_from_zarr_to_zarr(pair, classified, tmp_path):
    chunked(pair[0]).to_zarr(tmp_path / "left")
    probabilities, image = classified(60, 90)
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": tmp_path}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster, Client(cluster):
        left, right = da.from_zarr(tmp_path / "left"), chunked(pair[1]).persist()
        lf.dask.match_stereo(left, right, (0, 23)).disparity.to_zarr(tmp_path / "disparity")
        flow = lf.dask.optical_flow(left, right[::-1][::-1]).compute()
        labels = lf.dask.refine(chunked(probabilities, (45, 45)), image).compute().labels
        strips = [da.from_array(view, (4, -1, -1)).rechunk((128, 64, -1), method="p2p") for view in pair]
        rechunked = lf.dask.match_stereo(*strips, (0, 23)).compute()
    assert_agree(rechunked.disparity, lf.match_stereo(*pair, (0, 23)).disparity)
    assert_agree(da.from_zarr(tmp_path / "disparity").compute(), lf.match_stereo(*pair, (0, 23)).disparity)
    assert_agree(flow.flow, lf.optical_flow(*pair).flow)
    assert np.mean(labels == lf.refine(probabilities, image).labels) > 0.99


GREY = da.ones((40, 50), chunks=20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lf.dask.match_stereo(GREY, GREY[1:]), "expected the same size"),
        (lambda: lf.dask.match_stereo(GREY, GREY, (5, 0)), "lowest first"),
        (lambda: lf.dask.match_stereo(GREY, GREY, left_mask=GREY), "expected booleans"),
        (lambda: lf.dask.match_stereo(GREY, GREY, right_mask=GREY.T > 0), r"right_mask has shape \(50, 40\)"),
        (lambda: lf.dask.match_stereo(GREY[GREY[:, 0] > 0], GREY), "unknown size"),
        (lambda: lf.dask.match_stereo("left.png", GREY), "left is 'left.png'"),
        (lambda: lf.dask.optical_flow(GREY * 1j, GREY), "real numbers"),
        (lambda: lf.dask.optical_flow(da.ones((3, 40, 50)), GREY), "bands first"),
        (lambda: lf.dask.optical_flow(GREY, GREY, max_displacement=0), "max_displacement"),
        (lambda: lf.dask.optical_flow(GREY, GREY, value_range=(1, 0)), "value_range"),
        (lambda: lf.dask.optical_flow(np.random.default_rng(0).random((40, 50, 4)), GREY).compute(), "alpha"),
        (lambda: lf.dask.refine(da.dstack([GREY, GREY]), da.ones((40, 50, 0))), "image is empty"),
        (lambda: lf.dask.refine(GREY[0]), r"expected \(H, W, classes\)"),
        (lambda: lf.dask.refine(GREY.astype(np.uint8)), "call refine_labels"),
        (lambda: lf.dask.refine(da.dstack([GREY, GREY]), GREY.T), r"image has shape \(50, 40\)"),
        (lambda: lf.dask.refine(da.dstack([GREY, -GREY])).compute(), "logits"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_lazy_result_pickles(pair):
    lazy = lf.dask.match_stereo(chunked(pair[0]), pair[1], (0, 23))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)).disparity, lazy.disparity)
