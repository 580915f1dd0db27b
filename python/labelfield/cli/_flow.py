"""``labelfield flow``."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

import labelfield as lf

from .. import io, optical_flow, plot
from .._input._checks import Array
from .._input._images import Channels, implied_channels
from ..flow._optical_flow import BYTES_PER_PIXEL, BYTES_PER_VOXEL, Quality
from ..io import _flow, _image, _volume
from . import _chunks, _options, _volumes
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, expand, named

# The result's on its way to the file.
_BYTES_TO_WRITE = 16
_FORMATS = Formats((*_flow.SUFFIXES, *_image.NIFTI), ".flo", takes_volumes=True)


@click.command()
@_options.inputs("FRAMES...")
@_options.destination("A .flo, .tif, .pfm, .npy or KITTI .png; for volumes a .tif, .nii.gz or .npy.")
@_options.confidence
@click.option("--quality", type=click.Choice(get_args(Quality)), default="fast")
@_options.mask
@_options.valid_only
@_options.bands
@_volumes.spacing_option
@_chunks.option
@click.option(
    "--max-displacement",
    "reach",
    type=click.IntRange(1, 2**14),
    metavar="N",
    help="In chunks, the furthest that anything moves along an axis.  [default: 64, or 16 in volumes]",
)
def flow(
    paths: tuple[Path, ...],
    to: Destination,
    confidence: str | None,
    quality: Quality,
    mask: str | None,
    valid_only: bool,
    bands: bool,
    spacing: _volumes.Spacing | None,
    chunks: int | None,
    reach: int | None,
) -> int:
    """Find the optical flow from each frame to the next.

    FRAMES are two or more images or volumes, a folder of them, or one video. A .npy or .zarr with
    three axes is a volume if there is a --spacing. A volume's flow is (u, v, w), in voxels.

    \b
    Examples:
      labelfield flow first.png second.png -o flow.flo --preview colour.png
      labelfield flow clip.mp4 --quality accurate -o flows/
      labelfield flow before.nii.gz after.nii.gz -o motion.nii.gz --confidence trust.nii.gz
    """
    if spacing and len(spacing) not in (1, 3):
        raise click.UsageError("--spacing is for volumes, and takes one number or D,H,W")
    files = expand(paths, _image.NIFTI)
    if is_video := len(files) == 1:
        if chunks or files[0].suffix.lower() == _image.ZARR:
            raise click.UsageError("to work in chunks, give each frame as a file of its own")
        if spacing or _volume.is_nifti(files[0]):
            raise click.UsageError("volumes go two or more at a time, each in a file of its own")
        # Counting costs a pass of decoding, and lets every output be checked first.
        count = sum(1 for _ in io.read_frames(files[0]))
        if count < 2:
            raise click.UsageError(f"{files[0]} has one frame; expected a second image, or a video")
        names = [f"{files[0].stem}_{index:06}" for index in range(count - 1)]
        sources, stream = [(name, files) for name in names], pairwise(io.read_frames(files[0]))

    def rank_of(task: Task) -> int:
        return 3 if spacing or _volume.is_volume(task.inputs[0]) else 2

    def options(task: Task, first: Array, used: Any, rank: int) -> dict[str, Any]:
        channels: Channels = implied_channels(first, rank, "bands" if bands else None)
        return {
            "quality": quality,
            "first_mask": used,
            "second_mask": used,
            "channels": "none" if first.ndim == rank == 3 else channels,
            "spacing": _volumes.spacing_of(task, spacing, rank),
        }

    def vectors(result: Any) -> Any:
        return np.where(result.valid[..., None], result.flow, _chunks.UNKNOWN) if valid_only else result.flow

    def in_chunks(files: _chunks.Chunks) -> Facts:
        rank = rank_of(files.task)
        first, second = (files.read(path, rank) for path in files.task.inputs)
        chosen = options(files.task, first, files.mask(rank=rank), rank)
        result = lf.dask.optical_flow(first, second, max_displacement=reach, **chosen)
        return files.write(vectors(result), result.valid, confidence=result.confidence)

    def in_volumes(task: Task, progress: bool) -> lf.FlowResult:
        _volumes.check(task)
        first, second = (io.read_volume(path).voxels for path in task.inputs)
        chosen = options(task, first, _volumes.mask_of(task), 3)
        result = optical_flow(first, second, progress=progress, **chosen)
        for path, values in (task.output, vectors(result)), (task.confidence, result.confidence):
            if path:
                io.write_volume(path, values, spacing=chosen["spacing"], like=task.inputs[0])
        return result

    def in_images(task: Task, progress: bool) -> lf.FlowResult:
        stills = (_options.read_input(path, bands) for path in task.inputs)
        first, second = next(stream) if is_video else stills
        if nifti := [path for path in task.outputs.values() if _volume.is_nifti(path)]:
            raise ValueError(f"it is one image, and {nifti[0]} is for volumes")
        result = optical_flow(
            first, second, progress=progress, **options(task, first, _options.mask_of(task), 2)
        )
        shown = vectors(result)
        io.write_flow(task.output, shown, like=task.inputs[0])
        _options.write_confidence(task, result.confidence)
        if task.preview:
            io.write_image(task.preview, plot.flow_colours(shown), like=task.inputs[0])
        return result

    def work(task: Task, progress: bool) -> Facts:
        if is_volume := not is_video and rank_of(task) == 3:
            _volumes.check_same_grid(task, spacing)
        own = _BYTES_TO_WRITE + (BYTES_PER_VOXEL if is_volume else BYTES_PER_PIXEL[quality])
        room = (0, own) if is_volume else (own, 0)
        if not is_video and (side := _chunks.side_for(task, chunks, *room)):
            return _chunks.run(task, side, in_chunks, progress)
        result = in_volumes(task, progress) if is_volume else in_images(task, progress)
        return {"shape": result.valid.shape, "valid": result.valid.mean()}

    # The pages of one file are a video's frames.
    formats = replace(_FORMATS, default=".tif" if spacing else ".flo", takes_volumes=not is_video)
    tasks = replace(to, confidence=confidence).tasks(
        sources if is_video else named(list(pairwise(files))), formats, mask=mask
    )
    return run(tasks, work, to.as_json)
