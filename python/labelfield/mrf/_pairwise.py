"""What it costs for two neighbours to take the labels a and b."""

import math
from dataclasses import dataclass

from .._input import _checks
from .._results import Stored


@dataclass(frozen=True)
class Potts(Stored, module="labelfield"):
    """`cost` wherever the labels differ."""

    cost: float

    def __post_init__(self) -> None:
        _checks.number("cost", self.cost, 0)


@dataclass(frozen=True)
class Binary(Stored, module="labelfield"):
    """`cost` wherever ``|a - b|`` exceeds `threshold`. A threshold of 0 is `Potts`."""

    cost: float
    threshold: int = 0

    def __post_init__(self) -> None:
        _checks.number("cost", self.cost, 0)
        _checks.integer("threshold", self.threshold, 0, 2**31)


@dataclass(frozen=True)
class Linear(Stored, module="labelfield"):
    """``min(slope * |a - b|, cap)``. A steeper slope smooths more; a cap keeps edges sharp."""

    slope: float
    cap: float | None = None

    def __post_init__(self) -> None:
        _checks.number("slope", self.slope, 0)
        _check_cap(self.cap)


@dataclass(frozen=True)
class Quadratic(Stored, module="labelfield"):
    """``min(scale * (a - b)**2, cap)``. A larger scale smooths more; a cap keeps edges sharp."""

    scale: float
    cap: float | None = None

    def __post_init__(self) -> None:
        _checks.number("scale", self.scale, 0)
        _check_cap(self.cap)


Form = Potts | Binary | Linear | Quadratic


def _check_cap(cap: float | None) -> None:
    if cap is not None and cap != math.inf:
        _checks.number("cap", cap, 0)
