"""The jobs on Dask arrays, in overlapping chunks, for images that do not fit in memory."""

# ruff: noqa: E402
from .._input import _checks

_checks.installed("dask", "dask")

from ._classify import classify
from ._flow import optical_flow
from ._refine import refine
from ._result import LazyResult
from ._segment import segment
from ._stereo import match_stereo

__all__ = ["LazyResult", "classify", "match_stereo", "optical_flow", "refine", "segment"]
