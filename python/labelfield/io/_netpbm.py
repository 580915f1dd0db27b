"""PGM, PPM and PFM."""

import os
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import netpbmfile
import numpy as np

from .._input._checks import Array
from . import _values

_CHANNELS: dict[str, list[tuple[int, ...]]] = {".pgm": [()], ".ppm": [(3,)], ".pfm": [(), (3,)]}
WRITABLE = tuple(_CHANNELS)
SUFFIXES = (*WRITABLE, ".pnm", ".pam")
_LONGEST_HEADER = 4096


def pages(path: Path) -> Iterator[Array]:
    """Each image has a header of its own, and netpbmfile reads only the first."""
    with path.open("rb") as source:
        while True:
            start, head = source.tell(), netpbmfile.NetpbmFile(BytesIO(source.read(_LONGEST_HEADER)))
            source.seek(start)
            if head.magicnumber not in ("P5", "P6", "P7"):
                yield from _frames(source.read())
                return
            yield from _frames(
                source.read(head.dataoffset + head.height * head.width * head.depth * head.dtype.itemsize)
            )
            rest = source.read(_LONGEST_HEADER)
            if not rest.strip():
                return
            source.seek(-len(rest.lstrip()), os.SEEK_CUR)


def _frames(data: bytes) -> Iterator[Array]:
    file = netpbmfile.NetpbmFile(BytesIO(data))
    is_float = file.dtype.kind == "f"
    if is_float:
        # netpbmfile takes data that start with a newline's byte for part of the header.
        start = len(data) - 4 * file.height * file.width * file.depth
        file.dataoffset = max(len(file.header.rstrip()) + 1, min(start, file.dataoffset))
    pixels = file.asarray().astype(file.dtype.newbyteorder("="))
    for page in pixels if file.frames > 1 else [pixels]:
        yield page[::-1].copy() if is_float else page


def write(file: BinaryIO, pixels: Array, suffix: str) -> None:
    if pixels.shape[2:] not in _CHANNELS[suffix]:
        raise ValueError(f"the format cannot hold an image of shape {pixels.shape}: write a .tif")
    is_grey = pixels.ndim == 2
    if suffix == ".pfm":
        file.write(f"{'Pf' if is_grey else 'PF'}\n{pixels.shape[1]} {pixels.shape[0]}\n-1.0\n".encode())
        file.write(_values.floats(pixels)[::-1].astype("<f4").tobytes())
    else:
        pixels = _values.whole(pixels, (np.uint8, np.uint16))
        most = np.iinfo(pixels.dtype).max
        netpbmfile.imwrite(file, pixels, magicnumber="P5" if is_grey else "P6", maxval=most)
