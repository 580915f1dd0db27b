"""``labelfield stereo``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import labelfield as lf

from .. import StereoResult, io, match_stereo, plot
from .._input import _checks
from .._input._checks import Array
from ..io import _disparity, _frames, _points
from ..plot._colours import backdrop
from ..stereo._match import Quality
from . import _chunks, _options
from ._pairing import pairs
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, named

# The job's own, and the result's on its way to the file.
_BYTES_PER_PIXEL = {"fast": 36, "accurate": 68}
_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@_options.inputs("LEFT RIGHT [LEFT RIGHT]...")
@_options.destination("A .pfm, .tif, .npy or KITTI .png, or with the camera's numbers also a .ply.")
@_options.confidence
@click.option("--range", "span", type=(int, int), metavar="LOW HIGH", help="By default, it is estimated.")
@_options.quality
@click.option("--left-mask", metavar="FILE", help="Use only the left pixels that are not 0 in this image.")
@click.option("--right-mask", metavar="FILE", help="The same for the right.")
@_options.valid_only
@click.option("--focal-length", type=_POSITIVE, metavar="PIXELS", help="With --baseline, write depth.")
@click.option("--baseline", type=_POSITIVE, metavar="LENGTH", help="Depth has its unit.")
@click.option("--offset", type=float, metavar="PIXELS", help="The right principal point's x less the left's.")
@click.option("--principal-point", type=(float, float), metavar="X Y", help="By default, the centre.")
@click.option("--max-depth", type=_POSITIVE, metavar="LENGTH", help="Leave out what is farther.")
@_options.bands
@_chunks.option
def stereo(
    paths: tuple[Path, ...],
    to: Destination,
    confidence: str | None,
    span: tuple[int, int] | None,
    quality: Quality,
    left_mask: str | None,
    right_mask: str | None,
    valid_only: bool,
    bands: bool,
    chunks: int | None,
    **numbers: Any,
) -> int:
    """Find the disparity of rectified pairs, or their depth or points.

    Two folders pair their images in natural order. In two videos, each frame steadies the next. Depth and
    points are those of the valid pixels.

    \b
    Examples:
      labelfield stereo left.png right.png -o disparity.pfm --preview colour.png
      labelfield stereo left/ right/ --range 0 127 -o 'out/{name}.png'
      labelfield stereo left.mp4 right.mp4 --focal-length 700 --baseline 0.12 -o 'clouds/{name}.ply'
    """
    camera = _Camera.of(numbers, to.output)
    sources, video = named(pairs(paths)), None
    if any(map(_frames.is_video, paths)):
        if len(paths) != 2 or chunks:
            raise click.UsageError("videos go two at a time, and not in chunks")
        video = _Video(paths)
        sources = [(f"{sources[0][0]}_{index:06}", paths) for index in range(video.count)]

    def in_chunks(files: _chunks.Chunks) -> Facts:
        left, right = map(files.read, files.task.inputs)
        result = lf.dask.match_stereo(
            left,
            right,
            span,
            quality=quality,
            left_mask=files.mask("left_mask"),
            right_mask=files.mask("right_mask"),
            channels=_options.channels(left, bands),
        )
        values: Any = result.disparity
        if valid_only or camera:
            values = np.where(result.valid, values, _chunks.UNKNOWN)
        if camera:
            values = values.map_blocks(camera.depth, meta=values._meta)
        return files.write(values, result.valid, confidence=result.confidence) | _calibration(result)

    def work(task: Task, progress: bool) -> Facts:
        if not video and (side := _chunks.side_for(task, chunks, _BYTES_PER_PIXEL[quality])):
            return _chunks.run(task, side, in_chunks, progress)
        left, right = video.next() if video else (_options.read_input(path, bands) for path in task.inputs)
        match = partial(
            match_stereo,
            left,
            right,
            quality=quality,
            init=video.previous if video else None,
            left_mask=_options.mask_of(task, "left_mask"),
            right_mask=_options.mask_of(task, "right_mask"),
            channels=_options.channels(left, bands),
            progress=progress,
        )
        result, suffix = match(span), task.output.suffix.lower()
        if span is None and not camera and suffix == ".png" and _is_barely_negative(result):
            # KITTI's format starts at 0, and an estimated range leaves room below.
            result = match((0, result.disparity_range[1]))
        if video:
            video.previous = result
        disparity = np.where(result.valid, result.disparity, np.nan) if valid_only else result.disparity
        if camera and suffix in _points.WRITABLE:
            io.write_points(task.output, camera.points(result), _colours(left))
        else:
            io.write_disparity(
                task.output, camera.depth(result) if camera else disparity, like=task.inputs[0]
            )
        _options.write_confidence(task, result.confidence)
        if task.preview:
            io.write_image(task.preview, plot.disparity_colours(disparity), like=task.inputs[0])
        return {"shape": disparity.shape, **_calibration(result), "valid": result.valid.mean()}

    if to.preview:
        _checks.installed("matplotlib", "plot")
    formats = Formats((*_disparity.WRITABLE, *(_points.WRITABLE if camera else ())), ".pfm")
    tasks = replace(to, confidence=confidence).tasks(
        sources, formats, left_mask=left_mask, right_mask=right_mask
    )
    return run(tasks, work, to.as_json)


@dataclass(frozen=True)
class _Camera:
    """The arguments of `labelfield.stereo.points`."""

    numbers: dict[str, Any]

    @classmethod
    def of(cls, options: dict[str, Any], output: str) -> "_Camera | None":
        numbers = {name: value for name, value in options.items() if value is not None}
        if not numbers and Path(output).suffix.lower() not in _points.WRITABLE:
            return None
        if not {"focal_length", "baseline"} <= numbers.keys():
            raise click.UsageError("depth and points need both --focal-length and --baseline")
        return cls(numbers)

    def depth(self, disparity: StereoResult | Array) -> Array:
        return lf.stereo.depth(disparity, **{k: v for k, v in self.numbers.items() if k != "principal_point"})

    def points(self, result: StereoResult) -> Array:
        return lf.stereo.points(result, **self.numbers)


class _Video:
    """Two videos, frame by frame."""

    def __init__(self, paths: Sequence[Path]) -> None:
        # Counting costs a pass of decoding, and lets every output be checked first.
        self.count, other = (sum(1 for _ in io.read_frames(path)) for path in paths)
        if self.count != other:
            counts = f"{paths[0]} has {self.count} frames and {paths[1]} has {other}"
            raise click.UsageError(f"{counts}; expected the same number")
        self._pairs: Iterator[tuple[Array, ...]] = zip(*map(io.read_frames, paths), strict=True)
        self.previous: StereoResult | None = None

    def next(self) -> tuple[Array, ...]:
        return next(self._pairs)


def _calibration(result: Any) -> Facts:
    found = {"misalignment": tuple(round(each, 5) for each in result.misalignment)}
    return {"range": result.disparity_range} | (found if any(result.misalignment) else {})


def _colours(image: Array) -> Array:
    """Bytes as they are, and any other scale as the previews show it."""
    is_plain = image.dtype == np.uint8 and image.shape[2:] <= (4,)
    return np.ma.getdata(image) if is_plain else backdrop(image, image.shape[:2])


def _is_barely_negative(result: StereoResult) -> bool:
    """Whether some disparities are below 0, but too few reliable ones to be the scene's."""
    clearly = np.count_nonzero(result.disparity[result.valid] < -1)
    return bool(np.any(result.disparity < 0) and clearly < 0.05 * np.count_nonzero(result.valid))
