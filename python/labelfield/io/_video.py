"""Video, through PyAV."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._input import _checks
from .._input._checks import Array
from . import _values

SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".avi": "avi", ".mkv": "matroska"}
LOSSY = (".mp4", ".mov")
RATE = 25
# By bytes a value and axes: the array's pixel format, and the one that FFV1 stores.
_LAYOUTS = {
    (1, 2): ("gray", "gray"),
    (2, 2): ("gray16le", "gray16le"),
    (1, 3): ("rgb24", "bgr0"),
    (2, 3): ("rgb48le", "gbrp16le"),
}


def frames(path: Path) -> Iterator[Array]:
    _checks.installed("av", "video")
    import av

    if not path.stat().st_size:
        raise ValueError("it is empty")
    with path.open("rb") as file, av.open(file, "r", metadata_errors="replace") as container:
        if not container.streams.video:
            raise ValueError("it has no video")
        stream, end = container.streams.video[0], 0.0
        for packet in container.demux():
            if packet.is_corrupt:
                raise ValueError("it is damaged or cut short")
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                yield from map(_as_shown, packet.decode())
        # Matroska just ends where it is cut.
        if "matroska" in container.format.name and end + 0.5 < (container.duration or 0) / av.time_base:
            raise ValueError("it is cut short")


def rate_of(path: Path) -> float:
    """The mean frames a second, if it is a video that says so, or else the usual."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return RATE
    _checks.installed("av", "video")
    import av

    with path.open("rb") as file, av.open(file, "r", metadata_errors="replace") as container:
        return float(next((stream.average_rate for stream in container.streams.video), None) or RATE)


def _as_shown(frame: Any) -> Array:
    size = 2 if frame.format.components[0].bits > 8 else 1
    layout, _ = _LAYOUTS[size, 2 if frame.format.name.startswith("gray") else 3]
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format=layout), round(frame.rotation / 90)))


def write(file: BinaryIO, frames: Iterator[Array], suffix: str, rate: float) -> None:
    _checks.installed("av", "video")
    import av

    is_lossy = suffix in LOSSY
    first = _values.whole(next(frames), (np.uint8,) if is_lossy else (np.uint8, np.uint16))
    if first.shape[2:] not in ((), (3,)):
        raise ValueError(f"video cannot hold {first.shape[2]} channels: write a .tif")
    layout, stored = _LAYOUTS[first.itemsize, first.ndim]
    with av.open(file, "w", format=CONTAINERS[suffix]) as container:
        codec, options = ("h264", {"crf": "18"}) if is_lossy else ("ffv1", {})
        stream: Any = container.add_stream(codec, Fraction(rate).limit_denominator(1001), options)
        stream.height, stream.width = first.shape[:2]
        # Every player takes 4:2:0, but it needs even sides.
        subsampled = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
        stream.pix_fmt = subsampled if is_lossy else stored
        for frame in itertools.chain([first], frames):
            pixels = np.ascontiguousarray(_values.whole(frame, (first.dtype.type,)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format=layout)))
        container.mux(stream.encode())
