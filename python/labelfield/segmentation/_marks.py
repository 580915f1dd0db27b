"""Scribbles on the levels of a picture, and what they demand of its labels."""

import copy

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels
from ..marching import fast_marching
from ._cells import Level, Picture
from ._numbering import relabel

# A class with fewer marked cells than this first grows to so many, by up to this reach.
_PATCH = 70
_REACH = 14
# Cells resolve a class if they shift its marks' mean colour by less than this share of its contrast.
_BLURRED = 0.1
# In cells.
_BLOCK = 4
_SAMPLES = 20_000


class Marks:
    """Scribbles as a list, with their classes counted from 1."""

    def __init__(self, scribbles: Labels, pixels: Level, numbers: Labels | None = None) -> None:
        places = np.flatnonzero(scribbles > 0 if pixels.mask is None else (scribbles > 0) & pixels.mask)
        if not places.size:
            raise ValueError("scribbles has no mark; expected a class number on one unmasked pixel or more")
        given = scribbles.ravel()[places]
        self.numbers = _arrays.unique(given) if numbers is None else numbers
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

    def extents(self, level: Level) -> Array:
        """How many blocks of a level's cells each class's marks lie in. A block's cells say much the same."""
        drawn, count = self.on(level), len(self.numbers)
        cells = np.unravel_index(places := np.flatnonzero(drawn), level.shape)
        blocks = np.ravel_multi_index([at // _BLOCK for at in cells], level.shape)
        return np.bincount(
            _arrays.unique(blocks * count + drawn.ravel()[places] - 1) % count, minlength=count
        )

    def resolving_level(self, picture: Picture, level: Level) -> Level:
        """That level, or a finer one if its cells would blur a thin class into its surroundings."""
        step, count = len(self._classes) // _SAMPLES + 1, len(self.numbers)

        def colours_on(level: Level) -> Floats:
            return np.take(_arrays.rows(level.colours), self.cells(level)[::step], axis=0).astype(np.float32)

        def moments(values: Floats) -> tuple[Array, Array, Array]:
            sizes, means = _core.means(np.hstack([values, values**2]), self._classes[::step], count)
            return sizes, means[:, : values.shape[1]], means[:, values.shape[1] :].sum(axis=1)

        own = colours_on(picture.levels[0])
        _, means, squares = moments(own)
        # How far each class's marks lie from the mean of all the classes, squared.
        contrasts = squares - 2 * means @ means.mean(axis=0) + np.square(means.mean(axis=0)).sum()
        while level is not picture.levels[0]:
            sizes, shifts, squares = moments(colours_on(level) - own)
            # Beyond three standard errors, since a few marks may lie on specks.
            if (
                np.square(shifts).sum(axis=1)
                <= 9 * squares / np.maximum(sizes, 1) + 4 * _BLURRED**2 * contrasts
            ).all():
                break
            level = picture.finer(level)
        return level

    def grouped(self, groups: Labels) -> "Marks":
        """The same marks, where class k becomes ``groups[k - 1]``."""
        other = copy.copy(self)
        other._classes, other.numbers = groups[self._classes - 1], np.unique(groups)
        return other

    def numbered(self, labels: Labels) -> Labels:
        """With the user's own numbers."""
        return labels if self.numbers[-1] == len(self.numbers) else relabel(labels, self.numbers)

    def patches(self, picture: Picture, level: Level) -> Labels:
        """The marked cells. A dot shows too little of its class, so it spreads, though hardly over edges."""
        seeds = self.on(level)
        if np.bincount(seeds[seeds > 0])[1:].min() >= _PATCH:
            return seeds
        colours = picture.lab(level)
        gradient = _core.gradient_length(colours)
        usual = 2 * gradient.mean() + np.float32(1e-3)
        speed, reach = 1 / (1 + (gradient / usual) ** 4), _REACH * min(level.spacing)
        dots, owners, _ = _core.components(seeds)
        grown = fast_marching(dots, speed, spacing=level.spacing, order=1, max_time=reach, mask=level.mask)
        places = np.flatnonzero(grown.labels)
        sources, own = grown.labels.ravel()[places], _arrays.rows(colours)[places]
        # The nearest first, and of those the most like their own dot's pixels, since a dot may lie beside an
        # edge.
        step = len(self._places) // _SAMPLES + 1
        marked = picture.colours_of(_arrays.rows(picture.levels[0].colours)[self._places[::step]])
        means = _core.means(marked, dots.ravel()[self.cells(level)[::step]], len(owners))[1]
        unlike, classes = np.square((own - means[sources - 1]) / usual).sum(axis=1), owners[sources - 1]
        order = np.lexsort((grown.time.ravel()[places] * (1 + unlike), classes))
        places, classes = places[order], classes[order]
        is_early = np.arange(len(places)) - classes.searchsorted(classes) < _PATCH
        seeds.ravel()[places[is_early]] = classes[is_early]
        return seeds

    def keep_touched(self, labels: Labels, level: Level) -> Labels:
        """Give regions that no scribble touches to their neighbours, other than the background's holes."""
        regions, owners, _ = _core.components(labels)
        is_kept = np.zeros(len(owners) + 1, bool)
        is_kept[regions.ravel()[self.cells(level)]] = True
        is_kept[1:] |= owners == _background(labels)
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
    return int(counts.argmax()) + 1 if 2 * counts.max() > counts.sum() else 0
