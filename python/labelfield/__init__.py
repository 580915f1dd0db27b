"""A label for every pixel: disparity, flow, motion masks, segments, and any Markov random field."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import features, flow, motion, pyramid, segmentation, solvers, stereo
from ._core import VERSION as __version__
from ._refine import RefineResult, refine, refine_labels
from ._results import Drawable as _Drawable
from ._results import _pickling
from ._runtime import get_num_threads, release_memory, set_num_threads, simd_level
from .classification import ClassifyResult, PixelClassifier
from .flow import FlowResult, optical_flow, warp
from .marching import MarchingResult, fast_marching, signed_distance
from .motion import ForegroundDetector, MotionResult, detect_motion
from .mrf import (
    Binary,
    GraphModel,
    Linear,
    Marginals,
    Model,
    OnDemand,
    Potts,
    Quadratic,
    Sample,
    Solution,
    Step,
    contrast_weights,
    marginals,
    minimize,
    multiresolution,
    region_graph,
    sample,
)
from .segmentation import SegmentResult, segment, superpixels
from .stereo import StereoResult, StereoWarning, match_stereo

__all__ = [
    "Binary",
    "ClassifyResult",
    "FlowResult",
    "ForegroundDetector",
    "GraphModel",
    "Linear",
    "MarchingResult",
    "Marginals",
    "Model",
    "MotionResult",
    "OnDemand",
    "PixelClassifier",
    "Potts",
    "Quadratic",
    "RefineResult",
    "Sample",
    "SegmentResult",
    "Solution",
    "Step",
    "StereoResult",
    "StereoWarning",
    "__version__",
    "contrast_weights",
    "detect_motion",
    "fast_marching",
    "features",
    "flow",
    "get_num_threads",
    "marginals",
    "match_stereo",
    "minimize",
    "motion",
    "multiresolution",
    "optical_flow",
    "pyramid",
    "refine",
    "refine_labels",
    "region_graph",
    "release_memory",
    "sample",
    "segment",
    "segmentation",
    "set_num_threads",
    "signed_distance",
    "simd_level",
    "solvers",
    "stereo",
    "superpixels",
    "warp",
]

_pickling.alias_version_1_modules()
_Drawable._to_png = lambda result: _import_module(".plot._axes", __name__).png(result)

# Imported on first use, since their libraries are slow to load. A star import leaves them out.
_LAZY = ("dask", "io", "metrics", "plot")

if TYPE_CHECKING:
    from . import dask as dask
    from . import io as io
    from . import metrics as metrics
    from . import plot as plot
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY:
            return _import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
