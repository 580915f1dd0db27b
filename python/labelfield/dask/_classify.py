"""Pixel classification in chunks."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Window
from .._input import _checks, _images
from .._input._checks import Array
from .._input._images import Image
from .._results import located
from ..classification import ClassifyResult, PixelClassifier
from ..classification._model import Learnt
from . import _raster
from ._raster import Raster
from ._result import LazyResult
from ._tiling import Tiling


def classify(
    classifier: PixelClassifier, image: ArrayLike, *, mask: ArrayLike | None = None
) -> LazyResult[ClassifyResult]:
    """Run `labelfield.PixelClassifier.predict` in chunks.

    The call reads nothing, unless the image has an alpha channel or another dtype than those of `fit`.

    Parameters
    ----------
    classifier : PixelClassifier
        A fitted one.
    image : array_like
        A Dask, Zarr or other array, with the rank, channels and units of those of `fit`.
    mask : array_like, optional
        True for the pixels to use.

    Returns
    -------
    LazyResult
        A `labelfield.ClassifyResult` whose `labels`, `probabilities` and `valid` are Dask arrays.

    Examples
    --------
    >>> import dask.array as da
    >>> scene = np.tile(np.repeat([20, 200], 150), (200, 1))
    >>> classifier = PixelClassifier().fit(scene[:9], 1 + (scene[:9] > 99))
    >>> classify(classifier, da.from_array(scene, chunks=128)).labels[0, 148:152].compute()
    array([1, 1, 2, 2], dtype=int32)
    """
    if not isinstance(classifier, PixelClassifier):
        raise TypeError(f"classifier is a {type(classifier).__name__}; expected a labelfield.PixelClassifier")
    training, shape = classifier._trained(), classifier._grid(np.shape(image))
    pixels, used = _raster.as_dask("image", image, len(shape)), _raster.check_mask("mask", mask, shape)
    raster = Raster("image", pixels, used, "bands" if training.bands else None, len(shape))
    dtype = _checks.native(np.empty(0, pixels.dtype), _images.PIXEL_TYPES).dtype
    if raster.has_alpha or dtype.name != training.brightness.dtype:
        classifier._check_units(raster.survey())
    pyramid = training.learnt.viewer.pyramid
    tiling = Tiling(pixels, pyramid.reach, max(pyramid.cell))
    fields = {"labels": np.int32, "probabilities": (np.float32, (len(classifier.classes),)), "valid": bool}
    arrays = tiling.map(partial(_classify, training.learnt), fields, raster.images(tiling))
    return located(LazyResult(ClassifyResult, arrays | {"classes": classifier.classes}), image)


def _classify(learnt: Learnt, window: Window, image: Image) -> tuple[Array, Array, Array]:
    labels, probabilities = learnt.classify(image, window.shape)
    return labels, probabilities, labels > 0
