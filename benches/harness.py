"""Timing, tables and scenes for the Python benchmarks."""

import io
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import labelfield as lf

T = TypeVar("T")


def timed(call: Callable[[], T], *, runs: int = 15, budget: float = 1.5) -> tuple[T, float]:
    """The output and the best time in milliseconds. No run starts after `budget` seconds."""
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < budget:
        start = time.perf_counter()
        output = call()
        seconds.append(time.perf_counter() - start)
    return output, 1e3 * min(seconds)


def peak_bytes() -> int:
    """The most memory that this process has held. Linux only."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def added_bytes(call: Callable[[], T]) -> tuple[T, int]:
    """The output, and the most memory that the call added. Linux only."""
    lf.release_memory()
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    return call(), peak_bytes() - before


def in_fresh_process(setup: str, call: str) -> tuple[float, float, float]:
    """A first call's milliseconds, the process's peak bytes, and how many the call added. Linux only."""
    script = f"""
import pathlib, re, time
import numpy as np, labelfield as lf
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
lf.set_num_threads({lf.get_num_threads()})
{setup}
before, start = peak(), time.perf_counter()
{call}
print(1e3 * (time.perf_counter() - start), peak(), peak() - before)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    milliseconds, peak, added = map(float, output.split())
    return milliseconds, peak, added


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, as the docs show it."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def publish(name: str, table: Callable[[], None]) -> None:
    """Print a table, and put it between the comments of its name in docs/performance.md."""
    with redirect_stdout(io.StringIO()) as printed:
        table()
    print(printed.getvalue())
    page = Path(__file__).parent.parent / "docs/performance.md"
    before, opening, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    if opening:
        page.write_text(
            f"{before}{opening}\n{printed.getvalue()}{rest[rest.index('<!-- end -->') :]}", "utf-8"
        )


def scene_folders(data: Path, job: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each folder under ``data/job`` that has a scene.json, and what that says."""
    files = sorted(data.glob(f"{job}/*/scene.json"))
    if not files:
        raise SystemExit(f"There is no {data / job}/*/scene.json")
    return ((file.parent, json.loads(file.read_text())) for file in files)
