"""Optical flow in chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

import math
from functools import partial
from typing import Any, get_args

import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Window
from .._input import _checks, _intensity
from .._input._checks import Array
from .._input._images import Channels, Image, Range
from .._results import located
from ..flow import FlowResult
from ..flow._optical_flow import Quality
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling, join

# The estimator's blocks are pixels so many levels up.
_BLOCK = 2
# Chunks run at least this many levels, and leave a pair of under this side for the others.
_FEWEST_LEVELS = 2
_THUMBNAIL = 2048
# This many of a chunk's largest blocks sway a pixel.
_CONTEXT = 8


def optical_flow(
    first: ArrayLike,
    second: ArrayLike,
    *,
    max_displacement: int = 64,
    quality: Quality = "fast",
    first_mask: ArrayLike | None = None,
    second_mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> LazyResult[FlowResult]:
    """`labelfield.optical_flow` in chunks: `flow` and `valid` are Dask arrays.

    The call reads the frames to calibrate them, and to find the coarse motion.
    `max_displacement` is the furthest that anything moves along an axis, in pixels. It sets the overlap.

    >>> import dask.array as da
    >>> scene = da.from_array(np.random.default_rng(0).random((203, 207)), chunks=128)
    >>> optical_flow(scene[:200, 7:], scene[3:, :200], max_displacement=16).flow[128, 128].compute().round()
    array([ 7., -3.], dtype=float32)
    """
    _checks.choice("quality", quality, get_args(Quality))
    reach = _checks.integer("max_displacement", max_displacement, 1, 2**14)
    value_range = _intensity.check_range(value_range)
    pair = _raster.check_pair(("first", "second"), (first, second), (first_mask, second_mask), channels)
    calibration = _core.calibrate_flow([raster.survey().survey for raster in pair], value_range=value_range)

    shape = pair[0].shape
    depth = max((math.isqrt(math.prod(shape)) // _THUMBNAIL).bit_length(), _FEWEST_LEVELS)
    # Two pixels of the thumbnail hold its filters.
    shrinking = Tiling(pair[0].pixels, 2 * [2 << depth], 1 << depth)
    coarse = shrinking.survey(
        partial(_shrink, calibration, depth),
        partial(_solve_coarse, shape, depth, quality, calibration),
        *(raster.images(shrinking) for raster in pair),
    ).persist()
    # It is too large to travel in the graph, so on a cluster it stays there, and this waits for it.
    delayed(bool)(coarse).compute()

    block = 1 << depth + _BLOCK
    tiling = Tiling(pair[0].pixels, 2 * [reach + _CONTEXT * block // 2], block)
    job, fields = partial(_solve_chunk, quality, calibration), {"flow": (np.float32, 2), "valid": bool}
    return located(
        LazyResult(FlowResult, tiling.map(job, fields, coarse, *(raster.images(tiling) for raster in pair))),
        first,
    )


def _shrink(calibration: dict[str, Any], depth: int, window: Window, *images: Image) -> tuple[Window, Array]:
    frames = zip(images, calibration["scales"], strict=True)
    return window.halved(depth), np.dstack([_core.flow_thumbnail(*frame, depth=depth) for frame in frames])


def _solve_coarse(
    shape: tuple[int, ...],
    depth: int,
    quality: Quality,
    calibration: dict[str, Any],
    pieces: list[tuple[Window, Array]],
) -> dict[str, Any] | None:
    thumbnails = list(np.moveaxis(join(pieces), 2, 0))
    return _core.coarse_flow(thumbnails, shape=shape, depth=depth, quality=quality, calibration=calibration)


def _solve_chunk(
    quality: Quality,
    calibration: dict[str, Any],
    window: Window,
    coarse: dict[str, Any] | None,
    first: Image,
    second: Image,
) -> tuple[Array, Array]:
    origin = [span.start for span in window.place]
    return _core.chunk_flow(
        first, second, origin=origin, coarse=coarse, quality=quality, calibration=calibration
    )
