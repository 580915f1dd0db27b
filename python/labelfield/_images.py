"""The one place where users' images are checked, masked and brought to a common scale."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _checks, _core
from ._checks import Array, Mask

Channels = Literal["bands", "none"] | None
Range = tuple[float, float]

# The scale comes from about this many values of each image, less this share at each end.
_SAMPLES = 4096
_OUTLIERS = 0.002
# Soft outlines and shadows make up less than this share of an alpha channel.
_TRANSLUCENT = 0.25


class Image(NamedTuple):
    """A checked image."""

    pixels: Array
    """(H, W, C), in a dtype that kernels take. May end in an alpha channel."""
    mask: Mask | None
    """None if every pixel is used."""
    bands: bool
    sample: Array | None = None
    """If this is a chunk, (N, C) unmasked colours from all over the image, which set its scale."""
    name: str = "image"
    """The argument that it came from."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def colours(self) -> Array:
        """The channels other than alpha."""
        return self.pixels if self.bands or self.pixels.shape[2] % 2 else self.pixels[..., :-1]


class Grey(NamedTuple):
    """One plane, whose masked pixels repeat the nearest unmasked ones."""

    pixels: Array
    mask: Mask | None


def check(name: str, image: ArrayLike, mask_name: str, mask: ArrayLike | None, channels: Channels) -> Image:
    """Check one image, and gather every reason to mask a pixel into one mask."""
    _checks.choice("channels", channels, (None, "bands", "none"))
    pixels = _checks.real_array(name, image)
    check_shape(name, pixels.shape, channels)
    _checks.room(name, pixels.shape[:2], 2 * math.prod(pixels.shape[2:]))
    pixels = _checks.native(pixels, (np.uint8, np.uint16, np.float32, np.float64))
    pixels = pixels.reshape(*pixels.shape[:2], -1)

    used = _checks.mask(mask_name, mask, pixels.shape[:2])
    if (hidden := _checks.hidden(image)) is not None:
        used = _checks.both(used, _in_every_channel(~hidden.reshape(pixels.shape)))
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        used = _checks.both(used, _in_every_channel(finite))
    if channels != "bands" and pixels.shape[2] % 2 == 0:
        used = _checks.both(used, _opaque(name, pixels[..., -1], used))
    used = None if used is None or used.all() else np.ascontiguousarray(used)
    return Image(pixels, used, channels == "bands", name=name)


def check_on_grid(
    name: str, image: ArrayLike, mask: ArrayLike | None, channels: Channels, shape: tuple[int, ...]
) -> Image:
    """Check an image or volume of known spatial shape. A volume's planes come back one below the other."""
    pixels = np.asanyarray(image)
    check_grid(name, pixels.shape, channels, shape)
    if len(shape) != 3:
        return check(name, image, "mask", mask, channels)
    rows, used = shape[0] * shape[1], _checks.mask("mask", mask, shape)
    stacked = pixels.reshape(rows, *pixels.shape[2:])
    return check(name, stacked, "mask", None if used is None else used.reshape(rows, shape[2]), channels)


def check_pair(
    names: tuple[str, str],
    images: tuple[ArrayLike, ArrayLike],
    masks: tuple[ArrayLike | None, ArrayLike | None],
    channels: Channels,
) -> tuple[Image, Image]:
    """Check the two images of a job, whose masks are the arguments ``<name>_mask``."""
    first, second = (check(names[i], images[i], f"{names[i]}_mask", masks[i], channels) for i in (0, 1))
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


def grey_bytes(images: Sequence[Image], value_range: Range | None) -> list[Grey]:
    """The images' intensities as uint8, on one scale that fills 0 to 255."""
    _check_one_scale(images, value_range)
    if images[0].bands:
        greys = [np.rint(bands.mean(axis=2)).astype(np.uint8) for bands in colour_bytes(images, value_range)]
    else:
        scale = scale_of(images, value_range)
        greys = [_core.intensity(image.pixels, scale) for image in images]
    return [_filled(grey, image.mask) for grey, image in zip(greys, images, strict=True)]


def colour_bytes(images: Sequence[Image], value_range: Range | None, headroom: float = 0) -> list[Array]:
    """The images' (H, W, C) channels as uint8: colours on one scale, and bands each on its own.

    `headroom` widens a scale that comes from the images by that share at each end.
    """
    _check_one_scale(images, value_range)
    if not images[0].bands:
        return _on_one_scale(images, value_range, headroom)
    bands = (
        _on_one_scale([_band(image, index) for image in images], value_range, headroom)
        for index in range(images[0].pixels.shape[2])
    )
    return [np.dstack(planes) for planes in zip(*bands, strict=True)]


def _check_one_scale(images: Sequence[Image], value_range: Range | None) -> None:
    """Refuse bytes beside 16 bits, or floats from 0 to 1 beside either, where they would look black."""
    if value_range is not None or len({image.pixels.dtype for image in images}) == 1:
        return
    brightest: dict[str, tuple[float, str]] = {}
    for image in images:
        if (values := sample(image)).size > 16:
            found = float(np.abs(values).max()), image.name
            brightest[values.dtype.name] = max(found, brightest.get(values.dtype.name, found))
    for (dtype, (peak, name)), (other_dtype, (other_peak, other)) in itertools.permutations(
        brightest.items(), 2
    ):
        if peak > 0 and other_peak > 3 * (255 if dtype == "uint8" else 1 if peak <= 1 else math.inf):
            was = f"{name} reaches {peak:.5g} as {dtype}, and {other} {other_peak:.5g} as {other_dtype}"
            raise ValueError(f"{was}; expected one scale: store them in the same way")


def _on_one_scale(images: Sequence[Image], value_range: Range | None, headroom: float) -> list[Array]:
    low, high = scale_of(images, value_range)
    room = 0 if value_range is not None else headroom * (high - low)
    rows = (image.colours.reshape(len(image.pixels), -1, 1) for image in images)
    scaled = (_core.intensity(values, (low - room, high + room)) for values in rows)
    return [values.reshape(*image.shape, -1) for values, image in zip(scaled, images, strict=True)]


def filled_colours(images: Sequence[Image], value_range: Range | None) -> list[Array]:
    """`colour_bytes`, whose masked pixels repeat the nearest unmasked ones."""
    colours = colour_bytes(images, value_range)
    for values, image in zip(colours, images, strict=True):
        for channel in np.moveaxis(values, 2, 0) if image.mask is not None else ():
            channel[...] = _filled(channel, image.mask).pixels
    return colours


def grey_as_given(image: Image) -> Grey:
    """The image's intensity as float32, in its own units."""
    shares = grey_shares(image.colours.shape[2], image.bands)
    return _filled(_core.mix_channels(image.colours, shares), image.mask)


def greys_for_models(names: Sequence[str], images: Sequence[Image]) -> list[Grey]:
    """`grey_as_given`, for the papers' models, which square it."""
    greys = list(map(grey_as_given, images))
    for name, image, grey in zip(names, images, greys, strict=True):
        if image.pixels.dtype.kind == "f":
            _checks.moderate(name, grey.pixels, "intensities")
    return greys


def grey_shares(channels: int, bands: bool) -> list[float]:
    return _core.LUMA if channels == 3 and not bands else [1 / channels] * channels


def masked_as_nan(values: Array, mask: Mask | None) -> Array:
    """(H, W) or (H, W, C) values, with NaN at the pixels that `mask` leaves out."""
    if mask is None:
        return values
    return np.where(mask if values.ndim == 2 else mask[..., None], values, np.float32(np.nan))


def sorted_finite(values: Array) -> Array:
    return np.sort(values[np.isfinite(values)])


def suits_floats(values: Range) -> bool:
    """Whether float32 resolves this range, and holds its squares."""
    low, high = values
    return (
        max(1 / _checks.LARGEST, 1e-5 * abs(low)) < high - low < _checks.LARGEST
        and max(-low, high) < _checks.LARGEST
    )


def robust_range(images: Sequence[Image]) -> Range:
    """The span of the images' unmasked values, without the rare extremes that hot pixels are."""
    values = np.concatenate([sample(image).ravel() for image in images], dtype=np.float64)
    if values.size:
        values.sort()
        skipped = math.ceil(_OUTLIERS * values.size) if values.size > 16 else 0
        low, high = float(values[skipped]), float(values[-1 - skipped])
        if low < high:
            return low, high
    return _sparse_range(images)


def _sparse_range(images: Sequence[Image]) -> Range:
    """For images that are nearly all one value, whose few other pixels are the picture."""
    values = np.concatenate([_unmasked(image).ravel() for image in images])
    background = np.median(values[:: sampling_step(values.size)]) if values.size else 0
    others = values[values != background].astype(np.float64)
    if not others.size:
        return 0.0, 1.0
    low, high = np.quantile(others, (0.05, 0.95), method="nearest")
    return min(float(low), float(background)), max(float(high), float(background))


def _band(image: Image, index: int) -> Image:
    sample = None if image.sample is None else image.sample[:, [index]]
    return Image(image.pixels[..., [index]], image.mask, False, sample)


def sample(image: Image) -> Array:
    """(N, C) unmasked colours from all over the image."""
    if image.sample is not None:
        return image.sample
    height, width = image.shape
    step = sampling_step(height * width, width)
    values = image.colours.reshape(height * width, -1)[::step]
    if image.mask is not None:
        values = values[image.mask.ravel()[::step]]
        if len(values) < _SAMPLES // 8:
            values = _unmasked(image)
            values = values[:: sampling_step(len(values))]
    return values


def sampling_step(size: int, width: int = 1, count: int = _SAMPLES) -> int:
    """A step that visits every column and area, and every phase of a checkerboard or colour mosaic."""
    step = size // count or 1
    while math.gcd(step, 6 * width) > 1 or _lines_up(step, width):
        step += 1
    return step


def _lines_up(step: int, width: int) -> bool:
    """Whether the samples would crowd into a few lines, as on the diagonal of 4096×4096."""
    near = math.isqrt(step) // 4
    starts = (rows * width for rows in range(1, near + 1))
    return any(start > near and min(start % step, -start % step) <= near for start in starts)


def _unmasked(image: Image) -> Array:
    if image.sample is not None:
        return image.sample
    return image.colours if image.mask is None else image.colours[image.mask]


def _filled(pixels: Array, mask: Mask | None) -> Grey:
    return Grey(pixels if mask is None else _core.fill_masked(pixels, mask), mask)


def _in_every_channel(flags: Mask) -> Mask:
    # Several times faster than all(axis=2) over so short an axis.
    result = flags[..., 0].copy()
    for index in range(1, flags.shape[2]):
        result &= flags[..., index]
    return result


def check_shape(name: str, shape: tuple[int, ...], channels: Channels) -> None:
    if len(shape) not in ((2,) if channels == "none" else (2, 3)):
        expected = '(H, W) with channels="none"' if channels == "none" else "(H, W) or (H, W, channels)"
        raise ValueError(f"{name} has shape {shape}; expected {expected}")
    if 0 in shape:
        raise ValueError(f"{name} is empty: it has shape {shape}")
    if len(shape) == 3 and shape[2] > 4 and channels != "bands":
        raise ValueError(
            f"{name} has shape {shape}; expected 1 to 4 channels on the last axis. "
            f'Pass channels="bands" if it has {shape[2]} bands, or move its channels last. '
            'Where volumes are allowed, channels="none" marks one'
        )


def check_grid(name: str, shape: tuple[int, ...], channels: Channels, grid: tuple[int, ...]) -> None:
    if shape[: len(grid)] != grid or len(shape) > len(grid) + (channels != "none"):
        raise ValueError(f"{name} has shape {shape}; expected {grid}, and perhaps channels on a last axis")


def _opaque(name: str, alpha: Array, used: Mask | None) -> Mask:
    alpha = alpha.copy()
    values = alpha if used is None else alpha[used]
    if values.size:
        opaque = values.max()
        translucent = np.count_nonzero((values != 0) & (values != opaque))
        if opaque <= 0 or translucent > _TRANSLUCENT * np.count_nonzero(values):
            raise ValueError(
                f"the last channel of {name} does not look like alpha, which is nearly all 0 or opaque. "
                f'Pass channels="bands" if it is data, or {name}[..., :-1] to leave it out'
            )
    return alpha > 0


def scale_of(images: Sequence[Image], value_range: Range | None, name: str = "value_range") -> Range:
    if value_range is None:
        return robust_range(images)
    low, high = (_checks.number(name, end) for end in _checks.two(name, value_range, "(low, high)"))
    if low >= high:
        raise ValueError(f"{name} is {value_range}; expected a low value, then a higher one")
    return low, high
