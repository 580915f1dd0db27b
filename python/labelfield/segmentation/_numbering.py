"""Renumbering labels, where 0 stays 0."""

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Labels
from ._cells import Level


def compact(labels: Labels) -> Labels:
    """Renumber from 1 without gaps."""
    is_present = np.bincount(labels.ravel()) > 0
    is_present[0] = False
    return _core.renumber(labels, np.cumsum(is_present, dtype=np.int32))


def by_lightness(labels: Labels, level: Level) -> Labels:
    """Renumber from 1 without gaps, darkest first."""
    sizes, colours = _core.means(
        _arrays.rows(level.colours).astype(np.float32), labels.ravel(), int(labels.max())
    )
    order = np.argsort(np.where(sizes > 0, colours.sum(axis=1), np.inf), kind="stable")
    return relabel(labels, np.argsort(order) + 1)


def relabel(labels: Labels, numbers: Array) -> Labels:
    """Label k becomes ``numbers[k - 1]``."""
    return _core.renumber(labels, np.concatenate([[0], numbers]).astype(np.int32))
