"""The method of Dvornikov and Goshin as written: block costs, and a pyramid of corrections."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, pyramid
from .._input import _checks, _images, _intensity
from .._input._checks import Mask
from .._input._images import Channels
from .._input._intensity import Grey
from .._results import Stored
from ..mrf._minimize import minimize
from ..mrf._model import Model, over_candidates
from ..mrf._pairwise import Form, Linear
from ._range import Disparities, check_range


@dataclass(frozen=True, kw_only=True)
class Paper(Stored, module="labelfield.stereo"):
    """The method of Dvornikov and Goshin, for ``match_stereo(..., method=Paper(...))``.

    It uses intensities as given, and its defaults are for 0 to 255. Disparities are whole numbers.

    Parameters
    ----------
    levels : int, optional
        Levels of the pyramid. The coarsest tries every disparity; 1 is plain belief propagation.
    corrections : int, optional
        Labels on each finer level: consecutive disparities around twice the parent's.
    iterations : int, optional
        Iterations on each level.
    target_energy : float, optional
        Stop early once the full-resolution energy is this or lower.
    block : int, optional
        The odd side of the blocks whose mean absolute difference is the data cost.
    pairwise : Potts, Binary, Linear or Quadratic, optional
        The smoothness cost.
    outside : float, optional
        The data cost of a match that is outside the right image, or masked.

    References
    ----------
    .. [1] D. A. Dvornikov and E. V. Goshin. Параллельная реализация алгоритма итеративного распространения
       доверия в задаче сопоставления изображений. Samara University.
    """

    levels: int = 2
    corrections: int = 8
    iterations: int = 5
    target_energy: float | None = None
    block: int = 5
    pairwise: Form = Linear(16)  # noqa: RUF009 (it is immutable)
    outside: float = 12

    def __post_init__(self) -> None:
        _checks.integer("levels", self.levels, 1, 16)
        _checks.integer("corrections", self.corrections, 1, 256)
        _checks.integer("iterations", self.iterations, 1, 2**31)
        _checks.integer("block", self.block, 1, 255)
        _checks.number("outside", self.outside, -_checks.LARGEST, _checks.LARGEST)
        if self.target_energy is not None:
            _checks.number("target_energy", self.target_energy)
        if not isinstance(self.pairwise, Form):
            raise TypeError(f"pairwise is {self.pairwise!r}; expected Potts, Binary, Linear or Quadratic")


class _Level(NamedTuple):
    pair: list[Grey]
    disparities: Disparities

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pair[0].pixels.shape

    @property
    def labels(self) -> int:
        return self.disparities[1] - self.disparities[0] + 1

    def halved(self) -> "_Level":
        pair = [
            Grey(pyramid.halve(grey), None if mask is None else pyramid.halve(mask))
            for grey, mask in self.pair
        ]
        return _Level(pair, (self.disparities[0] // 2, -(-self.disparities[1] // 2)))


def model(
    left: ArrayLike,
    right: ArrayLike,
    disparity_range: Disparities,
    *,
    block: int = Paper.block,
    pairwise: Form = Paper.pairwise,
    outside: float = Paper.outside,
    left_mask: ArrayLike | None = None,
    right_mask: ArrayLike | None = None,
    channels: Channels = None,
) -> Model:
    """The stereo energy of Dvornikov and Goshin, for any solver. It uses intensities as given.

    Parameters
    ----------
    left, right : array_like
        A rectified pair of the same size.
    disparity_range : (int, int)
        The lowest and highest disparity, inclusive and of either sign.
    block : int, optional
        The odd side of the blocks whose mean absolute difference is the data cost.
    pairwise : Potts, Binary, Linear or Quadratic, optional
        The smoothness cost. The default is for intensities from 0 to 255.
    outside : float, optional
        The data cost of a match that is outside the right image, or masked.
    left_mask, right_mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.

    Returns
    -------
    Model
        Label k is the disparity ``disparity_range[0] + k``.

    References
    ----------
    .. [1] D. A. Dvornikov and E. V. Goshin. Параллельная реализация алгоритма итеративного распространения
       доверия в задаче сопоставления изображений. Samara University.

    Examples
    --------
    >>> import labelfield as lf
    >>> scene = np.random.default_rng(0).integers(0, 256, (20, 43))
    >>> labels = lf.minimize(lf.stereo.model(scene[:, :40], scene[:, 3:], (0, 7))).labels
    >>> int(np.median(labels))
    3
    """
    options = Paper(block=block, pairwise=pairwise, outside=outside)
    low, high = check_range(disparity_range)
    _checks.room("left", np.shape(left)[:2], 8 * (high - low + 2))
    images = _images.check_pair(("left", "right"), (left, right), (left_mask, right_mask), channels)
    level = _first_level(images, (low, high))
    return _model(level, np.int16(level.disparities[0]), level.labels, options)


def _first_level(images: tuple[_images.Image, _images.Image], disparities: Disparities) -> _Level:
    return _Level(_intensity.greys_for_models(("left", "right"), images), disparities)


def match(
    images: tuple[_images.Image, _images.Image],
    disparities: Disparities,
    options: Paper,
    advance: Callable[[], object],
) -> tuple[NDArray[np.float32], Mask]:
    """Disparities, and whether each has an unhidden match. Calls `advance` after each level."""
    finest = _first_level(images, disparities)
    levels = [finest]
    while len(levels) < options.levels:
        levels.append(levels[-1].halved())
    whole = None
    for level in reversed(levels):
        low, high = level.disparities
        if whole is None:
            offset, energy = low, _model(level, np.int16(low), level.labels, options)
        else:
            count = min(options.corrections, level.labels)
            first = np.clip(2 * whole - (count - 1) // 2, low, high - count + 1).astype(np.int16)
            candidates = first[:, None] + np.arange(count, dtype=np.int16)[:, None]
            offset, energy = (
                0,
                over_candidates(
                    _model(level, pyramid.expand(first, level.shape), count, options), candidates
                ),
            )
        target = options.target_energy if level is finest else None
        whole = (
            minimize(energy, method="bp", iterations=options.iterations, target_energy=target).labels + offset
        )
        advance()
    assert whole is not None
    valid = _core.unoccluded(whole.astype(np.int16), left_mask=images[0].mask, right_mask=images[1].mask)
    return _images.masked_as_nan(whole.astype(np.float32), images[0].mask), valid


def _model(level: _Level, first: NDArray[np.int16] | np.int16, count: int, options: Paper) -> Model:
    """The energy over each pixel's `count` disparities from `first` up."""
    left, right = level.pair
    # The costs and the solver's messages.
    _core.require_memory(2 * 4 * left.pixels.size * count)
    first = np.broadcast_to(first, level.shape)
    costs = _core.block_costs(
        (left.pixels, right.pixels),
        first=first,
        count=count,
        block=options.block,
        outside=options.outside,
        right_mask=right.mask,
    )
    return Model(costs, options.pairwise, mask=left.mask)
