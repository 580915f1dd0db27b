"""The three-frame energy of Pérez and Heitz, as written."""

import itertools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arrays, _core
from .._input import _checks, _images, _intensity
from .._input._checks import Mask
from .._input._images import Channels
from ..mrf._model import Model

NAMES = "previous", "current", "following"
# In grey levels: rounding to 8 bits alone leaves 0.3.
_QUIETEST = 0.5
# Beyond this, what changes beside a blank area is an object and not noise.
_LOUDEST = 15
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def changes(
    first: ArrayLike,
    second: ArrayLike,
    *,
    noise: float | None = None,
    window: int = 5,
    threshold: float = 100,
    mask: ArrayLike | None = None,
    channels: Channels = None,
) -> Mask:
    """The change test of Pérez and Heitz, between two frames.

    A pixel has changed if a plane fitted to the frames' difference around it is too steep or high for noise.

    Parameters
    ----------
    first, second : array_like
        Two frames of the same size.
    noise : float, optional
        The standard deviation s of a frame's noise, in its own units. Estimated from the frames by default.
    window : int, optional
        The odd side of the window that the plane is fitted to.
    threshold : float, optional
        On a statistic that is χ² with 3 degrees of freedom where nothing changed and the noise is white. Real
        noise is not, so the default is far above that law's 1% point, 11.3.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.

    Returns
    -------
    ndarray of bool
        True where the frames differ, and never where masked.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.
    """
    _checks.room("first", np.shape(first)[:2], 20)
    images = _images.check_frames(("first", "second"), (first, second), mask, channels)
    before, after = _intensity.greys_for_models(("first", "second"), images)
    difference = after.pixels - before.pixels
    deviation = _noise([difference], before) if noise is None else _checks.positive("noise", noise)
    changed = _changes(difference, deviation, window, threshold)
    return changed if before.mask is None else changed & before.mask


def model(
    previous: ArrayLike,
    current: ArrayLike,
    following: ArrayLike,
    *,
    beta1: float = 100,
    beta2: float = 20,
    mu: float = 10,
    sigma: float | None = None,
    noise: float | None = None,
    window: int = 5,
    threshold: float = 100,
    mask: ArrayLike | None = None,
    channels: Channels = None,
) -> Model:
    """The energy of Pérez and Heitz for what moves in `current`, for any solver.

    With o1 and o2 the absolute differences to the other two frames, label e costs
    ``((o1 - mu * e)**2 + (o2 - mu * e)**2) / (2 * sigma**2)``, and then ``-beta1 / 2`` if it agrees with both
    pairs' `changes` and ``beta1`` if not. Each of 8 neighbours costs ``beta2`` if it differs and ``-beta2``
    if not.

    Parameters
    ----------
    previous, current, following : array_like
        Three frames of the same size, in order. Their intensities are used as given.
    beta1 : float, optional
        More trusts the change test more.
    beta2 : float, optional
        More smooths more.
    mu : float, optional
        The typical difference where something moves. The default is for intensities from 0 to 255.
    sigma : float, optional
        The standard deviation of a difference. By default ``√2 * noise``.
    noise : float, optional
        The standard deviation of a frame's noise, in its own units. Estimated from the frames by default.
    window : int, optional
        The odd side of the window of `changes`.
    threshold : float, optional
        That of `changes`. Lower finds fainter motion, and more noise.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.

    Returns
    -------
    Model
        Label 1 is for what moves.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.
    """
    beta1, beta2, mu = (
        _checks.number(*option, 0, _checks.LARGEST)
        for option in (("beta1", beta1), ("beta2", beta2), ("mu", mu))
    )
    _checks.room("current", np.shape(current)[:2], 56)
    frames = _intensity.greys_for_models(
        NAMES, _images.check_frames(NAMES, (previous, current, following), mask, channels)
    )
    differences, used = [frames[i + 1].pixels - frames[i].pixels for i in (0, 1)], frames[0].mask
    noise = _noise(differences, frames[1]) if noise is None else _checks.positive("noise", noise)
    sigma = 2**0.5 * noise if sigma is None else _checks.positive("sigma", sigma)

    changed = np.logical_and(*(_changes(difference, noise, window, threshold) for difference in differences))
    first, second = map(np.abs, differences)
    if max(float(first.max()), float(second.max()), mu) > _checks.LARGEST * sigma:
        raise ValueError(f"sigma is {sigma:.3g}; expected one in the units of mu and the frames")
    unary = np.empty((*changed.shape, 2), np.float32)
    for rows, label in itertools.product(_arrays.strips(unary.shape), (0, 1)):
        misfit = ((first[rows] - mu * label) ** 2 + (second[rows] - mu * label) ** 2) / (2 * sigma**2)
        unary[rows, :, label] = misfit + (beta1 - np.float32(1.5 * beta1) * (changed[rows] == label))
    return Model(unary, [[-beta2, beta2], [beta2, -beta2]], connectivity=2, mask=used)


def _changes(difference: NDArray[np.float32], noise: float, window: int, threshold: float) -> Mask:
    statistic = _core.change_statistic(difference, _checks.integer("window", window, 3, 63))
    return statistic > min(2 * noise**2 * _checks.number("threshold", threshold, 0), _LARGEST_FLOAT)


def _noise(differences: list[NDArray[np.float32]], frame: _intensity.Grey) -> float:
    """A frame's noise, from the smaller of its differences to others."""
    pixels = frame.pixels.ravel()
    places = np.arange(0, pixels.size, pixels.size // 4096 | 1)
    places = places if frame.mask is None else places[frame.mask.ravel()[places]]
    values = np.abs([difference.ravel()[places] for difference in differences])
    # Black bars and saturated areas have no noise, and say nothing of the rest.
    is_blank = (pixels[places] == pixels[places - 1]) & ~values.any(axis=0)
    noise = _core.noise_deviation(values[:, ~is_blank].ravel())
    return max(noise if noise < _LOUDEST else _core.noise_deviation(values.ravel()), _QUIETEST)
