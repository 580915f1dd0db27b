"""What motion detection returns."""

from dataclasses import dataclass

import numpy as np

from .._input._checks import Mask
from .._results import Drawable, Located, Stored


@dataclass(frozen=True, eq=False, repr=False)
class MotionResult(Drawable, Located, Stored, module="labelfield"):
    """The pixels of a frame that move, or that differ from the background."""

    mask: Mask
    """True for those pixels, and never where the input is masked."""
    _used: Mask | None = None

    @property
    def valid(self) -> Mask:
        """False where the input is masked."""
        return np.ones_like(self.mask) if self._used is None else self._used.copy()

    def __repr__(self) -> str:
        return f"MotionResult(shape={self.mask.shape}, moving={self.mask.mean():.1%})"
