"""Checking a classifier's probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels, Mask
from ._energy import check_room

# What one class's probability is when it is certain, by dtype. It is 1 for any other.
_CERTAIN = {"uint8": 255, "uint16": 65535}
# Half precision and resampling can leave a sigmoid this far outside 0 to 1.
_OVERSHOOT = 1e-3


class Probabilities(NamedTuple):
    values: Floats
    """With at least two classes, on the last axis."""
    labels: Labels
    """The most probable class, and -1 where masked."""
    margins: Array
    """Its lead over the next."""

    def within(self, used: Mask | None) -> "Probabilities":
        return self if used is None else self._replace(labels=np.where(used, self.labels, np.int32(-1)))


def grid_and_classes(shape: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The spatial shape of probabilities that have this one, and how many classes they tell apart."""
    if len(shape) not in (2, 3, 4) or 0 in shape:
        raise ValueError(
            f"probabilities has shape {shape}; expected (H, W, classes) or (D, H, W, classes), "
            "or one class's as (H, W) or (D, H, W, 1)"
        )
    return (shape, 2) if len(shape) == 2 else (shape[:-1], max(shape[-1], 2))


def read(probabilities: ArrayLike, mask: ArrayLike | None) -> Probabilities:
    given = _checks.real_array("probabilities", probabilities)
    shape, count = grid_and_classes(given.shape)
    check_room("probabilities", shape, count)
    used = _checks.mask("mask", mask, shape)
    values = _checks.hidden_as_nan(probabilities, _checks.native(given, (np.float32,))).reshape(*shape, -1)
    if is_one_class := values.shape[-1] == 1:
        values = _with_the_rest(values[..., 0], used, _CERTAIN.get(given.dtype.name, 1))
    found = Probabilities(values, *_core.decide(values, used))
    if not is_one_class:
        _check_totals(values, found.labels, is_rounded=given.dtype.kind != "f")
    return found


def _with_the_rest(own: Floats, used: Mask | None, certain: int) -> Floats:
    """Class 0 is the rest, and class 1 the one that was given."""
    is_outside = (own < -_OVERSHOOT) | (own > certain + _OVERSHOOT)
    if (wrong := own[is_outside if used is None else is_outside & used]).size:
        raise ValueError(
            f"probabilities has {wrong[0]:.3g}; expected one class's probability, from 0 to 1. "
            "For logits, apply a sigmoid; for labels, call refine_labels"
        )
    own = own.clip(0, certain)
    return np.stack([certain - own, own], axis=-1)


def may_be_hard_mask(probabilities: Array) -> bool:
    return (probabilities.ndim == 2 or probabilities.shape[-1] == 1) and probabilities.dtype.name in _CERTAIN


def refuse_hard_mask(probabilities: Array) -> None:
    """Bytes of 0 and 1 would be read as a probability of 1/255 at most. Only the whole image shows it."""
    if may_be_hard_mask(probabilities) and probabilities.max() == 1:
        raise ValueError(
            f"probabilities has only 0 and 1, as {probabilities.dtype}; expected one class's probability, "
            f"where {_CERTAIN[probabilities.dtype.name]} is certain. For a hard mask, call refine_labels"
        )


def _check_totals(values: Floats, labels: Labels, is_rounded: bool) -> None:
    """Refuse values that do not add up to one total, with the likely reason."""
    used = None if labels.min() >= 0 else labels >= 0
    totals = _arrays.sample(values, used, 1000).sum(axis=1)
    if not (totals := totals[totals > 0]).size:
        return
    total = float(np.median(totals))
    slack = 0.1 * total + is_rounded * min(values.shape[-1] / 2, 0.25 * total)
    is_elsewhere = abs(total - 1) > 0.1 and _has_classes_elsewhere(values, used, _unevenness(totals))
    if is_elsewhere or np.mean(np.abs(totals - total) > slack) > 0.1:
        raise ValueError(
            f"probabilities has shape {values.shape}, and sums to {totals.min():.3g} to {totals.max():.3g} "
            "over its last axis; expected the classes on that axis, with one total at every pixel. "
            "For classes first, pass np.moveaxis(probabilities, 0, -1); for scores, divide by their sum"
            + "; for one class in a volume, pass probabilities[..., None]"
            * (values.ndim == 3)
        )


def _has_classes_elsewhere(values: Floats, used: Mask | None, unevenness: float) -> bool:
    """Whether a shorter axis than the last adds up to 1, or to a steadier total than the last does."""
    for axis, length in enumerate(values.shape[:-1]):
        if 1 < length < values.shape[-1]:
            totals = values.sum(axis=axis, where=True if used is None else used[..., None])
            totals = totals[totals > 0]
            if _unevenness(totals) < unevenness or np.allclose(totals, 1, atol=0.01):
                return True
    return False


def _unevenness(totals: Floats) -> float:
    low, high = np.quantile(totals, (0.25, 0.75))
    return float((high - low) / high)


def class_numbers(class_values: ArrayLike | None, count: int, nodata: int) -> Array:
    """Each label's number, and last that of the masked pixels, whose label is -1."""
    values = np.arange(count) if class_values is None else np.asarray(class_values)
    if values.shape != (count,) or values.dtype.kind not in "iu":
        raise ValueError(
            f"class_values is {class_values!r}; expected {count} whole numbers, one for each class"
        )
    numbers = [_checks.integer("class_values", value, -(2**63), 2**63 - 1) for value in values]
    if _checks.integer("nodata", nodata, -(2**63), 2**63 - 1) in numbers:
        raise ValueError(f"nodata is {nodata}, which is also a class; expected a number of its own")
    numbers.append(int(nodata))
    return np.array(numbers, np.int32 if all(-(2**31) <= number < 2**31 for number in numbers) else np.int64)
