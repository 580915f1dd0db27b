"""Making the two views alike, in exposure, shading and noise, by what a first match found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Mask
from ._levels import Pair

# Exposures differ if equal ranks of intensity are this far apart on average.
_OTHER_EXPOSURE = 8
# Noise shows in how many of a census's 16 bits differ between matches. Against it, the views are blurred.
_DIFFERING_BITS = 3.6, 3.8, 4.6, 5.5, 6.4
_BLURS = 0.4, 0.5, 0.65, 1.25, 2.2
# The light on the two views is compared in cells of this many pixels, and smoothed over this many of them.
_CELL = 16
_LIGHT = 4

Views = tuple[Array, Array]


class _Matches(NamedTuple):
    """A sample of the pixels that match, as flat indices in each view."""

    left: Array
    right: Array

    def values(self, views: Sequence[Array]) -> Views:
        """(N, C) for each of the (H, W, C) views."""
        own, other = (np.take(_arrays.rows(view), at, axis=0) for view, at in zip(views, self, strict=True))
        return own, other


def alike(pair: Pair, colours: Sequence[Array], disparity: Floats, valid: Mask) -> tuple[Pair, Views]:
    """The pair and its (H, W, 3) colours, which become (3, H, W)."""
    rows, columns = (4 * places for places in np.nonzero(valid[::4, ::4]))
    others = np.clip(columns - np.rint(disparity[rows, columns]).astype(int), 0, valid.shape[1] - 1)
    matches = _Matches(*(rows * valid.shape[1] + at for at in (columns, others)))
    greys = [grey.pixels[..., None] for grey in pair]
    if len(rows):
        blur = _blur_for(pair, matches)
        own, other = (np.sort(values[:, 0], kind="stable") for values in matches.values(greys))
        if np.abs(own.astype(int) - other).mean() > _OTHER_EXPOSURE:
            greys, colours = (_in_one_exposure(views, matches) for views in (greys, colours))
        if blur:
            greys, colours = ([_blurred(view, blur) for view in views] for views in (greys, colours))
    left, right = (grey._replace(pixels=pixels[..., 0]) for grey, pixels in zip(pair, greys, strict=True))
    return (left, right), _in_one_light(colours, matches)


def _blur_for(pair: Pair, matches: _Matches) -> float:
    own, other = matches.values([_core.census(grey.pixels)[..., None] for grey in pair])
    bits = np.count_nonzero(np.unpackbits((own ^ other).view(np.uint8))) / len(own)
    return float(np.interp(bits, _DIFFERING_BITS, _BLURS, left=0))


def _blurred(view: Array, sigma: float) -> Array:
    return np.asarray(np.rint(_arrays.blur(view.astype(np.float32), sigma)), np.uint8)


def _in_one_exposure(views: Sequence[Array], matches: _Matches) -> list[Array]:
    """The right view gets the left's tones, and both lose the highlights and shadows that either has lost."""
    left, right = (view.copy() for view in views)
    for channel, (own, other) in enumerate(zip(*(each.T for each in matches.values(views)), strict=True)):
        forth, back = _same_rank(own, other), _same_rank(other, own)
        low, high = np.flatnonzero(forth == forth[0])[-1], np.flatnonzero(forth == forth[-1])[0]
        if low < high:
            left[..., channel] = left[..., channel].clip(low, high)
            right[..., channel] = np.take(back.clip(low, high), right[..., channel])
    return [left, right]


def _same_rank(own: Array, other: Array) -> Array:
    """For each byte, the value that has the rank among the `other` values that it has among its `own`."""
    counts = np.bincount(own, minlength=256)
    return np.take(np.sort(other, kind="stable"), np.cumsum(counts) - (counts + 1) // 2, mode="clip")


def _in_one_light(views: Sequence[Array], matches: _Matches) -> Views:
    """Both as (3, H, W), with the right one's gain and shading matched to the left's."""
    height, width, _ = views[0].shape
    own, other = (values.T.astype(np.float32, order="C") for values in matches.values(views))
    grid = -(-height // _CELL), -(-width // _CELL)
    gains, offsets = np.ones(3, np.float32), np.zeros((*grid, 3), np.float32)
    left = _core.relight(views[0], gains.tolist(), offsets, _CELL)
    if own.size:
        gains = np.clip((own.std(axis=1) + 1) / (other.std(axis=1) + 1), 0.25, 4)
        errors = own - gains[:, None] * other
        shift = errors.mean(axis=1)
        rows, columns = np.divmod(matches.right, width)
        cells = rows // _CELL * grid[1] + columns // _CELL
        parts = *np.clip(errors - shift[:, None], -20, 20), None
        counted = np.column_stack([np.bincount(cells, part, grid[0] * grid[1]) for part in parts])
        sums = _arrays.blur(counted.astype(np.float32).reshape(*grid, 4), _LIGHT)
        offsets = shift + sums[..., :3] / (sums[..., 3:] + np.float32(0.3))
    return left, _core.relight(views[1], gains.tolist(), offsets, _CELL)
