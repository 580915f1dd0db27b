"""Every object of the scribbled classes, touched or not: pixel by pixel, or in regions if the marks ask for that."""

from collections.abc import Callable, Sequence

import numpy as np

from .._arrays import Window
from .._input import _intensity
from .._input._checks import Labels
from .._input._images import Image
from ..classification._model import Example, Learnt
from ..features._multiscale import Pyramid
from ._cells import Picture, pictures
from ._marks import Marks
from ._result import Stages
from ._scribbles import from_scribbles

# Regions lose small objects, which marks seldom lie on. So they must miss far fewer: this share, less a margin.
_FEWER = 0.75
_MARGIN = 0.02


def everywhere(
    image: Image,
    scale: _intensity.Scale,
    scribbles: Labels,
    spacing: Sequence[float],
    advance: Callable[[], object],
) -> tuple[Labels, Stages]:
    pyramid = Pyramid(tuple(spacing))

    def by_pixels(image: Image, picture: Picture, scribbles: Labels) -> Labels:
        pixels = picture.levels[0]
        marks = Marks(scribbles.reshape(pixels.shape), pixels)
        patches = marks.patches(picture, pixels).reshape(scribbles.shape)
        labels = Learnt.fit([Example(image, patches)], scale, pyramid).labels(image, scribbles.shape)
        return marks.numbered(marks.on(pixels, labels.reshape(pixels.shape)))

    def by_regions(picture: Picture, scribbles: Labels) -> Labels:
        return from_scribbles(
            picture, scribbles.reshape(picture.levels[0].shape), lambda: None, unmarked=True
        )[0]

    def needs_regions() -> bool:
        """Whether they find held-out marks much better than pixels do, as they would in coarse textures."""
        places = np.flatnonzero(scribbles if image.mask is None else scribbles.ravel() * image.mask.ravel())
        if not places.size:
            return False
        near = Window.around(
            np.array(np.unravel_index(places, scribbles.shape)), scribbles.shape, pyramid.cell, pyramid.cell
        )
        part = image.part(scribbles.shape, near.place)
        kept, held = _halves(
            scribbles[near.place] * (True if part.mask is None else part.mask.reshape(near.shape))
        )
        (picture,) = pictures([part], scale, near.shape, spacing)
        bar = _FEWER * _missed(by_pixels(part, picture, kept), held) - _MARGIN
        return bar > 0 and _missed(by_regions(picture, kept), held) < bar

    is_coarse = needs_regions()
    advance()
    (picture,) = pictures([image], scale, scribbles.shape, spacing)
    labels = by_regions(picture, scribbles) if is_coarse else by_pixels(image, picture, scribbles)
    advance()
    return labels, {"scribbles": scribbles}


def _halves(scribbles: Labels) -> tuple[Labels, Labels]:
    """The first half of each class's marks in C order, and the second."""
    places = np.flatnonzero(scribbles)
    places = places[np.argsort(scribbles.ravel()[places], kind="stable")]
    classes = scribbles.ravel()[places]
    is_first = 2 * np.arange(len(places)) < classes.searchsorted(classes) + classes.searchsorted(
        classes, "right"
    )
    first = np.zeros_like(scribbles)
    first.ravel()[places[is_first]] = classes[is_first]
    return first, scribbles - first


def _missed(labels: Labels, marks: Labels) -> float:
    """The mean share of a class's marks that have another label."""
    places = np.flatnonzero(marks)
    classes = np.unique(marks.ravel()[places], return_inverse=True)[1]
    is_wrong = labels.ravel()[places] != marks.ravel()[places]
    return float((np.bincount(classes, is_wrong) / np.bincount(classes)).mean()) if places.size else 0
