"""Look for slow corners: every job and option by size, dtype, threads and first call, and the command.

    python benches/corners.py [WORD ...] [--write]

With words, only the cases whose names have one. A figure that misses its aim is marked with "!". The inputs
are photographs that nothing was tuned on. Linux only. `cargo bench` times the crate without Python.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from corner_cases import CASES, COMMANDS, FORMS, Inputs
from harness import added_bytes, print_table, publish, timed

import labelfield as lf

LEAST, TINY, USUAL, LARGE = (8, 16), (64, 64), (480, 640), (1520, 2024)
TIMES_LARGER = np.prod(LARGE) / np.prod(USUAL)
AIMS = {"Fixed ms": 1, "Time at 10×": 1.5, "Memory at 10×": 1.5, "2 threads": 1.6} | dict.fromkeys(FORMS, 1.5)
COLUMNS = "ms", "First ms", "64×64 ms", *AIMS
# The cases that the manual shows.
MAIN = (
    *("stereo", "stereo, hints", "stereo, init", "flow", "flow, 3-D", "foreground", "segment"),
    *("segment, 2 scribbles", "classify", "marching, 256 labels", "refine, 2 labels", "refine, 16 labels"),
    *("minimize, auto, 16 labels", "graph, 16 labels"),
)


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


def elsewhere(name: str, shape: tuple[int, int]) -> list[float]:
    return json.loads(subprocess.check_output([sys.executable, __file__, "--fresh", name, *map(str, shape)]))


def measure(name: str) -> dict[str, float]:
    fixed, tiny, usual = (milliseconds(name, Inputs(shape)) for shape in (LEAST, TINY, USUAL))
    figures = {"ms": usual, "64×64 ms": tiny, "Fixed ms": fixed}
    figures["2 threads"] = milliseconds(name, Inputs(USUAL), threads=1) / usual
    # Each form's time, less that of a copy of its arrays.
    for form in FORMS:
        inputs = Inputs(USUAL, form)
        total = milliseconds(name, inputs)
        copying = timed(lambda given=inputs.given: [np.array(array, order="C") for array in given])[1]
        figures[form] = max(total - copying, 0) / usual if inputs.given else 1
    (first, memory, _), (_, large_memory, large) = elsewhere(name, USUAL), elsewhere(name, LARGE)
    # Less memory than this is lost in what the allocator keeps.
    growth = {"Time at 10×": large / usual, "Memory at 10×": large_memory / max(memory, 2e6)}
    return figures | {"First ms": first} | {what: ratio / TIMES_LARGER for what, ratio in growth.items()}


def shortfall(column: str, figure: float) -> float:
    """Over 1 if the figure misses its aim."""
    return AIMS[column] / figure if column == "2 threads" else figure / AIMS.get(column, np.inf)


def row(name: str, figures: dict[str, float]) -> list[str]:
    return [
        name,
        *(f"{figures[each]:.2f}" + " !" * bool(shortfall(each, figures[each]) > 1) for each in COLUMNS),
    ]


def aim_row(column: str, found: dict[str, dict[str, float]]) -> list[str]:
    worst = sorted(found, key=lambda name: -shortfall(column, found[name][column]))
    missed = [name for name in worst if shortfall(column, found[name][column]) > 1]
    named = "; ".join(f"{name} ({found[name][column]:.2f})" for name in missed[:3])
    return [column, str(AIMS[column]), f"{len(found) - len(missed)} of {len(found)}", named]


def command_row(line: str) -> list[str]:
    times = []
    for shape in TINY, USUAL, LARGE:
        with tempfile.TemporaryDirectory() as folder:
            Inputs(shape).save(Path(folder))
            command = [sys.executable, "-m", "labelfield", *line.split()]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            times.append(f"{timed(run, runs=5)[1]:.0f}")
    return [f"`{line.split(' -o')[0]}`", *times]


def main(arguments: list[str]) -> None:
    words, found = set(arguments) - {"--write"}, {}

    def chosen(names):
        return [name for name in names if not words or any(word in name for word in words)]

    print_table(
        ("Case", *COLUMNS), (row(name, found.setdefault(name, measure(name))) for name in chosen(CASES))
    )
    tables = {
        "corners": (("Case", *COLUMNS), (row(name, found[name]) for name in MAIN if name in found)),
        "aims": (("Figure", "Aim", "Met by", "Worst"), (aim_row(column, found) for column in AIMS)),
        "command": (("Command", "64×64 ms", "Usual ms", "10× ms"), map(command_row, chosen(COMMANDS))),
    }
    for name, table in tables.items():
        publish(name, partial(print_table, *table)) if arguments == ["--write"] else print_table(*table)


if __name__ == "__main__":
    os.environ.setdefault("LABELFIELD_SIMD", "avx2")
    fresh(*sys.argv[2:]) if sys.argv[1:2] == ["--fresh"] else main(sys.argv[1:])
