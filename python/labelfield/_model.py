"""A Markov random field that the user defines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _checks, _core
from ._checks import Array, Mask
from ._pairwise import Form


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Model:
    """An energy over an image's labels: each pixel's unary cost, plus each edge's weighted pairwise cost.

    Parameters
    ----------
    unary
        (H, W, L) costs. Lower is better, and ``+inf`` forbids a label. A C-contiguous ``float32``,
        ``float64`` or ``int32`` array is used in place, not copied.
    pairwise
        `Potts`, `Binary`, `Linear`, `Quadratic`, or any (L, L) array, whose row is the label of the edge's
        upper or left pixel.
    weights
        A factor for each edge, finite and not negative: one array for each axis, shaped like ``np.diff``
        along it, so ``((H - 1, W), (H, W - 1))``.
    connectivity
        1, for 4 neighbours.
    mask
        True for the pixels to use. The others have no costs and no edges.

    Examples
    --------
    >>> import labelfield as lf
    >>> model = lf.Model([[[0, 5], [3, 1]]], lf.Potts(4))
    >>> model.energy([[0, 1]])
    5.0
    """

    unary: Array
    pairwise: Form | NDArray[np.float64]
    weights: tuple[Array, ...] | None
    connectivity: int
    mask: Mask | None
    # Set by pyramids only: (⌈H / 2⌉, L, ⌈W / 2⌉), the labels that each 2×2 block's costs are for.
    _candidates: NDArray[np.int16] | None

    def __init__(
        self,
        unary: ArrayLike,
        pairwise: Form | ArrayLike,
        weights: Sequence[ArrayLike] | None = None,
        connectivity: int = 1,
        mask: ArrayLike | None = None,
    ) -> None:
        costs = _checks.real_array("unary", unary)
        if costs.ndim != 3:
            raise ValueError(f"unary has shape {costs.shape}; expected (H, W, labels)")
        if connectivity != 1:
            raise ValueError(f"connectivity is {connectivity!r}; expected 1, for 4 neighbours")
        used = _checks.mask("mask", mask, costs.shape[:2])
        if (hidden := _checks.hidden(unary)) is not None:
            used = _checks.both(used, ~np.any(hidden, axis=2))
        _core.require_memory(0 if costs.flags.c_contiguous else 4 * costs.size)
        vars(self).update(
            unary=_checks.native(costs, (np.float32, np.int32, np.float64)),
            pairwise=pairwise if isinstance(pairwise, Form) else _table(pairwise),
            weights=None if weights is None else _weights(weights),
            connectivity=1,
            mask=used,
            _candidates=None,
        )
        _core.check_model(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a labelling."""
        return self.unary.shape[:-1]

    @property
    def label_count(self) -> int:
        return int(self.unary.shape[-1])

    @property
    def offsets(self) -> tuple[tuple[int, ...], ...]:
        """From a pixel to its neighbour in each direction, in the order of `weights`."""
        return (1, 0), (0, 1)

    def energy(self, labels: ArrayLike) -> float:
        """The energy of (H, W) labels, summed in ``float64`` from the costs as given."""
        given = _checks.real_array("labels", labels)
        if given.shape != self.shape:
            raise ValueError(f"labels has shape {given.shape}; expected {self.shape}")
        with np.errstate(invalid="ignore"):
            whole = given.astype(np.int32)
        if (changed := _checks.both(whole != given, self.mask)) is not None and changed.any():
            raise ValueError(
                f"labels has {given[changed][0]}; expected whole numbers below {self.label_count}"
            )
        return _core.energy(self, whole)

    def __repr__(self) -> str:
        pairwise = self.pairwise if isinstance(self.pairwise, Form) else "table"
        return f"Model(shape={self.shape}, labels={self.label_count}, pairwise={pairwise})"


def over_candidates(model: Model, candidates: NDArray[np.int16]) -> Model:
    """Make a new model's labels the given candidates instead of 0 to L - 1."""
    vars(model).update(_candidates=candidates)
    return model


def _table(pairwise: ArrayLike) -> NDArray[np.float64]:
    table = np.asarray(pairwise)
    if table.ndim != 2:
        was = f"has shape {table.shape}" if table.ndim else f"is {pairwise!r}"
        raise TypeError(f"pairwise {was}; expected Potts, Binary, Linear, Quadratic or an (L, L) array")
    return _checks.native(_checks.real_array("pairwise", table), (np.float64,))


def _weights(weights: Sequence[ArrayLike]) -> tuple[Array, ...]:
    given = _checks.two("weights", weights, "two arrays, of shapes (H - 1, W) and (H, W - 1)")
    arrays = tuple(_checks.native(_checks.real_array("weights", array), (np.float64,)) for array in given)
    if any(array.ndim != 2 for array in arrays):
        shapes = [np.shape(array) for array in given]
        raise ValueError(f"weights has shapes {shapes}; expected (H - 1, W) and (H, W - 1)")
    return arrays
