"""A stereo pair and its range of disparities, at one scale of a pyramid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import pyramid
from .._input import _checks
from .._input._intensity import Grey

# Disparities are 16-bit, with room for a range's length.
LARGEST_DISPARITY = 16_383

Pair = tuple[Grey, Grey]
Disparities = tuple[int, int]
Map = NDArray[np.int16]


@dataclass(frozen=True)
class Level:
    pair: Pair
    disparities: Disparities
    steps: tuple[float, ...] = ()
    """If this is a chunk, the whole left image's median step in intensity, on this level and each coarser."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pair[0].pixels.shape

    @property
    def count(self) -> int:
        return self.disparities[1] - self.disparities[0] + 1

    def halved(self) -> "Level":
        left, right = (
            Grey(pyramid.halve(pixels), None if mask is None else pyramid.halve(mask))
            for pixels, mask in self.pair
        )
        low, high = self.disparities
        return Level((left, right), (low // 2, -(-high // 2)), self.steps[1:])


def check_range(disparity_range: Disparities) -> Disparities:
    ends = _checks.two("disparity_range", disparity_range, "(lowest, highest)")
    low, high = (
        _checks.integer("disparity_range", end, -LARGEST_DISPARITY, LARGEST_DISPARITY) for end in ends
    )
    if low > high:
        raise ValueError(
            f"disparity_range is ({low}, {high}); expected the lowest first, as in ({high}, {low})"
        )
    return low, high
