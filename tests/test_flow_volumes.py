"""Flow in volumes, through Python, Dask and the command."""

import shlex

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import labelfield as lf
from labelfield.cli import main

QUALITIES = pytest.mark.parametrize("quality", ["fastest", "fast", "accurate"])


def tissue(rng, shape, sigma=2):
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return 1000 + 200 * field / field.std()


def deformed(rng, shape, shift=(1.5, -2, 3), bend=1.5, sigma=2):
    """Two noisy volumes, and their flow."""
    z, y, x = places = np.indices(shape)
    waves = np.sin([y / 13, x / 11, z / 12 + y / 17])
    steps, second = np.reshape(shift, (3, 1, 1, 1)) + bend * waves, tissue(rng, shape, sigma)
    first = ndimage.map_coordinates(second, places + steps, mode="mirror")
    pair = [np.float32(volume + rng.normal(0, 8, shape)) for volume in (first, second)]
    return pair, np.moveaxis(steps[::-1], 0, -1)


def error(result, truth):
    return np.linalg.norm(result.flow - truth, axis=-1)


@pytest.fixture
def scans(rng):
    return deformed(rng, (40, 52, 61))


@pytest.mark.parametrize(("quality", "tolerance"), [("fastest", 0.25), ("fast", 0.12), ("accurate", 0.1)])
def test_a_deformation_is_recovered(scans, quality, tolerance):
    (first, second), truth = scans
    result = lf.optical_flow(first, second, channels="none", quality=quality)
    assert (result.flow.shape, result.confidence.shape) == ((40, 52, 61, 3), (40, 52, 61))
    assert result.valid[4:-4, 4:-4, :-6].mean() > 0.95
    assert not result.valid[..., -1].any()
    assert lf.metrics.end_point_error(result.flow, truth, mask=result.valid) < tolerance
    restored = lf.warp(second, result.flow, interpolation="cubic")
    assert np.std((restored - first)[result.valid]) < 0.15 * np.std(first)


def test_a_long_shift_of_fine_texture(rng):
    scan = tissue(rng, (60, 90, 90), 1.2)
    result = lf.optical_flow(scan[12:, :72, 18:], scan[:48, 15:87, :72], channels="none")
    assert np.median(error(result, (18, -15, 12))[:36, 15:, :54]) < 0.05


def test_thick_slices(rng):
    pair, truth = deformed(rng, (14, 120, 120), shift=(0.4, 9, -6), bend=0.5, sigma=(0.7, 3, 3))
    result = lf.optical_flow(*pair, channels="none", spacing=(5, 1, 1))
    assert error(result, truth)[1:-2, 2:-12, 8:-2].mean() < 0.12
    assert np.array_equal(result.flow, lf.optical_flow(*pair, channels="none", spacing=(2.5, 0.5, 0.5)).flow)


def test_the_axes_are_alike(scans):
    (first, second), _ = scans
    result, turned = (
        lf.optical_flow(a, b, channels="none") for a, b in ((first, second), (first.T, second.T))
    )
    assert np.abs(turned.flow.transpose(2, 1, 0, 3)[..., ::-1] - result.flow)[result.valid].mean() < 0.02


def test_channels_dtypes_and_exposures(scans):
    (first, second), truth = scans
    colours = [np.stack([volume] * 3, axis=-1).astype(np.uint16) for volume in (first, second)]
    bands = [np.stack([volume] * 5, axis=-1) for volume in (first, second)]
    for result in (
        lf.optical_flow(*colours),
        lf.optical_flow(*bands, channels="bands"),
        lf.optical_flow(first, 0.01 * second - 40, channels="none"),
    ):
        assert error(result, truth)[result.valid].mean() < 0.12


@QUALITIES
def test_masked_voxels_have_no_say(scans, rng, quality):
    (first, second), truth = scans
    mask = np.ones(first.shape, bool)
    mask[10:20, 10:25, 10:30], second[24:34, 30:44, 30:50] = False, np.nan
    results = [
        lf.optical_flow(
            np.float32(np.where(mask, first, junk)), second, channels="none", first_mask=mask, quality=quality
        )
        for junk in (0, rng.normal(0, 1e5, mask.shape))
    ]
    assert np.array_equal(results[0].flow, results[1].flow, equal_nan=True)
    assert np.array_equal(np.isfinite(results[0].flow).all(axis=3), mask)
    assert not results[0].confidence[~mask].any()
    assert not results[0].valid[25:30, 35:43, 30:44].any()
    assert error(results[0], truth)[results[0].valid].mean() < 0.3


@QUALITIES
def test_unrelated_volumes_have_no_valid_flow(rng, quality):
    pair = [tissue(rng, (40, 50, 60)) for _ in range(2)]
    assert lf.optical_flow(*pair, channels="none", quality=quality).valid.mean() < 0.05


def test_an_initial_flow_settles_a_repeated_pattern(rng):
    scan = np.tile(tissue(rng, (32, 32, 24), 3), (1, 1, 4))
    pair = np.roll(scan, -26, axis=2), scan
    for init, expected in (None, 2), (np.full((32, 32, 96, 3), (25, 0, 0)), 26):
        flow = lf.optical_flow(*pair, channels="none", init=init).flow
        assert np.median(flow[..., 0]) == pytest.approx(expected, abs=0.1)


@QUALITIES
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 50), (30, 1, 2), (2, 3, 70), (13, 25, 11)])
@pytest.mark.parametrize("contrast", [0, 1])
def test_nothing_moves_between_equal_volumes(rng, quality, shape, contrast):
    volume = contrast * rng.random(shape)
    assert np.abs(lf.optical_flow(volume, volume, channels="none", quality=quality).flow).max() < 0.01


def test_bad_input_is_named(scans):
    (first, second), _ = scans
    for job in lf.optical_flow, lf.dask.optical_flow:
        with pytest.raises(ValueError, match='channels="none"'):
            job(first, second)
        with pytest.raises(ValueError, match=r"second has shape \(39, 52, 61\)"):
            job(first, second[1:], channels="none")
        with pytest.raises(ValueError, match="second_mask has shape"):
            job(first, second, channels="none", second_mask=np.ones((52, 61), bool))
        with pytest.raises(ValueError, match="spacing is"):
            job(first, second, channels="none", spacing=(1, 0, 1))
        with pytest.raises(ValueError, match="frames are images"):
            job(first, second, channels="bands", spacing=(2, 1, 1))
    with pytest.raises(ValueError, match=r"with \(u, v, w\) last"):
        lf.optical_flow(first, second, channels="none", init=np.zeros((40, 52, 61, 2)))


def test_results_draw_and_become_datasets(scans):
    result = lf.optical_flow(*scans[0], channels="none")
    assert result._repr_png_().startswith(b"\x89PNG")
    assert np.array_equal(result.to_xarray().flow.sel(component="w"), result.flow[..., 2])


@pytest.mark.parametrize(
    ("shape", "spacing"), [((70, 100, 90), 1), ((20, 150, 130), (4, 1, 1)), ((9, 20, 70), 1)]
)
def test_chunks_agree_with_the_whole_volume(rng, shape, spacing):
    pair, _ = deformed(rng, shape, shift=(0.5, -2, 3), bend=0.7)
    options = {"channels": "none", "spacing": spacing, "first_mask": np.indices(shape).sum(axis=0) > 15}
    whole = lf.optical_flow(*pair, **options)
    lazy = lf.dask.optical_flow(*(da.from_array(each, 48) for each in pair), max_displacement=5, **options)
    assert lazy.valid.npartitions > 1
    result = lazy.compute()
    assert np.array_equal(np.isnan(result.flow), np.isnan(whole.flow))
    assert (error(result, whole.flow)[whole.valid] < 0.1).mean() > 0.99
    assert (result.valid == whole.valid).mean() > 0.99


@pytest.mark.parametrize("suffix", [".nii.gz", ".tif"])
def test_the_command_keeps_the_spacing(scans, monkeypatch, tmp_path, suffix):
    monkeypatch.chdir(tmp_path)
    for name, volume in zip("ab", scans[0], strict=True):
        lf.io.write_volume(name + suffix, volume, spacing=(2, 1, 1))
    assert main(shlex.split(f"flow a{suffix} b{suffix} -o out/ --confidence trust{suffix}")) == 0
    expected = lf.optical_flow(*scans[0], channels="none", spacing=(2, 1, 1))
    for path, values in ("out/a", expected.flow), ("trust", expected.confidence):
        written = lf.io.read_volume(path + suffix)
        assert np.array_equal(written.voxels, values)
        assert written.spacing == pytest.approx((2, 1, 1))

    lf.io.write_volume("c" + suffix, scans[0][1], spacing=(3, 1, 1))
    for wrong in f"a{suffix} c{suffix} -o x.npy", f"a{suffix} b{suffix} -o x.flo":
        assert main(shlex.split(f"flow {wrong}")) == 1
    assert not list(tmp_path.glob("x.*"))


@pytest.mark.parametrize("option", ["", "--chunks 200"])
def test_the_command_takes_arrays_with_a_spacing(scans, monkeypatch, tmp_path, option):
    monkeypatch.chdir(tmp_path)
    (first, second), truth = scans
    for name, array in ("a", first), ("b", second), ("used", np.indices(first.shape)[0] > 4):
        np.save(name, array)
    command = (
        f"flow a.npy b.npy --spacing 1 --mask used.npy --valid-only -o f.npy --confidence c.npy {option}"
    )
    assert main(shlex.split(command)) == 0
    flow, confidence = np.load("f.npy"), np.load("c.npy")
    assert np.array_equal(np.isfinite(flow[..., 0]), confidence >= 0.75)
    assert not confidence[:5].any()
    assert np.nanmean(np.linalg.norm(flow - truth, axis=3)) < 0.12
