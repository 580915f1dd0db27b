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

    References
    ----------
    .. [1] V. Kolmogorov (2006). Convergent tree-reweighted message passing for energy minimization. IEEE
       TPAMI 28(10). doi:10.1109/TPAMI.2006.200
    .. [2] Y. Boykov, O. Veksler and R. Zabih (2001). Fast approximate energy minimization via graph cuts.
       IEEE TPAMI 23(11).
    """

    name: ClassVar[str] = "auto"


@dataclass(frozen=True)
class BP(Stored):
    """Min-sum belief propagation along each direction's lines. Returns its last iteration, of 10.

    References
    ----------
    .. [1] D. A. Dvornikov and E. V. Goshin. Параллельная реализация алгоритма итеративного распространения
       доверия в задаче сопоставления изображений. Samara University.
    """

    name: ClassVar[str] = "bp"


@dataclass(frozen=True, kw_only=True)
class TRWS(Stored):
    """Sequential tree-reweighted message passing, which proves a lower bound.

    Parameters
    ----------
    tolerance : float, optional
        Stop once the energy is this close to the bound, as a share of its excess over the lowest costs.

    References
    ----------
    .. [1] V. Kolmogorov (2006). Convergent tree-reweighted message passing for energy minimization. IEEE
       TPAMI 28(10). doi:10.1109/TPAMI.2006.200
    """

    name: ClassVar[str] = "trws"
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        _checks.number("tolerance", self.tolerance, 0)


@dataclass(frozen=True, kw_only=True)
class ICM(Stored):
    """Iterated conditional modes: each pixel takes its best label given its neighbours'.

    Parameters
    ----------
    changes : int, optional
        Stop once a sweep changes at most this many labels.

    References
    ----------
    .. [1] J. Besag (1986). On the statistical analysis of dirty pictures. Journal of the Royal Statistical
       Society B 48(3).
    """

    name: ClassVar[str] = "icm"
    changes: int = 0

    def __post_init__(self) -> None:
        _checks.integer("changes", self.changes, 0, 2**31)


@dataclass(frozen=True, kw_only=True)
class Multiscale(Stored):
    """`ICM` on the renormalised models, coarsest first: RME of Pérez and Heitz.

    Parameters
    ----------
    levels : int, optional
        How many levels, the model itself included. More smooth over longer distances.
    changes : int, optional
        As for `ICM` on the finest level, and a quarter as many on each coarser one.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.
    """

    name: ClassVar[str] = "multiscale"
    levels: int = 4
    changes: int = 0

    def __post_init__(self) -> None:
        _checks.integer("levels", self.levels, 1, 31)
        _checks.integer("changes", self.changes, 0, 2**31)


@dataclass(frozen=True, kw_only=True)
class Anneal(Stored):
    """The Gibbs sampler at ``temperature * cooling**sweep``, until 1000 times colder, and then `ICM`.

    Parameters
    ----------
    temperature : float, optional
        The first temperature, T0 in Pérez and Heitz. By default, what it costs a pixel to differ from all its
        neighbours.
    cooling : float, optional
        The factor from sweep to sweep, their A. By default 0.97, or whatever fits the schedule into
        `iterations`.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.
    .. [2] S. Geman and D. Geman (1984). Stochastic relaxation, Gibbs distributions, and the Bayesian
       restoration of images. IEEE TPAMI 6(6).
    """

    name: ClassVar[str] = "anneal"
    temperature: float | None = None
    cooling: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                _checks.number(name, value, 0)


@dataclass(frozen=True)
class Cut(Stored):
    """Graph cuts: the exact minimum for two labels, and expansion moves for more.

    References
    ----------
    .. [1] Y. Boykov, O. Veksler and R. Zabih (2001). Fast approximate energy minimization via graph cuts.
       IEEE TPAMI 23(11).
    .. [2] Y. Boykov and V. Kolmogorov (2004). An experimental comparison of min-cut/max-flow algorithms for
       energy minimization in vision. IEEE TPAMI 26(9).
    .. [3] D. S. Hochbaum (2008). The pseudoflow algorithm: a new algorithm for the maximum-flow problem.
       Operations Research 56(4).
    """

    name: ClassVar[str] = "cut"


Method = Auto | BP | TRWS | ICM | Multiscale | Anneal | Cut
