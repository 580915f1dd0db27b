"""What a user already knows of the disparities."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Floats
from ._range import Disparities, check_range
from ._result import StereoResult

Bounds = tuple[ArrayLike, ArrayLike]


class Priors(NamedTuple):
    """See the crate's ``stereo::Priors``."""

    lowest: Floats | None
    highest: Floats | None
    hints: Floats | None
    previous: tuple[Floats, Floats] | None


def check(
    bounds: Bounds | None, hints: ArrayLike | None, init: StereoResult | None, shape: tuple[int, ...]
) -> tuple[Disparities | None, Priors]:
    """The range that holds all the bounds, and the maps."""
    maps: list[Floats | None] = [None, None]
    disparities = None
    if bounds is not None:
        ends = list(_checks.two("disparity_range", bounds, "(lowest, highest)"))
        for index, (extreme, outwards) in enumerate([(np.min, math.floor), (np.max, math.ceil)]):
            if np.ndim(ends[index]):
                maps[index] = given = _map("disparity_range", ends[index], shape)
                if not (known := given[np.isfinite(given)]).size:
                    raise ValueError("disparity_range has a map without any number; expected some bounds")
                ends[index] = outwards(extreme(known))
        disparities = check_range((ends[0], ends[1]))
        if sum(each is None for each in maps) == 1:
            # The core compares the ends only where both are maps.
            maps = [
                np.broadcast_to(np.float32(end), shape) if own is None else own
                for own, end in zip(maps, disparities, strict=True)
            ]
    if not (init is None or isinstance(init, StereoResult)):
        raise TypeError(f"init is a {type(init).__name__}; expected the previous frame's result, or None")
    previous = (
        None if init is None else (_map("init", init.disparity, shape), _map("init", init.confidence, shape))
    )
    return disparities, Priors(
        maps[0], maps[1], None if hints is None else _map("hints", hints, shape), previous
    )


def _map(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    given = _checks.real_array(name, value)
    if given.shape != shape:
        raise ValueError(f"{name} has shape {given.shape}; expected {shape}, with NaN where nothing is known")
    return _checks.native(_checks.hidden_as_nan(value, given), (np.float32,))
