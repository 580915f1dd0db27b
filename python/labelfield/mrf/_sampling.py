"""A model as the probability distribution ``exp(-energy / temperature)``."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks
from .._input._checks import Mask
from .._results import Drawable, Stored
from .._runtime import progress_bar
from ._base import check_labels, check_model
from ._graph import GraphModel
from ._model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Drawable, Stored, module="labelfield"):
    """What `sample` drew."""

    labels: NDArray[np.int32]
    """0 to L - 1, and -1 where masked."""

    @property
    def valid(self) -> Mask:
        """False where masked."""
        return self.labels >= 0

    def __repr__(self) -> str:
        return f"Sample(shape={self.labels.shape})"


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Drawable, Stored, module="labelfield"):
    """What `marginals` estimated."""

    probabilities: NDArray[np.float32]
    """Each label's on the last axis. NaN where masked."""

    @property
    def valid(self) -> Mask:
        """False where masked."""
        return ~np.isnan(self.probabilities[..., 0])

    def __repr__(self) -> str:
        return f"Marginals(shape={self.probabilities.shape})"


def sample(
    model: Model | GraphModel,
    sweeps: int = 100,
    temperature: float = 1.0,
    init: ArrayLike | None = None,
    seed: int = 0,
    *,
    progress: bool = False,
) -> Sample:
    """Run the Gibbs sampler, and return its last labels.

    Parameters
    ----------
    sweeps
        How many times each pixel is drawn anew. Strong smoothing needs more to forget the start.
    temperature
        Higher is more random.
    init
        Labels to start from. By default each pixel starts with a draw from its unary costs alone.
    seed
        The same seed gives the same draws. To continue a chain from its labels, change it.

    Examples
    --------
    >>> import labelfield as lf
    >>> ising = lf.Model(np.zeros((64, 64, 2)), lf.Potts(2))
    >>> bool(lf.sample(ising, temperature=1.5, init=np.ones((64, 64))).labels.mean() > 0.95)
    True
    """
    chain = _chain(model, sweeps, temperature, init, seed)
    with progress_bar(progress, "sample", sweeps) as advance:
        return Sample(_core.sample(model, (*chain, advance if progress else None)))


def marginals(
    model: Model | GraphModel,
    sweeps: int = 1000,
    temperature: float = 1.0,
    seed: int = 0,
    *,
    init: ArrayLike | None = None,
    burn_in: int | None = None,
    progress: bool = False,
) -> Marginals:
    """Estimate each label's probability at each pixel, over `sweeps` of the Gibbs sampler.

    The first `burn_in` sweeps, by default a tenth as many, come before those and are not counted. The other
    arguments are those of `sample`.

    Examples
    --------
    >>> import labelfield as lf
    >>> lf.marginals(lf.Model([[[0, np.log(3)]]], lf.Potts(1))).probabilities.round(3)
    array([[[0.75, 0.25]]], dtype=float32)
    """
    chain = _chain(model, sweeps, temperature, init, seed)
    skipped = sweeps // 10 if burn_in is None else _checks.integer("burn_in", burn_in, 0, 2**30)
    with progress_bar(progress, "marginals", skipped + sweeps) as advance:
        return Marginals(_core.marginals(model, (*chain, advance if progress else None), skipped))


def _chain(
    model: Model | GraphModel, sweeps: int, temperature: float, init: ArrayLike | None, seed: int
) -> tuple[int, float, NDArray[np.int32] | None, int]:
    check_model(model)
    return (
        _checks.integer("sweeps", sweeps, 0, 2**31),
        _checks.number("temperature", temperature),
        None if init is None else check_labels("init", init, model),
        _checks.seed(seed),
    )
