"""The stereo job's entry point."""

import warnings
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._images import Channels, Range
from .._results import located
from .._runtime import core_progress, progress_bar
from . import _paper, _priors
from ._paper import Paper
from ._result import StereoResult, StereoWarning, calibrated

Quality = Literal["fast", "accurate"]

_BYTES_PER_PIXEL = {"fast": 32, "accurate": 52, "paper": 128}


def match_stereo(
    left: ArrayLike,
    right: ArrayLike,
    disparity_range: _priors.Bounds | None = None,
    *,
    quality: Quality = "fast",
    hints: ArrayLike | None = None,
    init: StereoResult | None = None,
    left_mask: ArrayLike | None = None,
    right_mask: ArrayLike | None = None,
    method: Paper | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
    progress: bool = False,
) -> StereoResult:
    """Find each left pixel's disparity d, such that ``left[y, x]`` matches ``right[y, x - d]``.

    Parameters
    ----------
    left, right
        A rectified pair of the same size: grey or colour, with or without alpha, in any dtype and scale.
    disparity_range
        The lowest and highest disparity, inclusive and of either sign. Estimated from the pair if left out.
        Either end may be an (H, W) map, as from a terrain model, with NaN where there is no bound.
    quality
        ``"fast"``, or ``"accurate"``, which uses colour, keeps thin objects and fills occlusions better.
    hints
        (H, W) disparities that are known roughly at some pixels, as from a lidar, and NaN elsewhere.
    init
        In a video, the previous frame's result, which steadies this one's `confidence` and `valid`.
    left_mask, right_mask
        True for the pixels to use. NaN, transparent and ``numpy.ma``-masked pixels are masked too.
    method
        ``lf.stereo.Paper(...)`` runs the method of Dvornikov and Goshin as written, in place of the default.
    channels
        ``"bands"`` for any number of bands, each scaled on its own.
    value_range
        The values of black and white. By default they come from the pair.
    progress
        Show a progress bar.

    Returns
    -------
    StereoResult
        Sub-pixel `disparity` over the whole width, its `confidence`, and where it is `valid`.

    Warns
    -----
    StereoWarning
        If the pair seems not rectified, vertical, swapped, or outside `disparity_range`.

    Examples
    --------
    >>> import labelfield as lf
    >>> scene = np.random.default_rng(0).random((60, 87))
    >>> result = lf.match_stereo(scene[:, :80], scene[:, 7:])
    >>> float(np.median(result.disparity))
    7.0
    """
    _checks.choice("quality", quality, get_args(Quality))
    if not (method is None or isinstance(method, Paper)):
        raise TypeError(f"method is {method!r}; expected None or labelfield.stereo.Paper(...)")
    _checks.room("left", np.shape(left)[:2], _BYTES_PER_PIXEL["paper" if method else quality])
    images = _images.check_pair(("left", "right"), (left, right), (left_mask, right_mask), channels)
    disparities, priors = _priors.check(disparity_range, hints, init, images[0].shape)
    value_range = _intensity.check_range(value_range)
    if value_range is None and images[0].pixels.dtype != images[1].pixels.dtype:
        _intensity.check_one_scale([_intensity.survey(image).brightness() for image in images])
    if method is not None:
        if any(each is not None for each in priors):
            raise ValueError("method is the paper's, which takes no hints, init or maps of bounds")
        # The default matcher is the one that can estimate a range.
        disparities = (
            disparities
            or _core.match_stereo(images, quality="fast", value_range=value_range)[3]["disparity_range"]
        )
        with progress_bar(progress, "stereo", method.levels) as advance:
            return located(
                StereoResult(*_paper.match(images, disparities, method, advance), disparities), left
            )
    with core_progress(progress, "stereo") as report:
        disparity, confidence, valid, calibration, warning = _core.match_stereo(
            images,
            disparity_range=disparities,
            quality=quality,
            value_range=value_range,
            priors=priors,
            progress=report,
        )
    if warning:
        warnings.warn(warning, StereoWarning, stacklevel=2)
    return located(StereoResult(disparity, valid, confidence=confidence, **calibrated(calibration)), left)
