"""Every object of the scribbled classes, pixel by pixel, or in regions if the marks ask for that."""

from collections.abc import Callable, Sequence

import numpy as np

from .._input import _intensity
from .._input._checks import Labels, Mask
from .._input._images import Image
from ..classification._training import Example, Samples
from ..features._multiscale import Pyramid
from ._cells import Picture, masked, pictures
from ._marks import Marks
from ._result import Stages
from ._scribbles import from_scribbles

# Regions lose small objects, which marks seldom lie on. So they must miss far fewer: this share, less a
# margin.
_FEWER = 0.75
_MARGIN = 0.02


def everywhere(
    image: Image,
    scale: _intensity.Scale,
    scribbles: Labels,
    spacing: Sequence[float],
    advance: Callable[[], object],
) -> tuple[Labels, Stages]:
    (picture,) = pictures([image], scale, scribbles.shape, spacing)
    pixels = picture.levels[0]
    strokes = masked(scribbles.reshape(pixels.shape), pixels)
    marks = Marks(strokes, pixels)
    patches = marks.patches(picture, pixels).reshape(scribbles.shape)
    samples = Samples.of([Example(image, patches)], scale, Pyramid(tuple(spacing)))
    needs_regions = _needs_regions(picture, strokes, samples)
    advance()
    if needs_regions:
        return from_scribbles(picture, strokes, advance, unmarked=True)
    labels = samples.learn().labels(image, scribbles.shape).reshape(pixels.shape)
    advance()
    return marks.numbered(marks.on(pixels, labels)), {"scribbles": patches}


def _needs_regions(picture: Picture, scribbles: Labels, samples: Samples) -> bool:
    """Whether, given half of the marks, they find the others much better than pixels do."""
    is_kept = _first_halves(samples.classes)
    bar = _FEWER * _missed(samples.held_out_labels(is_kept)[~is_kept], samples.classes[~is_kept]) - _MARGIN
    if bar <= 0:
        return False
    places, kept = np.flatnonzero(scribbles), scribbles.copy()
    held = places[~_first_halves(scribbles.ravel()[places])]
    kept.ravel()[held] = 0
    if not held.size:
        return False
    labels = from_scribbles(picture, kept, lambda: None, unmarked=True)[0]
    return _missed(labels.ravel()[held], scribbles.ravel()[held]) < bar


def _first_halves(classes: Labels) -> Mask:
    """True for the earlier half of each class."""
    order = np.argsort(classes, kind="stable")
    rising, is_first = classes[order], np.empty(len(classes), bool)
    is_first[order] = 2 * np.arange(len(order)) < rising.searchsorted(rising) + rising.searchsorted(
        rising, "right"
    )
    return is_first


def _missed(labels: Labels, truth: Labels) -> float:
    """The mean share of a class that has another label."""
    classes = np.unique(truth, return_inverse=True)[1]
    return float((np.bincount(classes, labels != truth) / np.bincount(classes)).mean()) if truth.size else 0
