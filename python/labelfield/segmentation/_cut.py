"""Labelling cells by their costs, with borders where the colours change."""

import itertools
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels, Mask
from ..mrf._minimize import minimize
from ..mrf._model import Model
from ..mrf._pairwise import Potts
from ._cells import Level, masked

# No class is less likely than this, so that neighbours can outvote any cell.
_LEAST_LIKELY = 8e-3
_SHARPNESS = 1.2
# What it costs to leave a mark: more than any border saves.
_HARD = 1e4
# With more classes, a cell is offered only the likely ones, and those that start so many cells away.
_FEW_CLASSES = 8
_NEAR = 0, 2, -2, 6, -6
# Classes that are nearer than this Hellinger distance have cheaper borders.
_DISTINCT = 0.5
# A level that is too large for one cut has windows that overlap by so many cells.
_OVERLAP = 16


@dataclass(frozen=True)
class Cut:
    """A graph cut with contrast-sensitive weights (Boykov and Jolly 2001), on one level."""

    level: Level
    weights: list[Floats]

    @classmethod
    def on(cls, level: Level, border: float, along_edges: float = 0) -> "Cut":
        """A `border` between like cells costs so much, and one along an edge a share of that."""
        weights = _core.contrast_weights(level.colours, level.mask)
        for weight, step in zip(weights, level.steps, strict=True):
            weight **= np.float32(_SHARPNESS)
            np.maximum(weight, np.float32(along_edges), out=weight)
            weight *= np.float32(border / step)
        return cls(level, weights)

    def __call__(self, costs: Floats, start: Labels, marks: Labels | None = None, borders: Array | None = None) -> Labels:
        """`marks` keep their classes. `borders` scale the cost of those between each two classes."""
        count = costs.shape[-1]

        def work(window: _arrays.Window) -> list[Labels]:
            place = window.place
            unary = _unary(costs[place], start[place], None if marks is None else marks[place])
            weights = [
                weight[tuple(slice(span.start, span.stop - (axis == own)) for axis, span in enumerate(place))]
                for own, weight in enumerate(self.weights)
            ]
            used = None if self.level.mask is None else self.level.mask[place]
            model = Model(unary, Potts(1) if borders is None else borders, weights, mask=used)
            init = None if count == 2 else np.maximum(start[place] - 1, 0)
            return [minimize(model, method="cut", iterations=1, init=init).labels + 1]

        windows = _arrays.windows(self.level.shape, [_OVERLAP] * 3, [1] * 3, 160 + 10 * count)
        return _arrays.from_windows(work, windows)[0]


def distinctness(costs: Floats) -> Array:
    """For each two classes, their Hellinger distance as a share of `_DISTINCT`, up to 1.

    Between classes that look alike a border should be nearly free, or the cut would shrink one to its marks.
    """
    overlaps = _core.scatter(np.sqrt(_arrays.posteriors(_arrays.sample(costs, None, 10_000))))
    sizes = np.sqrt(overlaps.diagonal()) + 1e-9
    distances = np.sqrt(np.maximum(1 - overlaps / np.outer(sizes, sizes), 0))
    return np.asarray(np.minimum(distances / _DISTINCT, 1) * (1 - np.eye(len(sizes))))


def _unary(costs: Floats, start: Labels, marks: Labels | None) -> Floats:
    unary = _arrays.posteriors(costs)
    is_offered = None if costs.shape[-1] <= _FEW_CLASSES else _offers(unary, start)
    unary += np.float32(_LEAST_LIKELY)
    np.negative(np.log(unary, out=unary), out=unary)
    if is_offered is not None:
        np.putmask(unary, ~is_offered, np.inf)
    if marks is not None:
        places = np.flatnonzero(marks)
        _arrays.rows(unary)[places] = _HARD
        _arrays.rows(unary)[places, marks.ravel()[places] - 1] = 0
    return unary


def _offers(probabilities: Floats, start: Labels) -> Mask:
    is_offered = probabilities > 0.5 / _FEW_CLASSES
    firsts = np.arange(start.size) * probabilities.shape[-1] - 1
    for axis, step in itertools.product(range(3), _NEAR):
        if start.shape[axis] > 1 or not step:
            places = np.clip(np.arange(start.shape[axis]) + step, 0, start.shape[axis] - 1)
            is_offered.ravel()[firsts + np.maximum(np.take(start, places, axis).ravel(), 1)] = True
    return is_offered
