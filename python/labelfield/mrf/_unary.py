"""Unary costs that are computed when a solver asks for them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import _checks
from .._results import Stored


class Computed:
    """Costs that no array holds."""

    shape: tuple[int, ...]


@dataclass(frozen=True)
class OnDemand(Computed, Stored, module="labelfield"):
    """In place of a volume of unary costs, a function that computes them for some pixels.

    Parameters
    ----------
    function : callable
        Gets one array of n indices for each axis, and returns (n, L) costs. It is called many times, from any
        thread, and must give the same costs each time.
    shape : tuple of int
        The volume's: (H, W, L) or (D, H, W, L).

    Examples
    --------
    >>> import labelfield as lf
    >>> import numpy as np
    >>> unary = lf.OnDemand(lambda y, x: abs(x[:, None] - np.arange(3)), (2, 3, 3))
    >>> lf.minimize(lf.Model(unary, lf.Potts(0.1)), method="icm").labels
    array([[0, 1, 2],
           [0, 1, 2]], dtype=int32)
    """

    function: Callable[..., ArrayLike]
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(
                f"function is a {type(self.function).__name__}; expected a function of index arrays"
            )
        vars(self).update(shape=tuple(_checks.integer("shape", side, 1, 2**31) for side in self.shape))

    def _costs(self, pixels: NDArray[np.int64]) -> NDArray[np.float64]:
        costs = _checks.real_array(
            "function's result", self.function(*np.unravel_index(pixels, self.shape[:-1]))
        )
        if costs.shape != (expected := (len(pixels), self.shape[-1])):
            raise ValueError(f"function returned shape {costs.shape}; expected {expected}")
        return _checks.native(costs, (np.float64,))
