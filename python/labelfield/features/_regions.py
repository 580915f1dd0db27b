"""Describing regions by their features, and the distances to those descriptions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _core
from .._input import _checks
from .._input._checks import Array, Floats, Labels
from .._results import Stored
from ._extract import Features

# Added to every variance, so that flat regions are at a finite distance.
LEAST_VARIANCE = 0.01
_LEAST_SPREAD = 2e-4
# A bin that a region lacks counts as having this share of an even spread.
_UNSEEN = 0.01
_SAMPLES = 1500

# The bins of each histogram, and the numbers of variances and of means.
Columns = tuple[list[int], int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Descriptions(Stored, module="labelfield.features"):
    """The models of some regions or classes, one a row, for each kind of `Features`.

    Attributes
    ----------
    sizes : ndarray of float32
        Each region's area, in pixels.
    histograms : tuple of ndarray of float32
        For each quantised feature, the share of each centre.
    variances : ndarray of float32 or None
        Of each band of the details.
    means : ndarray of float32 or None
        Of the vectors.
    covariance : ndarray or None
        Of the vectors about their means, which all the regions share.
    """

    sizes: Floats
    histograms: tuple[Floats, ...] = ()
    variances: Floats | None = None
    means: Floats | None = None
    covariance: Array | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def pooled(self, groups: ArrayLike) -> "Descriptions":
        """Describe groups of these regions.

        Parameters
        ----------
        groups : array_like
            Each region's group: from 1, or 0 to leave it out.

        Returns
        -------
        Descriptions
            Group k is in row k - 1.
        """
        numbers = _checks.label_map("groups", np.asarray(groups)[None], (1, len(self)))[0]
        count = int(numbers.max())
        sizes = np.bincount(numbers, self.sizes, count + 1)[1:]

        def pool(values: Floats) -> Floats:
            members, means = _core.means(values * self.sizes[:, None], numbers, count)
            return np.asarray(means * (members / np.maximum(sizes, 1e-9))[:, None], np.float32)

        variances = None if self.variances is None else np.maximum(pool(self.variances), LEAST_VARIANCE)
        means = None if self.means is None else pool(self.means)
        return Descriptions(
            sizes.astype(np.float32), tuple(map(pool, self.histograms)), variances, means, self.covariance
        )

    def __repr__(self) -> str:
        return f"Descriptions(count={len(self)})"


def describe(features: Features, labels: ArrayLike, *, covariance: ArrayLike | None = None) -> Descriptions:
    """Model the regions 1 to ``labels.max()``.

    Parameters
    ----------
    features : Features
        Those of the image.
    labels : array_like
        Each pixel's region. Pixels that are 0 or masked are left out.
    covariance : array_like, optional
        (V, V), of the features' `vectors`. By default the one that they have within the regions.

    Returns
    -------
    Descriptions
        Region k is in row k - 1.

    Examples
    --------
    >>> from labelfield.features import quantise
    >>> describe(Features((quantise([[5, 5, 9, 5]], 2),)), [[1, 1, 2, 2]]).histograms[0]
    array([[1. , 0. ],
           [0.5, 0.5]], dtype=float32)
    """
    check_features(features)
    regions = _checks.label_map("labels", labels, features.shape)
    if not (count := int(regions.max())):
        raise ValueError("labels is 0 everywhere; expected regions that count from 1")
    regions = (regions if features.mask is None else regions * features.mask).ravel()
    histograms = tuple(
        each.smoothed(_core.histograms(each.codes.ravel(), len(each.centres), regions, count))
        for each in features.quantised
    )
    sizes = variances = means = spread = None
    if features.details is not None:
        sizes, squares = _core.means(
            _arrays.by_strips(np.square, _arrays.rows(features.details)), regions, count
        )
        variances = (squares + LEAST_VARIANCE).astype(np.float32)
    if features.vectors is not None:
        sizes, centres = _core.means(_arrays.rows(features.vectors), regions, count)
        means = centres.astype(np.float32)
        spread = (
            covariance_within(features.vectors, regions, means)
            if covariance is None
            else _check_covariance(covariance, means.shape[1])
        )
    counts = np.bincount(regions, minlength=count + 1)[1:] if sizes is None else sizes
    return Descriptions(counts.astype(np.float32), histograms, variances, means, spread)


def _check_covariance(covariance: ArrayLike, count: int) -> Array:
    matrix = _checks.native(_checks.real_array("covariance", covariance), (np.float64,))
    if matrix.shape != (count, count):
        raise ValueError(f"covariance has shape {matrix.shape}; expected {(count, count)}")
    if not (np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 1e-15 * np.abs(matrix).max()):
        raise ValueError("covariance has no inverse; expected a positive definite matrix")
    return matrix


def covariance_within(vectors: Floats, regions: Labels, means: Floats) -> Array:
    """That of a sample of the vectors about the means of their flat `regions`."""
    places = _arrays.sample_indices(vectors.shape[:-1], regions > 0, _SAMPLES)
    deviations = np.take(_arrays.rows(vectors), places, axis=0) - np.take(means, regions[places] - 1, axis=0)
    return _arrays.covariance(deviations, _LEAST_SPREAD)


def stack(descriptions: Sequence[Descriptions]) -> Descriptions:
    """All their rows of histograms and variances."""
    variances = [each.variances for each in descriptions if each.variances is not None]
    return Descriptions(
        np.concatenate([each.sizes for each in descriptions]),
        tuple(map(np.concatenate, zip(*(each.histograms for each in descriptions), strict=True))),
        np.concatenate(variances) if variances else None,
    )


def as_table(descriptions: Descriptions, covariance: Array | None) -> tuple[Floats, Columns]:
    """As the core compares them."""
    if not isinstance(descriptions, Descriptions):
        raise TypeError(f"got a {type(descriptions).__name__}; expected what lf.features.describe returns")
    empty = np.empty((len(descriptions), 0), np.float32)
    variances, means = empty if descriptions.variances is None else descriptions.variances, empty
    if descriptions.means is not None and covariance is not None:
        means = _arrays.project(descriptions.means, _arrays.whitening(covariance), np.zeros(len(covariance)))
    bins = [shares.shape[1] for shares in descriptions.histograms]
    table = np.concatenate([*descriptions.histograms, variances, means], axis=1, dtype=np.float32)
    return table, (bins, variances.shape[1], means.shape[1])


def bhattacharyya(first: Descriptions, second: Descriptions) -> Floats:
    """The distance from each of the `first` to each of the `second`, summed over the features.

    It is ``-ln Σ √(p q)`` for a histogram, where an overlap of 0 counts as 0.01; for a band with deviations a
    and b, ``½ ln((a² + b²) / (2 a b))``; and for vectors, an eighth of the squared Mahalanobis distance, by
    the covariance of the `second`.

    Parameters
    ----------
    first, second : Descriptions
        Regions or classes, described by the same kinds of features.

    Returns
    -------
    ndarray of float32
        Distances, with a row for each of the `first`.

    Examples
    --------
    >>> regions = describe(Features(details=[[[1], [-1], [3], [-3]]]), [[1, 1, 2, 2]])
    >>> bhattacharyya(regions, regions).round(2)
    array([[0.  , 0.25],
           [0.25, 0.  ]], dtype=float32)
    """
    (these, columns), (those, others) = (
        as_table(each, getattr(second, "covariance", None)) for each in (first, second)
    )
    if columns != others:
        raise ValueError("first and second describe different features; expected the same")
    return _core.bhattacharyya(these, those, columns)


def likelihood_distance(features: Features, classes: Descriptions) -> Floats:
    """The negative log-likelihood of each pixel's features in each class.

    For vectors it leaves out a term that is the same for all classes.

    Parameters
    ----------
    features : Features
        Those of the image.
    classes : Descriptions
        Described by the same kinds of features.

    Returns
    -------
    ndarray of float32
        (H, W, classes) distances.

    References
    ----------
    .. [1] E. D. Sifakis (2000). Image segmentation by color and texture features using statistical models and
       PDE methods. Technical Report CSD-TR-2000-01.

    Examples
    --------
    >>> features = Features(details=[[[1], [-1], [3], [-3]]])
    >>> likelihood_distance(features, describe(features, [[1, 1, 2, 2]])).argmin(axis=2)
    array([[0, 0, 1, 1]])
    """
    check_alike(features, classes)
    _core.require_memory(8 * math.prod(features.shape) * len(classes))
    tables = [
        -np.log((1 - _UNSEEN) * shares.T + _UNSEEN / shares.shape[1], dtype=np.float32)
        for shares in classes.histograms
    ]
    linear: list[tuple[Floats, int, Array, Array]] = []
    if features.details is not None and classes.variances is not None:
        offsets = 0.5 * np.log(2 * np.pi * classes.variances).sum(axis=1)
        linear.append((features.details, 2, 0.5 / classes.variances, offsets))
    if features.vectors is not None and classes.means is not None and classes.covariance is not None:
        weights = np.linalg.solve(classes.covariance, classes.means.T).T
        linear.append((features.vectors, 1, -weights, 0.5 * (weights * classes.means).sum(axis=1)))

    def terms(rows: slice) -> Iterator[Floats]:
        for each, costs in zip(features.quantised, tables, strict=True):
            yield np.take(costs, each.codes[rows] - 1, axis=0)
        for values, power, weights, offsets in linear:
            yield _arrays.project(values[rows] if power == 1 else values[rows] ** power, weights, offsets)

    return _arrays.from_strips(lambda rows: reduce(iadd, terms(rows)), (*features.shape, len(classes)))


def check_alike(features: Features, classes: Descriptions) -> None:
    check_features(features)
    check_descriptions("classes", classes)
    ours = (
        [len(each.centres) for each in features.quantised],
        *map(_width, (features.details, features.vectors)),
    )
    theirs = [*map(_width, classes.histograms)], *map(_width, (classes.variances, classes.means))
    if ours != theirs:
        raise ValueError(
            f"the features have (bins, bands, vectors) {ours}, and the classes {theirs}; expected the same"
        )


def _width(values: Floats | None) -> int:
    return 0 if values is None else int(values.shape[-1])


def check_descriptions(name: str, value: object) -> None:
    if not isinstance(value, Descriptions):
        raise TypeError(f"{name} is a {type(value).__name__}; expected what lf.features.describe returns")


def check_features(features: object) -> None:
    if not isinstance(features, Features):
        raise TypeError(f"features is a {type(features).__name__}; expected what lf.features.extract returns")
