"""Classes of regions: superpixels, merged for as long as that is cheap."""

import math
from dataclasses import replace

import numpy as np

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels
from .._runtime import meanwhile
from ..features import Features, describe
from ..features._quantise import assign
from ..marching import fast_marching
from ._cells import Level, Picture, local_changes, masked
from ._merging import Linkage, merge
from ._result import Found

_CELLS = 100_000
_WORTH_A_THREAD = 10_000
_SUPERPIXELS = 1500
_CHROMA = 1.5
_COLOURS = 32
# In units of Lab.
_COLOUR_SMOOTHING = 5
_TEXTURE_WEIGHT = 0.7
# Cells are busy from this share of the mean energy.
_BUSY = 0.02
# Texture's typical change and its least variance, in a drawn pattern and in anything natural. A pattern
# hardly varies, so its rims would pass for other textures.
_CHANGES = 0.04, 0.08
_LEAST_SPREADS = 0.15, 3e-3
# Edges are measured as if they covered at least this share of the picture.
_COVERED = 0.5
# An edge counts for less by this share of the edges around it, which in a texture are many.
_INHIBITION = 0.38
_NEIGHBOURS = Linkage(size=0.9, edge=2.4, contact=0.4, apart=0)
_LIMIT = 0.16
# Regions that are this near are one class, wherever they lie.
_ALIKE = 0.12


def by_regions(picture: Picture, count: int | None) -> Found:
    level = picture.level(_CELLS)
    lab = picture.lab(level, _CHROMA)
    gradient = _relative(_core.gradient_length(_arrays.blur(lab, 0.9)), level)
    seeds, speed = _seeds(gradient), 1 / (np.float32(0.3) + gradient**2)
    # Marching leaves the other threads idle.
    with meanwhile(
        lambda: fast_marching(seeds, speed, order=1).labels, level.size > _WORTH_A_THREAD
    ) as marched:
        centres = _core.cluster(_arrays.sample(lab, level.mask, 2000), _COLOURS, False, 4)
        colours, (step, texture, spread) = assign(lab, centres, _COLOUR_SMOOTHING), _texture(picture, level)
        around = np.float32(_INHIBITION) * _arrays.blur(gradient[..., None], 5)[..., 0]
        edges = _relative(np.sqrt(np.maximum(gradient - around, 0)), level) + np.float32(0.07)
        superpixels = masked(marched(), level)

    regions = describe(Features((colours,)), superpixels)
    middles = superpixels[:, ::step, ::step].ravel()
    sizes, means = _core.means(_arrays.rows(texture), middles, len(regions))
    means[sizes == 0] = sizes @ means / max(sizes.sum(), 1)
    regions = replace(regions, means=means.astype(np.float32), covariance=spread)

    # Few cells make noisy descriptions.
    limit, least = _LIMIT * max(1, 25_000 / level.size) ** 0.75, 3 * count if count else 1
    groups = merge(superpixels[0], regions, least, limit=limit, linkage=_NEIGHBOURS, edges=edges[0])
    linkage = Linkage(size=1 if count else 0)
    classes = merge(
        groups[None], regions.pooled(groups[1:]), count or 1, limit=None if count else _ALIKE, linkage=linkage
    )
    labels = np.take(classes[groups], superpixels)
    return Found(
        labels, level, {"superpixels": superpixels, "regions": np.take(groups, superpixels), "merged": labels}
    )


def _texture(picture: Picture, level: Level) -> tuple[int, Floats, Array]:
    """The texture of every so many cells, and its spread, at the scales that a smaller copy has too."""
    coarse = picture.level(1, max(4, 2 * level.cell[2]))
    texture, smooth = (
        picture.texture(coarse, sigma, 0.3, 0.05)[..., -3 * _core.BENDS :] for sigma in (0.9, 2)
    )
    step = max(coarse.cell[1:]) // max(level.cell[1:])
    return step, texture, _spread(smooth, coarse) / _TEXTURE_WEIGHT**2


def _spread(texture: Floats, level: Level) -> Array:
    """How texture varies within a region. A plain ground, which has none, would make that seem too little."""
    energies = np.exp(_arrays.sample(texture, level.mask, 500)[:, -1])
    is_busy = texture[..., -1] >= np.log(_BUSY * energies.mean())
    changes = local_changes(texture, _checks.both(is_busy, level.mask), 4)
    typical = np.median(np.square(changes).mean(axis=1)) ** 0.5
    return _arrays.covariance(changes, float(np.interp(typical, _CHANGES, _LEAST_SPREADS)))


def _relative(values: Floats, level: Level) -> Floats:
    """As a multiple of the mean, or where most are near 0, of the mean of the others."""
    used = values if level.mask is None else values[level.mask]
    mean = used.mean() + 1e-6
    return values / np.float32(max(mean, _COVERED * np.square(used).mean() / mean))


def _seeds(gradient: Floats) -> Labels:
    """One in each square of a grid, where the image is flattest."""
    _, height, width = gradient.shape
    side = max(4, round(math.sqrt(gradient.size / _SUPERPIXELS)))
    padded = np.pad(gradient[0], ((0, -height % side), (0, -width % side)), constant_values=np.inf)
    squares = padded.reshape(-1, side, padded.shape[1] // side, side).swapaxes(1, 2)
    down, right = np.divmod(squares.reshape(*squares.shape[:2], -1).argmin(axis=2), side)
    rows, columns = np.indices(down.shape)
    seeds = np.zeros(gradient.shape, np.int32)
    seeds[0, rows * side + down, columns * side + right] = np.arange(1, down.size + 1).reshape(down.shape)
    return seeds
