"""Image pyramids: halving on the way up, and repeating labels on the way down."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._input import _checks
from ._input._checks import Array

__all__ = ["FILTERS", "build", "expand", "halve"]

Filter = Literal["mean", "binomial", "gaussian", "lowpass"]

FILTERS: Mapping[str, tuple[float, ...]] = MappingProxyType(
    {
        "mean": (0.5, 0.5),
        "binomial": (0.25, 0.5, 0.25),
        "gaussian": (0.125, 0.375, 0.375, 0.125),
        "lowpass": (0.01995, -0.04271, -0.05224, 0.29271, 0.56458, 0.29271, -0.05224, -0.04271, 0.01995),
    }
)
"""Each filter's taps. An odd number is centred on the even pixels, and an even number between each pair.

``mean`` takes 2×2 means, and ``gaussian`` does so after a 3×3 blur. ``binomial`` and ``lowpass`` are the
filters of Pérez and Heitz.
"""


def halve(image: ArrayLike, *, filter: Filter = "mean") -> Array:
    """Low-pass an image and keep every second row and column.

    The border repeats. NaN and masked pixels do not spread: the result is NaN only where all four were.

    Parameters
    ----------
    image : array_like
        (H, W) or (H, W, C).
    filter : {"mean", "binomial", "gaussian", "lowpass"}, optional
        The low-pass filter, whose taps are in `FILTERS`. ``"mean"`` is that of 2×2 pixels.

    Returns
    -------
    ndarray
        Half the size, with an odd side rounded up. ``uint8`` is kept, and other numbers become ``float32``. A
        boolean mask stays one, True where any of the four pixels was.

    Examples
    --------
    >>> halve([[0, 2, 8], [2, 4, 6]])
    array([[2., 7.]], dtype=float32)
    """
    _checks.choice("filter", filter, FILTERS)
    pixels = _check(image)
    if pixels.ndim == 3:
        return np.stack(
            [halve(pixels[..., index], filter=filter) for index in range(pixels.shape[2])], axis=2
        )
    if pixels.dtype == bool:
        return _core.halve(pixels.view(np.uint8), (1, 1)).astype(bool)
    return _core.halve(_checks.native(pixels, (np.uint8, np.float32)), FILTERS[filter])


def build(image: ArrayLike, levels: int, *, filter: Filter = "mean") -> list[Array]:
    """Halve an image again and again.

    Parameters
    ----------
    image : array_like
        (H, W) or (H, W, C).
    levels : int
        How many levels, the image itself included.
    filter : {"mean", "binomial", "gaussian", "lowpass"}, optional
        The low-pass filter of `halve`.

    Returns
    -------
    list of ndarray
        The levels, finest first.

    Examples
    --------
    >>> [level.shape for level in build(np.zeros((10, 7)), 3)]
    [(10, 7), (5, 4), (3, 2)]
    """
    pyramid = [_check(image)]
    for _ in range(1, _checks.integer("levels", levels, 1, 32)):
        pyramid.append(halve(pyramid[-1], filter=filter))
    return pyramid


def expand(labels: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Give each coarse pixel's value to its four children on the finer level.

    Parameters
    ----------
    labels : array_like
        The coarse level, with any further axes after its first two.
    shape : (int, int)
        The finer level's (H, W).

    Returns
    -------
    ndarray
        The finer level, in the same dtype.

    Examples
    --------
    >>> expand([[1, 2]], (2, 3))
    array([[1, 1, 2],
           [1, 1, 2]])
    """
    coarse = _checks.real_array("labels", labels)
    sides = _checks.two("shape", shape[:2] if np.ndim(shape) else shape, "(H, W)")
    height, width = (_checks.integer("shape", side, 0, 2**63) for side in sides)
    expected = (-(-height // 2), -(-width // 2))
    if coarse.shape[:2] != expected:
        raise ValueError(f"labels has shape {coarse.shape}; expected {expected}, half of {shape}")
    if _checks.hidden(labels) is not None:
        coarse = np.asanyarray(labels)
    return coarse.repeat(2, axis=1)[:, :width].repeat(2, axis=0)[:height]


def _check(image: ArrayLike) -> Array:
    return _checks.hidden_as_nan(image, _checks.plain_image("image", image))
