"""``labelfield train``."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from .. import PixelClassifier, io
from ..io import _image, _labels, _volume
from ..io._files import FileError, naming
from . import _options, _volumes
from ._run import Facts, run
from ._tasks import Task, expand, named, one_for_all


@click.command()
@_options.inputs("IMAGES...")
@click.option("--scribbles", required=True, metavar="FILE", help="For several images, a pattern with {name}.")
@click.option("-o", "--output", required=True, metavar="PATH", help="A .npz, for segment --model.")
@_volumes.spacing_option
@_options.mask
@_options.bands
@_options.as_json
def train(
    paths: tuple[Path, ...],
    scribbles: str,
    output: str,
    spacing: _volumes.Spacing | None,
    mask: str | None,
    bands: bool,
    as_json: bool,
) -> int:
    """Learn classes from strokes on images or volumes.

    Strokes are numbers or colours. A colour is the same class in every file.

    \b
    Examples:
      labelfield train well1.tif --scribbles strokes.png -o cells.npz
      labelfield train marked/ --scribbles 'strokes/{name}.png' -o cells.npz
      labelfield segment plate/ --model cells.npz -o labels/
    """
    sources = named([[file] for file in expand(paths, _image.NIFTI)])
    whole, parts = one_for_all(sources, output, ".npz", scribbles=scribbles, mask=mask)
    if len({part.side_inputs["scribbles"] for part in parts}) < len(parts):
        raise click.UsageError("each image needs its own strokes: put {name} in --scribbles")

    def work(task: Task, _: bool) -> Facts:
        strokes = [part.side_inputs["scribbles"] for part in parts]
        if _volume.holds_planes(strokes[0]):
            for part in parts:
                with naming("use", part.inputs[0]) as path:
                    for other in part.side_inputs.values():
                        _volume.check_same_way_up(path, other)
            images = [io.read_volume(path).voxels for path in task.inputs]
            marks, masks = list(map(_volumes.read_marks, strokes)), list(map(_volumes.mask_of, parts))
        else:
            images = [_options.read_input(path, bands) for path in task.inputs]
            marks, masks = _labels.read_scribbles_alike(strokes, images), list(map(_options.mask_of, parts))
        steps = _volumes.spacing_of(parts[0], spacing, marks[0].ndim)
        classifier = PixelClassifier("bands" if bands else None, steps)
        try:
            classifier.fit(images, marks, masks)
        except ValueError as error:
            raise FileError(f"cannot train: {_with_file_names(str(error), parts)}") from error
        for part in parts[1:]:
            own = _volumes.spacing_of(part, spacing, classifier.rank)
            _volumes.warn_of_other_spacing(f"{part.inputs[0]}'s", own, steps)
        classifier.save(task.output)
        return {"images": len(images), "classes": list(classifier.classes)}

    return run([whole], work, as_json)


def _with_file_names(message: str, parts: Sequence[Task]) -> str:
    """In place of ``image[2]`` and the like."""

    def file_of(match: re.Match[str]) -> str:
        part = parts[int(match[2])]
        return str(part.side_inputs.get(match[1], part.inputs[0]))

    return re.sub(r"\b(image|scribbles|mask)\[(\d+)\]", file_of, message)
