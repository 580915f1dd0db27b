"""The displacement model of Pérez and Heitz, as written."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._input import _checks, _images, _intensity
from .._input._images import Channels
from .._results import Stored
from ..mrf._model import Model
from ..mrf._pairwise import Quadratic
from ..mrf._unary import Computed

# Its square of labels is just under their limit.
_FURTHEST = 90


@dataclass(frozen=True, eq=False, repr=False)
class Displacements(Computed, Stored, module="labelfield.flow"):
    """The `unary` of `model`: the squared differences of two images, which are computed on demand.

    Attributes
    ----------
    first, second : ndarray of float32
        The frames, in grey.
    reach : int
        The largest displacement along each axis.
    shape : tuple of int
        (H, W, L), that of the costs.
    """

    first: NDArray[np.float32]
    second: NDArray[np.float32]
    reach: int
    shape: tuple[int, ...]


def model(
    first: ArrayLike,
    second: ArrayLike,
    dmax: int = 4,
    *,
    alpha: float = 20,
    first_mask: ArrayLike | None = None,
    second_mask: ArrayLike | None = None,
    channels: Channels = None,
) -> Model:
    """The energy of Pérez and Heitz over whole displacements, for any solver.

    A pixel costs ``(first[y, x] - second[y + v, x + u])**2``, on intensities as given and computed on demand.
    Each of its 8 neighbours costs `alpha` times the squared difference of their vectors.

    Parameters
    ----------
    first, second : array_like
        Two frames of the same size.
    dmax : int, optional
        The largest displacement along each axis, up to 90. There are ``(2 * dmax + 1)**2`` labels.
    alpha : float, optional
        More smooths more. The default is for intensities from 0 to 255.
    first_mask, second_mask : array_like, optional
        True for the pixels to use. `second` repeats its nearest such pixel elsewhere, as beyond its border.
    channels : {"bands"}, optional
        ``"bands"`` for any number of bands, which are averaged.

    Returns
    -------
    Model
        A labelling's flow (u, v) is ``model.vectors[labels]``.

    References
    ----------
    .. [1] P. Pérez and F. Heitz (1992). Une approche multiéchelle à l'analyse d'images par champs markoviens.

    Examples
    --------
    >>> import labelfield as lf
    >>> scene = np.random.default_rng(0).integers(0, 256, (33, 34))
    >>> model = lf.flow.model(scene[1:, 2:], scene[:-1, :-2])
    >>> model.vectors[lf.minimize(model, method="multiscale").labels][16, 16]
    array([2, 1], dtype=int16)
    """
    reach = _checks.integer("dmax", dmax, 0, _FURTHEST)
    smoothness = Quadratic(_checks.number("alpha", alpha, 0))
    _checks.room("first", np.shape(first)[:2], 8)
    images = _images.check_pair(("first", "second"), (first, second), (first_mask, second_mask), channels)
    own, other = _intensity.greys_for_models(("first", "second"), images)
    vectors = _core.displacements(reach)
    costs = Displacements(own.pixels, other.pixels, reach, (*own.pixels.shape, len(vectors)))
    return Model(costs, smoothness, connectivity=2, mask=own.mask, vectors=vectors)
