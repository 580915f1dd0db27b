"""The loop that marks and boxes start: fit the classes and cut, on coarse cells and then on fine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels
from ..marching import MarchingResult, fast_marching
from ._cells import Level, Picture, repeat
from ._cut import Cut, likeness
from ._mixtures import Mixtures, samples_of
from ._vectors import Basis

# The coarse level usually has at most so many cells in an image and in a volume, or this share of the pixels.
_CELLS = 25_000, 50_000
_SHARE = 1 / 256
# Principal components of texture. Strokes show too little to fit more.
_TEXTURES = 4
# Gaussians for each class.
_PARTS = 4
# The first guess shows little of each class, so its least variances are so many times the usual.
_DOUBT = 4
# A front's speed is its class's probability plus this,
_SLOWEST = 0.07
# over 1 plus this times the squared gradient, in units of its mean.
_EDGE = 5
# What a border between like cells costs on the fine level, and on the coarse one, where thin parts must
# survive.
_BORDER = 27
_COARSE_BORDER = 9.5


def usual_level(picture: Picture) -> Level:
    """The coarse level, unless something needs a finer one."""
    pixels = picture.levels[0]
    return picture.level(max(_CELLS[pixels.shape[0] > 1], _SHARE * pixels.size))


def keep_all(labels: Labels, _: Level) -> Labels:
    return labels


@dataclass(frozen=True)
class _Stage:
    level: Level
    vectors: Floats
    cut: Cut
    colours: Floats

    def march(self, seeds: Array, probabilities: Floats) -> MarchingResult:
        """Quickly where a front's class is likely, and slowly over edges."""
        gradient = _core.gradient_length(self.colours)
        slowness = 1 + np.float32(_EDGE) * (gradient / (gradient.mean() + np.float32(1e-3))) ** 2
        speed = probabilities / (slowness if probabilities.ndim == 3 else slowness[..., None])
        return fast_marching(seeds, speed, spacing=self.level.spacing, order=1, mask=self.level.mask)


@dataclass(frozen=True)
class Loops:
    """All that the loop needs on its two levels."""

    coarse: _Stage
    fine: _Stage
    basis: Basis
    strength: float = 1
    """Scales the cost of borders."""

    @classmethod
    def on(
        cls,
        picture: Picture,
        coarse: Level,
        colours_of: Callable[[Level], Floats],
        known: Labels | None = None,
    ) -> "Loops":
        """On that level and the next finer one. `known` has the classes of some of its cells."""
        fine, stages = picture.finer(coarse), {}
        colours = {level: colours_of(level) for level in {coarse, fine}}
        basis = Basis.of([(picture, coarse, colours[coarse])], _TEXTURES)
        for level, border in {fine: _BORDER, coarse: _COARSE_BORDER}.items():
            alike = likeness(level, None if known is None else repeat(known, coarse.cell, level))
            vectors = basis.vectors(picture, level, colours[level], coarse)
            stages[level] = _Stage(level, vectors, Cut.on(level, alike, border), colours[level])
        return cls(stages[coarse], stages[fine], basis)

    def first_probabilities(self, guess: Labels, classes: int) -> Floats:
        """Those of the coarse cells, by a guess at some of them. None is 0."""
        costs = self._costs(self.coarse, guess, classes, _DOUBT * self.basis.floor)
        return _arrays.posteriors(costs) + np.float32(_SLOWEST)

    def run(
        self,
        labels: Labels,
        classes: int,
        prior: Callable[[Level, Floats, Labels], Floats],
        rounds: int,
        marks: Callable[[Level], Labels],
        tidy: Callable[[Labels, Level], Labels] = keep_all,
    ) -> Labels:
        """From coarse `labels` to fine ones, in up to so many `rounds` and a last one.

        `prior` adds to a level's costs, given those and its labels so far. `marks` keep their classes.
        """

        def step(stage: _Stage, labels: Labels, marks: Labels) -> Labels:
            costs = self._costs(stage, np.where(marks > 0, marks, labels), classes, self.basis.floor)
            costs += prior(stage.level, costs, labels)
            return tidy(stage.cut(costs, labels, marks, self.strength), stage.level)

        coarse, fine = self.coarse.level, self.fine.level
        fixed = marks(coarse)
        for _ in range(rounds):
            before, labels = labels, step(self.coarse, labels, fixed)
            if np.array_equal(before, labels):
                break
        if fine is coarse:
            return labels
        return step(self.fine, repeat(labels, coarse.cell, fine), marks(fine))

    @staticmethod
    def _costs(stage: _Stage, labels: Labels, classes: int, floor: Array) -> Floats:
        return Mixtures.fit(samples_of(stage.vectors, labels, classes), _PARTS, floor).costs(stage.vectors)
