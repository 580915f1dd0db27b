"""Stereo matching in chunks."""

import math
import warnings
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, pyramid
from .._arrays import Window
from .._input import _checks, _intensity
from .._input._checks import Array, Mask
from .._input._images import Channels, Image, Range
from .._results import located
from ..stereo import StereoResult, StereoWarning
from ..stereo._match import Quality
from ..stereo._range import Disparities, check_range
from ..stereo._result import calibrated
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling, join

# How far a pixel is swayed: by this many pixels, or cells of the coarsest level.
_CONTEXT = 96
_CONTEXT_CELLS = 24
# Planes are chosen for blocks of this many cells a side.
_BLOCK = 4
# The pair is calibrated and judged at under this side.
_THUMBNAIL = 2048


def match_stereo(
    left: ArrayLike,
    right: ArrayLike,
    disparity_range: Disparities | None = None,
    *,
    quality: Quality = "fast",
    left_mask: ArrayLike | None = None,
    right_mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> LazyResult[StereoResult]:
    """`labelfield.match_stereo` in chunks: `disparity`, `confidence` and `valid` are Dask arrays.

    The call reads the pair to calibrate it, and gives any `StereoWarning`. The range sets the overlap.

    >>> import dask.array as da
    >>> scene = da.from_array(np.random.default_rng(0).random((200, 307)), chunks=128)
    >>> float(match_stereo(scene[:, :300], scene[:, 7:], (0, 15)).disparity[128, 128].compute().round())
    7.0
    """
    _checks.choice("quality", quality, get_args(Quality))
    disparities = None if disparity_range is None else check_range(disparity_range)
    value_range = _intensity.check_range(value_range)
    pair = _raster.check_pair(("left", "right"), (left, right), (left_mask, right_mask), channels)
    calibration, warning, is_hopeless = _calibrate(pair, disparities, value_range)
    if warning:
        warnings.warn(warning, StereoWarning, stacklevel=2)

    (low, high), cell = calibration["disparity_range"], 2 << calibration["halvings"]
    context = max(_CONTEXT, _CONTEXT_CELLS * cell)
    plane = calibration["misalignment"]
    context += math.ceil(np.abs([plane["rows"], plane["per_row"], plane["per_column"]]) @ [1, *pair[0].shape])
    # Along a row a pixel needs its match, and the other pixels that could claim it.
    tiling = Tiling(pair[0].pixels, (context, context + max(high, -low, high - low)), _BLOCK * cell)
    job = partial(_match, calibration, pair[0].shape, "fast" if is_hopeless else quality, is_hopeless)
    arrays = tiling.map(
        job,
        {"disparity": np.float32, "confidence": np.float32, "valid": bool},
        *(raster.images(tiling) for raster in pair),
    )
    return located(LazyResult(StereoResult, arrays | calibrated(calibration)), left)


def _calibrate(
    pair: list[_raster.Raster], disparities: Disparities | None, value_range: Range | None
) -> tuple[dict[str, Any], str | None, bool]:
    surveyed = [raster.survey() for raster in pair]
    scale = _intensity.fit_scale(surveyed, value_range)
    halvings = (math.isqrt(math.prod(pair[0].shape)) // _THUMBNAIL).bit_length()
    tiling = Tiling(pair[0].pixels, (0, 0), 1 << halvings)
    planes = tiling.gather(
        partial(_shrink, scale, halvings), join, *(raster.images(tiling) for raster in pair)
    )
    left, left_mask, right, right_mask = np.moveaxis(planes, 2, 0).copy()
    return _core.calibrate_stereo(
        [(left, left_mask > 0), (right, right_mask > 0)],
        halvings=halvings,
        shape=pair[0].shape,
        surveys=[image.survey for image in surveyed],
        scale=scale,
        disparity_range=disparities,
    )


def _shrink(scale: _intensity.Scale, halvings: int, window: Window, *images: Image) -> tuple[Window, Array]:
    """Each image and then its mask, halved."""
    planes = []
    for image in images:
        planes += [
            _core.intensity(image, scale),
            np.ones(image.shape, bool) if image.mask is None else image.mask,
        ]
    return window.halved(halvings), np.dstack([pyramid.build(plane, halvings + 1)[-1] for plane in planes])


def _match(
    calibration: dict[str, Any],
    shape: tuple[int, ...],
    quality: Quality,
    is_hopeless: bool,
    window: Window,
    *images: Image,
) -> tuple[Array, Array, Mask]:
    own = _for_window(calibration, shape, window)
    disparity, confidence, valid, *_ = _core.match_stereo(images, quality=quality, calibration=own)
    return disparity, confidence * (not is_hopeless), valid & (not is_hopeless)


def _for_window(calibration: dict[str, Any], shape: tuple[int, ...], window: Window) -> dict[str, Any]:
    """The misalignment at the window's centre, and the planes from its first cell."""

    def moved(plane: dict[str, float], level: str, down: float, right: float) -> dict[str, float]:
        return plane | {level: plane[level] + plane["per_row"] * down + plane["per_column"] * right}

    (rows, columns), cell = window.place, 2 << calibration["halvings"]
    centre = (rows.start + rows.stop - shape[0]) / 2, (columns.start + columns.stop - shape[1]) / 2
    left = shape[1] - columns.stop if calibration["is_mirrored"] else columns.start
    return calibration | {
        "misalignment": moved(calibration["misalignment"], "rows", *centre),
        "planes": [moved(plane, "level", rows.start / cell, left / cell) for plane in calibration["planes"]],
    }
