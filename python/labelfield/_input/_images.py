"""The one place where users' images are checked and masked."""

import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from . import _checks
from ._checks import Array, Labels, Mask

Channels = Literal["bands", "none"] | None
Range = tuple[float, float]

PIXEL_TYPES = np.uint8, np.uint16, np.float32, np.float64
# Soft outlines and shadows make up less than this share of an alpha channel.
_TRANSLUCENT = 0.25
_OR_A_VOLUME = 'Where volumes are allowed, channels="none" marks one'


class Image(NamedTuple):
    """A checked image."""

    pixels: Array
    """(H, W, C), in a dtype that kernels take. May end in an alpha channel."""
    mask: Mask | None
    """None if every pixel is used."""
    bands: bool
    name: str = "image"
    """The argument that it came from."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def colours(self) -> Array:
        """The channels other than alpha."""
        return self.pixels if self.bands or self.pixels.shape[2] % 2 else self.pixels[..., :-1]

    def part(self, shape: tuple[int, ...], box: tuple[slice, ...]) -> "Image":
        """A box of an image or volume of this spatial shape."""
        pixels = self.pixels.reshape(*shape, -1)[box]
        mask = None if self.mask is None else self.mask.reshape(shape)[box].reshape(-1, pixels.shape[-2])
        return self._replace(pixels=np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:]), mask=mask)


class AlphaCounts(NamedTuple):
    highest: float
    at_highest: int
    non_zero: int


def check(
    name: str,
    image: ArrayLike,
    mask_name: str,
    mask: ArrayLike | None,
    channels: Channels,
    *,
    trusts_axes: bool = False,
) -> Image:
    """Check one image, and gather every reason to mask a pixel into one mask.

    `trusts_axes` is for a caller that checks the shape against another array's.
    """
    check_channels(channels)
    pixels = _checks.real_array(name, image)
    if getattr(image, "dims", ())[:1] in (("band",), ("channel",)):
        raise bands_first_error(name, pixels.shape)
    check_shape(name, pixels.shape, channels, trusts_axes)
    _checks.room(name, pixels.shape[:2], 2 * math.prod(pixels.shape[2:]))
    pixels = _checks.native(pixels, PIXEL_TYPES)
    pixels = pixels.reshape(*pixels.shape[:2], -1)

    used = _checks.mask(mask_name, mask, pixels.shape[:2])
    if (hidden := _checks.hidden(image)) is not None:
        used = _checks.both(used, _in_every_channel(~hidden.reshape(pixels.shape)))
    if used is not None or pixels.dtype.kind == "f":
        used = _core.usable_pixels(Image(pixels, used, bands=True))
    checked = Image(pixels, used, channels == "bands", name)
    if not has_alpha(pixels.shape[2], channels):
        return checked
    check_alpha(name, [count_alpha(checked)])
    return checked._replace(mask=_core.usable_pixels(checked))


def check_on_grid(
    name: str,
    image: ArrayLike,
    mask: ArrayLike | None,
    channels: Channels,
    shape: tuple[int, ...],
    mask_name: str = "mask",
) -> Image:
    """Check an image or volume of known spatial shape. A volume's planes come back one below the other."""
    pixels = np.asanyarray(image)
    check_grid(name, pixels.shape, channels, shape)
    if len(shape) != 3:
        return check(name, image, mask_name, mask, channels, trusts_axes=True)
    rows, used = shape[0] * shape[1], _checks.mask(mask_name, mask, shape)
    stacked = pixels.reshape(rows, *pixels.shape[2:])
    return check(
        name,
        stacked,
        mask_name,
        None if used is None else used.reshape(rows, shape[2]),
        channels,
        trusts_axes=True,
    )


def check_any_rank(
    name: str, image: ArrayLike, mask: ArrayLike | None, channels: Channels
) -> tuple[Image, tuple[int, ...]]:
    """Check an image or volume, and give its spatial shape: see `grid_of`."""
    if len(shape := grid_of(np.shape(image), channels)) == 3:
        return check_on_grid(name, image, mask, channels, shape), shape
    return check(name, image, "mask", mask, channels), shape


def check_scribbles(name: str, scribbles: ArrayLike, image_name: str, image_shape: tuple[int, ...]) -> Labels:
    """Marks on the image's first two or three axes."""
    marks = _checks.label_map(name, scribbles)
    if image_shape[: marks.ndim] != marks.shape:
        if image_shape[1:] == marks.shape:
            raise bands_first_error(image_name, image_shape)
        raise ValueError(
            f"{name} has shape {marks.shape} and {image_name} {image_shape}; expected a class for each pixel"
        )
    return marks


def grid_of(shape: tuple[int, ...], channels: Channels) -> tuple[int, ...]:
    """The spatial shape of an image, or of a volume: (D, H, W, C), or (D, H, W) with no channels."""
    return shape[: 3 if len(shape) == 4 or channels == "none" else 2]


def check_pair(
    names: tuple[str, str],
    images: tuple[ArrayLike, ArrayLike],
    masks: tuple[ArrayLike | None, ArrayLike | None],
    channels: Channels,
    grid: tuple[int, ...] = (),
) -> tuple[Image, Image]:
    """Check the two images of a job, whose masks are the arguments ``<name>_mask``.

    They are volumes if their `grid` has three axes.
    """
    first, second = (
        check_on_grid(name, image, mask, channels, grid, f"{name}_mask")
        if len(grid) == 3
        else check(name, image, f"{name}_mask", mask, channels)
        for name, image, mask in zip(names, images, masks, strict=True)
    )
    _check_alike(names, images, (first, second))
    return first, second


def check_frames(
    names: Sequence[str], frames: Sequence[ArrayLike], mask: ArrayLike | None, channels: Channels
) -> list[Image]:
    """Check a still camera's frames. A pixel that any of them masks is masked in all."""
    checked = [check(name, frame, "mask", mask, channels) for name, frame in zip(names, frames, strict=True)]
    _check_alike(names, frames, checked)
    used = functools.reduce(_checks.both, (image.mask for image in checked))
    return [image._replace(mask=used) for image in checked]


def _check_alike(names: Sequence[str], given: Sequence[ArrayLike], images: Sequence[Image]) -> None:
    for name, array, image in zip(names, given, images, strict=True):
        if image.shape != images[0].shape or (image.bands and image.pixels.shape != images[0].pixels.shape):
            was = f"{names[0]} has shape {np.shape(given[0])} and {name} has shape {np.shape(array)}"
            raise ValueError(f"{was}; expected the same size")


def masked_as_nan(values: Array, mask: Mask | None) -> Array:
    """(H, W) or (H, W, C) values, with NaN at the pixels that `mask` leaves out."""
    if mask is None:
        return values
    return np.where(mask if values.ndim == 2 else mask[..., None], values, np.float32(np.nan))


def _in_every_channel(flags: Mask) -> Mask:
    # Several times faster than all(axis=2) over so short an axis.
    result = flags[..., 0].copy()
    for index in range(1, flags.shape[2]):
        result &= flags[..., index]
    return result


def check_channels(channels: Channels) -> None:
    _checks.choice("channels", channels, (None, "bands", "none"))


def has_alpha(count: int, channels: Channels) -> bool:
    """Whether the last of so many channels is read as alpha."""
    return channels != "bands" and count % 2 == 0


def implied_channels(image: ArrayLike, rank: int, channels: Channels) -> Channels:
    """`channels`, or by default bands if there are more than four after the `rank` spatial axes."""
    return channels or ("bands" if np.ndim(image) > rank and np.shape(image)[-1] > 4 else None)


def check_shape(name: str, shape: tuple[int, ...], channels: Channels, trusts_axes: bool = False) -> None:
    if len(shape) not in ((2,) if channels == "none" else (2, 3)):
        expected = '(H, W) with channels="none"' if channels == "none" else "(H, W) or (H, W, channels)"
        raise ValueError(f"{name} has shape {shape}; expected {expected}")
    if 0 in shape:
        raise ValueError(f"{name} is empty: it has shape {shape}")
    if len(shape) == 3 and not trusts_axes and _has_bands_first(shape, channels):
        hint = "" if channels else f'. If they already do, pass channels="bands". {_OR_A_VOLUME}'
        raise bands_first_error(name, shape, hint)
    if len(shape) == 3 and shape[2] > 4 and channels != "bands":
        raise ValueError(
            f"{name} has shape {shape}; expected 1 to 4 channels on the last axis. "
            f'Pass channels="bands" if it has {shape[2]} bands, or move its channels last. {_OR_A_VOLUME}'
        )


def check_grid(name: str, shape: tuple[int, ...], channels: Channels, grid: tuple[int, ...]) -> None:
    if shape[: len(grid)] != grid and shape[1:] == grid:
        raise bands_first_error(name, shape)
    if shape[: len(grid)] != grid or len(shape) > len(grid) + (channels != "none"):
        raise ValueError(f"{name} has shape {shape}; expected {grid}, and perhaps channels on a last axis")


def _has_bands_first(shape: tuple[int, ...], channels: Channels) -> bool:
    """A few rows of very many bands are far rarer than an array from rasterio or torch."""
    if channels == "bands":
        return min(shape[1:]) >= max(4 * shape[0], 32)
    return shape[2] > 4 and shape[0] < min(shape[1:])


def bands_first_error(name: str, shape: tuple[int, ...], hint: str = "") -> ValueError:
    remedy = f"pass np.moveaxis({name}, 0, -1); they go last"
    return ValueError(f"{name} has shape {shape}, with its bands first: {remedy}{hint}")


def count_alpha(image: Image) -> AlphaCounts:
    """Those of the last channel's unmasked values."""
    alpha = image.pixels[..., -1].copy() if image.mask is None else image.pixels[..., -1][image.mask]
    highest = alpha.max() if alpha.size else -math.inf
    return AlphaCounts(float(highest), int(np.count_nonzero(alpha == highest)), int(np.count_nonzero(alpha)))


def check_alpha(name: str, parts: Sequence[AlphaCounts]) -> None:
    """Refuse a last channel that does not look like alpha, given the counts of its parts."""
    highest, non_zero = max(part.highest for part in parts), sum(part.non_zero for part in parts)
    translucent = non_zero - sum(part.at_highest for part in parts if part.highest == highest)
    if -math.inf < highest <= 0 or translucent > _TRANSLUCENT * non_zero:
        raise ValueError(
            f"the last channel of {name} does not look like alpha, which is nearly all 0 or opaque. "
            f'Pass channels="bands" if it is data, or {name}[..., :-1] to leave it out'
        )
