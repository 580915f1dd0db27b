"""A Markov random field on any graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks
from .._input._checks import Array
from .._results import Stored
from ._base import COST_TYPES, Energy
from ._pairwise import Form, checked_form

_BYTES_PER_NODE = 40
_BYTES_PER_CONTACT = 40


@dataclass(frozen=True, eq=False, init=False, repr=False)
class GraphModel(Energy, Stored, module="labelfield"):
    """An energy over a graph's labels: each node's unary cost, plus each edge's weighted pairwise cost.

    `minimize`, `sample` and `marginals` take it, as they do a `Model`.

    Parameters
    ----------
    unary : array_like
        (N, L) costs. Lower is better, and ``+inf`` forbids a label. A C-contiguous ``float32``, ``float64``
        or ``int32`` array is used in place, not copied.
    edges : array_like or sparse matrix
        (E, 2) node numbers from 0, in any order. Repeated edges add up. Or an (N, N) `scipy.sparse` matrix of
        weights, in which an entry and its mirror image are one edge, of the larger weight, unless `pairwise`
        is an asymmetric table.
    pairwise : Potts, Binary, Linear, Quadratic or array_like
        One of the forms, an (L, L) table, or (E, L, L) with a table for each edge. A table's row is the label
        of the edge's first node.
    weights : array_like, optional
        (E,) factors, finite and not negative. By default 1.

    See Also
    --------
    region_graph : The edges between an image's regions.

    Examples
    --------
    >>> import labelfield as lf
    >>> triangle = lf.GraphModel([[0, 9], [2, 1], [0, 9]], [[0, 1], [1, 2], [2, 0]], lf.Potts(1))
    >>> lf.minimize(triangle).labels
    array([0, 0, 0], dtype=int32)
    """

    unary: Array
    edges: Array
    pairwise: Form | NDArray[np.float64]
    weights: NDArray[np.float64] | None
    _edges: _core.Edges

    def __init__(
        self, unary: ArrayLike, edges: Any, pairwise: Form | ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        costs = _checks.real_array("unary", unary)
        if costs.ndim != 2:
            raise ValueError(f"unary has shape {costs.shape}; expected (nodes, labels)")
        if costs.shape[1] > _core.MAX_LABELS:
            raise ValueError(f"unary has {costs.shape[1]} labels; the limit is {_core.MAX_LABELS}")
        for name, value in ("unary", unary), ("edges", edges), ("weights", weights):
            if (hidden := _checks.hidden(value)) is not None and hidden.any():
                raise ValueError(f"{name} has masked values; leave those nodes or edges out")
        _checks.room(
            "unary", costs.shape[:1], _BYTES_PER_NODE + 4 * costs.shape[1] * (not costs.flags.c_contiguous)
        )
        form = checked_form(pairwise, {2: "(L, L)", 3: "(E, L, L)"})
        if hasattr(edges, "tocsr"):
            if weights is not None or np.ndim(form) == 3:  # type: ignore[arg-type]
                raise TypeError("edges is a matrix; weights and a table for each edge need an (E, 2) list")
            edges, weights = _of_matrix(
                edges, len(costs), isinstance(form, Form) or np.array_equal(form, form.T)
            )
        vars(self).update(
            unary=_checks.native(costs, COST_TYPES),
            edges=_ends(edges),
            pairwise=form,
            weights=None if weights is None else _weights(weights),
        )
        self._lay_out()

    def _lay_out(self) -> None:
        vars(self)["_edges"] = _core.Edges(self.unary, self.edges, self.pairwise, self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_edges"}

    def __setstate__(self, state: object) -> None:
        super().__setstate__(state)
        self._lay_out()

    def __repr__(self) -> str:
        pairwise = self.pairwise if isinstance(self.pairwise, Form) else "table"
        sizes = f"nodes={len(self.unary)}, edges={len(self.edges)}, labels={self.label_count}"
        return f"GraphModel({sizes}, pairwise={pairwise})"


def region_graph(labels: ArrayLike) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The regions that touch, and how long their borders are: a region adjacency graph.

    Parameters
    ----------
    labels : array_like
        (H, W) or (D, H, W) region numbers from 1, as from `superpixels`. Pixels with 0 are in no region.

    Returns
    -------
    edges : ndarray of int32
        (E, 2) nodes, each a region's number less 1, in order and with the lower first.
    lengths : ndarray of int64
        (E,) pairs of pixels that lie side by side across each border. Corners do not count.

    See Also
    --------
    GraphModel : An energy on these edges.

    Examples
    --------
    >>> edges, lengths = region_graph([[1, 1, 2], [3, 3, 2]])
    >>> edges.tolist(), lengths.tolist()
    ([[0, 1], [0, 2], [1, 2]], [1, 2, 1])
    """
    _checks.room("labels", np.shape(labels), 6)
    regions, keys, contacts = _checks.label_map("labels", labels), [], 0
    for axis in range(regions.ndim):
        lines = regions.swapaxes(0, axis)
        differ = lines[1:] != lines[:-1]
        contacts += int(np.count_nonzero(differ))
        _core.require_memory(_BYTES_PER_CONTACT * contacts)
        near, far = lines[1:][differ], lines[:-1][differ]
        lower, higher = np.minimum(near, far).astype(np.int64), np.maximum(near, far)
        keys.append((lower << 32 | higher)[lower > 0])
    pairs, lengths = np.unique(np.concatenate(keys), return_counts=True)
    return np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF]).astype(np.int32) - 1, lengths


def _ends(edges: ArrayLike) -> Array:
    given = _checks.real_array("edges", edges)
    given = given.reshape(0, 2) if given.shape == (0,) else given
    if given.shape[1:] != (2,):
        raise ValueError(f"edges has shape {given.shape}; expected (E, 2), or a sparse matrix")
    if given.dtype in (np.int32, np.int64):
        return _checks.native(given, (np.int32, np.int64))
    with np.errstate(invalid="ignore"):
        whole = given.astype(np.int64, order="C")
    for edge in np.flatnonzero((whole != given).any(axis=1))[:1]:
        raise ValueError(f"edges has {tuple(given[edge].tolist())} at edge {edge}; expected node numbers")
    return whole


def _weights(weights: ArrayLike) -> NDArray[np.float64]:
    given = _checks.real_array("weights", weights)
    if given.ndim != 1:
        raise ValueError(f"weights has shape {given.shape}; expected one for each edge")
    return _checks.native(given, (np.float64,))


def _of_matrix(matrix: Any, nodes: int, is_symmetric: bool) -> tuple[Array, Array]:
    if matrix.shape != (nodes, nodes):
        raise ValueError(
            f"edges has shape {matrix.shape}; expected {(nodes, nodes)}, as unary has {nodes} nodes"
        )
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.tocoo()
    weights = _checks.real_array("edges", entries.data)
    for bad in np.flatnonzero(~((weights > 0) & (weights < np.inf)) | (entries.row == entries.col))[:1]:
        problem = f"edges has {weights[bad]} at ({entries.row[bad]}, {entries.col[bad]})"
        raise ValueError(f"{problem}; expected finite weights, 0 or more, and none on the diagonal")
    if is_symmetric:
        entries = rows.maximum(rows.T).tocoo()
    kept = entries.row < entries.col if is_symmetric else slice(None)
    return np.column_stack([entries.row[kept], entries.col[kept]]), entries.data[kept]
