"""Video, through PyAV."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from imageio.config import video_extensions

from .._input import _checks
from .._input._checks import Array
from . import _values

SUFFIXES = frozenset(each.extension.lower() for each in video_extensions)
CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".avi": "avi", ".mkv": "matroska"}
LOSSY = (".mp4", ".mov")
RATE = 25
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
# By bytes a value and axes: the array's pixel format, and the one that FFV1 stores.
_LAYOUTS = {
    (1, 2): ("gray", "gray"),
    (2, 2): ("gray16le", "gray16le"),
    (1, 3): ("rgb24", "bgr0"),
    (2, 3): ("rgb48le", "gbrp16le"),
}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    _checks.installed("av", "video")
    import av

    if not path.stat().st_size:
        raise ValueError("it is empty")
    # Before 19, a title that is not UTF-8 would be an error.
    options: Any = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    with path.open("rb") as file, av.open(file, "r", **options) as container:
        yield container


def frames(path: Path) -> Iterator[Array]:
    with _opened(path) as container:
        if not container.streams.video:
            raise ValueError("it has no video")
        if "matroska" in container.format.name and _matroska_length(path) > path.stat().st_size:
            raise ValueError("it is cut short")
        for packet in container.demux(container.streams.video[0]):
            if packet.is_corrupt:
                raise ValueError("it is damaged or cut short")
            yield from map(_as_shown, packet.decode())


def _matroska_length(path: Path) -> int:
    """The bytes that the file declares, or 0 if it was streamed. FFmpeg just ends where it is cut."""
    with path.open("rb") as file:
        head = file.read(256)
    if (start := head.find(_MATROSKA_SEGMENT) + 4) < 4:
        return 0
    # The leading zeros of an EBML number say how many bytes it has.
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[start : start + width]) & unknown
    return 0 if length == unknown else start + width + length


def rate_of(path: Path) -> float:
    """A video's mean frames a second, if it says so, or else the usual."""
    with _opened(path) as container:
        return float(next((stream.average_rate for stream in container.streams.video), None) or RATE)


def times_of(path: Path) -> list[float]:
    """The seconds from a video's first frame to each one that has a time. It decodes nothing."""
    with _opened(path) as container:
        packets = container.demux(container.streams.video[0])
        times = sorted(packet.pts * packet.time_base for packet in packets if packet.pts is not None)
    return [float(time - times[0]) for time in times]


def _as_shown(frame: Any) -> Array:
    size = 2 if frame.format.components[0].bits > 8 else 1
    layout, _ = _LAYOUTS[size, 2 if frame.format.name.startswith("gray") else 3]
    pixels = frame.to_ndarray(format=layout)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # It takes the stored (x, y) to (a x + c y, b x + d y), which can mirror as well as turn.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        pixels, down, across = (pixels.swapaxes(0, 1), b, c) if abs(b) > abs(a) else (pixels, d, a)
        pixels = pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return np.ascontiguousarray(pixels)


def write(file: BinaryIO, frames: Iterator[Array], suffix: str, rate: float) -> None:
    _checks.installed("av", "video")
    import av

    is_lossy = suffix in LOSSY
    first = _values.whole(next(frames), (np.uint8,) if is_lossy else (np.uint8, np.uint16))
    if first.shape[2:] not in ((), (3,)):
        raise ValueError(f"video cannot hold {first.shape[2]} channels: write a .tif")
    layout, stored = _LAYOUTS[first.itemsize, first.ndim]
    height, width = first.shape[:2]
    if is_lossy:
        # Every player takes 4:2:0, but it needs even sides.
        stored = "yuv444p" if height % 2 or width % 2 else "yuv420p"
    codec, options = ("h264", {"crf": "18"}) if is_lossy else ("ffv1", {})
    container = av.open(file, "w", format=CONTAINERS[suffix])
    try:
        stream: Any = container.add_stream(
            codec, Fraction(rate).limit_denominator(1001), options, width=width, height=height, pix_fmt=stored
        )
        for frame in itertools.chain([first], frames):
            pixels = np.ascontiguousarray(_values.whole(frame, (first.dtype.type,)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format=layout)))
        container.mux(stream.encode())
    except BaseException:
        # Closing would fail too, and hide the cause.
        with suppress(Exception):
            container.close()
        raise
    container.close()
