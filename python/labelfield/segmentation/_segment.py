"""The entry point, which checks the arguments and picks the mode."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks, _images, _intensity
from .._input._checks import Spacing
from .._input._images import Channels, Range
from .._results import located
from .._runtime import progress_bar
from . import _examples
from ._cells import pictures
from ._result import SegmentResult
from ._scribbles import from_scribbles
from ._unsupervised import unsupervised
from .paper._method import Paper, paper

_BYTES_PER_PIXEL = 40
# For each pixel, and for each of its classes.
_PAPER_BYTES = 120, 24
_STEPS = 3


def segment(
    image: ArrayLike,
    *,
    classes: int | None = None,
    scribbles: ArrayLike | None = None,
    examples: Sequence[ArrayLike] | None = None,
    unmarked: bool = False,
    method: Literal["auto", "paper"] | Paper = "auto",
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> SegmentResult:
    """Divide an image into classes by colour and texture.

    Give at most one of `classes`, `scribbles` and `examples`. With none, it picks the number of classes.

    Parameters
    ----------
    image
        Grey, colour or bands. With `scribbles` it may be a volume.
    classes
        How many to find, up to 256. They count from 1, by default darkest first. There may be fewer.
    scribbles
        Of the image's spatial shape: 0 where unmarked, and else a class. Marked pixels keep their numbers.
    examples
        One image for each class, of any size but at the image's scale. They count from 1.
    unmarked
        With `scribbles`, also find the objects of a class that no scribble touches.
    method
        ``"paper"`` or a `labelfield.segmentation.Paper` runs the method of Sifakis (2000) as written, which
        takes `classes` or `examples`. It is slower and less accurate.
    spacing
        With `scribbles`, the distance between pixels along each axis. Only the ratios matter.
    mask
        True for the pixels to use.
    progress
        Show a progress bar.

    Examples
    --------
    >>> image = [[9, 9, 9, 2, 2], [9, 9, 2, 2, 2]]
    >>> segment(image, scribbles=[[5, 0, 0, 0, 0], [0, 0, 0, 0, 7]]).labels
    array([[5, 5, 5, 7, 7],
           [5, 5, 7, 7, 7]], dtype=int32)
    """
    modes = {"classes": classes, "scribbles": scribbles, "examples": examples}
    if len(given := [name for name, value in modes.items() if value is not None]) > 1:
        raise ValueError(
            f"got {' and '.join(given)}; expected at most one of classes, scribbles and examples"
        )
    if not isinstance(method, Paper):
        _checks.choice("method", method, ("auto", "paper"))
    if method != "auto" and given not in (["classes"], ["examples"]):
        raise ValueError("method is the paper's, which needs classes or examples")
    count = None if classes is None else _checks.integer("classes", classes, 1, _examples.MAX_CLASSES)
    _require_room(
        np.shape(image),
        scribbles,
        method != "auto",
        count or (len(examples) if isinstance(examples, Sequence) else 0),
    )
    if scribbles is None:
        marks, images = None, [_images.check("image", image, "mask", mask, channels)]
    else:
        marks = _check_scribbles(scribbles, np.shape(image))
        images = [_images.check_on_grid("image", image, mask, channels, marks.shape)]
    shape = images[0].shape if marks is None else marks.shape
    steps = _checks.spacing(spacing, len(shape))
    if marks is None and (unmarked or len(set(steps)) > 1):
        raise ValueError(
            f"{'unmarked' if unmarked else 'spacing'} was given, which applies only to scribbles"
        )
    if examples is not None:
        images += _examples.check(examples, images[0], channels)
    used = None if images[0].mask is None else images[0].mask.reshape(shape)
    if marks is None and used is not None and not used.any():
        return located(SegmentResult(np.zeros(shape, np.int32), used.copy()), image)

    with progress_bar(progress, "segment", _STEPS) as advance:
        if method != "auto":
            options = method if isinstance(method, Paper) else Paper()
            labels, stages = paper(images, count, options, value_range, advance)
        else:
            picture, *others = pictures(images, _intensity.scale_of(images, value_range), shape, steps)
            if marks is not None:
                labels, stages = from_scribbles(
                    picture, marks.reshape(picture.levels[0].shape), unmarked, advance
                )
            elif others:
                labels, stages = _examples.from_examples(
                    picture, _examples.learn(others, _examples.cell_for(shape))
                )
            else:
                labels, stages = unsupervised(picture, count, advance)
        advance()
    labels = labels.reshape(shape) if used is None else labels.reshape(shape) * used
    stages = {name: each.reshape(each.shape[-len(shape) :]) for name, each in stages.items()}
    return located(SegmentResult(labels, labels > 0, stages), image)


def _require_room(shape: tuple[int, ...], scribbles: ArrayLike | None, is_paper: bool, classes: int) -> None:
    rank = 2 if scribbles is None else np.ndim(scribbles)
    own = _PAPER_BYTES[0] + _PAPER_BYTES[1] * classes if is_paper else _BYTES_PER_PIXEL
    _checks.room("image", shape[:rank], own + 2 * math.prod(shape[rank:]))


def _check_scribbles(scribbles: ArrayLike, image_shape: tuple[int, ...]) -> _checks.Labels:
    marks = _checks.label_map("scribbles", scribbles)
    if image_shape[: marks.ndim] != marks.shape:
        if image_shape[1:] == marks.shape:
            raise _images.bands_first_error("image", image_shape)
        raise ValueError(
            f"scribbles has shape {marks.shape} and image {image_shape}; expected a class for each pixel"
        )
    return marks
