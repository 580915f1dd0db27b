"""Segmentation with nothing to go by but perhaps a count: several starts, of which the lowest energy wins."""

from collections.abc import Callable

import numpy as np

from .._input._checks import Labels
from . import _colours
from ._cells import TEXTURE_CELL, Picture, masked
from ._clusters import by_texture
from ._energy import Energy
from ._numbering import by_lightness, compact
from ._regions import by_regions
from ._result import Found, Stages
from ._sample import Sample

# What a further class must save of the energy, and what a model of uneven light must.
_CLASS = 0.03
_LIGHT = 0.15
# So many further counts are tried after the best.
_PATIENCE = 3


def unsupervised(picture: Picture, count: int | None, advance: Callable[[], object]) -> tuple[Labels, Stages]:
    pixels, sample, found = picture.levels[0], Sample.of(picture), None
    if pixels.shape[0] == 1:
        found = by_regions(picture) if count is None else _by_texture_at_its_scale(picture, sample, count)
    advance()
    energy = Energy.of(sample, found, count is not None)
    palette, lowest = _best_palette(energy, pixels.shape, count, least=1 if found is None else 2)
    advance()
    # Colours win a tie, since they label pixels and not cells.
    if found is None or lowest < energy.of_cells(found) + _CLASS:
        labels = palette.label(picture, sample)
        return by_lightness(labels, pixels), {"colours": labels}
    coarse = by_lightness(found.labels, found.level)
    labels = picture.enlarge(coarse, found.level)
    # A class of a few cells may have lost them all, which a sample nearly always rules out.
    is_whole = np.bincount(labels[0, ::4, ::4].ravel(), minlength=coarse.max() + 1)[1:].all()
    return labels if is_whole else compact(masked(labels, pixels)), found.stages


def _best_palette(
    energy: Energy, shape: tuple[int, ...], count: int | None, least: int
) -> tuple[_colours.Palette, float]:
    """And its energy."""
    sample, tried, scores = energy.sample, [], []
    for palette in (
        _colours.for_any_count(sample, least) if count is None else _colours.for_count(sample, shape, count)
    ):
        tried.append((palette, energy(*palette.on(sample, shape)) + _LIGHT * (palette.light is not None)))
        scores.append(tried[-1][1] + (_CLASS * len(palette.centres) if count is None else 0))
        if len(scores) - np.argmin(scores) > _PATIENCE:
            break
    return tried[np.argmin(scores)]


def _by_texture_at_its_scale(picture: Picture, sample: Sample, count: int) -> Found:
    """In ever smaller cells for as long as that lowers the energy, so that a wide field hides no regions."""
    found = by_texture(picture, count)
    while max(found.level.cell) > TEXTURE_CELL:
        finer = by_texture(picture, count, found.level)
        energy = Energy.of(sample, finer, True)
        if energy.of_cells(finer) >= energy.of_cells(found):
            break
        found = finer
    return found
