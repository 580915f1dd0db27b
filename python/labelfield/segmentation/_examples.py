"""Segmentation from an example of each class: fit them, and cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _images, _intensity
from .._input._checks import Labels
from .._input._images import Channels, Image
from ._cells import Picture, Projection, principal_bands
from ._cut import Cut
from ._mixtures import Mixtures
from ._result import Stages
from ._vectors import Basis

# Cells are this many pixels a side, so that textures keep their scale. Images of few pixels get smaller ones.
CELL = 4
MAX_CLASSES = 256
_FEW_CELLS = 10_000
_SAMPLES = 2000
# Examples show much more of their classes than strokes do, so they can be modelled in more detail.
_PARTS = 4
_TEXTURES = 18
# The same for any size of image, so that chunks agree.
_BORDER = 24
# So that a texture's specks do not become regions.
_ALONG_EDGES = 0.06


class Classes(NamedTuple):
    """What the examples look like, in cells of one size."""

    cell: int
    components: Projection | None
    basis: Basis
    mixtures: Mixtures
    steps: list[list[int]]
    """The histograms of the steps between cells, which say what an edge is."""


def check(examples: Sequence[ArrayLike], image: Image, channels: Channels) -> list[Image]:
    """Grey and colour examples are made to match the image."""
    if not isinstance(examples, Sequence) or isinstance(examples, str):
        raise TypeError(
            f"examples is a {type(examples).__name__}; expected a list with an image for each class"
        )
    if not 1 <= len(examples) <= MAX_CLASSES:
        raise ValueError(f"examples has {len(examples)} images; expected 1 to {MAX_CLASSES}")
    found, wanted = [], image.colours.shape[2]
    for index, given in enumerate(examples):
        name = f"examples[{index}]"
        example = _images.check(name, given, "mask", None, channels, trusts_axes=image.bands)
        if example.mask is not None and not example.mask.any():
            raise ValueError(f"{name} is masked everywhere; expected pixels of its class")
        if image.bands and example.pixels.shape[2] != wanted:
            raise ValueError(f"{name} has {example.pixels.shape[2]} bands; expected the image's {wanted}")
        if example.colours.shape[2] != wanted:
            example = example._replace(pixels=np.dstack([_intensity.grey_as_given(example).pixels] * wanted))
        found.append(example)
    return found


def cell_for(shape: tuple[int, ...]) -> int:
    return next((cell for cell in (1, 2) if np.prod(shape) <= _FEW_CELLS * cell**2), CELL)


def learn(examples: Sequence[Picture], cell: int) -> Classes:
    components = principal_bands(examples)
    for example in examples:
        example.components = components
    sources = [(example, level := example.level(1, cell), example.lab(level)) for example in examples]
    basis = Basis.of(sources, _TEXTURES)
    samples = [
        _arrays.sample(basis.vectors(each, level, colours, level), level.mask, _SAMPLES)
        for each, level, colours in sources
    ]
    steps = np.sum([_core.contrast_histograms(level.colours, level.mask) for _, level, _ in sources], axis=0)
    return Classes(cell, components, basis, Mixtures.fit(samples, _PARTS, basis.floor), steps.tolist())


def from_examples(picture: Picture, classes: Classes) -> tuple[Labels, Stages]:
    picture.components = classes.components
    level = picture.level(1, classes.cell)
    costs = classes.mixtures.costs(classes.basis.vectors(picture, level, picture.lab(level), level))
    likeliest = _arrays.argmin(-_arrays.blur(_arrays.posteriors(costs), 2))
    alike = _core.contrast_weights(level.colours, level.mask, histograms=classes.steps)
    for weights in alike if classes.cell == CELL else ():
        np.maximum(weights, np.float32(_ALONG_EDGES), out=weights)
    labels = Cut.on(level, alike, _BORDER)(costs, likeliest)
    return picture.enlarge(labels, level), {"likeliest": likeliest, "cut": labels}
