"""The table of peers.py that predicts each job's speed-up on many cores, from the times of its tasks on one.

Each task of a kernel goes to the first thread that is free, and all else is serial. The prediction knows
nothing of memory bandwidth, of caches or of clock rates.
"""

import heapq
import time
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


def traced(call) -> tuple[float, list[list[float]]]:
    start = time.perf_counter()
    kernels = _core.trace(call)
    return time.perf_counter() - start, kernels


def row(name: str) -> list[str]:
    call, measured = CASES[name](Inputs(FULL_HD)), []
    for threads in 1, 2:
        lf.set_num_threads(threads)
        measured.append(timed(call, runs=5)[1])
    lf.set_num_threads(THREADS)
    whole, kernels = min(traced(call) for _ in range(3 if measured[0] < 1000 else 1))
    serial = whole - sum(map(sum, kernels))
    predicted = [
        whole / (serial + sum(span(tasks, threads) for tasks in kernels)) for threads in (2, THREADS)
    ]
    task = np.median(np.concatenate(kernels))
    figures = f"{measured[0]:.0f}", f"{100 * serial / whole:.1f}", str(len(kernels)), f"{1e6 * task:.0f}"
    return [name, *figures, *(f"{ratio:.1f}" for ratio in (measured[0] / measured[1], *predicted))]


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
