"""A light Potts prior that looks only a few pixels far, so that windows agree with the whole."""

from collections.abc import Sequence

import numpy as np

from .._input._checks import Floats, Labels, Mask
from ._minimize import minimize
from ._model import Model
from ._pairwise import Potts

_SWEEPS = 2
# How far a pixel's costs sway the labels.
REACH = 2 * _SWEEPS


def smooth_locally(costs: Floats, border: float, spacing: Sequence[float], mask: Mask | None) -> Labels:
    """A few sweeps of ICM.

    A pixel that differs from all its neighbours pays `border` four times, in any rank.
    """
    shape, steps = costs.shape[:-1], np.where(np.greater(costs.shape[:-1], 1), spacing, np.inf)
    nearness = min(steps.min(), np.max(spacing, initial=1, where=np.isfinite(spacing))) / steps
    weights = None
    if not np.isin(nearness, (0, 1)).all():
        sides = shape - np.eye(len(shape), dtype=int)
        weights = [np.full(side, each, np.float32) for side, each in zip(sides, nearness, strict=True)]
    model = Model(costs, Potts(2 * border / max(nearness.sum(), 2)), weights, mask=mask)
    return minimize(model, method="icm", iterations=_SWEEPS).labels
