"""What motion detection returns."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._input._checks import Mask
from .._results import Drawable, Located, Stored


@dataclass(frozen=True)
class MovingObject(Stored, module="labelfield.motion"):
    """A piece of a motion mask, whose pixels touch at their sides or corners.

    Attributes
    ----------
    box : (int, int, int, int)
        (top, left, bottom, right), where the ends are exclusive: ``frame[top:bottom, left:right]`` holds it.
    area : int
        How many pixels it has.
    centre : (float, float)
        Their mean (row, column).
    """

    box: tuple[int, int, int, int]
    area: int
    centre: tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class MotionResult(Drawable, Located, Stored, module="labelfield"):
    """The pixels of a frame that move, or that differ from the background.

    Attributes
    ----------
    mask : ndarray of bool
        True for those pixels, and never where the input is masked.
    shadow : ndarray of bool
        True where the background is only shaded, which is not in `mask`. `detect_motion` finds none.
    objects : list of MovingObject
        The pieces of `mask`, in the order of their first pixels.
    valid : ndarray of bool
        False where the input is masked.
    """

    mask: Mask
    _used: Mask | None = None
    _shadow: Mask | None = None

    @property
    def shadow(self) -> Mask:
        """True where the background is only shaded, which is not in `mask`. `detect_motion` finds none."""
        return np.zeros_like(self.mask) if self._shadow is None else self._shadow

    @property
    def objects(self) -> list[MovingObject]:
        """The pieces of `mask`, in the order of their first pixels."""
        return [MovingObject(*each) for each in _core.moving_objects(self.mask)]

    @property
    def valid(self) -> Mask:
        """False where the input is masked."""
        return np.ones_like(self.mask) if self._used is None else self._used.copy()

    def _arrays(self) -> dict[str, Mask]:
        return {"mask": self.mask, "shadow": self.shadow}

    def __repr__(self) -> str:
        return f"MotionResult(shape={self.mask.shape}, moving={self.mask.mean():.1%})"
