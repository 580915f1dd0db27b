"""Threads, instruction sets, forks and signals."""

import _thread
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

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
    # The timer's thread can only run if the solver has released the GIL.
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        lf.minimize(model, method="bp", iterations=2**31)
    assert lf.minimize(model, method="bp", iterations=1).reason == "iterations"


def test_progress_bars(shifted, capsys):
    lf.match_stereo(*shifted(3), progress=True)
    assert "stereo: 100%" in capsys.readouterr().err
    lf.minimize(lf.Model(np.zeros((4, 4, 2)), lf.Potts(1)), method="bp", iterations=10, progress=True)
    assert "10/10" in capsys.readouterr().err


def test_importing_loads_nothing_heavy():
    modules = run_python("import sys, labelfield; print(*sys.modules)").stdout.split()
    assert "labelfield" in modules
    assert not {"scipy", "skimage", "tqdm", "PIL", "tifffile", "click", "numpy.ma"} & set(modules)
