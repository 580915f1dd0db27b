"""Segmentation from examples in chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from collections.abc import Sequence
from functools import partial

import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike

from .._input import _images, _intensity
from .._input._checks import Array
from .._input._images import Channels, Image, Range
from ..segmentation import SegmentResult, _examples
from ..segmentation._cells import pictures
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling, Window

# How far a pixel is swayed.
_CONTEXT = 192


def segment(
    image: ArrayLike,
    *,
    examples: Sequence[ArrayLike],
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> LazyResult[SegmentResult]:
    """`labelfield.segment` from `examples`, lazily and in chunks: `labels` and `valid` are Dask arrays.

    The examples are read at once, and must fit in memory.

    >>> import dask.array as da
    >>> scene = da.from_array(np.tile(np.repeat([20, 200], 150), (200, 1)), chunks=128)
    >>> segment(scene, examples=[np.full((9, 9), 20), np.full((9, 9), 200)]).labels[0, 148:152].compute()
    array([1, 1, 2, 2], dtype=int32)
    """
    (raster,) = _raster.scaled([_raster.check("image", image, "mask", mask, channels)], value_range)
    # One pixel with the image's channels and, once they are known, its scale.
    stand_in = _images.check("image", np.ones((1, 1, *raster.pixels.shape[2:])), "mask", None, channels)
    checked = _examples.check(examples, stand_in, channels)
    learnt = delayed(partial(_learn, stand_in, checked, value_range, _examples.cell_for(raster.shape)))(
        raster.samples
    )
    tiling = Tiling(raster.pixels, (_CONTEXT, _CONTEXT), _examples.CELL)
    job, fields = partial(_label, value_range), {"labels": np.int32, "valid": bool}
    return LazyResult(SegmentResult, tiling.map(job, fields, learnt, raster.images(tiling)))


def _learn(
    stand_in: Image,
    examples: list[Image],
    value_range: Range | None,
    cell: int,
    samples: _raster.Samples | None,
) -> tuple[_examples.Classes, list[Image]]:
    """The classes, and all that a chunk needs of the examples: their samples, which share its scale."""
    whole = stand_in._replace(sample=None if samples is None else samples["image"])
    sampled = [stand_in._replace(sample=_intensity.sample(example)) for example in examples]
    return _examples.learn(pictures([whole, *examples], value_range)[1:], cell), sampled


def _label(
    value_range: Range | None, _: Window, learnt: tuple[_examples.Classes, list[Image]], image: Image
) -> tuple[Array, Array]:
    labels = _examples.from_examples(pictures([image, *learnt[1]], value_range)[0], learnt[0])[0][0]
    labels = labels if image.mask is None else labels * image.mask
    return labels, labels > 0
