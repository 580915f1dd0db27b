"""Fitting values into what a format holds, without changing any."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array


def checked(name: str, value: ArrayLike) -> Array:
    """An array of real numbers that is not empty. Masked floats become NaN, and other masks stay."""
    array = _checks.real_array(name, value)
    if not array.size:
        raise ValueError(f"{name} is empty: it has shape {array.shape}")
    if (hidden := _checks.hidden(value)) is None or array.dtype.kind == "f":
        return _checks.hidden_as_nan(value, array)
    return np.ma.masked_array(array, hidden, fill_value=np.ma.asarray(value).fill_value)


def plain(values: Array) -> Array:
    if _checks.hidden(values) is not None:
        raise ValueError("the format cannot mark masked pixels: fill them in, or write a .tif")
    return values


def whole(values: Array, dtypes: Sequence[type[np.integer]]) -> Array:
    """`values` in their own dtype if that is one of `dtypes`, or else in the first that holds them."""
    if plain(values).dtype in dtypes:
        return values
    low, high = values.min().item(), values.max().item()
    is_whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
    for dtype in dtypes:
        limits = np.iinfo(dtype)
        if is_whole and limits.min <= low and high <= limits.max:
            return values.astype(dtype)
    found = "some are NaN" if np.isnan(low) else f"they span {low:g} to {high:g}"
    raise ValueError(
        f"expected whole numbers from {limits.min} to {limits.max}, but {found}"
        + " with fractions" * (not is_whole and not np.isnan(low))
    )


def floats(values: Array) -> Array:
    """`values` as float32, with NaN where masked."""
    given = np.asarray(values)
    with np.errstate(over="ignore", invalid="ignore"):
        result = given.astype(np.float32)
    if np.any(np.isinf(result) != np.isinf(given) if given.dtype.kind == "f" else result != given):
        raise ValueError("some values are too large for float32")
    return _checks.hidden_as_nan(values, result)


def steps(values: Array, scale: float, offset: int = 0) -> Array:
    """Real values as ``value * scale + offset`` in 16 bits, and 0 for NaN."""
    stored = np.rint(values.astype(np.float64) * scale + offset)
    if np.any((stored < 0) | (stored > 65535)):
        raise ValueError(
            f"the format holds {-offset / scale:g} to {(65535 - offset) / scale:g}, but the values span "
            f"{np.nanmin(values):g} to {np.nanmax(values):g}: write a .tif"
        )
    return np.asarray(np.nan_to_num(stored), np.uint16)
