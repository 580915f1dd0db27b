"""``labelfield stereo``."""

from functools import partial
from pathlib import Path

import click
import numpy as np

import labelfield as lf

from .. import StereoResult, io, match_stereo, plot
from .._input import _checks
from ..io import _disparity
from ..stereo._match import Quality
from . import _chunks, _options
from ._pairing import pairs
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, named

# The job's own, and the result's on its way to the file.
_BYTES_PER_PIXEL = {"fast": 32, "accurate": 64}


@click.command()
@_options.inputs("LEFT RIGHT [LEFT RIGHT]...")
@_options.destination("A .pfm, .tif, .npy or KITTI .png.")
@click.option("--range", "span", type=(int, int), metavar="LOW HIGH", help="By default, it is estimated.")
@_options.quality
@click.option("--left-mask", metavar="FILE", help="Use only the left pixels that are not 0 in this image.")
@click.option("--right-mask", metavar="FILE", help="The same for the right.")
@_options.valid_only
@_options.bands
@_chunks.option
def stereo(
    paths: tuple[Path, ...],
    to: Destination,
    span: tuple[int, int] | None,
    quality: Quality,
    left_mask: str | None,
    right_mask: str | None,
    valid_only: bool,
    bands: bool,
    chunks: int | None,
) -> int:
    """Find the disparity of rectified pairs.

    Two folders pair their images in natural order.

    \b
    Examples:
      labelfield stereo left.png right.png -o disparity.pfm --preview colour.png
      labelfield stereo left/ right/ --range 0 127 -o 'out/{name}.png'
    """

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
        disparity = (
            np.where(result.valid, result.disparity, _chunks.UNKNOWN) if valid_only else result.disparity
        )
        return files.write(disparity, result.valid) | {"range": result.disparity_range}

    def work(task: Task, progress: bool) -> Facts:
        if side := _chunks.side_for(task, chunks, _BYTES_PER_PIXEL[quality]):
            return _chunks.run(task, side, in_chunks, progress)
        left, right = (_options.read_input(path, bands) for path in task.inputs)
        match = partial(
            match_stereo,
            left,
            right,
            quality=quality,
            left_mask=_options.mask_of(task, "left_mask"),
            right_mask=_options.mask_of(task, "right_mask"),
            channels=_options.channels(left, bands),
            progress=progress,
        )
        result = match(span)
        if span is None and task.output.suffix.lower() == ".png" and _is_barely_negative(result):
            # KITTI's format starts at 0, and an estimated range leaves room below.
            result = match((0, result.disparity_range[1]))
        disparity = np.where(result.valid, result.disparity, np.nan) if valid_only else result.disparity
        io.write_disparity(task.output, disparity, like=task.inputs[0])
        if task.preview:
            io.write_image(task.preview, plot.disparity_colours(disparity), like=task.inputs[0])
        return {"shape": disparity.shape, "range": result.disparity_range, "valid": result.valid.mean()}

    if to.preview:
        _checks.installed("matplotlib", "plot")
    formats = Formats(_disparity.WRITABLE, ".pfm")
    tasks = to.tasks(named(pairs(paths)), formats, left_mask=left_mask, right_mask=right_mask)
    return run(tasks, work, to.as_json)


def _is_barely_negative(result: StereoResult) -> bool:
    """Whether some disparities are below 0, but too few reliable ones to be the scene's."""
    clearly = np.count_nonzero(result.disparity[result.valid] < -1)
    return bool(np.any(result.disparity < 0) and clearly < 0.05 * np.count_nonzero(result.valid))
