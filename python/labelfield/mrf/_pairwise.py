"""What it costs for two neighbours to take the labels a and b."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import _checks
from .._results import Stored


@dataclass(frozen=True)
class Potts(Stored, module="labelfield"):
    """A pairwise cost that is the same wherever the labels differ.

    Parameters
    ----------
    cost : float
        What differing costs. More smooths more.
    """

    cost: float

    def __post_init__(self) -> None:
        _checks.number("cost", self.cost, 0)


@dataclass(frozen=True)
class Binary(Stored, module="labelfield"):
    """A pairwise cost that is the same wherever ``|a - b|`` exceeds a threshold.

    Parameters
    ----------
    cost : float
        What such a jump costs. More smooths more.
    threshold : int, optional
        The largest jump that is free. With 0, this is `Potts`.
    """

    cost: float
    threshold: int = 0

    def __post_init__(self) -> None:
        _checks.number("cost", self.cost, 0)
        _checks.integer("threshold", self.threshold, 0, 2**31)


@dataclass(frozen=True)
class Linear(Stored, module="labelfield"):
    """The pairwise cost ``min(slope * |a - b|, cap)``.

    Parameters
    ----------
    slope : float
        The cost of a jump of one label. More smooths more.
    cap : float, optional
        The most that any jump costs, which keeps edges sharp.
    """

    slope: float
    cap: float | None = None

    def __post_init__(self) -> None:
        _checks.number("slope", self.slope, 0)
        _check_cap(self.cap)


@dataclass(frozen=True)
class Quadratic(Stored, module="labelfield"):
    """The pairwise cost ``min(scale * (a - b)**2, cap)``.

    Parameters
    ----------
    scale : float
        The cost of a jump of one label. More smooths more.
    cap : float, optional
        The most that any jump costs, which keeps edges sharp.
    """

    scale: float
    cap: float | None = None

    def __post_init__(self) -> None:
        _checks.number("scale", self.scale, 0)
        _check_cap(self.cap)


Form = Potts | Binary | Linear | Quadratic


def _check_cap(cap: float | None) -> None:
    if cap is not None and cap != math.inf:
        _checks.number("cap", cap, 0)


def checked_form(pairwise: Form | ArrayLike, shapes: dict[int, str]) -> Form | NDArray[np.float64]:
    """A form, or tables of one of these `shapes`, by rank."""
    if isinstance(pairwise, Form):
        return pairwise
    if (tables := np.asarray(pairwise)).ndim not in shapes:
        was = f"has shape {tables.shape}" if tables.ndim else f"is {pairwise!r}"
        arrays = " or ".join(shapes.values())
        raise TypeError(f"pairwise {was}; expected Potts, Binary, Linear, Quadratic or an {arrays} array")
    return _checks.native(_checks.real_array("pairwise", tables), (np.float64,))
