"""Classes of texture: too many clusters, merged, and then marched from their cores."""

import math
from dataclasses import replace

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels
from ..features import Descriptions, Features, describe, likelihood_distance
from ..features._regions import covariance_within
from ..marching import fast_marching
from ._cells import LEAK, TEXTURE_BLUR, Level, Picture, local_changes, masked, repeat
from ._merging import Linkage, merge
from ._numbering import compact
from ._result import Found
from ._seeds import posterior_speeds, reliable_seeds

# Clusters are found on about this many cells, for which the widths below are meant.
_CELLS = 4096
# The deviation of the blur that pools the classes' probabilities.
_SMOOTHING = 3.5
# Less texture than this counts as none, so that noise makes no classes.
_FAINTEST = 0.02
# A unit of the logarithm of texture counts as much as this many of Lab.
_COLOUR_UNIT = 10
# The light on one class varies by about this share.
_LIGHT = 0.1
# There are at first twice as many clusters as classes, and so many more.
_SPARE = 7
# The classes are refitted so many times after clustering, and once after each of so many last merges.
_REFINEMENTS = 4
_LAST_MERGES = 4
_LINKAGE = Linkage(size=1, contact=1, apart=0.1)
# The surest share of each class seeds its front, whose speed is its probability plus the least.
_SEED_SHARE = 0.75
_SLOWEST = 0.004


def by_texture(picture: Picture, count: int, level: Level | None = None) -> Found:
    """It clusters the cells of that level or a usual one, and labels those of the next finer."""
    coarse = level or picture.level(max(2 * _CELLS, 64 * count))
    fine, scale = picture.finer(coarse), 1 if level else math.sqrt(coarse.size / _CELLS)
    vectors = _vectors(picture, coarse, fine, scale)
    features, light = (
        Features(vectors=vectors, mask=coarse.mask),
        _light(vectors, picture.lab(coarse).shape[-1]),
    )
    clusters = _cluster(vectors, coarse, 2 * count + _SPARE, scale, light)

    def described(labels: Labels) -> Descriptions:
        classes = describe(features, labels)
        return replace(classes, covariance=light + np.asarray(classes.covariance))

    def shares(classes: Descriptions) -> Floats:
        return _arrays.blur(_arrays.posteriors(likelihood_distance(features, classes)), _SMOOTHING * scale)

    def refine(labels: Labels, times: int) -> tuple[Labels, Descriptions]:
        classes = described(labels)
        for _ in range(times):
            refined = compact(masked(_arrays.argmin(-shares(classes)), coarse))
            if refined.max() < count or np.array_equal(refined, labels):
                break
            labels, classes = refined, described(refined)
        return labels, classes

    labels, classes = refine(clusters, _REFINEMENTS)
    while len(classes) > count:
        fewer = min(len(classes) - 1, count + _LAST_MERGES - 1)
        labels, classes = refine(merge(labels[0], classes, fewer, linkage=_LINKAGE)[labels], 1)

    doubts = -shares(classes) - (labels[..., None] == np.arange(1, labels.max() + 1)).astype(np.float32)
    seeds = repeat(reliable_seeds(doubts, _SEED_SHARE, radius=0, mask=coarse.mask), coarse.cell, fine)
    vectors, channels = _vectors(picture, fine, fine, TEXTURE_BLUR), picture.lab(fine).shape[-1]
    costs = _costs(vectors, channels, masked(seeds, fine), masked(repeat(labels, coarse.cell, fine), fine))
    marched = fast_marching(seeds, posterior_speeds(costs, floor=_SLOWEST), order=1).labels
    stages = {"clusters": clusters, "merged": labels, "seeds": seeds, "marched": marched}
    return Found(masked(marched, fine), fine, stages, (vectors[..., :-channels], fine))


def _costs(vectors: Floats, channels: int, seeds: Labels, labels: Labels) -> Floats:
    """Each class's, for vectors whose last `channels` are the colour.

    An edge is rough, so the `labels` give one of its sides a halo. The seeds have none, and give the means.
    Colour is taken to be independent of texture, or that roughness would excuse the halo's colour.
    """
    sizes, centres = _core.means(_arrays.rows(vectors), seeds.ravel(), int(labels.max()))
    spread = covariance_within(vectors, labels.ravel(), means := centres.astype(np.float32))
    spread[:-channels, -channels:] = spread[-channels:, :-channels] = 0
    classes = Descriptions(sizes.astype(np.float32), (), None, means, spread)
    return likelihood_distance(Features(vectors=vectors), classes)


def _vectors(picture: Picture, level: Level, finest: Level, sigma: float) -> Floats:
    texture = picture.texture(level, sigma, _FAINTEST, LEAK, finest.cell[2])
    return np.concatenate(
        [texture, _arrays.blur(picture.lab(level), sigma) / np.float32(_COLOUR_UNIT)], axis=-1
    )


def _light(vectors: Floats, channels: int) -> Array:
    """The covariance that uneven light gives the vectors: it scales texture and a middle grey alike."""
    # The last two measures of each scale are a root and a square.
    powers = np.resize([1] * (_core.BENDS - 2) + [0.5, 2], vectors.shape[-1] - channels)
    change = _LIGHT * np.concatenate([powers, np.eye(channels)[0] * 40 / _COLOUR_UNIT])
    return np.outer(change, change)


def _cluster(vectors: Floats, level: Level, count: int, scale: float, light: Array) -> Labels:
    """k-means, where what varies within regions counts for little."""
    whitening = _arrays.whitening(
        _arrays.covariance(local_changes(vectors, level.mask, max(1, round(3 * scale))), 1e-4) + light
    )
    whitened = _arrays.project(
        vectors, whitening, -whitening @ _arrays.sample(vectors, level.mask, 100).mean(axis=0)
    )
    centres = _core.kmeans(
        _arrays.sample(whitened, level.mask, max(1500, 20 * count)), count, start="spread", iterations=10
    )
    return compact(masked(_core.nearest(_arrays.rows(whitened), centres).reshape(level.shape), level))
