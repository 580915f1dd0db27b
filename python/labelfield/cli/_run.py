"""Running tasks, and telling the user how each went."""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
from tqdm import tqdm

from ..io._files import naming
from ._tasks import Reading

T = TypeVar("T", bound=Reading)
Facts = dict[str, Any]
USER_ERRORS = (ValueError, OSError, MemoryError)


def run(tasks: Sequence[T], work: Callable[[T, bool], Facts], as_json: bool) -> int:
    """Do each task, though others fail. `work` learns whether to show a progress bar of its own."""
    failures, many, on_terminal = 0, len(tasks) > 1, sys.stderr.isatty()
    for task in tqdm(tasks, unit="file", disable=not (many and on_terminal)):
        start = time.perf_counter()
        record: Facts = {"inputs": [str(path) for path in task.inputs]}
        try:
            with warnings.catch_warnings(record=True) as caught, naming("use", task.inputs[0]):
                warnings.simplefilter("always", UserWarning)
                facts = work(task, on_terminal and not many)
        except USER_ERRORS as error:
            failures += 1
            record["error"] = complain(error)
        else:
            facts = facts | {"seconds": round(time.perf_counter() - start, 3)}
            record |= {role: str(path) for role, path in task.outputs.items()} | facts
            record["warnings"] = [complain(f"{task.inputs[0]}: {each.message}", "warning") for each in caught]
            if facts.get("valid") == 0:
                failures += 1
                record["error"] = complain(f"{task.inputs[0]}: no pixel of the result is valid")
            elif not as_json:
                say(f"{task.outputs.get('output', task.inputs[0])}: {describe(facts)}")
        if as_json:
            say(json.dumps(record))
    return int(failures > 0)


def describe(facts: Facts) -> str:
    shown = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in facts.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())


def say(line: str, is_error: bool = False) -> None:
    with tqdm.external_write_mode():
        # A file's name need not be valid in the console's encoding, or in any.
        encoding = (sys.stderr if is_error else sys.stdout).encoding or "utf-8"
        click.echo(line.encode(encoding, errors="replace").decode(encoding), err=is_error)


def complain(problem: object, kind: str = "error") -> str:
    """Print a problem on one line, in the command's terms, and return that text."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    line = re.sub(r"\s*\n\s*", " ", str(problem))
    line = line.replace('channels="bands"', "--bands").replace("disparity_range", "--range")
    line = line.replace('channels="none" marks', "--spacing D,H,W marks")
    line = line.replace(". lf.dask runs", ". --chunks runs")
    line = re.sub(r", or [^,]+\[\.\.\., :-1\] to leave it out", "", line)
    line = re.sub(r"; for one class in a volume, .*", "", line).replace("call refine_labels", "pass --labels")
    line = re.sub(r"pass np\.moveaxis\(.*?\)(; they go last)?", "move them last", line)
    say(f"labelfield: {kind}: {line}", is_error=True)
    return line
