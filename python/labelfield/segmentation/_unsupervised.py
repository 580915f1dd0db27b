"""Segmentation with nothing to go by but perhaps a count: which kind of classes suits the picture."""

from collections.abc import Callable

import numpy as np

from .. import _arrays, _core
from .._input._checks import Labels
from ._cells import Picture, masked
from ._clusters import by_texture
from ._numbering import by_lightness, compact
from ._plain import by_plain_colours
from ._regions import by_regions
from ._result import Found, Stages

# Classes of texture are doubted if the colour that they leave unexplained is this many times the fine detail,
_SHADED = 2
# and dropped if those of regions leave only this share of that.
_BETTER = 0.65


def unsupervised(picture: Picture, count: int | None, advance: Callable[[], object]) -> tuple[Labels, Stages]:
    found = by_plain_colours(picture, count)
    advance()
    if found is None:
        found = by_regions(picture, None) if count is None else _textures_or_regions(picture, count)
    advance()
    coarse = by_lightness(found.labels, found.level)
    labels = picture.enlarge(coarse, found.level)
    # A class of a few cells may have lost them all, which a sample nearly always rules out.
    is_whole = np.bincount(labels[0, ::4, ::4].ravel(), minlength=coarse.max() + 1)[1:].all()
    return labels if is_whole else compact(masked(labels, picture.levels[0])), found.stages


def _textures_or_regions(picture: Picture, count: int) -> Found:
    """A photograph's objects would pass for the marks of one coarse texture."""
    textures, level = by_texture(picture, count), picture.level(100_000)
    lab = picture.lab(level)
    detail = np.square(_arrays.sample(lab - _arrays.blur(lab, 2), level.mask, 2000)).sum(axis=1).mean()
    if (left := _unexplained(picture, textures)) <= _SHADED * detail:
        return textures
    regions = by_regions(picture, count)
    return regions if _unexplained(picture, regions) < _BETTER * left else textures


def _unexplained(picture: Picture, found: Found) -> float:
    """The variance within the classes of colours that are blurred over a 64th of the picture."""
    level = found.level
    colours = _arrays.blur(picture.lab(level), level.size**0.5 / 64)
    points, labels = (_arrays.sample(each, level.mask, 4000) for each in (colours, found.labels[..., None]))
    means = _core.means(points, labels[:, 0], int(labels.max()))[1]
    return float(np.square(points - means[labels[:, 0] - 1]).sum(axis=1).mean())
