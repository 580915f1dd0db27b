"""Operations on arrays with channels on their last axis, whatever axes come before it."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from . import _core
from ._input._checks import Array, Floats, Labels, Mask

_ROUNDING = 1e-5
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# Values that stay in cache from one step in NumPy to the next.
_STRIP = 2**18
# The scratch memory of a job that works in windows.
_WINDOW_BYTES = 2**30

Box = tuple[slice, ...]


class Window(NamedTuple):
    """A chunk of an array, and the overlap around it."""

    place: Box
    """In the whole array."""
    chunk: Box
    """Likewise."""

    @classmethod
    def around(
        cls, coordinates: Array, shape: tuple[int, ...], reach: Sequence[int], steps: Sequence[int]
    ) -> "Window":
        """The chunk that just holds (rank, N) coordinates. The window starts at multiples of the `steps`."""
        starts, stops = coordinates.min(axis=1), coordinates.max(axis=1) + 1
        firsts = np.maximum(starts - reach, 0) // steps * steps
        place = map(slice, firsts.tolist(), np.minimum(stops + reach, shape).tolist())
        return cls(tuple(place), tuple(map(slice, starts.tolist(), stops.tolist())))

    def with_margin(self, shape: tuple[int, ...], reach: Sequence[int]) -> "Window":
        """The same chunk of an array of this shape, with another overlap."""
        spans = zip(self.chunk, reach, shape, strict=True)
        return Window(
            tuple(slice(max(span.start - far, 0), min(span.stop + far, side)) for span, far, side in spans),
            self.chunk,
        )

    def holds(self, coordinates: Array) -> Mask:
        """Which of (rank, N) coordinates lie in the chunk."""
        pairs = zip(coordinates, self.chunk, strict=True)
        return np.asarray(np.all([(span.start <= at) & (at < span.stop) for at, span in pairs], axis=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return lengths(self.place)

    @property
    def core(self) -> Box:
        """The chunk's place in the window."""
        spans = zip(self.chunk, self.place, strict=True)
        return tuple(slice(inner.start - outer.start, inner.stop - outer.start) for inner, outer in spans)

    def halved(self, times: int) -> "Window":
        return self.in_cells([1 << times] * len(self.place))

    def in_cells(self, cell: Sequence[int]) -> "Window":
        """The cells that cover it, if they have so many pixels along each axis."""
        pairs = (zip(box, cell, strict=True) for box in self)
        return Window(
            *(tuple(slice(s.start // side, -(-s.stop // side)) for s, side in box) for box in pairs)
        )


def rows(values: Array) -> Array:
    """(pixels, channels)."""
    return values.reshape(-1, values.shape[-1])


def strips(shape: tuple[int, ...]) -> list[slice]:
    """Slices of the first axis for work in NumPy, which Ctrl-C can stop only between calls."""
    step = _STRIP // max(math.prod(shape[1:]), 1) or 1
    return [slice(top, top + step) for top in range(0, shape[0], step)]


def from_strips(part: Callable[[slice], Array], shape: tuple[int, ...]) -> Array:
    """The array that has this `part` for each of the `strips` of a `shape`."""
    first, *others = strips(shape)
    head = part(first)
    if not others:
        return head
    result = np.empty((shape[0], *head.shape[1:]), head.dtype)
    result[first] = head
    for strip in others:
        result[strip] = part(strip)
    return result


def by_strips(function: Callable[..., Array], *arrays: Array) -> Array:
    """``function(*arrays)``, for one that treats each index of their first axis on its own."""
    shape = max((array.shape for array in arrays), key=math.prod)
    return from_strips(lambda strip: function(*(array[strip] for array in arrays)), shape)


def lengths(box: Sequence[slice]) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def spans(length: int, side: int, margin: int) -> list[slice]:
    """Stretches of `side` along an axis, each with a `margin` at both ends."""
    return [slice(max(at - margin, 0), min(at + side + margin, length)) for at in range(0, length, side)]


def windows(
    shape: tuple[int, ...], reach: Sequence[int], steps: Sequence[int], per_pixel: float
) -> list[Window]:
    """As few as keep a job's memory bounded, if it needs so many bytes a pixel.

    `reach` is in whole `steps`.
    """
    sides = np.array(shape)
    while np.minimum(sides + 2 * np.array(reach), shape).prod() * per_pixel > _WINDOW_BYTES:
        axis = (sides / np.array(reach)).argmax()
        if sides[axis] <= 2 * reach[axis]:
            break
        parts = math.ceil(shape[axis] / sides[axis]) + 1
        even = steps[axis] * math.ceil(shape[axis] / parts / steps[axis])
        sides[axis] = min(even, (sides[axis] - 1) // steps[axis] * steps[axis])
    places, chunks = (
        itertools.product(*map(spans, shape, sides.tolist(), margins))
        for margins in (reach, [0] * len(shape))
    )
    return list(map(Window, places, chunks))


def from_windows(work: Callable[[Window], Sequence[Array]], parts: Sequence[Window]) -> Sequence[Array]:
    """The whole arrays, of which `work` gives each window's part. The windows are in C order."""
    if len(parts) == 1:
        return work(parts[0])
    shape, wholes = tuple(span.stop for span in parts[-1].chunk), list[Array]()
    for window in parts:
        found = work(window)
        wholes = wholes or [np.empty(shape + each.shape[len(shape) :], each.dtype) for each in found]
        for whole, values in zip(wholes, found, strict=True):
            whole[window.chunk] = values[window.core]
        del found, values
    return wholes


def unique(values: Array) -> Array:
    """Those of a flat array, in strips since there may be very many."""
    return np.unique(
        np.concatenate([values[:0], *(np.unique(values[part]) for part in strips(values.shape))])
    )


def spread_over(length: int, count: int) -> Array:
    """Up to `count` rising indices, one from each stretch, at places that fall in with no regular pattern."""
    if length <= count:
        return np.arange(length)
    edges = np.arange(count + 1) * length // count
    return np.asarray(edges[:-1] + (np.arange(count) * _GOLDEN_RATIO % 1 * np.diff(edges)).astype(int))


def sample(values: Array, mask: Mask | None, count: int) -> Array:
    """The `rows` of about `count` pixels from all over the mask, or of all if there are fewer."""
    return np.take(rows(values), sample_indices(values.shape[:-1], mask, count), axis=0)


def sample_indices(shape: tuple[int, ...], mask: Mask | None, count: int) -> Array:
    """The flat indices of a `sample`."""
    places = None if mask is None else np.flatnonzero(mask)
    size = math.prod(shape) if places is None else len(places)
    step = size // count + 1
    # Otherwise it would visit only some of the columns.
    while math.gcd(step, shape[-1]) > 1:
        step += 1
    return np.arange(0, size, step) if places is None else places[::step]


def sorted_finite(values: Array) -> Array:
    return np.sort(values[np.isfinite(values)])


def convolve(values: Floats, down: Sequence[float], right: Sequence[float], dilation: int = 1) -> Floats:
    """Filter along the rows and columns, mirroring their ends."""
    return _core.convolve(values.reshape(-1, *values.shape[-3:]), down, right, dilation).reshape(values.shape)


def blur(values: Floats, sigma: float) -> Floats:
    if not sigma:
        return values.copy()
    return _core.gaussian_blur(values.reshape(-1, *values.shape[-3:]), sigma).reshape(values.shape)


def window_sums(values: Floats, radius: int) -> Floats:
    taps = [1.0] * (2 * radius + 1)
    return convolve(values, taps, taps)


def project(values: Array, weights: Array, offsets: Array) -> Floats:
    """``values @ weights.T + offsets``, in the core's threads rather than those of NumPy's BLAS."""
    results = _core.project(rows(values), weights.astype(np.float32), offsets.astype(np.float32))
    return results.reshape(*values.shape[:-1], -1)


def posteriors(costs: Floats, temperature: float = 1) -> Floats:
    return _core.posteriors(rows(costs), temperature).reshape(costs.shape)


def argmin(costs: Floats) -> Labels:
    """Each pixel's cheapest class, counting from 1."""
    return _core.argmin(rows(costs)).reshape(costs.shape[:-1])


def covariance(deviations: Floats, floor: Array | float) -> Array:
    """That of (N, C) deviations from a mean, with `floor` added to each variance."""
    matrix = _core.scatter(deviations) / max(len(deviations), 1)
    # The floor must outweigh the sums' rounding, or channels that are alike would have no inverse.
    return np.asarray(matrix + np.diag(np.maximum(floor, _ROUNDING * matrix.diagonal())))


def whitening(covariances: Array) -> Array:
    """For each covariance, the matrix that turns what has it into unit variances."""
    return np.linalg.inv(np.linalg.cholesky(covariances))


def joined(*parts: Floats) -> Floats:
    """Their channels side by side."""
    return _core.join_channels([rows(part) for part in parts]).reshape(*parts[0].shape[:-1], -1)
