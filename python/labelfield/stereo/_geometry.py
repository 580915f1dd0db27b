"""From disparities to depths and 3-D points."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arrays
from .._input import _checks
from ._result import StereoResult


def depth(
    disparity: StereoResult | ArrayLike,
    *,
    focal_length: float | None = None,
    baseline: float | None = None,
    offset: float = 0,
    Q: ArrayLike | None = None,
    max_depth: float | None = None,
) -> NDArray[np.float32]:
    """Each pixel's distance along the optical axis, ``focal_length * baseline / (d + offset)``.

    Parameters
    ----------
    disparity : StereoResult or array_like
        A result, or an (H, W) array. Pass ``result.disparity`` to convert the filled-in pixels too.
    focal_length : float, optional
        In pixels.
    baseline : float, optional
        The distance between the cameras, in the unit that the depth should have.
    offset : float, optional
        The right principal point's column less the left one's (Middlebury's ``doffs``).
    Q : array_like, optional
        Instead of those three, the 4×4 matrix from OpenCV's ``stereoRectify``.
    max_depth : float, optional
        Leave out what is farther. The error in depth grows with its square.

    Returns
    -------
    ndarray of float32
        (H, W) distances, NaN where the result is not valid or the point is too far or behind the camera.

    See Also
    --------
    points : All three coordinates.

    Examples
    --------
    >>> depth([[50.0, 0.0]], focal_length=1000, baseline=0.1)
    array([[ 2., nan]], dtype=float32)
    """
    values = _disparities(disparity)
    matrix = _matrix(values.shape, focal_length, baseline, offset, None, Q)
    return _reproject(values, matrix, max_depth, axes=(2,))[..., 0]


def points(
    disparity: StereoResult | ArrayLike,
    *,
    focal_length: float | None = None,
    baseline: float | None = None,
    offset: float = 0,
    principal_point: tuple[float, float] | None = None,
    Q: ArrayLike | None = None,
    max_depth: float | None = None,
) -> NDArray[np.float32]:
    """Each pixel's place in the left camera's frame: X right, Y down and Z forward.

    Parameters
    ----------
    disparity : StereoResult or array_like
        A result, or an (H, W) array. Pass ``result.disparity`` to convert the filled-in pixels too.
    focal_length : float, optional
        In pixels.
    baseline : float, optional
        The distance between the cameras, in the unit that the points should have.
    offset : float, optional
        The right principal point's column less the left one's (Middlebury's ``doffs``).
    principal_point : (float, float), optional
        The left camera's (x, y) in pixels. By default the image's centre.
    Q : array_like, optional
        Instead of those four, the 4×4 matrix from OpenCV's ``stereoRectify``.
    max_depth : float, optional
        Leave out what is farther. The error in depth grows with its square.

    Returns
    -------
    ndarray of float32
        (H, W, 3) coordinates, NaN where the result is not valid or the point is too far or behind the camera.

    See Also
    --------
    labelfield.io.write_points : Save them as a point cloud.

    Examples
    --------
    >>> points([[50.0, 50.0]], focal_length=100, baseline=1, principal_point=(0, 0))[0, 1]
    array([0.02, 0.  , 2.  ], dtype=float32)
    """
    values = _disparities(disparity)
    matrix = _matrix(values.shape, focal_length, baseline, offset, principal_point, Q)
    return _reproject(values, matrix, max_depth, axes=(0, 1, 2))


def _disparities(disparity: StereoResult | ArrayLike) -> NDArray[np.float32]:
    if isinstance(disparity, StereoResult):
        return np.where(disparity.valid, disparity.disparity, np.float32(np.nan))
    values = _checks.real_array("disparity", disparity)
    if values.ndim != 2:
        raise ValueError(f"disparity has shape {values.shape}; expected (H, W)")
    _checks.room("disparity", values.shape, 16)
    return _checks.native(_checks.hidden_as_nan(disparity, values), (np.float32,))


def _matrix(
    shape: tuple[int, ...],
    focal_length: float | None,
    baseline: float | None,
    offset: float,
    principal_point: tuple[float, float] | None,
    Q: ArrayLike | None,
) -> NDArray[np.float64]:
    """From (x, y, d, 1) to homogeneous coordinates."""
    if Q is not None:
        if (focal_length, baseline, offset) != (None, None, 0) or principal_point is not None:
            raise TypeError("Q holds the whole calibration; pass either it or focal_length and baseline")
        matrix = _checks.native(_checks.real_array("Q", Q), (np.float64,))
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
            raise ValueError(f"Q has shape {matrix.shape}; expected 4×4 finite numbers")
        return matrix
    if focal_length is None or baseline is None:
        raise TypeError("the calibration is missing; pass focal_length and baseline, or Q")
    for name, value in ("focal_length", focal_length), ("baseline", baseline):
        _checks.positive(name, value)
    centre = ((shape[1] - 1) / 2, (shape[0] - 1) / 2) if principal_point is None else principal_point
    x, y = (
        _checks.number("principal_point", end) for end in _checks.two("principal_point", centre, "(x, y)")
    )
    last = [0, 0, 1 / baseline, _checks.number("offset", offset) / baseline]
    return np.array([[1, 0, 0, -x], [0, 1, 0, -y], [0, 0, 0, focal_length], last], np.float64)


def _reproject(
    disparity: NDArray[np.float32],
    matrix: NDArray[np.float64],
    max_depth: float | None,
    axes: tuple[int, ...],
) -> NDArray[np.float32]:
    farthest = float(np.finfo(np.float32).max)
    if max_depth is not None and max_depth != np.inf:
        farthest = min(_checks.positive("max_depth", max_depth), farthest)
    y = np.arange(disparity.shape[0], dtype=np.float32)[:, None]
    x = np.arange(disparity.shape[1], dtype=np.float32)

    def coordinate(axis: int, rows: slice) -> NDArray[np.float32]:
        # Rectified cameras leave most factors 0, and skipping those keeps the terms small.
        *factors, constant = matrix[axis].astype(np.float32)
        pairs = zip(factors, (x, y[rows], disparity[rows]), strict=True)
        return np.asarray(sum((factor * values for factor, values in pairs if factor), constant), np.float32)

    result = np.empty((*disparity.shape, len(axes)), np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for rows in _arrays.strips((*disparity.shape, 4)):
            scale = 1 / coordinate(3, rows)
            distance = coordinate(2, rows) * scale
            scale = np.where((distance > 0) & (distance <= farthest), scale, np.float32(np.nan))
            for index, axis in enumerate(axes):
                np.multiply(coordinate(axis, rows), scale, out=result[rows, :, index])
    return result
