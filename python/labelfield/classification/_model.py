"""What a pixel classifier has learnt: from an image's values to channels, features, costs and labels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core
from .._input import _checks, _intensity
from .._input._checks import Array, Floats, Labels, Mask
from .._input._images import Image
from ..features._multiscale import Pyramid
from ..mrf._local import smooth_locally

MAX_CLASSES = 256
MAX_CHANNELS = 6
_FERNS = 256
# Marked pixels to learn from: of one class, and of all.
_SAMPLES = 4000, 24_000
# Each scale is asked about so much less often than the next finer one. Strokes lie well inside their regions, where
# any scale would do, but only the fine ones put borders in the right place.
_COARSER = 0.25
# Texture has many measures, which are much alike.
_TEXTURE_ODDS = 0.25
# Added to the variance within classes, as a share of its mean, before it whitens the channels.
_SHRINKAGE = 0.1
# The marked pixels span so many grey levels of each channel, which leaves room for others on both sides.
_SPAN = 200
# The degrees of freedom of the distribution of values in a class.
_FREEDOM = 7
# What a change of class between two pixels of an image costs, in units of log probability.
_POTTS = 1.0


class Ferns(NamedTuple):
    """See the crate's ``classify::Ferns``."""

    features: NDArray[np.uint16]
    thresholds: NDArray[np.uint8]
    leaves: NDArray[np.uint8]
    base: Floats


class Example(NamedTuple):
    """An image or volume to learn from."""

    image: Image
    scribbles: Labels


class Learnt(NamedTuple):
    """All that is needed to classify an image, or any window of it."""

    classes: Labels
    """Their numbers, rising."""
    scale: _intensity.Scale
    mixing: Floats
    """For each channel of the features, the weight of each of the image's, and then an offset."""
    pyramid: Pyramid
    ferns: Ferns

    @classmethod
    def fit(cls, examples: Sequence[Example], scale: _intensity.Scale, pyramid: Pyramid) -> "Learnt":
        numbers, places, classes = _samples(examples)
        pixels = [_arrays.rows(each.image.pixels)[at] for each, at in zip(examples, places, strict=True)]
        colours = [
            _core.colour_bytes(each.image._replace(pixels=own[None], mask=None), scale, fill=False)[0]
            for each, own in zip(examples, pixels, strict=True)
            if len(own)
        ]
        nothing = Ferns(*(np.empty(0, dtype) for dtype in (np.uint16, np.uint8, np.uint8, np.float32)))
        learnt = cls(
            numbers, scale, _discriminants(np.concatenate(colours), np.concatenate(classes)), pyramid, nothing
        )

        samples, owners = [], []
        for (image, scribbles), at, own in zip(examples, places, classes, strict=True):
            coordinates = np.array(np.unravel_index(at, scribbles.shape))
            for window in learnt.windows(scribbles.shape, image):
                if not (is_inside := window.holds(coordinates)).any():
                    continue
                inside = coordinates[:, is_inside]
                near = _arrays.Window.around(inside, scribbles.shape, pyramid.reach, pyramid.cell)
                features = learnt._features(image.part(scribbles.shape, near.place), near.shape)
                local = inside - [[span.start] for span in near.place]
                samples.append(features.sample(np.ravel_multi_index(tuple(local), near.shape)))
                owners.append(own[is_inside])
        odds = _COARSER ** np.array(features.levels) * np.where(features.is_texture, _TEXTURE_ODDS, 1)
        points, truth = np.concatenate(samples), np.concatenate(owners)
        fitted = _core.fit_ferns(points, truth, odds=odds, count=_FERNS)
        return learnt._replace(ferns=Ferns(*fitted, _costs_by_value(points[:, 0], truth)))

    def windows(self, shape: tuple[int, ...], image: Image) -> list[_arrays.Window]:
        """Parts of an image that are small enough to classify at once."""
        per_pixel = 32 + 2 * image.pixels[0, 0].nbytes + 24 * len(self.mixing) + 12 * len(self.classes)
        return _arrays.windows(shape, self.pyramid.reach, self.pyramid.cell, per_pixel)

    def classify(
        self, image: Image, shape: tuple[int, ...], advance: Callable[[], object] = lambda: None
    ) -> tuple[Labels, Floats]:
        """The labels and the probabilities, which are 0 and NaN where masked."""

        def work(window: _arrays.Window) -> tuple[Labels, Floats]:
            labels, costs = self._decide(image, shape, window)
            probabilities = _arrays.posteriors(costs)
            if image.mask is not None:
                _arrays.rows(probabilities)[np.flatnonzero(labels == 0)] = np.nan
            advance()
            return labels, probabilities

        _checks.room(image.name, shape, 5 + 4 * len(self.classes))
        labels, probabilities = _arrays.from_windows(work, self.windows(shape, image))
        return labels, probabilities

    def labels(self, image: Image, shape: tuple[int, ...]) -> Labels:
        windows = self.windows(shape, image)
        return _arrays.from_windows(lambda window: self._decide(image, shape, window)[:1], windows)[0]

    def _decide(self, image: Image, shape: tuple[int, ...], window: _arrays.Window) -> tuple[Labels, Floats]:
        """A window's labels and costs."""
        part = image.part(shape, window.place)
        costs = self._features(part, window.shape).costs(self.ferns).reshape(*window.shape, -1)
        used = None if part.mask is None else part.mask.reshape(window.shape)
        labels = smooth_locally(costs, _POTTS, self.pyramid.spacing, used)
        return np.take(np.append(self.classes, np.int32(0)), labels), costs

    def _features(self, image: Image, shape: tuple[int, ...]) -> _core.Multiscale:
        (colours,) = _intensity.filled_colours([image], self.scale)
        mixed = _arrays.project(colours, self.mixing[:, :-1], self.mixing[:, -1])
        return self.pyramid.features(mixed.reshape(*shape, -1))


def _samples(examples: Sequence[Example]) -> tuple[Labels, list[Array], list[Labels]]:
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

    Strokes seldom show what a class looks like beside another, where the ferns can only guess. This settles those
    pixels if their value is usual for one class and far from the others, and says little elsewhere.
    """
    moments = _core.means(
        np.power.outer(values.astype(np.float32), np.float32([1, 2])), classes, int(classes.max())
    )[1]
    variances = np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0)
    squares = np.square(np.arange(256)[:, None] - moments[:, 0]) / (
        variances + _SHRINKAGE * variances.mean() + 1
    )
    return np.asarray((_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM), np.float32)


def _discriminants(colours: NDArray[np.uint8], classes: Labels) -> Floats:
    """Fisher's discriminants and then principal components, as a `mixing`. A fern asks about one at a time."""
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
