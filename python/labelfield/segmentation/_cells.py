"""An image or volume in ever larger cells, on which the default modes work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core
from .._input import _checks, _intensity
from .._input._checks import Array, Floats, Labels, Mask
from .._input._images import Image
from ..features._pixels import grey_of, lab_of

# Texture needs cells of at least this many pixels a side.
TEXTURE_CELL = 4
# The deviation of the blur that pools it on the cells that get labels, in cells.
TEXTURE_BLUR = 0.7
# The `leak` of `Picture.texture`, where no marks say which of its measures matter.
LEAK = 0.05
# How little colours count beside places when borders are drawn finer.
_TOLERANCE = 0.2
# Bands past this many are reduced to their principal components.
_BANDS = 8
# About the variance that rounding to bytes leaves, in units of Lab.
ROUNDING = 0.02
# Colours are blurred until noise has this share of the variance that is not noise.
NOISE_SHARE = 1 / 16

Cell = tuple[int, ...]
# Weights and offsets.
Projection = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Level:
    """The picture in cells of one size. Everything is (D, H, W, ...), where an image has one plane."""

    colours: NDArray[np.uint8]
    mask: Mask | None
    """True for the cells that have a pixel to use."""
    cell: Cell
    """In pixels along each axis."""
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.colours.shape[:-1]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def steps(self) -> list[float]:
        """The spacing, where the finest axis has 1. It is infinite along an axis of one cell."""
        steps = [step if side > 1 else math.inf for step, side in zip(self.spacing, self.shape, strict=True)]
        return [min(step / min(steps), _checks.LARGEST) if step < math.inf else step for step in steps]

    def halved(self) -> "Level":
        """Halve the axes that are about the finest, so that cells tend to cubes."""
        factors = _core.halving(self.steps)
        mask = None if self.mask is None else resample(self.mask[..., None], factors)[..., 0] > 0
        cell, spacing = (tuple(np.multiply(each, factors).tolist()) for each in (self.cell, self.spacing))
        return Level(_core.shrink(self.colours, factors), mask, cell, spacing)


class Picture:
    """The levels of (D, H, W, C) colours, and their features."""

    def __init__(
        self, colours: NDArray[np.uint8], mask: Mask | None, bands: bool, spacing: Sequence[float]
    ) -> None:
        self.levels, self.bands = [Level(colours, mask, (1, 1, 1), tuple(spacing))], bands
        self.components: Projection | None = None
        self._labs: dict[Level, Floats] = {}
        self._textures: dict[int, Floats] = {}
        self._logarithms: dict[object, Floats] = {}

    def level(self, size: float, cell: float = math.inf) -> Level:
        """The finest level that has at most `size` cells, or cells that are `cell` pixels long."""
        index = 0
        while (level := self.levels[index]).size > size and max(level.cell) < cell:
            if (index := index + 1) == len(self.levels):
                self.levels.append(level.halved())
        return level

    def finer(self, level: Level) -> Level:
        """The level before that one, if there is one."""
        return self.levels[max(self.levels.index(level) - 1, 0)]

    def colours_of(self, colours: NDArray[np.uint8]) -> Floats:
        """Some of its bytes as Lab, as bands, or as the principal components of many bands."""
        self.components = self.components or principal_bands([self])
        if self.components is None:
            return lab_of(colours, self.bands)
        weights, offsets = self.components
        return _arrays.project(colours, weights * (100 / 255), offsets)

    def lab(self, level: Level, chroma: float = 1) -> Floats:
        """Lab, with a* and b* weighed by `chroma`, or the bands."""
        if level not in self._labs:
            self._labs[level] = self.colours_of(level.colours)
        if chroma == 1 or self.bands or level.colours.shape[-1] == 1:
            return self._labs[level]
        # Whole rows at a time, since NumPy is slow over a short last axis.
        weights = np.tile(np.array([1, chroma, chroma], np.float32), (level.shape[-1], 1))
        return self._labs[level] * weights

    def texture(
        self, level: Level, sigma: float, floor: float, leak: float = 0, cell: int | None = None
    ) -> Floats:
        """The logarithms of each plane's texture in a level's cells, blurred over `sigma` of them.

        It is measured at every scale up to `cell` pixels, by default the level's own. Each measure gets a
        `floor`, and a share `leak` of the strongest, so that what a clean pattern lacks counts for less.
        """
        if (key := (level, sigma, floor, leak, cell)) not in self._logarithms:
            self._logarithms = {key: self._measure_texture(*key)}
        return self._logarithms[key]

    def _measure_texture(
        self, level: Level, sigma: float, floor: float, leak: float, cell: int | None
    ) -> Floats:
        cell = max(cell or min(level.cell[1:]), TEXTURE_CELL)
        if cell not in self._textures:
            grey = grey_of(self.levels[0].colours, self.bands, 100)
            self._textures[cell] = _core.texture(grey, cell.bit_length(), cell)
        grid = (level.cell[0], *(max(side, cell) for side in level.cell[1:]))
        bends = resample(self._textures[cell], [grid[0], grid[1] // cell, grid[2] // cell])
        if (mask := self.levels[0].mask) is None:
            bends = _arrays.blur(bends, sigma)
        else:
            # What fills the gaps has the wrong texture.
            trust = resample(mask[..., None], grid) ** 4 + np.float32(1e-6)
            bends = _arrays.blur(bends * trust, sigma) / _arrays.blur(trust, sigma)
        # The last two measures of each scale are a root and a square.
        means = _arrays.sample(bends, None, 500).mean(axis=0).reshape(-1, _core.BENDS)
        least = leak * means[:, :-2].max()
        floors = floor + np.array([least] * (_core.BENDS - 2) + [0.3 * least**0.5, least**2], np.float32)
        bends += np.tile(floors, (bends.shape[2], len(means)))
        return repeat(np.log(bends, out=bends), grid, level)

    def enlarge(self, labels: Labels, level: Level) -> Labels:
        """From a level's labels to those of the pixels, with borders that follow the colours."""
        for index in range(self.levels.index(level), 0, -1):
            coarse, fine = self.levels[index], self.levels[index - 1]
            labels = _core.enlarge_labels(labels, coarse.colours, fine.colours, _TOLERANCE)
        return labels


def pictures(
    images: Sequence[Image],
    scale: _intensity.Scale,
    shape: tuple[int, ...] = (),
    spacing: Sequence[float] = (1, 1),
) -> list[Picture]:
    """The images on one scale. If the first is a volume, it has this `shape`."""
    found: list[Picture] = []
    for image, colours in zip(images, _intensity.filled_colours(images, scale), strict=True):
        grid = shape if len(shape) == 3 and not found else (1, *image.shape)
        used = None if image.mask is None else image.mask.reshape(grid)
        found.append(Picture(colours.reshape(*grid, -1), used, image.bands, [max(spacing), *spacing][-3:]))
    return found


def principal_bands(sources: Sequence[Picture]) -> Projection | None:
    """What reduces their bands, if they have many."""
    if (count := sources[0].levels[0].colours.shape[-1]) <= _BANDS:
        return None
    levels = [source.level(2**16) for source in sources]
    points = lab_of(
        np.concatenate([_arrays.sample(level.colours, level.mask, 4000) for level in levels]), True
    )
    axes, offsets = principal_axes(points, _BANDS)
    return axes * math.sqrt(_BANDS / count), offsets * math.sqrt(_BANDS / count)


def principal_axes(points: Floats, count: int) -> Projection:
    """What gives the first principal components of (N, C) points."""
    middle = points.mean(axis=0)
    axes = np.linalg.eigh(_arrays.covariance(points - middle, 0))[1].T[::-1][:count]
    return axes, -axes @ middle


def resample(values: Array, factors: Sequence[int]) -> Floats:
    """The means of (D, H, W, C) values in cells."""
    values = values.astype(np.float32, copy=False)
    return values if max(factors) == 1 else _core.shrink(values, factors)


def repeat(values: Array, cell: Cell, level: Level) -> Array:
    """From the values of cells to those of a level's smaller ones."""
    for axis in (2, 1, 0):
        if cell[axis] > level.cell[axis]:
            values = np.take(values, np.arange(level.shape[axis]) * level.cell[axis] // cell[axis], axis=axis)
    return values


def masked(labels: Labels, level: Level) -> Labels:
    return labels if level.mask is None else labels * level.mask


def local_changes(values: Floats, mask: Mask | None, lag: int) -> Floats:
    """(N, C): a sample of the differences between cells `lag` apart, most of which lie in one region."""
    shape, changes = values.shape[:-1], []
    places = _arrays.sample_indices(shape, mask, 1000)
    for axis in (1, 2):
        reach, stride = min(lag, shape[axis] // 2), math.prod(shape[axis + 1 :])
        ends = places[places // stride % shape[axis] >= reach]
        ends = ends if mask is None else ends[mask.ravel()[ends - reach * stride]]
        changes.append(
            np.subtract(*(np.take(_arrays.rows(values), at, axis=0) for at in (ends, ends - reach * stride)))
        )
    return np.concatenate([np.zeros((1, values.shape[-1]), np.float32), *changes])


def noise_variances(changes: Floats) -> Array:
    """Each channel's, from (N, C) differences that are mostly noise."""
    return np.square([_core.noise_deviation(np.ascontiguousarray(each)) for each in changes.T])
