"""``labelfield flow``."""

from itertools import pairwise
from pathlib import Path
from typing import Literal

import click
import numpy as np

import labelfield as lf

from .. import io, optical_flow, plot
from ..io import _flow, _image
from . import _chunks, _options
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, expand, named

# The job's own, and the result's on its way to the file.
_BYTES_PER_PIXEL = 72


@click.command()
@_options.inputs("FRAMES...")
@_options.destination("A .flo, .tif, .pfm, .npy or KITTI .png.")
@_options.quality
@_options.mask
@_options.valid_only
@_options.bands
@_chunks.option
@click.option(
    "--max-displacement",
    "reach",
    type=click.IntRange(1, 2**14),
    default=64,
    metavar="N",
    help="In chunks, the furthest that anything moves along an axis.",
)
def flow(
    paths: tuple[Path, ...],
    to: Destination,
    quality: Literal["fast", "accurate"],
    mask: str | None,
    valid_only: bool,
    bands: bool,
    chunks: int | None,
    reach: int,
) -> int:
    """Find the optical flow from each frame to the next.

    FRAMES are two or more images, a folder of them, or one video.

    \b
    Examples:
      labelfield flow first.png second.png -o flow.flo --preview colour.png
      labelfield flow clip.mp4 --quality accurate -o flows/
    """
    files = expand(paths)
    if is_video := len(files) == 1:
        if chunks or files[0].suffix.lower() == _image.ZARR:
            raise click.UsageError("to work in chunks, give each frame as a file of its own")
        # Counting costs a pass of decoding, and lets every output be checked first.
        count = sum(1 for _ in io.read_frames(files[0]))
        if count < 2:
            raise click.UsageError(f"{files[0]} has one frame; expected a second image, or a video")
        names = [f"{files[0].stem}_{index:06}" for index in range(count - 1)]
        sources, stream = [(name, files) for name in names], pairwise(io.read_frames(files[0]))

    def in_chunks(files: _chunks.Chunks) -> Facts:
        (first, second), used = map(files.read, files.task.inputs), files.mask()
        result = lf.dask.optical_flow(
            first,
            second,
            max_displacement=reach,
            quality=quality,
            first_mask=used,
            second_mask=used,
            channels=_options.channels(first, bands),
        )
        vectors = (
            np.where(result.valid[..., None], result.flow, _chunks.UNKNOWN) if valid_only else result.flow
        )
        return files.write(vectors, result.valid)

    def work(task: Task, progress: bool) -> Facts:
        if not is_video and (side := _chunks.side_for(task, chunks, _BYTES_PER_PIXEL)):
            return _chunks.run(task, side, in_chunks, progress)
        stills = (_options.read_input(path, bands) for path in task.inputs)
        first, second = next(stream) if is_video else stills
        used = _options.mask_of(task)
        result = optical_flow(
            first,
            second,
            quality=quality,
            first_mask=used,
            second_mask=used,
            channels=_options.channels(first, bands),
            progress=progress,
        )
        vectors = np.where(result.valid[..., None], result.flow, np.nan) if valid_only else result.flow
        io.write_flow(task.output, vectors, like=task.inputs[0])
        if task.preview:
            io.write_image(task.preview, plot.flow_colours(vectors), like=task.inputs[0])
        return {"shape": result.valid.shape, "valid": result.valid.mean()}

    formats = Formats(_flow.SUFFIXES, ".flo")
    tasks = to.tasks(sources if is_video else named(list(pairwise(files))), formats, mask=mask)
    return run(tasks, work, to.as_json)
