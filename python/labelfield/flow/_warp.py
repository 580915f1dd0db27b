"""Moving an image by a flow."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images
from .._input._checks import Array

_LARGEST_HALF = float(np.finfo(np.float16).max)


def warp(
    image: ArrayLike, flow: ArrayLike, *, interpolation: Literal["linear", "cubic", "nearest"] = "linear"
) -> Array:
    """Sample ``image[y + v, x + u]``, so that ``warp(second, flow)`` looks like the first image.

    Parameters
    ----------
    image : array_like
        (H, W) or (H, W, C), or a volume if the flow is (D, H, W, 3). Its border repeats, and a ``numpy.ma``
        mask moves along.
    flow : array_like
        As from `optical_flow`. Where it is NaN, a pixel stays in place.
    interpolation : {"linear", "cubic", "nearest"}, optional
        ``"cubic"`` (Catmull-Rom) blurs less, and overshoots at edges as far as the dtype allows. Use
        ``"nearest"`` for labels; booleans always do.

    Returns
    -------
    ndarray
        In the image's shape and dtype.

    Examples
    --------
    >>> warp([[0, 10, 20]], np.full((1, 3, 2), 0.5))
    array([[ 5, 15, 20]])
    """
    _checks.choice("interpolation", interpolation, ("linear", "cubic", "nearest"))
    pixels, rank = _checks.real_array("image", image), 3 if np.ndim(flow) == 4 else 2
    if pixels.ndim - rank not in (0, 1) or not pixels.size:
        axes = "D, H, W" if rank == 3 else "H, W"
        raise ValueError(
            f"image has shape {pixels.shape} and flow has shape {np.shape(flow)}; "
            f"expected ({axes}) or ({axes}, channels), not empty"
        )
    _checks.room("image", pixels.shape[:rank], 4 * rank + pixels[(0,) * rank].nbytes)
    steps = check_flow("flow", flow, pixels.shape[:rank])
    is_cubic = interpolation == "cubic" and pixels.dtype != bool
    if interpolation == "nearest" or pixels.dtype == bool:
        steps = np.rint(steps)
        # As bytes, which whole steps copy, any value is exact.
        moved = _moved(np.ascontiguousarray(pixels).view(np.uint8), steps).view(pixels.dtype)
    else:
        moved = _moved(_checks.native(pixels, _images.PIXEL_TYPES), steps, is_cubic)
        if moved.dtype.kind == "f" and pixels.dtype.kind != "f":
            # The largest 64-bit integers are no floats.
            limits = np.iinfo(pixels.dtype)
            moved = np.rint(moved).clip(limits.min, min(limits.max, int(np.nextafter(limits.max + 1.0, 0))))
        elif is_cubic and pixels.dtype.kind == "f" and pixels.itemsize == 2:
            moved = np.where(np.isfinite(moved), moved.clip(-_LARGEST_HALF, _LARGEST_HALF), moved)
        moved = moved.astype(pixels.dtype, copy=False)
    if (hidden := _checks.hidden(image)) is None:
        return moved
    # NaN reaches every pixel that reads one, whatever the sign of its weight.
    marks = np.where(hidden, np.float32(np.nan), np.float32(0))
    return np.ma.masked_array(moved, np.isnan(_moved(marks, steps, is_cubic)))


def check_flow(name: str, flow: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A flow as float32, with NaN where it is masked."""
    steps = _checks.real_array(name, flow)
    if steps.shape != (expected := (*shape, len(shape))):
        components = ", ".join("uvw"[: len(shape)])
        raise ValueError(f"{name} has shape {steps.shape}; expected {expected}, with ({components}) last")
    return _checks.native(_checks.hidden_as_nan(flow, steps), (np.float32,))


def _moved(pixels: Array, steps: NDArray[np.float32], is_cubic: bool = False) -> Array:
    return _core.warp(pixels.reshape(*steps.shape[:-1], -1), steps, cubic=is_cubic).reshape(pixels.shape)
