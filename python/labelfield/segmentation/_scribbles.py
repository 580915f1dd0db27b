"""Segmentation from scribbles: march from them, then refit the classes and cut, a few times."""

from collections.abc import Callable

import numpy as np

from .. import _arrays, _core
from .._checks import Array, Floats, Labels
from .._marching import fast_marching
from . import _appearance
from ._cells import Level, Picture, local_changes, masked, repeat
from ._result import Stages

# The finer level has at most this many cells in an image and in a volume, or this share of the pixels.
_CELLS = 100_000, 400_000
_SHARE = 1 / 64
# Up to this many, no coarser one is needed.
_FEW_CELLS = 25_000
_SLOWEST = 0.013
_COARSE_ROUNDS = 2
# A class with fewer marked cells first grows by up to this many.
_PATCH = 40
_REACH = 14
# How much texture counts: in marching, in the coarse cuts, and in the fine one, whose borders it would blur.
_TEXTURE_WEIGHTS = 1.3, 0.9, 0.45
# A few cells say little about how a texture varies, so this share of the local changes is added.
_TEXTURE_DOUBT = 0.15
# Gaussians a class, and their least variance: for its scribbles, and then for its region.
_FIRST_FIT = 2, 8
_REFIT = 5, 2


class Marks:
    """Scribbles as a list, with their classes counted from 1."""

    def __init__(self, scribbles: Labels, picture: Picture) -> None:
        mask = picture.levels[0].mask
        self.places = np.flatnonzero(scribbles > 0 if mask is None else (scribbles > 0) & mask)
        if not self.places.size:
            raise ValueError("scribbles has no mark; expected a class number on one unmasked pixel or more")
        self.numbers, classes, counts = np.unique(
            scribbles.ravel()[self.places], return_inverse=True, return_counts=True
        )
        # Where marks share a cell the last one wins, which should be the class with the fewest.
        order = np.argsort(-counts[classes], kind="stable")
        self.places, self.classes = self.places[order], (classes[order] + 1).astype(np.int32)
        self._coordinates = np.unravel_index(self.places, scribbles.shape)

    def cells(self, level: Level) -> Array:
        """Each mark's cell."""
        cells = [at // side for at, side in zip(self._coordinates, level.cell, strict=True)]
        return np.asarray(np.ravel_multi_index(cells, level.shape))

    def on(self, level: Level, labels: Labels | None = None) -> Labels:
        """Draw them on a level's `labels`, or on zeros."""
        labels = np.zeros(level.shape, np.int32) if labels is None else labels
        labels.ravel()[self.cells(level)] = self.classes
        return labels


def from_scribbles(
    picture: Picture, scribbles: Labels, unmarked: bool, advance: Callable[[], object]
) -> tuple[Labels, Stages]:
    pixels, marks = picture.levels[0], Marks(scribbles, picture)
    fine = picture.level(max(_CELLS[pixels.shape[0] > 1], _SHARE * pixels.size))
    coarse = picture.level(max(fine.size - 1, _FEW_CELLS))
    count, texture = len(marks.numbers), _appearance.texture_of(picture, coarse)
    changes = _TEXTURE_DOUBT * _arrays.covariance(local_changes(texture, coarse.mask, 4), 1e-3)
    palettes = {level: _appearance.palette(picture, level, texture, coarse) for level in {coarse, fine}}

    def costs(level: Level, labels: Labels, fit: tuple[int, int], regions: Labels, weight: float) -> Floats:
        """By the colours of `labels` on `level`, and by the texture of the coarse `regions`."""
        mixtures = _appearance.fit_mixtures(_appearance.samples_of(palettes[level], labels, count), *fit)
        textures = _appearance.Textures.fit(texture, regions, count, changes).costs(texture, weight)
        total = mixtures.costs(palettes[level])
        total += repeat(textures, coarse.cell, level)
        return total

    def settle(cut: _appearance.Cut, labels: Labels, regions: Labels, weight: float) -> Labels:
        labels = cut(costs(cut.level, labels, _REFIT, regions, weight), labels, marks.on(cut.level))
        return labels if unmarked else _keep_marked(labels, marks, cut.level)

    seeds = marks.on(coarse)
    patches = _widened(seeds, palettes[coarse], coarse)
    speeds = _arrays.posteriors(
        costs(coarse, patches, _FIRST_FIT, patches, _TEXTURE_WEIGHTS[0])
    ) + np.float32(_SLOWEST)
    regions = fast_marching(seeds, speeds, spacing=coarse.spacing, order=1, mask=coarse.mask).labels
    stages, cut = {"scribbles": seeds, "marched": regions}, _appearance.Cut.on(coarse)
    advance()
    for _ in range(_COARSE_ROUNDS):
        regions = settle(cut, regions, regions, _TEXTURE_WEIGHTS[1])
    advance()
    labels = marks.on(fine, repeat(regions, coarse.cell, fine))
    stages["cut"] = settle(_appearance.Cut.on(fine), labels, regions, _TEXTURE_WEIGHTS[2])
    labels = marks.on(pixels, masked(picture.enlarge(stages["cut"], fine), pixels))
    if not unmarked:
        labels = _keep_marked(labels, marks, pixels)
    is_counted = marks.numbers[-1] == count
    return labels if is_counted else np.take(np.r_[0, marks.numbers].astype(np.int32), labels), stages


def _widened(seeds: Labels, palette: Floats, level: Level) -> Labels:
    """A dot shows too little of its class, so it takes in the cells around it, up to the nearest edges."""
    is_dot = np.bincount(seeds[seeds > 0]) < _PATCH
    if not is_dot[1:].any():
        return seeds
    gradient = _core.gradient_length(np.ascontiguousarray(palette[..., : -len(_appearance.ROUGHNESS)]))
    speed = 1 / (1 + (gradient / (2 * gradient.mean() + np.float32(1e-3))) ** 4)
    spacing = [step / min(level.spacing) for step in level.spacing]
    grown = fast_marching(
        seeds, speed, spacing=spacing, order=1, max_time=min(_REACH, max(level.shape) / 8), mask=level.mask
    ).labels
    return np.where(is_dot[grown], grown, seeds)


def _keep_marked(labels: Labels, marks: Marks, level: Level) -> Labels:
    """Give regions that touch no scribble to their neighbours, but let the background show through holes."""
    regions, owners = _core.components(labels)
    is_kept = np.zeros(len(owners) + 1, bool)
    is_kept[0] = is_kept[regions.ravel()[marks.cells(level)]] = True
    is_kept[1:] |= owners == _background(labels)
    if level.mask is not None:
        islands, _ = _core.components(level.mask.astype(np.int32))
        is_kept[regions[~np.isin(islands, islands.ravel()[marks.cells(level)])]] = False
    if is_kept[1:].all():
        return labels
    if len(marks.numbers) == 2 and level.mask is None:
        return np.take(np.r_[0, np.where(is_kept[1:], owners, 3 - owners)].astype(np.int32), regions)
    seeds = np.take(np.r_[0, owners * is_kept[1:]].astype(np.int32), regions)
    return fast_marching(seeds, spacing=level.spacing, order=1, mask=level.mask).labels


def _background(labels: Labels) -> int:
    """The class that has most of the outline, or 0 if none has."""
    outline = np.concatenate([labels[:, [0, -1]].ravel(), labels[:, :, [0, -1]].ravel()])
    counts = np.bincount(outline, minlength=2)[1:]
    return int(counts.argmax()) + 1 if counts.max() > 0.6 * counts.sum() else 0
