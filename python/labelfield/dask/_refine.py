"""Cleaning up a classifier's output in chunks."""

from functools import partial

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _refine
from .._input import _checks, _images
from .._input._checks import Array, Mask, Spacing
from .._input._images import Channels, Image, Range
from .._refine import RefineResult
from ..mrf import _contrast
from ..mrf._minimize import minimize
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

    images = rates = None
    if image is not None:
        known = ~da.ma.filled(da.isnan(given), True).any(axis=-1)
        guide = _check_guide(image, known if used is None else known & used, channels)
        (guide,) = _raster.scaled([guide], value_range)
        edges = Tiling(given, [1] * len(shape))
        rates = edges.survey(partial(_sum_squares, value_range), _rates, guide.images(edges))
        images = guide.images(tiling, after=rates)
    inputs = (None if array is None else tiling.cut(read_again(array, rates)) for array in (given, used))
    job, fields = (
        partial(_label, strength, distances, values, value_range),
        {"labels": values.dtype, "valid": bool},
    )
    return LazyResult(RefineResult, tiling.map(job, fields, *inputs, images, rates))


def _check_guide(image: ArrayLike, used: da.Array, channels: Channels) -> Raster:
    _images.check_channels(channels)
    pixels = _raster.as_dask("image", image, used.ndim)
    channels = _images.implied_channels(pixels, used.ndim, channels)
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
    rates: list[float] | None,
) -> tuple[Array, Mask]:
    costs, used = _refine.costs_of(probabilities, mask)
    alike = None
    if image is not None:
        colours, used = _contrast.colours_on_grid(image, used, window.shape, value_range)
        alike = _core.contrast_weights(colours, used, 1, rates)
    solution = minimize(_refine.build_model(costs, used, alike, strength, distances))
    return values[solution.labels], solution.valid


def _sum_squares(value_range: Range | None, window: Window, image: Image) -> list[tuple[float, float]]:
    """For each axis, the sum of Δ² over the unmasked edges that start in the chunk, and their number."""
    colours, used = _contrast.colours_on_grid(image, None, window.shape, value_range)
    totals = []
    for axis, squares in enumerate(_core.contrast_squares(colours, used)):
        own = squares[window.core]
        is_edge = None if used is None else np.delete(used, 0, axis) & np.delete(used, -1, axis)
        totals.append((own.sum(dtype=float), own.size if is_edge is None else is_edge[window.core].sum()))
    return totals


def _rates(totals: list[list[tuple[float, float]]]) -> list[float]:
    """``1 / (2 * mean Δ²)`` along each axis."""
    return [float(count / (2 * max(total, 1))) for total, count in np.sum(totals, axis=0)]
