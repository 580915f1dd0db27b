"""When something moved in a video, as a table."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..io._files import naming, replacing
from ..motion import MovingObject

# An event outlasts this many frames without an object.
_LONGEST_PAUSE = 10
_COLUMNS = "file start end frames first_frame last_frame top left bottom right"

Row = tuple[str | float, ...]


class Event(NamedTuple):
    first: int
    last: int
    box: tuple[int, int, int, int]
    """Around all its objects, in all its frames."""

    def row(self, source: Path, times: Sequence[float]) -> Row:
        """`times` has the start of each frame, and the end of the last."""
        start, end = round(times[self.first], 3), round(times[self.last + 1], 3)
        return _as_text(source), start, end, self.last + 1 - self.first, self.first, self.last, *self.box


def note(events: list[Event], frame: int, objects: Iterable[MovingObject]) -> None:
    """Add a frame's objects to the last event, or to a new one."""
    if boxes := [each.box for each in objects]:
        first = frame
        if events and frame - events[-1].last <= _LONGEST_PAUSE + 1:
            first, _, box = events.pop()
            boxes.append(box)
        tops, lefts, bottoms, rights = zip(*boxes, strict=True)
        events.append(Event(first, frame, (min(tops), min(lefts), max(bottoms), max(rights))))


def write_table(path: Path, rows: Iterable[Row]) -> None:
    table = io.StringIO()
    csv.writer(table).writerow(_COLUMNS.split())
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    text = table.getvalue()
    with naming("write", path), replacing(path) as file:
        # Excel reads UTF-8 only after a byte order mark.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))


def _as_text(path: Path) -> str:
    """The path, led by "./" wherever a spreadsheet might see a formula, a number or a date."""
    is_plain = re.fullmatch(r"[^\W\d].*\.[a-zA-Z]\w*", str(path))
    return str(path) if is_plain else os.path.join(os.curdir, path)
