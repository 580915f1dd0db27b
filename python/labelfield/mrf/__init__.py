"""Markov random fields that the user defines. `labelfield` has each of these names too."""

from ._contrast import contrast_weights
from ._graph import GraphModel, region_graph
from ._minimize import Solution, Step, minimize
from ._model import Model
from ._multiresolution import multiresolution
from ._pairwise import Binary, Linear, Potts, Quadratic
from ._sampling import Marginals, Sample, marginals, sample
from ._unary import OnDemand

__all__ = [
    "Binary",
    "GraphModel",
    "Linear",
    "Marginals",
    "Model",
    "OnDemand",
    "Potts",
    "Quadratic",
    "Sample",
    "Solution",
    "Step",
    "contrast_weights",
    "marginals",
    "minimize",
    "multiresolution",
    "region_graph",
    "sample",
]
