"""Segmentation from an example of each class: fit them, and cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays
from .._input import _images, _intensity
from .._input._checks import Floats, Labels
from .._input._images import Channels, Image
from . import _appearance
from ._cells import Level, Picture, Projection, masked, principal_bands
from ._result import Stages

# Cells are this many pixels a side, so that textures keep their scale. Images of few pixels get smaller ones.
CELL = 4
MAX_CLASSES = 256
_FEW_CELLS = 10_000
_SAMPLES = 4000
_GAUSSIANS = 5
_LEAST_VARIANCE = 2
# Examples are seldom lit quite like the image.
_COLOUR_WEIGHT = 0.35
# The same for any size of image, so that chunks agree.
_SMOOTHNESS = 12
# So that a texture's specks do not become regions.
_ALONG_EDGES = 0.06


class Classes(NamedTuple):
    """What the examples look like, in cells of one size."""

    cell: int
    components: Projection | None
    colours: _appearance.Mixtures
    textures: _appearance.Textures | None
    """None if the classes are faint, and go by colour alone."""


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


def _features(picture: Picture, level: Level) -> tuple[Floats, Floats]:
    texture = _appearance.texture_of(picture, level)
    return _appearance.palette(picture, level, texture, level), texture


def learn(examples: Sequence[Picture], cell: int) -> Classes:
    components = principal_bands(examples)
    for example in examples:
        example.components = components
    levels = [(example, example.level(1, cell)) for example in examples]
    labs = [_arrays.sample(example.lab(level), level.mask, _SAMPLES) for example, level in levels]
    if (faint := _appearance.faint_classes(labs)) is not None:
        return Classes(cell, components, faint, None)
    colours, textures = [], []
    for example, level in levels:
        palette, texture = _features(example, level)
        colours.append(_arrays.sample(palette, level.mask, _SAMPLES))
        textures.append(_appearance.Textures.fit(texture, masked(np.ones(level.shape, np.int32), level), 1))
    means, covariances = zip(*textures, strict=True)
    pooled = _appearance.Textures(np.concatenate(means), np.mean(covariances, axis=0))
    return Classes(cell, components, _appearance.Mixtures.fit(colours, _GAUSSIANS, _LEAST_VARIANCE), pooled)


def _costs(picture: Picture, level: Level, classes: Classes) -> Floats:
    if classes.textures is None:
        return classes.colours.costs(picture.lab(level))
    palette, texture = _features(picture, level)
    costs, colours = classes.textures.costs(texture, 1), classes.colours.costs(palette)
    for rows in _arrays.strips(costs.shape[1:]):
        costs[:, rows] += np.float32(_COLOUR_WEIGHT) * colours[:, rows]
    return costs


def from_examples(picture: Picture, classes: Classes) -> tuple[Labels, Stages]:
    picture.components = classes.components
    level = picture.level(1, classes.cell)
    costs = _costs(picture, level, classes)
    likeliest = _arrays.podium(-_arrays.blur(_arrays.posteriors(costs), 2))[0]
    cut = _appearance.Cut.on(level, _SMOOTHNESS, _ALONG_EDGES if classes.cell == CELL else 0)
    labels = cut(costs, likeliest)
    return picture.enlarge(labels, level), {"likeliest": likeliest, "cut": labels}
