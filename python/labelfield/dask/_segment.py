"""Segmentation from examples in chunks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Window
from .._input import _images, _intensity
from .._input._checks import Array
from .._input._images import Channels, Image, Range
from .._results import located
from ..segmentation import SegmentResult, _examples
from ..segmentation._cells import pictures
from . import _raster
from ._result import LazyResult
from ._tiling import Tiling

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
    """Run `labelfield.segment` from examples, in chunks.

    The call reads the image for its scale, and learns the examples.

    Parameters
    ----------
    image : array_like
        Grey, colour or bands, as a Dask, Zarr or other array.
    examples : sequence of array_like
        One image for each class, at the image's scale. They count from 1, and must fit in memory.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    LazyResult
        A `labelfield.SegmentResult` whose `labels` and `valid` are Dask arrays.

    Examples
    --------
    >>> import dask.array as da
    >>> scene = da.from_array(np.tile(np.repeat([20, 200], 150), (200, 1)), chunks=128)
    >>> segment(scene, examples=[np.full((9, 9), 20), np.full((9, 9), 200)]).labels[0, 148:152].compute()
    array([1, 1, 2, 2], dtype=int32)
    """
    raster = _raster.check("image", image, "mask", mask, channels)
    # One pixel with the image's channels.
    stand_in = _images.check("image", np.ones((1, 1, *raster.pixels.shape[2:])), "mask", None, channels)
    checked = _examples.check(examples, stand_in, channels)
    scale = raster.scale(value_range, checked)
    classes = _examples.learn(pictures(checked, scale), _examples.cell_for(raster.shape))
    tiling = Tiling(raster.pixels, (_CONTEXT, _CONTEXT), _examples.CELL)
    job, fields = partial(_label, scale, classes), {"labels": np.int32, "valid": bool}
    return located(LazyResult(SegmentResult, tiling.map(job, fields, raster.images(tiling))), image)


def _label(
    scale: _intensity.Scale, classes: _examples.Classes, _: Window, image: Image
) -> tuple[Array, Array]:
    labels = _examples.from_examples(pictures([image], scale)[0], classes)[0][0]
    labels = labels if image.mask is None else labels * image.mask
    return labels, labels > 0
