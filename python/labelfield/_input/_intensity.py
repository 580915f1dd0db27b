"""The front end of every job: checked images on one scale, as kernels take them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from . import _checks
from ._checks import Array, Mask
from ._images import Image, Range

# The core's tone curves, from values to grey levels.
Scale = dict[str, Any]


class Grey(NamedTuple):
    """One plane, whose masked pixels repeat the nearest unmasked ones."""

    pixels: Array
    mask: Mask | None


class Brightness(NamedTuple):
    """Enough of an image's values to tell their units. Both are 0 for one that is too narrow to tell."""

    name: str
    dtype: str
    peak: float
    usual: float
    """The median of the columns' peaks, so that a patch of outliers cannot make an image bright."""

    def is_black_beside(self, other: "Brightness") -> bool:
        """Whether these look like bytes, or values from 0 to 1, and the others far brighter."""
        white = 255 if self.dtype == "uint8" else 1 if self.peak <= 1 else math.inf
        return self.peak > 0 and other.usual > 3 * white


class Surveyed(NamedTuple):
    """What sets an image's scale, whether it came from memory or from chunks."""

    name: str
    dtype: str
    survey: _core.Survey

    def brightness(self) -> Brightness:
        columns = np.abs(self.survey.extremes).max(axis=(0, 2))
        if (columns := columns[np.isfinite(columns)]).size <= 4:
            return Brightness(self.name, self.dtype, 0, 0)
        return Brightness(
            self.name, self.dtype, float(columns.max()), float(np.sort(columns)[len(columns) // 2])
        )


def survey(image: Image) -> Surveyed:
    return Surveyed(image.name, image.pixels.dtype.name, _core.Survey(image))


def check_range(value_range: Range | None, name: str = "value_range") -> Range | None:
    if value_range is None:
        return None
    low, high = (_checks.number(name, end) for end in _checks.two(name, value_range, "(low, high)"))
    if low >= high:
        raise ValueError(f"{name} is {value_range}; expected a low value, then a higher one")
    return low, high


def scale_of(images: Sequence[Image], value_range: Range | None) -> Scale:
    """One scale for all the images: colours share a curve, and bands each have their own."""
    return fit_scale([survey(image) for image in images] if value_range is None else [], value_range)


def fit_scale(images: Sequence[Surveyed], value_range: Range | None) -> Scale:
    if value_range is None and len({image.dtype for image in images}) > 1:
        check_one_scale([image.brightness() for image in images])
    return _core.fit_scale([image.survey for image in images], value_range=check_range(value_range))


def check_one_scale(images: Sequence[Brightness]) -> None:
    """Refuse bytes beside 16 bits, or floats from 0 to 1 beside either, where they would look black."""
    rising = sorted(images, key=lambda image: (image.peak, image.usual, image.name))
    if clash := clash_of_scales(list({image.dtype: image for image in rising}.values())):
        raise ValueError(clash)


def clash_of_scales(images: Sequence[Brightness]) -> str | None:
    """What to say if one would look black beside another."""
    for dim, bright in itertools.permutations(images, 2):
        if dim.is_black_beside(bright):
            return (
                f"{dim.name} reaches {dim.peak:.5g} as {dim.dtype}, and {bright.name} {bright.peak:.5g} "
                f"as {bright.dtype}; expected one scale: store them in the same way"
            )
    return None


def grey_bytes(images: Sequence[Image], value_range: Range | None) -> list[Grey]:
    """The images' intensities as uint8, on one scale that fills 0 to 255."""
    scale = scale_of(images, value_range)
    return [Grey(_core.intensity(image, scale), image.mask) for image in images]


def filled_colours(images: Sequence[Image], scale: Scale) -> list[Array]:
    """The images' (H, W, C) channels as uint8. Masked pixels repeat the nearest unmasked ones."""
    return [_core.colour_bytes(image, scale, fill=True) for image in images]


def grey_as_given(image: Image) -> Grey:
    """The image's intensity as float32, in its own units."""
    grey = _core.mix_channels(image.colours, grey_shares(image.colours.shape[2], image.bands))
    return Grey(grey if image.mask is None else _core.fill_masked(grey, image.mask), image.mask)


def greys_for_models(names: Sequence[str], images: Sequence[Image]) -> list[Grey]:
    """`grey_as_given`, for the papers' models, which square it."""
    greys = list(map(grey_as_given, images))
    for name, image, grey in zip(names, images, greys, strict=True):
        if image.pixels.dtype.kind == "f":
            _checks.moderate(name, grey.pixels, "intensities")
    return greys


def grey_shares(channels: int, bands: bool) -> list[float]:
    return _core.LUMA if channels == 3 and not bands else [1 / channels] * channels
