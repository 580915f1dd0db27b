"""The table of peers.py that predicts each job's speed-up on many cores, from the times of its tasks on one.

Each task of a kernel goes to the first thread that is free, and all else is serial. The prediction knows
nothing of memory bandwidth, of caches or of clock rates.

    python benches/scaling.py JOB ...

lists where each job's predicted time goes, kernel by kernel.
"""

import heapq
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from corner_cases import CASES, Inputs
from harness import print_table, timed

import labelfield as lf
from labelfield import _core

THREADS = 16
FULL_HD = (1080, 1920)
# Seconds to wake the threads for a kernel, and to wait for the last.
HAND_OVER = 10e-6
JOBS = (
    "stereo",
    "stereo, accurate",
    "flow",
    "flow, accurate",
    "foreground",
    "classify",
    "segment",
    "refine, 2 labels",
    "minimize, auto, 2 labels",
    "minimize, auto, 16 labels",
    "minimize, trws, 16 labels",
    "sample, 16 labels",
    "graph, 16 labels",
)


def span(tasks: list[float], threads: int) -> float:
    """How long a kernel takes if each task goes to the first thread that is free."""
    ends = [0.0] * threads
    for seconds in tasks:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends) + HAND_OVER


def traced(call) -> tuple[float, list[tuple[str, float, list[float]]]]:
    """The seconds in all, and each kernel's place, the serial seconds before it, and those of its tasks.

    Each is the least of some runs, since one task that the host held up would look like a slow kernel.
    """
    lf.set_num_threads(THREADS)
    runs, ends, deadline = [], [], time.perf_counter() + 1
    while len(runs) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        kernels = _core.trace(call)
        ends.append(time.perf_counter() - start - sum(before + sum(tasks) for _, before, tasks in kernels))
        runs.append(kernels)
    # The foreground detector's kernels differ from frame to frame.
    runs = [run for run in runs if [len(each[2]) for each in run] == [len(each[2]) for each in kernels]]
    least = [
        (places[0], min(befores), np.min(tasks, axis=0).tolist())
        for places, befores, tasks in (zip(*kernel, strict=True) for kernel in zip(*runs, strict=True))
    ]
    return min(ends) + sum(before + sum(tasks) for _, before, tasks in least), least


def row(name: str) -> list[str]:
    call, measured = CASES[name](Inputs(FULL_HD)), []
    for threads in 1, 2:
        lf.set_num_threads(threads)
        measured.append(timed(call, runs=5)[1])
    whole, kernels = traced(call)
    kernels = [tasks for *_, tasks in kernels]
    serial = whole - sum(map(sum, kernels))
    predicted = [
        whole / (serial + sum(span(tasks, threads) for tasks in kernels)) for threads in (2, THREADS)
    ]
    task = np.median(np.concatenate(kernels))
    figures = f"{measured[0]:.0f}", f"{100 * serial / whole:.1f}", str(len(kernels)), f"{1e6 * task:.0f}"
    return [name, *figures, *(f"{ratio:.1f}" for ratio in (measured[0] / measured[1], *predicted))]


def explain(name: str) -> None:
    """The kernels that lose the most against a perfect share of the work."""
    whole, kernels = traced(CASES[name](Inputs(FULL_HD)))
    places = defaultdict(lambda: np.zeros(5))
    for place, before, tasks in kernels:
        places[place] += 1, len(tasks), 1e3 * before, 1e3 * sum(tasks), 1e3 * span(tasks, THREADS)
    places["the end"][2] = 1e3 * whole - sum(sums[2] + sums[3] for sums in places.values())
    predicted = sum(sums[2] + sums[4] for sums in places.values())
    print(
        f"{name}: {1e3 * whole:.1f} ms on 1, {predicted:.2f} on {THREADS}, {1e3 * whole / predicted:.1f}×\n"
    )
    worst = sorted(places.items(), key=lambda item: item[1][3] / THREADS - item[1][2] - item[1][4])[:16]
    rows = ([place, *(f"{figure:.4g}" for figure in sums)] for place, sums in worst)
    print_table(("Kernel", "Calls", "Tasks", "Serial ms before", "ms on 1", f"ms on {THREADS}"), rows)


def table(_: Path | None) -> None:
    """at full HD: the serial share, the tasks, and the speed-up over one thread"""
    header = (
        "Job",
        "ms on 1",
        "Serial %",
        "Kernels",
        "Median task µs",
        "On 2",
        "Predicted on 2",
        "Predicted on 16",
    )
    print_table(header, map(row, JOBS))


TABLES = {"scaling": table}

if __name__ == "__main__":
    os.environ.setdefault("LABELFIELD_SIMD", "avx2")
    for job in sys.argv[1:]:
        explain(job)
