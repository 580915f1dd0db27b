"""What stereo matching returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._results import Drawable, Located, Stored


@dataclass(frozen=True, eq=False, repr=False)
class StereoResult(Drawable, Located, Stored, module="labelfield"):
    """A disparity for each pixel of the left image."""

    disparity: NDArray[np.float32]
    """In pixels: ``left[y, x]`` matches ``right[y, x - d]``. NaN only where the left image is masked."""
    valid: NDArray[np.bool_]
    """False where the pixel is masked, or is occluded or unreliable and its disparity was filled in."""
    disparity_range: tuple[int, int]
    """The lowest and highest disparity, as given or as estimated."""

    def __repr__(self) -> str:
        details = f"disparity_range={self.disparity_range}, valid={self.valid.mean():.0%}"
        return f"StereoResult(shape={self.disparity.shape}, {details})"


class StereoWarning(UserWarning):
    """The pair is probably not rectified, is swapped, is on two scales, or lies outside the range."""

    __module__ = "labelfield"
