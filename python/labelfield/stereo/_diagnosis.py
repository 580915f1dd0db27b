"""Saying why a pair matches badly."""

import math
import warnings

import numpy as np

from .._input._checks import Array, Mask
from . import _fast
from ._levels import Disparities, Level

# Shares of valid pixels. Most good pairs skip the costlier tests on these alone.
_HEALTHY = 0.9
_ALIGNED = 0.8
_DOUBTFUL = 0.65
_FAILED = 0.3
# Disparities outside the range leave at least this share of the pixels at its ends.
_PILED_UP = 0.15
# Smaller images have too few pixels to judge by.
_SMALLEST_SIDE = 24


class StereoWarning(UserWarning):
    """The pair is probably not rectified, is swapped, is on two scales, or lies outside the range."""


def review(levels: list[Level], given: Disparities, disparity: Array, valid: Mask) -> None:
    """Warn if the match has failed, and clear `valid` if no pixel of it can be trusted."""
    left, right = levels[0].pair
    kept = math.prod(1 if mask is None else np.count_nonzero(mask) / mask.size for _, mask in (left, right))
    blanks = [is_blank(left.pixels), is_blank(right.pixels)]
    if any(blanks):
        valid[:] = False
    if all(blanks) or not kept:
        return
    share = np.count_nonzero(valid) / (kept * valid.size)
    if share >= _HEALTHY or min(valid.shape) < _SMALLEST_SIDE:
        return

    if share < _DOUBTFUL and _differ_in_scale(left.pixels, right.pixels):
        valid[:] = False
        _warn("one image is almost blank beside the other: they are probably stored on different scales")
        return

    rows = _row_offset(left.pixels, right.pixels) if share < _ALIGNED else 0
    # Each halving makes the search twice as forgiving.
    if abs(rows) >= 2 ** len(levels):
        valid[:] = False
        side = "low" if rows > 0 else "high"
        _warn(f"the pair is not rectified: the right image is about {abs(rows)} rows too {side}")
        return

    low, high = levels[0].disparities
    sample = disparity[::16, ::16]
    if (
        share >= _DOUBTFUL
        and np.count_nonzero((sample < low + 1) | (sample > high - 1)) < _PILED_UP * sample.size
    ):
        return
    found, scale = _fast.survey(levels[0].pair)
    inside = np.mean((low - scale < found) & (found < high + scale)) if found.size else 1
    if inside < 0.5:
        lowest, median, highest = np.quantile(found, (0.05, 0.5, 0.95), method="nearest")
        cause = "the images are probably swapped" if median < 0 <= low else "widen it, or leave it out"
        valid &= inside > 0.15
        where = f"({lowest}, {highest}), outside disparity_range {given}"
        _warn(f"most disparities seem to lie in {where}: {cause}")
    elif share < _FAILED:
        _warn(
            f"only {share:.0%} of the pixels matched: the pair is probably not rectified, or not of one scene"
        )


def is_blank(image: Array) -> bool:
    # The middle row nearly always settles it.
    return not any((pixels != image[0, 0]).any() for pixels in (image[len(image) // 2], image))


def _differ_in_scale(left: Array, right: Array) -> bool:
    lower, higher = sorted(float(image[::4, ::4].std()) for image in (left, right))
    return higher > 10 * lower


def _row_offset(left: Array, right: Array) -> int:
    """How many rows lower the right image clearly is, or 0. Row sums do not depend on disparity."""
    first, second = (
        np.diff(image.sum(axis=1, dtype=np.uint32).astype(np.float64)) for image in (left, right)
    )
    # Without the clipping one strong edge, such as a black border, would decide alone.
    first, second = (np.tanh(steps / (2 * np.abs(steps).mean() + 1)) for steps in (first, second))
    reach = min(len(first) // 4, 256)
    correlation = np.correlate(np.pad(second, reach), first) / (
        np.linalg.norm(first) * np.linalg.norm(second) + 1e-9
    )
    best = int(correlation.argmax())
    chance = 3 / len(first) ** 0.5
    return best - reach if correlation[best] > max(0.5, chance, correlation[reach] + 0.25) else 0


def _warn(message: str) -> None:
    warnings.warn(message, StereoWarning, stacklevel=4)
