"""What the borders of a whole image's labels show, and so how much to snap and to smooth them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input._checks import Array


class Tuning(NamedTuple):
    """Lengths are in pixels along the finest axis. A pair is where an effect starts and is whole."""

    speckle: tuple[float, float] = (0.05, 0.15)
    """The tips of thin structures alone reach the first. Classifiers of single pixels pass the second."""
    sliver: float = 1 / 3
    """How much of a speck a sliver is if its class has no lead. One that is sure is a thin structure."""
    width: tuple[float, float] = (3.0, 6.5)
    """Classifiers that work at the image's resolution have narrower borders, and upsampled ones wider."""
    offset: tuple[float, float] = (0.55, 1.3)
    """Borders on the image's edges measure about a half, since edges are not one pixel wide."""
    aligned_snap: float = 0.3
    """Vague borders snap this much even then, since thin structures may have been blurred away."""
    offset_per_thickness: float = 0.4
    """Hard labels that were further off would miss their structures. It bounds the offset's noise."""
    flat_profile: float = 0.05
    """Contrast that rises by less than this share near the borders does not show where the edges are,"""
    unknown_offset: float = 4.0
    """and they are then taken to be this far away."""
    separation: tuple[float, float] = (1.05, 1.25)
    """An image that does not show the classes measures about 1, and has nothing to snap them to."""
    few_windows: float = 60.0
    """A separation that rests on this many windows counts half."""
    width_per_offset: float = 2.5
    """Hard labels have no width of their own."""
    blur_per_width: float = 0.8
    """The deviation of the Gaussian that gives them one."""
    radius_per_width: float = 2.5
    """The colour models reach past the doubtful pixels,"""
    radius_per_thickness: float = 0.5
    """and on into the structures, by as much again at most,"""
    largest_radius: float = 256.0
    """up to a limit that bounds the overlap of chunks."""
    against_speckle: float = 8.0
    """The Potts weight for the most speckled probabilities, as a multiple of their mean margin."""
    against_hard_speckle: float = 4.0
    """Hard labels get less, since thin structures are then no surer than specks."""
    against_speckle_unseen: float = 2.0
    """With no image, nothing protects real edges, so either gets less still."""
    per_extra_strength: float = 1.0
    """Each unit of `strength` past the default adds this, so that it smooths even what needs none."""
    per_thickness: float = 0.2
    """Snapping frays borders. The Potts weight that mends them is too low to close a typical structure,"""
    against_fraying: float = 6.0
    """and at most this."""


TUNING = Tuning()


class Survey(NamedTuple):
    """Sums over an image or a part of one. The core's `Borders` and `Profile` describe them."""

    areas: Array
    total_margin: int
    faces: Array
    margins: Array
    specks: Array
    sliver_doubts: Array
    steps: Array
    """A histogram of the image's changes of colour along each axis. Empty without an image."""
    changes: Any = None
    """This and the others of the profile are arrays, or None if it was not measured."""
    across: Any = None
    within: Any = None


class Borders(NamedTuple):
    """What a `Survey` shows."""

    margin: float
    """The mean lead of the most probable class over the next, from 0 to 1."""
    width: float
    """Over how many pixels that lead passes from one class to another."""
    speckle: float
    """The share of the borders that belongs to specks."""
    thickness: float
    """The area of a typical border's class, over the length of that class's borders."""
    offset: float
    """How far the image's edges lie from the borders."""
    separation: float
    """How many times more the colours differ across the borders than beside them, at the best scale."""


class Calibration(NamedTuple):
    """All that a chunk needs to know of the whole image."""

    snap: float
    """How far colour is trusted to move the borders, from 0 to 1."""
    radius: float
    """That of the colour models, and 0 if they are not needed."""
    blur: float
    """The deviation of the Gaussian that turns hard labels into probabilities."""
    smoothing: float
    """The Potts weight."""
    steps: Array
    """As in the `Survey`."""


def survey(
    labels: Array,
    margins: Array | None,
    colours: Array | None,
    core: tuple[slice, ...] | None = None,
    with_profile: bool = True,
) -> Survey:
    """Measure the pixels in `core`. Negative labels are masked, and hard labels have no `margins`."""
    core = core or tuple(slice(0, side) for side in labels.shape)
    ends = [(span.start, span.stop) for span in core]
    borders = _core.survey_borders(labels, margins, ends)
    if colours is None:
        return Survey(**borders, steps=np.zeros((1, 0), np.uint64))
    used = None if labels.min() >= 0 else labels[core] >= 0
    steps = np.array(_core.contrast_histograms(colours[core], used), np.uint64)
    profile = _core.contrast_profile(labels, colours, ends) if with_profile else {}
    return Survey(**borders, steps=steps, **profile)


def joined(parts: Sequence[Survey]) -> Survey:
    sums: list[Any] = [None if field[0] is None else sum(field) for field in zip(*parts, strict=True)]
    return Survey(*sums)


def measure(found: Survey, distances: Sequence[float]) -> Borders:
    lengths = 1 / np.array(distances)
    # Coarse axes say little about lengths along the finest.
    shares = lengths**2
    faces = shares @ found.faces.sum(axis=1)
    margin = found.total_margin / (_core.SURE * max(int(found.areas.sum()), 1))
    if not faces:
        return Borders(margin, width=0, speckle=0, thickness=0, offset=0, separation=0)
    perimeters, pooled = lengths @ found.faces, partial(np.einsum, "a,adk->kd", shares)
    return Borders(
        margin,
        width=float(margin * _core.SURE * faces / max(shares @ found.margins, faces)),
        speckle=float(shares @ (found.specks + TUNING.sliver * found.sliver_doubts / _core.SURE) / faces),
        thickness=float(1 / np.average(perimeters / np.maximum(found.areas, 1), weights=perimeters)),
        offset=0 if found.changes is None else _offset(*pooled(found.changes)),
        separation=0 if found.changes is None else _separation(pooled(found.across), pooled(found.within)),
    )


def _offset(changes: Array, counts: Array) -> float:
    """The centroid of the squared excess of contrast by depth behind the borders, over that far from them."""
    # A depth that few regions reach is noisy, so each also has one sample of the mean.
    mean = changes.sum() / counts.sum() if changes.any() else 0
    if not mean:
        return 0.0
    reached = int(np.count_nonzero(counts))
    profile = ((changes + mean) / (counts + 1))[:reached]
    near = max(3 * reached // 4, 1)
    usual = profile[min(near, reached - 1) :].mean()
    excess, doubt = np.maximum(profile[:near] - usual, 0) ** 2, (TUNING.flat_profile * usual) ** 2
    # Borders cannot be off by more than their regions are deep.
    unknown = min(TUNING.unknown_offset, near - 1)
    return float((np.arange(near) @ excess + unknown * doubt) / (excess.sum() + doubt))


def _separation(across: Array, within: Array) -> float:
    """Each has the sums and then the counts, by scale."""
    # One part of a level more, for images without noise.
    means = [sums / np.maximum(counts, 1) + 1 for sums, counts in (across, within)]
    windows = np.minimum(across[1], within[1])
    return float(1 + np.max((means[0] / means[1] - 1) * windows / (windows + TUNING.few_windows)))


def calibrate(
    found: Survey, distances: Sequence[float], strength: float, is_hard: bool = False
) -> Calibration:
    borders = measure(found, distances)
    if is_hard:
        offset = min(borders.offset, TUNING.offset_per_thickness * borders.thickness)
        width, need = TUNING.width_per_offset * offset, _smoothstep(offset, *TUNING.offset)
    else:
        width, need = borders.width, max(_smoothstep(borders.offset, *TUNING.offset), TUNING.aligned_snap)
    snap = need * _freedom(borders, is_hard) * _smoothstep(borders.separation, *TUNING.separation)
    against_speckle = TUNING.against_hard_speckle if is_hard else TUNING.against_speckle
    against_speckle = against_speckle if found.steps.size else TUNING.against_speckle_unseen
    smoothing = against_speckle * borders.margin * _smoothstep(borders.speckle, *TUNING.speckle)
    smoothing += snap * min(TUNING.per_thickness * borders.thickness, TUNING.against_fraying)
    smoothing = strength * smoothing + TUNING.per_extra_strength * max(strength - 1, 0)
    snap *= min(strength, 1)
    depth = min(TUNING.radius_per_thickness * borders.thickness, TUNING.radius_per_width * width)
    radius = min(TUNING.radius_per_width * width + depth, TUNING.largest_radius) if snap else 0.0
    return Calibration(snap, radius, TUNING.blur_per_width * width * snap, smoothing, found.steps)


def calibrate_whole(
    labels: Array, margins: Array | None, colours: Array | None, distances: Sequence[float], strength: float
) -> Calibration:
    """`calibrate` on a `survey` of everything, which skips the profile if that cannot matter."""
    found, is_hard = survey(labels, margins, colours, with_profile=False), margins is None
    if colours is not None and _freedom(measure(found, distances), is_hard):
        whole = [(0, side) for side in labels.shape]
        found = found._replace(**_core.contrast_profile(labels, colours, whole))
    return calibrate(found, distances, strength, is_hard)


def _freedom(borders: Borders, is_hard: bool) -> float:
    """How freely the borders may move, from 0 to 1."""
    vague = 1 if is_hard else _smoothstep(borders.width, *TUNING.width)
    # Speckle is the mark of a classifier that has already used each pixel's colour.
    return vague * (1 - _smoothstep(borders.speckle, *TUNING.speckle))


def _smoothstep(value: float, start: float, end: float) -> float:
    part = min(max((value - start) / (end - start), 0), 1)
    return part * part * (3 - 2 * part)
