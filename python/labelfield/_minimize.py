"""Finding a model's labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _checks, _core
from ._checks import Mask
from ._model import Model
from ._runtime import progress_bar

Reason = Literal["iterations", "target_energy", "converged", "callback"]

# Each method's default limit on iterations, and how many without progress end it.
_METHODS = {"auto": (100, 3), "bp": (10, None)}


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `minimize` found."""

    labels: NDArray[np.int32]
    """0 to L - 1, and -1 where masked."""
    energy: float
    """The energy of `labels`."""
    bound: float | None
    """A proven lower bound on the energy, if the method has one."""
    history: tuple[float, ...]
    """The energy after each iteration."""
    reason: Reason
    """Why the solver stopped."""

    @property
    def valid(self) -> Mask:
        """False where masked."""
        return self.labels >= 0

    def __repr__(self) -> str:
        stop = f"iterations={len(self.history)}, reason={self.reason!r}"
        return f"Solution(shape={self.labels.shape}, energy={self.energy:.10g}, {stop})"


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """What the callback of `minimize` gets after each iteration."""

    iteration: int
    """How many iterations have run."""
    labels: NDArray[np.int32]
    """A copy of the labels after this one."""
    energy: float

    def __repr__(self) -> str:
        return f"Step(iteration={self.iteration}, energy={self.energy:.10g})"


def minimize(
    model: Model,
    *,
    method: Literal["auto", "bp"] = "auto",
    iterations: int | None = None,
    target_energy: float | None = None,
    callback: Callable[[Step], object] | None = None,
    progress: bool = False,
) -> Solution:
    """Find labels of low energy. On a single row or column they have the lowest.

    Parameters
    ----------
    method
        ``"bp"`` is min-sum belief propagation by row and column sweeps, and returns its last iteration.
        ``"auto"`` runs it until it stops making progress, and returns the best iteration.
    iterations
        The most iterations to run: by default 10 for ``"bp"`` and 100 for ``"auto"``.
    target_energy
        Stop once the energy is this or lower.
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
    if not isinstance(model, Model):
        raise TypeError(f"model is a {type(model).__name__}; expected a labelfield.Model")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback is {callback!r}; expected a function")
    _checks.choice("method", method, _METHODS)
    limit, patience = _METHODS[method]
    if iterations is not None:
        limit = _checks.integer("iterations", iterations, 1, 2**31)
    if target_energy is not None:
        target_energy = _checks.number("target_energy", target_energy)

    with progress_bar(progress, "minimize", None if patience else limit) as advance:

        def observe(iteration: int, labels: NDArray[np.int32], energy: float) -> bool:
            advance()
            answer = callback(Step(iteration, labels, energy)) if callback else None
            return isinstance(answer, bool | np.bool_) and bool(answer)

        observer = observe if callback or progress else None
        labels, energy, bound, history, reason = _core.minimize_bp(
            model, limit, target_energy, patience, observer
        )
    return Solution(labels, energy, bound, tuple(history), reason)
