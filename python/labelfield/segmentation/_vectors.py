"""What the class model sees of a cell: its colour, and the main components of its texture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats
from ._cells import ROUNDING, TEXTURE_BLUR, Level, Picture, Projection, local_changes, principal_axes, repeat

_SAMPLES = 1000
# Less texture than this, in units of Lab, counts as none.
_FAINTEST = 0.25
# No class varies less than these shares of what neighbouring cells do: in colour, and in texture.
_COLOUR_FLOOR = 0.85
_TEXTURE_FLOOR = 0.1


class Basis(NamedTuple):
    """How to make the vectors, as measured on some pictures."""

    texture: Projection
    floor: Array
    """Each feature's least variance."""

    @classmethod
    def of(cls, sources: Sequence[tuple[Picture, Level]], components: int) -> "Basis":
        points, colours, textures = [], [], []
        for picture, level in sources:
            texture = _texture(picture, level)
            points.append(_arrays.sample(texture, level.mask, _SAMPLES))
            colours.append(local_changes(picture.lab(level), level.mask, lag=1))
            textures.append(local_changes(texture, level.mask, lag=2))
        axes, offsets = principal_axes(np.concatenate(points), components)
        # Edges are no part of a colour's noise. But they are rough, and that must not outvote a faint colour.
        noise = [_core.noise_deviation(np.ascontiguousarray(each)) ** 2 for each in np.concatenate(colours).T]
        roughness = np.square(_arrays.project(np.concatenate(textures), axes, 0 * offsets)).mean(axis=0)
        return cls(
            (axes, offsets), np.append(_COLOUR_FLOOR * np.array(noise), _TEXTURE_FLOOR * roughness) + ROUNDING
        )

    def with_less_texture(self, factor: float) -> "Basis":
        floor = self.floor.copy()
        floor[-len(self.texture[0]) :] *= factor
        return self._replace(floor=floor)

    def vectors(self, picture: Picture, level: Level, source: Level) -> Floats:
        """Those of a level's cells, with the texture of that or a coarser one."""
        texture = _arrays.project(_texture(picture, source), *self.texture)
        return _arrays.joined(picture.lab(level), repeat(texture, source.cell, level))


def _texture(picture: Picture, level: Level) -> Floats:
    return picture.texture(level, TEXTURE_BLUR, _FAINTEST)
