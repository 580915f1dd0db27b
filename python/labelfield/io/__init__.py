"""Reading and writing images, labels, frames, volumes, disparity, flow and point clouds.

A file's suffix picks its format. Unknown values come back as NaN, or masked in an array of whole numbers. A
write replaces the whole file or nothing, and values that the format cannot hold raise `ValueError`. Every
error names the file.
"""

from ._disparity import read_disparity, write_disparity
from ._flow import read_flow, write_flow
from ._frames import read_frames, write_frames
from ._image import read_image, write_image
from ._labels import read_labels, read_scribbles, write_labels
from ._points import write_points
from ._volume import Volume, read_volume, write_volume

__all__ = [
    "Volume",
    "read_disparity",
    "read_flow",
    "read_frames",
    "read_image",
    "read_labels",
    "read_scribbles",
    "read_volume",
    "write_disparity",
    "write_flow",
    "write_frames",
    "write_image",
    "write_labels",
    "write_points",
    "write_volume",
]
