"""Superpixels, marched from the flattest spot in each square of a grid."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks, _images, _intensity
from .._input._checks import Floats, Labels, Spacing
from .._input._images import Channels, Range
from .._results import located
from ..marching import fast_marching
from ._cells import Level, Picture, pictures
from ._result import SegmentResult

# Borders between regions show more in a* and b* than their share of the contrast says.
CHROMA = 1.5
# Before the gradient is taken, in cells.
_BLUR = 0.9
# Fronts slow down with the squared gradient plus this, so a higher value gives rounder superpixels.
_COMPACTNESS = 0.3
# Edges are measured as if they covered at least this share of the picture.
_COVERED = 0.5
_BYTES_PER_PIXEL = 64


def superpixels(
    image: ArrayLike,
    count: int = 500,
    *,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> SegmentResult:
    """Divide an image into about `count` small regions whose borders follow its edges.

    Parameters
    ----------
    image : array_like
        An image, or a volume: (D, H, W, C), or (D, H, W) with ``channels="none"``.
    count : int, optional
        About how many regions to make.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use. The others are 0.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, or ``"none"`` for a grey volume.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    SegmentResult
        Its `labels` count from 1 without gaps, and each is in one piece.

    See Also
    --------
    region_graph : The regions that touch.

    Examples
    --------
    >>> superpixels([[0, 0, 0, 9, 9, 9, 9, 9]] * 2, 2).labels
    array([[1, 1, 1, 2, 2, 2, 2, 2],
           [1, 1, 1, 2, 2, 2, 2, 2]], dtype=int32)
    """
    count = _checks.integer("count", count, 1, 2**31 - 1)
    _checks.room("image", _images.grid_of(np.shape(image), channels), _BYTES_PER_PIXEL)
    checked, shape = _images.check_any_rank("image", image, mask, channels)
    scale = _intensity.scale_of([checked], value_range)
    (picture,) = pictures([checked], scale, shape, _checks.spacing(spacing, len(shape)))
    pixels = picture.levels[0]
    if pixels.mask is not None and not pixels.mask.any():
        return located(SegmentResult(np.zeros(shape, np.int32), np.zeros(shape, bool)), image)
    labels = march(edge_strength(picture, pixels), pixels, count)
    if pixels.mask is not None:
        # Islands that have no seed are superpixels too.
        labels = _core.components(np.where(labels > 0, labels, -pixels.mask.astype(np.int32)))[0]
    return located(SegmentResult(labels.reshape(shape), labels.reshape(shape) > 0), image)


def edge_strength(picture: Picture, level: Level) -> Floats:
    return relative(_core.gradient_length(_arrays.blur(picture.lab(level, CHROMA), _BLUR)), level)


def relative(values: Floats, level: Level) -> Floats:
    """As a multiple of the mean, or where most are near 0, of the mean of the others."""
    used = values if level.mask is None else np.append(values[level.mask], np.float32(0))
    mean = used.mean() + 1e-6
    return values / np.float32(max(mean, _COVERED * np.square(used).mean() / mean))


def march(edges: Floats, level: Level, count: float) -> Labels:
    seeds = _seeds(edges if level.mask is None else np.where(level.mask, edges, np.inf), level, count)
    if not seeds.any():
        return seeds
    speed = 1 / (np.float32(_COMPACTNESS) + edges**2)
    return fast_marching(seeds, speed, spacing=level.spacing, order=1, mask=level.mask).labels


def _seeds(edges: Floats, level: Level, count: float) -> Labels:
    shape, share = np.array(edges.shape), 1 if level.mask is None else max(level.mask.mean(), 1 / edges.size)
    # The shortest axis is divided first, and the longer ones make up for its rounding.
    extents, parts, wanted = shape * np.array(level.spacing), np.ones(3, int), count / share
    for done, axis in enumerate(order := np.argsort(np.where(shape > 1, extents, 0))):
        side = math.exp(np.log(extents[order[done:]]).mean() - math.log(wanted) / (3 - done))
        parts[axis] = np.clip(round(extents[axis] / side), 1, shape[axis])
        wanted /= parts[axis]
    sides = -(-shape // parts)
    # Squares that are a pixel short repeat their last one.
    along = [
        np.minimum(starts[:-1, None] + np.arange(side), starts[1:, None] - 1)
        for starts, side in (
            (np.arange(n + 1) * length // n, side)
            for n, length, side in zip(parts, shape, sides, strict=True)
        )
    ]
    squares = edges
    for axis in 2, 1, 0:
        squares = np.take(squares, along[axis], axis=axis)
    squares = squares.transpose(0, 2, 4, 1, 3, 5).reshape(*parts, -1)
    flattest = np.unravel_index(squares.argmin(axis=-1), tuple(sides))
    places = tuple(
        own[square, within].ravel()
        for own, square, within in zip(along, np.indices(parts.tolist()), flattest, strict=True)
    )
    is_used, seeds = np.isfinite(edges[places]), np.zeros(edges.shape, np.int32)
    seeds[places] = np.cumsum(is_used) * is_used
    return seeds
