"""Optical flow: with flow (u, v), ``first[y, x]`` matches ``second[y + v, x + u]``."""

from ._optical_flow import FlowResult, optical_flow
from ._paper import Displacements, model
from ._warp import warp

__all__ = ["Displacements", "FlowResult", "model", "optical_flow", "warp"]
