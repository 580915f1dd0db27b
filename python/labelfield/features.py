"""What the jobs see in an image. The same picture gives the same features in any dtype and scale."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _images
from ._images import Channels, Range

__all__ = ["census", "intensity"]


def intensity(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> NDArray[np.uint8]:
    """The image in grey, stretched to fill 0 to 255.

    Colour is mixed as ``0.299 R + 0.587 G + 0.114 B``, and bands equally. The darkest and brightest 0.2% are
    clipped, unless `value_range` gives the two ends. A masked pixel repeats the nearest unmasked one.

    >>> intensity([[0.2, 0.3, 0.6]])
    array([[  0,  64, 255]], dtype=uint8)
    """
    return _images.grey_bytes([_images.check("image", image, "mask", mask, channels)], value_range)[0].pixels


def census(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> NDArray[np.uint16]:
    """Sixteen bits a pixel, set for each neighbour of higher `intensity`.

    The low byte has the 8 neighbours one step away and the high byte those two steps away, each in row order
    from the lowest bit. The border repeats.

    >>> f"{census([[0, 9, 0], [0, 1, 0], [0, 0, 0]])[1, 1]:016b}"
    '0000001000000010'
    """
    return _core.census(intensity(image, mask=mask, channels=channels, value_range=value_range))
