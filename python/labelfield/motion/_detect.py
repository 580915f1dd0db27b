"""Motion from three frames."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._images import Channels, Range
from .._results import located
from ..mrf._minimize import Name, minimize
from ..solvers import Method
from . import _paper
from ._result import MotionResult

# Four times the paper's, which leaves specks of real cameras' noise and holes in objects.
_SMOOTHNESS = 80
# With a clean camera's own deviation, one large difference would outvote the change test.
_SIGMA = 10
# Most of it for the cut.
_BYTES_PER_PIXEL = 180


def detect_motion(
    previous: ArrayLike,
    current: ArrayLike,
    following: ArrayLike,
    *,
    threshold: float = 70,
    min_area: int = 0,
    method: Name | Method = "auto",
    mask: ArrayLike | None = None,
    channels: Channels = None,
    value_range: Range | None = None,
) -> MotionResult:
    """Find what moves in `current`, from a still camera's frames before and after it.

    It minimises `labelfield.motion.model`, with the noise estimated from the frames. It sees what differs
    from both other frames, so a slow or plain object needs frames further apart, or `ForegroundDetector`.

    Parameters
    ----------
    previous, current, following : array_like
        Three frames of the same size, in order.
    threshold : float, optional
        That of `labelfield.motion.changes`. Lower finds fainter motion, and more noise.
    min_area : int, optional
        Objects of fewer pixels are left out of the mask.
    method : str or solver, optional
        Any that `labelfield.minimize` takes. By default the minimum is exact.
    mask : array_like, optional
        True for the pixels to use.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.
    value_range : (float, float), optional
        The values of black and white. By default they come from the frames.

    Returns
    -------
    MotionResult
        The `mask` of what moves, and its `objects`.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.

    Examples
    --------
    >>> import labelfield as lf
    >>> import numpy as np
    >>> frames = np.random.default_rng(0).normal(50, 2, (3, 40, 90))
    >>> for time, frame in enumerate(frames):
    ...     frame[10:30, 5 + 30 * time : 25 + 30 * time] = 200
    >>> lf.detect_motion(*frames).mask[20, [15, 45, 75]]
    array([False,  True, False])
    """
    smallest = _checks.integer("min_area", min_area, 0, _core.MAX_PIXELS)
    _checks.room("current", np.shape(current)[:2], _BYTES_PER_PIXEL)
    images = _images.check_frames(_paper.NAMES, (previous, current, following), mask, channels)
    frames, used = [grey.pixels for grey in _intensity.grey_bytes(images, value_range)], images[0].mask
    model = _paper.model(
        frames[0], frames[1], frames[2], beta2=_SMOOTHNESS, sigma=_SIGMA, threshold=threshold, mask=used
    )
    moving = minimize(model, method=method).labels == 1
    _core.drop_small_objects(moving, smallest)
    return located(MotionResult(moving, used), current)
