"""Multi-Label Fast Marching."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._input import _checks
from ._input._checks import Mask, Spacing
from ._results import Drawable, Located, Stored, located

_BYTES_PER_PIXEL = 28


@dataclass(frozen=True, eq=False, repr=False)
class MarchingResult(Drawable, Located, Stored, module="labelfield"):
    """What `fast_marching` found."""

    labels: NDArray[np.int32]
    """The label that reached each pixel first, and 0 where none did."""
    time: NDArray[np.float64]
    """When it did: 0 on seeds, and ``inf`` where none did."""

    @property
    def valid(self) -> Mask:
        """False where masked, or not reached."""
        return self.labels > 0

    def __repr__(self) -> str:
        return f"MarchingResult(shape={self.labels.shape})"


def fast_marching(
    seeds: ArrayLike,
    speed: ArrayLike = 1.0,
    *,
    spacing: Spacing = 1.0,
    order: int = 2,
    max_time: float | None = None,
    mask: ArrayLike | None = None,
) -> MarchingResult:
    """Grow labels from their seeds until they meet, solving ``speed * |∇time| = 1`` (Sifakis 2000).

    A label moves only through its own pixels, so it never crosses another. A tie goes to the lower label.

    Parameters
    ----------
    seeds
        (H, W) or (D, H, W): 0 for a free pixel, else its label. A boolean array is one label.
    speed
        A number, a map, or a map for each label on a last axis, with label k at index k - 1. 0 is a wall.
    spacing
        The distance between pixels along each axis.
    order
        1 or 2. The second is more accurate where the speed is smooth.
    max_time
        Stop the fronts at this time.
    mask
        True for the pixels to use. The others are walls.

    Examples
    --------
    >>> result = fast_marching([[1, 0, 0, 0, 2]], [[[1, 4]] * 5], order=1)
    >>> result.labels, result.time
    (array([[1, 2, 2, 2, 2]], dtype=int32), array([[0.  , 0.75, 0.5 , 0.25, 0.  ]]))
    """
    _checks.room("seeds", np.shape(seeds), _BYTES_PER_PIXEL)
    labels = _checks.real_array("seeds", seeds)
    if labels.dtype.kind in "bi" or labels.dtype == np.uint8:
        _checks.grid("seeds", labels.shape)
        labels = _checks.native(labels, (np.uint8, np.int32, np.int64))
    else:
        labels = _checks.label_map("seeds", seeds)
    speeds = _checks.real_array("speed", speed)
    used = _checks.mask("mask", mask, labels.shape)
    if (hidden := _checks.hidden(seeds)) is not None:
        used = _checks.both(used, ~hidden)
    if (hidden := _checks.hidden(speed)) is not None:
        speeds = np.where(hidden, 0, speeds)
    is_endless = max_time is None or (isinstance(max_time, float | np.floating) and max_time == math.inf)
    arrival = _core.fast_marching(
        labels,
        _checks.native(speeds, (np.float32, np.float64)),
        used,
        _checks.spacing(spacing, labels.ndim),
        _checks.integer("order", order, 1, 2),
        math.inf if is_endless else _checks.number("max_time", max_time, 0),
    )
    return located(MarchingResult(*arrival), seeds, speed)
