"""What the stereo recipe takes from the whole pair, gathered chunk by chunk."""

import math
from functools import partial

import numpy as np
from dask.delayed import Delayed

from .. import _core, pyramid
from .._input import _intensity
from .._input._checks import Array
from .._input._images import Image, Range
from .._input._intensity import Grey
from ..stereo import _fast
from ..stereo._levels import Disparities
from ._raster import Raster
from ._tiling import Tiling, Window, join

# The range is estimated from a pair halved to under this side.
_THUMBNAIL = 2048
# `_core.median_step` samples at most this many rows and columns.
_LATTICE = 48


def estimate_range(pair: list[Raster], value_range: Range | None) -> Delayed:
    """`_fast.estimate_range` of the whole pair."""
    halvings = (math.isqrt(math.prod(pair[0].shape)) // _THUMBNAIL).bit_length()
    tiling = Tiling(pair[0].pixels, (0, 0), 1 << halvings)
    measure, combine = partial(_shrink, halvings, value_range), partial(_range_of, halvings)
    return tiling.survey(measure, combine, *(raster.images(tiling) for raster in pair))


def median_steps(pair: list[Raster], value_range: Range | None, count: int) -> Delayed:
    """`_core.median_step` of the whole left image on `count` levels, from the very pixels that it samples."""
    lattices = [
        [np.arange(0, length, math.ceil(length / _LATTICE) or 1) for length in (height, width - 1)]
        for height, width in ([-(-side >> level) for side in pair[0].shape] for level in range(count))
    ]
    tiling = Tiling(pair[0].pixels, (0, 1), 1 << count - 1)
    measure, combine = partial(_neighbours, lattices, value_range), partial(_steps_of, lattices)
    return tiling.survey(measure, combine, *(raster.images(tiling) for raster in pair))


def _shrink(halvings: int, value_range: Range | None, window: Window, *images: Image) -> tuple[Window, Array]:
    """Both images and then both masks, halved."""
    greys = _intensity.grey_bytes(images, value_range)
    masks = [np.ones(window.shape, bool) if grey.mask is None else grey.mask for grey in greys]
    planes = [*(grey.pixels for grey in greys), *masks]
    return window.halved(halvings), np.dstack([pyramid.build(plane, halvings + 1)[-1] for plane in planes])


def _range_of(halvings: int, pieces: list[tuple[Window, Array]]) -> Disparities:
    left, right, left_mask, right_mask = np.moveaxis(join(pieces), 2, 0).copy()
    return _fast.estimate_range((Grey(left, left_mask > 0), Grey(right, right_mask > 0)), 1 << halvings)


def _neighbours(
    lattices: list[list[Array]], value_range: Range | None, window: Window, *images: Image
) -> list[Array]:
    """On each level, (N, 2): the chunk's pixels on the lattice, and those to their right."""
    left, found = _intensity.grey_bytes(images, value_range)[0], []
    for level, grey in enumerate(pyramid.build(left.pixels, len(lattices))):
        rows, columns = window.halved(level).find(lattices[level])
        found.append(grey[rows[:, None, None], columns[:, None] + [0, 1]].reshape(-1, 2))
    return found


def _steps_of(lattices: list[list[Array]], found: list[list[Array]]) -> tuple[float, ...]:
    steps = []
    for (rows, columns), neighbours in zip(lattices, zip(*found, strict=True), strict=True):
        mosaic = np.concatenate(neighbours).reshape(len(rows), 2 * len(columns))
        # Repeated to this width, it is sampled at every second column.
        steps.append(_core.median_step(np.tile(mosaic, _LATTICE // len(columns))) if len(columns) else 0.0)
    return tuple(steps)
