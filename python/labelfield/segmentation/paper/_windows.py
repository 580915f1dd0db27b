"""The distance from the window around each pixel to each class."""

import numpy as np

from ... import _arrays, _core
from ..._input import _checks
from ..._input._checks import Floats
from ...features import Descriptions, Features, bhattacharyya
from ...features._regions import LEAST_VARIANCE, check_alike

# Windows are described in strips of about this many pixels, since each has a hundred numbers.
_STRIP = 2**17


def local_distances(features: Features, classes: Descriptions, *, radius: int = 15) -> Floats:
    """The Bhattacharyya distance of the square window around each pixel to each class.

    The window is mirrored at the borders, and leaves out masked pixels.

    Parameters
    ----------
    features : Features
        Those of the image.
    classes : Descriptions
        Described by the same kinds of features.
    radius : int, optional
        How far the window reaches from its centre. The default one has about 1,000 pixels.

    Returns
    -------
    ndarray of float32
        (H, W, classes) distances.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.
    """
    check_alike(features, classes)
    if len(features.shape) != 2:
        raise ValueError(f"features has shape {features.shape}; expected (H, W)")
    (height, width), radius = features.shape, _checks.integer("radius", radius, 0, 1024)
    _core.require_memory(4 * height * width * len(classes))
    distances = np.empty((height, width, len(classes)), np.float32)
    step = max(_STRIP // width, 2 * radius, 1)
    for top in range(0, height, step):
        first = max(top - radius, 0)
        windows = _windows(
            features, slice(first, top + step + radius), slice(top - first, top - first + step), radius
        )
        distances[top : top + step] = bhattacharyya(windows, classes).reshape(-1, width, len(classes))
    return distances


def _windows(features: Features, read: slice, kept: slice, radius: int) -> Descriptions:
    used = np.ones((len(range(features.shape[0])[read]), features.shape[1], 1), np.float32)
    if features.mask is not None:
        used[..., 0] = features.mask[read]
    sizes = _arrays.rows(_arrays.window_sums(used, radius)[kept])

    def mean(values: Floats) -> Floats:
        sums = _arrays.window_sums(values if features.mask is None else values * used, radius)
        return np.asarray(_arrays.rows(sums[kept]) / np.maximum(sizes, 1))

    histograms = tuple(
        each.smoothed(
            mean(np.take(np.eye(len(each.centres), dtype=np.float32), each.codes[read] - 1, axis=0))
        )
        for each in features.quantised
    )
    variances = None if features.details is None else mean(features.details[read] ** 2) + LEAST_VARIANCE
    means = None if features.vectors is None else mean(features.vectors[read])
    return Descriptions(sizes.ravel(), histograms, variances, means)
