"""``labelfield segment``."""

from dataclasses import replace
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

_Result = lf.SegmentResult | lf.ClassifyResult


@click.command()
@_options.inputs("IMAGES...")
@_options.destination("A .png, .tif, .pgm, .npy or .nii.gz.")
@click.option("--classes", type=click.IntRange(1), metavar="N", help="By default, it picks the number.")
@click.option("--scribbles", metavar="FILE", help="Strokes for each class, in numbers or colours.")
@click.option("--unmarked", is_flag=True, help="With --scribbles, also find objects that no stroke touches.")
@click.option("--example", "examples", metavar="FILE", multiple=True, help="One class's image; repeat it.")
@click.option(
    "--box", type=_volumes.numbers, metavar="TOP,LEFT,BOTTOM,RIGHT", help="Cut out what lies in it."
)
@click.option("--model", type=Path, metavar="FILE", help="A classifier that labelfield train has made.")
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
    box: tuple[float, ...] | None,
    model: Path | None,
    spacing: _volumes.Spacing | None,
    mask: str | None,
    bands: bool,
    chunks: int | None,
) -> int:
    """Divide images into classes by colour and texture.

    Classes count from 1, and masked pixels are 0. A .npy with three axes is a volume if the
    --scribbles, --box, --model or --spacing are those of one.

    \b
    Examples:
      labelfield segment photo.jpg --scribbles strokes.png -o labels.png
      labelfield segment tiles/ --example sea.png --example land.png -o labels/
      labelfield segment plate/ --model cells.npz -o labels/
      labelfield segment scan.nii.gz --scribbles marks.nii.gz -o organs.nii.gz
    """
    if sum(map(bool, (classes, scribbles or box, examples, model))) > 1:
        raise click.UsageError("give only one of --classes, --scribbles, --example, --box and --model")
    if unmarked and (box or not scribbles):
        raise click.UsageError("--unmarked needs --scribbles, and takes no --box")
    if box and len(box) not in (4, 6):
        raise click.UsageError("--box takes TOP,LEFT,BOTTOM,RIGHT, or a volume's three starts and three ends")
    if model and (spacing or bands):
        raise click.UsageError("a --model has its own --spacing and --bands, from labelfield train")
    files = expand(paths, _image.NIFTI)
    if not (examples or model) and (chunks or any(file.suffix.lower() == _image.ZARR for file in files)):
        raise click.UsageError("to work in chunks, give a --model or each class's --example")
    classifier = lf.PixelClassifier.load(model) if model else None
    has_bands = bands or (classifier is not None and classifier.channels == "bands")
    wants_volume = classifier.rank == 3 if classifier else len(spacing or ()) == 3 or len(box or ()) == 6
    example_options = {f"example {number}": path for number, path in enumerate(examples, 1)}

    def read_examples(task: Task) -> list[Array]:
        return [_options.read_input(task.side_inputs[option], bands) for option in example_options]

    def in_chunks(files: _chunks.Chunks) -> Facts:
        rank = 2 + wants_volume
        image, used = files.read(files.task.inputs[0], rank), files.mask(rank=rank)
        if classifier:
            return files.write_labels(lf.dask.classify(classifier, image, mask=used), classifier.classes, 0)
        channels = _options.channels(image, bands)
        result = lf.dask.segment(image, examples=read_examples(files.task), mask=used, channels=channels)
        return files.write_labels(result, range(1, len(examples) + 1), 0)

    def in_volume(task: Task, progress: bool) -> Facts:
        _volumes.check(task)
        voxels, steps = io.read_volume(task.inputs[0]).voxels, _volumes.spacing_of(task, spacing, 3)
        if classifier:
            _volumes.warn_of_other_spacing("its", steps, classifier.spacing)
            result: _Result = classifier.predict(voxels, _volumes.mask_of(task), progress=progress)
        else:
            result = lf.segment(
                voxels,
                classes=classes,
                scribbles=_volumes.read_marks(task.side_inputs["scribbles"]) if scribbles else None,
                box=box,
                unmarked=unmarked,
                spacing=steps,
                mask=_volumes.mask_of(task),
                channels="none"
                if voxels.ndim == 3
                else implied_channels(voxels, 3, "bands" if bands else None),
                progress=progress,
            )
        _volumes.write_labels(task, result.labels, steps)
        return _facts(result)

    def in_image(task: Task, progress: bool) -> Facts:
        image = _options.read_input(task.inputs[0], has_bands)
        if classifier:
            result: _Result = classifier.predict(image, _options.mask_of(task), progress=progress)
        else:
            result = lf.segment(
                image,
                classes=classes,
                scribbles=io.read_scribbles(task.side_inputs["scribbles"], image=image)
                if scribbles
                else None,
                examples=read_examples(task) or None,
                box=box,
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

    def work(task: Task, progress: bool) -> Facts:
        is_volume = _volume.holds_planes(task.side_inputs["scribbles"]) if scribbles else wants_volume
        if not is_volume and _volume.is_volume(task.inputs[0]):
            if scribbles or examples or box or classifier:
                raise ValueError(
                    "it is a volume, which needs --classes, or a volume's --scribbles, --box or --model"
                )
            is_volume = True
        if wants_volume and not task.inputs[0].name.lower().endswith((*_volume.SUFFIXES, _image.ZARR)):
            raise ValueError("it is one image, but the --model, --box or --spacing is a volume's")
        if is_volume and examples:
            raise ValueError("--example takes no volumes")
        per_pixel = _BYTES_PER_PIXEL + (4 * len(classifier.classes) if classifier else 0)
        room = (0, per_pixel) if is_volume else (per_pixel, 0)
        if (examples or classifier) and (side := _chunks.side_for(task, chunks, *room)):
            return _chunks.run(task, side, in_chunks, progress)
        return in_volume(task, progress) if is_volume else in_image(task, progress)

    sources = named([[file] for file in files])
    side_inputs = {"scribbles": scribbles, "mask": mask, **example_options}
    formats = replace(_volumes.FORMATS, default=".tif") if wants_volume else _volumes.FORMATS
    return run(to.tasks(sources, formats, PICTURES, **side_inputs), work, to.as_json)


def _facts(result: _Result) -> Facts:
    found = np.count_nonzero(np.unique(result.labels))
    return {"shape": result.labels.shape, "classes": int(found), "valid": result.valid.mean()}
