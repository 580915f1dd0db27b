"""Checked images as kernels take them: on one scale, with their gaps filled."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._arrays import sampling_step
from . import _checks
from ._checks import Array, Mask
from ._images import Image, Range

# The scale comes from about this many values of each image, less this share at each end.
SAMPLES = 4096
_OUTLIERS = 0.002


class Grey(NamedTuple):
    """One plane, whose masked pixels repeat the nearest unmasked ones."""

    pixels: Array
    mask: Mask | None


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


def filled_colours(images: Sequence[Image], value_range: Range | None) -> list[Array]:
    """`colour_bytes`, whose masked pixels repeat the nearest unmasked ones."""
    colours = colour_bytes(images, value_range)
    for values, image in zip(colours, images, strict=True):
        for channel in np.moveaxis(values, 2, 0) if image.mask is not None else ():
            channel[...] = _filled(channel, image.mask).pixels
    return colours


def _on_one_scale(images: Sequence[Image], value_range: Range | None, headroom: float) -> list[Array]:
    low, high = scale_of(images, value_range)
    room = 0 if value_range is not None else headroom * (high - low)
    rows = (image.colours.reshape(len(image.pixels), -1, 1) for image in images)
    scaled = (_core.intensity(values, (low - room, high + room)) for values in rows)
    return [values.reshape(*image.shape, -1) for values, image in zip(scaled, images, strict=True)]


def _band(image: Image, index: int) -> Image:
    sample = None if image.sample is None else image.sample[:, [index]]
    return Image(image.pixels[..., [index]], image.mask, False, sample)


def _filled(pixels: Array, mask: Mask | None) -> Grey:
    return Grey(pixels if mask is None else _core.fill_masked(pixels, mask), mask)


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


def scale_of(images: Sequence[Image], value_range: Range | None, name: str = "value_range") -> Range:
    if value_range is None:
        return robust_range(images)
    low, high = (_checks.number(name, end) for end in _checks.two(name, value_range, "(low, high)"))
    if low >= high:
        raise ValueError(f"{name} is {value_range}; expected a low value, then a higher one")
    return low, high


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
    background = np.median(values[:: sampling_step(values.size, 1, SAMPLES)]) if values.size else 0
    others = values[values != background].astype(np.float64)
    if not others.size:
        return 0.0, 1.0
    low, high = np.quantile(others, (0.05, 0.95), method="nearest")
    return min(float(low), float(background)), max(float(high), float(background))


def suits_floats(values: Range) -> bool:
    """Whether float32 resolves this range, and holds its squares."""
    low, high = values
    return (
        max(1 / _checks.LARGEST, 1e-5 * abs(low)) < high - low < _checks.LARGEST
        and max(-low, high) < _checks.LARGEST
    )


def sample(image: Image) -> Array:
    """(N, C) unmasked colours from all over the image."""
    if image.sample is not None:
        return image.sample
    height, width = image.shape
    step = sampling_step(height * width, width, SAMPLES)
    values = image.colours.reshape(height * width, -1)[::step]
    if image.mask is not None:
        values = values[image.mask.ravel()[::step]]
        if len(values) < SAMPLES // 8:
            values = _unmasked(image)
            values = values[:: sampling_step(len(values), 1, SAMPLES)]
    return values


def _unmasked(image: Image) -> Array:
    if image.sample is not None:
        return image.sample
    return image.colours if image.mask is None else image.colours[image.mask]
