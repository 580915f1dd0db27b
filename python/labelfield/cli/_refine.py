"""``labelfield refine``."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

import labelfield as lf

from .. import _refine, io, plot
from .._input._checks import Array
from ..io import _image, _labels
from ..io._files import naming
from . import _chunks, _options
from ._run import Facts, run
from ._tasks import Destination, Formats, Task, expand, named


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r} is not whole numbers with commas between them") from None


@click.command()
@_options.inputs("PROBABILITIES...")
@_options.destination("A .png, .tif, .pgm or .npy.")
@click.option("--image", metavar="FILE", help="What was classified, so that borders follow its edges.")
@click.option("--strength", default=1.0, help="More removes larger specks.")
@click.option("--class-values", type=_numbers, metavar="A,B,...", help="By default, classes count from 0.")
@click.option("--nodata", type=int, help="For masked pixels.  [default: 255, or 65535 if that is a class]")
@_options.mask
@_options.bands
@_chunks.option
def refine(
    paths: tuple[Path, ...],
    to: Destination,
    image: str | None,
    strength: float,
    class_values: list[int] | None,
    nodata: int | None,
    mask: str | None,
    bands: bool,
    chunks: int | None,
) -> int:
    """Turn a classifier's probabilities into clean labels.

    PROBABILITIES have a band for each class, as in a TIFF or a .npy with the classes last.

    \b
    Examples:
      labelfield refine classes.tif --image scene.tif -o labels.tif
      labelfield refine scores/ --image 'photos/{name}.jpg' -o labels/
    """

    def numbering(count: int) -> tuple[Sequence[int], int]:
        classes = class_values or range(count)
        return classes, nodata if nodata is not None else 65535 if 255 in classes else 255

    def in_chunks(files: _chunks.Chunks) -> Facts:
        probabilities = files.read(files.task.inputs[0], rank=-1)
        classes, unknown = numbering(probabilities.shape[-1])
        result = lf.dask.refine(
            probabilities,
            files.read(files.task.side_inputs["image"], probabilities.ndim - 1) if image else None,
            strength=strength,
            mask=files.mask(),
            class_values=class_values,
            nodata=unknown,
            channels="bands" if bands else None,
        )
        return files.write_labels(result, classes, unknown) | {"classes": len(classes)}

    def work(task: Task, progress: bool) -> Facts:
        if side := _chunks.side_for(task, chunks, _refine.BYTES_PER_PIXEL, _refine.BYTES_PER_COST):
            return _chunks.run(task, side, in_chunks, progress)
        probabilities = _whole_file(task.inputs[0])
        _refine.check_shape(probabilities.shape)
        read_guide = _whole_file if probabilities.ndim > 3 else partial(_options.read_input, bands=bands)
        guide = read_guide(task.side_inputs["image"]) if image else None
        classes, unknown = numbering(probabilities.shape[-1])
        result = _refine.refine(
            probabilities,
            guide,
            strength=strength,
            mask=_options.mask_of(task),
            class_values=class_values,
            nodata=unknown,
            channels="bands" if bands else None,
            progress=progress,
        )
        if task.preview and result.labels.ndim != 2:
            raise ValueError("it is a volume, which has no preview")
        io.write_labels(task.output, result.labels, nodata=unknown, like=task.place())
        if task.preview:
            colours = plot.segment_colours(result.labels, guide, valid=result.valid)
            io.write_image(task.preview, colours, like=task.place())
        return {"shape": result.labels.shape, "classes": len(classes), "valid": result.valid.mean()}

    sources = named([[file] for file in expand(paths)])
    return run(to.tasks(sources, Formats(_labels.WRITABLE, ".png"), image=image, mask=mask), work, to.as_json)


def _whole_file(path: Path) -> Array:
    """An image, or a file's pages as a volume."""
    with naming("read", path):
        pages = list(_image.pages(path))
        return pages[0] if len(pages) == 1 else np.ma.stack(pages)
