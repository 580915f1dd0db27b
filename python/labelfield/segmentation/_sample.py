"""A sample of a picture's pixels, on which the starts without marks are found and compared."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Mask
from ._cells import NOISE_SHARE, ROUNDING, Level, Picture, noise_variances

_SAMPLES = 2500
# The widths of blur that are tried against noise.
_SIGMAS = np.geomspace(0.4, 3, 24)
# A pixel lies on a slope if its steps to both sides go one way, by this many times the usual step.
_SLOPE = 1.5


@dataclass(frozen=True)
class Sample:
    """Some pixels, with their colours blurred as much as the noise demands."""

    places: Array
    """(3, N)."""
    taps: list[Array]
    """Of the blur, along each axis."""
    colours: Floats
    """(N, C)."""
    around: Floats
    """(2, axes, N, C): those of the pixels before and after, along each axis."""
    is_pure: Mask
    """False on the slopes between regions, whose colours belong to neither.

    Dots and lines keep their crests.
    """

    @classmethod
    def of(cls, picture: Picture) -> "Sample":
        pixels = picture.levels[0]
        used = None if pixels.mask is None else np.flatnonzero(pixels.mask)
        flat = _arrays.spread_over(pixels.size if used is None else len(used), _SAMPLES)
        places = np.array(np.unravel_index(flat if used is None else used[flat], pixels.shape))
        axes = [axis for axis, factor in enumerate(_core.halving(pixels.steps)) if factor == 2] or [2]

        def along_axes(taps: list[float] | Array) -> list[Array]:
            return [np.asarray(taps if axis in axes else [1.0]) for axis in range(3)]

        # Second differences along every axis leave noise, and little of any structure.
        bends = _outer(along_axes(np.array([1, -2, 1]) / math.sqrt(6)))
        plain, detail = _filtered(picture, places, [_outer(along_axes([0, 1, 0])), math.sqrt(2) * bends])
        noise = float(noise_variances(detail).sum())
        bearable = NOISE_SHARE * (plain.var(axis=0).sum() - noise)
        taps = next(
            (each for each in _gaussians() if noise * (each @ each) ** len(axes) <= bearable),
            _gaussians()[-1],
        )

        middle = _outer(along_axes(np.pad(taps, 1)))
        shifted = [np.roll(middle, step, axis) for step in (-1, 1) for axis in axes]
        values = _filtered(picture, places, [middle, *shifted])
        colours, around = values[0], values[1:].reshape(2, len(axes), *values.shape[1:])
        before, after = colours - around[0], around[1] - colours
        slopes, steps = (np.einsum("anc,anc->an", each, after).max(axis=0) for each in (before, after))
        usual = np.partition(steps, len(steps) // 2)[len(steps) // 2]
        # A picture of a few pixels can be one slope.
        is_pure = slopes <= max(_SLOPE**2 * usual + ROUNDING, slopes.min())
        return cls(places, along_axes(taps), colours, around, is_pure)

    @functools.cached_property
    def deviation(self) -> float:
        return float(self.colours.var(axis=0).sum() ** 0.5)

    def read(self, values: Array, level: Level) -> Array:
        """What a level's cells have at the places."""
        return np.asarray(values[tuple(self.places // np.array(level.cell)[:, None])])

    def blurred(self, colours: Floats) -> Floats:
        """All of a picture's (D, H, W, C) colours, as those of the sample are."""
        deep, down, right = (taps.tolist() for taps in self.taps)
        within = _arrays.convolve(colours, down, right)
        if len(deep) == 1:
            return within
        return _arrays.convolve(within.reshape(len(within), -1, within.shape[-1]), deep, [1]).reshape(
            within.shape
        )


@functools.cache
def _gaussians() -> list[Array]:
    kernels = [
        np.exp(-0.5 * (np.arange(-round(2 * sigma), round(2 * sigma) + 1) / sigma) ** 2) for sigma in _SIGMAS
    ]
    return [kernel / kernel.sum() for kernel in kernels]


def _outer(taps: list[Array]) -> Array:
    return functools.reduce(np.multiply.outer, taps)


def _filtered(picture: Picture, places: Array, kernels: list[Array]) -> Floats:
    """(kernels, N, C): the sum of the colours around each place, times each kernel. Borders repeat."""
    pixels, weights = picture.levels[0], np.reshape(kernels, (len(kernels), -1))
    strides = np.cumprod([1, *pixels.shape[:0:-1]])[::-1]
    # With the places last, NumPy's inner loops are long.
    deep, down, right = (
        np.clip(at + np.arange(length)[:, None] - length // 2, 0, side - 1) * stride
        for at, length, side, stride in zip(places, kernels[0].shape, pixels.shape, strides, strict=True)
    )

    def filtered(strip: slice) -> Floats:
        indices = deep[:, None, None, strip] + down[:, None, strip] + right[:, strip]
        patches = picture.colours_of(
            np.take(_arrays.rows(pixels.colours), indices.reshape(weights.shape[1], -1), axis=0)
        )
        return np.asarray(np.einsum("kp,pnc->knc", weights.astype(np.float32), patches))

    shape = places.shape[1], weights.shape[1], pixels.colours.shape[-1]
    return np.concatenate(list(map(filtered, _arrays.strips(shape))), axis=1)
