"""The optical flow job."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, pyramid
from .._input import _checks, _images, _intensity
from .._input._checks import Mask
from .._input._images import Channels, Range
from .._results import Drawable, Stored
from .._runtime import core_progress
from . import _recipe
from ._recipe import Floats
from ._warp import check_flow, warp


@dataclass(frozen=True, eq=False, repr=False)
class FlowResult(Drawable, Stored, module="labelfield"):
    """Where each pixel of the first image goes."""

    flow: NDArray[np.float32]
    """(H, W, 2), in pixels: u rightwards and then v downwards. NaN only where the first image is masked."""
    valid: Mask
    """False where the flow is filled in: occluded, leaving the frame, or masked at either end."""

    def __repr__(self) -> str:
        return f"FlowResult(shape={self.valid.shape}, valid={self.valid.mean():.1%})"


def optical_flow(
    first: ArrayLike,
    second: ArrayLike,
    *,
    quality: Literal["fast", "accurate"] = "fast",
    init: ArrayLike | FlowResult | None = None,
    first_mask: ArrayLike | None = None,
    second_mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> FlowResult:
    """Find each pixel's motion (u, v), such that ``first[y, x]`` matches ``second[y + v, x + u]``.

    Parameters
    ----------
    first, second
        Two frames of the same size: grey or colour, in any dtype. Their exposures may differ.
    quality
        ``"accurate"`` follows smaller objects and sharper borders, and takes about four times as long.
    init
        A flow to start from, such as the previous pair's. It guides very large or ambiguous motion.
    first_mask, second_mask
        True for the pixels to use. NaN, transparent and ``numpy.ma``-masked pixels are masked too.
    channels
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range
        The values of black and white. By default each frame has its own.
    progress
        Show a progress bar.

    Examples
    --------
    >>> import labelfield as lf
    >>> scene = np.random.default_rng(0).random((83, 87))
    >>> lf.optical_flow(scene[:80, 7:], scene[3:, :80]).flow[40, 40].round()
    array([ 7., -3.], dtype=float32)
    """
    _checks.choice("quality", quality, _recipe.QUALITIES)
    _recipe.require_memory(np.shape(first)[:2])
    images = _images.check_pair(("first", "second"), (first, second), (first_mask, second_mask), channels)
    shape = images[0].shape
    count = _recipe.count_levels(shape)
    flow = start(init.flow if isinstance(init, FlowResult) else init, shape, count)
    pair, gains = intensities(images, value_range)
    noise = gains[0] * _recipe.noise_of(_recipe.bends(pair[0], *_recipe.noise_lattice(shape)))
    options = quality == "accurate", any(image.mask is not None for image in images)
    with core_progress(progress, "flow") as report:
        flow, valid = _core.optical_flow(pair, flow, (gains, noise), options, report)
    return FlowResult(*masked(flow, valid.view(bool), images))


def masked(flow: Floats, valid: Mask, images: Sequence[_images.Image]) -> tuple[Floats, Mask]:
    """`flow` and `valid`, changed in place for the masks at both ends."""
    if images[1].mask is not None:
        valid &= warp(images[1].mask, flow)
    if images[0].mask is not None:
        valid &= images[0].mask
        # With a vector as one number, NumPy is several times faster.
        np.putmask(flow.view(np.complex64)[..., 0], ~images[0].mask, complex(np.nan, np.nan))
    return flow, valid


def intensities(
    images: Sequence[_images.Image], value_range: Range | None
) -> tuple[_recipe.Pair, _recipe.Gains]:
    """Floats with NaN where masked, and the factor that gives each a span of 255."""
    scales = [_intensity.scale_of([image], value_range) for image in images]
    spans = [high - low for low, high in scales]
    if images[0].bands:
        spans = [min(max(span, 1 / _checks.LARGEST), _checks.LARGEST) for span in spans]
        greys, spans = _intensity.grey_bytes(images, value_range), [255 * span / max(spans) for span in spans]
    elif all(map(_intensity.suits_floats, scales)):
        greys = list(map(_intensity.grey_as_given, images))
    else:
        greys, spans = list(map(_normalised, images, scales)), [1.0, 1.0]
    for image, grey in zip(images, greys, strict=True):
        if image.pixels.dtype.kind == "f" and not image.bands:
            # A rare extreme, such as a value for no data, is outside the scale and must not overflow.
            grey.pixels.clip(-_checks.LARGEST, _checks.LARGEST, out=grey.pixels)
    first, second = (np.asarray(_images.masked_as_nan(*grey), np.float32) for grey in greys)
    return (first, second), (255 / spans[0], 255 / spans[1])


def _normalised(image: _images.Image, scale: Range) -> _intensity.Grey:
    low, high = scale
    with np.errstate(over="ignore", invalid="ignore"):
        colours = (image.colours.astype(np.float64) - low) / min(high - low, sys.float_info.max)
    return _intensity.grey_as_given(image._replace(pixels=colours.clip(-_checks.LARGEST, _checks.LARGEST)))


def start(init: ArrayLike | None, shape: tuple[int, ...], count: int) -> Floats:
    """The flow of the coarsest level."""
    if init is None:
        return np.zeros((*(-(-side >> count - 1) for side in shape), 2), np.float32)
    coarsest = pyramid.build(check_flow("init", init, shape), count)[-1]
    # Further vectors match nothing.
    return np.asarray(np.nan_to_num(coarsest).clip(-max(shape), max(shape)) / 2 ** (count - 1), np.float32)
