"""``labelfield segment``."""

from pathlib import Path

import click
import numpy as np

import labelfield as lf

from .. import io, plot
from .._input._checks import Array
from .._input._images import implied_channels
from ..io import _image, _volume
from . import _chunks, _options, _volumes
from ._run import Facts, run
from ._tasks import PICTURES, Destination, Task, expand, named

# The job's own, and the result's on its way to the file.
_BYTES_PER_PIXEL = 48


@click.command()
@_options.inputs("IMAGES...")
@_options.destination("A .png, .tif, .pgm, .npy or .nii.gz.")
@click.option("--classes", type=click.IntRange(1), metavar="N", help="By default, it picks the number.")
@click.option("--scribbles", metavar="FILE", help="Strokes for each class, in numbers or colours.")
@click.option("--unmarked", is_flag=True, help="With --scribbles, also find objects that no stroke touches.")
@click.option("--example", "examples", metavar="FILE", multiple=True, help="One class's image; repeat it.")
@_volumes.spacing_option
@_options.mask
@_options.bands
@_chunks.option
def segment(
    paths: tuple[Path, ...],
    to: Destination,
    classes: int | None,
    scribbles: str | None,
    unmarked: bool,
    examples: tuple[str, ...],
    spacing: _volumes.Spacing | None,
    mask: str | None,
    bands: bool,
    chunks: int | None,
) -> int:
    """Divide images into classes by colour and texture.

    Classes count from 1, and masked pixels are 0. A volume needs --scribbles that are a volume too.

    \b
    Examples:
      labelfield segment photo.jpg --scribbles strokes.png -o labels.png
      labelfield segment tiles/ --example sea.png --example land.png -o labels/
      labelfield segment scan.nii.gz --scribbles marks.nii.gz -o organs.nii.gz
    """
    if sum(map(bool, (classes, scribbles, examples))) > 1:
        raise click.UsageError("give only one of --classes, --scribbles and --example")
    if unmarked and not scribbles:
        raise click.UsageError("--unmarked needs --scribbles")
    files = expand(paths, {*_image.suffixes(), *_image.NIFTI})
    if not examples and (chunks or any(file.suffix.lower() == _image.ZARR for file in files)):
        raise click.UsageError("to work in chunks, give each class's --example")
    example_options = {f"example {number}": path for number, path in enumerate(examples, 1)}

    def read_examples(task: Task) -> list[Array]:
        return [_options.read_input(task.side_inputs[option], bands) for option in example_options]

    def in_chunks(files: _chunks.Chunks) -> Facts:
        image = files.read(files.task.inputs[0])
        result = lf.dask.segment(
            image,
            examples=read_examples(files.task),
            mask=files.mask(),
            channels=_options.channels(image, bands),
        )
        return files.write_labels(result, range(1, len(examples) + 1), 0)

    def in_volume(task: Task, progress: bool) -> Facts:
        _volumes.check(task)
        voxels, steps = io.read_volume(task.inputs[0]).voxels, _volumes.spacing_of(task, spacing, 3)
        result = lf.segment(
            voxels,
            scribbles=_volumes.read_marks(task.side_inputs["scribbles"]),
            unmarked=unmarked,
            spacing=steps,
            mask=_volumes.mask_of(task),
            channels=implied_channels(voxels, 3, "bands" if bands else None),
            progress=progress,
        )
        _volumes.write_labels(task, result.labels, steps)
        return _facts(result)

    def work(task: Task, progress: bool) -> Facts:
        if scribbles and _volume.holds_planes(task.side_inputs["scribbles"]):
            return in_volume(task, progress)
        if _volume.is_volume(task.inputs[0]):
            raise ValueError("it is a volume, which needs --scribbles that are a volume too")
        if examples and (side := _chunks.side_for(task, chunks, _BYTES_PER_PIXEL)):
            return _chunks.run(task, side, in_chunks, progress)
        image = _options.read_input(task.inputs[0], bands)
        result = lf.segment(
            image,
            classes=classes,
            scribbles=io.read_scribbles(task.side_inputs["scribbles"], image=image) if scribbles else None,
            examples=read_examples(task) or None,
            unmarked=unmarked,
            spacing=spacing or 1,
            mask=_options.mask_of(task),
            channels=_options.channels(image, bands),
            progress=progress,
        )
        io.write_labels(task.output, result.labels, nodata=0, like=task.inputs[0])
        if task.preview:
            colours = plot.segment_colours(result.labels, image, valid=result.valid)
            io.write_image(task.preview, colours, like=task.inputs[0])
        return _facts(result)

    sources = named([[file] for file in files])
    side_inputs = {"scribbles": scribbles, "mask": mask, **example_options}
    return run(to.tasks(sources, _volumes.FORMATS, PICTURES, **side_inputs), work, to.as_json)


def _facts(result: lf.SegmentResult) -> Facts:
    found = np.count_nonzero(np.unique(result.labels))
    return {"shape": result.labels.shape, "classes": int(found), "valid": result.valid.mean()}
