"""Edge weights that let labels change where an image does."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._checks import Mask, Spacing
from .._input._images import Channels, Range


def contrast_weights(
    image: ArrayLike,
    connectivity: int = 1,
    *,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> tuple[NDArray[np.float32], ...]:
    """The `weights` of a `Model`: ``exp(-Δ² / (2 * mean Δ²)) / distance``, with Δ an edge's change of colour.

    They are 1 between like neighbours along the finest axis, and near 0 across the image's edges. The mean is
    each direction's own, and at most the Δ² that an eighth of the changes exceed, so that a few very strong
    edges cannot hide all others.

    Parameters
    ----------
    image : array_like
        An image, or a volume: (D, H, W, C), or (D, H, W) with ``channels="none"``.
    connectivity : int, optional
        That of the model.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use. An edge to any other has the weight of no change.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, or ``"none"`` for a grey volume.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    tuple of ndarray of float32
        One array for each of the model's `offsets`, shorter by one along each axis that the offset moves on.

    References
    ----------
    .. [1] Y. Boykov and M.-P. Jolly (2001). Interactive graph cuts for optimal boundary and region
       segmentation of objects in N-D images. ICCV.

    Examples
    --------
    >>> down, right = contrast_weights([[0, 0, 0, 0, 9, 9]])
    >>> right.round(2)
    array([[1.  , 1.  , 1.  , 0.08, 1.  ]], dtype=float32)
    """
    shape = np.shape(image)
    shape = shape[: 3 if len(shape) == 4 or channels == "none" else 2]
    _checks.room("image", shape, 2 + 4 * len(shape))
    checked = _images.check_on_grid("image", image, mask, channels, shape)
    connectivity = _checks.integer("connectivity", connectivity, 1, len(shape))
    weights = similarities(checked, shape, connectivity, value_range)
    for weight, distance in zip(weights, distances(shape, connectivity, spacing), strict=True):
        weight *= np.float32(1 / distance)
    return tuple(weights)


def similarities(
    image: _images.Image, shape: tuple[int, ...], connectivity: int, value_range: Range | None
) -> list[NDArray[np.float32]]:
    """``exp(-Δ² / (2 * mean Δ²))`` on each edge."""
    colours, used = colours_on_grid(image, shape, _intensity.scale_of([image], value_range))
    return _core.contrast_weights(colours, used, connectivity=connectivity)


def colours_on_grid(
    image: _images.Image, shape: tuple[int, ...], scale: _intensity.Scale
) -> tuple[NDArray[np.uint8], Mask | None]:
    """The colours whose changes Δ are, and their mask."""
    colours = _core.colour_bytes(image, scale, fill=False)
    return colours.reshape(*shape, -1), None if image.mask is None else image.mask.reshape(shape)


def distances(shape: tuple[int, ...], connectivity: int, spacing: Spacing) -> list[float]:
    """The length of each direction's edges, where the finest axis has 1."""
    given = np.array(_checks.spacing(spacing, len(shape)))
    steps = given / given.min()
    return [math.hypot(*(steps * offset)) for offset in _core.offsets(shape, connectivity)]
