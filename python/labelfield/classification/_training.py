"""Learning from marked pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core
from .._input import _intensity
from .._input._checks import Array, Floats, Labels, Mask
from .._input._images import Image
from ..features._multiscale import Pyramid
from ._model import MAX_CHANNELS, MAX_CLASSES, Ferns, Learnt, Viewer

_FERNS = 256
# Marked pixels to learn from: of one class, and of all.
_SAMPLES = 4000, 24_000
# Each scale is asked about so much less often than the next finer one. Strokes lie well inside their regions,
# where any scale would do, but only the fine ones put borders in the right place.
_COARSER = 0.25
# Texture has many measures, which are much alike.
_TEXTURE_ODDS = 0.25
# Added to the variance within classes, as a share of its mean, before it whitens the channels.
_SHRINKAGE = 0.1
# The marked pixels span so many grey levels of each channel, which leaves room for others on both sides.
_SPAN = 200
# The degrees of freedom of the distribution of values in a class.
_FREEDOM = 7


class Example(NamedTuple):
    """An image or volume to learn from."""

    image: Image
    scribbles: Labels


class Samples(NamedTuple):
    """The features of some marked pixels."""

    numbers: Labels
    """Of the classes, rising."""
    viewer: Viewer
    features: NDArray[np.uint8]
    classes: Labels
    """From 1, without gaps."""
    odds: Array
    """How often to ask about each feature."""

    @classmethod
    def of(cls, examples: Sequence[Example], scale: _intensity.Scale, pyramid: Pyramid) -> "Samples":
        numbers, places, classes = _places(examples)
        marked = [
            each.image._replace(pixels=_arrays.rows(each.image.pixels)[None, at], mask=None)
            for each, at in zip(examples, places, strict=True)
            if len(at)
        ]
        colours = np.concatenate([each[0] for each in _intensity.filled_colours(marked, scale)])
        viewer = Viewer(scale, _discriminants(colours, np.concatenate(classes)), pyramid)

        samples, owners = [], []
        for (image, scribbles), at, own in zip(examples, places, classes, strict=True):
            coordinates = np.array(np.unravel_index(at, scribbles.shape))
            for window in viewer.windows(image, scribbles.shape, 0):
                if not (is_inside := window.holds(coordinates)).any():
                    continue
                inside = coordinates[:, is_inside]
                near = _arrays.Window.around(inside, scribbles.shape, pyramid.reach, pyramid.cell)
                features = viewer.features(image, scribbles.shape, near)
                local = inside - [[span.start] for span in near.place]
                samples.append(features.sample(np.ravel_multi_index(tuple(local), near.shape)))
                owners.append(own[is_inside])
        odds = _COARSER ** np.array(features.levels) * np.where(features.is_texture, _TEXTURE_ODDS, 1)
        return cls(numbers, viewer, np.concatenate(samples), np.concatenate(owners), odds)

    def learn(self) -> Learnt:
        return Learnt(self.numbers, self.viewer, self._fit(slice(None)))

    def held_out_labels(self, is_kept: Mask) -> Labels:
        """The samples' likeliest classes, by what those that are kept teach."""
        return _arrays.argmin(_core.fern_costs(self._fit(is_kept), self.features))

    def _fit(self, kept: Mask | slice) -> Ferns:
        features, classes = self.features[kept], self.classes[kept]
        fitted = _core.fit_ferns(features, classes, odds=self.odds, count=_FERNS)
        return Ferns(*fitted, _costs_by_value(features[:, 0], classes))


def _places(examples: Sequence[Example]) -> tuple[Labels, list[Array], list[Labels]]:
    """The classes' numbers, and for each example the flat places of some marks, and their classes from 1."""
    places, marks = [], []
    for image, scribbles in examples:
        is_marked = scribbles.ravel() > 0
        places.append(np.flatnonzero(is_marked if image.mask is None else is_marked & image.mask.ravel()))
        marks.append(scribbles.ravel()[places[-1]])
    everything = np.concatenate(marks)
    numbers = _arrays.unique(everything)
    if not numbers.size:
        raise ValueError("scribbles has no mark; expected a class number on one unmasked pixel or more")
    if numbers.size > MAX_CLASSES:
        raise ValueError(f"scribbles has {numbers.size} classes; the limit is {MAX_CLASSES}")
    most, is_kept = min(_SAMPLES[0], _SAMPLES[1] // len(numbers)), np.zeros(len(everything), bool)
    for number in numbers:
        own = np.flatnonzero(everything == number)
        is_kept[own[_arrays.spread_over(len(own), most)]] = True
    kept = np.split(is_kept, np.cumsum([len(each) for each in marks])[:-1])
    classes = [
        (numbers.searchsorted(own[is_own]) + 1).astype(np.int32)
        for own, is_own in zip(marks, kept, strict=True)
    ]
    return numbers, [at[is_own] for at, is_own in zip(places, kept, strict=True)], classes


def _costs_by_value(values: NDArray[np.uint8], classes: Labels) -> Floats:
    """(256, classes): by Student's t on the first channel.

    Strokes seldom show what a class looks like beside another, where the ferns can only guess. This settles
    those pixels if their value is usual for one class and far from the others, and says little elsewhere.
    """
    moments = _core.means(
        np.power.outer(values.astype(np.float32), np.array([1, 2], np.float32)), classes, int(classes.max())
    )[1]
    variances = np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0)
    squares = np.square(np.arange(256)[:, None] - moments[:, 0]) / (
        variances + _SHRINKAGE * variances.mean() + 1
    )
    return np.asarray((_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM), np.float32)


def _discriminants(colours: NDArray[np.uint8], classes: Labels) -> Floats:
    """Fisher's discriminants and then principal components, as a `mixing`.

    A fern asks about one at a time.
    """
    channels, points = colours.shape[1], colours.astype(np.float32)
    if channels == 1:
        return np.array([[1, 0]], np.float32)
    means = _core.means(points, classes, int(classes.max()))[1].astype(np.float32)
    within = _arrays.covariance(points - means[classes - 1], 1)
    whitening = _arrays.whitening(within + _SHRINKAGE * within.trace() / channels * np.eye(channels))
    between = _arrays.covariance(means - means.mean(axis=0), 0) + _SHRINKAGE * within
    axes = np.linalg.eigh(whitening @ between @ whitening.T)[1].T[::-1][:MAX_CHANNELS] @ whitening
    # An eigenvector's sign is arbitrary, and would differ between builds of LAPACK.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], 1))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    places = _arrays.project(points, axes, np.zeros(len(axes)))
    low, high = places.min(axis=0), places.max(axis=0)
    # Grey levels are whole numbers, so stretching them far would show nothing more.
    gains = _SPAN / np.maximum(high - low, math.sqrt(_SPAN))
    return np.column_stack([axes * gains[:, None], 128 - gains * (low + high) / 2]).astype(np.float32)
