"""Segmentation from an example of each class: fit them, and cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _arrays
from .._checks import Floats, Labels
from ..features import Descriptions, Features, describe
from ..features._regions import stack
from . import _appearance
from ._cells import Picture
from ._result import Stages

# Cells are this many pixels a side, so that textures keep their scale. Images of few pixels get smaller ones.
CELL = 4
_FEW_CELLS = 10_000
_SAMPLES = 4000
_GAUSSIANS = 5
_LEAST_VARIANCE = 2
# Examples are seldom lit quite like the image.
_COLOUR_WEIGHT = 0.35
# Borders cost what they do on a level of this size, whatever the image's, so that chunks agree.
_SMOOTH_AS = 30_000


class Classes(NamedTuple):
    """What the examples look like, in cells of one size."""

    cell: int
    colours: _appearance.Mixtures
    textures: Descriptions


def cell_for(shape: tuple[int, ...]) -> int:
    return next((cell for cell in (1, 2) if np.prod(shape) <= _FEW_CELLS * cell**2), CELL)


def _features(picture: Picture, cell: int) -> tuple[Floats, Floats]:
    level = picture.level(1, cell)
    texture = _appearance.texture_of(picture, level)
    return _appearance.palette(picture, level, texture, level), texture


def learn(examples: Sequence[Picture], cell: int) -> Classes:
    colours, textures = [], []
    for example in examples:
        palette, texture = _features(example, cell)
        mask = example.level(1, cell).mask
        colours.append(_arrays.sample(palette, mask, _SAMPLES))
        textures.append(describe(Features(vectors=texture, mask=mask), np.ones(texture.shape[:-1], np.int32)))
    return Classes(cell, _appearance.fit_mixtures(colours, _GAUSSIANS, _LEAST_VARIANCE), stack(textures))


def from_examples(picture: Picture, classes: Classes) -> tuple[Labels, Stages]:
    level, (palette, texture) = picture.level(1, classes.cell), _features(picture, classes.cell)
    costs = _appearance.texture_costs(texture, classes.textures)
    costs += np.float32(_COLOUR_WEIGHT) * classes.colours.costs(palette)
    likeliest = _arrays.blur(_arrays.posteriors(costs), 2).argmax(axis=-1).astype(np.int32) + 1
    labels = _appearance.Cut.on(level, _SMOOTH_AS if classes.cell == CELL else None)(costs, likeliest)
    return picture.enlarge(labels, level), {"likeliest": likeliest, "cut": labels}
