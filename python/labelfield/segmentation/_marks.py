"""Scribbles on the levels of a picture, and what they demand of its labels."""

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels
from ..marching import fast_marching
from ._cells import Level
from ._numbering import relabel

# A class with fewer marked cells than this first grows, by up to this many.
_DOT = 12
_REACH = 14
# The background has this share of the outline, and shows through holes of this share of the picture.
_OUTLINE = 0.6
_HOLE = 4e-4
_SAMPLES = 20_000


class Marks:
    """Scribbles as a list, with their classes counted from 1."""

    def __init__(self, scribbles: Labels, pixels: Level) -> None:
        places = np.flatnonzero(scribbles > 0 if pixels.mask is None else (scribbles > 0) & pixels.mask)
        if not places.size:
            raise ValueError("scribbles has no mark; expected a class number on one unmasked pixel or more")
        # In strips, since a rough mask may mark every pixel.
        given = scribbles.ravel()[places]
        self.numbers = np.unique(
            np.concatenate([np.unique(given[part]) for part in _arrays.strips(given.shape)])
        )
        classes = _arrays.by_strips(self.numbers.searchsorted, given)
        # Where marks share a cell the last one wins, which should be the class with the fewest.
        ranks = np.unique(-np.bincount(classes), return_inverse=True)[1]
        order = np.argsort(ranks.astype(np.min_scalar_type(len(ranks)))[classes], kind="stable")
        self._classes = (classes[order] + 1).astype(np.int32)
        self._places, self._shape = places[order], scribbles.shape
        self._cells: dict[Level, Array] = {}

    def cells(self, level: Level) -> Array:
        """Each mark's cell."""

        def cells_of(places: Array) -> Array:
            coordinates = zip(np.unravel_index(places, self._shape), level.cell, strict=True)
            return np.asarray(np.ravel_multi_index([at // side for at, side in coordinates], level.shape))

        if level not in self._cells:
            is_finest = max(level.cell) == 1
            self._cells[level] = self._places if is_finest else _arrays.by_strips(cells_of, self._places)
        return self._cells[level]

    def on(self, level: Level, labels: Labels | None = None) -> Labels:
        """Draw them on a level's `labels`, or on zeros."""
        labels = np.zeros(level.shape, np.int32) if labels is None else labels
        labels.flat[self.cells(level)] = self._classes
        return labels

    def colours(self, level: Level) -> tuple[Floats, Labels]:
        """Those of the cells under a sample of the marks, and the marks' classes."""
        step = len(self._classes) // _SAMPLES + 1
        colours = np.take(_arrays.rows(level.colours), self.cells(level)[::step], axis=0)
        return colours.astype(np.float32), self._classes[::step]

    def numbered(self, labels: Labels) -> Labels:
        """With the user's own numbers."""
        return labels if self.numbers[-1] == len(self.numbers) else relabel(labels, self.numbers)

    def patches(self, level: Level, colours: Floats) -> Labels:
        """The marked cells. A dot shows too little of its class, so it spreads up to the nearest edges."""
        seeds = self.on(level)
        is_dot = np.bincount(seeds[seeds > 0]) < _DOT
        if not is_dot[1:].any():
            return seeds
        gradient = _core.gradient_length(colours)
        speed = 1 / (1 + (gradient / (2 * gradient.mean() + np.float32(1e-3))) ** 4)
        reach = min(_REACH, max(level.shape) / 8) * min(level.spacing)
        grown = fast_marching(
            seeds, speed, spacing=level.spacing, order=1, max_time=reach, mask=level.mask
        ).labels
        return np.where(is_dot[grown], grown, seeds)

    def keep_touched(self, labels: Labels, level: Level) -> Labels:
        """Give regions that no scribble touches to their neighbours, other than the background's holes."""
        regions, owners, sizes = _core.components(labels)
        is_kept = np.zeros(len(owners) + 1, bool)
        is_kept[regions.ravel()[self.cells(level)]] = True
        is_kept[1:] |= (owners == _background(labels)) & (sizes >= _HOLE * level.size)
        if level.mask is not None:
            islands = _core.components(level.mask.astype(np.int32))[0]
            is_kept[regions[~np.isin(islands, islands.ravel()[self.cells(level)])]] = False
        if is_kept[1:].all():
            return labels
        if len(self.numbers) == 2 and level.mask is None:
            return relabel(regions, np.where(is_kept[1:], owners, 3 - owners))
        seeds = relabel(regions, owners * is_kept[1:])
        return fast_marching(seeds, spacing=level.spacing, order=1, mask=level.mask).labels


def _background(labels: Labels) -> int:
    """The class that has most of the outline, or 0 if none has."""
    outline = np.concatenate([labels[:, [0, -1]].ravel(), labels[:, :, [0, -1]].ravel()])
    counts = np.bincount(outline, minlength=2)[1:]
    return int(counts.argmax()) + 1 if counts.max() > _OUTLINE * counts.sum() else 0
