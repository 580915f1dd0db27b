"""``labelfield motion``."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

from .. import ForegroundDetector, detect_motion, io, plot
from .._input._checks import Array, Mask
from ..io import _frames, _image, _labels, _video
from ..io._files import files_in, naming
from . import _options
from ._run import USER_ERRORS, Facts, run
from ._tasks import SEQUENCES, Destination, Formats, Task, named

_MASKS = Formats([suffix for suffix in SEQUENCES.known if suffix not in _video.LOSSY], "")


@click.command()
@_options.inputs("VIDEO... | FRAMES...")
@_options.destination("A folder, .tif, .npy, .mkv or .avi; for three frames, an image.")
@click.option(
    "--threshold", type=float, help="Lower finds fainter objects.  [default: 3.5; three frames: 70]"
)
@_options.mask
@_options.bands
def motion(
    paths: tuple[Path, ...], to: Destination, threshold: float | None, mask: str | None, bands: bool
) -> int:
    """Find what moves before a still camera.

    Each video, folder or file of several pages gives a mask for every frame, against a learnt background. So
    does a list of images, except that three give one mask, for the middle one. A mask is 255 on what moves.

    \b
    Examples:
      labelfield motion clip.mp4 -o masks/ --preview marked.mp4
      labelfield motion 1.png 2.png 3.png -o mask.png
    """
    options: dict[str, Any] = {} if threshold is None else {"threshold": threshold}

    def from_three(task: Task, _: bool) -> Facts:
        previous, current, following = _frames_of(task, bands)
        used, channels = _options.mask_of(task), _options.channels(current, bands)
        result = detect_motion(previous, current, following, mask=used, channels=channels, **options)
        found = result.mask
        io.write_labels(task.output, found, like=task.inputs[1])
        if task.preview:
            io.write_image(task.preview, plot.mask_colours(found, current), like=task.inputs[1])
        return {"shape": found.shape, "moving": found.mean(), "valid": result.valid.mean()}

    def from_background(task: Task, progress: bool) -> Facts:
        shares: list[tuple[float, float]] = []

        def masks() -> Iterator[Mask]:
            used, detector = _options.mask_of(task), None
            with naming("use", task.inputs[0]):
                for frame in tqdm(_frames_of(task, bands), "motion", unit="frame", disable=not progress):
                    channels = _options.channels(frame, bands)
                    detector = detector or ForegroundDetector(channels=channels, **options)
                    result = detector.update(frame, mask=used)
                    shares.append((result.mask.mean(), result.valid.mean()))
                    yield result.mask

        _write(task, task.output, masks())
        if task.preview:
            marked = map(plot.mask_colours, io.read_frames(task.output), _frames_of(task, bands))
            _write(task, task.preview, tqdm(marked, "preview", len(shares), disable=not progress))
        moving, valid = np.mean(shares, axis=0)
        return {"frames": len(shares), "moving": moving, "valid": valid}

    are_frames = len(paths) > 1 and any(map(_is_still, paths[:3]))
    if are_frames and len(paths) == 3:
        tasks = to.tasks([(paths[1].stem, paths)], Formats(_labels.WRITABLE, ".png"), mask=mask)
        return run(tasks, from_three, to.as_json)
    if len(paths) == 1 and _is_still(paths[0]):
        raise click.UsageError(f"{paths[0]} has one frame; expected a video, a folder or several images")
    sources = named([paths] if are_frames else [[path] for path in paths])
    return run(to.tasks(sources, _MASKS, SEQUENCES, mask=mask), from_background, to.as_json)


def _write(task: Task, path: Path, frames: Iterable[Array]) -> None:
    if path in task.folders:
        with naming("write", path):
            _frames.write_folder(path, frames)
    else:
        source = task.inputs[0]
        with naming("read", source):
            rate = _video.rate_of(source) if _frames.is_video(source) else _video.RATE
        io.write_frames(path, frames, rate=rate, like=source)


def _frames_of(task: Task, bands: bool) -> Iterator[Array]:
    source, *others = task.inputs
    if others:
        return (_options.read_input(path, bands) for path in task.inputs)
    files = files_in(source, _image.suffixes()) if source.is_dir() else repeat(source)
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
