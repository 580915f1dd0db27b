"""Travel times, routes and distances."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._input import _checks
from ._input._checks import Array, Mask, Spacing
from ._results import Drawable, Located, Stored, located

# Of the results. The marcher asks for its own memory, which exact distances do not need.
_BYTES_PER_PIXEL = 12


@dataclass(frozen=True, eq=False, repr=False)
class MarchingResult(Drawable, Located, Stored, module="labelfield"):
    """What `fast_marching` found.

    Attributes
    ----------
    labels : ndarray of int32
        The label that reached each pixel first, and 0 where none did.
    time : ndarray of float64
        When it did: 0 on seeds, and ``inf`` where none did.
    valid : ndarray of bool
        False where masked, or not reached.
    """

    labels: NDArray[np.int32]
    time: NDArray[np.float64]
    # What `path` needs of the call. Pickles from 0.1.0 lack them, and get these defaults.
    _spacing: tuple[float, ...] = field(default=(1.0,), kw_only=True)
    _connectivity: int = field(default=1, kw_only=True)
    _points: NDArray[np.float64] | None = field(default=None, kw_only=True)

    @property
    def valid(self) -> Mask:
        """False where masked, or not reached."""
        return self.labels > 0

    def path(self, point: ArrayLike) -> NDArray[np.float64]:
        """The route by which the front came to a point, found by descending the times.

        It keeps to the pixels of its label, so it crosses no wall. For a centre line, march with a speed that
        grows with the distance from the walls.

        Parameters
        ----------
        point : array_like
            ``(y, x)`` or ``(z, y, x)``, in pixels. It may lie between them.

        Returns
        -------
        ndarray
            (n, rank) places in pixels, from the source to `point`, about half a pixel apart.

        Raises
        ------
        ValueError
            If the point is outside the grid, or no front reached it.

        Examples
        --------
        >>> fast_marching([[1, 0, 0]]).path((0, 2))[[0, -1]]
        array([[0., 0.],
               [0., 2.]])
        """
        end = _checks.real_array("point", point)
        if end.shape != (self.time.ndim,):
            raise ValueError(f"point has shape {end.shape}; expected {self.time.ndim} indices")
        return _core.marching_path(
            _checks.native(self.labels, (np.int32,)),
            _checks.native(self.time, (np.float64,)),
            [float(index) for index in end],
            self._points,
            self._spacing,
            self._connectivity,
        )

    def __repr__(self) -> str:
        return f"MarchingResult(shape={self.labels.shape})"


def fast_marching(
    seeds: ArrayLike | None = None,
    speed: ArrayLike = 1.0,
    *,
    points: ArrayLike | None = None,
    shape: tuple[int, ...] | None = None,
    spacing: Spacing = 1.0,
    order: int = 2,
    connectivity: int = 1,
    max_time: float | None = None,
    mask: ArrayLike | None = None,
) -> MarchingResult:
    """Grow labels from their sources until they meet, solving ``speed * |∇time| = 1``.

    A label moves only through its own pixels, so it never crosses another. A tie goes to the lower label.

    Parameters
    ----------
    seeds : array_like, optional
        (H, W) or (D, H, W): 0 for a free pixel, else its label. A boolean array is one label.
    speed : array_like, optional
        A number, a map, or a map for each label on a last axis, with label k at index k - 1. 0 is a wall.
    points : array_like, optional
        In place of `seeds`: (n, rank) places in pixels, which may lie between them. Labels count from 1.
    shape : tuple of int, optional
        The grid's shape, for `points` when neither `speed` nor `mask` has it.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis.
    order : int, optional
        1 is the scheme of [1]_. 2 is far more accurate where the speed is smooth: it is factored [2]_ around
        points and lone seeds, and at one speed with no walls it gives exact distances [3]_.
    connectivity : int, optional
        Along how many axes a step may move. Above 1, fronts also pass between pixels that touch at a corner,
        as those of a skeleton do.
    max_time : float, optional
        Stop the fronts at this time.
    mask : array_like, optional
        True for the pixels to use. The others are walls.

    Returns
    -------
    MarchingResult
        The `labels` that arrived first, their `time`, and the `path` to any point.

    References
    ----------
    .. [1] E. Sifakis, Technical Report CSD-TR-2000-01, University of Crete, 2000.
    .. [2] E. Treister and E. Haber, "A fast marching algorithm for the factored eikonal equation", Journal of
           Computational Physics 324, 2016.
    .. [3] A. Meijster, J. Roerdink and W. Hesselink, "A general algorithm for computing distance transforms
           in linear time", Mathematical Morphology and its Applications to Image and Signal Processing, 2000.

    Examples
    --------
    >>> result = fast_marching([[1, 0, 0, 0, 2]], [[[1, 4]] * 5], order=1)
    >>> result.labels, result.time
    (array([[1, 2, 2, 2, 2]], dtype=int32), array([[0.  , 0.75, 0.5 , 0.25, 0.  ]]))
    >>> fast_marching(points=[(0, 0.5)], shape=(1, 3)).time
    array([[0.5, 0.5, 1.5]])
    """
    if (seeds is None) == (points is None):
        raise TypeError("fast_marching takes either seeds or points")
    places = None if points is None else _places(points)
    if places is not None:
        shape = _shape(places.shape[1], shape, np.shape(speed), () if mask is None else np.shape(mask))
    elif shape is None:
        shape = np.shape(seeds)  # type: ignore[arg-type]
    else:
        raise TypeError("shape goes with points; seeds have their own")
    _checks.room("seeds" if places is None else "shape", shape, _BYTES_PER_PIXEL)
    sources = (places, shape) if seeds is None else _labels(seeds)
    speeds = _checks.real_array("speed", speed)
    used = _checks.mask("mask", mask, shape)
    if (hidden := _checks.hidden(seeds)) is not None:
        used = _checks.both(used, ~hidden)
    if (hidden := _checks.hidden(speed)) is not None:
        speeds = np.where(hidden, 0, speeds)
    steps = _checks.spacing(spacing, len(shape))
    connectivity = _checks.integer("connectivity", connectivity, 1, len(shape))
    arrival = _core.fast_marching(
        sources,
        _checks.native(speeds, (np.float32, np.float64)),
        used,
        steps,
        _checks.integer("order", order, 1, 2),
        connectivity,
        _limit("max_time", max_time),
    )
    result = MarchingResult(*arrival, _spacing=tuple(steps), _connectivity=connectivity, _points=places)
    return located(result, seeds, speed, mask)


def signed_distance(
    phi: ArrayLike, spacing: Spacing = 1.0, max_distance: float | None = None
) -> NDArray[np.float64]:
    """The Euclidean distance from each pixel to the zero level of `phi`, with the sign of `phi`.

    Between two pixels of opposite signs, the level lies where the line between their values is 0. Each pixel
    finds the nearest such place [1]_ and measures to the tangent there, so errors do not grow with distance.

    Parameters
    ----------
    phi : array_like
        (H, W) or (D, H, W) numbers, with both signs or a 0. For a mask's outline, pass ``0.5 - mask``.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis.
    max_distance : float, optional
        Give ``inf`` or ``-inf`` beyond this distance, which is faster.

    Returns
    -------
    ndarray
        The distances in float64, in the units of `spacing`.

    References
    ----------
    .. [1] T. Kanungo et al., "An efficient k-means clustering algorithm: analysis and implementation", IEEE
           Transactions on Pattern Analysis and Machine Intelligence 24, 2002.

    Examples
    --------
    >>> signed_distance([[-1, 3, 4]])
    array([[-0.25,  0.75,  1.75]])
    """
    _checks.room("phi", np.shape(phi), np.dtype(np.float64).itemsize)
    values = _checks.real_array("phi", phi)
    _checks.grid("phi", values.shape)
    if values.dtype == bool:
        raise TypeError("phi has dtype bool; expected signed numbers: 0.5 - phi is negative inside a mask")
    if _checks.hidden(phi) is not None:
        raise ValueError("phi has masked pixels; expected none: fast_marching goes round a mask")
    return _core.signed_distance(
        _checks.native(values, (np.float32, np.float64)),
        _checks.spacing(spacing, values.ndim),
        _limit("max_distance", max_distance),
    )


def _limit(name: str, value: float | None) -> float:
    is_endless = value is None or (isinstance(value, float | np.floating) and value == math.inf)
    return math.inf if is_endless else _checks.number(name, value, 0)


def _labels(seeds: ArrayLike) -> Array:
    labels = _checks.real_array("seeds", seeds)
    if labels.dtype.kind not in "bi" and labels.dtype != np.uint8:
        return _checks.label_map("seeds", seeds)
    _checks.grid("seeds", labels.shape)
    return _checks.native(
        labels.view(np.uint8) if labels.dtype == bool else labels, (np.uint8, np.int32, np.int64)
    )


def _places(points: ArrayLike) -> NDArray[np.float64]:
    """A copy, since the result keeps it."""
    places = _checks.hidden_as_nan(points, _checks.real_array("points", points))
    if places.ndim != 2 or places.shape[1] not in (2, 3) or not places.size:
        raise ValueError(f"points has shape {places.shape}; expected (n, 2) or (n, 3), as in [(y, x)]")
    return np.array(places, np.float64, order="C")


def _shape(rank: int, given: tuple[int, ...] | None, *others: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the grid that points lie in: the one given, or that of the first array."""
    if given is not None:
        shape = tuple(
            _checks.integer("shape", side, 1, _core.MAX_PIXELS) for side in np.ravel(given).tolist()
        )
    elif not (shape := next(filter(None, others), ())[:rank]):
        raise TypeError("points need a grid; expected a shape, a map of speeds or a mask")
    if len(shape) != rank:
        raise ValueError(f"points has {rank} indices for each, but the grid has shape {shape}")
    return shape
