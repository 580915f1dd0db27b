"""Results as RGB images. Unknown pixels are black."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks, _images, _intensity
from .._input._checks import Array
from .._input._images import Range

DISPARITY_MAP = "turbo"
# The wheel of Baker et al. (2011): red, yellow, green, cyan, blue, magenta and red, and the steps to each.
_WHEEL = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1], [1, 0, 0]])
_WHEEL_STEPS = np.cumsum([0, 15, 6, 4, 11, 13, 6])
_SLOWEST = 1e-9
_HIGHLIGHT = np.array([255, 32, 96])
_BOX = np.array([255, 224, 0])
# Tableau's ten, with grey first for class 0, and then their pale forms.
CLASSES = np.frombuffer(
    bytes.fromhex(
        "7f7f7f 1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 bcbd22 17becf"
        "c7c7c7 aec7e8 ffbb78 98df8a ff9896 c5b0d5 c49c94 f7b6d2 dbdb8d 9edae5"
    ),
    np.uint8,
).reshape(-1, 3)


def disparity_colours(disparity: ArrayLike, *, limits: Range | None = None) -> Array:
    """Colour a disparity map: blue for far and red for near.

    Parameters
    ----------
    disparity : array_like
        (H, W), with NaN where unknown.
    limits : (float, float), optional
        The disparities of blue and red. By default they span all but the extremes.

    Returns
    -------
    ndarray of uint8
        (H, W, 3) RGB, black where unknown.
    """
    _checks.installed("matplotlib", "plot")
    from matplotlib import colormaps

    values = field("disparity", disparity)
    low, high = disparity_limits(values, limits)
    shares = (values.clip(low, high) - low) / (high - low)
    return np.asarray(colormaps[DISPARITY_MAP](shares, bytes=True))[..., :3]


def flow_colours(flow: ArrayLike, *, limit: float | None = None) -> Array:
    """Colour flow by the Middlebury code: hue is direction, and saturation is speed.

    Rightwards is red, down yellow, left cyan and up violet.

    Parameters
    ----------
    flow : array_like
        (H, W, 2) as (u, v), with NaN where unknown.
    limit : float, optional
        The speed of full saturation, beyond which colours are darker. By default, 1% of the pixels pass it.

    Returns
    -------
    ndarray of uint8
        (H, W, 3) RGB, black where unknown.

    References
    ----------
    .. [1] S. Baker, D. Scharstein, J. P. Lewis, S. Roth, M. J. Black and R. Szeliski (2011). A database and
       evaluation methodology for optical flow. IJCV 92(1).

    Examples
    --------
    >>> flow_colours([[[0, 0], [2, 0]]]).tolist()
    [[[255, 255, 255], [255, 0, 0]]]
    """
    vectors = field("flow", flow, (2,))
    u, v = np.moveaxis(np.nan_to_num(vectors), 2, 0)
    speed = (np.hypot(u, v) / speed_limit(vectors, limit))[..., None]
    place = np.arctan2(v, u) / (2 * np.pi) % 1 * (_WHEEL_STEPS[-1] - 1)
    hues = np.dstack([np.interp(place, _WHEEL_STEPS, channel) for channel in _WHEEL.T])
    colours = np.where(speed <= 1, 1 - speed * (1 - hues), hues * (1 if limit is None else 0.75))
    return np.asarray(np.rint(255 * colours) * ~np.isnan(vectors).any(axis=2, keepdims=True), np.uint8)


def mask_colours(
    mask: ArrayLike, image: ArrayLike | None = None, *, boxes: Iterable[tuple[int, int, int, int]] = ()
) -> Array:
    """Tint and outline a mask.

    Parameters
    ----------
    mask : array_like
        (H, W), non-zero for the pixels to mark.
    image : array_like, optional
        What to tint and outline them on. Without one, they are white on black.
    boxes : iterable of (int, int, int, int), optional
        Each (top, left, bottom, right) gets a yellow frame.

    Returns
    -------
    ndarray of uint8
        (H, W, 3) RGB.
    """
    inside = np.nan_to_num(field("mask", mask)) != 0
    if image is None:
        colours = np.dstack([inside * np.uint8(255)] * 3)
    else:
        colours = np.array(backdrop(image, inside.shape))
        colours[inside] = _blend(colours[inside], _HIGHLIGHT, np.where(_borders(inside)[inside], 1, 0.45))
    # Thick enough to see when the whole picture is on a screen.
    line = 1 + max(inside.shape) // 800
    for top, left, bottom, right in boxes:
        box = colours[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = _BOX
    return colours


def segment_colours(
    labels: ArrayLike, image: ArrayLike | None = None, *, valid: ArrayLike | None = None
) -> Array:
    """Give each class a colour. They repeat after 20.

    Parameters
    ----------
    labels : array_like
        (H, W) whole numbers. Negative ones are unknown.
    image : array_like, optional
        What to tint and outline the classes on.
    valid : array_like, optional
        False for more pixels that are unknown.

    Returns
    -------
    ndarray of uint8
        (H, W, 3) RGB, black where unknown.
    """
    numbers = np.nan_to_num(field("labels", labels), nan=-1).astype(np.int64)
    if (used := _checks.mask("valid", valid, numbers.shape)) is not None:
        numbers[~used] = -1
    colours = CLASSES[numbers % len(CLASSES)]
    if image is not None:
        colours = _blend(backdrop(image, numbers.shape), colours, np.where(_borders(numbers), 1, 0.45))
    return np.asarray(colours * (numbers >= 0)[..., None])


def field(name: str, value: ArrayLike, channels: tuple[int, ...] = ()) -> Array:
    """Floats on a grid, with NaN where unknown."""
    array = _checks.hidden_as_nan(value, _checks.real_array(name, value))
    if array.ndim < 2 or array.shape[2:] != channels or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; expected (H, W{', 2' * len(channels)})")
    array = _checks.native(array, (np.float64,))
    return np.where(np.isfinite(array), array.clip(-_checks.LARGEST, _checks.LARGEST), np.nan)


def disparity_limits(values: Array, limits: Range | None) -> Range:
    if (given := _intensity.check_range(limits, "limits")) is not None:
        return given
    known = _arrays.sorted_finite(values)
    for skipped in len(known) // 500, 0:
        if known.size and known[skipped] < known[-1 - skipped]:
            return float(known[skipped]), float(known[-1 - skipped])
    return 0.0, 1.0


def speed_limit(vectors: Array, limit: float | None) -> float:
    if limit is not None:
        return _checks.number("limit", limit, _SLOWEST)
    speeds = _arrays.sorted_finite(np.hypot(vectors[..., 0], vectors[..., 1]))
    return max(float(speeds[len(speeds) * 99 // 100] or speeds[-1] or 1), _SLOWEST) if len(speeds) else 1.0


def backdrop(image: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Any image as RGB bytes. Of more than three channels, the first three show."""
    pixels = np.asanyarray(image)
    if pixels.ndim == 3:
        pixels = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    checked = _images.check_on_grid("image", pixels, None, None, shape)
    colours = _core.colour_bytes(checked, _intensity.scale_of([checked], None), fill=False)
    return np.broadcast_to(colours, (*shape, 3))


def _borders(labels: Array) -> Array:
    padded = np.pad(labels, 1, mode="edge")
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.asarray(np.any([side != labels for side in sides], axis=0))


def _blend(under: Array, over: Array, opacity: Array) -> Array:
    share = opacity.astype(np.float32)[..., None]
    return np.asarray(np.rint(under * (1 - share) + over * share), np.uint8)
