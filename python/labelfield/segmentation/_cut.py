"""Labelling cells by their costs, with borders where the colours change."""

import itertools
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Floats, Labels, Mask
from ..mrf._minimize import minimize
from ..mrf._model import Model
from ..mrf._pairwise import Potts
from ._cells import Level

# No class is less likely than this, so that neighbours can outvote any cell.
_LEAST_LIKELY = 8e-3
# A step is an edge at the latest from so many times the usual one within a class, whatever else the picture
# has.
_EDGE_STEP = 2
# What it costs to leave a mark: more than any border saves.
_HARD = 1e4
# With more classes, a cell is offered only the likely ones, and those that start so many cells away.
_FEW_CLASSES = 8
_NEAR = 0, 2, -2, 6, -6
# A level that is too large for one cut has windows that overlap by so many cells.
_OVERLAP = 16


@dataclass(frozen=True)
class Cut:
    """A graph cut with contrast-sensitive weights (Boykov and Jolly 2001), on one level."""

    level: Level
    weights: list[Floats]

    @classmethod
    def on(cls, level: Level, alike: list[Floats], border: float) -> "Cut":
        """A `border` between cells that are wholly `alike` costs so much in an image.

        A volume's have more sides.
        """
        nearness = 1 / np.array(level.steps)
        for weights, share in zip(alike, nearness * 2 / max(nearness.sum(), 2), strict=True):
            weights *= np.float32(border * share)
        return cls(level, alike)

    def __call__(
        self, costs: Floats, start: Labels, marks: Labels | None = None, strength: float = 1
    ) -> Labels:
        """`marks` keep their classes."""
        count = costs.shape[-1]

        def work(window: _arrays.Window) -> list[Labels]:
            place = window.place
            unary = _unary(costs[place], start[place], None if marks is None else marks[place])
            weights = [
                weight[tuple(slice(span.start, span.stop - (axis == own)) for axis, span in enumerate(place))]
                for own, weight in enumerate(self.weights)
            ]
            used = None if self.level.mask is None else self.level.mask[place]
            model = Model(unary, Potts(strength), weights, mask=used)
            init = None if count == 2 else np.maximum(start[place] - 1, 0)
            return [minimize(model, method="cut", iterations=1, init=init).labels + 1]

        windows = _arrays.windows(self.level.shape, [_OVERLAP] * 3, [1] * 3, 160 + 10 * count)
        return _arrays.from_windows(work, windows)[0]


def likeness(level: Level, known: Labels | None) -> list[Floats]:
    """The contrast weights, made steeper if the classes are much smoother where `known` than the picture is.

    In a CT scan, the edges of air and bone would otherwise hide those of every organ.
    """
    alike = _core.contrast_weights(level.colours, level.mask)
    if known is None:
        return alike
    ends = [
        [known[(slice(None),) * axis + (end,)] for end in (slice(-1), slice(1, None))] for axis in range(3)
    ]
    within = np.concatenate(
        [each[(near == far) & (near > 0)] for each, (near, far) in zip(alike, ends, strict=True)]
    )
    # A weight is exp(-step² / (2 × the usual step²)).
    usual = -2 * np.log(within + 1e-30).mean() if within.size else 1
    if (power := 1 / (_EDGE_STEP**2 * usual + 1e-3)) > 1:
        for weights in alike:
            weights **= np.float32(power)
    return alike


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
