"""Classes of plain colours, for pictures that are made of a few: k-means, and a cut."""

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels, Mask
from . import _appearance
from ._cells import Level, Picture, masked
from ._numbering import compact
from ._result import Found

_CELLS = 100_000
_SAMPLES = 2000
_MOST_COLOURS = 16
_LEAST_BLUR, _MOST_BLUR = 0.7, 2
_BLUR_PER_NOISE = 0.25
# Blurring changes white noise by over this many times the gradient that it leaves, and textures by less.
_WHITE = 1.1
# Blurring changes a crest by over this share of the gradient that it leaves, and this many times the noise.
_CREST = 0.45
_CREST_OVER_NOISE = 5
# The last colour is this many times as far from the others as any further one would be.
_DISTINCT = 2.2
# Plain colours leave at most this share of cells in the middle half between two of them,
_DOUBTFUL = 0.08
# and at most this share of neighbours differing: with a count, and with none, where textures must be finer.
_BROKEN = 0.045, 0.075
# Detail counts from this many times the usual, and this share of the greatest. Most cells of a texture have
# some, over this many of them.
_ROUGH = 3, 0.1
_PATCH = 4


def by_plain_colours(picture: Picture, count: int | None) -> Found | None:
    """None unless the picture has `count` distinct colours, or any few, in unbroken regions."""
    level = picture.level(_CELLS)
    places = _places(level)
    lab, smooth, changes = _denoised(picture, level, places)
    points, sharp = _arrays.rows(smooth)[places], _arrays.rows(lab)[places]

    def attempt(values: Floats, is_pure: Mask) -> Found | None:
        pure = _arrays.rows(values)[places[is_pure]]
        if (wanted := count or _count(pure)) is None:
            return None
        centres = _core.cluster(pure, wanted, True, 5)
        # Blurring settles noise, but it mixes the colours along edges.
        if len(centres) > 1 and not any(_are_distinct(each, centres, picture) for each in (points, sharp)):
            return None
        if len(centres) < wanted and _grain(picture) > 1:
            return None
        colours = compact(masked(_core.nearest(_arrays.rows(values), centres).reshape(level.shape), level))
        if _broken(colours, level) > _BROKEN[count is None]:
            return None
        samples = [
            sharp[is_pure & (colours.ravel()[places] == label)] for label in range(1, colours.max() + 1)
        ]
        mixtures = _appearance.faint_classes(samples) or _appearance.Mixtures.fit(samples, 1, 1)
        labels = _appearance.Cut.on(level, _appearance.smoothness(level))(mixtures.costs(lab), colours)
        if _splits_a_texture(labels, lab[..., 0], smooth[..., 0], places):
            return None
        return Found(labels, level, {"clusters": colours, "cut": labels})

    # Cells on an edge have colours in between.
    is_inner = changes <= 1.5 * np.median(changes) + 0.5
    found = attempt(smooth, is_inner)
    if found is not None and np.count_nonzero(np.bincount(found.labels.ravel())[1:]) >= (count or 2):
        return found
    # Dots and strokes are all edge, and only their crests show their colour.
    heights = np.linalg.norm(sharp - points, axis=1)
    least = _CREST_OVER_NOISE * np.median(heights)
    # With no count they need a plain ground, or a photograph's highlights would pass for them.
    if count is None and points[is_inner, 0].std() > least / 2 + 1:
        return found
    is_crest = ~is_inner & (heights > np.maximum(_CREST * changes, least))
    return attempt(lab, is_inner | is_crest) if is_crest.any() else found


def _places(level: Level) -> Array:
    """A sample of the cells that has no gaps for a small object to hide in."""
    if level.mask is not None:
        return _arrays.sample_indices(level.shape, level.mask, _SAMPLES)
    return np.arange(0, level.size, _core.sampling_step(level.size // _SAMPLES, level.shape[-1]))


def _denoised(picture: Picture, level: Level, places: Array) -> tuple[Floats, Floats, Floats]:
    """The colours, a blurred copy, and its gradient at the `places`. White noise gets more blur."""

    def blurred(lab: Floats, sigma: float) -> tuple[Floats, Floats, Floats]:
        smooth = _arrays.blur(lab, sigma)
        return lab, smooth, _core.gradient_length(smooth).ravel()[places]

    lab, smooth, changes = blurred(picture.lab(level), _LEAST_BLUR)
    noises = np.abs(_arrays.rows(lab)[places] - _arrays.rows(smooth)[places])
    noise = _core.noise_deviation(np.linalg.norm(noises, axis=1))
    sigma = min(_BLUR_PER_NOISE * noise, _MOST_BLUR, min(level.shape[1:]) / 40)
    if sigma <= _LEAST_BLUR or noise <= _WHITE * np.median(changes):
        return lab, smooth, changes
    # Noise in red, green and blue is several times as large in a* and b* as in lightness.
    each = noises.mean(axis=0)
    return blurred(picture.lab(level, float(np.clip(each[0] / each.max(), 0.25, 1))), sigma)


def _count(points: Floats) -> int | None:
    """Where the distances of farthest-point picks fall sharply."""
    picks = _core.cluster(points, _MOST_COLOURS + 1, True, 0)
    gaps = np.append(np.where(np.tri(len(picks), k=-1), _distances(picks), np.inf).min(axis=1)[1:], [0.0])
    falls = gaps[:-1] / (gaps[1:] + 0.5)
    falls = falls[: _MOST_COLOURS - 1]
    return int(falls.argmax()) + 2 if falls.size and falls.max() > _DISTINCT else None


def _distances(centres: Floats) -> Array:
    return np.asarray(np.linalg.norm(centres[:, None] - centres, axis=2))


def _are_distinct(points: Floats, centres: Floats, picture: Picture) -> bool:
    costs = _arrays.project(points, -centres, 0.5 * np.square(centres).sum(axis=1))
    nearest = np.argsort(costs, axis=1)[:, :2]
    leads, gaps = np.diff(np.take_along_axis(costs, nearest, 1))[:, 0], _distances(centres)[tuple(nearest.T)]
    return bool(np.mean(leads < gaps**2 / 4) <= _DOUBTFUL and gaps.min() > _grain(picture))


def _grain(picture: Picture) -> float:
    """The typical step between neighbouring pixels, from 0 to 100, which cells would hide."""
    colours = picture.levels[0].colours[0]
    lines = colours[:: len(colours) // 16 + 1], colours[:, :: colours.shape[1] // 16 + 1].swapaxes(0, 1)
    steps = np.concatenate([np.diff(each.astype(np.float32), axis=1).ravel() for each in lines])
    return float(np.abs(steps).sum()) / max(len(steps), 1) * 100 / 255


def _broken(labels: Array, level: Level) -> float:
    """The share of neighbours that differ, as if the picture were 128 to 512 pixels a side."""
    changes = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (1, 2))
    return float(changes / (2 * level.size) / min(level.cell[2], 2) * min(1, level.size**0.5 / 128))


def _splits_a_texture(labels: Labels, lightness: Floats, smooth: Floats, places: Array) -> bool:
    """Whether the other classes are just the extremes of a texture, whose rest went to the ground."""
    detail, owners = np.abs(lightness - smooth), labels.ravel()[places]
    sample = np.sort(detail.ravel()[places])
    least = max(_ROUGH[0] * sample[len(sample) // 2], _ROUGH[1] * sample[-3:][0], 0.3)
    is_textured = _arrays.blur((detail > least)[..., None].astype(np.float32), _PATCH).ravel()[places] > 0.5
    is_ground = owners == np.bincount(owners).argmax()
    # Between letters, the paper has its usual colour.
    shades = lightness.ravel()[places]
    is_stray = is_textured & is_ground & (np.abs(shades - np.median(shades[is_ground])) > least)
    return bool(np.count_nonzero(is_stray) > np.count_nonzero(~is_ground) / 2)
