"""Cleaning up a classifier's output in chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from functools import partial

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Window
from .._input import _checks, _images
from .._input._checks import Array, Mask, Spacing
from .._input._images import Channels, Image, Range
from .._input._intensity import Scale
from .._refine import RefineResult, _calibration, _probabilities
from .._refine._calibration import Calibration, Survey
from .._refine._energy import best_labels
from .._refine._probabilities import Probabilities
from .._results import located
from ..mrf import _contrast
from . import _raster
from ._raster import Raster
from ._result import LazyResult
from ._tiling import Tiling

# How far the Potts prior sways a pixel at strength 1, along the finest axis.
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
    """Run `labelfield.refine` in chunks.

    The call reads its inputs to calibrate. What it finds sets the overlap, with `strength` and `spacing`.

    Parameters
    ----------
    probabilities : array_like
        A Dask, Zarr or other array: (H, W, L) or (D, H, W, L), or one class's (H, W) or (D, H, W, 1).
    image : array_like, optional
        What was classified, of the same spatial shape, with any number of channels.
    strength : float, optional
        Scales what it does. More removes larger specks and rounds more corners.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use.
    class_values : array_like, optional
        The numbers to give the L classes. By default 0 to L - 1.
    nodata : int, optional
        The number to give masked pixels.
    channels : {"bands"}, optional
        ``"bands"`` scales each channel of `image` on its own. More than four channels are always bands.
    value_range : (float, float), optional
        The values of black and white in `image`. By default they come from it.

    Returns
    -------
    LazyResult
        A `labelfield.RefineResult` whose `labels` and `valid` are Dask arrays.

    Examples
    --------
    >>> water = np.full((100, 100), 0.9)
    >>> water[50, 50] = 0.3
    >>> int(refine(da.from_array(water, chunks=50)).labels.min())
    1
    """
    shape, count = _probabilities.grid_and_classes(np.shape(probabilities))
    given = _raster.as_dask("probabilities", probabilities, len(shape))
    used = _raster.check_mask("mask", mask, shape)
    values = _probabilities.class_numbers(class_values, count, nodata)
    strength, distances = _checks.number("strength", strength, 0), _contrast.distances(shape, 1, spacing)
    guide = scale = None
    if image is not None:
        known = ~da.ma.filled(da.isnan(given), True).any(axis=tuple(range(len(shape), given.ndim)))
        guide = _check_guide(image, known if used is None else known & used, channels)
        scale = guide.scale(value_range)

    def windows(tiling: Tiling) -> list[da.Array | None]:
        cut = (None if array is None else tiling.cut(array) for array in (given, used))
        return [*cut, None if guide is None else guide.images(tiling)]

    surveying = Tiling(given, [1 if guide is None else _core.BORDER_REACH] * len(shape), _core.TALLEST_BAND)
    calibration = surveying.gather(
        partial(_survey, scale), partial(_calibrate, distances, strength), *windows(surveying)
    )
    # The colour models are fitted twice.
    reach = _CONTEXT * max(strength, strength**0.5) + 2 * calibration.radius
    tiling = Tiling(given, [reach / distance for distance in distances], _core.TALLEST_BAND)
    job, fields = (
        partial(_label, scale, calibration, distances, values),
        {"labels": values.dtype, "valid": bool},
    )
    arrays = tiling.map(job, fields, *windows(tiling))
    return located(LazyResult(RefineResult, arrays), probabilities, image)


def _check_guide(image: ArrayLike, used: da.Array, channels: Channels) -> Raster:
    _images.check_channels(channels)
    pixels = _raster.as_dask("image", image, used.ndim)
    channels = _images.implied_channels(pixels, used.ndim, channels)
    _images.check_grid("image", pixels.shape, channels, used.shape)
    return Raster("image", pixels, used, channels, used.ndim)


def _read(
    scale: Scale | None, window: Window, probabilities: Array, mask: Mask | None, image: Image | None
) -> tuple[Probabilities, Array | None]:
    found = _probabilities.read(probabilities, mask)
    if image is None or scale is None:
        return found, None
    colours, shown = _contrast.colours_on_grid(image, window.shape, scale)
    return found.within(shown), colours


def _survey(
    scale: Scale | None, window: Window, probabilities: Array, mask: Mask | None, image: Image | None
) -> tuple[Survey, Array | None]:
    """The chunk's survey, and its highest value if that can show a mistake."""
    found, colours = _read(scale, window, probabilities, mask, image)
    highest = np.ma.filled(probabilities, 0).max() if _probabilities.may_be_hard_mask(probabilities) else None
    return _calibration.survey(found.labels, found.margins, colours, window.core), highest


def _calibrate(
    distances: list[float], strength: float, parts: list[tuple[Survey, Array | None]]
) -> Calibration:
    surveys, highest = zip(*parts, strict=True)
    _probabilities.refuse_hard_mask(np.array([highest]))
    return _calibration.calibrate(_calibration.joined(surveys), distances, strength)


def _label(
    scale: Scale | None,
    calibration: Calibration,
    distances: list[float],
    values: Array,
    window: Window,
    probabilities: Array,
    mask: Mask | None,
    image: Image | None,
) -> tuple[Array, Mask]:
    found, colours = _read(scale, window, probabilities, mask, image)
    labels = best_labels(found.values, found.labels, colours, calibration, distances)
    return values[labels], labels >= 0
