"""The energy that a calibration asks for, and its minimum."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels, Mask
from ..mrf._minimize import minimize
from ..mrf._model import Model
from ..mrf._pairwise import Potts
from ._calibration import Calibration

# With the solver's.
BYTES_PER_PIXEL, BYTES_PER_COST = 108, 16

# Lower probabilities count as this one, so that neighbours can outvote any pixel. Less past 12 classes.
_FLOOR = 0.02
# The factor of a colour's log likelihood, at full trust. It is above 1 since classifiers are too sure.
_COLOUR_GAIN = 2.25
# The colour models' bandwidth, as a share of the mean squared change of colour between neighbours.
_BANDWIDTH = 0.6
# The share of the Potts weight that is left across an edge of the image.
_ACROSS_EDGES = 0.1
# Of belief propagation, for more than two classes. Further ones change few labels.
_ITERATIONS = 3


def best_labels(
    probabilities: Floats,
    most_probable: Labels,
    colours: Array | None,
    calibration: Calibration,
    distances: Sequence[float],
    progress: bool = False,
) -> Labels:
    """Each pixel's class. `most_probable` and the result are -1 where masked."""
    if not calibration.smoothing and not calibration.snap:
        return most_probable
    count, used = probabilities.shape[-1], None if most_probable.min() >= 0 else most_probable >= 0
    costs = _core.class_costs(
        probabilities,
        used,
        floor=_FLOOR * min(1, 12 / count),
        colours=colours if calibration.snap else None,
        radii=[calibration.radius / distance for distance in distances],
        bandwidth=_BANDWIDTH * _core.mean_square_step(calibration.steps.sum(axis=0).tolist()),
        gain=_COLOUR_GAIN * calibration.snap,
    )
    weights = _weights(most_probable.shape, colours, used, calibration, distances)
    smoothing = min(calibration.smoothing, _checks.LARGEST)
    heaviest = smoothing * (1 if colours is None else 1 + _ACROSS_EDGES)
    labels, unsettled = _core.settle(costs, used, [heaviest / distance for distance in distances])
    model = Model(costs, Potts(smoothing), weights, mask=unsettled)
    if count == 2:
        solution = minimize(model, method="cut", progress=progress)
    else:
        solution = minimize(model, method="bp", iterations=_ITERATIONS, progress=progress)
    return np.maximum(labels, solution.labels, out=labels)


def _weights(
    shape: tuple[int, ...],
    colours: Array | None,
    used: Mask | None,
    calibration: Calibration,
    distances: Sequence[float],
) -> list[Floats]:
    if colours is None:
        return [
            np.full([side - (other == axis) for other, side in enumerate(shape)], 1 / distance, np.float32)
            for axis, distance in enumerate(distances)
        ]
    weights = _core.contrast_weights(colours, used, histograms=calibration.steps.tolist())
    for weight, distance in zip(weights, distances, strict=True):
        # Squaring lets fainter edges through, which is what keeps thin roads.
        weight *= weight
        weight += np.float32(_ACROSS_EDGES)
        if distance != 1:
            weight *= np.float32(1 / distance)
    return weights


def check_room(name: str, shape: tuple[int, ...], count: int) -> None:
    if count > _core.MAX_LABELS:
        raise ValueError(f"{name} has {count} classes; the limit is {_core.MAX_LABELS}")
    _checks.room(name, shape, BYTES_PER_PIXEL + BYTES_PER_COST * count)
