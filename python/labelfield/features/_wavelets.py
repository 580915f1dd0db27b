"""Discrete Wavelet Frames (Unser 1995, doi:10.1109/83.469936)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays
from .._input import _checks
from .._input._checks import Floats
from .._results import Stored

_LOW = [1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16]
_HIGH = [1 / 16, -4 / 16, 6 / 16, -4 / 16, 1 / 16]
MAX_LEVELS = 8


@dataclass(frozen=True, eq=False, repr=False)
class WaveletFrames(Stored, module="labelfield.features"):
    """What `wavelet_frames` found.

    Attributes
    ----------
    details : ndarray of float32
        (H, W, 3 × levels), finest first. A level's bands are high-pass downwards, rightwards, and both.
    approximation : ndarray of float32
        (H, W): what the last level's low-pass filter left.
    """

    details: Floats
    approximation: Floats

    def __repr__(self) -> str:
        return f"WaveletFrames(shape={self.details.shape})"


def wavelet_frames(grey: ArrayLike, levels: int = 3) -> WaveletFrames:
    """The undecimated wavelet transform of one plane, such as `intensity`, in its own units.

    The filters are ``[1, 4, 6, 4, 1] / 16`` and ``[1, -4, 6, -4, 1] / 16``. Level i spreads their taps
    ``2**i`` apart, and the borders are mirrored.

    Parameters
    ----------
    grey : array_like
        (H, W) values.
    levels : int, optional
        How many levels. Each has three bands of details.

    Returns
    -------
    WaveletFrames
        The `details`, and the `approximation` that is left.

    References
    ----------
    .. [1] M. Unser (1995). Texture classification and segmentation using wavelet frames. IEEE Transactions on
       Image Processing 4(11).
    .. [2] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> wavelet_frames([[0, 8, 0, 8]] * 4, levels=1).details[0, 0]
    array([ 0., -4.,  0.], dtype=float32)
    """
    if np.ndim(grey) != 2:
        raise ValueError(
            f"grey has shape {np.shape(grey)}; expected (H, W), such as lf.features.intensity gives"
        )
    levels = _checks.integer("levels", levels, 1, MAX_LEVELS)
    _checks.room("grey", np.shape(grey), 4 * (6 * levels + 3))
    plane = _checks.last_axis("grey", np.asanyarray(grey)[..., None], "values")
    details = []
    for level in range(levels):
        for down, right in (_HIGH, _LOW), (_LOW, _HIGH), (_HIGH, _HIGH):
            details.append(_arrays.convolve(plane, down, right, 2**level))
        plane = _arrays.convolve(plane, _LOW, _LOW, 2**level)
    return WaveletFrames(_arrays.joined(*details), plane[..., 0])
