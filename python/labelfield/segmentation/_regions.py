"""Classes of regions: superpixels, merged for as long as that is cheap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels
from .._runtime import meanwhile
from ..features import Descriptions, Features, describe
from ..features._quantise import assign
from ._cells import LEAK, TEXTURE_CELL, Level, Picture, local_changes, masked
from ._merging import Linkage, merge
from ._result import Found
from ._superpixels import CHROMA, edge_strength, march, relative

_CELLS = 100_000
_WORTH_A_THREAD = 10_000
_SUPERPIXELS = 1500
# A region's histogram has so many colours, and a cell also counts for those within about so many units of
# Lab.
_COLOURS = 32
_COLOUR_SMOOTHING = 5
# How much texture counts beside that, and the least that counts at all.
_TEXTURE_WEIGHT = 0.7
_FAINTEST = 0.3
# In cells: the blur of a region's texture, and of that whose changes say how much regions vary within.
_BLURS = 0.9, 2
# Cells are busy from this share of the mean energy.
_BUSY = 0.02
# Texture's typical change and its least variance, in a drawn pattern and in anything natural. A pattern
# hardly varies, so its rims would pass for other textures.
_CHANGES = 0.04, 0.08
_LEAST_SPREADS = 0.15, 3e-3
# An edge counts for less by this share of the edges around it, which in a texture are many.
_INHIBITION = 0.38
# No border is weaker than this share of the mean, so that unlike regions do not merge for free.
_LEAST_EDGE = 0.07
# Small regions with long, weak borders merge first, for as long as that costs less than the limit.
_NEIGHBOURS = Linkage(size=0.9, edge=2.4, contact=0.4, apart=0)
_LIMIT = 0.16
# Regions that are this near are one class, wherever they lie.
_ALIKE = 0.12


class Superpixels(NamedTuple):
    """Those of a level's cells, ready to be merged."""

    labels: Labels
    level: Level
    regions: Descriptions
    edges: Floats
    texture: tuple[Floats, Level]

    def merged(self) -> Found:
        # Few cells make noisy descriptions.
        limit = _LIMIT * max(1, _CELLS / 4 / self.level.size) ** 0.75
        groups = merge(self.labels[0], self.regions, limit=limit, linkage=_NEIGHBOURS, edges=self.edges[0])
        classes = merge(groups[None], self.regions.pooled(groups[1:]), limit=_ALIKE)[groups]
        regions, labels = (_core.renumber(self.labels, each) for each in (groups, classes))
        stages = {"superpixels": self.labels, "regions": regions, "merged": labels}
        return Found(labels, self.level, stages, self.texture)


def superpixels_of(picture: Picture) -> Superpixels:
    level = picture.level(_CELLS)
    lab, gradient = picture.lab(level, CHROMA), edge_strength(picture, level)
    wanted = min(_SUPERPIXELS, level.size / 16)
    # Marching so few cells leaves the other threads mostly idle.
    with meanwhile(
        lambda: march(gradient, replace(level, mask=None), wanted), level.size > _WORTH_A_THREAD
    ) as marched:
        centres = _core.kmeans(_arrays.sample(lab, level.mask, 2000), _COLOURS, start="spread", iterations=4)
        colours, (coarse, texture, spread) = assign(lab, centres, _COLOUR_SMOOTHING), _texture(picture, level)
        around = np.float32(_INHIBITION) * _arrays.blur(gradient[..., None], 5)[..., 0]
        edges = relative(np.sqrt(np.maximum(gradient - around, 0)), level) + np.float32(_LEAST_EDGE)
        superpixels = masked(marched(), level)

    regions = describe(Features((colours,)), superpixels)
    step = max(coarse.cell[1:]) // max(level.cell[1:])
    middles = superpixels[:, ::step, ::step].ravel()
    sizes, means = _core.means(_arrays.rows(texture), middles, len(regions))
    means[sizes == 0] = sizes @ means / max(sizes.sum(), 1)
    regions = replace(regions, means=means.astype(np.float32), covariance=spread)
    return Superpixels(superpixels, level, regions, edges, (texture, coarse))


def _texture(picture: Picture, level: Level) -> tuple[Level, Floats, Array]:
    """A coarser level, its texture, and that texture's spread, at the scales that a smaller copy has too."""
    coarse = picture.level(1, max(TEXTURE_CELL, 2 * level.cell[2]))
    texture, smooth = (
        picture.texture(coarse, sigma, _FAINTEST, LEAK)[..., -3 * _core.BENDS :] for sigma in _BLURS
    )
    return coarse, texture, _spread(smooth, coarse) / _TEXTURE_WEIGHT**2


def _spread(texture: Floats, level: Level) -> Array:
    """How texture varies within a region. A plain ground, which has none, would make that seem too little."""
    energies = np.exp(_arrays.sample(texture, level.mask, 500)[:, -1])
    is_busy = texture[..., -1] >= np.log(_BUSY * energies.mean())
    changes = local_changes(texture, _checks.both(is_busy, level.mask), 4)
    typical = np.median(np.square(changes).mean(axis=1)) ** 0.5
    return _arrays.covariance(changes, float(np.interp(typical, _CHANGES, _LEAST_SPREADS)))
