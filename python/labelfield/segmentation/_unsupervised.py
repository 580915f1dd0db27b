"""Segmentation with nothing to go by but perhaps a count: several starts, and one energy to choose among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Floats, Labels
from . import _colours
from ._cells import Picture, masked, principal_axes
from ._clusters import by_texture
from ._numbering import by_lightness, compact
from ._regions import by_regions
from ._result import Found, Stages
from ._sample import Sample

_BORDER = 24
_CLASS = 0.03
_LIGHT = 0.15
_TEXTURE_WEIGHT = 0.5
_CFLOOR = 0.15
_CREL = 0.015
_TFLOOR = 0.15
_PATIENCE = 3
LOG = []


@dataclass(frozen=True)
class _Energy:
    """What it takes to describe a pixel, in nats: its colour and texture given its class, and the classes."""

    sample: Sample
    texture: Floats
    has_count: bool

    @classmethod
    def of(cls, sample: Sample, found: Found | None, has_count: bool) -> "_Energy":
        if found is None:
            return cls(sample, np.empty((len(sample.colours), 0), np.float32), has_count)
        texture = sample.read(*found.texture)
        return cls(sample, _arrays.project(texture, *principal_axes(texture, 3)), has_count)

    def of_cells(self, found: Found) -> float:
        changes = sum(np.count_nonzero(np.diff(found.labels, axis=axis)) for axis in (1, 2))
        density = changes / found.level.size / max(found.level.cell)
        return self(self.sample.colours, self.sample.read(found.labels, found.level), density)

    def __call__(self, colours: Floats, labels: Labels, density: float) -> float:
        # Laplace distributions, which a few wrong pixels do not widen much.
        features, count, pure = np.hstack([colours, self.texture]), int(labels.max()), labels * self.sample.is_pure
        sizes, means = _core.means(features, pure, count)
        spreads = _core.means(np.abs(features - np.take(means.astype(np.float32), labels - 1, axis=0)), pure, count)[1]
        shares, channels = sizes / max(sizes.sum(), 1), colours.shape[1]
        floor = _CFLOOR + _CREL * self.sample.colours.var(axis=0).sum() ** 0.5
        looks = np.log(spreads[:, :channels] + floor).sum(axis=1) + _TEXTURE_WEIGHT * np.log(spreads[:, channels:] + _TFLOOR).sum(axis=1)
        borders = _BORDER * density
        if self.has_count:
            borders = min(borders, -shares @ np.log(shares + 1e-9))
        LOG.append((count, round(float(shares @ looks), 2), round(float(borders), 2)))
        return float(shares @ looks + borders + _CLASS * count * (not self.has_count))


def unsupervised(picture: Picture, count: int | None, advance: Callable[[], object]) -> tuple[Labels, Stages]:
    pixels, sample = picture.levels[0], Sample.of(picture)
    found = None
    if pixels.shape[0] == 1:
        found = by_regions(picture) if count is None else _textures(picture, sample, count)
    advance()
    energy = _Energy.of(sample, found, count is not None)
    palettes, energies = [], []
    for palette in _colours.for_any_count(sample) if count is None else _colours.for_count(sample, pixels.shape, count):
        palettes.append(palette)
        energies.append(energy(*palette.on(sample, pixels.shape)) + _LIGHT * (palette.light is not None))
        if len(energies) - np.argmin(energies) > _PATIENCE:
            break
    advance()
    if found is None or min(energies) < energy.of_cells(found):
        labels = palettes[np.argmin(energies)].label(picture, sample)
        return by_lightness(labels, pixels), {"colours": labels}
    coarse = by_lightness(found.labels, found.level)
    labels = picture.enlarge(coarse, found.level)
    # A class of a few cells may have lost them all, which a sample nearly always rules out.
    is_whole = np.bincount(labels[0, ::4, ::4].ravel(), minlength=coarse.max() + 1)[1:].all()
    return labels if is_whole else compact(masked(labels, pixels)), found.stages


def _textures(picture: Picture, sample: Sample, count: int) -> Found:
    """In ever smaller cells, for as long as that lowers the energy, so that a wide field hides no regions."""
    found = by_texture(picture, count, 1)
    while max(found.level.cell) > 4:
        finer = by_texture(picture, count, 4 * found.level.size)
        energy = _Energy.of(sample, finer, True)
        if energy.of_cells(finer) >= energy.of_cells(found):
            break
        found = finer
    return found
