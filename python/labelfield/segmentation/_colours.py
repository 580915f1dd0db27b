"""Classes of colour alone: k-means on a sample, and then on every pixel under a light Potts prior."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels
from ..features._regions import Columns
from ..mrf._local import REACH, smooth_locally
from ._cells import ROUNDING, Picture
from ._merging import Linkage
from ._sample import Sample

# k-means finds so many centres too many, which are then merged, so that it misses no small class.
_SPARE = 14
_ITERATIONS = 20
# Of fitting the light and the classes in turn.
_LIGHT_ROUNDS = 5
# What a change of class between two pixels of an image costs, in units of log probability.
_POTTS = 2


@dataclass(frozen=True)
class Palette:
    """The colour of each class."""

    centres: Floats
    light: Floats | None = None
    """(terms, C): uneven light, as the weights of a quadratic in a pixel's place. It adds to every class."""

    def on(self, sample: Sample, shape: tuple[int, ...]) -> tuple[Floats, Labels, float]:
        """The sample's colours without the light, their classes, and the length of border for each pixel."""
        colours, around = sample.colours, sample.around
        if self.light is not None:
            light = _terms(sample.places, shape) @ self.light
            colours, around = colours - light, around - light
        labels = _core.nearest(colours, self.centres)
        others = _core.nearest(_arrays.rows(around), self.centres).reshape(-1, len(labels))
        return colours, labels, np.count_nonzero(others != labels) / 2 / len(labels)

    def label(self, picture: Picture, sample: Sample) -> Labels:
        """Each pixel's class."""
        pixels, (colours, own, _) = picture.levels[0], self.on(sample, picture.levels[0].shape)
        variance = np.square(colours - self.centres[own - 1])[sample.is_pure].mean() + ROUNDING
        weights, offsets = -self.centres / variance, np.square(self.centres).sum(axis=1) / (2 * variance)

        def work(window: _arrays.Window) -> list[Labels]:
            values = sample.blurred(picture.colours_of(pixels.colours[window.place]))
            if self.light is not None:
                for term, weight in zip(
                    _monomials(np.ogrid[window.place], pixels.shape), self.light, strict=True
                ):
                    values -= np.multiply.outer(term, weight, dtype=np.float32)
            used = None if pixels.mask is None else pixels.mask[window.place]
            return [smooth_locally(_arrays.project(values, weights, offsets), _POTTS, pixels.steps, used) + 1]

        reach = [len(taps) // 2 * 2 + REACH for taps in sample.taps]
        per_pixel = 32 + 12 * self.centres.shape[1] + 8 * len(self.centres)
        return _arrays.from_windows(work, _arrays.windows(pixels.shape, reach, (2, 2, 2), per_pixel))[0]


def for_count(sample: Sample, shape: tuple[int, ...], count: int) -> Iterator[Palette]:
    """A few ways to have so many classes."""
    pure = sample.colours[sample.is_pure]
    # Small objects in strong noise are nearly all slope.
    for points in pure, sample.colours:
        yield Palette(_core.lloyd(points, next(_merged(points, [count])), iterations=_ITERATIONS))
    yield _unevenly_lit(pure, _terms(sample.places[:, sample.is_pure], shape), count)


def for_any_count(sample: Sample, least: int) -> Iterator[Palette]:
    """Ever more classes."""
    pure = sample.colours[sample.is_pure]
    return (
        Palette(_core.lloyd(pure, centres, iterations=2))
        for centres in _merged(pure, range(least, 3 + _SPARE))
    )


def _merged(points: Floats, counts: range | list[int]) -> Iterator[Floats]:
    """The centres for each count, by Ward's rule."""
    many = _core.kmeans(points, max(counts[0], 2) + _SPARE, start="farthest", iterations=3)
    labels = _core.nearest(points, many)
    columns: Columns = [], 0, many.shape[1]
    described = np.bincount(labels - 1, minlength=len(many)).astype(np.float32), many, columns
    for count in counts:
        groups = _core.merge((np.zeros((1, 1), np.int32), None), described, Linkage(size=1), count, math.inf)
        yield _core.means(points, groups[labels], int(groups.max()))[1].astype(np.float32)


def _unevenly_lit(points: Floats, terms: Floats, count: int) -> Palette:
    """Fit the light and the classes in turn."""
    both, known = np.hstack([terms, points]), terms.shape[1]

    def light_of(labels: Labels, used: int = known) -> tuple[Floats, Floats]:
        """By least squares within the classes on the first terms, and the points without it."""
        means = _core.means(both, labels, count)[1].astype(np.float32)
        products = _arrays.covariance(both - np.take(means, labels - 1, axis=0), 1e-6)
        light = np.linalg.solve(products[:used, :used], products[:used, known:]).astype(np.float32)
        return light, points - terms[:, :used] @ light

    # At first only a ramp, with a term for each axis, since an object in the middle would pass for a bowl.
    light, even = light_of(np.ones(len(points), np.int32), math.isqrt(2 * known) - 1)
    centres = next(_merged(even, [count]))
    for _ in range(_LIGHT_ROUNDS):
        light, even = light_of(_core.nearest(even, centres))
        centres = _core.lloyd(even, centres, iterations=3)
    return Palette(centres, light)


def _monomials(places: Iterable[Array], shape: tuple[int, ...]) -> list[Array]:
    """The terms of a quadratic in the places along each axis, which run from -1 to 1."""
    axes = [np.float32(2 / side) * at.astype(np.float32) - 1 for at, side in zip(places, shape, strict=True)]
    axes = [at for at, side in zip(axes, shape, strict=True) if side > 1] or axes[:1]
    return axes + [first * second for first, second in itertools.combinations_with_replacement(axes, 2)]


def _terms(places: Array, shape: tuple[int, ...]) -> Floats:
    return np.stack(_monomials(places, shape), axis=-1, dtype=np.float32)
