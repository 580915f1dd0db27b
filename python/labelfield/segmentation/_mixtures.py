"""The class model of `segment`: a mixture of Gaussians for each class, as in GrabCut (Rother et al. 2004)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _arrays, _core
from .._input._checks import Array, Floats, Labels

# Of each class, to fit to.
_SAMPLES = 1000


class Mixtures(NamedTuple):
    """Gaussians, each of one class."""

    whitening: tuple[Floats, Floats]
    gaussians: list[tuple[int, float]]
    """Each one's class, and its cost at its mean."""
    classes: int

    @classmethod
    def fit(cls, samples: Sequence[Floats], parts: int, floor: Array) -> "Mixtures":
        """Up to `parts` Gaussians for each class's (N, C) samples, by k-means.

        `floor` is added to each feature's variance, and is also its unit.
        """
        owners: list[int] = []
        members = []
        for label, points in enumerate(samples, 1):
            if len(points):
                even = points * (floor**-0.5).astype(np.float32)
                centres = _core.kmeans(even, parts, start="spread", iterations=4)
                members.append(_core.nearest(even, centres) + len(owners))
                owners += [label] * len(centres)
        points, codes = np.concatenate(samples), np.concatenate(members)
        sizes, means = _core.means(points, codes, len(owners))
        deviations = points - np.take(means.astype(np.float32), codes - 1, axis=0)
        covariances = [
            _arrays.covariance(deviations[codes == code], floor) for code in range(1, len(owners) + 1)
        ]
        whitening = _arrays.whitening(np.array(covariances))
        shares = np.maximum(sizes, 1e-3) / np.bincount(owners, sizes)[owners]
        offsets = -np.log(shares) - np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1)
        shifts = -np.einsum("gij,gj->gi", whitening, means)
        terms = _arrays.rows(whitening).astype(np.float32), shifts.ravel().astype(np.float32)
        return cls(terms, list(zip(owners, offsets.tolist(), strict=True)), len(samples))

    def costs(self, vectors: Floats) -> Floats:
        """Each class's negative log-likelihood, on the last axis.

        That of a class with no samples is infinite.
        """
        return _core.mixture_costs(_arrays.rows(vectors), *self).reshape(*vectors.shape[:-1], -1)


def samples_of(vectors: Floats, labels: Labels, classes: int) -> list[Floats]:
    return [_arrays.sample(vectors, labels == label, _SAMPLES) for label in range(1, classes + 1)]
