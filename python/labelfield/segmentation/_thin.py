"""Scribbled classes that are thinner than the cells, such as vessels, and grow over pixels instead."""

from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Labels
from ._cells import Level
from ._marks import Marks

# A class is thin if its marked pixels stand out from their cells by this many deviations, and levels.
_DEVIATIONS = 2.5
_LEVELS = 24
# Fewer marked pixels may be a texture's speck, and fewer unmarked ones are noise.
_FEWEST = 24


class Thin(NamedTuple):
    number: int
    colour: Array
    radius: float
    """Of the colours that it grows through."""


def thin_classes(marks: Marks, pixels: Level, cells: Level) -> list[Thin]:
    """Those that `cells` would blur into their surroundings, unless all are."""
    own, classes = marks.colours(pixels)
    table = np.concatenate([own, own**2, marks.colours(cells)[0]], axis=1)
    sizes, means = _core.means(table, classes, len(marks.numbers))
    colours, squares, around = np.split(means, 3, axis=1)
    contrasts = np.linalg.norm(colours - around, axis=1)
    deviations = np.sqrt(np.abs(squares - colours**2).sum(axis=1))
    is_thin = (sizes >= _FEWEST) & (
        contrasts > np.maximum(_DEVIATIONS * deviations, _LEVELS * own.shape[1] ** 0.5)
    )
    found = np.flatnonzero(is_thin & ~is_thin.all())
    return [
        Thin(marks.numbers[k], colours[k], max(contrasts[k] / 2, _DEVIATIONS * deviations[k])) for k in found
    ]


def grow(labels: Labels, thin: Thin, scribbles: Labels, pixels: Level, unmarked: bool) -> None:
    """Draw the class over `labels`, from its scribbles as far as its colour goes."""
    colour = thin.colour.astype(np.float32)

    def is_open(colours: Array, marks: Labels) -> Labels:
        steps = colours - colour
        is_like = np.einsum("...c,...c->...", steps, steps) < thin.radius**2
        return np.asarray(np.where(marks > 0, marks == thin.number, is_like), np.int32)

    opened = _arrays.by_strips(is_open, _arrays.rows(pixels.colours), scribbles.ravel()).reshape(pixels.shape)
    pieces, _, sizes = _core.components(opened if pixels.mask is None else opened * pixels.mask)
    is_kept = np.append(False, unmarked & (sizes >= _FEWEST))
    is_kept[pieces[scribbles == thin.number]] = True
    is_kept[0] = False
    labels[np.take(is_kept, pieces)] = thin.number
