"""A Markov random field that the user defines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks
from .._input._checks import Array, Mask
from .._results import Stored
from ._base import COST_TYPES, Energy
from ._pairwise import Form, checked_form
from ._unary import Computed

# No solver needs less.
_BYTES_PER_PIXEL = 8


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Model(Energy, Stored, module="labelfield"):
    """An energy over a grid's labels: each pixel's unary cost, plus each edge's weighted pairwise cost.

    Parameters
    ----------
    unary : array_like or OnDemand
        (H, W, L) or (D, H, W, L) costs, or an `OnDemand`. Lower is better, and ``+inf`` forbids a label. A
        C-contiguous ``float32``, ``float64`` or ``int32`` array is used in place, not copied.
    pairwise : Potts, Binary, Linear, Quadratic or array_like
        `Potts`, `Binary`, `Linear`, `Quadratic`, or any (L, L) array, whose row is the label of the edge's
        first pixel in C order.
    weights : sequence of array_like, optional
        A factor for each edge, finite and not negative: one array for each of `offsets`, shorter by one along
        each axis that the offset moves on. With connectivity 1 that is ``((H - 1, W), (H, W - 1))``.
        `contrast_weights` builds them from an image.
    connectivity : int, optional
        1 for 4 neighbours (6 in 3-D), 2 for 8 (18), 3 for 26.
    mask : array_like, optional
        True for the pixels to use. The others have no costs and no edges.
    vectors : array_like, optional
        (L, K) whole numbers that the labels stand for, such as displacements. In the pairwise form
        ``|a - b|`` is then the sum over the components, and ``(a - b)**2`` the squared length.

    See Also
    --------
    minimize, sample, marginals : Solve it or draw from it.
    GraphModel : The same on any graph.

    Examples
    --------
    >>> import labelfield as lf
    >>> model = lf.Model([[[0, 5], [3, 1]]], lf.Potts(4))
    >>> model.energy([[0, 1]])
    5.0
    """

    unary: Array | Computed
    pairwise: Form | NDArray[np.float64]
    weights: tuple[Array, ...] | None
    connectivity: int
    mask: Mask | None
    vectors: NDArray[np.int16] | None
    # Set by pyramids only: (⌈H / 2⌉, L, ⌈W / 2⌉), the labels that each 2×2 block's costs are for.
    _candidates: NDArray[np.int16] | None

    def __init__(
        self,
        unary: ArrayLike | Computed,
        pairwise: Form | ArrayLike,
        weights: Sequence[ArrayLike] | None = None,
        connectivity: int = 1,
        mask: ArrayLike | None = None,
        *,
        vectors: ArrayLike | None = None,
    ) -> None:
        costs = unary if isinstance(unary, Computed) else _checks.real_array("unary", unary)
        if len(costs.shape) not in (3, 4):
            raise ValueError(f"unary has shape {costs.shape}; expected (H, W, labels) or (D, H, W, labels)")
        if costs.shape[-1] > _core.MAX_LABELS:
            raise ValueError(f"unary has {costs.shape[-1]} labels; the limit is {_core.MAX_LABELS}")
        _checks.room("unary", costs.shape[:-1], _BYTES_PER_PIXEL)
        used = _checks.mask("mask", mask, costs.shape[:-1])
        if (hidden := _checks.hidden(unary)) is not None:
            used = _checks.both(used, ~np.any(hidden, axis=-1))
        vars(self).update(
            unary=costs if isinstance(costs, Computed) else _checks.native(costs, COST_TYPES),
            pairwise=checked_form(pairwise, {2: "(L, L)"}),
            weights=None if weights is None else _weights(weights),
            connectivity=_checks.integer("connectivity", connectivity, 1, len(costs.shape) - 1),
            mask=used,
            vectors=None if vectors is None else _vectors(vectors),
            _candidates=None,
        )
        _core.check_model(self)

    @property
    def offsets(self) -> tuple[tuple[int, ...], ...]:
        """From a pixel to its neighbour in each direction, as in `weights`: axes, then diagonals."""
        return tuple(map(tuple, _core.offsets(self.shape, self.connectivity)))

    def coarsen(self, level: int = 1) -> "Model":
        """Build the model whose pixels are blocks of this one's.

        This is the exact block renormalisation of Pérez and Heitz: a coarse labelling has the energy of that
        labelling repeated over its blocks.

        Parameters
        ----------
        level : int, optional
            Blocks are ``2**level`` pixels a side, and smaller at the far borders.

        Returns
        -------
        Model
            The model of the blocks.

        Raises
        ------
        ValueError
            If a block's pixels allow no label in common, or if the table is asymmetric and there are diagonal
            neighbours.

        References
        ----------
        .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs
           markoviens.
        """
        unary, weights, mask = _core.coarsen(self, _checks.integer("level", level, 0, 30))
        mask = None if mask is None else mask.reshape(unary.shape[:-1])
        return Model(unary, self.pairwise, weights, self.connectivity, mask, vectors=self.vectors)

    def __repr__(self) -> str:
        pairwise = self.pairwise if isinstance(self.pairwise, Form) else "table"
        return f"Model(shape={self.shape}, labels={self.label_count}, pairwise={pairwise})"


def over_candidates(model: Model, candidates: NDArray[np.int16]) -> Model:
    """Make a new model's labels the given candidates instead of 0 to L - 1."""
    vars(model).update(_candidates=candidates)
    return model


def _weights(weights: Sequence[ArrayLike]) -> tuple[Array, ...]:
    if not isinstance(weights, Sequence):
        raise TypeError(
            f"weights is a {type(weights).__name__}; expected a tuple with an array for each direction"
        )
    arrays = [_checks.real_array("weights", array) for array in weights]
    common = np.result_type(np.uint8, *arrays)
    return tuple(_checks.native(array.astype(common, copy=False), COST_TYPES) for array in arrays)


def _vectors(vectors: ArrayLike) -> NDArray[np.int16]:
    given = _checks.real_array("vectors", vectors)
    with np.errstate(invalid="ignore"):
        whole = given.astype(np.int16)
    if given.ndim != 2 or (whole != given).any():
        raise ValueError(
            f"vectors has shape {given.shape}; expected (labels, components) whole numbers of 16 bits"
        )
    return whole
