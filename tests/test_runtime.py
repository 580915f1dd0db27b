"""Threads, instruction sets, forks and signals."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from jobs import JOBS, run_job

import labelfield as lf

DIGEST = """
import hashlib, labelfield as lf
from skimage.data import stereo_motorcycle
left, right = (image[100:333, 150:561] for image in stereo_motorcycle()[:2])
fast = lf.match_stereo(left, right, right_mask=right[..., 0] > 20)
paper = lf.match_stereo(left, right, (0, 63), method=lf.stereo.Paper(iterations=2))
digest = hashlib.sha256(fast.disparity.tobytes() + fast.valid.tobytes() + paper.disparity.tobytes())
print(lf.simd_level(), lf.get_num_threads(), digest.hexdigest())
"""


def run_python(script, **variables):
    return subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
    )


def match(pair):
    return lf.match_stereo(*pair, (0, 31)).disparity


def test_every_level_and_thread_count_gives_the_same_bits():
    digests = set()
    for level, threads in ("scalar", "2"), ("neon", "1"), ("avx2", "1"), ("avx512", "3"):
        used, count, digest = run_python(
            DIGEST, LABELFIELD_SIMD=level, LABELFIELD_NUM_THREADS=threads
        ).stdout.split()
        order = ["scalar", "neon", "avx2", "avx512"]
        assert order.index(used) <= order.index(level)
        assert count == threads
        digests.add(digest)
    assert len(digests) == 1


@pytest.mark.parametrize("name", ["LABELFIELD_SIMD", "LABELFIELD_NUM_THREADS"])
def test_a_malformed_variable_is_named(name):
    stderr = run_python("import labelfield as lf; lf.pyramid.halve([[1]])", **{name: "many"}).stderr
    assert f'ValueError: {name} is "many"' in stderr


def test_the_thread_count_can_change_between_calls(shifted):
    pair, results = shifted(9, 300, 400), []
    for count in 1, 3, 2:
        lf.set_num_threads(count)
        assert lf.get_num_threads() == count
        results.append(match(pair).tobytes())
    assert len(set(results)) == 1
    with pytest.raises(ValueError, match="count is 0"):
        lf.set_num_threads(0)


def test_results_outlive_the_memory_that_is_recycled(shifted):
    kept = match(shifted(3))[10:]
    match(shifted(8))
    lf.release_memory()
    np.testing.assert_allclose(kept, 3, atol=0.05)


def test_python_threads_can_call_at_once(shifted):
    lf.set_num_threads(2)
    pairs = [shifted(disparity, 200, 300) for disparity in range(8)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(match, pairs)), list(map(match, pairs)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
def test_the_pool_survives_fork(shifted):
    lf.set_num_threads(3)
    pair = shifted(9, 300, 400)
    expected = match(pair)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(match, [pair]).get(timeout=120), expected)


def test_ctrl_c_stops_a_call_and_the_next_one_works(rng):
    model = lf.Model(rng.random((64, 64, 8)), lf.Potts(0.3))
    # A shell's background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only run if the solver has released the GIL.
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        lf.minimize(model, method="bp", iterations=2**31)
    signal.signal(signal.SIGINT, previous)
    assert lf.minimize(model, method="bp", iterations=1).reason == "iterations"


@pytest.fixture
def every_job(texture):
    """Each job's name and an image, and their results on one thread."""
    calls = [(name, texture(150, 200, blur=3)) for name in JOBS]
    lf.set_num_threads(1)
    expected = [run_job(*call) for call in calls]
    lf.set_num_threads(3)
    return calls, expected


def test_every_job_runs_beside_the_others(every_job):
    calls, expected = every_job
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(run_job, *zip(*2 * calls, strict=True))), 2 * expected)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_every_job_runs_in_workers(every_job, start):
    calls, expected = every_job
    # The parent's pool is running when it forks.
    run_job(*calls[0])
    with multiprocessing.get_context(start).Pool(2) as pool:
        np.testing.assert_equal(pool.starmap_async(run_job, calls).get(timeout=300), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="no interval timer")
@pytest.mark.parametrize("name", JOBS)
def test_every_job_gives_the_same_after_ctrl_c(texture, name):
    image = texture(150, 200, blur=3)
    expected = JOBS[name](image)

    def repeat():
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        for _ in range(10_000):
            JOBS[name](image)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        repeat()
    signal.signal(signal.SIGALRM, previous)
    np.testing.assert_array_equal(JOBS[name](image), expected)


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_picking_a_kernel_runs_no_python_in_which_ctrl_c_would_be_lost(dtype):
    model, called = lf.Model(np.zeros((4, 5, 2), dtype), lf.Potts(1)), []
    image = np.zeros((4, 5, 1))
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    lf._core.check_model(model)
    lf._core.mix_channels(image, [1])
    sys.setprofile(None)
    assert not called


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_ten_thousand_frames(rng):
    frames, detector, pages = rng.integers(90, 100, (50, 24, 32), np.uint8), lf.ForegroundDetector(), []
    for index, frame in enumerate(frames):
        frame[8:16, index // 2 :][:, :8] = 255
    for _ in range(10):
        for index in range(1000):
            detector.update(frames[index % 50])
        pages.append(int(Path("/proc/self/statm").read_text().split()[1]))
    assert (pages[-1] - pages[0]) * os.sysconf("SC_PAGE_SIZE") < 2**19


@pytest.mark.parametrize("kind", [LookupError, ValueError, MemoryError, StopIteration, KeyboardInterrupt])
def test_a_callbacks_own_exception_comes_through(rng, kind):
    error, costs, is_armed = kind("mine"), rng.random((200, 300, 3)), False

    def fail(*_):
        raise error

    stored = lf.Model(costs, lf.Potts(0.3))
    computed = lf.Model(
        lf.OnDemand(lambda *at: fail() if is_armed else costs[at], costs.shape), lf.Potts(0.3)
    )
    is_armed = True
    calls = [partial(call, computed) for call in (lf.sample, lf.marginals, lf.Model.coarsen)]
    calls.append(partial(lf.multiresolution, [costs], fail))
    for method in get_args(lf.solvers.Method):
        calls.append(partial(lf.minimize, stored, method=method(), callback=fail))
        calls.append(partial(lf.minimize, computed, method=method()))
    lf.set_num_threads(3)
    for call in calls:
        with pytest.raises(kind) as caught:
            call()
        assert caught.value is error


def test_progress_bars(shifted, capsys):
    lf.match_stereo(*shifted(3), progress=True)
    assert "stereo: 100%" in capsys.readouterr().err
    lf.minimize(lf.Model(np.zeros((4, 4, 2)), lf.Potts(1)), method="bp", iterations=10, progress=True)
    assert "10/10" in capsys.readouterr().err


@pytest.mark.parametrize("job", [lf.match_stereo, lf.optical_flow])
def test_a_progress_bar_that_raises_ends_the_job(shifted, monkeypatch, job):
    monkeypatch.setattr("tqdm.std.tqdm.update", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        job(*shifted(3), progress=True)


def test_importing_loads_nothing_heavy():
    modules = run_python(
        "import sys, numpy; own = {*sys.modules}; import labelfield; print(*{*sys.modules} - own)"
    ).stdout.split()
    assert "labelfield" in modules
    assert not {"scipy", "skimage", "tqdm", "PIL", "tifffile", "click", "numpy.ma"} & set(modules)
