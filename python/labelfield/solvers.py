"""The methods of `minimize`, with their options. Each one's `name` stands for it with the defaults."""

from dataclasses import dataclass
from typing import ClassVar

from ._input import _checks
from ._results import Stored

__all__ = ["BP", "ICM", "TRWS", "Anneal", "Auto", "Cut", "Method", "Multiscale"]


@dataclass(frozen=True)
class Auto(Stored):
    """An exact method where there is one; otherwise `TRWS`, with expansion moves among its plausible labels.

    It stops when the energy is within 0.1% of the bound, or no longer falls.
    """

    name: ClassVar[str] = "auto"


@dataclass(frozen=True)
class BP(Stored):
    """Min-sum belief propagation along each direction's lines. Returns its last iteration, of 10."""

    name: ClassVar[str] = "bp"


@dataclass(frozen=True, kw_only=True)
class TRWS(Stored):
    """Sequential tree-reweighted message passing (doi:10.1109/TPAMI.2006.200), which proves a lower bound."""

    name: ClassVar[str] = "trws"
    tolerance: float = 1e-4
    """Stop once the energy is this close to the bound, as a share of its excess over the lowest costs."""

    def __post_init__(self) -> None:
        _checks.number("tolerance", self.tolerance, 0)


@dataclass(frozen=True, kw_only=True)
class ICM(Stored):
    """Iterated conditional modes: each pixel takes its best label given its neighbours'."""

    name: ClassVar[str] = "icm"
    changes: int = 0
    """Stop once a sweep changes at most this many labels."""

    def __post_init__(self) -> None:
        _checks.integer("changes", self.changes, 0, 2**31)


@dataclass(frozen=True, kw_only=True)
class Multiscale(Stored):
    """`ICM` on the renormalised models, coarsest first: RME of Pérez and Heitz."""

    name: ClassVar[str] = "multiscale"
    levels: int = 4
    """How many levels, the model itself included. More smooth over longer distances."""
    changes: int = 0
    """As for `ICM` on the finest level, and a quarter as many on each coarser one."""

    def __post_init__(self) -> None:
        _checks.integer("levels", self.levels, 1, 31)
        _checks.integer("changes", self.changes, 0, 2**31)


@dataclass(frozen=True, kw_only=True)
class Anneal(Stored):
    """The Gibbs sampler at ``temperature * cooling**sweep``, until 1000 times colder, and then `ICM`."""

    name: ClassVar[str] = "anneal"
    temperature: float | None = None
    """The paper's T0. By default, what it costs a pixel to differ from all its neighbours."""
    cooling: float | None = None
    """The paper's A. By default 0.97, or whatever fits the schedule into `iterations`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                _checks.number(name, value, 0)


@dataclass(frozen=True)
class Cut(Stored):
    """Graph cuts: the exact minimum for two labels, and expansion moves for more."""

    name: ClassVar[str] = "cut"


Method = Auto | BP | TRWS | ICM | Multiscale | Anneal | Cut
