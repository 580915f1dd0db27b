"""Ranges of disparities."""

from .. import _core
from .._input import _checks

Disparities = tuple[int, int]


def check_range(disparity_range: Disparities) -> Disparities:
    ends, limit = _checks.two("disparity_range", disparity_range, "(lowest, highest)"), _core.MAX_DISPARITY
    low, high = (_checks.integer("disparity_range", end, -limit, limit) for end in ends)
    if low > high:
        raise ValueError(
            f"disparity_range is ({low}, {high}); expected the lowest first, as in ({high}, {low})"
        )
    return low, high
