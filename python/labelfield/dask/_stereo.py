"""Stereo matching in chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks, _images, _intensity
from .._input._checks import Array
from .._input._images import Channels, Image, Range
from ..stereo import StereoResult, _accurate, _diagnosis, _fast
from ..stereo._levels import Disparities, check_range
from ..stereo._match import Quality
from . import _raster, _stereo_surveys
from ._result import LazyResult
from ._tiling import Tiling, Window

# How far a pixel is swayed: by this many pixels, or cells of the coarsest level.
_CONTEXT = 96
_CONTEXT_CELLS = 24
# The pyramid is as deep as the whole image's, up to this side. A larger image should not lose more detail.
_LARGEST_SIDE = 2**14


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
    """`labelfield.match_stereo`, lazily and in chunks: `disparity` and `valid` are Dask arrays.

    `disparity_range` sets the overlap, so if it is left out, this call reads the pair to estimate it.
    There is no `StereoWarning`.

    >>> import dask.array as da
    >>> scene = da.from_array(np.random.default_rng(0).random((200, 307)), chunks=128)
    >>> float(match_stereo(scene[:, :300], scene[:, 7:], (0, 15)).disparity[128, 128].compute().round())
    7.0
    """
    _checks.choice("quality", quality, get_args(Quality))
    disparities = None if disparity_range is None else check_range(disparity_range)
    pair = _raster.check_pair(
        ("left", "right"), (left, right), (left_mask, right_mask), channels, value_range
    )
    disparities = disparities or _stereo_surveys.estimate_range(pair, value_range).compute()
    low, high = _fast.reachable(disparities, pair[0].shape[1])
    halvings = _fast.count_halvings(tuple(min(side, _LARGEST_SIDE) for side in pair[0].shape), (low, high))
    steps = _stereo_surveys.median_steps(pair, value_range, halvings + 2)

    cell = 2 << halvings
    context = max(_CONTEXT, _CONTEXT_CELLS * cell)
    # Along a row a pixel needs its match, and the other pixels that could claim it.
    tiling = Tiling(pair[0].pixels, (context, context + max(high, -low, high - low)), cell)
    job, fields = partial(_match, disparities, quality, value_range), {"disparity": np.float32, "valid": bool}
    arrays = tiling.map(job, fields, steps, *(raster.images(tiling, after=steps) for raster in pair))
    return LazyResult(StereoResult, {**arrays, "disparity_range": disparities})


def _match(
    disparities: Disparities,
    quality: Quality,
    value_range: Range | None,
    _: Window,
    steps: tuple[float, ...],
    *images: Image,
) -> tuple[Array, Array]:
    left, right = _intensity.grey_bytes(images, value_range)
    levels = _fast.build_levels((left, right), disparities, steps)
    disparity, valid = _fast.match(levels, lambda: None)
    if _diagnosis.is_blank(left.pixels) or _diagnosis.is_blank(right.pixels):
        valid[:] = False
    if quality == "accurate" and valid.any():
        colours = _intensity.filled_colours(images, value_range)
        disparity, valid = _accurate.improve(levels[0], colours, disparity, valid, lambda: None)
    return _images.masked_as_nan(disparity, left.mask), valid
