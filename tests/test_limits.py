"""The limits of size, labels and memory."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from jobs import JOBS

import labelfield as lf

MIB = 2**20


def status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


@contextmanager
def capped(spare):
    """Leaves the process so many bytes of address space."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + spare, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def under_cap(name, image, spare):
    """Whether the job is refused with so many bytes left, and how many it touched."""
    lf.release_memory()
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    try:
        with capped(spare):
            JOBS[name](image)
    except MemoryError:
        return True, status("VmHWM") - before
    return False, status("VmHWM") - before


def huge(name):
    return under_cap(name, np.broadcast_to(np.uint8(1), (20_000, 20_000)), 2048 * MIB)


def mapped(path):
    """With a NaN in its last cost, which a model that read them all would name."""
    costs = np.memmap(path, np.float32, "w+", shape=(1000, 1000, 256))
    costs[-1, -1, -1] = np.nan
    with capped(512 * MIB):
        lf.minimize(lf.Model(costs, lf.Potts(1)))


def tight(name):
    image = (np.indices((700, 1000)).sum(axis=0) // 200 * 20 + 1).astype(np.uint8)
    for spare in range(16, 400, 12):
        if not under_cap(name, image, spare * MIB)[0]:
            return spare
    return None


@pytest.fixture(scope="module")
def worker():
    """A process whose abort is an error here."""
    if sys.platform != "linux":
        pytest.skip("caps on the address space are Linux's")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", JOBS)
def test_a_job_past_the_cap_is_refused_before_its_input_is_copied(worker, name):
    is_refused, touched = worker.submit(huge, name).result()
    assert is_refused
    assert touched < 32 * MIB


def test_a_mapped_file_of_costs_past_the_cap_is_refused_unread(worker, tmp_path):
    with pytest.raises(MemoryError):
        worker.submit(mapped, tmp_path / "costs").result()


@pytest.mark.parametrize("name", JOBS)
def test_as_the_cap_rises_a_job_is_refused_until_it_runs(worker, name):
    assert worker.submit(tight, name).result() > 16


@pytest.mark.parametrize("name", ["stereo", "flow", "foreground", "segment", "scribbles"])
def test_twenty_four_megapixels_fit_in_two_gigabytes(worker, texture, name):
    assert not worker.submit(under_cap, name, np.tile(texture(400, 600), (10, 10)), 2 * 10**9).result()[0]


@pytest.mark.parametrize("name", JOBS)
def test_the_most_pixels(name, monkeypatch):
    monkeypatch.setattr(lf._core, "require_memory", lambda size: None)
    with pytest.raises(ValueError, match="has 2147483648 pixels; the limit is 2147483647"):
        JOBS[name](np.broadcast_to(np.uint8(1), (2**16, 2**15)))


def test_the_most_labels(rng):
    costs = rng.random((2, 3, 32_767))
    np.testing.assert_array_equal(lf.minimize(lf.Model(costs, lf.Potts(0))).labels, costs.argmin(axis=2))
    with pytest.raises(ValueError, match="32768 labels; the limit is 32767"):
        lf.Model(np.broadcast_to(0.0, (9999, 9999, 32_768)), lf.Potts(1))
