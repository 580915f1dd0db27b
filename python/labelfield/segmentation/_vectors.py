"""What the class model sees of a cell: its colour, and the main components of its texture."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _arrays
from .._input._checks import Array, Floats
from ._cells import (
    NOISE_SHARE,
    ROUNDING,
    TEXTURE_BLUR,
    Level,
    Picture,
    Projection,
    local_changes,
    noise_variances,
    principal_axes,
    repeat,
)

_SAMPLES = 1000
# Less texture than this, in units of Lab, counts as none.
_FAINTEST = 0.25
# No class varies less than these shares of what neighbouring cells do: in colour, and in texture.
_COLOUR_FLOOR = 0.85
_TEXTURE_FLOOR = 0.1
# In cells: a narrower blur does nothing, and a wider one loses the borders.
_BLURS = 0.3, 2


class Basis(NamedTuple):
    """How to make the vectors, as measured on some pictures."""

    texture: Projection
    floor: Array
    """Each feature's least variance."""

    @classmethod
    def of(cls, sources: Sequence[tuple[Picture, Level, Floats]], components: int) -> "Basis":
        """Given levels, and their cells' colours."""
        points, colours, textures = [], [], []
        for picture, level, own in sources:
            texture = _texture(picture, level)
            points.append(_arrays.sample(texture, level.mask, _SAMPLES))
            colours.append(local_changes(own, level.mask, lag=1))
            textures.append(local_changes(texture, level.mask, lag=2))
        axes, offsets = principal_axes(np.concatenate(points), components)
        # Edges are no part of a colour's noise. But they are rough, and that must not outvote a faint colour.
        noise = noise_variances(np.concatenate(colours))
        roughness = np.square(_arrays.project(np.concatenate(textures), axes, 0 * offsets)).mean(axis=0)
        return cls((axes, offsets), np.append(_COLOUR_FLOOR * noise, _TEXTURE_FLOOR * roughness) + ROUNDING)

    def with_less_texture(self, factor: float) -> "Basis":
        floor = self.floor.copy()
        floor[-len(self.texture[0]) :] *= factor
        return self._replace(floor=floor)

    def vectors(self, picture: Picture, level: Level, colours: Floats, source: Level) -> Floats:
        """Those of a level's cells, which have these `colours`, with the texture of that or a coarser one."""
        texture = _arrays.project(_texture(picture, source), *self.texture)
        return _arrays.joined(colours, repeat(texture, source.cell, level))


def denoised(picture: Picture, level: Level) -> Floats:
    """A level's colours, blurred as much as the noise demands, so that each cell says enough.

    It goes by the whole level's variance, so the classes must each fill much of that.
    """
    colours = picture.lab(level)
    noise = noise_variances(local_changes(colours, level.mask, lag=1)).sum()
    signal = max(_arrays.sample(colours, level.mask, _SAMPLES).var(axis=0).sum() - noise, ROUNDING)
    # A Gaussian takes the mean of 4 pi sigma² cells.
    sigma = math.sqrt(noise / (NOISE_SHARE * signal) / (4 * math.pi))
    return colours if sigma < _BLURS[0] else _arrays.blur(colours, min(sigma, _BLURS[1]))


def _texture(picture: Picture, level: Level) -> Floats:
    return picture.texture(level, TEXTURE_BLUR, _FAINTEST)
