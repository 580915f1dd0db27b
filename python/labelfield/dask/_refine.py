"""Cleaning up a classifier's output in chunks."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _refine
from .._input import _checks, _images, _intensity
from .._input._checks import Array, Mask, Spacing
from .._input._images import Channels, Image, Range
from .._refine import RefineResult
from .._results import located
from ..mrf import _contrast
from ..mrf._minimize import minimize
from . import _raster
from ._raster import Raster
from ._result import LazyResult
from ._tiling import Tiling, Window

# How far a pixel is swayed at strength 1, along the finest axis.
_CONTEXT = 32


class _Contrast(NamedTuple):
    """What the chunks share of the image."""

    scale: _intensity.Scale
    histograms: list[list[int]]
    """Of the steps along each axis."""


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
    """`labelfield.refine` in chunks: `labels` and `valid` are Dask arrays.

    With an `image`, the call reads its inputs to calibrate the contrast.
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

    images = contrast = None
    if image is not None:
        known = ~da.ma.filled(da.isnan(given), True).any(axis=-1)
        guide = _check_guide(image, known if used is None else known & used, channels)
        scale, chunks = guide.scale(value_range), Tiling(given, [0] * len(shape))
        contrast = _Contrast(scale, chunks.gather(partial(_histograms, scale), _summed, guide.images(chunks)))
        images = guide.images(tiling)
    inputs = (None if array is None else tiling.cut(array) for array in (given, used))
    job, fields = (
        partial(_label, strength, distances, values, contrast),
        {"labels": values.dtype, "valid": bool},
    )
    return located(LazyResult(RefineResult, tiling.map(job, fields, *inputs, images)), probabilities, image)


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
    contrast: _Contrast | None,
    window: Window,
    probabilities: Array,
    mask: Mask | None,
    image: Image | None,
) -> tuple[Array, Mask]:
    costs, used = _refine.costs_of(probabilities, mask)
    alike = None
    if image is not None and contrast is not None:
        colours, shown = _contrast.colours_on_grid(image, window.shape, contrast.scale)
        used = _checks.both(used, shown)
        alike = _core.contrast_weights(colours, used, histograms=contrast.histograms)
    solution = minimize(_refine.build_model(costs, used, alike, strength, distances))
    return values[solution.labels], solution.valid


def _histograms(scale: _intensity.Scale, window: Window, image: Image) -> list[list[int]]:
    return _core.contrast_histograms(*_contrast.colours_on_grid(image, window.shape, scale))


def _summed(histograms: list[list[list[int]]]) -> list[list[int]]:
    return list(np.sum(histograms, axis=0).tolist())
