"""Arrays from xarray, rasterio and torch."""

import pickle

import numpy as np
import pytest
import xarray

import labelfield as lf

JOBS = {
    "stereo": (lambda jobs, a, b: jobs.match_stereo(a, b, (0, 9)), "disparity"),
    "flow": (lambda jobs, a, b: jobs.optical_flow(a, b), "flow"),
    "segment": (lambda jobs, a, b: jobs.segment(a, examples=[b[:40, :40], b[40:, 40:] // 2]), "labels"),
    "refine": (lambda jobs, a, b: jobs.refine(np.full((90, 150, 2), 0.5), a), "labels"),
    "motion": (lambda jobs, a, b: jobs.detect_motion(b, a, b), "mask"),
    "foreground": (lambda jobs, a, b: jobs.ForegroundDetector().update(a), "mask"),
    "marching": (
        lambda jobs, a, b: jobs.fast_marching(np.eye(90, 150, dtype=int), a[..., 0] + 1.0),
        "labels",
    ),
}


@pytest.fixture
def pair(shifted):
    places = {
        "north": ("north", 500.0 - np.arange(90), {"units": "m"}),
        "east": np.arange(150) * 2,
        "band": [1, 2, 3],
        "crs": 0,
    }
    return [
        xarray.DataArray(np.dstack([image] * 3), places, ("north", "east", "band")) for image in shifted(5)
    ]


@pytest.mark.parametrize("name", JOBS)
def test_a_result_lies_on_the_coordinates_of_its_input(pair, name):
    job, field = JOBS[name]
    found = pickle.loads(pickle.dumps(job(lf, *pair))).to_xarray()
    plain = job(lf, *(image.to_numpy() for image in pair))
    np.testing.assert_array_equal(found[field], getattr(plain, field))
    for axis in "north", "east", "crs":
        np.testing.assert_array_equal(found.valid[axis], pair[0][axis])
    assert found.north.units == "m"
    assert plain.to_xarray().valid.dims == ("y", "x")


@pytest.mark.parametrize("name", ["stereo", "flow", "segment", "refine"])
def test_a_lazy_result_does_too(pair, name):
    job, field = JOBS[name]
    result = job(lf.dask, *(image.chunk({"east": 100}) for image in pair))
    found = result.to_xarray()
    assert found[field].chunks
    assert found[field].dims[:2] == ("north", "east")
    xarray.testing.assert_identical(found.compute(), result.compute().to_xarray())


@pytest.mark.parametrize("channels", [None, "bands"])
@pytest.mark.parametrize("count", [1, 3, 12])
@pytest.mark.parametrize(
    "job", [lf.segment, lambda image, **options: lf.dask.optical_flow(image, image, **options)]
)
def test_bands_first_are_named(job, count, channels):
    with pytest.raises(ValueError, match=r"bands first: pass np\.moveaxis"):
        job(np.zeros((count, 64, 80)), channels=channels)


def test_an_axis_named_band_is_believed():
    with pytest.raises(ValueError, match="bands first"):
        lf.segment(xarray.DataArray(np.zeros((30, 50, 50)), dims=("band", "y", "x")), channels="bands")


def test_a_thin_example_with_many_bands_is_no_mistake(rng):
    image = rng.normal(np.repeat([0, 5], 32)[:, None, None], size=(64, 64, 40))
    labels = lf.segment(image, examples=[image[:8], image[-8:]], channels="bands").labels
    assert labels[[5, 60], 30].tolist() == [1, 2]
