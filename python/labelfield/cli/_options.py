"""Arguments and options that several commands share."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from .. import io, set_num_threads
from .._input._checks import Array, Mask
from .._input._images import Channels, implied_channels
from ..io import _pictures, _values
from ._tasks import Destination, Task

Command = Callable[..., int]

as_json = click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each result.")
bands = click.option("--bands", is_flag=True, help="The channels are bands, not colours. Implied past four.")
confidence = click.option(
    "--confidence",
    metavar="PATH",
    help="Also write the chance that each pixel is right: a .tif, .npy, .pfm, or .png where 65535 is 1.",
)
mask = click.option("--mask", metavar="FILE", help="Use only the pixels that are not 0 in this image.")
quality = click.option("--quality", type=click.Choice(["fast", "accurate"]), default="fast")
valid_only = click.option("--valid-only", is_flag=True, help="Write occluded and unsure pixels as unknown.")


def inputs(names: str) -> Callable[[Command], Command]:
    # Whether they exist is each task's concern, so that one wrong name does not stop a batch.
    kind = click.Path(path_type=Path, readable=False)
    return click.argument("paths", metavar=names, nargs=-1, required=True, type=kind)


def destination(formats: str, *, required: bool = True) -> Callable[[Command], Command]:
    """The options that say what to write and print, which the command gets as one `Destination`."""

    def decorate(command: Command) -> Command:
        @click.option("-o", "--output", required=required, metavar="PATH", help=f"{formats} {_MANY}")
        @click.option("--preview", metavar="PATH", help="Also write the result in colour.")
        @as_json
        @click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="By default, all cores.")
        @functools.wraps(command)
        def run(
            output: str | None, preview: str | None, as_json: bool, threads: int | None, **others: Any
        ) -> int:
            if threads is not None:
                set_num_threads(threads)
            return command(to=Destination(output or "", preview, as_json), **others)

        return run

    return decorate


_MANY = "For many results, a folder or a pattern such as out/{name}.tif."


def write_confidence(task: Task, chances: Array) -> None:
    if task.confidence:
        is_png = task.confidence.suffix.lower() == ".png"
        io.write_image(
            task.confidence, _values.steps(chances, 65535) if is_png else chances, like=task.place()
        )


def read_input(path: Path, bands: bool) -> Array:
    return as_input(io.read_image(path), path, bands)


def as_input(image: Array, path: Path, bands: bool) -> Array:
    """An image for a job, which need not doubt a channel that the file's format says is alpha."""
    if not bands and _pictures.is_picture(path.suffix.lower()) and image.shape[2:] in ((2,), (4,)):
        return np.dstack([image[..., :-1], (image[..., -1] > 0) * image[..., -1].max()])
    return image


def channels(image: Array, bands: bool) -> Channels:
    return implied_channels(image, 2, "bands" if bands else None)


def mask_of(task: Task, option: str = "mask") -> Mask | None:
    return read_mask(task.side_inputs[option]) if option in task.side_inputs else None


def read_mask(path: Path) -> Mask:
    image = io.read_image(path)
    if path.suffix.lower() in _pictures.JPEG:
        # JPEG ripples around every edge, so its black is not 0.
        image = np.atleast_3d(image).max(axis=2) > image.max() // 2
    if not (used := as_mask(image)).any():
        warnings.warn(f"{path} leaves out every pixel, since all are black or transparent", stacklevel=1)
    return used


def as_mask(image: Array, rank: int = 2) -> Mask:
    """True where an image is neither black, transparent nor unknown."""
    pixels = np.nan_to_num(np.ma.filled(image, 0)).reshape(*image.shape[:rank], -1) != 0
    if pixels.shape[-1] in (2, 4):
        return np.asarray(pixels[..., :-1].any(axis=-1) & pixels[..., -1])
    return np.asarray(pixels.any(axis=-1))
