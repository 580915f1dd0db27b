"""What segmentation returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .._input._checks import Floats, Labels, Mask
from .._results import Drawable, Located, Stored
from ._cells import Level

Stages = dict[str, Labels]


class Found(NamedTuple):
    """Labels on a level's cells, and the stages that led to them."""

    labels: Labels
    level: Level
    stages: Stages
    texture: tuple[Floats, Level]
    """What it went by, and the level that has it."""


@dataclass(frozen=True, eq=False, repr=False)
class SegmentResult(Drawable, Located, Stored, module="labelfield"):
    """What `segment` or `superpixels` found.

    Attributes
    ----------
    labels : ndarray of int32
        Each pixel's class, from 1. It is 0 where masked, or where masks keep every scribble out.
    valid : ndarray of bool
        False where `labels` is 0.
    stages : dict of str to ndarray
        The label maps on the way there, in order, each with its own size and numbers.
    """

    labels: Labels
    valid: Mask
    stages: Stages = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"SegmentResult(shape={self.labels.shape})"
