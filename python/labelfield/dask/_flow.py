"""Optical flow in chunks."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from .._input._images import Channels, Image, Range
from ..flow import FlowResult, _optical_flow, _recipe
from ..flow._recipe import State
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling, Window, join

# The recipe's blocks are pixels so many levels up.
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
    quality: Literal["fast", "accurate"] = "fast",
    first_mask: ArrayLike | None = None,
    second_mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> LazyResult[FlowResult]:
    """`labelfield.optical_flow`, lazily and in chunks: `flow` and `valid` are Dask arrays.

    `max_displacement` is the furthest that anything moves along an axis, in pixels. It sets the overlap.

    >>> import dask.array as da
    >>> scene = da.from_array(np.random.default_rng(0).random((203, 207)), chunks=128)
    >>> optical_flow(scene[:200, 7:], scene[3:, :200], max_displacement=16).flow[128, 128].compute().round()
    array([ 7., -3.], dtype=float32)
    """
    _checks.choice("quality", quality, _recipe.QUALITIES)
    reach = _checks.integer("max_displacement", max_displacement, 1, 2**14)
    pair = _raster.check_pair(
        ("first", "second"), (first, second), (first_mask, second_mask), channels, value_range
    )
    shape = pair[0].shape
    depth = max((math.isqrt(math.prod(shape)) // _THUMBNAIL).bit_length(), _FEWEST_LEVELS)
    plan = _Plan(shape, min(depth, _recipe.count_levels(shape)), _recipe.QUALITIES[quality], value_range)
    # Two pixels of the thumbnail hold its filters.
    shrinking = Tiling(pair[0].pixels, 2 * [2 << plan.depth], 1 << plan.depth)
    state = shrinking.survey(plan.shrink, plan.start, *(raster.images(shrinking) for raster in pair))

    block = 1 << plan.depth + _BLOCK
    tiling = Tiling(pair[0].pixels, 2 * [reach + _CONTEXT * block // 2], block)
    images = (raster.images(tiling, after=state) for raster in pair)
    return LazyResult(
        FlowResult, tiling.map(plan.finish, {"flow": (np.float32, 2), "valid": bool}, state, *images)
    )


class _Piece(NamedTuple):
    thumbnail: tuple[Window, Array]
    bends: Array
    gains: _recipe.Gains


@dataclass(frozen=True)
class _Plan:
    """The coarse levels run once, on a thumbnail of the whole pair, and the last `depth` on each chunk."""

    shape: tuple[int, ...]
    depth: int
    quality: _recipe.Quality
    value_range: Range | None

    def shrink(self, window: Window, *images: Image) -> _Piece:
        pair, gains = _optical_flow.intensities(images, self.value_range)
        halved = _recipe.build_levels(pair, self.depth - 1, is_masked=True)[-1]
        bends = _recipe.bends(pair[0], *window.find(_recipe.noise_lattice(self.shape)))
        return _Piece((window.halved(self.depth), np.dstack(halved)), bends, gains)

    def start(self, pieces: list[_Piece]) -> State:
        first, second = np.moveaxis(join([piece.thumbnail for piece in pieces]), 2, 0).copy()
        gains, count = pieces[0].gains, _recipe.count_levels(self.shape)
        noise = gains[0] * _recipe.noise_of(np.concatenate([piece.bends for piece in pieces]))
        state = State(_optical_flow.start(None, self.shape, count), None, gains, noise)
        if count == self.depth:
            return state
        levels = _recipe.build_levels((first, second), count - self.depth, is_masked=True)
        return _recipe.descend(levels, self.depth, state, self.quality, lambda: None)[0]

    def finish(self, window: Window, whole: State, *images: Image) -> tuple[Array, Array]:
        _recipe.require_memory(window.shape)
        if whole.vectors is None:
            state = whole._replace(flow=_optical_flow.start(None, window.shape, self.depth))
        else:
            blocks = window.halved(self.depth + _BLOCK).place
            state = whole._replace(
                flow=whole.flow[window.halved(self.depth).place].copy(),
                vectors=np.concatenate([direction[blocks] for direction in np.split(whole.vectors, 2)]),
            )
        pair, _ = _optical_flow.intensities(images, self.value_range)
        levels = _recipe.build_levels(pair, self.depth, is_masked=True)
        return _optical_flow.masked(*_recipe.estimate(levels, state, self.quality, lambda: None), images)
