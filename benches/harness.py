"""Timing, tables and scenes for the Python benchmarks."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def timed(call: Callable[[], T], *, runs: int = 15, budget: float = 1.5) -> tuple[T, float]:
    """The output and the best time in milliseconds. No run starts after `budget` seconds."""
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < budget:
        start = time.perf_counter()
        output = call()
        seconds.append(time.perf_counter() - start)
    return output, 1e3 * min(seconds)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, as the docs show it."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def scene_folders(data: Path, job: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each folder under ``data/job`` that has a scene.json, and what that says."""
    files = sorted(data.glob(f"{job}/*/scene.json"))
    if not files:
        raise SystemExit(f"There is no {data / job}/*/scene.json")
    return ((file.parent, json.loads(file.read_text())) for file in files)
