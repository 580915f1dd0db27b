"""Segmentation from scribbles: the loop starts from what marching out of them reaches."""

from collections.abc import Callable

import numpy as np

from .._input._checks import Labels
from ._cells import Picture, masked
from ._loop import Loops, keep_all
from ._marks import Marks
from ._result import Stages

_ROUNDS = 2
# The marks are surer than the regions that the classes are refitted to, so their model keeps this much say.
_MARKS_WEIGHT = 0.3
# A cell's class costs this much less if its front got there first, which parts classes that look alike.
_REACHED = 0.5


def from_scribbles(picture: Picture, scribbles: Labels, advance: Callable[[], object], unmarked: bool = False) -> tuple[Labels, Stages]:
    pixels = picture.levels[0]
    marks = Marks(scribbles, pixels)
    level = Loops.usual_level(picture)
    loops = Loops.on(picture, level if unmarked else marks.resolving_level(picture, level))
    tidy = keep_all if unmarked else marks.keep_touched
    coarse, count = loops.coarse.level, len(marks.numbers)
    seeds = marks.on(coarse)
    first = loops.first_probabilities(marks.patches(picture, coarse), count)
    marched = loops.march(seeds, first).labels
    advance()
    prior = np.float32(-_MARKS_WEIGHT) * np.log(first)
    prior.ravel()[np.arange(0, prior.size, count) + np.maximum(marched.ravel() - 1, 0)] -= np.float32(_REACHED)
    cut = loops.run(marched, prior, _ROUNDS, marks.on, tidy)
    advance()
    labels = marks.on(pixels, masked(picture.enlarge(cut, loops.fine.level), pixels))
    return marks.numbered(tidy(labels, pixels)), {"scribbles": seeds, "marched": marched, "cut": cut}
