"""The jobs on Dask arrays, in overlapping chunks, for images that do not fit in memory."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("labelfield.dask needs Dask: pip install 'labelfield[dask]'") from error

from ._flow import optical_flow
from ._refine import refine
from ._result import LazyResult
from ._stereo import match_stereo

__all__ = ["LazyResult", "match_stereo", "optical_flow", "refine"]
