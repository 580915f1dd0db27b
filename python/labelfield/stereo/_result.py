"""What stereo matching returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._results import Confident, Drawable, Located


@dataclass(frozen=True, eq=False, repr=False)
class StereoResult(Drawable, Located, Confident, module="labelfield"):
    """A disparity for each pixel of the left image.

    Attributes
    ----------
    disparity : ndarray of float32
        (H, W), in pixels: ``left[y, x]`` matches ``right[y, x - d]``. NaN only where the left image is
        masked.
    valid : ndarray of bool
        True where the pixel is confident, and seen by both cameras.
    disparity_range : (int, int)
        The lowest and highest disparity, as given or as estimated.
    confidence : ndarray of float32
        The chance that the disparity is within 2 pixels of the truth, and 0 where masked. A result without a
        measure of it, as from the paper's method, has 1 where it is valid and else 0.
    misalignment : (float, float, float)
        How many rows too low the right image was: at its centre, and more for each column and each row.
    """

    disparity: NDArray[np.float32]
    valid: NDArray[np.bool_]
    disparity_range: tuple[int, int]
    confidence: NDArray[np.float32] = None  # type: ignore[assignment]
    misalignment: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def __repr__(self) -> str:
        details = f"disparity_range={self.disparity_range}, valid={self.valid.mean():.0%}"
        return f"StereoResult(shape={self.disparity.shape}, {details})"


def calibrated(calibration: dict[str, Any]) -> dict[str, Any]:
    """The fields of a result that come from the core's calibration."""
    plane = calibration["misalignment"]
    misalignment = plane["rows"], plane["per_column"], plane["per_row"]
    return {"disparity_range": calibration["disparity_range"], "misalignment": misalignment}


class StereoWarning(UserWarning):
    """The pair is probably not rectified, is swapped, is on two scales, or lies outside the range."""

    __module__ = "labelfield"
