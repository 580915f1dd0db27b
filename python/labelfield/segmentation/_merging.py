"""Hierarchical merging."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._input import _checks
from .._input._checks import Labels
from .._results import Stored
from ..features import Descriptions
from ..features._regions import as_table


@dataclass(frozen=True, kw_only=True)
class Linkage(Stored, module="labelfield.segmentation"):
    """Merging two regions costs ``distance * size**a * edge**b / (contact + apart)**c``.

    The distance is Bhattacharyya's. By default that is all, and any two regions may merge.

    Parameters
    ----------
    size : float, optional
        The exponent a. The size is ``n1 * n2 / (n1 + n2)``, as a share of all regions.
    edge : float, optional
        The exponent b. The edge is the mean of `edges` along the border between the two.
    contact : float, optional
        The exponent c. The contact is that border's length, over the root of the size in pixels.
    apart : float, optional
        What is added to the contact. 0 lets only neighbours merge.
    """

    size: float = 0
    edge: float = 0
    contact: float = 0
    apart: float = 1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            _checks.number(name, value, 0)


def merge(
    labels: ArrayLike,
    regions: Descriptions,
    count: int = 1,
    *,
    limit: float | None = None,
    linkage: Linkage = Linkage(),
    edges: ArrayLike | None = None,
) -> Labels:
    """Merge the cheapest two regions, until `count` are left or that would cost more than `limit`.

    Parameters
    ----------
    labels : array_like
        (H, W) region numbers from 1.
    regions : Descriptions
        Those regions, as from `labelfield.features.describe`.
    count : int, optional
        The fewest regions to leave.
    limit : float, optional
        The most that one merge may cost.
    linkage : Linkage, optional
        What a merge costs.
    edges : array_like, optional
        (H, W) strengths of the image's edges, for a `linkage` that uses them.

    Returns
    -------
    ndarray of int32
        The new label of each old one, from 0 on, so ``merge(labels, ...)[labels]`` is the new map. An empty
        region becomes 0.

    Examples
    --------
    >>> from labelfield.features import Features, describe
    >>> merge([[1, 2, 3]], describe(Features(details=[[[1], [9], [8]]]), [[1, 2, 3]]), 2)
    array([0, 1, 2, 2], dtype=int32)
    """
    table, columns = as_table(regions, getattr(regions, "covariance", None))
    numbers = _checks.label_map("labels", labels)
    if numbers.ndim != 2:
        raise ValueError(f"labels has shape {numbers.shape}; expected (H, W)")
    if not isinstance(linkage, Linkage):
        raise TypeError(f"linkage is {linkage!r}; expected a Linkage")
    strengths = (
        None if edges is None else _checks.last_axis("edges", np.atleast_3d(edges), "strengths")[..., 0]
    )
    return _core.merge(
        (numbers, strengths),
        (regions.sizes, table, columns),
        linkage,
        _checks.integer("count", count, 1, 2**31 - 1),
        math.inf if limit is None else _checks.number("limit", limit, 0),
    )
