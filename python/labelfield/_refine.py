"""Cleaning up a classifier's output."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._input import _checks, _images
from ._input._checks import Array, Mask, Spacing
from ._input._images import Channels, Range
from ._results import Drawable, Located, Stored, located
from .mrf import _contrast
from .mrf._minimize import minimize
from .mrf._model import Model
from .mrf._pairwise import Potts

# Lower probabilities count as this one, so that four neighbours outvote any pixel. Less past 12 classes.
_FLOOR = 0.02
# What a change of class between neighbours costs, in units of log probability: with no image,
_PLAIN = 1.0
# across an edge of the image,
_ACROSS_EDGES = 0.5
# and how much more between like pixels, for two classes.
_BETWEEN_LIKE = 12
# With the solver's.
BYTES_PER_PIXEL, BYTES_PER_COST = 108, 16


@dataclass(frozen=True, eq=False, repr=False)
class RefineResult(Drawable, Located, Stored, module="labelfield"):
    """What `refine` found."""

    labels: Array
    """Each pixel's class: 0 to L - 1 or its `class_values`, and `nodata` where masked."""
    valid: Mask
    """False where masked."""

    def __repr__(self) -> str:
        return f"RefineResult(shape={self.labels.shape})"


def refine(
    probabilities: ArrayLike,
    image: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    class_values: ArrayLike | None = None,
    nodata: int = -1,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> RefineResult:
    """Turn a classifier's probabilities into labels without speckle, whose borders follow the image.

    Parameters
    ----------
    probabilities
        (H, W, L) or (D, H, W, L), summing to the same total at each pixel: 1, or say 255. A probability
        of 0 is unlikely, not forbidden. NaN masks a pixel.
    image
        What was classified, of the same spatial shape, with any number of channels.
    strength
        More removes larger specks and rounds more corners; 0 gives the most probable class.
    spacing
        The distance between pixels along each axis. Only the ratios matter.
    mask
        True for the pixels to use.
    class_values, nodata
        The numbers to give the L classes, and the masked pixels.
    channels, value_range
        How to read `image`. More than four channels are always bands.
    progress
        Show a progress bar.

    Examples
    --------
    >>> water = np.full((3, 4), 0.9)
    >>> water[1, 1] = 0.3
    >>> refine(np.dstack([1 - water, water]), class_values=[10, 20]).labels
    array([[20, 20, 20, 20],
           [20, 20, 20, 20],
           [20, 20, 20, 20]], dtype=int32)
    """
    costs, used = costs_of(probabilities, mask)
    shape, count = costs.shape[:-1], costs.shape[-1]
    values = class_numbers(class_values, count, nodata)
    strength = _checks.number("strength", strength, 0)
    distances = _contrast.distances(shape, 1, spacing)
    alike = None
    if image is not None:
        guide = _images.check_on_grid(
            "image", image, used, _images.implied_channels(image, len(shape), channels), shape
        )
        alike = _contrast.similarities(guide, shape, 1, value_range)
        used = None if guide.mask is None else guide.mask.reshape(shape)
    solution = minimize(build_model(costs, used, alike, strength, distances), progress=progress)
    return located(RefineResult(values[solution.labels], solution.valid), probabilities, image)


def build_model(
    costs: Array, used: Mask | None, alike: list[Array] | None, strength: float, distances: list[float]
) -> Model:
    """The energy. `alike` has the similarities along each axis, if there is an image."""
    shape, count = costs.shape[:-1], costs.shape[-1]
    if alike is None:
        weights = [np.full(shape - step, _PLAIN, np.float32) for step in np.eye(len(shape), dtype=int)]
    else:
        # The more classes, the less often neighbours' mistakes agree, so the less it takes to outvote them.
        like = _BETWEEN_LIKE / (count - 1) ** 0.5
        # Squaring lets fainter edges through, which is what keeps thin roads.
        weights = [_ACROSS_EDGES + like * same**2 for same in alike]
    for weight, distance in zip(weights, distances, strict=True):
        weight *= np.float32(1 / distance)
    return Model(costs, Potts(strength), weights, mask=used)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4) or 0 in shape or shape[-1] < 2:
        raise ValueError(
            f"probabilities has shape {shape}; expected (H, W, classes) or (D, H, W, classes). "
            "For one class's probability p, pass np.stack([1 - p, p], axis=-1)"
        )


def costs_of(probabilities: ArrayLike, mask: ArrayLike | None) -> tuple[NDArray[np.float32], Mask | None]:
    """Negative log probabilities, and the pixels that have them."""
    given = _checks.real_array("probabilities", probabilities)
    check_shape(given.shape)
    _checks.room("probabilities", given.shape[:-1], BYTES_PER_PIXEL + BYTES_PER_COST * given.shape[-1])
    used = _checks.mask("mask", mask, given.shape[:-1])
    with np.errstate(over="ignore"):
        costs = given.astype(np.float32, order="C")
    if (hidden := _checks.hidden(probabilities)) is not None:
        costs[hidden] = np.nan
    totals = np.einsum("...k->...", costs)
    if (unknown := np.isnan(totals)).any():
        used = _checks.both(used, ~unknown)
    if used is not None:
        costs[~used] = totals[~used] = 0
    total = _common_total(costs, totals, is_rounded=given.dtype.kind != "f")
    np.maximum(costs, np.float32(_FLOOR * total * min(1, 12 / costs.shape[-1])), out=costs)
    return np.negative(np.log(costs, out=costs), out=costs), used


def _common_total(values: NDArray[np.float32], totals: NDArray[np.float32], is_rounded: bool) -> float:
    """What each pixel's probabilities add up to, or an error that says why they are not probabilities."""
    if (lowest := values.min()) < -1e-6 or np.isinf(totals.max()):
        found = lowest if lowest < 0 else np.inf
        raise ValueError(
            f"probabilities has {found:.3g}; expected probabilities, not logits or costs: apply a softmax"
        )
    totals = totals[totals > 0]
    if not totals.size:
        return 1.0
    sample = totals[:: len(totals) // 1000 | 1]
    total = float(np.median(sample))
    slack = 0.1 * total + is_rounded * min(values.shape[-1] / 2, 0.25 * total)
    is_elsewhere = abs(total - 1) > 0.1 and _has_classes_elsewhere(values, _unevenness(sample))
    if is_elsewhere or np.mean(np.abs(sample - total) > slack) > 0.1:
        raise ValueError(
            f"probabilities has shape {values.shape}, and sums to {sample.min():.3g} to {sample.max():.3g} "
            "over its last axis; expected the classes on that axis, with one total at every pixel. "
            "For classes first, pass np.moveaxis(probabilities, 0, -1); for scores, divide by their sum"
        )
    return total


def _has_classes_elsewhere(values: NDArray[np.float32], unevenness: float) -> bool:
    """Whether a shorter axis than the last adds up to 1, or to a steadier total than the last does."""
    for axis, length in enumerate(values.shape[:-1]):
        if 1 < length < values.shape[-1]:
            totals = values.sum(axis=axis)
            totals = totals[totals > 0]
            if _unevenness(totals) < unevenness or np.allclose(totals, 1, atol=0.01):
                return True
    return False


def _unevenness(totals: NDArray[np.float32]) -> float:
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
