"""What differs from a background that is learnt as the frames come."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._checks import Array
from .._input._images import Channels, Range
from .._results import Stored, located
from ..mrf._pairwise import Potts
from ._result import MotionResult

# In sixteenths of a standard deviation: the most that a pixel's own evidence counts, and what a border costs.
_MOST_EVIDENCE = 48
_BORDER = Potts(40)
# The share of each frame that goes into the background under an object. A ghost is replaced at once.
_OBJECT_RATE = 0.002
# Until this many frames, the model is too unsure to keep objects out.
_WARM_UP = 20
# The share of pixels that differ in a new scene.
_NEW_SCENE = 0.8
# In grey, and in colour.
_BYTES_PER_PIXEL = 52, 76


class ForegroundDetector(Stored, module="labelfield"):
    """Finds what differs from the background in a still camera's video, in constant memory.

    It needs no empty first frame: what was there and leaves is soon forgotten. It follows changes of light,
    and starts afresh if nearly everything changes. Use one detector from one thread at a time.

    Parameters
    ----------
    threshold
        How many standard deviations from the background make a pixel foreground, before its neighbours have
        their say. Lower finds fainter objects, and more noise.
    learning_rate
        The share of each frame that goes into the background. Objects go in far more slowly.
    channels
        ``"bands"`` for any number of bands, which are averaged.
    value_range
        The values of black and white. By default they come from the latest frames.

    Examples
    --------
    >>> import labelfield as lf
    >>> import numpy as np
    >>> scene, detector = np.random.default_rng(0).integers(0, 100, (40, 60)), lf.ForegroundDetector()
    >>> for _ in range(30):
    ...     empty = detector.update(scene).mask
    >>> scene[10:20, 10:20] = 255
    >>> bool(empty.any()), bool(detector.update(scene).mask[10:20, 10:20].all())
    (False, True)
    """

    def __init__(
        self,
        *,
        threshold: float = 3.5,
        learning_rate: float = 0.05,
        channels: Channels = None,
        value_range: Range | None = None,
    ) -> None:
        if not 0 < _checks.number("threshold", threshold) <= 12:
            raise ValueError(f"threshold is {threshold}; expected more than 0, and at most 12")
        if not 0 <= _checks.number("learning_rate", learning_rate) <= 1:
            raise ValueError(f"learning_rate is {learning_rate}; expected 0 to 1")
        _images.check_channels(channels)
        self._threshold, self._rate, self._channels = float(threshold), float(learning_rate), channels
        self._range = _intensity.check_range(value_range)
        # (H, the features' means and then their variances, W), in the frames' units.
        self._model: NDArray[np.float32] | None = None
        self._edges: tuple[Array, ...]
        self._age = 0
        self._unit = 0.0

    @property
    def background(self) -> NDArray[np.float32] | None:
        """The learnt background as grey or RGB in the frames' units, NaN where nothing has been seen."""
        if self._model is None:
            return None
        grey = self._model[:, 0]
        if self._model.shape[1] == 6:
            return grey.copy()
        red, blue = (grey + self._model[:, 3 + index] / share for index, share in enumerate(_core.CHROMA))
        green = (grey - _core.LUMA[0] * red - _core.LUMA[2] * blue) / _core.LUMA[1]
        return np.dstack([red, green, blue])

    def update(self, frame: ArrayLike, *, mask: ArrayLike | None = None) -> MotionResult:
        """Find the foreground of the next frame, and learn from it. `mask` is True for the pixels to use."""
        return located(self._update(frame, mask), frame)

    def _update(self, frame: ArrayLike, mask: ArrayLike | None) -> MotionResult:
        if (model := self._model) is None:
            _checks.room("frame", np.shape(frame)[:2], _BYTES_PER_PIXEL[np.ndim(frame) > 2])
        image = _images.check("frame", frame, "mask", mask, self._channels)
        if model is None:
            _check_scale(image)
            return self._restart(image, _features(image))
        features = _features(image)
        if features.shape != model[:, ::2].shape:
            size, kind = model.shape[::2], "grey" if model.shape[1] == 6 else "colour"
            raise ValueError(
                f"frame has shape {np.shape(frame)}; expected a {kind} frame of {size}, like the others"
            )

        gain, unit = _core.lighting(features, model, last_unit=self._unit)
        if self._range is not None:
            unit = (self._range[1] - self._range[0]) / 255
        # A young model does not know its variances yet.
        doubt = unit * (1 + 4 / self._age) ** 0.5
        surprise = _core.surprise(features, model, gain, doubt)
        labels = _core.smooth_threshold(
            surprise,
            threshold=round(16 * self._threshold),
            most=_MOST_EVIDENCE,
            border=_BORDER,
            caps=self._edges,
        )
        found = labels.astype(bool) if image.mask is None else labels.astype(bool) & image.mask
        if np.count_nonzero(found) > _NEW_SCENE * (found.size if image.mask is None else image.mask.sum()):
            return self._restart(image, features)

        rate = max(self._rate, 1 / (self._age + 1))
        rates = rate, rate if self._age < _WARM_UP else min(rate, _OBJECT_RATE), 1
        _core.learn_background(
            features, model, _core.sort_regions(labels, features, model), rates, gain, doubt
        )
        self._age, self._unit = self._age + 1, unit
        return MotionResult(found, image.mask)

    def __repr__(self) -> str:
        return (
            f"ForegroundDetector(threshold={self._threshold}, learning_rate={self._rate}, frames={self._age})"
        )

    def _restart(self, image: _images.Image, features: NDArray[np.float32]) -> MotionResult:
        self._model = np.concatenate([features, np.zeros_like(features)], axis=1)
        # Caps on the edges downwards and rightwards that limit none.
        self._edges = tuple(
            np.full(np.subtract(image.shape, step), 255, np.uint8) for step in ((1, 0), (0, 1))
        )
        self._age, self._unit = 1, 0.0
        return MotionResult(np.zeros(image.shape, bool), image.mask)


def _check_scale(image: _images.Image) -> None:
    """Refuse a frame whose grey levels float32 cannot resolve, or whose squares it cannot hold."""
    for curve in _intensity.scale_of([image], None)["curves"]:
        low, span = curve["origin"], 255 * curve["unit"]
        if span and not max(1 / _checks.LARGEST, 1e-5 * abs(low)) < span < _checks.LARGEST - abs(low):
            raise ValueError(
                f"frame spans {low:.9g} to {low + span:.9g}, which float32 cannot resolve; rescale it"
            )


def _features(image: _images.Image) -> NDArray[np.float32]:
    """Those of the grey or RGB image, with NaN where masked."""
    colours = _intensity.grey_as_given(image).pixels[..., None] if image.bands else image.colours
    colours = _checks.native(_images.masked_as_nan(colours, image.mask), _images.PIXEL_TYPES)
    return _core.background_features(colours)
