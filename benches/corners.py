"""Look for slow corners: every job and option by size, dtype, threads, instruction set and first call.

    python benches/corners.py [WORD ...]

With words, only the cases whose names have one. A figure that misses its aim is marked with "!". The inputs
are photographs that nothing was tuned on. Linux only. `cargo bench` times the crate without Python.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from corner_cases import CASES, COMMANDS, FORMS, Inputs
from harness import added_bytes, print_table, timed

import labelfield as lf

LEAST, TINY, USUAL, LARGE = (8, 16), (64, 64), (480, 640), (1520, 2024)
TIMES_LARGER = np.prod(LARGE) / np.prod(USUAL)


def milliseconds(name: str, inputs: Inputs, threads: int = 2) -> float:
    lf.set_num_threads(threads)
    call = CASES[name](inputs)
    call()
    return timed(call, runs=30, budget=0.25)[1]


def fresh(name: str, height: str, width: str) -> None:
    """In a new process: the first call's time and memory, and a later one's time."""
    lf.set_num_threads(2)
    call = CASES[name](Inputs((int(height), int(width))))
    (_, first), memory = added_bytes(lambda: timed(call, runs=1))
    print(json.dumps([first, memory, timed(call, runs=30, budget=1)[1]]))


def elsewhere(name: str, shape: tuple[int, int], **environment: str) -> list[float]:
    command = [sys.executable, __file__, "--fresh", name, *map(str, shape)]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def marked(value: float, is_missed: bool = False) -> str:
    return f"{value:.2f}" + " !" * bool(is_missed)


def row(name: str) -> list[str]:
    fixed, tiny, usual = (milliseconds(name, Inputs(shape)) for shape in (LEAST, TINY, USUAL))
    threads = milliseconds(name, Inputs(USUAL), threads=1) / usual
    # Each form's time, less that of a copy of its arrays.
    forms = []
    for form in FORMS:
        inputs = Inputs(USUAL, form)
        total = milliseconds(name, inputs)
        copying = timed(lambda given=inputs.given: [np.array(array, order="C") for array in given])[1]
        forms.append(max(total - copying, 0) / usual if inputs.given else 1)
    (first, memory, _), (_, large_memory, large) = elsewhere(name, USUAL), elsewhere(name, LARGE)
    # Less than this is lost in what the allocator keeps.
    scaling = large / usual / TIMES_LARGER, large_memory / max(memory, 2e6) / TIMES_LARGER
    return [
        name,
        marked(usual),
        marked(first),
        marked(tiny),
        marked(fixed, fixed > 1),
        *(marked(ratio, ratio > 1.5) for ratio in scaling),
        marked(threads, threads < 1.6),
        *(marked(ratio, ratio > 1.5) for ratio in forms),
        marked(elsewhere(name, USUAL, LABELFIELD_SIMD="avx2")[2] / usual),
    ]


def command_row(line: str) -> list[str]:
    times = []
    for shape in TINY, USUAL, LARGE:
        with tempfile.TemporaryDirectory() as folder:
            Inputs(shape).save(Path(folder))
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "labelfield", *line.split()],
                cwd=folder,
                check=True,
                capture_output=True,
            )
            times.append(f"{1e3 * (time.perf_counter() - start):.0f}")
    return [f"`{line}`", *times]


def main(words: list[str]) -> None:
    def chosen(names):
        return [name for name in names if not words or any(word in name for word in words)]

    header = (
        "Case",
        "ms",
        "First ms",
        "64×64 ms",
        "Fixed ms",
        "Time at 10×",
        "Memory at 10×",
        "2 threads",
        *FORMS,
        "AVX2",
    )
    print_table(header, map(row, chosen(CASES)))
    print_table(("Command", "Tiny ms", "Usual ms", "10× ms"), map(command_row, chosen(COMMANDS)))


if __name__ == "__main__":
    fresh(*sys.argv[2:]) if sys.argv[1:2] == ["--fresh"] else main(sys.argv[1:])
