"""Disparity from a rectified pair: ``left[y, x]`` matches ``right[y, x - d]``."""

from ._geometry import depth, points
from ._match import match_stereo
from ._paper import Paper, model
from ._result import StereoResult, StereoWarning

__all__ = ["Paper", "StereoResult", "StereoWarning", "depth", "match_stereo", "model", "points"]
