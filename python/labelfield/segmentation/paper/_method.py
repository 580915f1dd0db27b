"""The method of Sifakis (2000), as written."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ... import _arrays
from ..._input import _checks
from ..._input._checks import Floats, Labels
from ..._input._images import Image, Range
from ..._results import Stored
from ...features import Features, describe, likelihood_distance
from ...features._extract import KINDS, Kind, Source, extract_alike
from ...features._regions import stack
from ...marching import fast_marching
from .._result import Stages
from .._seeds import posterior_speeds, reliable_seeds
from . import _blocks
from ._windows import local_distances

# A band is useful if blocks at large differ in it this many times as much as neighbours do.
_USEFUL = 1.3
# A pixel is clear if its class is this many times nearer than the next. Seeds take half of the clear share.
_CLEAR = 1.5
_SHARES = 0.1, 0.4
# Local priors fall off with the local distance as if a window held this many independent pixels.
_CONFIDENCE = 4


@dataclass(frozen=True, kw_only=True)
class Paper(Stored, module="labelfield.segmentation"):
    """The method of Sifakis, for ``segment(..., method=Paper(...))``.

    Options that are None are chosen from the image.

    Parameters
    ----------
    use : collection of str, optional
        Any of ``"texture"``, ``"colour"`` and ``"intensity"``, as for `labelfield.features.extract`.
    levels : int, optional
        Of the wavelet frames. By default, as many as leave a block six periods of the coarsest, up to 4.
    source : {"intensity", "lightness", "approximation"}, optional
        What counts as intensity, as for `labelfield.features.extract`.
    smoothing : float, optional
        That of the intensity's histograms, in grey levels.
    bands : sequence of int, optional
        Which wavelet details to use. By default, those that differ more across the image than locally.
    block : int, optional
        A block's side. By default there are about 100.
    seed_share : float, optional
        The share of each class that becomes seeds. By default, half of the share of pixels that are clearly
        of one class, within 0.1 to 0.4.
    priors : {"equal", "local"}, optional
        Whether the classes are equally likely everywhere, or likelier where the pixel's window is like them.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.
    """

    use: Collection[Kind] = KINDS
    levels: int | None = None
    source: Source = "intensity"
    smoothing: float = 0
    bands: Sequence[int] | None = None
    block: int | None = None
    seed_share: float | None = None
    priors: Literal["equal", "local"] = "equal"

    def __post_init__(self) -> None:
        _checks.choice("priors", self.priors, ("equal", "local"))
        if self.block is not None:
            _checks.integer("block", self.block, 1, 2**31 - 1)
        if self.seed_share is not None:
            _checks.share("seed_share", self.seed_share)


def paper(
    images: Sequence[Image],
    classes: int | None,
    options: Paper,
    value_range: Range | None,
    advance: Callable[[], object],
) -> tuple[Labels, Stages]:
    """Segment the first image into `classes`, or else into those that the others show."""
    side = _blocks.block_side(images[0].shape)
    levels = min(max(int(math.log2(side / 6)), 1), 4) if options.levels is None else options.levels
    found = extract_alike(images, options.use, levels, options.source, options.smoothing, value_range)
    bands = _useful_bands(found[0], options.block) if options.bands is None else options.bands
    features, *examples = (each.with_bands(bands) for each in found)
    stages = {}
    if classes is None:
        prototypes = stack([describe(example, np.ones(example.shape, np.int32)) for example in examples])
    else:
        prototypes, stages["blocks"] = _blocks.block_prototypes(features, classes, side=options.block)
    advance()
    local = local_distances(features, prototypes)
    advance()
    share = _seed_share(local, features) if options.seed_share is None else options.seed_share
    stages["seeds"] = reliable_seeds(local, share, mask=features.mask)
    priors = _arrays.posteriors(local, 1 / _CONFIDENCE) if options.priors == "local" else None
    speeds = posterior_speeds(likelihood_distance(features, prototypes), priors=priors)
    return fast_marching(stages["seeds"], speeds, order=1).labels, stages


def _useful_bands(features: Features, side: int | None) -> list[int]:
    if features.details is None:
        return []
    numbers, every = _blocks.blocks(features.shape, side), list(range(features.details.shape[-1]))
    regions = describe(Features(details=features.details, mask=features.mask), numbers)
    firsts, seconds = np.nonzero(~np.isnan(_blocks.neighbour_distances(numbers, regions)))
    if regions.variances is None or not len(firsts):
        return every
    logs = np.log(regions.variances)
    is_useful = 2 * logs[firsts].var(axis=0) > _USEFUL * np.mean((logs[firsts] - logs[seconds]) ** 2, axis=0)
    return np.flatnonzero(is_useful).tolist() or every


def _seed_share(local: Floats, features: Features) -> float:
    nearest = np.sort(_arrays.sample(local, features.mask, 10_000), axis=1)[:, :2]
    return float(np.clip(np.mean(nearest[:, -1] > _CLEAR * nearest[:, 0]) / 2, *_SHARES))
