"""``labelfield motion``."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice, repeat, starmap
from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

from .. import ForegroundDetector, MotionResult, detect_motion, io, plot
from .._input._checks import Array
from ..io import _frames, _image, _labels, _video
from ..io._files import naming
from . import _events, _options
from ._overlap import read_ahead, write_behind
from ._run import USER_ERRORS, Facts, run
from ._tasks import SEQUENCES, Destination, Formats, Task, named, one_for_all

_MASKS = Formats([suffix for suffix in SEQUENCES.known if suffix not in _video.LOSSY], "")


@click.command()
@_options.inputs("VIDEO... | FRAMES...")
@_options.destination("A folder, .tif, .npy, .mkv or .avi; for three frames, an image.", required=False)
@click.option("--events", metavar="FILE", help="List when and where something moved, in a .csv.")
@click.option(
    "--min-area", type=click.IntRange(0), default=0, metavar="N", help="Drop objects of fewer pixels."
)
@click.option(
    "--threshold", type=float, help="Lower finds fainter objects.  [default: 3.5; three frames: 70]"
)
@click.option(
    "--rate", type=click.FloatRange(1e-6, 1e6), help="Frames a second.  [default: the video's own, or 25]"
)
@_options.mask
@_options.bands
def motion(
    paths: tuple[Path, ...],
    to: Destination,
    events: str | None,
    min_area: int,
    threshold: float | None,
    rate: float | None,
    mask: str | None,
    bands: bool,
) -> int:
    """Find what moves before a still camera.

    Each video, folder or file of several pages gives a mask for every frame, against a learnt background. So
    does a list of images, except that three give one mask, for the middle one. A mask is 255 on what moves.
    With --events, the masks need not be written.

    \b
    Examples:
      labelfield motion clip.mp4 -o masks/ --preview marked.mp4
      labelfield motion *.mp4 --events events.csv --min-area 200
      labelfield motion 1.png 2.png 3.png -o mask.png
    """
    options: dict[str, Any] = {"min_area": min_area} | ({} if threshold is None else {"threshold": threshold})
    if not (to.output or events):
        raise click.UsageError("Missing option '-o' / '--output', or '--events'.")
    are_frames = len(paths) > 1 and any(map(_is_still, paths[:3]))
    if are_frames and len(paths) == 3:
        if events:
            raise click.UsageError("three images give one mask; --events needs a video or more frames")
        tasks = to.tasks([(paths[1].stem, paths)], Formats(_labels.WRITABLE, ".png"), mask=mask)
        return run(tasks, lambda task, _: _from_three(task, bands, options), to.as_json)
    if len(paths) == 1 and _is_still(paths[0]):
        raise click.UsageError(f"{paths[0]} has one frame; expected a video, a folder or several images")

    sources = named([paths] if are_frames else [[path] for path in paths])
    tasks, tables = _plan(sources, to, events, mask)
    rows: dict[Path, list[_events.Row]] = {table: [] for table in tables.values()}

    def from_background(task: Task, progress: bool) -> Facts:
        facts, found = _from_video(task, bool(to.output), rate, bands, options, progress)
        if not (table := tables.get(task.inputs)):
            return facts
        times = _times(task.inputs[0], facts["frames"], rate)
        rows[table] += [event.row(task.inputs[0], times) for event in found]
        # After each video, so that a batch that is stopped keeps what it has.
        _events.write_table(table, rows[table])
        return facts | {"events": len(found)}

    return run(tasks, from_background, to.as_json)


def _plan(
    sources: Sequence[tuple[str, Sequence[Path]]], to: Destination, events: str | None, mask: str | None
) -> tuple[list[Task], dict[tuple[Path, ...], Path]]:
    """The tasks, and the table of events for each one's inputs. Without masks, that table is the output."""
    tasks = to.tasks(sources, _MASKS, SEQUENCES, mask=mask) if to.output else []
    listings = (
        [one_for_all([source], events, ".csv", mask=mask)[1][0] for source in sources] if events else []
    )
    if not tasks and to.preview:
        previews = replace(to, output=to.preview, preview=None).tasks(sources, SEQUENCES, mask=mask)
        tasks = [
            replace(preview, output=listing.output, preview=preview.output)
            for preview, listing in zip(previews, listings, strict=True)
        ]
    return tasks or listings, {listing.inputs: listing.output for listing in listings}


def _from_three(task: Task, bands: bool, options: dict[str, Any]) -> Facts:
    previous, current, following = _frames_of(task, bands)
    used, channels = _options.mask_of(task), _options.channels(current, bands)
    result = detect_motion(previous, current, following, mask=used, channels=channels, **options)
    io.write_labels(task.output, result.mask, like=task.inputs[1])
    if task.preview:
        io.write_image(task.preview, _marked(result, current), like=task.inputs[1])
    return {"shape": result.mask.shape, "moving": result.mask.mean(), "valid": result.valid.mean()}


def _from_video(
    task: Task, writes_masks: bool, rate: float | None, bands: bool, options: dict[str, Any], progress: bool
) -> tuple[Facts, list[_events.Event]]:
    def write_masks(found: Iterator[tuple[MotionResult, Array]]) -> None:
        _write(task, task.output, (result.mask for result, _ in found), rate)

    def write_preview(found: Iterator[tuple[MotionResult, Array]]) -> None:
        _write(task, task.outputs["preview"], starmap(_marked, found), rate)

    used, detector = _options.mask_of(task), None
    count, shares = 0, np.zeros(2)
    events: list[_events.Event] = []
    with ExitStack() as threads:
        frames = threads.enter_context(read_ahead(_frames_of(task, bands)))
        writers = [write_preview] * bool(task.preview) + [write_masks] * writes_masks
        outlets = [threads.enter_context(write_behind(writer)) for writer in writers]
        for frame in tqdm(frames, "motion", unit="frame", disable=not progress):
            detector = detector or ForegroundDetector(channels=_options.channels(frame, bands), **options)
            result = detector.update(frame, mask=used)
            for hand_over in outlets:
                hand_over((result, frame))
            _events.note(events, count, result.objects)
            shares += [np.count_nonzero(flags) / flags.size for flags in (result.mask, result.valid)]
            count += 1
    moving, valid = shares / count
    return {"frames": count, "moving": moving, "valid": valid}, events


def _marked(result: MotionResult, frame: Array) -> Array:
    return plot.mask_colours(result.mask, frame, boxes=[each.box for each in result.objects])


def _rate_of(source: Path) -> float:
    with naming("read", source):
        return _video.rate_of(source) if _frames.is_video(source) else _video.RATE


def _times(source: Path, count: int, rate: float | None) -> list[float]:
    """When each frame starts and the last ends. A video's own times hold even if its rate varies."""
    with naming("read", source):
        own = _video.times_of(source) if rate is None and _frames.is_video(source) else []
    period = 1 / (rate or _rate_of(source))
    return [*own, own[-1] + period] if len(own) == count else [index * period for index in range(count + 1)]


def _write(task: Task, path: Path, frames: Iterable[Array], rate: float | None) -> None:
    if path in task.folders:
        with naming("write", path):
            _frames.write_folder(path, frames)
    else:
        io.write_frames(path, frames, rate=rate or _rate_of(task.inputs[0]), like=task.inputs[0])


def _frames_of(task: Task, bands: bool) -> Iterator[Array]:
    source, *others = task.inputs
    if others:
        return (_options.read_input(path, bands) for path in task.inputs)
    files = _image.images_in(source) if source.is_dir() else repeat(source)
    return map(_options.as_input, io.read_frames(source), files, repeat(bands))


def _is_still(path: Path) -> bool:
    if path.is_dir() or _frames.is_video(path):
        return False
    try:
        if path.suffix.lower() == ".npy":
            return _image.is_one_image(_image.mapped(path).shape)
        return len(list(islice(io.read_frames(path), 2))) == 1
    except USER_ERRORS:
        # Its task will say what is wrong.
        return False
