"""Features of single pixels."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _images, _intensity
from .._input._checks import Floats
from .._input._images import Channels, Range


def intensity(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> NDArray[np.uint8]:
    """The image in grey, stretched to fill 0 to 255.

    Colour is mixed as ``0.299 R + 0.587 G + 0.114 B``, and bands equally. The stretch is linear on an
    ordinary image, and bends to contain outliers and a high dynamic range, unless `value_range` gives its two
    ends. A masked pixel repeats the nearest unmasked one.

    Parameters
    ----------
    image : array_like
        Grey, colour or bands.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    ndarray of uint8
        (H, W) grey levels.

    Examples
    --------
    >>> intensity([[0.2, 0.3, 0.6]])
    array([[  0,  64, 255]], dtype=uint8)
    """
    checked = _images.check("image", image, "mask", mask, channels)
    return _intensity.grey_bytes([checked], value_range)[0].pixels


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

    Parameters
    ----------
    image : array_like
        Grey, colour or bands.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    ndarray of uint16
        (H, W) bit strings.

    References
    ----------
    .. [1] R. Zabih and J. Woodfill (1994). Non-parametric local transforms for computing visual
       correspondence. ECCV.

    Examples
    --------
    >>> f"{census([[0, 9, 0], [0, 1, 0], [0, 0, 0]])[1, 1]:016b}"
    '0000001000000010'
    """
    return _core.census(intensity(image, mask=mask, channels=channels, value_range=value_range))


def lab(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> Floats:
    """Convert to CIE ``L*a*b*``, reading the image's range as sRGB's.

    The range and masked pixels are as for `intensity`.

    Parameters
    ----------
    image : array_like
        Grey, colour or bands.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range : (float, float), optional
        The values of black and white. By default they come from the image.

    Returns
    -------
    ndarray of float32
        (H, W, 3). A grey image gets its lightness alone, as (H, W, 1). Bands keep their number, and run from
        0 to 100.

    Examples
    --------
    >>> lab([[[255, 0, 0]]], value_range=(0, 255)).round()
    array([[[53., 80., 67.]]], dtype=float32)
    """
    checked = _images.check("image", image, "mask", mask, channels)
    (colours,) = _intensity.filled_colours([checked], _intensity.scale_of([checked], value_range))
    return lab_of(colours, checked.bands)


def lab_of(colours: NDArray[np.uint8], bands: bool) -> Floats:
    return colours * np.float32(100 / 255) if bands else _core.lab(colours)


def grey_of(colours: NDArray[np.uint8], bands: bool, white: float) -> Floats:
    """The intensity of colours on a last axis, from 0 to `white`."""
    shares = [share * white / 255 for share in _intensity.grey_shares(colours.shape[-1], bands)]
    return _core.mix_channels(colours.reshape(-1, *colours.shape[-2:]), shares).reshape(colours.shape[:-1])
