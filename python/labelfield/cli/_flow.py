"""``labelfield flow``."""

from itertools import pairwise
from pathlib import Path
from typing import Literal

import click
import numpy as np

from .. import io, optical_flow, plot
from ..io import _flow
from . import _options
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, expand, named


@click.command()
@_options.inputs("FRAMES...")
@_options.destination("A .flo, .tif, .pfm, .npy or KITTI .png.")
@click.option("--quality", type=click.Choice(["fast", "accurate"]), default="fast")
@_options.mask
@_options.valid_only
@_options.bands
def flow(
    paths: tuple[Path, ...],
    to: Destination,
    quality: Literal["fast", "accurate"],
    mask: str | None,
    valid_only: bool,
    bands: bool,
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
        # Counting costs a pass of decoding, and lets every output be checked first.
        count = sum(1 for _ in io.read_frames(files[0]))
        if count < 2:
            raise click.UsageError(f"{files[0]} has one frame; expected a second image, or a video")
        names = [f"{files[0].stem}_{index:06}" for index in range(count - 1)]
        sources, stream = [(name, files) for name in names], pairwise(io.read_frames(files[0]))

    def work(task: Task, progress: bool) -> Facts:
        first, second = next(stream) if is_video else map(io.read_image, task.inputs)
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
