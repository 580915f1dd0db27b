"""Cleaning up a classifier's output in chunks."""

from functools import partial

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _contrast, _images, _refine
from .._checks import Array, Mask, Spacing
from .._images import Channels, Image, Range
from .._minimize import minimize
from .._refine import RefineResult
from . import _raster
from ._passes import read_again
from ._raster import Raster
from ._result import LazyResult
from ._tiling import Tiling, Window

# How far a pixel is swayed at strength 1, along the finest axis.
_CONTEXT = 32


def refine(
    probabilities: ArrayLike,
    image: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    class_values: ArrayLike | None = None,
    nodata: int = -1,
    channels: Channels = None,
    value_range: Range | None = None,
) -> LazyResult[RefineResult]:
    """`labelfield.refine`, lazily and in chunks: `labels` and `valid` are Dask arrays.

    `strength` and `spacing` set the overlap.

    >>> water = np.full((100, 100), 0.9)
    >>> water[50, 50] = 0.3
    >>> int(refine(da.from_array(np.dstack([1 - water, water]), chunks=50)).labels.min())
    1
    """
    _refine.check_shape(np.shape(probabilities))
    given = _raster.as_dask("probabilities", probabilities, np.ndim(probabilities) - 1)
    shape, used = given.shape[:-1], _raster.check_mask("mask", mask, given.shape[:-1])
    values = _refine.class_numbers(class_values, given.shape[-1], nodata)
    strength, distances = _checks.number("strength", strength, 0), _contrast.distances(shape, 1, spacing)
    tiling = Tiling(given, [_CONTEXT * max(strength, strength**0.5) / distance for distance in distances])

    images = means = None
    if image is not None:
        known = ~da.ma.filled(da.isnan(given), True).any(axis=-1)
        guide = _check_guide(image, known if used is None else known & used, channels)
        (guide,) = _raster.scaled([guide], value_range)
        edges = Tiling(given, [1] * len(shape))
        means = edges.survey(partial(_sum_squares, value_range), _means, guide.images(edges))
        images = guide.images(tiling, after=means)
    inputs = (None if array is None else tiling.cut(read_again(array, means)) for array in (given, used))
    job, fields = (
        partial(_label, strength, distances, values, value_range),
        {"labels": values.dtype, "valid": bool},
    )
    return LazyResult(RefineResult, tiling.map(job, fields, *inputs, images, means))


def _check_guide(image: ArrayLike, used: da.Array, channels: Channels) -> Raster:
    _checks.choice("channels", channels, (None, "bands", "none"))
    pixels = _raster.as_dask("image", image, used.ndim)
    channels = _refine.guide_channels(pixels, used.ndim, channels)
    _images.check_grid("image", pixels.shape, channels, used.shape)
    return Raster("image", pixels, used, channels, used.ndim)


def _label(
    strength: float,
    distances: list[float],
    values: Array,
    value_range: Range | None,
    window: Window,
    probabilities: Array,
    mask: Mask | None,
    image: Image | None,
    means: Array,
) -> tuple[Array, Mask]:
    costs, used = _refine.costs_of(probabilities, mask)
    alike = None
    if image is not None:
        colours, used = _contrast.colours_on_grid(image, used, window.shape, value_range)
        alike = [np.exp(_squares(colours, used, axis)[0] / (-2 * mean)) for axis, mean in enumerate(means)]
    solution = minimize(_refine.build_model(costs, used, alike, strength, distances))
    return values[solution.labels], solution.valid


def _squares(colours: Array, used: Mask | None, axis: int) -> tuple[Array, Mask]:
    """Δ² on each edge along an axis, 0 where either end is masked, and the edges where neither is."""
    changes = np.diff(colours.astype(np.float32), axis=axis)
    squares = np.einsum("...c,...c->...", changes, changes)
    if used is None:
        return squares, np.ones(squares.shape, bool)
    is_edge = np.delete(used, 0, axis) & np.delete(used, -1, axis)
    return squares * is_edge, is_edge


def _sum_squares(value_range: Range | None, window: Window, image: Image) -> list[tuple[float, float]]:
    """For each axis, the sum of Δ² over the edges that start in the chunk, and their number."""
    colours, used = _contrast.colours_on_grid(image, None, window.shape, value_range)
    axes = (_squares(colours, used, axis) for axis in range(len(window.shape)))
    return [(squares[window.core].sum(dtype=float), is_edge[window.core].sum()) for squares, is_edge in axes]


def _means(totals: list[list[tuple[float, float]]]) -> Array:
    sums, counts = np.maximum(np.sum(totals, axis=0), 1).T
    return np.asarray(sums / counts, np.float32)
