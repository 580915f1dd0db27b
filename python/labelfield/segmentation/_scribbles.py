"""Segmentation from scribbles: march from them, then refit the classes and cut, a few times."""

from collections.abc import Callable

import numpy as np

from .. import _arrays
from .._input._checks import Floats, Labels, Mask
from ..marching import fast_marching
from . import _appearance
from ._cells import Level, Picture, local_changes, masked, repeat
from ._marks import Marks
from ._result import Stages
from ._thin import grow, thin_classes

# The finer level has at most this many cells in an image and in a volume, or this share of the pixels.
_CELLS = 100_000, 400_000
_SHARE = 1 / 64
# Up to this many, no coarser one is needed.
_FEW_CELLS = 25_000
_SLOWEST = 0.013
_COARSE_ROUNDS = 2
# Their borders cost nearly as much less as they have fewer cells, so that thin parts survive them.
_COARSE_POWER = 0.9
# Gaussians a class, and their least variance: for its scribbles, and then for its region.
_FIRST_FIT = 2, 8
_REFIT = 5, 2
# How much texture counts: in marching, in the coarse cuts, and in the fine one, whose borders it would blur.
_TEXTURE_WEIGHTS = 1.3, 0.9, 0.45
# A few cells say little about how a texture varies, so this share of the local changes is added.
_TEXTURE_DOUBT = 0.15


def from_scribbles(
    picture: Picture, scribbles: Labels, unmarked: bool, advance: Callable[[], object]
) -> tuple[Labels, Stages]:
    pixels = picture.levels[0]
    fine = picture.level(max(_CELLS[pixels.shape[0] > 1], _SHARE * pixels.size))
    coarse = picture.level(max(fine.size - 1, _FEW_CELLS))
    marks = Marks(scribbles, pixels)
    if thin := thin_classes(marks, pixels, coarse):
        others = scribbles * ~np.isin(scribbles, [each.number for each in thin])
        labels, stages = from_scribbles(picture, others, unmarked, advance)
        for each in thin:
            grow(labels, each, scribbles, pixels, unmarked)
        return labels, stages

    seeds, patches = marks.on(coarse), marks.patches(coarse, picture.lab(coarse))
    texture = _appearance.texture_of(picture, coarse)
    faint = _appearance.faint_classes(
        _appearance.samples_of(picture.lab(coarse), patches, len(marks.numbers))
    )
    doubt = _TEXTURE_DOUBT * _arrays.covariance(local_changes(texture, coarse.mask, 4), 1e-3)
    palettes = {level: _appearance.palette(picture, level, texture, coarse) for level in {coarse, fine}}

    def costs(level: Level, labels: Labels, fit: tuple[int, int], regions: Labels, weight: float) -> Floats:
        """By the colours of `labels` on `level`, and by the texture of the coarse `regions`."""
        if faint is not None:
            return faint.costs(picture.lab(level))
        count, palette = len(marks.numbers), palettes[level]
        total = _appearance.Mixtures.fit(_appearance.samples_of(palette, labels, count), *fit).costs(palette)
        textures = _appearance.Textures.fit(texture, regions, count, doubt)
        total += repeat(textures.costs(texture, weight), coarse.cell, level)
        return total

    def settle(cut: _appearance.Cut, labels: Labels, regions: Labels, weight: float) -> Labels:
        labels = cut(costs(cut.level, labels, _REFIT, regions, weight), labels, marks.on(cut.level))
        return labels if unmarked else marks.keep_touched(labels, cut.level)

    first = costs(coarse, patches, _FIRST_FIT, patches, _TEXTURE_WEIGHTS[0])
    speeds = _arrays.posteriors(first) + np.float32(_SLOWEST)
    marched = fast_marching(seeds, speeds, spacing=coarse.spacing, order=1, mask=coarse.mask).labels
    advance()
    regions = marks.on(coarse, marched * ~_is_captive(marched, first, patches))
    cut = _appearance.Cut.on(
        coarse, _appearance.smoothness(fine) * (coarse.size / fine.size) ** _COARSE_POWER
    )
    for _ in range(_COARSE_ROUNDS):
        before, regions = regions, settle(cut, regions, regions, _TEXTURE_WEIGHTS[1])
        if np.array_equal(before, regions):
            break
    advance()
    labels = marks.on(fine, repeat(regions, coarse.cell, fine))
    labels = settle(
        _appearance.Cut.on(fine, _appearance.smoothness(fine)), labels, regions, _TEXTURE_WEIGHTS[2]
    )
    stages = {"scribbles": seeds, "marched": marched, "cut": labels}
    labels = marks.on(pixels, masked(picture.enlarge(labels, fine), pixels))
    return marks.numbered(labels if unmarked else marks.keep_touched(labels, pixels)), stages


def _is_captive(labels: Labels, costs: Floats, patches: Labels) -> Mask:
    """The cells that look just like the scribbles of a class that could not reach them, as in a hole."""
    lowest = _arrays.podium(costs)[1]
    own = np.take_along_axis(costs, labels[..., None] - 1, axis=-1)[..., 0]
    return np.asarray((lowest < np.quantile(lowest[patches > 0], 0.8)) & (own > lowest + 10))
