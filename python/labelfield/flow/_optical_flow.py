"""The optical flow job."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._checks import Mask, Spacing
from .._input._images import Channels, Range
from .._results import Confident, Drawable, Located, located
from .._runtime import core_progress
from ._warp import check_flow

Quality = Literal["fastest", "fast", "accurate"]

BYTES_PER_PIXEL = {"fastest": 32, "fast": 64, "accurate": 128}
BYTES_PER_VOXEL = 48


@dataclass(frozen=True, eq=False, repr=False)
class FlowResult(Drawable, Located, Confident, module="labelfield"):
    """Where each pixel of the first image goes.

    Attributes
    ----------
    flow : ndarray of float32
        (H, W, 2), in pixels: u rightwards and then v downwards. NaN only where the first image is masked. For
        volumes it is (D, H, W, 3), in voxels, and w runs through the planes.
    valid : ndarray of bool
        Where the confidence is at least 0.75.
    confidence : ndarray of float32
        The chance that the vector is within 1 pixel of the truth. It is at most 0.5 where the vector leaves
        the frame or ends on a masked pixel, and 0 where it starts on one.
    """

    flow: NDArray[np.float32]
    valid: Mask
    confidence: NDArray[np.float32] = None  # type: ignore[assignment]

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
    spacing: Spacing = 1.0,
    value_range: Range | None = None,
    progress: bool = False,
) -> FlowResult:
    """Find each pixel's motion (u, v), such that ``first[y, x]`` matches ``second[y + v, x + u]``.

    Parameters
    ----------
    first, second : array_like
        Two frames of the same size: grey or colour, in any dtype. Their exposures may differ. Volumes are
        (D, H, W, C), or (D, H, W) with ``channels="none"``, and their flow is (u, v, w).
    quality : {"fastest", "fast", "accurate"}, optional
        ``"fastest"`` is for live video. ``"accurate"`` follows smaller objects and sharper borders, and is
        precise enough to measure strain. Each takes about five times as long as the one before.
    init : array_like or FlowResult, optional
        A flow to start from, such as the previous pair's. It guides very large or ambiguous motion, and
        speeds up ``"fastest"``.
    first_mask, second_mask : array_like, optional
        True for the pixels to use. NaN, transparent and ``numpy.ma``-masked pixels are masked too.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, each scaled on its own, or ``"none"`` for grey volumes.
    spacing : float or sequence of float, optional
        The distance between a volume's voxels: one number, or one for each of D, H and W. It decides how
        smooth the flow is along each axis. The flow stays in voxels.
    value_range : (float, float), optional
        The values of black and white. By default each frame has its own.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    FlowResult
        The `flow`, its `confidence`, and where it is `valid`.

    See Also
    --------
    warp : Move an image along the flow.
    labelfield.dask.optical_flow : The same in chunks.

    References
    ----------
    .. [1] C. Barnes, E. Shechtman, A. Finkelstein and D. B. Goldman (2009). PatchMatch: a randomized
       correspondence algorithm for structural image editing. ACM Transactions on Graphics 28(3).
    .. [2] T. Brox, A. Bruhn, N. Papenberg and J. Weickert (2004). High accuracy optical flow estimation based
       on a theory for warping. ECCV.
    .. [3] D. Sun, S. Roth and M. J. Black (2010). Secrets of optical flow estimation and their principles.
       CVPR.

    Examples
    --------
    >>> import labelfield as lf
    >>> scene = np.random.default_rng(0).random((83, 87))
    >>> lf.optical_flow(scene[:80, 7:], scene[3:, :80]).flow[40, 40].round()
    array([ 7., -3.], dtype=float32)
    """
    _checks.choice("quality", quality, get_args(Quality))
    grid = _images.grid_of(np.shape(first), channels)
    _checks.room("first", grid, BYTES_PER_VOXEL if len(grid) == 3 else BYTES_PER_PIXEL[quality])
    names, frames, masks = ("first", "second"), (first, second), (first_mask, second_mask)
    images = _images.check_pair(names, frames, masks, channels, grid)
    steps = check_spacing(spacing, len(grid))
    start = init.flow if isinstance(init, FlowResult) else init
    start = None if start is None else check_flow("init", start, grid)
    value_range = _intensity.check_range(value_range)
    with core_progress(progress, "flow") as report:
        found = _core.optical_flow(
            *images,
            volume=(grid, steps) if steps else None,
            quality=quality,
            value_range=value_range,
            init=start,
            progress=report,
        )
    return located(FlowResult(*found), first)


def check_spacing(spacing: Spacing, rank: int) -> list[float] | None:
    """A volume's spacing, or None for an image, whose pixels count as square."""
    if rank == 3:
        return _checks.spacing(spacing, 3)
    if isinstance(spacing, float) and spacing == 1:
        # Checking takes a twentieth of the fastest quality's time on a small frame.
        return None
    if np.shape(spacing) == (3,):
        raise ValueError(
            f'spacing is {spacing}, but the frames are images; channels="none" marks a grey volume'
        )
    if len(set(_checks.spacing(spacing, 2))) > 1:
        raise ValueError(
            f"spacing is {spacing}; expected one number, since only volumes may have uneven spacing"
        )
    return None
