"""Pictures of results.

The ``*_colours`` functions give an RGB uint8 image, pixel for pixel. The others draw on matplotlib axes, `ax`
or new ones, and return them. All but `flow_colours`, `mask_colours` and `segment_colours` need the ``plot``
extra.
"""

from ._axes import confidence, disparity, energy, flow, mask, result, segments, stages
from ._colours import disparity_colours, flow_colours, mask_colours, segment_colours

__all__ = [
    "confidence",
    "disparity",
    "disparity_colours",
    "energy",
    "flow",
    "flow_colours",
    "mask",
    "mask_colours",
    "result",
    "segment_colours",
    "segments",
    "stages",
]
