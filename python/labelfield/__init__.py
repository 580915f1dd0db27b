"""A label for every pixel: stereo disparity, and any Markov random field on an image."""

from . import features, pyramid, stereo
from ._core import VERSION as __version__
from ._minimize import Solution, Step, minimize
from ._model import Model
from ._pairwise import Binary, Linear, Potts, Quadratic
from ._runtime import get_num_threads, release_memory, set_num_threads, simd_level
from .stereo import StereoResult, StereoWarning, match_stereo

__all__ = [
    "Binary",
    "Linear",
    "Model",
    "Potts",
    "Quadratic",
    "Solution",
    "Step",
    "StereoResult",
    "StereoWarning",
    "__version__",
    "features",
    "get_num_threads",
    "match_stereo",
    "minimize",
    "pyramid",
    "release_memory",
    "set_num_threads",
    "simd_level",
    "stereo",
]
