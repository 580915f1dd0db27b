"""Scores against ground truth, as the benchmarks define them.

Each takes a result and the truth, of one shape. A pixel counts unless `mask` is False there, or its truth is
NaN, infinite or ``numpy.ma``-masked.
"""

import numpy as np
from numpy.typing import ArrayLike

from ._input import _checks
from ._input._checks import Array, Mask

__all__ = ["bad_pixel_rate", "covering", "end_point_error", "f_measure", "iou", "matched_accuracy"]


def bad_pixel_rate(
    disparity: ArrayLike, truth: ArrayLike, *, threshold: float = 2.0, mask: ArrayLike | None = None
) -> float:
    """The share of pixels that are off by more than `threshold`, or have no disparity (Middlebury).

    Parameters
    ----------
    disparity, truth : array_like
        Of one shape, in pixels.
    threshold : float, optional
        The largest error that still counts as right.
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        From 0 to 1. Lower is better.

    References
    ----------
    .. [1] D. Scharstein and R. Szeliski (2002). A taxonomy and evaluation of dense two-frame stereo
       correspondence algorithms. IJCV 47.

    Examples
    --------
    >>> bad_pixel_rate([[1, 5, np.nan, 4, 0]], [[1, 2, 3, 4, np.nan]])
    0.5
    """
    found, true, used = _compared("disparity", disparity, truth, mask)
    with np.errstate(over="ignore"):
        errors = np.abs(_checks.hidden_as_nan(disparity, found)[used].astype(np.float64) - true[used])
    return float(np.mean(~(errors <= _checks.number("threshold", threshold, 0))))


def end_point_error(flow: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """The mean distance between flow vectors and the true ones.

    Parameters
    ----------
    flow, truth : array_like
        Of one shape: (..., 2), or (D, H, W, 3).
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        In pixels. Lower is better.

    References
    ----------
    .. [1] S. Baker, D. Scharstein, J. P. Lewis, S. Roth, M. J. Black and R. Szeliski (2011). A database and
       evaluation methodology for optical flow. IJCV 92(1).

    Examples
    --------
    >>> end_point_error([[[3, 4], [0, 0]]], np.zeros((1, 2, 2)))
    2.5
    """
    if np.shape(flow)[-1:] != (2,) and np.shape(flow)[3:] != (3,):
        raise ValueError(
            f"flow has shape {np.shape(flow)}; expected (u, v) on the last axis, or (D, H, W, 3)"
        )
    found, true, used = _compared("flow", flow, truth, mask, has_vectors=True)
    with np.errstate(over="ignore"):
        steps = _checks.hidden_as_nan(flow, found)[used].astype(np.float64) - true[used]
        errors = np.linalg.norm(steps.astype(np.float64, copy=False), axis=-1)
    if missing := np.count_nonzero(~np.isfinite(errors)):
        raise ValueError(f"flow is unknown at {missing} pixels that have truth; leave them out with a mask")
    return float(errors.mean())


def f_measure(found: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """The harmonic mean of a boolean mask's precision and recall, or 1 if both masks are empty.

    For a video, stack the frames: CDnet pools their pixels.

    Parameters
    ----------
    found, truth : array_like
        Boolean masks of one shape.
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> f_measure([True, True, False], [True, False, True])
    0.5
    """
    overlap = iou(found, truth, mask=mask)
    return 2 * overlap / (1 + overlap)


def iou(found: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """The intersection of two boolean masks over their union, or 1 if both are empty.

    Parameters
    ----------
    found, truth : array_like
        Boolean masks of one shape.
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> iou([True, True, False], [True, False, False])
    0.5
    """
    first, second, used = _compared("found", found, truth, mask)
    for name, array in ("found", first), ("truth", second):
        if array.dtype != bool:
            raise TypeError(f"{name} has dtype {array.dtype}; expected booleans: try {name} == its class")
    union = np.count_nonzero((first | second) & used)
    return float(np.count_nonzero(first & second & used) / union) if union else 1.0


def matched_accuracy(labels: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """The share of right pixels, once classes are paired one to one with the true ones in the best way.

    Parameters
    ----------
    labels, truth : array_like
        Label maps of one shape. Their numbers need not agree.
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> matched_accuracy([7, 7, 3, 5], [1, 1, 2, 2])
    0.75
    """
    from scipy.optimize import linear_sum_assignment

    found, true, used = _compared("labels", labels, truth, mask)
    counts = _overlaps(found[used], true[used])
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def covering(labels: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> float:
    """Each true segment's best IoU with a connected region of `labels`, averaged by area.

    Diagonal neighbours are connected. With several people's truths, take the mean of their scores.

    Parameters
    ----------
    labels, truth : array_like
        Label maps of one shape. Their numbers need not agree.
    mask : array_like, optional
        True for the pixels that count.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    References
    ----------
    .. [1] P. Arbeláez, M. Maire, C. Fowlkes and J. Malik (2011). Contour detection and hierarchical image
       segmentation. IEEE TPAMI 33(5).

    Examples
    --------
    >>> covering([[1, 1, 2, 1]], [[1, 1, 2, 2]])
    0.75
    """
    found, true, used = _compared("labels", labels, truth, mask)
    counts = _overlaps(_regions(found)[used], true[used])
    areas = counts.sum(axis=0)
    unions = counts.sum(axis=1, keepdims=True) + areas - counts
    return float(np.average((counts / unions).max(axis=0), weights=areas))


def _compared(
    name: str, result: ArrayLike, truth: ArrayLike, mask: ArrayLike | None, has_vectors: bool = False
) -> tuple[Array, Array, Mask]:
    """Both as plain arrays, and the pixels that count."""
    found, true = _checks.real_array(name, result), _checks.real_array("truth", truth)
    if found.shape != true.shape:
        raise ValueError(
            f"{name} has shape {found.shape} and truth has shape {true.shape}; expected the same"
        )
    used = np.isfinite(_checks.hidden_as_nan(truth, true))
    used = np.asarray(used.all(axis=-1)) if has_vectors else used
    if (chosen := _checks.mask("mask", mask, used.shape)) is not None:
        used = used & chosen
    if not used.any():
        raise ValueError("truth is unknown or masked at every pixel; expected some to score")
    return found, true, used


def _numbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def _overlaps(first: Array, second: Array) -> Array:
    """How many pixels each class of `first` shares with each of `second`."""
    rows, columns = _numbered(first), _numbered(second)
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _regions(labels: Array) -> Array:
    """A number for each connected region of one class."""
    from scipy import ndimage

    classes = _numbered(labels) + 1
    regions, total = np.zeros_like(classes), 0
    for number, box in enumerate(ndimage.find_objects(classes), 1):
        parts, count = ndimage.label(classes[box] == number, np.ones((3,) * labels.ndim))
        regions[box] += np.where(parts, parts + total, 0)
        total += count
    return regions
