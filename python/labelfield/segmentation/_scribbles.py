"""Segmentation from scribbles: the loop starts from what marching out of them reaches."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Labels
from ..features import Descriptions, bhattacharyya
from ._cells import ROUNDING, Picture, masked, repeat
from ._loop import Loops, keep_all, usual_level
from ._marks import Marks
from ._merging import Linkage, merge
from ._numbering import relabel
from ._result import Stages

# Of fitting and cutting on the coarse level.
_ROUNDS = 2
# The marks are surer than the regions that the classes are refitted to, so their model keeps this much say.
_MARKS_WEIGHT = 0.15
# A cell's class costs this much less if its front got there first.
_REACHED = 0.4
# A front also reaches what is unlike its marks. Its class is first fitted only where it is at least this
# likely beside the likeliest, or it would learn to keep such cells.
_PLAUSIBLE = 0.5
# Classes have one look, as touching cells do, if chance could explain how their marks differ. Only marching
# can part them. Chance gives a Bhattacharyya distance of about this over the extent of the shorter marks,
_CHANCE = 0.5
# though never more than this share of the distance between the least alike, over that extent.
_BESIDE_THE_OTHERS = 0.1
# Colours suffice once those of all classes lie so many deviations apart.
_APART = 5
# The least share of its strength that the prior then keeps.
_WEAKEST = 0.4
# Strokes show little of how texture varies, so it counts this many times less towards their likeness.
_TEXTURE_DOUBT = 8


def from_scribbles(
    picture: Picture, scribbles: Labels, advance: Callable[[], object], unmarked: bool = False
) -> tuple[Labels, Stages]:
    pixels, usual = picture.levels[0], usual_level(picture)
    marks = Marks(scribbles, pixels)
    coarse = usual if unmarked else marks.resolving_level(picture, usual)
    patches = marks.patches(picture, coarse)
    loops = Loops.on(picture, coarse, picture.lab, patches)
    groups, apart = _looks(loops, patches, marks.extents(coarse))
    looks, count, fine = marks.grouped(groups), int(groups.max()), loops.fine.level
    # Where colours suffice, texture only blurs borders and a strong prior only shrinks objects. Texture also
    # fades where a class is thinner than the usual cells.
    trust = 1 + (apart / _APART) ** 4
    basis = loops.basis.with_less_texture(trust * (max(usual.cell) / max(coarse.cell)) ** 4)
    loops = replace(loops, basis=basis, strength=max(1 / trust, _WEAKEST))

    first = loops.first_probabilities(relabel(patches, groups), count)
    marched = loops.coarse.march(looks.on(coarse), first).labels
    advance()
    prior = np.float32(-_MARKS_WEIGHT) * np.log(first)
    places = np.arange(0, prior.size, count) - 1
    reached, likeliest = places + np.maximum(marched.ravel(), 1), places + _arrays.argmin(prior).ravel()
    prior.ravel()[reached] -= np.float32(_REACHED)
    is_plausible = first.ravel()[reached] >= _PLAUSIBLE * first.ravel()[likeliest]
    start = marched * is_plausible.reshape(marched.shape)
    tidy = keep_all if unmarked else looks.keep_touched
    cut = loops.run(
        start, count, lambda level, *_: repeat(prior, coarse.cell, level), _ROUNDS, looks.on, tidy
    )
    advance()
    labels = relabel(cut, np.unique(groups, return_index=True)[1] + 1)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        is_own = cut == group
        parted = loops.fine.march(marks.on(fine) * is_own, is_own.astype(np.float32)).labels
        np.copyto(labels, parted, where=parted > 0)
    stages = {"marched": marched, "cut": cut} if count == len(groups) else {"cut": cut, "marched": labels}
    labels = marks.on(pixels, masked(picture.enlarge(labels, fine), pixels))
    return marks.numbered(labels if unmarked else marks.keep_touched(labels, pixels)), {
        "scribbles": marks.on(coarse)
    } | stages


def _looks(loops: Loops, patches: Labels, extents: Array) -> tuple[Labels, float]:
    """Each class's look, from 1, and how many deviations lie between the nearest colours of two looks."""
    places, count = np.flatnonzero(patches), len(extents)
    vectors, classes = _arrays.rows(loops.coarse.vectors)[places], patches.ravel()[places]
    means = _core.means(vectors, classes, count)[1].astype(np.float32)
    spreads = _core.means(np.square(vectors - means[classes - 1]), classes, count)[1]
    variances = (spreads + loops.basis.with_less_texture(_TEXTURE_DOUBT).floor).astype(np.float32)
    weights = np.square(extents, dtype=np.float32)
    looks = Descriptions(weights, (), variances, means, np.diag(variances.mean(axis=0)))
    farthest = float(bhattacharyya(looks, looks)[np.ix_(extents > 0, extents > 0)].max())
    limit = min(_CHANCE, _BESIDE_THE_OTHERS * farthest) / float(weights.sum()) ** 0.5
    groups = merge([[0]], looks, limit=limit, linkage=Linkage(size=0.5))[1:]
    # A class whose marks all share their cells with another's has no look, and stays apart.
    groups[groups == 0] = groups.max() + 1 + np.arange(np.count_nonzero(groups == 0))

    firsts, channels = np.unique(groups, return_index=True)[1], loops.coarse.colours.shape[-1]
    colours, noises = means[firsts, :channels], spreads[firsts, :channels].sum(axis=1) + ROUNDING
    squares = np.square(colours[:, None] - colours).sum(axis=2) / ((noises[:, None] + noises) / 2)
    return groups, float(np.sqrt(squares[~np.eye(len(firsts), dtype=bool)].min(initial=1e6)))
