"""``labelfield refine``."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import labelfield as lf

from .. import io, plot
from .._input._checks import Array
from .._refine import _energy, _probabilities
from ..io import _image, _labels, _tiff, _volume
from ..io._files import naming
from . import _chunks, _options, _volumes
from ._run import Facts, run
from ._tasks import Destination, Task, expand, named

# Whole numbers in one band are a probability if they take more values than this,
_FEW_VALUES = 16
# and more than this share of their runs are one pixel long, as on a slope and not in a map of instances.
_SLOPING = 0.25


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not whole numbers with commas between them") from None


@click.command()
@_options.inputs("INPUTS...")
@_options.destination("A .png, .tif, .pgm, .npy or .nii.gz.")
@click.option("--image", metavar="FILE", help="What was classified, so that borders follow its edges.")
@click.option(
    "--labels/--probabilities",
    "are_labels",
    default=None,
    help="What the inputs hold.  [default: labels, if they are whole numbers in one band and look it]",
)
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
    are_labels: bool | None,
    strength: float,
    class_values: list[int] | None,
    nodata: int | None,
    spacing: _volumes.Spacing | None,
    mask: str | None,
    bands: bool,
    chunks: int | None,
) -> int:
    """Turn a classifier's probabilities, or a rough mask, into clean labels.

    Probabilities have a band for each class, as in a TIFF or a .npy with the classes last, or a
    page for each; one band alone is the probability of class 1. A mask or a label map keeps its
    numbers. Either may be a volume.

    \b
    Examples:
      labelfield refine classes.tif --image scene.tif -o labels.tif
      labelfield refine scores/ --image 'photos/{name}.jpg' -o labels/
      labelfield refine mask.png --image photo.jpg -o clean.png
    """

    def numbering(count: int) -> tuple[Sequence[int], int]:
        classes = class_values or range(count)
        return classes, _nodata(classes, nodata)

    def in_chunks(files: _chunks.Chunks) -> Facts:
        probabilities = files.read(files.task.inputs[0], rank=-1)
        shape, count = _probabilities.grid_and_classes(probabilities.shape)
        is_whole = probabilities.size == math.prod(shape) and probabilities.dtype.kind != "f"
        if are_labels or (are_labels is None and is_whole):
            raise ValueError(
                "it is worked on in chunks, which take no hard labels; "
                "pass --probabilities if it is one class's probability"
            )
        classes, unknown = numbering(count)
        result = lf.dask.refine(
            probabilities,
            files.read(files.task.side_inputs["image"], len(shape)) if image else None,
            strength=strength,
            spacing=_volumes.spacing_of(files.task, spacing, len(shape)),
            mask=files.mask(),
            class_values=class_values,
            nodata=unknown,
            channels="bands" if bands else None,
        )
        return files.write_labels(result, classes, unknown) | {"classes": len(classes)}

    def work(task: Task, progress: bool) -> Facts:
        if side := _chunks.side_for(task, chunks, _energy.BYTES_PER_PIXEL, _energy.BYTES_PER_COST):
            return _chunks.run(task, side, in_chunks, progress)
        given, is_hard = _read(task.inputs[0], are_labels)
        shape, count = (given.shape, 0) if is_hard else _probabilities.grid_and_classes(given.shape)
        if is_volume := len(shape) > 2:
            _volumes.check(task)
            guide = io.read_volume(task.side_inputs["image"]).voxels if image else None
        else:
            guide = _options.read_input(task.side_inputs["image"], bands) if image else None
        steps = _volumes.spacing_of(task, spacing, len(shape))
        options: dict[str, Any] = {
            "strength": strength,
            "spacing": steps,
            "mask": _volumes.mask_of(task) if is_volume else _options.mask_of(task),
            "channels": "bands" if bands else None,
            "progress": progress,
        }
        if is_hard:
            if class_values:
                raise ValueError("it holds labels, which keep their numbers; leave out --class-values")
            classes: Sequence[int] = np.unique(np.ma.compressed(given)).tolist()
            unknown = _nodata(classes, nodata)
            result = lf.refine_labels(given.astype(np.int64), guide, nodata=unknown, **options)
        else:
            classes, unknown = numbering(count)
            result = lf.refine(given, guide, class_values=class_values, nodata=unknown, **options)
        if is_volume:
            _volumes.write_labels(task, result.labels, steps)
        else:
            io.write_labels(task.output, result.labels, nodata=unknown, like=task.place())
        if task.preview:
            colours = plot.segment_colours(result.labels, guide, valid=result.valid)
            io.write_image(task.preview, colours, like=task.place())
        kind = "labels" if is_hard else "probabilities"
        return {"shape": shape, "read_as": kind, "classes": len(classes), "valid": result.valid.mean()}

    sources = named([[file] for file in expand(paths, _image.NIFTI)])
    return run(to.tasks(sources, _volumes.FORMATS, image=image, mask=mask), work, to.as_json)


def _nodata(classes: Sequence[int], asked: int | None) -> int:
    unused = (number for number in (255, 65535) if number not in classes)
    return next(unused, max(classes, default=0) + 1) if asked is None else asked


def _read(path: Path, are_labels: bool | None) -> tuple[Array, bool]:
    """The file's values, and whether they are hard labels."""
    if are_labels:
        is_volume = _volume.is_volume(path) or (
            path.suffix.lower() == ".npy" and _image.mapped(path).ndim > 2
        )
        return _volumes.read_labels(path) if is_volume else io.read_labels(path), True
    values = _read_probabilities(path)
    if _is_grey_in_colour(path, values):
        values = values[..., 0]
    if are_labels is None:
        is_one_band = values.ndim == 2 or (values.ndim == 4 and values.shape[-1] == 1)
        single = values.reshape(values.shape[:3]) if is_one_band else _palette_indices(path)
        if single is not None and _looks_like_labels(single):
            return _labels.numbers(path, single, single.ndim), True
    return values, False


def _is_grey_in_colour(path: Path, values: Array) -> bool:
    """Editors save masks so, perhaps with opaque alpha. As probabilities, three classes would always tie."""
    if values.ndim != 3 or values.shape[2] not in (3, 4) or values.dtype.kind == "f":
        return False
    grey, green, blue, *alpha = np.moveaxis(np.asarray(values), -1, 0)
    if not (np.array_equal(grey, green) and np.array_equal(grey, blue)) or any(map(np.ptp, alpha)):
        return False
    # A raster's tile may also be all of its fourth class.
    return bool(np.ptp(grey)) or path.suffix.lower() not in (*_tiff.SUFFIXES, ".npy")


def _palette_indices(path: Path) -> Array | None:
    if path.suffix.lower() not in (".png", ".bmp"):
        return None
    with naming("read", path):
        return stored if (stored := next(iter(_image.pages(path, indices=True)))).ndim == 2 else None


def _looks_like_labels(values: Array) -> bool:
    flat = np.ma.compressed(np.ma.masked_invalid(values))
    if flat.dtype.kind == "f":
        return bool(np.all(flat == np.rint(flat)))
    starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    return len(np.unique(flat[starts])) <= _FEW_VALUES or bool(np.mean(np.diff(starts) == 1) <= _SLOPING)


def _read_probabilities(path: Path) -> Array:
    """With the classes last. Pages of one band are classes, and those of several are a volume's planes."""
    if _volume.is_nifti(path):
        voxels = io.read_volume(path).voxels
        return voxels.reshape(*voxels.shape[:3], -1)
    with naming("read", path):
        if (
            path.suffix.lower() in _tiff.SUFFIXES
            and (bands := _tiff.image_of_bands(path, most=np.inf)) is not None
        ):
            return bands
        first, *others = _image.pages(path)
        return np.ma.stack([first, *others], axis=-1 if first.ndim == 2 else 0) if others else first
