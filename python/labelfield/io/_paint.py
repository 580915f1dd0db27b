"""Class numbers from colours as painted in an editor."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np

from .._input._checks import Array, Mask

# Where strokes are soft or compressed, colours nearer than this are one ink.
_SAME_INK = 64
# A stroke's soft edge is this many pixels wide.
_EDGE = 3
_MOST_INKS = 32
# A colour on this share of the pixels is the background, even beside black or white.
_BACKGROUND = 0.75
# With flat colour on less than this share, it is a photograph.
_PLAIN = 0.25
# A copy of a photograph that differs slightly on this share of its pixels has lost detail in saving,
_LOSSY = 0.25
# and then a stroke has at least this many.
_SPECK = 12
_NOT_PAINT = "it has too many colours for labels: paint on a plain or transparent layer"
_BLACK, _WHITE, _CLEAR = 0, 0xFFFFFF, -1


def classes(picture: Array, photograph: Array | None = None) -> Array:
    """0 for the background, and the inks from 1 in order of hue. `photograph` may lie under the strokes."""
    pixels = as_rgba(picture)
    codes = pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32)
    codes[_is_clear(pixels, photograph)] = _CLEAR
    colours, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    index = index.reshape(codes.shape)
    paper = _background(colours, counts)
    is_flat = _is_flat(codes)
    flat_counts = np.bincount(index[is_flat], minlength=len(colours))

    if _is_crisp(colours, flat_counts > 0, paper):
        is_ink = colours != paper
        inks, labels = _rgb(colours[is_ink]), (np.cumsum(is_ink) * is_ink)[index]
    elif is_flat.mean() < _PLAIN:
        raise ValueError(_NOT_PAINT)
    else:
        inks, labels = _without_fringes(*_trace(colours, index, paper, is_flat, flat_counts))
    numbers = np.zeros(len(inks) + 1, np.min_scalar_type(len(inks)))
    numbers[1:][sorted(range(len(inks)), key=lambda ink: _hue_order(inks[ink]))] = range(1, len(numbers))
    return np.asarray(numbers[labels])


def numbered_alike(layers: Sequence[tuple[Array, Array | None]]) -> list[Array]:
    """The `classes` of several pictures, by the inks of them all.

    Labels that have no picture stay as they are.
    """
    inks: list[Array] = []
    picks: list[list[int]] = []
    for labels, picture in layers:
        picks.append([])
        if picture is None:
            continue
        colours = as_rgba(picture)[..., :3]
        for label in range(1, int(labels.max()) + 1):
            ink = np.median(colours[labels == label], axis=0)
            # Two classes of one picture stay apart, however alike.
            gaps = [
                math.inf if at in picks[-1] else np.linalg.norm(ink - each) for at, each in enumerate(inks)
            ]
            picks[-1].append(int(np.argmin(np.array([*gaps, _SAME_INK]))))
            inks += [ink] * (picks[-1][-1] == len(inks))
    numbers = np.argsort(sorted(range(len(inks)), key=lambda at: _hue_order(inks[at]))) + 1
    return [
        labels if picture is None else np.append(0, numbers[own])[labels]
        for (labels, picture), own in zip(layers, picks, strict=True)
    ]


def looks_painted(marks: Array) -> bool:
    """Whether grey values or palette indices have a background other than 0, or the shades of soft edges."""
    if marks.dtype != np.uint8:
        return False
    counts = np.bincount(marks.ravel())
    if counts.argmax() and counts.max() > _BACKGROUND * marks.size:
        return True
    # Strokes of different classes seldom touch, but an edge's shades do.
    touching = (marks[:, 1:] != marks[:, :-1]) & (marks[:, 1:] > 0) & (marks[:, :-1] > 0)
    return bool(np.count_nonzero(counts) > 12 and touching.sum() > 0.05 * np.count_nonzero(marks))


def as_rgba(picture: Array) -> Array:
    pixels = np.atleast_3d(np.asarray(picture))
    if pixels.dtype not in (np.uint8, np.uint16) or pixels.shape[2] > 4:
        raise ValueError(f"it has {pixels.shape[2]} channels of {pixels.dtype}; expected labels or colours")
    if pixels.dtype == np.uint16 and pixels.max() > 255:
        pixels = pixels >> 8
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1]
    if pixels.shape[2] % 2 == 0:
        rgba[..., 3] = pixels[..., -1]
    return rgba


def _is_clear(pixels: Array, photograph: Array | None) -> Mask:
    is_displayable = photograph is not None and photograph.dtype in (np.uint8, np.uint16)
    if photograph is not None and is_displayable and photograph.shape[:2] == pixels.shape[:2]:
        under = as_rgba(np.atleast_3d(photograph)[..., :3])
        change = np.abs(pixels.astype(np.int16) - under)[..., :3].max(axis=2)
        if _is_copy(pixels, change):
            is_changed = change >= _SAME_INK // 2
            is_lossy = np.mean(change[~is_changed] > 1) > _LOSSY
            return ~(_without_specks(is_changed, change) if is_lossy else is_changed)
    return np.asarray(pixels[..., 3] <= pixels[..., 3].max() // 4)


def _is_copy(pixels: Array, change: Array) -> bool:
    """Whether the photograph lies under the strokes. Plain paper is also close to a mostly plain one."""
    paper = np.median(pixels[..., :3], axis=(0, 1)).astype(np.int16)
    from_paper, close = np.abs(pixels[..., :3] - paper).max(axis=2), _SAME_INK // 4
    votes = np.sign(from_paper - change)[np.minimum(change, from_paper) < close]
    return bool(np.mean(change < close) > _BACKGROUND and votes.sum() > 0)


def _without_specks(is_changed: Mask, change: Array) -> Mask:
    """The patches that have several strongly changed pixels, as a stroke does and compression does not."""
    from scipy import ndimage

    patches, count = ndimage.label(is_changed, np.ones((3, 3)))
    strong = np.bincount(patches[change >= _SAME_INK], minlength=count + 1)
    return np.asarray((strong >= _SPECK)[patches])


def _background(colours: Array, counts: Array) -> int:
    if colours[0] == _CLEAR:
        return _CLEAR
    plain, share = counts * np.isin(colours, (_BLACK, _WHITE)), counts.max() / counts.sum()
    if plain.any() and share < _BACKGROUND:
        return int(colours[plain.argmax()])
    return int(colours[counts.argmax()]) if share > 0.5 else _CLEAR


def _is_crisp(colours: Array, has_area: Mask, paper: int) -> bool:
    """Whether every colour was meant: few lack a flat area, and none of those is a paler form of another."""
    thin = _rgb(colours[~has_area & (colours != paper)])
    if len(thin) > 8 + has_area.sum() // 4:
        return False
    others = ((thin[(thin != ink).any(axis=1)], ink) for ink in _rgb(colours[colours != paper]))
    return not any(np.any(_distance_to_wash(rest, ink, paper, 0) < 3) for rest, ink in others)


def _trace(
    colours: Array, index: Array, paper: int, is_flat: Mask, flat_counts: Array
) -> tuple[Array, Array]:
    """The inks of soft strokes, and each pixel's from 1: first those with flat areas, then the thin ones."""
    rgb = _rgb(colours)
    strength = np.linalg.norm(rgb - _rgb(np.array(paper)), axis=1)
    is_ink = (colours != paper) & ((strength > _SAME_INK) | (paper == _CLEAR))
    inks: list[Array] = []
    misfit = np.full(len(rgb), np.inf)
    labels, claimed = np.zeros(index.shape, np.uint8), np.zeros(index.shape, bool)

    def add(ink: Array) -> None:
        if len(inks) == _MOST_INKS:
            raise ValueError(_NOT_PAINT)
        inks.append(ink)
        core = (is_ink & (np.linalg.norm(rgb - ink, axis=1) < _SAME_INK))[index] & is_flat
        stroke = (is_ink & (_distance_to_wash(rgb, ink, paper, 0.5) < _SAME_INK))[index]
        # A strong ink's edge may have just the colour of a pale one, so near a stroke it takes a better fit.
        distance = _distance_to_wash(rgb, ink, paper, 0)
        own = stroke & (~claimed | _near(core, 2) | (distance < misfit / 2 - 4)[index])
        np.minimum(misfit, distance, out=misfit)
        labels[own] = len(inks)
        claimed[_near(own, _EDGE)] = True

    broad, left = [], flat_counts * is_ink
    while left.any():
        broad.append(left.argmax())
        left[np.linalg.norm(rgb - rgb[broad[-1]], axis=1) < _SAME_INK] = 0
    for colour in sorted(broad, key=lambda colour: -strength[colour]):
        add(rgb[colour])
    while True:
        left = np.bincount(index[~claimed], minlength=len(rgb)) * (is_ink & (misfit >= _SAME_INK))
        if not left.any():
            return np.array(inks), labels
        add(rgb[np.argmax(left if paper == _CLEAR else strength * (left > 0))])


def _without_fringes(inks: Array, labels: Array) -> tuple[Array, Array]:
    """Drop patches that hug other strokes, or are small and touch them, and inks that have no others."""
    from scipy import ndimage

    kept, result, least = [], np.zeros_like(labels), np.count_nonzero(labels) // 100
    for number, ink in enumerate(inks, 1):
        own = labels == number
        patches, count = ndimage.label(own, np.ones((3, 3)))
        sizes = np.bincount(patches[own], minlength=count + 1)
        hugging = np.bincount(patches[own & _near((labels > 0) & ~own, _EDGE + 1)], minlength=count + 1)
        is_real = ((hugging < sizes) & ((hugging == 0) | (sizes > least)))[patches]
        if is_real.any():
            kept.append(ink)
            result[is_real] = len(kept)
    return np.array(kept), result


def _distance_to_wash(colours: Array, ink: Array, paper: int, least: float) -> Array:
    """How far each colour is from `ink` on the paper, at an opacity of `least` or more."""
    origin = ink if paper == _CLEAR else _rgb(np.array(paper))
    step = ink - origin
    opacity = np.clip((colours - origin) @ step / max(step @ step, 1), least, 1)
    return np.asarray(np.linalg.norm(colours - origin - opacity[:, None] * step, axis=1))


def _is_flat(codes: Array) -> Mask:
    from scipy import ndimage

    return np.asarray(ndimage.minimum_filter(codes, 3) == ndimage.maximum_filter(codes, 3))


def _near(mask: Mask, reach: int) -> Mask:
    from scipy import ndimage

    return np.asarray(ndimage.maximum_filter(mask, 2 * reach + 1))


def _rgb(codes: Array) -> Array:
    return np.asarray(codes[..., None] >> np.array([16, 8, 0]) & 255, np.float64)


def _hue_order(colour: Array) -> tuple[bool, float, float]:
    hue, _, value = colorsys.rgb_to_hsv(*colour)
    is_grey = bool(np.ptp(colour) < 32)
    # Turned a little, so that a bluish red is still first.
    return is_grey, 0 if is_grey else (hue + 1 / 18) % 1, value
