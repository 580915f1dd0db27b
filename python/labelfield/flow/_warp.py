"""Moving an image by a flow."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images
from .._input._checks import Array


def warp(
    image: ArrayLike, flow: ArrayLike, *, interpolation: Literal["linear", "nearest"] = "linear"
) -> Array:
    """Sample ``image[y + v, x + u]``, so that ``warp(second, flow)`` looks like the first image.

    `image` is (H, W) or (H, W, C), and keeps its shape and dtype. Its border repeats, and where the flow is
    NaN a pixel stays in place. Use ``"nearest"`` for labels; booleans always do. A ``numpy.ma`` mask moves
    along.

    >>> warp([[0, 10, 20]], np.full((1, 3, 2), 0.5))
    array([[ 5, 15, 20]])
    """
    _checks.choice("interpolation", interpolation, ("linear", "nearest"))
    pixels = _checks.plain_image("image", image)
    steps = check_flow("flow", flow, pixels.shape[:2])
    if interpolation == "nearest" or pixels.dtype == bool:
        steps = np.rint(steps)
        # As bytes, which whole steps copy, any value is exact.
        moved = _moved(np.ascontiguousarray(pixels).view(np.uint8), steps).view(pixels.dtype)
    else:
        moved = _moved(_checks.native(pixels, _images.PIXEL_TYPES), steps)
        if moved.dtype.kind == "f" and pixels.dtype.kind != "f":
            # The largest 64-bit integers are no floats.
            moved = np.rint(moved).clip(None, np.nextafter(np.iinfo(pixels.dtype).max + 1.0, 0))
        moved = moved.astype(pixels.dtype, copy=False)
    if (hidden := _checks.hidden(image)) is None:
        return moved
    return np.ma.masked_array(moved, _moved(hidden.astype(np.float32), steps) > 0)


def check_flow(name: str, flow: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A flow as float32, with NaN where it is masked."""
    steps = _checks.real_array(name, flow)
    if steps.shape != (*shape, 2):
        raise ValueError(f"{name} has shape {steps.shape}; expected {(*shape, 2)}, with (u, v) last")
    return _checks.native(_checks.hidden_as_nan(flow, steps), (np.float32,))


def _moved(pixels: Array, steps: NDArray[np.float32]) -> Array:
    return _core.warp(pixels.reshape(*steps.shape[:2], -1), steps).reshape(pixels.shape)
