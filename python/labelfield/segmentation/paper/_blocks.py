"""The paper's first stage: the classes' prototypes, from blocks of the image."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..._input import _checks
from ..._input._checks import Array, Labels, Mask
from ...features import Descriptions, Features, bhattacharyya, describe
from ...features._regions import check_descriptions, check_features
from .._merging import merge

_BLOCKS = 100
_MOST_BLOCKS = 4096


def block_side(shape: tuple[int, ...]) -> int:
    return max(1, round(math.sqrt(math.prod(shape) / _BLOCKS)), -(-max(shape) // _BLOCKS))


def blocks(shape: tuple[int, ...], side: int | None = None) -> Labels:
    """Divide an image into blocks of nearly equal size.

    Parameters
    ----------
    shape : (int, int)
        The image's (H, W).
    side : int, optional
        About how many pixels a block has on a side. By default there are about 100 blocks.

    Returns
    -------
    ndarray of int32
        (H, W) block numbers from 1, in C order.

    Examples
    --------
    >>> blocks((2, 4), 2)
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]], dtype=int32)
    """
    size = [
        _checks.integer("shape", length, 1, 2**31 - 1) for length in _checks.two("shape", shape, "(H, W)")
    ]
    side = block_side(shape) if side is None else _checks.integer("side", side, 1, 2**31 - 1)
    counts = [max(1, round(length / side)) for length in size]
    if math.prod(counts) > _MOST_BLOCKS:
        raise ValueError(
            f"the block side is {side}, which makes {math.prod(counts)} blocks; the limit is {_MOST_BLOCKS}"
        )
    down, right = (np.arange(length) * count // length for length, count in zip(size, counts, strict=True))
    return np.add.outer(down * counts[1] + 1, right, dtype=np.int32)


def neighbour_distances(numbers: Labels, regions: Descriptions) -> Array:
    """(blocks, blocks): the distance between those that touch, also at a corner, and else NaN."""
    columns = int(numbers[0, -1])
    places = np.divmod(np.arange(len(regions)), columns)
    steps = np.maximum(*(np.abs(place[:, None] - place) for place in places))
    is_used = regions.sizes > 0
    return np.where((steps == 1) & is_used & is_used[:, None], bhattacharyya(regions, regions), np.nan)


def _check_blocks(numbers: ArrayLike, regions: Descriptions) -> Labels:
    checked = _checks.label_map("numbers", numbers)
    check_descriptions("regions", regions)
    if checked.ndim != 2 or not checked[0, -1] or not checked[-1, -1] == len(regions) <= _MOST_BLOCKS:
        raise ValueError(f"numbers has other blocks; expected the {len(regions)} of regions, from blocks()")
    return checked


def block_heterogeneity(numbers: ArrayLike, regions: Descriptions) -> Array:
    """For each of the `blocks`, the median less the least of its distances to its 8 neighbours.

    Parameters
    ----------
    numbers : array_like
        (H, W), as from `blocks`.
    regions : Descriptions
        The blocks, as from `labelfield.features.describe`.

    Returns
    -------
    ndarray
        A value for each block. One that has no neighbours gets 0.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.
    """
    distances = neighbour_distances(_check_blocks(numbers, regions), regions)
    return np.array([np.median(near) - near.min() for near in _known(distances)])


def homogeneous_blocks(heterogeneity: ArrayLike) -> Mask:
    """Which blocks to keep: those from the largest second difference on, in falling order of heterogeneity.

    Parameters
    ----------
    heterogeneity : array_like
        A value for each block, as from `block_heterogeneity`.

    Returns
    -------
    ndarray of bool
        True for each block to keep.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> homogeneous_blocks([0.1, 5, 0.3, 4.5, 0.2])
    array([ True, False,  True, False,  True])
    """
    values = _checks.native(_checks.real_array("heterogeneity", heterogeneity), (np.float64,))
    falling = np.sort(_checks.moderate("heterogeneity", values, "distances"), axis=None)[::-1]
    return np.asarray(values <= (falling[np.diff(falling, 2).argmax() + 1] if len(falling) > 2 else np.inf))


def block_pairs(numbers: ArrayLike, regions: Descriptions, kept: ArrayLike) -> Labels:
    """Pair up neighbouring `blocks` that look alike.

    Neighbours that are both `kept` pair up, closest first and each once, up to a distance halfway between the
    least and the greatest of the kept blocks' median distances to their neighbours.

    Parameters
    ----------
    numbers : array_like
        (H, W), as from `blocks`.
    regions : Descriptions
        The blocks, as from `labelfield.features.describe`.
    kept : array_like
        True for each block that may pair up, as from `homogeneous_blocks`.

    Returns
    -------
    ndarray of int32
        For each block, the number of its pair, or 0.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.
    """
    distances = neighbour_distances(_check_blocks(numbers, regions), regions)
    is_kept = np.asarray(_checks.mask("kept", kept, (len(regions),))) & (regions.sizes > 0)
    medians = [np.median(near) for near in _known(distances[is_kept])] or [0]
    firsts, seconds = np.nonzero(
        np.triu(distances <= (min(medians) + max(medians)) / 2) & is_kept & is_kept[:, None]
    )
    pairs = np.zeros(len(regions), np.int32)
    for index in np.argsort(distances[firsts, seconds], kind="stable"):
        if not pairs[both := [firsts[index], seconds[index]]].any():
            pairs[both] = pairs.max() + 1
    return pairs


def block_prototypes(
    features: Features, classes: int, *, side: int | None = None
) -> tuple[Descriptions, Labels]:
    """Describe an image's classes, by merging pairs of homogeneous blocks.

    Parameters
    ----------
    features : Features
        Those of the image.
    classes : int
        The most classes to find.
    side : int, optional
        That of the `blocks`.

    Returns
    -------
    prototypes : Descriptions
        One for each class.
    labels : ndarray of int32
        (H, W): the class of each block that was used, and 0 elsewhere.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.
    """
    classes = _checks.integer("classes", classes, 1, _MOST_BLOCKS)
    check_features(features)
    numbers = blocks(features.shape, side)
    regions = describe(features, numbers)
    heterogeneity = block_heterogeneity(numbers, regions)
    groups = block_pairs(numbers, regions, homogeneous_blocks(heterogeneity))
    singles = [
        block
        for block in np.argsort(heterogeneity, kind="stable")
        if regions.sizes[block] and not groups[block]
    ]
    for block in singles[: max(0, classes - groups.max())]:
        groups[block] = groups.max() + 1
    if not groups.any():
        raise ValueError("features is masked everywhere; expected pixels to describe")
    groups = merge(groups[None], regions.pooled(groups), classes)[groups]
    return regions.pooled(groups), groups[numbers - 1]


def _known(distances: Array) -> Iterator[Array]:
    for row in distances:
        yield near if len(near := row[~np.isnan(row)]) else np.zeros(1)
