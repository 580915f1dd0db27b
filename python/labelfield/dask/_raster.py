"""A chunked image, whose chunks are checked and scaled as the whole would be."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, no-any-return"

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from .. import _arrays
from .._input import _checks, _images, _intensity
from .._input._checks import Array, Mask
from .._input._images import Channels, Image, Range
from ._passes import read_again
from ._tiling import Tiling, Window

# What is not a Dask array yet gets chunks of about this many pixels.
_CHUNK = 2**22
# The regular sample must have this many pixels. Otherwise each chunk gives up to so many of its own.
_ENOUGH = 512

Samples = dict[str, Array]


@dataclass(frozen=True)
class Raster:
    """An image or volume of `rank` spatial axes."""

    name: str
    pixels: da.Array
    mask: da.Array | None
    channels: Channels
    rank: int
    samples: Delayed | None = None
    """The `Image.sample` of each of the job's rasters, by name."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[: self.rank])

    def images(self, tiling: Tiling, after: Delayed | None = None) -> da.Array:
        """An `Image` of each window, as an input for `tiling`. They are not read until a survey has ended."""
        pixels, mask = (
            None if array is None else tiling.cut(read_again(array, self.samples if after is None else after))
            for array in (self.pixels, self.mask)
        )
        return tiling.each(partial(_read, self.name, self.channels), pixels, mask, self.samples)


def scaled(rasters: Sequence[Raster], value_range: Range | None) -> list[Raster]:
    """Rasters of one shape with their samples, unless `value_range` is given and no alpha needs a check."""
    first = rasters[0]
    if value_range is not None:
        _intensity.scale_of([], value_range)
        if not any(
            _images.has_alpha(math.prod(each.pixels.shape[each.rank :]), each.channels) for each in rasters
        ):
            return list(rasters)
    tiling = Tiling(first.pixels, [0] * first.rank)
    # One survey for all, so that the next pass starts on all at once.
    samples = tiling.survey(
        partial(_samples, first.shape),
        partial(_choose_samples, [raster.name for raster in rasters], first.channels),
        *(raster.images(tiling) for raster in rasters),
    )
    return [replace(raster, samples=samples) for raster in rasters]


class _Uncopied:
    """Dask copies a NumPy array that it is given, even a memory-mapped one."""

    def __init__(self, array: Array) -> None:
        self._array, self.shape, self.ndim, self.dtype = array, array.shape, array.ndim, array.dtype

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]


def as_dask(name: str, value: ArrayLike, rank: int) -> da.Array:
    """`value` as a Dask array of real numbers, whose first `rank` axes are spatial."""
    given: Any = value if hasattr(value, "dtype") else _checks.real_array(name, value)
    if not isinstance(given, da.Array):
        sides = [round(_CHUNK ** (1 / rank)) if axis < rank else -1 for axis in range(given.ndim)]
        source = _Uncopied(given) if isinstance(given, np.ndarray) else given
        given = da.from_array(source, sides, name=False, asarray=False, meta=np.ndarray)
    _checks.real_array(name, np.empty(0, given.dtype))
    if math.isnan(given.size):
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    if not given.size:
        raise ValueError(f"{name} is empty: it has shape {given.shape}")
    return given


def check_mask(name: str, mask: ArrayLike | None, shape: tuple[int, ...]) -> da.Array | None:
    if mask is None:
        return None
    array = as_dask(name, mask, len(shape))
    _checks.mask(name, np.empty(0, array.dtype), (0,))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}")
    return array


def check(name: str, image: ArrayLike, mask_name: str, mask: ArrayLike | None, channels: Channels) -> Raster:
    _images.check_channels(channels)
    pixels = as_dask(name, image, 2)
    _images.check_shape(name, pixels.shape, channels)
    return Raster(name, pixels, check_mask(mask_name, mask, pixels.shape[:2]), channels, 2)


def check_pair(
    names: tuple[str, str],
    images: tuple[ArrayLike, ArrayLike],
    masks: tuple[ArrayLike | None, ArrayLike | None],
    channels: Channels,
    value_range: Range | None,
) -> list[Raster]:
    """Check and scale the two images of a job, whose masks are the arguments ``<name>_mask``."""
    first, second = (check(names[i], images[i], f"{names[i]}_mask", masks[i], channels) for i in (0, 1))
    if first.shape != second.shape or (channels == "bands" and first.pixels.size != second.pixels.size):
        was = f"{names[0]} has shape {first.pixels.shape} and {names[1]} has shape {second.pixels.shape}"
        raise ValueError(f"{was}; expected the same size")
    return scaled((first, second), value_range)


def _read(
    name: str, channels: Channels, window: Window, pixels: Array, mask: Mask | None, samples: Samples | None
) -> Image:
    # Read as bands, because only the whole image shows whether its last channel looks like alpha.
    image = _images.check_on_grid(name, pixels, mask, "bands", window.shape)
    if _images.has_alpha(image.pixels.shape[2], channels) and not (opaque := image.pixels[..., -1] > 0).all():
        image = image._replace(mask=_checks.both(image.mask, opaque))
    return image._replace(bands=channels == "bands", sample=None if samples is None else samples[name])


def _samples(shape: tuple[int, ...], window: Window, *images: Image) -> list[tuple[Array, Array]]:
    """For each image, the chunk's share of the pixels that set the whole one's scale, and some that vary."""
    size = math.prod(shape)
    step = _arrays.sampling_step(size, shape[-1], _intensity.SAMPLES)
    places = np.array(np.unravel_index(np.arange(0, size, step), shape)).T
    places -= [span.start for span in window.chunk]
    places = places[((places >= 0) & (places < window.shape)).all(axis=1)]
    inside = np.asarray(np.ravel_multi_index(places.T, window.shape))
    found = []
    for image in images:
        pixels = image.pixels.reshape(-1, image.pixels.shape[2])
        used = np.ones(len(pixels), bool) if image.mask is None else image.mask.ravel()
        found.append((pixels[inside[used[inside]]], _varied(pixels if image.mask is None else pixels[used])))
    return found


def _varied(pixels: Array) -> Array:
    """The first of (N, C) pixels, and some that differ from the one before them."""
    changes = np.flatnonzero((pixels[1:] != pixels[:-1]).any(axis=1))
    return np.concatenate([pixels[:1], pixels[1 + changes[:: len(changes) // _ENOUGH + 1]]])


def _choose_samples(names: list[str], channels: Channels, found: list[list[tuple[Array, Array]]]) -> Samples:
    samples = {}
    for name, chunks in zip(names, zip(*found, strict=True), strict=True):
        regular, varied = map(np.concatenate, zip(*chunks, strict=True))
        # The regular sample can miss the picture, if nearly all of the image is masked or blank.
        is_telling = (
            len(regular) >= _ENOUGH and np.ptp(np.quantile(regular, (0.005, 0.995), axis=0), axis=0).any()
        )
        sample = regular if is_telling else varied
        if len(sample) and channels != "bands":
            sample = _images.check(name, sample[:, None], "mask", None, None).colours[:, 0]
        samples[name] = sample
    return samples
