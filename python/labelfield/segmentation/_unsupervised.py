"""Segmentation with nothing to go by but perhaps a count: several starts, of which the lowest energy wins."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from .._input._checks import Floats, Labels
from .._runtime import meanwhile
from . import _colours
from ._cells import TEXTURE_CELL, Picture, masked, principal_bands
from ._clusters import by_texture
from ._energy import Energy
from ._numbering import by_lightness, compact
from ._regions import superpixels_of
from ._result import Found, Stages
from ._sample import Sample

# What a further class must save of the energy, and what a model of uneven light must.
_CLASS = 0.03
_LIGHT = 0.15
# So many further counts are tried after the best.
_PATIENCE = 3
_WORTH_A_THREAD = 50_000

# With what it makes of the sample.
_Tried = tuple[_colours.Palette, tuple[Floats, Labels, float]]


def unsupervised(picture: Picture, count: int | None, advance: Callable[[], object]) -> tuple[Labels, Stages]:
    pixels, found = picture.levels[0], None
    is_flat, picture.components = pixels.shape[0] == 1, principal_bands([picture])
    superpixels = superpixels_of(picture) if is_flat and count is None else None
    # Merging leaves a thread idle, and clustering does for much of its time.
    with meanwhile(
        lambda: _palettes(picture, count, 1 + is_flat), is_flat and pixels.size > _WORTH_A_THREAD
    ) as get:
        if superpixels is not None:
            found = superpixels.merged()
        elif is_flat and count is not None:
            found = by_texture(picture, count)
        sample, palettes = get()
    if found is not None and count is not None:
        found = _at_its_scale(found, picture, sample, count)
    advance()
    energy = Energy.of(sample, found, count is not None)
    palette, lowest = _best_palette(energy, palettes)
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


def _palettes(picture: Picture, count: int | None, least: int) -> tuple[Sample, Iterator[_Tried]]:
    """The first few are worked out at once, and any others on demand."""
    sample, shape = Sample.of(picture), picture.levels[0].shape
    palettes = (
        _colours.for_any_count(sample, least) if count is None else _colours.for_count(sample, shape, count)
    )
    tried = ((palette, palette.on(sample, shape)) for palette in palettes)
    return sample, itertools.chain(list(itertools.islice(tried, _PATIENCE + 1)), tried)


def _best_palette(energy: Energy, palettes: Iterator[_Tried]) -> tuple[_colours.Palette, float]:
    """And its energy."""
    tried, scores = [], []
    for palette, on_sample in palettes:
        nats = energy(*on_sample) + _LIGHT * (palette.light is not None)
        tried.append((palette, nats, on_sample))
        scores.append(nats + (0 if energy.has_count else _CLASS * len(palette.centres)))
        if len(scores) - np.argmin(scores) > _PATIENCE:
            break
    # The credit has no say in the count, where it would favour a ground that swallows a class.
    palette, nats, (_, labels, border) = tried[np.argmin(scores)]
    return palette, nats - energy.speck_credit(labels, border)


def _at_its_scale(found: Found, picture: Picture, sample: Sample, count: int) -> Found:
    """Textures in ever smaller cells while that lowers the energy, so that a wide field hides no regions."""
    while max(found.level.cell) > TEXTURE_CELL:
        finer = by_texture(picture, count, found.level)
        energy = Energy.of(sample, finer, True)
        if energy.of_cells(finer) >= energy.of_cells(found):
            break
        found = finer
    return found
