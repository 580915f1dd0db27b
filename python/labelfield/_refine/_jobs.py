"""The entry points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks, _images, _intensity
from .._input._checks import Array, Mask, Spacing
from .._input._images import Channels, Range
from .._results import Drawable, Located, Stored, located
from ..mrf import _contrast
from . import _hard, _probabilities
from ._calibration import calibrate_whole
from ._energy import best_labels

# Besides twice the blur, how far one of many labels may grow: enough to close specks and small holes.
_GROWTH = 4


@dataclass(frozen=True, eq=False, repr=False)
class RefineResult(Drawable, Located, Stored, module="labelfield"):
    """What `refine` or `refine_labels` found.

    Attributes
    ----------
    labels : ndarray
        Each pixel's class: 0 to L - 1, its `class_values` or the labels given. `nodata` where masked.
    valid : ndarray of bool
        False where masked.
    """

    labels: Array
    valid: Mask

    def __repr__(self) -> str:
        return f"RefineResult(shape={self.labels.shape})"


def refine(
    probabilities: ArrayLike,
    image: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    class_values: ArrayLike | None = None,
    nodata: int = -1,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> RefineResult:
    """Turn a classifier's probabilities into labels without speckle, whose borders follow the image.

    It measures what the input needs. Speckle is removed, vague borders that miss the image's edges are moved
    onto them, and sharp, clean output is left as it is.

    Parameters
    ----------
    probabilities : array_like
        (H, W, L) or (D, H, W, L), summing to the same total at each pixel: 1, or say 255. A probability of 0
        is unlikely, not forbidden. NaN masks a pixel. (H, W) or (D, H, W, 1) is the probability of class 1
        against class 0: from 0 to 1, or over the whole range of ``uint8`` or ``uint16``.
    image : array_like, optional
        What was classified, of the same spatial shape, with any number of channels.
    strength : float, optional
        Scales what it does. More removes larger specks and rounds more corners; 0 gives the most probable
        class.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use.
    class_values : array_like, optional
        The numbers to give the L classes. By default 0 to L - 1.
    nodata : int, optional
        The number to give masked pixels.
    channels : {"bands"}, optional
        ``"bands"`` scales each channel of `image` on its own. More than four channels are always bands.
    value_range : (float, float), optional
        The values of black and white in `image`. By default they come from it.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    RefineResult
        Each pixel's class in `labels`, and where it is `valid`.

    See Also
    --------
    refine_labels : The same for a hard mask or label map.
    labelfield.dask.refine : The same in chunks.

    Examples
    --------
    >>> water = np.full((3, 4), 0.9)
    >>> water[1, 1] = 0.3
    >>> refine(water, class_values=[10, 20]).labels
    array([[20, 20, 20, 20],
           [20, 20, 20, 20],
           [20, 20, 20, 20]], dtype=int32)
    """
    found = _probabilities.read(probabilities, mask)
    _probabilities.refuse_hard_mask(np.asanyarray(probabilities))
    shape = found.labels.shape
    values = _probabilities.class_numbers(class_values, found.values.shape[-1], nodata)
    strength, distances = _checks.number("strength", strength, 0), _contrast.distances(shape, 1, spacing)
    colours, used = _colours(image, found.labels >= 0, channels, value_range)
    found = found.within(used)
    calibration = calibrate_whole(found.labels, found.margins, colours, distances, strength)
    labels = best_labels(found.values, found.labels, colours, calibration, distances, progress)
    numbers = labels if class_values is None and nodata == -1 else values[labels]
    return located(RefineResult(numbers, labels >= 0), probabilities, image)


def refine_labels(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    spacing: Spacing = 1.0,
    mask: ArrayLike | None = None,
    nodata: int | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> RefineResult:
    """Clean up a hard mask or label map: remove its speckle, and move rough borders onto the image's edges.

    Borders that already lie on those edges stay.

    Parameters
    ----------
    labels : array_like
        (H, W) or (D, H, W) booleans or whole numbers, of any count. 0 is a label like any other.
    image : array_like, optional
        What was labelled, of the same spatial shape. Without one, only speckle is removed.
    strength : float, optional
        Scales what it does. More removes larger specks and rounds more corners; 0 changes nothing.
    spacing : float or sequence of float, optional
        The distance between pixels along each axis. Only the ratios matter.
    mask : array_like, optional
        True for the pixels to use. The others keep their labels, unless there is a `nodata`.
    nodata : int, optional
        The number that marks masked pixels, in `labels` and in the result.
    channels : {"bands"}, optional
        ``"bands"`` scales each channel of `image` on its own. More than four channels are always bands.
    value_range : (float, float), optional
        The values of black and white in `image`. By default they come from it.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    RefineResult
        Its `labels` have the input's numbers and dtype.

    See Also
    --------
    refine : The same for probabilities.

    Examples
    --------
    >>> image = np.tile(np.arange(40) >= 20, (30, 1))
    >>> rough = np.tile(np.where(np.arange(40) >= 23, 7, 3), (30, 1))
    >>> refine_labels(rough, image).labels[0, 17:25]
    array([3, 3, 3, 7, 7, 7, 7, 7])
    """
    given, used = _hard.read(labels, mask, nodata)
    strength = _checks.number("strength", strength, 0)
    distances = _contrast.distances(given.shape, 1, spacing)
    colours, used = _colours(
        image, np.ones(given.shape, bool) if used is None else used, channels, value_range
    )
    values, before = _hard.numbered(given, used)
    calibration = calibrate_whole(before, None, colours, distances, strength)
    refined = given.copy()
    if len(values) > 1 and calibration.smoothing:
        reach = 2 * calibration.blur + _GROWTH
        shared = _hard.share_classes(before, len(values), [reach / distance for distance in distances])
        classes = shared.of(before)
        soft = _hard.softened(classes, shared.count, [calibration.blur / distance for distance in distances])
        after = shared.labels_of(
            best_labels(soft, classes, colours, calibration, distances, progress), before
        )
        changed = after != before
        refined[changed] = values[after[changed]]
    if nodata is not None:
        refined[before < 0] = nodata
    return located(RefineResult(refined, before >= 0), labels, image)


def _colours(
    image: ArrayLike | None, known: Mask, channels: Channels, value_range: Range | None
) -> tuple[Array | None, Mask | None]:
    """The image as bytes, and those of the `known` pixels that it has: None if that is all pixels."""
    shape, used = known.shape, None if known.all() else known
    if image is None:
        return None, used
    channels = _images.implied_channels(image, len(shape), channels)
    guide = _images.check_on_grid("image", image, used, channels, shape)
    return _contrast.colours_on_grid(guide, shape, _intensity.scale_of([guide], value_range))
