"""``labelfield refine``."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

import labelfield as lf

from .. import _refine, io, plot
from .._input._checks import Array
from ..io import _image, _tiff, _volume
from ..io._files import naming
from . import _chunks, _options, _volumes
from ._run import Facts, run
from ._tasks import Destination, Task, expand, named


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not whole numbers with commas between them") from None


@click.command()
@_options.inputs("PROBABILITIES...")
@_options.destination("A .png, .tif, .pgm, .npy or .nii.gz.")
@click.option("--image", metavar="FILE", help="What was classified, so that borders follow its edges.")
@click.option("--strength", default=1.0, help="More removes larger specks.")
@click.option("--class-values", type=_numbers, metavar="A,B,...", help="By default, classes count from 0.")
@click.option("--nodata", type=int, help="For masked pixels.  [default: 255, or 65535 if that is a class]")
@_volumes.spacing_option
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
    spacing: _volumes.Spacing | None,
    mask: str | None,
    bands: bool,
    chunks: int | None,
) -> int:
    """Turn a classifier's probabilities into clean labels.

    PROBABILITIES have a band for each class, as in a TIFF or a .npy with the classes last, or a
    page for each. They may be a volume.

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
            spacing=_volumes.spacing_of(files.task, spacing, probabilities.ndim - 1),
            mask=files.mask(),
            class_values=class_values,
            nodata=unknown,
            channels="bands" if bands else None,
        )
        return files.write_labels(result, classes, unknown) | {"classes": len(classes)}

    def work(task: Task, progress: bool) -> Facts:
        if side := _chunks.side_for(task, chunks, _refine.BYTES_PER_PIXEL, _refine.BYTES_PER_COST):
            return _chunks.run(task, side, in_chunks, progress)
        probabilities = _read_probabilities(task.inputs[0])
        _refine.check_shape(probabilities.shape)
        if is_volume := probabilities.ndim > 3:
            _volumes.check(task)
            guide = io.read_volume(task.side_inputs["image"]).voxels if image else None
        else:
            guide = _options.read_input(task.side_inputs["image"], bands) if image else None
        steps = _volumes.spacing_of(task, spacing, probabilities.ndim - 1)
        classes, unknown = numbering(probabilities.shape[-1])
        result = _refine.refine(
            probabilities,
            guide,
            strength=strength,
            spacing=steps,
            mask=_volumes.mask_of(task) if is_volume else _options.mask_of(task),
            class_values=class_values,
            nodata=unknown,
            channels="bands" if bands else None,
            progress=progress,
        )
        if is_volume:
            _volumes.write_labels(task, result.labels, steps)
        else:
            io.write_labels(task.output, result.labels, nodata=unknown, like=task.place())
        if task.preview:
            colours = plot.segment_colours(result.labels, guide, valid=result.valid)
            io.write_image(task.preview, colours, like=task.place())
        return {"shape": result.labels.shape, "classes": len(classes), "valid": result.valid.mean()}

    sources = named([[file] for file in expand(paths, {*_image.suffixes(), *_image.NIFTI})])
    return run(to.tasks(sources, _volumes.FORMATS, image=image, mask=mask), work, to.as_json)


def _read_probabilities(path: Path) -> Array:
    """With the classes last. Pages of one band are classes, and those of several are a volume's planes."""
    if _volume.is_nifti(path):
        if (voxels := io.read_volume(path).voxels).ndim < 4:
            raise ValueError("it has one value for each voxel; expected one for each class, on a fourth axis")
        return voxels
    with naming("read", path):
        if (
            path.suffix.lower() in _tiff.SUFFIXES
            and (bands := _tiff.image_of_bands(path, most=np.inf)) is not None
        ):
            return bands
        first, *others = _image.pages(path)
        return np.ma.stack([first, *others], axis=-1 if first.ndim == 2 else 0) if others else first
