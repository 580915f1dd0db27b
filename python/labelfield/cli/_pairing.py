"""Which files on the command line go together."""

import os
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from pathlib import Path

import click

from ..io._files import name_parts, split_name
from ._run import complain
from ._tasks import expand

Words = tuple[str | Decimal, ...]
_SIDES = ({("left",), ("right",)}, {("l",), ("r",)})


def pairs(
    paths: Sequence[Path], others: Collection[str] = (), may_be_renumbered: bool = False
) -> list[tuple[Path, Path]]:
    """The paths two by two. Two folders pair their files in natural order."""
    if len(paths) % 2:
        raise click.UsageError(f"expected inputs in pairs, but there is none to go with {paths[-1]}")
    if len(paths) > 2:
        _check_in_turn(paths)
    found: list[tuple[Path, Path]] = []
    for first, second in zip(paths[::2], paths[1::2], strict=True):
        firsts, seconds = expand([first], others), expand([second], others)
        if len(firsts) != len(seconds):
            counts = f"{first} has {len(firsts)} files and {second} has {len(seconds)}"
            raise click.UsageError(f"{counts}; expected the same number")
        _check_in_step(firsts, seconds, may_be_renumbered)
        found += zip(firsts, seconds, strict=True)
    return found


def _check_in_turn(paths: Sequence[Path]) -> None:
    """Refuse two lists, as after ``left_*.png right_*.png``, and warn of other names that do not match."""
    names = [_words(str(Path(os.path.abspath(path)).parent / split_name(path)[0])) for path in paths]
    half, keys = len(paths) // 2, _keys(names[::2])
    are_in_turn = keys == _keys(names[1::2])
    # Four names fit both orders, so that only their words can tell.
    are_sides = set(keys) in _SIDES
    if _keys(names[:half]) == _keys(names[half:]) and (are_sides or not are_in_turn):
        problem = f"{paths[0]} would be paired with {paths[1]}, and not with {paths[half]}"
        raise click.UsageError(f"{problem}; give the pairs in turn, or two folders")
    if not are_in_turn:
        complain(
            f"the names follow no one pattern: {paths[0]} is paired with {paths[1]}, and so on", "warning"
        )


def _check_in_step(firsts: list[Path], seconds: list[Path], may_be_renumbered: bool) -> None:
    keys, others = (_keys([_words(split_name(file)[0]) for file in files]) for files in (firsts, seconds))
    for key, other, first, second in zip(keys, others, firsts, seconds, strict=True):
        if key != other:
            problem = f"the names are out of step: {first} is paired with {second}"
            # Names with nothing in common, such as each camera's own times, may well be in step.
            if set(keys) & set(others) and not may_be_renumbered:
                raise click.UsageError(f"{problem}; give the pairs in turn if that is meant")
            complain(problem, "warning")
            return


def _words(name: str) -> Words:
    parts = name_parts(name)
    return tuple(
        word for part in parts for word in (re.findall(r"[^\W_]+", part) if isinstance(part, str) else [part])
    )


def _keys(names: Sequence[Words]) -> list[Words]:
    """Each name without the words that all of them start or end with."""
    for _ in "start", "end":
        alike = [len(set(words)) == 1 for words in zip(*names, strict=False)]
        names = [name[[*alike, False].index(False) :][::-1] for name in names]
    return list(names)
