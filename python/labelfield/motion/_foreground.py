"""What differs from a background that is learnt as the frames come."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._images import Channels, Range
from .._results import Stored, located
from ._result import MotionResult

_BYTES_PER_PIXEL = 48


class ForegroundDetector(Stored, module="labelfield"):
    """Finds what differs from the background in a still camera's video, in constant memory.

    It needs no empty first frame: what was there and leaves is soon forgotten. It follows changes of light,
    tells shadows from objects, and learns where water, leaves or a shaking camera keep the background moving.

    Parameters
    ----------
    threshold : float, optional
        How many standard deviations from the background speak for an object, before its neighbours have their
        say. Lower finds fainter objects, and more noise.
    learning_rate : float, optional
        The share of each frame that goes into the background. An object that stops joins it after 25 /
        `learning_rate` frames. 0 freezes the background once it is learnt, so that it stays.
    min_area : int, optional
        Objects of fewer pixels are left out of the mask, as rain and insects should be.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.
    value_range : (float, float), optional
        The values of black and white. By default they come from the background.

    See Also
    --------
    detect_motion : From three frames, with no history.

    Examples
    --------
    >>> import labelfield as lf
    >>> import numpy as np
    >>> scene, detector = np.random.default_rng(0).integers(0, 100, (40, 60)), lf.ForegroundDetector()
    >>> for _ in range(30):
    ...     empty = detector.update(scene)
    >>> scene[10:20, 10:20] = 255
    >>> empty.objects, detector.update(scene).objects
    ([], [MovingObject(box=(10, 10, 20, 20), area=100, centre=(14.5, 14.5))])
    """

    def __init__(
        self,
        *,
        threshold: float = 3.5,
        learning_rate: float = 0.05,
        min_area: int = 0,
        channels: Channels = None,
        value_range: Range | None = None,
    ) -> None:
        if not 0 < _checks.number("threshold", threshold) <= 12:
            raise ValueError(f"threshold is {threshold}; expected more than 0, and at most 12")
        if not 0 <= _checks.number("learning_rate", learning_rate) <= 1:
            raise ValueError(f"learning_rate is {learning_rate}; expected 0 to 1")
        _images.check_channels(channels)
        self._channels = channels
        self._options = {
            "threshold": float(threshold),
            "learning_rate": float(learning_rate),
            "min_area": _checks.integer("min_area", min_area, 0, _core.MAX_PIXELS),
            "value_range": _intensity.check_range(value_range),
        }
        self._detector = _core.Detector(self._options)

    @property
    def background(self) -> NDArray[np.float32] | None:
        """The learnt background as grey or RGB in the frames' units, NaN where nothing has been seen."""
        picture = self._detector.background()
        return picture if picture is None or picture.shape[2] == 3 else picture[..., 0]

    def update(self, frame: ArrayLike, *, mask: ArrayLike | None = None) -> MotionResult:
        """Find the foreground of the next frame, and learn from it.

        Parameters
        ----------
        frame : array_like
            Of the same size as the others, and grey or in colour as they are.
        mask : array_like, optional
            True for the pixels to use.

        Returns
        -------
        MotionResult
            The `mask` of the `objects`, and their `shadow`.
        """
        if not self._detector.frames():
            _checks.room("frame", np.shape(frame)[:2], _BYTES_PER_PIXEL)
        image = _images.check("frame", frame, "mask", mask, self._channels)
        found, shadow = self._detector.update(image)
        return located(MotionResult(found, image.mask, shadow), frame)

    def __repr__(self) -> str:
        shown = "threshold={threshold}, learning_rate={learning_rate}"
        shown += ", min_area={min_area}" if self._options["min_area"] else ""
        return f"ForegroundDetector({shown.format_map(self._options)}, frames={self._detector.frames()})"

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["_learnt"] = state.pop("_detector").state()
        return state

    def __setstate__(self, state: object) -> None:
        super().__setstate__(state)
        attributes = vars(self)
        if "_model" in attributes:
            self._options, self._detector = _from_pixel_model(attributes)
        else:
            self._detector = _core.Detector(self._options, attributes.pop("_learnt"))


def _from_pixel_model(attributes: dict[str, Any]) -> tuple[dict[str, Any], _core.Detector]:
    """Take the options and the background out of the attributes that a detector had in 0.1.0."""
    names = "_threshold", "_rate", "_range", "_model", "_age", "_unit", "_edges"
    threshold, rate, ends, model, age, *_ = (attributes.pop(name, None) for name in names)
    options = {"threshold": threshold, "learning_rate": rate, "min_area": 0, "value_range": ends}
    if model is None:
        return options, _core.Detector(options)
    # (H, planes, W): the means of Y, its two slopes and in colour Cr and Cb, and then their variances.
    means, variances = np.split(model, 2, axis=1)
    colours = [grey := means[:, 0]]
    if means.shape[1] == 5:
        red, blue = grey + means[:, 3] / 0.713, grey + means[:, 4] / 0.564
        colours = [red, (grey - _core.LUMA[0] * red - _core.LUMA[2] * blue) / _core.LUMA[1], blue]
    return options, _core.Detector.from_background(options, np.dstack(colours), variances[:, 0].copy(), age)
