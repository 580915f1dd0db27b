"""Checks of single arguments. Each error names the argument, what it was and what was expected."""

import functools
import math
import numbers
import sys
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
Labels = NDArray[np.int32]
Spacing = float | Sequence[float]

# Of what is squared and summed in float32.
LARGEST = 1e15


def integer(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} is {value!r}; expected a whole number")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} is {value}; expected {low} to {high}")
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; expected a number")
    is_huge = isinstance(value, int) and abs(value) > sys.float_info.max
    if is_huge or not (math.isfinite(value) and low <= float(value) <= high):
        limits = f", {low:g} or more" * (low > -math.inf) + f", up to {high:g}" * (high < math.inf)
        raise ValueError(f"{name} is {value}; expected a finite number{limits}")
    return float(value)


def positive(name: str, value: object) -> float:
    """A number whose square float32 can divide by."""
    if not 1 / LARGEST <= (checked := number(name, value)) <= LARGEST:
        raise ValueError(f"{name} is {value}; expected a positive number, {1 / LARGEST:g} to {LARGEST:g}")
    return checked


def share(name: str, value: object) -> float:
    if not 0 < (checked := number(name, value)) <= 1:
        raise ValueError(f"{name} is {value}; expected more than 0, and at most 1")
    return checked


def seed(value: object) -> int:
    return integer("seed", value, 0, 2**64 - 1)


def two(name: str, value: Any, expected: str) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise TypeError(f"{name} is {_brief(value)}; expected {expected}") from None
    return first, second


def choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} is {_brief(value)}; expected one of {', '.join(map(repr, choices))}")


def installed(module: str, extra: str) -> None:
    """Say how to install `module`, if it is missing."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(f"this needs {module}: pip install 'labelfield[{extra}]'", name=module)


def room(name: str, shape: tuple[int, ...], bytes_per_pixel: float) -> None:
    """Refuse a grid that is too large for a job, before anything reads or copies it."""
    pixels = math.prod(shape)
    _core.require_memory(bytes_per_pixel * pixels)
    if pixels > _core.MAX_PIXELS:
        raise ValueError(f"{name} has {pixels} pixels; the limit is {_core.MAX_PIXELS}: split it into chunks")


def real_array(name: str, value: ArrayLike) -> Array:
    """`value` as a plain array of real numbers or booleans, without the mask of a masked array."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        was = f"has dtype {array.dtype}" if array.ndim else f"is {_brief(value)}"
        raise TypeError(f"{name} {was}; expected an array of real numbers")
    # Pillow's boolean arrays hold 255 for True, which Rust must not see.
    return np.asarray(array.view(np.uint8) != 0) if array.dtype.kind == "b" else array


def plain_image(name: str, value: ArrayLike) -> Array:
    """An image whose channels mean nothing, so it may have any number."""
    pixels = real_array(name, value)
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(f"{name} has shape {pixels.shape}; expected (H, W) or (H, W, channels), not empty")
    return pixels


def mask(name: str, value: ArrayLike | None, shape: tuple[int, ...]) -> Mask | None:
    if value is None:
        return None
    array = real_array(name, value)
    if array.dtype != bool:
        raise TypeError(
            f"{name} has dtype {array.dtype}; expected booleans, True to use a pixel: try {name} > 0"
        )
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}")
    return array if (masked := hidden(value)) is None else array & ~masked


def grid(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"{name} has shape {shape}; expected (H, W) or (D, H, W), not empty")


def label_map(name: str, value: ArrayLike, shape: tuple[int, ...] | None = None) -> Labels:
    """An image or volume of whole numbers, 0 or more, with 0 where a `numpy.ma` array masks it."""
    given = real_array(name, value)
    if shape not in (None, given.shape):
        raise ValueError(f"{name} has shape {given.shape}; expected {shape}")
    grid(name, given.shape)
    if (masked := hidden(value)) is not None:
        given = np.where(masked, 0, given)
    if np.can_cast(given.dtype, np.int32):
        labels = native(given, (np.int32,))
        wrong = given[given < 0] if given.dtype.kind == "i" and labels.min() < 0 else given[:0]
    else:
        _core.require_memory(6 * given.size)
        with np.errstate(invalid="ignore"):
            labels = given.astype(np.int32, order="C")
        wrong = given[(labels != given) | (labels < 0)]
    if wrong.size:
        raise ValueError(f"{name} has {wrong[0]}; expected 0 for none, or whole numbers from 1 to 2**31 - 1")
    return labels


def last_axis(name: str, value: ArrayLike, what: str) -> Floats:
    """An image or volume with finite `what` along a last axis."""
    given = real_array(name, value)
    if given.ndim not in (3, 4) or not given.size:
        raise ValueError(f"{name} has shape {given.shape}; expected (H, W, {what}) or (D, H, W, {what})")
    return moderate(name, native(hidden_as_nan(value, given), (np.float32,)), what)


def moderate(name: str, values: Array, what: str) -> Array:
    low, high = values.min(initial=0), values.max(initial=0)
    if not -LARGEST <= low <= high <= LARGEST:
        is_finite = np.isfinite(low) and np.isfinite(high)
        found = f"{max(low, high, key=abs):.3g}" if is_finite else "NaN or infinite values"
        raise ValueError(f"{name} has {found}; expected finite, unmasked {what} within ±{LARGEST:g}")
    return values


def spacing(value: Spacing, rank: int) -> list[float]:
    """The distance between pixels along each axis."""
    given = np.atleast_1d(real_array("spacing", value)).astype(np.float64)
    if given.shape not in ((1,), (rank,)) or not ((given >= 1e-30) & (given <= 1e30)).all():
        raise ValueError(
            f"spacing is {value}; expected a positive number, 1e-30 to 1e30, or one for each of {rank} axes"
        )
    return [float(step) for step in given] * (rank // len(given))


def hidden(value: object) -> Mask | None:
    """The elements that a `numpy.ma` array masks, if there are any."""
    # Asking first spares plain arrays the import of numpy.ma.
    if (
        "numpy.ma" not in sys.modules
        or not isinstance(value, np.ma.MaskedArray)
        or not np.ma.is_masked(value)
    ):
        return None
    return np.asarray(value.mask)


def hidden_as_nan(value: object, array: Array) -> Array:
    """`array`, with NaN where `value` is a `numpy.ma` array that masks it."""
    return array if (masked := hidden(value)) is None else np.where(masked, np.float32(np.nan), array)


def both(first: Mask | None, second: Mask | None) -> Mask | None:
    """The pixels that both masks keep, where None keeps all."""
    return second if first is None else first if second is None else first & second


def native(array: Array, dtypes: Collection[type]) -> Array:
    """`array`, aligned and in C order, in the first of `dtypes` that holds its values, or else the last.

    What is too large for that one becomes infinite.
    """
    dtype = _holder(array.dtype, tuple(dtypes))
    if array.dtype != dtype or not array.flags.c_contiguous:
        _core.require_memory(array.size * np.dtype(dtype).itemsize)
        with np.errstate(over="ignore"):
            array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


@functools.cache
def _holder(given: np.dtype[Any], dtypes: tuple[type, ...]) -> type:
    return next((dtype for dtype in dtypes if np.can_cast(given, dtype)), dtypes[-1])


def _brief(value: object) -> str:
    return f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)[:80]
