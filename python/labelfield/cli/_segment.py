"""``labelfield segment``."""

from pathlib import Path

import click
import numpy as np

import labelfield as lf

from .. import io, plot
from ..io import _labels
from . import _options
from ._run import Facts, run
from ._tasks import PICTURES, Destination, Formats, Task, expand, named


@click.command()
@_options.inputs("IMAGES...")
@_options.destination("A .png, .tif, .pgm or .npy.")
@click.option("--classes", type=click.IntRange(1), metavar="N", help="By default, it picks the number.")
@click.option("--scribbles", metavar="FILE", help="Strokes for each class, in numbers or colours.")
@click.option("--example", "examples", metavar="FILE", multiple=True, help="One class's image; repeat it.")
@_options.mask
@_options.bands
def segment(
    paths: tuple[Path, ...],
    to: Destination,
    classes: int | None,
    scribbles: str | None,
    examples: tuple[str, ...],
    mask: str | None,
    bands: bool,
) -> int:
    """Divide images into classes by colour and texture.

    Classes count from 1, and masked pixels are 0.

    \b
    Examples:
      labelfield segment photo.jpg --scribbles strokes.png -o labels.png
      labelfield segment tiles/ --example sea.png --example land.png -o labels/
    """
    if sum(map(bool, (classes, scribbles, examples))) > 1:
        raise click.UsageError("give only one of --classes, --scribbles and --example")
    example_options = {f"example {number}": path for number, path in enumerate(examples, 1)}

    def work(task: Task, progress: bool) -> Facts:
        image = io.read_image(task.inputs[0])
        result = lf.segment(
            image,
            classes=classes,
            scribbles=io.read_scribbles(task.side_inputs["scribbles"], image=image) if scribbles else None,
            examples=[io.read_image(task.side_inputs[option]) for option in example_options] or None,
            mask=_options.mask_of(task),
            channels=_options.channels(image, bands),
            progress=progress,
        )
        io.write_labels(task.output, result.labels, nodata=0, like=task.inputs[0])
        if task.preview:
            colours = plot.segment_colours(result.labels, image, valid=result.valid)
            io.write_image(task.preview, colours, like=task.inputs[0])
        found = np.count_nonzero(np.unique(result.labels))
        return {"shape": result.labels.shape, "classes": int(found), "valid": result.valid.mean()}

    sources, formats = named([[file] for file in expand(paths)]), Formats(_labels.WRITABLE, ".png")
    side_inputs = {"scribbles": scribbles, "mask": mask, **example_options}
    return run(to.tasks(sources, formats, PICTURES, **side_inputs), work, to.as_json)
