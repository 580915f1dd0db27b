"""Reducing colours or intensities to a few."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels, Mask
from .._results import Stored

_SAMPLES = 20_000
_ITERATIONS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Quantised(Stored, module="labelfield.features"):
    """What `quantise` found.

    Attributes
    ----------
    codes : ndarray of int32
        Each pixel's centre, counting from 1.
    centres : ndarray of float32
        (count, channels) values that the codes stand for.
    smoothing : float
        In a histogram, a pixel also counts for other centres, by a Gaussian of this width.
    """

    codes: Labels
    centres: Floats
    smoothing: float = 0

    def smoothed(self, histograms: Array) -> Floats:
        """Apply `smoothing` to histograms.

        Parameters
        ----------
        histograms : ndarray
            With the centres on a last axis.

        Returns
        -------
        ndarray of float32
            Histograms of the same shape.
        """
        shares = np.ascontiguousarray(histograms, np.float32)
        if self.smoothing < 1 / _checks.LARGEST:
            return shares
        squares = np.square(self.centres[:, None] - self.centres).sum(axis=2)
        kernel = np.exp(np.minimum(squares, 100 * self.smoothing**2) / (-2 * self.smoothing**2))
        # Tiny numbers make arithmetic slow.
        kernel[kernel < 1e-6] = 0
        return _arrays.project(shares, kernel / kernel.sum(axis=0), np.zeros(len(kernel)))

    def __repr__(self) -> str:
        return f"Quantised(shape={self.codes.shape}, centres={len(self.centres)})"


def quantise(
    values: ArrayLike, count: int, *, mask: ArrayLike | None = None, smoothing: float = 0
) -> Quantised:
    """Reduce values to a few centres.

    This is k-means from farthest-point picks, which for one channel is Lloyd-Max quantisation.

    Parameters
    ----------
    values : array_like
        (H, W, C) or (H, W).
    count : int
        How many centres, up to 1024. There are fewer if there are fewer values.
    mask : array_like, optional
        True for the pixels that place the centres.
    smoothing : float, optional
        In a histogram, a pixel also counts for other centres, by a Gaussian of this width.

    Returns
    -------
    Quantised
        The `centres`, and each pixel's in `codes`.

    References
    ----------
    .. [1] S. P. Lloyd (1982). Least squares quantization in PCM. IEEE Transactions on Information Theory
       28(2).

    Examples
    --------
    >>> result = quantise([[0, 2, 10, 12]], 2)
    >>> result.codes, result.centres.ravel()
    (array([[1, 1, 2, 2]], dtype=int32), array([ 1., 11.], dtype=float32))
    """
    given = np.atleast_3d(_checks.real_array("values", values))
    _checks.room("values", given.shape[:-1], 4 + 4 * given.shape[-1])
    used = _checks.mask("mask", mask, given.shape[:-1])
    if (hidden := _checks.hidden(values)) is not None:
        hidden = hidden.reshape(given.shape)
        given, used = np.where(hidden, 0, given), _checks.both(used, ~np.any(hidden, axis=-1))
    points, count = _checks.last_axis("values", given, "channels"), _checks.integer("count", count, 1, 1024)
    smoothing = _checks.number("smoothing", smoothing, 0, _checks.LARGEST)
    return assign(points, place_centres([(points, used)], count), smoothing)


def place_centres(sources: list[tuple[Floats, Mask | None]], count: int) -> Floats:
    points = np.concatenate(
        [_arrays.sample(values, mask, _SAMPLES // len(sources) + 1) for values, mask in sources]
    )
    if not len(points):
        return np.zeros((1, points.shape[1]), np.float32)
    middle = points.mean(axis=0)
    return np.asarray(_core.kmeans(points - middle, count, start="farthest", iterations=_ITERATIONS) + middle)


def assign(values: Floats, centres: Floats, smoothing: float = 0) -> Quantised:
    points, middle = _arrays.rows(values), centres.mean(axis=0)
    # Far from 0, the differences between distances would be lost to rounding.
    is_far = np.abs(middle).max() > 10 * np.ptp(centres, axis=0).max()
    codes = _core.nearest(points - middle, centres - middle) if is_far else _core.nearest(points, centres)
    return Quantised(codes.reshape(values.shape[:-1]), centres, smoothing)
