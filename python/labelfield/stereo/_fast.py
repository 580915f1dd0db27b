"""The default recipe: belief propagation over every disparity on 2×2 cells, then over five on each level."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .. import _core, pyramid
from .._input._checks import Array, Mask
from ..mrf._pairwise import Linear
from ._levels import LARGEST_DISPARITY, Disparities, Level, Map, Pair

# Smoothness in the matching cost's units, and the lower cap that lets disparity jump at an image edge.
_CELLS = Linear(4, cap=56), 8
_PIXELS = Linear(20, cap=110), 4
# A step in intensity is an edge from this size, or this many times the image's median step.
_EDGE = 7
_EDGE_OVER_NOISE = 3.5
# Good matches have beliefs near 15, and chance matches of textures near 60.
_WORST_BELIEF = 56
# Of the 25 cells around a believable one, this many agree with it.
_SUPPORT = 15
# The pair is halved until the search over every disparity has at most this many costs, one byte each.
_LARGEST_SEARCH = 2**26
# Ranges are estimated at this width or less.
_THUMBNAIL = 256
# Peak working memory beside the search.
_BYTES_PER_PIXEL = 24


def build_levels(pair: Pair, disparities: Disparities, steps: tuple[float, ...] = ()) -> list[Level]:
    """The levels that `match` needs, finest first. A chunk has `steps`: one for each level, and the cells."""
    height, width = pair[0].pixels.shape
    _core.require_memory(_BYTES_PER_PIXEL * height * width)
    levels = [Level(pair, reachable(disparities, width), steps)]
    for _ in range(len(steps) - 2 if steps else count_halvings((height, width), levels[0].disparities)):
        levels.append(levels[-1].halved())
    return levels


def reachable(disparities: Disparities, width: int) -> Disparities:
    """The range, without the disparities that match nothing."""
    low, high = disparities
    return min(max(low, 1 - width), high), max(min(high, width - 1), low)


def count_halvings(shape: tuple[int, ...], disparities: Disparities) -> int:
    (low, high), count = disparities, 0
    while search_size(shape, high - low + 1) > _LARGEST_SEARCH:
        shape, low, high, count = tuple(-(-side // 2) for side in shape), low // 2, -(-high // 2), count + 1
    return count


def match(levels: list[Level], advance: Callable[[], object]) -> tuple[NDArray[np.float32], Mask]:
    """Disparities and their validity. Calls `advance` after the search and after each level."""
    coarsest = levels[-1]
    cells = _search(coarsest)
    low, high = coarsest.disparities
    whole = _core.median(_core.fill(cells, fallback=min(max(0, low), high)))
    advance()
    for level in reversed(levels):
        whole = choose(level, whole, 1 if level is coarsest else 2)
        advance()
    return finish(levels[0], whole, cells, len(levels))


def choose(level: Level, coarse: Map, scale: int) -> Map:
    """A level's disparities, near `scale` times those of its 2×2 cells."""
    candidates = _core.candidates(coarse, scale, level.disparities)
    smoothness = _smoothness(level.pair[0].pixels, level.steps, *_PIXELS)
    return _core.median(_core.match_candidates(level.pair, candidates, smoothness))


def finish(level: Level, whole: Map, checked: Map, halvings: int) -> tuple[NDArray[np.float32], Mask]:
    """Fractions and validity, given the believable disparities of a level that is `halvings` coarser."""
    disparity = _core.subpixel(level.pair, whole, level.disparities)
    _core.extend_margins(disparity, level.disparities)
    return disparity, _core.validate(level.pair, whole, checked, halvings)


def survey(pair: Pair, scale: int = 1) -> tuple[NDArray[np.int64], int]:
    """The believable disparities of a thumbnail, of either sign, and the pixels in one of its own."""
    level = Level(pair, (0, 0))
    while level.shape[1] > _THUMBNAIL or search_size(level.shape, 1) * level.shape[1] > _LARGEST_SEARCH:
        level, scale = level.halved(), 2 * scale
    reach = level.shape[1] * 3 // 5
    cells = _search(Level(level.pair, (-reach, reach)))
    cells = _core.despeckle(cells, _SUPPORT)
    return scale * cells[cells != _core.UNKNOWN].astype(np.int64), scale


def estimate_range(pair: Pair, shrunk: int = 1) -> Disparities:
    """A generous range: too wide costs a little time, and too narrow loses the nearest objects.

    `pair` may be `shrunk` times smaller than the images that the range is for.
    """
    found, scale = survey(pair, shrunk)
    if not found.size:
        reach = min(shrunk * pair[0].pixels.shape[1] // 4, LARGEST_DISPARITY)
        return -reach, reach
    # Disparities are negative if the cameras are swapped. Near objects can be small; the background is not.
    sign = -1 if np.median(found) < 0 else 1
    far, near = np.quantile(sign * found, (0.02, 0.998))
    slack = 2 * scale + 2
    lowest, highest = far - 0.4 * (near - far) - slack, near + 0.2 * (near - far) + slack
    # With parallel cameras, nothing lies beyond disparity 0.
    if far > scale:
        lowest = max(lowest, 0)
    low, high = np.clip(sorted((sign * lowest, sign * highest)), -LARGEST_DISPARITY, LARGEST_DISPARITY)
    return math.floor(low), math.ceil(high)


def _search(level: Level) -> Map:
    """The disparity of each 2×2 cell, or UNKNOWN where it is occluded or not believable."""
    smoothness = _smoothness(pyramid.halve(level.pair[0].pixels), level.steps[1:], *_CELLS)
    cells, belief = _core.match_cells(level.pair, level.disparities, smoothness)
    # Neighbours have less to disagree about in a narrow range, so chance matches have lower beliefs there.
    worst = min(_WORST_BELIEF, 12 + 3 * level.count)
    return _core.despeckle(_core.drop_collisions(level.pair, cells, belief, worst), _SUPPORT)


def _smoothness(
    guide: Array, steps: tuple[float, ...], pairwise: Linear, across_edges: int
) -> tuple[Linear, tuple[Array, Array]]:
    step = steps[0] if steps else _core.median_step(guide)
    edge = min(max(_EDGE, round(_EDGE_OVER_NOISE * step)), 255)
    return pairwise, _core.contrast_caps(guide, edge, (255, across_edges))


def search_size(shape: tuple[int, ...], count: int, cell: int = 2) -> int:
    # The solver works on tiles of up to 64×64 cells, so a thin image costs more than its area.
    return math.prod(max(side // cell, 64) for side in shape) * count
