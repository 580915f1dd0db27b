"""The optical flow job."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._checks import Mask
from .._input._images import Channels, Range
from .._results import Drawable, Located, Stored, located
from .._runtime import core_progress
from ._warp import check_flow

Quality = Literal["fast", "accurate"]

_BYTES_PER_PIXEL = 64


@dataclass(frozen=True, eq=False, repr=False)
class FlowResult(Drawable, Located, Stored, module="labelfield"):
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
    quality: Quality = "fast",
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
    _checks.choice("quality", quality, get_args(Quality))
    _checks.room("first", np.shape(first)[:2], _BYTES_PER_PIXEL)
    images = _images.check_pair(("first", "second"), (first, second), (first_mask, second_mask), channels)
    start = init.flow if isinstance(init, FlowResult) else init
    start = None if start is None else check_flow("init", start, images[0].shape)
    value_range = _intensity.check_range(value_range)
    with core_progress(progress, "flow") as report:
        flow, valid = _core.optical_flow(
            *images, quality=quality, value_range=value_range, init=start, progress=report
        )
    return located(FlowResult(flow, valid), first)
