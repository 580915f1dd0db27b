"""From the classes' distances to the seeds and speeds that marching takes."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Floats, Labels, Mask


def reliable_seeds(
    distances: ArrayLike, share: float = 0.35, *, radius: int = 4, mask: ArrayLike | None = None
) -> Labels:
    """Put seeds on the pixels of each class that leave the least doubt.

    For each window from 1 pixel to `radius` around it, a pixel's class has the least sum of distances there,
    and its reliability is the sum of the margins by which that class leads. Each window adds an equal part.

    Parameters
    ----------
    distances : array_like
        (H, W, classes), as from `local_distances`.
    share : float, optional
        The share of each class's pixels that become seeds.
    radius : int, optional
        How far the largest window reaches from its centre.
    mask : array_like, optional
        True for the pixels to use.

    Returns
    -------
    ndarray of int32
        (H, W): each seed's class from 1, and 0 elsewhere.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> reliable_seeds([[[0, 9], [0, 1], [1, 0], [9, 0]]], 0.5, radius=0)
    array([[1, 0, 0, 2]], dtype=int32)
    """
    values = _checks.last_axis("distances", distances, "classes")
    used = _checks.mask("mask", mask, values.shape[:-1])
    radius = _checks.integer("radius", radius, 0, 1024)
    share = _checks.share("share", share)
    _core.require_memory(5 * values.nbytes)
    margins, seeds = _arrays.by_strips(_margins, values), np.zeros(values.shape[:-1], np.int32)
    for reach in range(radius + 1):
        sums, leads = (_arrays.rows(_arrays.window_sums(each, reach)) for each in (values, margins))
        classes = _arrays.argmin(sums)
        classes *= 1 if used is None else used.ravel()
        is_free = seeds.ravel() == 0
        for label in range(1, values.shape[-1] + 1):
            is_member = classes == label
            free = np.flatnonzero(is_member & is_free)
            if count := min(-int(-share * np.count_nonzero(is_member) // (radius + 1)), len(free)):
                seeds.ravel()[free[_highest(leads[free, label - 1], count)]] = label
    return seeds


def _highest(values: Floats, count: int) -> Mask:
    """Which are the `count` highest. Ties go to the first."""
    last = np.partition(values, -count)[-count]
    chosen = values > last
    chosen[np.flatnonzero(values == last)[: count - np.count_nonzero(chosen)]] = True
    return np.asarray(chosen)


def _margins(distances: Floats) -> Floats:
    """For each class, the least distance of the others less its own."""
    if distances.shape[-1] == 1:
        return -distances
    places = np.arange(0, distances.size, distances.shape[-1]) - 1
    best, others = places + _arrays.argmin(distances).ravel(), distances.copy()
    others.ravel()[best] = np.inf
    lowest, following = distances.ravel()[best], others.ravel()[places + _arrays.argmin(others).ravel()]
    margins = lowest.reshape(*distances.shape[:-1], 1) - distances
    margins.ravel()[best] = following - lowest
    return np.asarray(margins)


def posterior_speeds(distances: ArrayLike, *, priors: ArrayLike | None = None, floor: float = 1e-3) -> Floats:
    """Each class's probability at each pixel, as its speed in `labelfield.fast_marching`.

    Parameters
    ----------
    distances : array_like
        (H, W, classes) negative log-likelihoods.
    priors : array_like, optional
        For each class, or for each pixel and class, in any total. By default they are equal.
    floor : float, optional
        Added to each probability, so that no front stops altogether.

    Returns
    -------
    ndarray of float32
        (H, W, classes) speeds.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> posterior_speeds([[[2, 2]]], priors=[3, 1], floor=0).round(2)
    array([[[0.75, 0.25]]], dtype=float32)
    """
    costs = _checks.last_axis("distances", distances, "classes")
    if priors is not None:
        odds = _checks.native(_checks.real_array("priors", priors), (np.float64,))
        if odds.shape not in (costs.shape, costs.shape[-1:]) or not (np.isfinite(odds) & (odds >= 0)).all():
            shapes = f"{costs.shape[-1:]} or {costs.shape}"
            raise ValueError(f"priors has shape {odds.shape}; expected {shapes} finite numbers, 0 or more")
        costs = costs - np.log(np.maximum(odds, 1e-30)).astype(np.float32)
    speeds = _arrays.posteriors(costs)
    speeds += np.float32(_checks.number("floor", floor, 0, _checks.LARGEST))
    return speeds
