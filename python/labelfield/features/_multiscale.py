"""The features that the pixel classifier sees."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._checks import Array, Floats, Spacing
from .._input._images import Channels, Range

# By rank. The coarsest has a scale of about 16 pixels in an image, and of 4 in a volume.
_LEVELS = {2: 5, 3: 3}
# A blur, a difference and the interpolation together reach so many cells of the coarsest level. One is spare.
_REACH = 6


class Pyramid(NamedTuple):
    """The levels that features are measured on, for images or volumes of one spacing."""

    spacing: tuple[float, ...]

    @property
    def rank(self) -> int:
        return len(self.spacing)

    @property
    def cell(self) -> list[int]:
        """The coarsest level's, in pixels along each axis. Parts of an image must start at its multiples."""
        cell, steps = np.ones(3, int), self._steps()
        for _ in range(1, _LEVELS[self.rank]):
            cell *= _core.halving((steps * cell).tolist())
        # Texture has cells of its own.
        return [int(side) for side in np.maximum(cell, [1, 4, 4])[-self.rank :]]

    @property
    def reach(self) -> list[int]:
        """How far a pixel sways the features, along each axis."""
        return [_REACH * side for side in self.cell]

    def features(self, values: Floats) -> _core.Multiscale:
        """Those of grey levels with a last axis of channels."""
        planes = values.reshape(-1, *values.shape[-3:])
        return _core.Multiscale(planes, spacing=self._steps(), levels=_LEVELS[self.rank])

    def _steps(self) -> Array:
        """An image is one plane, infinitely far from any other."""
        steps = [min(step / min(self.spacing), _checks.LARGEST) for step in self.spacing]
        return np.array([math.inf, *steps][-3:])


def multiscale(
    image: ArrayLike,
    *,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> NDArray[np.uint8]:
    """What `labelfield.PixelClassifier` sees at each pixel, for a classifier of your own.

    Each scale has six features of each channel: the value, its Gaussian blur, and that blur's gradient
    length, Laplacian and two Hessian eigenvalues within the plane. Derivatives are stored as their roots, and
    signed ones around 128. The scales are 1 to 16 pixels in an image and 1 to 4 in a volume, finest first.
    Those from 4 on end in 21 measures of the first channel's texture.

    Parameters
    ----------
    image : array_like
        An image, or a volume: (D, H, W, C), or (D, H, W) with ``channels="none"``.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands", "none"}, optional
        ``"bands"`` for any number of bands, or ``"none"`` for a grey volume.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    ndarray of uint8
        The features, on a last axis.

    Examples
    --------
    >>> multiscale(np.eye(8)).shape
    (8, 8, 93)
    """
    _checks.room("image", _images.grid_of(np.shape(image), channels), 40)
    checked, shape = _images.check_any_rank("image", image, mask, channels)
    pyramid = Pyramid(tuple(_checks.spacing(spacing, len(shape))))
    (colours,) = _intensity.filled_colours([checked], _intensity.scale_of([checked], value_range))
    features = pyramid.features(colours.astype(np.float32).reshape(*shape, -1))
    _checks.room("image", shape, 16 + len(features.levels))
    return features.sample(np.arange(math.prod(shape))).reshape(*shape, -1)
