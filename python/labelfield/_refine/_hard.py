"""Turning hard labels into probabilities, of few classes however many labels there are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays
from .._input import _checks
from .._input._checks import Array, Floats, Labels, Mask
from ._energy import check_room

# The probability of the other label, on a straight border.
_DOUBT = 0.25
# Up to this many labels each have a class of their own.
_FEW = 12
# The side of the cells in which labels claim their classes.
_CELL = 4


def read(labels: ArrayLike, mask: ArrayLike | None, nodata: int | None) -> tuple[Array, Mask | None]:
    """The labels as they were given, and the pixels that have one."""
    given = _checks.real_array("labels", labels)
    _checks.grid("labels", given.shape)
    check_room("labels", given.shape, 2)
    used = _checks.mask("mask", mask, given.shape)
    if (hidden := _checks.hidden(labels)) is not None:
        used = _checks.both(used, ~hidden)
    if nodata is not None:
        used = _checks.both(used, given != _check_nodata(nodata, given.dtype))
    if given.dtype.kind == "f":
        used = _checks.both(used, ~np.isnan(given))
        if (wrong := given[((given != np.rint(given)) | np.isinf(given)) & used]).size:
            raise ValueError(
                f"labels has {wrong[0]:.3g}; expected whole numbers. For probabilities, call refine"
            )
    return given, used


def _check_nodata(nodata: int, dtype: np.dtype[np.generic]) -> int:
    if dtype.kind == "b":
        raise ValueError(f"nodata is {nodata}, which boolean labels cannot hold; the result's valid marks it")
    if dtype.kind == "f":
        exact = 2 ** (np.finfo(dtype.name).nmant + 1)
        return _checks.integer("nodata", nodata, -exact, exact)
    return _checks.integer("nodata", nodata, np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)


def numbered(labels: Array, used: Mask | None) -> tuple[Array, Labels]:
    """The distinct labels in order, and each pixel's index in them, which is -1 where it is masked."""
    flat = labels.ravel() if used is None else labels[used]
    # Runs are far fewer than pixels.
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]][: flat.size])
    values, of_runs = np.unique(flat[starts], return_inverse=True)
    indices: Labels = of_runs.astype(np.int32).repeat(np.diff(starts, append=flat.size))
    if used is None:
        return values, indices.reshape(labels.shape)
    placed = np.full(labels.shape, -1, np.int32)
    placed[used] = indices
    return values, placed


@dataclass(frozen=True)
class Classes:
    """Labels that are too far apart to compete for a pixel share a class."""

    of_label: Labels
    owners: Labels | None
    """For each cell and class, the label that the class means there, or -1. None if none is shared."""

    @property
    def count(self) -> int:
        return max(int(self.of_label.max()) + 1, 2)

    def of(self, labels: Labels) -> Labels:
        return labels if self.owners is None else np.append(self.of_label, np.int32(-1))[labels]

    def labels_of(self, classes: Labels, before: Labels) -> Labels:
        """Each pixel's label, given its class. One whose class means nothing there stays as `before`."""
        if self.owners is None:
            return classes
        changed, labels = np.nonzero(classes != self.of(before)), before.copy()
        owners = self.owners[(*(index // _CELL for index in changed), classes[changed])]
        labels[changed] = np.where(owners < 0, before[changed], owners)
        return labels


def share_classes(labels: Labels, count: int, reaches: Sequence[float]) -> Classes:
    """Colour the labels greedily, so that any two that both reach a cell have different classes."""
    if count <= _FEW:
        return Classes(np.arange(count, dtype=np.int32), None)
    cells = tuple(-(-side // _CELL) for side in labels.shape)
    steps = [math.ceil(reach / _CELL) for reach in reaches]
    of_label, owners = np.empty(count, np.int32), np.full((*cells, _FEW), -1, np.int32)
    for label, own in enumerate(_cells_of_each(labels, cells)):
        box, reached = _dilated(own, steps, cells)
        is_taken = owners[box][reached].max(axis=0) >= 0
        of_label[label] = free = len(is_taken) if is_taken.all() else is_taken.argmin()
        if free == len(is_taken):
            check_room("labels", labels.shape, len(is_taken) + 1)
            owners = np.concatenate([owners, np.full_like(owners, -1)], axis=-1)
        owners[box][reached, free] = label
    return Classes(of_label, owners)


def _cells_of_each(labels: Labels, cells: tuple[int, ...]) -> list[Array]:
    """For each label, the (rank, n) indices of the cells that it is in."""
    is_new = np.ones(labels.shape, bool)
    is_new[..., 1:] = labels[..., 1:] != labels[..., :-1]
    is_new[..., ::_CELL] = True
    places = np.nonzero(is_new & (labels >= 0))
    shape = (int(labels.max()) + 1, *cells)
    keys = np.unique(np.ravel_multi_index((labels[places], *(place // _CELL for place in places)), shape))
    owners, *indices = np.unravel_index(keys, shape)
    return np.split(np.array(indices), np.flatnonzero(np.diff(owners)) + 1, axis=1)


def _dilated(indices: Array, steps: list[int], cells: tuple[int, ...]) -> tuple[tuple[slice, ...], Mask]:
    """The cells within so many steps of these along each axis: a box, and a mask of it."""
    first, last = (
        np.maximum(indices.min(axis=1) - steps, 0),
        np.minimum(indices.max(axis=1) + steps + 1, cells),
    )
    reached = np.zeros(last - first, bool)
    reached[tuple(indices - first[:, None])] = True
    for axis, count in enumerate(steps):
        lines = reached.swapaxes(0, axis)
        for _ in range(count):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return tuple(map(slice, first, last)), reached


def softened(classes: Labels, count: int, sigmas: Sequence[float]) -> Floats:
    """One-hot probabilities, with doubt wherever a Gaussian of these deviations mixes labels.

    A plain blur would give small and thin structures to their surroundings. So another label's share is
    multiplied by that of the pixel's own, which is low there.
    """
    check_room("labels", classes.shape, count)
    # The last row is for masked pixels.
    certain = np.take(np.eye(count + 1, count, dtype=np.float32), classes, axis=0)
    if not any(sigmas):
        return certain
    *across, down, right = map(_gaussian, sigmas)
    blurred = _arrays.convolve(certain, down, right)
    for taps in across:
        blurred = _arrays.convolve(blurred.reshape(len(blurred), -1, count), taps, [1]).reshape(certain.shape)
    own = np.einsum("...k,...k->...", blurred, certain)[..., None]
    blurred *= np.float32(4 * _DOUBT) * own
    # The pixel's own label gets what the others leave.
    certain *= 1 - np.float32(4 * _DOUBT) * own
    certain += blurred
    return certain


def _gaussian(sigma: float) -> list[float]:
    radius = int(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return list((taps / taps.sum()).tolist())
