"""Cutting an object out of a box, as GrabCut does (Rother et al. 2004, doi:10.1145/1015706.1015720).

The loop starts from what a front from outside the box reaches last.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .. import _arrays
from .._arrays import Box, Window
from .._input import _checks, _intensity
from .._input._checks import Floats, Labels
from .._input._images import Image, Range
from ._cells import ROUNDING, Level, Picture, masked, pictures
from ._loop import Loops, usual_level
from ._marks import Marks
from ._result import Stages
from ._vectors import denoised

OBJECT, REST = 1, 2
# The rest is learnt from a margin of this share of the box's side, since what lies farther may differ.
_MARGIN = 0.1
# The first guesses at the object and the rest are the box's cells that are reached last and first, as shares.
_LAST = 0.3
_FIRST = 0.2
# What a cell of the object costs beyond its look. What could be either is more often the rest.
_OBJECT_COST = 0.75
# It is at most this share of what the object's cells usually save, or a faint object would be lost in noise.
_OF_THE_EVIDENCE = 0.1
# Of fitting and cutting on the coarse level.
_ROUNDS = 3
# Colours suffice once the object's lie so many of the rest's deviations from its mean.
_APART = 3
# A thin or small object may be only this share of the first guess at it.
_LEAST_OWN = 0.1
_SAMPLES = 500


def window_of(box: Sequence[float], shape: tuple[int, ...], scribbles: Labels | None) -> Window:
    """The box as a chunk, within the image and around all marks of the object, and the margin around it."""
    ends = np.array([_checks.number("box", end) for end in box]).reshape(2, -1)
    starts, stops = np.clip([np.floor(ends[0]), np.ceil(ends[1])], 0, shape).astype(int)
    if (starts >= stops).any():
        raise ValueError(
            f"box is {box}, which holds no pixel of {shape}; expected (top, left, bottom, right)"
        )
    corners = np.stack([starts, stops - 1], axis=1)
    if scribbles is not None:
        if (highest := scribbles.max()) > REST:
            raise ValueError(
                f"scribbles has {highest}; with a box, expected 1 for the object and 2 for the rest"
            )
        corners = np.hstack([corners, np.nonzero(scribbles == OBJECT)])
    margin = math.ceil(_MARGIN * float(np.prod(stops - starts)) ** (1 / len(shape)))
    return Window.around(corners, shape, [margin] * len(shape), [1] * len(shape))


def from_box(
    image: Image,
    shape: tuple[int, ...],
    window: Window,
    scribbles: Labels | None,
    spacing: Sequence[float],
    value_range: Range | None,
    advance: Callable[[], object],
) -> tuple[Labels, Stages]:
    """Only the window is looked at, so the rest of the image sways nothing."""
    part, labels = image.part(shape, window.place), np.full(shape, REST, np.int32)
    if part.mask is not None and not part.mask.any():
        return labels, {}
    (picture,) = pictures([part], _intensity.scale_of([part], value_range), window.shape, spacing)
    marks = None if scribbles is None else scribbles[window.place].reshape(picture.levels[0].shape)
    found = _cut_out(picture, (slice(0, 1), *window.core)[-3:], marks, advance)
    labels[window.chunk] = found.reshape(window.shape)[window.core]
    return labels, {}


def _cut_out(picture: Picture, box: Box, scribbles: Labels | None, advance: Callable[[], object]) -> Labels:
    pixels = picture.levels[0]
    loops = Loops.on(picture, usual_level(picture), partial(denoised, picture))
    is_marked = scribbles is not None and masked(scribbles, pixels).any()
    marks = (
        Marks(scribbles, pixels, np.array([OBJECT, REST])) if scribbles is not None and is_marked else None
    )

    def known(level: Level) -> Labels:
        labels = np.full(level.shape, REST, np.int32)
        labels[
            tuple(
                slice(span.start // side, -(-span.stop // side))
                for span, side in zip(box, level.cell, strict=True)
            )
        ] = 0
        return masked(labels if marks is None else marks.on(level, labels), level)

    guess = _first_guess(loops, known(loops.coarse.level))
    # An edge is rough on both sides, so texture would give the object a halo of the rest.
    trust = 1 + (_apart(loops.coarse.colours, guess) / _APART) ** 4
    loops = replace(loops, basis=loops.basis.with_less_texture(trust))
    advance()
    labels = loops.run(guess, 2, _prior, _ROUNDS, known)
    advance()
    labels = picture.enlarge(labels, loops.fine.level)
    return labels if marks is None else marks.on(pixels, labels)


def _prior(_: Level, costs: Floats, labels: Labels) -> Floats:
    own = _arrays.sample(costs, labels == OBJECT, _SAMPLES)
    evidence = np.median(own[:, REST - 1] - own[:, OBJECT - 1]) if len(own) else 0
    return np.array([np.clip(_OF_THE_EVIDENCE * evidence, 0, _OBJECT_COST), 0], np.float32)


def _apart(colours: Floats, guess: Labels) -> float:
    """By the rest's deviation alone, since the guess at the object holds some of the rest."""
    own, rest = (_arrays.sample(colours, guess == label, _SAMPLES) for label in (OBJECT, REST))
    if not own.size or not rest.size:
        return 0
    squares = np.square(own - rest.mean(axis=0)).sum(axis=1)
    return math.sqrt(np.quantile(squares, 1 - _LEAST_OWN) / (rest.var(axis=0).sum() + ROUNDING))


def _first_guess(loops: Loops, known: Labels) -> Labels:
    level, seeds = loops.coarse.level, known == REST
    if not seeds.any():
        # The box is the whole image, whose outline is then the best guess at the rest.
        seeds = np.ones(level.shape, bool)
        seeds[tuple(slice(1, -1) if side > 2 else slice(None) for side in level.shape)] = False
    guess = masked(np.where(seeds, REST, OBJECT).astype(np.int32), level)
    if (is_inside := guess == OBJECT).any() and (guess == REST).any():
        time = loops.coarse.march(seeds, loops.first_probabilities(guess, 2)[..., REST - 1]).time
        early, late = np.quantile(time[is_inside], [_FIRST, 1 - _LAST], method="lower")
        guess[is_inside & (time < late)] = 0
        guess[is_inside & (time < early)] = REST
    return np.where(known > 0, known, guess)
