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
from . import _box, _examples
from ._cells import pictures
from ._result import SegmentResult
from ._scribbles import from_scribbles
from ._unmarked import everywhere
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
    box: Sequence[float] | None = None,
    unmarked: bool = False,
    method: Literal["auto", "paper"] | Paper = "auto",
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> SegmentResult:
    """Divide an image into classes by colour and texture.

    Give at most one of `classes`, `scribbles`, `examples` and `box`, though scribbles may correct a box. With
    none, it picks the number of classes.

    Parameters
    ----------
    image : array_like
        Grey, colour or bands. It is a volume if the `scribbles` or the `box` say so, if it is (D, H, W, C),
        or if it is (D, H, W) with ``channels="none"``. `examples` take no volumes.
    classes : int, optional
        How many to find, up to 256. They count from 1, by default darkest first. There may be fewer.
    scribbles : array_like, optional
        Of the image's spatial shape: 0 where unmarked, and else a class. Marked pixels keep their numbers.
    examples : sequence of array_like, optional
        One image for each class, of any size but at the image's scale. They count from 1.
    box : sequence of float, optional
        ``(top, left, bottom, right)``, with the ends exclusive, or three starts and three ends in a volume.
        The object in it becomes 1, and the rest 2.
    unmarked : bool, optional
        With `scribbles`, find every object of each class, touched or not, by a `labelfield.PixelClassifier`.
    method : {"auto", "paper"} or Paper, optional
        ``"paper"`` or a `labelfield.segmentation.Paper` runs the method of Sifakis (2000) as written, which
        takes `classes` or `examples`. It is slower and less accurate.
    spacing : float or sequence of float, optional
        With `scribbles`, a `box` or a volume, the distance between pixels along each axis. Only the ratios
        matter.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, or ``"none"`` for a grey volume.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    SegmentResult
        Each pixel's class in `labels`, and the `stages` on the way.

    See Also
    --------
    labelfield.PixelClassifier : Learn from strokes once, and apply that to other images.
    superpixels : Many small regions.

    References
    ----------
    .. [1] C. Rother, V. Kolmogorov and A. Blake (2004). "GrabCut": interactive foreground extraction using
       iterated graph cuts. ACM Transactions on Graphics 23(3).
    .. [2] Y. Boykov and M.-P. Jolly (2001). Interactive graph cuts for optimal boundary and region
       segmentation of objects in N-D images. ICCV.
    .. [3] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> image = [[9, 9, 9, 2, 2], [9, 9, 2, 2, 2]]
    >>> segment(image, scribbles=[[5, 0, 0, 0, 0], [0, 0, 0, 0, 7]]).labels
    array([[5, 5, 5, 7, 7],
           [5, 5, 7, 7, 7]], dtype=int32)
    """
    modes = {"classes": classes, "scribbles": scribbles, "examples": examples, "box": box}
    given = [name for name, value in modes.items() if value is not None]
    if len(given) > 1 and given != ["scribbles", "box"]:
        raise ValueError(
            f"got {' and '.join(given)}; expected at most one of them. Only a box takes scribbles too"
        )
    if not isinstance(method, Paper):
        _checks.choice("method", method, ("auto", "paper"))
    if method != "auto" and given not in (["classes"], ["examples"]):
        raise ValueError("method is the paper's, which needs classes or examples")
    if unmarked and given != ["scribbles"]:
        raise ValueError("unmarked was given, which applies only to scribbles, without a box")
    count = None if classes is None else _checks.integer("classes", classes, 1, _examples.MAX_CLASSES)
    known = count or (len(examples) if isinstance(examples, Sequence) else 0)
    per_pixel = _BYTES_PER_PIXEL if method == "auto" else _PAPER_BYTES[0] + _PAPER_BYTES[1] * known
    is_flat = method != "auto" or examples is not None
    checked, shape, marks = _check_image(image, scribbles, box, mask, channels, per_pixel, is_flat)
    steps = _checks.spacing(spacing, len(shape))
    if marks is None and box is None and len(shape) == 2 and len(set(steps)) > 1:
        raise ValueError("spacing was given, which applies only to scribbles, boxes and volumes")
    images = [checked] if examples is None else [checked, *_examples.check(examples, checked, channels)]
    window = None if box is None else _box.window_of(box, shape, marks)
    used = None if checked.mask is None else checked.mask.reshape(shape)
    if (marks is None or box is not None) and used is not None and not used.any():
        return located(SegmentResult(np.zeros(shape, np.int32), used.copy()), image)

    with progress_bar(progress, "segment", _STEPS) as advance:
        if method != "auto":
            labels, stages = paper(
                images, count, method if isinstance(method, Paper) else Paper(), value_range, advance
            )
        elif window is not None:
            labels, stages = _box.from_box(checked, shape, window, marks, steps, value_range, advance)
        elif marks is not None and unmarked:
            labels, stages = everywhere(
                checked, _intensity.scale_of(images, value_range), marks, steps, advance
            )
        else:
            picture, *others = pictures(images, _intensity.scale_of(images, value_range), shape, steps)
            if marks is not None:
                labels, stages = from_scribbles(picture, marks.reshape(picture.levels[0].shape), advance)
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


def _check_image(
    image: ArrayLike,
    scribbles: ArrayLike | None,
    box: Sequence[float] | None,
    mask: ArrayLike | None,
    channels: Channels,
    per_pixel: int,
    is_flat: bool,
) -> tuple[_images.Image, tuple[int, ...], _checks.Labels | None]:
    """The image, its spatial shape and the scribbles. They, or else a box or the channels, tell a volume."""
    whole = np.shape(image)
    if scribbles is not None:
        rank = np.ndim(scribbles)
    elif box is not None:
        rank = np.size(box) // 2
    else:
        rank = 2 if is_flat else len(_images.grid_of(whole, channels))
    if box is not None and (np.shape(box) != (2 * rank,) or not 2 <= rank <= min(len(whole), 3)):
        raise ValueError(
            f"box is {box!r}; expected (top, left, bottom, right), or three starts and ends in a volume"
        )
    _checks.room("image", whole[:rank], per_pixel + 2 * math.prod(whole[rank:]))
    marks = None if scribbles is None else _images.check_scribbles("scribbles", scribbles, "image", whole)
    if marks is None and rank < 3:
        return _images.check("image", image, "mask", mask, channels), whole[:2], None
    return _images.check_on_grid("image", image, mask, channels, whole[:rank]), whole[:rank], marks
