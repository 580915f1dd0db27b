"""The default recipe. On each level, blocks choose whole vectors, and pixels refine them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _core, pyramid
from .._input import _checks
from .._input._checks import Mask
from ..mrf import _contrast
from ..mrf._pairwise import Linear

Floats = NDArray[np.float32]
Vectors = NDArray[np.int16]
# Two intensity images, with NaN where masked.
Pair = tuple[Floats, Floats]
Gains = tuple[float, float]

# Each is (down, right, u, v): the vector of the block that far away, plus (u, v).
_STEPS = [(0, 0, 0, 0), (0, 0, 1, 0), (0, 0, -1, 0), (0, 0, 0, 1), (0, 0, 0, -1)]
_NEAR = [*_STEPS, (0, 1, 0, 0), (0, -1, 0, 0), (1, 0, 0, 0), (-1, 0, 0, 0)]
_FAR = [*_NEAR, (2, 2, 0, 0), (2, -2, 0, 0), (-2, 2, 0, 0), (-2, -2, 0, 0)]
_RADIUS = 12
# Blank areas would match by their noise, so smaller differences are ignored, up to this many grey levels.
_MARGIN = 1
# The share of the noise that survives halving.
_HALVED_NOISE = 0.45
# In differing bits, of which chance gives 64: the smoothness, the highest cost, and that of an unseen match.
_SMOOTHNESS = Linear(2, cap=12)
_COSTS = 56, 20
# When occlusions are filled, a step of one grey level counts as this many blocks.
_DETOUR = 0.4
# The pair is halved until its short side is under this.
_COARSEST = 32
_BYTES_PER_PIXEL = 64


@dataclass(frozen=True)
class Refinement:
    """The fields of the core's ``Refinement``."""

    smoothness: float
    edges: float
    rounds: int
    sweeps: int
    blur: float = 0.3
    noise: float = 4
    softness: tuple[float, float] = 0.03, 1e-4
    relaxation: float = 1.9


class Quality(NamedTuple):
    finest_search: int
    """The last level with whole vectors. The coarser ones also search widely."""
    rounds: tuple[int, int]
    """How often blocks choose between their neighbours' vectors, on that level and on the coarser ones."""
    warps: tuple[list[Refinement], list[Refinement]]
    """On the finest level, and on the others."""


class State(NamedTuple):
    """What a level hands to the next."""

    flow: Floats
    vectors: Vectors | None
    """Those of its blocks, forwards and below that backwards. None before the coarsest level."""
    gains: Gains
    """The factors that make grey levels of the two images."""
    noise: float
    """In grey levels."""


# Few sweeps converge only with less smoothing.
QUALITIES = {
    "fast": Quality(1, (1, 2), ([Refinement(0.6, 0.025, 1, 4, blur=0)], [Refinement(0.6, 0.025, 3, 5)])),
    "accurate": Quality(0, (3, 4), (2 * [Refinement(1.2, 0.015, 4, 5)], 3 * [Refinement(0.8, 0.015, 4, 5)])),
}


def count_levels(shape: tuple[int, ...]) -> int:
    return ((min(shape) - 1) // (_COARSEST - 1)).bit_length() + 1


def require_memory(shape: tuple[int, ...]) -> None:
    _checks.room("first", shape, _BYTES_PER_PIXEL)


def estimate(
    levels: list[Pair], state: State, quality: Quality, advance: Callable[[], object]
) -> tuple[Floats, Mask]:
    """The flow and its validity. `levels` go two beyond the first one that is left to do."""
    state, good = descend(levels, 0, state, quality, advance)
    shift = 2 + min(quality.finest_search, len(levels) - 3)
    return state.flow, _core.visible(state.flow, good, shift).view(bool)


def descend(
    levels: list[Pair], finest: int, state: State, quality: Quality, advance: Callable[[], object]
) -> tuple[State, NDArray[np.uint8]]:
    """Carry on down to ``levels[0]``, which is level `finest`. Also gives the last consistent blocks."""
    flow, vectors, gains, noise = state
    for place in reversed(range(len(levels) - 2)):
        index, pair, is_coarsest = finest + place, levels[place], vectors is None
        if not is_coarsest:
            flow = _core.enlarge(flow, pair[0].shape)
        if is_coarsest or index >= quality.finest_search:
            before = _core.whole_vectors(flow, vectors)
            stride = 1 if is_coarsest else 2 if index > quality.finest_search else None
            margin = min(2 * noise * _HALVED_NOISE**index, _MARGIN)
            blocks = _core.Blocks(*pair, [margin / gain for gain in gains])
            vectors = _search(blocks, before, stride, quality.rounds[stride is not None])
            consistent = _core.consistent(vectors, 1)
            # Two levels up, a pixel is a block.
            guide = np.concatenate(
                [image * (_DETOUR * gain) for image, gain in zip(levels[place + 2], gains, strict=True)]
            )
            vectors = _core.spread(vectors, consistent, guide)
            _core.adopt(flow, before, vectors)
            good = consistent[: len(consistent) // 2]
        if is_coarsest:
            # Either measure alone can be fooled: by what enters the frame, or by a blank thumbnail.
            gains = gains[0], sorted((*gains, gains[0] * _contrast_ratio(pair, flow, good)))[1]
        for warp in quality.warps[index > 0]:
            flow = _core.refine_flow(pair, flow, gains, warp)
        advance()
    return State(flow, vectors, gains, noise), good


def build_levels(pair: Pair, count: int, is_masked: bool) -> list[Pair]:
    def halve(image: Floats) -> Floats:
        # Looking for NaN takes as long as halving.
        return (
            pyramid.halve(image, filter="gaussian")
            if is_masked
            else _core.halve(image, pyramid.FILTERS["gaussian"])
        )

    levels = [pair]
    for _ in range(count + 1):
        levels.append((halve(levels[-1][0]), halve(levels[-1][1])))
    return levels


def _search(blocks: _core.Blocks, vectors: Vectors, stride: int | None, rounds: int) -> Vectors:
    """Better whole vectors, first from a wide search if it has a stride."""
    height, width, _ = vectors.shape
    caps = _contrast.no_caps(height, width)
    # The two directions are one problem, which fills the solver's vectors better.
    caps[0][height // 2 - 1] = 0
    if stride:
        vectors = blocks.improve(vectors, (_STEPS, _RADIUS, stride, *_COSTS), (_SMOOTHNESS, caps))
    for moves in [_FAR] + [_NEAR] * (rounds - 1):
        vectors = blocks.improve(vectors, (moves, 0, 1, *_COSTS), (_SMOOTHNESS, caps))
    return vectors


def noise_lattice(shape: tuple[int, ...]) -> list[NDArray[np.int64]]:
    """The rows and columns where the noise is sampled, by a pixel and the two to its right."""
    return [np.arange(0, side - 2 * axis, side // 24 | 1) for axis, side in enumerate(shape)]


def bends(image: Floats, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> Floats:
    left, middle, right = (image[rows[:, None], columns + step] for step in range(3))
    return np.abs(left - 2 * middle + right).ravel()


def noise_of(bends: Floats) -> float:
    """The standard deviation of white noise that would bend the flattest fifth of the rows as much."""
    sizes = _arrays.sorted_finite(bends)
    return float(sizes[len(sizes) // 5]) / (0.253 * 6**0.5) if sizes.size else 0


def _contrast_ratio(pair: Pair, flow: Floats, good: NDArray[np.uint8]) -> float:
    """The first image's contrast over the second's, where they show the same."""
    # Whole steps, because interpolation lowers contrast.
    both = np.array([pair[0], _core.warp(pair[1][..., None], np.rint(flow))[..., 0]], np.float64)
    known = np.isfinite(both[0] + both[1])
    visible = known & _core.visible(flow, good, 2).view(bool)
    values = both[:, visible if 4 * np.count_nonzero(visible) > visible.size else known]
    first, second = values.std(axis=1) if values.size else (0, 0)
    return float(first / second) if min(first, second) > 0 else 1.0
