"""The accurate recipe: each view tries every disparity at every pixel, and then learns what is hidden."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core
from .._input._checks import Array, Floats, Mask
from ..mrf._pairwise import Linear
from . import _fast, _views
from ._levels import Level, Map

# The smoothness's slope, and its cap between like colours and across an edge: for each view, and at last.
_EACH = 4, 50, 5
_LAST = 8, 90, 4
# The cap falls by a factor e over this many levels of blurred colour, times the root of the median step.
_EDGE = 3.8
_BLUR = 0.9
# Of the 25 pixels around a believable one, this many agree with it.
_SUPPORT = 12
# The pair is halved until the search has at most this many costs, one byte each.
_LARGEST_SEARCH = 2**31


def improve(
    finest: Level, colours: Sequence[Array], disparity: Floats, valid: Mask, advance: Callable[[], object]
) -> tuple[NDArray[np.float32], Mask]:
    """Better disparities and their validity, from those of the fast recipe."""
    levels, views = [finest], [_three_channels(each) for each in colours]
    while _fast.search_size(levels[-1].shape, levels[-1].count, 1) > _LARGEST_SEARCH:
        levels.append(levels[-1].halved())
        views = [_core.shrink(view[None], (1, 2, 2))[0] for view in views]
        disparity, valid = disparity[::2, ::2] * np.float32(0.5), valid[::2, ::2]
    level, (low, high) = levels[-1], levels[-1].disparities
    pair, (left, right) = _views.alike(level.pair, views, disparity, valid)
    edge = _EDGE * max(level.steps[0] if level.steps else _core.median_step(level.pair[0].pixels), 1) ** 0.5
    guide, right_guide = (
        _arrays.blur(view[..., None].astype(np.float32), _BLUR)[..., 0] for view in (left, right)
    )

    forth = _core.match_pixels(pair, (left, right), (low, high), None, _smoothness(guide, edge, *_EACH))
    back = _core.match_pixels(
        pair[::-1], (right, left), (-high, -low), None, _smoothness(right_guide, edge, *_EACH)
    )
    advance()
    sight = _confirmed(forth, back), _confirmed(back, forth)
    whole = _core.match_pixels(pair, (left, right), (low, high), sight, _smoothness(guide, edge, *_LAST))
    whole = _core.median(_core.guided_median(whole, left))
    checked = _confirmed(whole, back)
    for finer in reversed(levels[:-1]):
        whole = _fast.choose(finer, whole, 2)
    advance()
    return _fast.finish(finest, whole, checked, len(levels) - 1)


def _confirmed(own: Map, other: Map) -> Map:
    return _core.despeckle(_core.confirm(own, other), _SUPPORT)


def _three_channels(colours: Array) -> Array:
    """Grey is repeated, and bands are averaged in thirds."""
    if (count := colours.shape[2]) <= 3:
        return colours if count == 3 else np.take(colours, np.arange(3) % count, axis=2)
    return (
        np.dstack([third.mean(axis=2) for third in np.array_split(colours, 3, axis=2)])
        .round()
        .astype(np.uint8)
    )


def _smoothness(
    guide: Floats, edge: float, slope: int, within: int, across: int
) -> tuple[Linear, tuple[Array, Array]]:
    caps = across + (within - across) * np.exp(-np.arange(256) / edge)
    return Linear(slope, cap=within), _core.graded_caps(guide, np.rint(caps).astype(np.uint8).tobytes())
