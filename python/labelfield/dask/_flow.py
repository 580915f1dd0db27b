"""Optical flow in chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Window
from .._input import _checks, _images, _intensity
from .._input._checks import Array, Spacing
from .._input._images import Channels, Image, Range
from .._results import located
from ..flow import FlowResult
from ..flow._optical_flow import Quality, check_spacing
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling, join

# The most pixels that are left for the coarse levels, which run in one piece.
_THUMBNAIL = 2048**2
# The default `max_displacement` for each rank. A volume's overlap grows with its cube.
_REACH = {2: 64, 3: 16}


class _Whole(NamedTuple):
    """The two frames and the job, for the core. An image is one plane."""

    shape: tuple[int, ...]
    spacing: list[float] | None
    quality: Quality
    calibration: dict[str, Any]
    reach: int
    thumbnail: int


def optical_flow(
    first: ArrayLike,
    second: ArrayLike,
    *,
    max_displacement: int | None = None,
    quality: Quality = "fast",
    first_mask: ArrayLike | None = None,
    second_mask: ArrayLike | None = None,
    channels: Channels = None,
    spacing: Spacing = 1.0,
    value_range: Range | None = None,
) -> LazyResult[FlowResult]:
    """Run `labelfield.optical_flow` in chunks.

    The call reads the frames to calibrate them, and to find the coarse motion.

    Parameters
    ----------
    first, second : array_like
        Two frames or volumes of the same size, as Dask, Zarr or other arrays.
    max_displacement : int, optional
        The furthest that anything moves along an axis: by default 64 pixels, or 16 voxels. It sets the
        overlap, and longer vectors are not valid.
    quality : {"fastest", "fast", "accurate"}, optional
        ``"fastest"`` is the roughest, and ``"accurate"`` follows smaller objects and sharper borders.
    first_mask, second_mask : array_like, optional
        True for the pixels to use.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, each scaled on its own, or ``"none"`` for grey volumes.
    spacing : float or sequence of float, optional
        The distance between a volume's voxels. The flow stays in voxels.
    value_range : (float, float), optional
        The values of black and white. By default each frame has its own.

    Returns
    -------
    LazyResult
        A `labelfield.FlowResult` whose `flow`, `confidence` and `valid` are Dask arrays.

    Examples
    --------
    >>> import dask.array as da
    >>> scene = da.from_array(np.random.default_rng(0).random((203, 207)), chunks=128)
    >>> optical_flow(scene[:200, 7:], scene[3:, :200], max_displacement=16).flow[128, 128].compute().round()
    array([ 7., -3.], dtype=float32)
    """
    _checks.choice("quality", quality, get_args(Quality))
    _images.check_channels(channels)
    rank = max(len(_images.grid_of(np.shape(first), channels)), 2)
    reach = _REACH[rank] if max_displacement is None else max_displacement
    reach = _checks.integer("max_displacement", reach, 1, 2**14)
    steps, value_range = check_spacing(spacing, rank), _intensity.check_range(value_range)
    pair = _raster.check_pair(("first", "second"), (first, second), (first_mask, second_mask), channels, rank)
    calibration = _core.calibrate_flow([raster.survey().survey for raster in pair], value_range=value_range)
    whole = _Whole(_in_planes(pair[0].shape, 1), steps, quality, calibration, reach, _THUMBNAIL)
    layout = {name: sides[-rank:] for name, sides in _core.flow_layout(whole).items()}

    # Two pixels of the thumbnail hold its filters.
    shrinking = Tiling(pair[0].pixels, [2 * side for side in layout["pixel"]], layout["pixel"])
    coarse = shrinking.survey(
        partial(_shrink, whole, layout["pixel"]),
        partial(_solve_coarse, whole),
        *(raster.images(shrinking) for raster in pair),
    ).persist()
    # It is too large to travel in the graph, so on a cluster it stays there, and this waits for it.
    delayed(bool)(coarse).compute()

    tiling = Tiling(pair[0].pixels, [reach + context for context in layout["context"]], layout["block"])
    fields = {"flow": (np.float32, rank), "valid": bool, "confidence": np.float32}
    images = (raster.images(tiling) for raster in pair)
    return located(
        LazyResult(FlowResult, tiling.map(partial(_solve_chunk, whole), fields, coarse, *images)), first
    )


def _in_planes(axes: tuple[int, ...], planes: int) -> tuple[int, ...]:
    return (planes, *axes)[-3:]


def _shrink(whole: _Whole, pixel: list[int], window: Window, *images: Image) -> tuple[Window, Array]:
    shape, small = _in_planes(window.shape, 1), window.in_cells(pixel)
    frames = [
        _core.flow_thumbnail(whole, image, index=index, shape=shape) for index, image in enumerate(images)
    ]
    return small, np.stack(frames, axis=-1).reshape(*small.shape, 2)


def _solve_coarse(whole: _Whole, pieces: list[tuple[Window, Array]]) -> dict[str, Any] | None:
    return _core.coarse_flow(whole, [np.array(frame, ndmin=3) for frame in np.moveaxis(join(pieces), -1, 0)])


def _solve_chunk(
    whole: _Whole, window: Window, coarse: dict[str, Any] | None, first: Image, second: Image
) -> tuple[Array, Array, Array]:
    origin, shape = _in_planes(tuple(span.start for span in window.place), 0), _in_planes(window.shape, 1)
    return _core.chunk_flow(whole, first, second, origin=origin, shape=shape, coarse=coarse)
