"""A chunked image, whose chunks are checked and scaled as the whole would be."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, no-any-return"

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Window
from .._input import _checks, _images, _intensity
from .._input._checks import Array, Mask
from .._input._images import Channels, Image, Range
from ._tiling import Tiling

# What is not a Dask array yet gets chunks of about this many pixels.
_CHUNK = 2**22


@dataclass(frozen=True)
class Raster:
    """An image or volume of `rank` spatial axes."""

    name: str
    pixels: da.Array
    mask: da.Array | None
    channels: Channels
    rank: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[: self.rank])

    @property
    def has_alpha(self) -> bool:
        return _images.has_alpha(math.prod(self.pixels.shape[self.rank :]), self.channels)

    def images(self, tiling: Tiling) -> da.Array:
        """An `Image` of each window, as an input for `tiling`."""
        return tiling.each(partial(_read, self.name, self.channels), *self._cut(tiling))

    def survey(self) -> _intensity.Surveyed:
        """Read all of it, for its scale and noise. That is also what shows if a last channel is alpha."""
        # The sample takes the two pixels after each of its own.
        tiling = Tiling(self.pixels, [0] * (self.rank - 1) + [2])

        def parts(step: int) -> list[Any]:
            measure = partial(_survey_part, self.name, self.channels, self.shape, step)
            found, alphas = zip(*tiling.gather(measure, list, *self._cut(tiling)), strict=True)
            if self.has_alpha:
                _images.check_alpha(self.name, alphas)
            return list(found)

        survey = _core.Survey.of_parts((math.prod(self.shape[:-1]), self.shape[-1]), parts)
        dtype = _checks.native(np.empty(0, self.pixels.dtype), _images.PIXEL_TYPES).dtype
        return _intensity.Surveyed(self.name, dtype.name, survey)

    def scale(self, value_range: Range | None, others: Sequence[Image] = ()) -> _intensity.Scale:
        """The scale that it shares with some images in memory. It is read only if there is a need."""
        if _intensity.check_range(value_range) is not None and not self.has_alpha:
            return _intensity.fit_scale([], value_range)
        return _intensity.fit_scale([self.survey(), *map(_intensity.survey, others)], value_range)

    def _cut(self, tiling: Tiling) -> list[da.Array | None]:
        return [None if array is None else tiling.cut(array) for array in (self.pixels, self.mask)]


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


def check(
    name: str, image: ArrayLike, mask_name: str, mask: ArrayLike | None, channels: Channels, rank: int = 2
) -> Raster:
    _images.check_channels(channels)
    pixels = as_dask(name, image, rank)
    if rank == 3 and pixels.ndim not in (3, 3 + (channels != "none")):
        raise ValueError(f"{name} has shape {pixels.shape}; expected (D, H, W), and perhaps channels")
    _images.check_shape(name, pixels.shape[rank - 2 :], channels, trusts_axes=rank == 3)
    return Raster(name, pixels, check_mask(mask_name, mask, pixels.shape[:rank]), channels, rank)


def check_pair(
    names: tuple[str, str],
    images: tuple[ArrayLike, ArrayLike],
    masks: tuple[ArrayLike | None, ArrayLike | None],
    channels: Channels,
    rank: int = 2,
) -> list[Raster]:
    """Check the two images or volumes of a job, whose masks are the arguments ``<name>_mask``."""
    first, second = (check(names[i], images[i], f"{names[i]}_mask", masks[i], channels, rank) for i in (0, 1))
    if first.shape != second.shape or (channels == "bands" and first.pixels.size != second.pixels.size):
        was = f"{names[0]} has shape {first.pixels.shape} and {names[1]} has shape {second.pixels.shape}"
        raise ValueError(f"{was}; expected the same size")
    return [first, second]


def _read(name: str, channels: Channels, window: Window, pixels: Array, mask: Mask | None) -> Image:
    return _with_alpha(_read_bands(name, window, pixels, mask), channels)


def _read_bands(name: str, window: Window, pixels: Array, mask: Mask | None) -> Image:
    """Only the whole image shows whether its last channel looks like alpha, so that is not checked here."""
    return _images.check_on_grid(name, pixels, mask, "bands", window.shape)


def _with_alpha(image: Image, channels: Channels) -> Image:
    image = image._replace(bands=channels == "bands")
    has_alpha = _images.has_alpha(image.pixels.shape[2], channels)
    return image._replace(mask=_core.usable_pixels(image)) if has_alpha else image


def _survey_part(
    name: str,
    channels: Channels,
    shape: tuple[int, ...],
    step: int,
    window: Window,
    pixels: Array,
    mask: Mask | None,
) -> tuple[Any, _images.AlphaCounts | None]:
    # Only the overlap on the right is needed.
    place = (*window.chunk[:-1], slice(window.chunk[-1].start, window.place[-1].stop))
    own = (*window.core[:-1], slice(window.core[-1].start, None))
    image = _read_bands(name, Window(place, window.chunk), pixels[own], None if mask is None else mask[own])
    alpha = _images.count_alpha(image) if _images.has_alpha(image.pixels.shape[2], channels) else None
    rows = np.ravel_multi_index(np.mgrid[place[:-1]], shape[:-1]) if len(shape) > 2 else np.r_[place[0]]
    starts = rows.ravel() * shape[-1] + place[-1].start
    return _core.survey_part(
        _with_alpha(image, channels), step=step, starts=starts.tolist(), width=shape[-1]
    ), alpha
