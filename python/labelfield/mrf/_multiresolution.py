"""Classical multiresolution: the same model on ever larger images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import pyramid
from .._input import _checks, _images
from .._input._checks import Array
from ..solvers import ICM
from ._minimize import Solution, minimize
from ._model import Model


def multiresolution(
    frames: Sequence[ArrayLike],
    build_model: Callable[..., Model],
    *,
    levels: int = 3,
    filter: pyramid.Filter = "lowpass",
    changes: int = 0,
    init: ArrayLike | None = None,
    channels: _images.Channels = None,
) -> Solution:
    """ICM on a pyramid of the frames, each result starting the next level: RMR of Pérez and Heitz.

    Unlike ``minimize(model, method="multiscale")``, it shrinks the observations instead of the labelling, so
    each level minimises another energy. The solution's `history` is the finest level's, and its
    `equivalent_sweeps` count all.

    Parameters
    ----------
    frames : sequence of array_like
        The images that `build_model` takes.
    build_model : callable
        Called with each level's frames, such as `labelfield.flow.model`. If its labels are vectors, they are
        doubled from level to level, and clamped.
    levels : int, optional
        Levels of the pyramid, the frames themselves included.
    filter : {"mean", "gaussian", "binomial", "lowpass"}, optional
        The low-pass filter of `labelfield.pyramid.halve`.
    changes : int, optional
        The finest level stops once a sweep changes at most this many labels, and each coarser one a quarter.
    init : array_like, optional
        Labels to start the coarsest level from.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands. Otherwise alpha is dropped, and transparent pixels become NaN.

    Returns
    -------
    Solution
        That of the finest level.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.

    Examples
    --------
    >>> import labelfield as lf
    >>> y, x = np.mgrid[:64, :68]
    >>> scene = 100 * np.sin(x / 5) + 100 * np.sin(y / 4)
    >>> solution = lf.multiresolution([scene[:, 4:], scene[:, :-4]], lf.flow.model)
    >>> lf.flow.model(scene, scene).vectors[solution.labels][32, 32]
    array([4, 0], dtype=int16)
    """
    changes = _checks.integer("changes", changes, 0, 2**31)
    pyramids = [pyramid.build(_floats(frame, channels), levels, filter=filter) for frame in frames]
    if not pyramids:
        raise ValueError("frames is empty; expected the images that build_model takes")
    solution, work = None, 0.0
    for level in reversed(range(levels)):
        model = build_model(*(images[level] for images in pyramids))
        start = init if solution is None else _handed_down(solution.labels, model)
        solution = minimize(model, method=ICM(changes=changes >> 2 * level), init=start)
        work += len(solution.history) / 4**level
    assert solution is not None
    return replace(solution, equivalent_sweeps=work)


def _floats(frame: ArrayLike, channels: _images.Channels) -> Array:
    """Bytes would be rounded on each level, and alpha blurred."""
    image = _images.check("frames", frame, "mask", None, channels)
    colours = _images.masked_as_nan(_checks.native(image.colours, (np.float32,)), image.mask)
    return colours[..., 0] if np.ndim(frame) == 2 else colours


def _handed_down(labels: Array, model: Model) -> Array:
    labels = np.maximum(labels, 0)
    if model.vectors is not None:
        vectors = model.vectors.astype(np.int64)
        used, places = np.unique(labels, return_inverse=True)
        nearest = np.array([np.abs(vectors - 2 * vectors[label]).sum(axis=1).argmin() for label in used])
        labels = nearest[places].reshape(labels.shape)
    return pyramid.expand(labels, model.shape)
