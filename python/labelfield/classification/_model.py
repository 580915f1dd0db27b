"""What a pixel classifier has learnt: from an image's values to channels, features, costs and labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core
from .._arrays import Window
from .._input import _checks, _intensity
from .._input._checks import Floats, Labels
from .._input._images import Image
from ..features._multiscale import Pyramid
from ..mrf._local import REACH, smooth_locally

MAX_CLASSES = 256
MAX_CHANNELS = 6
# What a change of class between two pixels of an image costs, in units of log probability.
_POTTS = 1.0


class Ferns(NamedTuple):
    """See the crate's ``classify::Ferns``."""

    features: NDArray[np.uint16]
    thresholds: NDArray[np.uint8]
    leaves: NDArray[np.uint8]
    base: Floats


class Viewer(NamedTuple):
    """From an image's values to its features."""

    scale: _intensity.Scale
    mixing: Floats
    """For each channel of the features, the weight of each of the image's, and then an offset."""
    pyramid: Pyramid

    def windows(self, image: Image, shape: tuple[int, ...], classes: int) -> list[Window]:
        """Parts of an image that are small enough to classify at once."""
        per_pixel = 32 + 2 * image.pixels[0, 0].nbytes + 24 * len(self.mixing) + 12 * classes
        return _arrays.windows(shape, self.pyramid.reach, self.pyramid.cell, per_pixel)

    def features(self, image: Image, shape: tuple[int, ...], window: Window) -> _core.Multiscale:
        (colours,) = _intensity.filled_colours([image.part(shape, window.place)], self.scale)
        mixed = _arrays.project(colours, self.mixing[:, :-1], self.mixing[:, -1])
        return self.pyramid.features(mixed.reshape(*window.shape, -1))


class Learnt(NamedTuple):
    """All that is needed to classify an image, or any window of it."""

    classes: Labels
    """Their numbers, rising."""
    viewer: Viewer
    ferns: Ferns

    def classify(
        self, image: Image, shape: tuple[int, ...], advance: Callable[[], object] = lambda: None
    ) -> tuple[Labels, Floats]:
        """The labels and the probabilities, which are 0 and NaN where masked."""

        def work(window: Window) -> tuple[Labels, Floats]:
            labels, costs = self._decide(image, shape, window)
            probabilities = _arrays.posteriors(costs)
            if image.mask is not None:
                _arrays.rows(probabilities)[np.flatnonzero(labels == 0)] = np.nan
            advance()
            return labels, probabilities

        _checks.room(image.name, shape, 5 + 4 * len(self.classes))
        labels, probabilities = _arrays.from_windows(work, self.windows(image, shape))
        return labels, probabilities

    def labels(self, image: Image, shape: tuple[int, ...]) -> Labels:
        return _arrays.from_windows(
            lambda window: self._decide(image, shape, window)[:1], self.windows(image, shape)
        )[0]

    def windows(self, image: Image, shape: tuple[int, ...]) -> list[Window]:
        """With the margin that the Potts prior needs. That of the features is wider."""
        wide = self.viewer.windows(image, shape, len(self.classes))
        return [window.with_margin(shape, [REACH] * len(shape)) for window in wide]

    def _decide(self, image: Image, shape: tuple[int, ...], window: Window) -> tuple[Labels, Floats]:
        """A window's labels and costs."""
        wide = window.with_margin(shape, self.viewer.pyramid.reach)
        part = [(0, 1), *((span.start, span.stop) for span in Window(wide.place, window.place).core)][-3:]
        costs = self.viewer.features(image, shape, wide).costs(self.ferns, part).reshape(*window.shape, -1)
        used = None if image.mask is None else image.mask.reshape(shape)[window.place]
        labels = smooth_locally(costs, _POTTS, self.viewer.pyramid.spacing, used)
        return _core.renumber(labels, np.append(self.classes, np.int32(0))), costs
