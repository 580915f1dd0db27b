"""What marked classes look like, and the cut that labels cells by it."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels, Mask
from ..features._regions import covariance_within
from ..mrf._minimize import minimize
from ..mrf._model import Model
from ..mrf._pairwise import Potts
from ._cells import Level, Picture, masked, repeat

_CHROMA = 2.3
# The finest and the coarsest roughness join the colours, weighed into their units.
_ROUGHNESS = [5, -2]
_ROUGHNESS_WEIGHT = 18
_SAMPLES = 1000
# Colours are faint if they are this near in Lab, and distinct if they are this many deviations apart.
_FAINT = 8
_APART = 3
# About the variance that rounding to bytes leaves.
_FINEST = 0.02
# No class is less likely than this, so that neighbours can outvote any cell.
_LEAST_LIKELY = 8e-3
# What a border between like cells costs, on a level of this many cells.
_SMOOTHNESS = 30
_USUAL_SIZE = 50_000
_SHARPNESS = 1.2
_HARD = 1e4
# With more, a cell is offered only the likely classes, and those that start this many cells away.
_FEW_CLASSES = 8
_NEAR = 0, 2, -2, 6, -6
# The degrees of freedom of the distribution of texture.
_FREEDOM = 20


class Mixtures(NamedTuple):
    """Gaussians, each of one class."""

    whitening: tuple[Floats, Floats]
    gaussians: list[tuple[int, float]]
    classes: int

    @classmethod
    def fit(cls, samples: list[Floats], parts: int, floor: float) -> "Mixtures":
        """Up to `parts` Gaussians for each class's (N, C) samples, with `floor` added to their variances."""
        owners: list[int] = []
        members = []
        for label, points in enumerate(samples, 1):
            centres = _core.cluster(points, parts, False, 4) if len(points) else points
            members.append(
                _core.nearest(points, centres) + len(owners) if len(points) else np.empty(0, np.int32)
            )
            owners += [label] * len(centres)
        points, codes = np.concatenate(samples), np.concatenate(members)
        sizes, means = _core.means(points, codes, len(owners))
        deviations = points - np.take(means.astype(np.float32), codes - 1, axis=0)
        products = np.einsum("ni,nj->nij", deviations, deviations).reshape(len(points), -1)
        channels = points.shape[1]
        covariances = _core.means(products, codes, len(owners))[1].reshape(-1, channels, channels)
        whitening = _arrays.whitening(covariances + floor * np.eye(channels))
        shares = np.maximum(sizes, 1e-3) / np.bincount(owners, sizes)[owners]
        offsets = -np.log(shares) - np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1)
        shifts = -np.einsum("gij,gj->gi", whitening, means)
        terms = _arrays.rows(whitening).astype(np.float32), shifts.ravel().astype(np.float32)
        return cls(terms, list(zip(owners, offsets.tolist(), strict=True)), len(samples))

    def costs(self, palette: Floats) -> Floats:
        return _core.mixture_costs(_arrays.rows(palette), *self).reshape(*palette.shape[:-1], -1)


class Textures(NamedTuple):
    """A mean for each class, and their one covariance."""

    means: Floats
    covariance: Array

    @classmethod
    def fit(cls, texture: Floats, labels: Labels, count: int, doubt: Array | float = 0) -> "Textures":
        means = _core.means(_arrays.rows(texture), labels.ravel(), count)[1].astype(np.float32)
        return cls(means, covariance_within(texture, labels.ravel(), means) + doubt)

    def costs(self, texture: Floats, weight: float) -> Floats:
        """By Student's t, so that a cell that is like no class, as one on an edge is, says little."""
        whitening, middle = _arrays.whitening(self.covariance), self.means.mean(axis=0)
        centres, shift = (self.means - middle) @ whitening.T, whitening @ middle
        # Half the squared distance to a centre is that to the middle, and a linear term.
        terms = whitening.astype(np.float32), -shift.astype(np.float32)
        costs = _arrays.project(texture, -centres @ whitening, (centres * (centres / 2 + shift)).sum(axis=1))
        costs += Mixtures(terms, [(1, _FREEDOM / 2)], 1).costs(texture)
        np.log(np.maximum(costs, 1, out=costs), out=costs)
        costs *= np.float32(weight * (_FREEDOM + len(middle)) / 2)
        return costs


def texture_of(picture: Picture, level: Level) -> Floats:
    return picture.texture(level, 0.75, 0.2)


def palette(picture: Picture, level: Level, texture: Floats, source: Level) -> Floats:
    """For `Mixtures`: a level's colours, and the roughness in the `texture` of that or a coarser one."""
    roughness = np.take(texture, _ROUGHNESS, axis=-1) * np.float32(_ROUGHNESS_WEIGHT)
    return _arrays.joined(picture.lab(level, _CHROMA), repeat(roughness, source.cell, level))


def samples_of(values: Floats, labels: Labels, classes: int) -> list[Floats]:
    return [_arrays.sample(values, labels == label, _SAMPLES) for label in range(1, classes + 1)]


def faint_classes(samples: list[Floats]) -> Mixtures | None:
    """A model by colour alone, if that tells all the classes apart and some only just, as in CT.

    The usual floors on variance would blur those, and the roughness beside any edge would outvote them.
    """
    if len(samples) < 2 or not all(map(len, samples)):
        return None
    means = np.array([points.mean(axis=0) for points in samples])
    spreads = np.array([points.var(axis=0).sum() for points in samples])
    squares = np.square(means[:, None] - means).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    if squares.min() > _FAINT**2 or (squares <= _APART**2 * (spreads[:, None] + spreads) / 2).any():
        return None
    return Mixtures.fit(samples, 1, max(float(squares.min()) / 25, _FINEST))


def smoothness(level: Level) -> float:
    """What a border between like cells should cost. Finer cells have more evidence beside each."""
    return float(_SMOOTHNESS * (level.size / _USUAL_SIZE) ** 0.3)


@dataclass(frozen=True)
class Cut:
    """Labels a level's cells by their costs, with borders where its colours change."""

    level: Level
    weights: list[Floats]

    @classmethod
    def on(cls, level: Level, cost: float, least: float = 0) -> "Cut":
        """A border between like cells has this `cost`, and one along an edge the share `least` of it."""
        weights = _core.contrast_weights(level.colours, level.mask)
        finest = min(
            (step for step, side in zip(level.spacing, level.shape, strict=True) if side > 1), default=1
        )
        for weight, step in zip(weights, level.spacing, strict=True):
            weight **= np.float32(_SHARPNESS)
            np.maximum(weight, np.float32(least), out=weight)
            weight *= np.float32(cost * min(finest / step, 1))
        return cls(level, weights)

    def __call__(self, costs: Floats, start: Labels | None = None, marks: Labels | None = None) -> Labels:
        """`marks` keep their classes."""
        unary = _arrays.posteriors(costs)
        is_offered = None if start is None or costs.shape[-1] <= _FEW_CLASSES else _offers(unary, start)
        unary += np.float32(_LEAST_LIKELY)
        np.negative(np.log(unary, out=unary), out=unary)
        if is_offered is not None:
            np.putmask(unary, ~is_offered, np.inf)
        if marks is not None:
            places = np.flatnonzero(marks > 0)
            _arrays.rows(unary)[places] = _HARD
            _arrays.rows(unary)[places, marks.ravel()[places] - 1] = 0
        model = Model(unary, Potts(1), self.weights, mask=self.level.mask)
        init = None if start is None or costs.shape[-1] == 2 else np.maximum(start - 1, 0)
        return masked(minimize(model, method="cut", iterations=1, init=init).labels + 1, self.level)


def _offers(probabilities: Floats, start: Labels) -> Mask:
    is_offered = probabilities > 0.05
    firsts = np.arange(start.size) * probabilities.shape[-1] - 1
    for axis, step in itertools.product(np.flatnonzero(np.array(start.shape) > 1), _NEAR):
        places = np.clip(np.arange(start.shape[axis]) + step, 0, start.shape[axis] - 1)
        is_offered.ravel()[firsts + np.maximum(np.take(start, places, axis).ravel(), 1)] = True
    return is_offered
