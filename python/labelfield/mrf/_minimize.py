"""Finding a model's labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks
from .._input._checks import Mask
from .._results import Drawable, Stored
from .._runtime import progress_bar
from ..solvers import Method
from ._base import check_labels, check_model
from ._graph import GraphModel
from ._model import Model

Name = Literal["auto", "bp", "trws", "icm", "multiscale", "anneal", "cut"]
Reason = Literal["optimal", "gap", "converged", "iterations", "target_energy", "callback"]

_BY_NAME: dict[str, Method] = {method.name: method() for method in get_args(Method)}


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Drawable, Stored, module="labelfield"):
    """What `minimize` found."""

    labels: NDArray[np.int32]
    """0 to L - 1, and -1 where masked."""
    energy: float
    """The energy of `labels`."""
    bound: float | None
    """A proven lower bound on the energy, if the method has one."""
    history: tuple[float, ...]
    """The energy after each iteration."""
    bound_history: tuple[float, ...]
    """The bound after each iteration, if there is one."""
    equivalent_sweeps: float | None
    """The work of ``"icm"``, ``"multiscale"`` or ``"anneal"``, in sweeps over the full grid."""
    reason: Reason
    """Why the solver stopped."""

    @property
    def valid(self) -> Mask:
        """False where masked."""
        return self.labels >= 0

    def __repr__(self) -> str:
        stop = f"iterations={len(self.history)}, reason={self.reason!r}"
        bound = "" if self.bound is None else f", bound={self.bound:.10g}"
        return f"Solution(shape={self.labels.shape}, energy={self.energy:.10g}{bound}, {stop})"


@dataclass(frozen=True, eq=False, repr=False)
class Step(Stored, module="labelfield"):
    """What the callback of `minimize` gets after each iteration."""

    iteration: int
    """How many iterations have run."""
    labels: NDArray[np.int32]
    """A copy of the labels after this one."""
    energy: float
    bound: float | None

    def __repr__(self) -> str:
        return f"Step(iteration={self.iteration}, energy={self.energy:.10g})"


def minimize(
    model: Model | GraphModel,
    *,
    method: Name | Method = "auto",
    iterations: int | None = None,
    target_energy: float | None = None,
    init: ArrayLike | None = None,
    seed: int = 0,
    callback: Callable[[Step], object] | None = None,
    progress: bool = False,
) -> Solution:
    """Find labels of low energy. By default it picks its method, and when to stop.

    Parameters
    ----------
    method
        One of `labelfield.solvers`, or its name: ``"auto"``, ``"bp"``, ``"trws"``, ``"icm"``,
        ``"multiscale"``, ``"anneal"`` or ``"cut"``.
    iterations
        The most iterations to run.
    target_energy
        Stop once the energy is this or lower.
    init
        Labels to start from. Message passing cannot, but no method returns worse ones.
    seed
        For ``"anneal"``, the only method that is random.
    callback
        Called with a `Step` after each iteration. Return True to stop.
    progress
        Show a progress bar.

    Examples
    --------
    >>> import labelfield as lf
    >>> noisy = np.array([[0, 0, 1, 0, 0, 1, 1, 0, 1, 1]])
    >>> lf.minimize(lf.Model(noisy[..., None] != [0, 1], lf.Potts(1.5))).labels
    array([[0, 0, 0, 0, 0, 1, 1, 1, 1, 1]], dtype=int32)
    """
    check_model(model)
    if not isinstance(method, Method):
        _checks.choice("method", method, _BY_NAME)
        method = _BY_NAME[method]
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback is {callback!r}; expected a function")
    limits = (
        None if iterations is None else _checks.integer("iterations", iterations, 1, 2**31),
        None if target_energy is None else _checks.number("target_energy", target_energy),
    )
    start = None if init is None else check_labels("init", init, model)

    with progress_bar(progress, method.name, iterations) as advance:

        def observe(iteration: int, labels: NDArray[np.int32], energy: float, bound: float | None) -> bool:
            advance()
            answer = callback(Step(iteration, labels, energy, bound)) if callback else None
            return isinstance(answer, bool | np.bool_) and bool(answer)

        observer = observe if callback or progress else None
        return Solution(**_core.minimize(model, method, limits, start, _checks.seed(seed), observer))
