"""PGM, PPM and PFM."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import netpbmfile
import numpy as np

from .._input._checks import Array
from . import _values

_CHANNELS: dict[str, list[tuple[int, ...]]] = {".pgm": [()], ".ppm": [(3,)], ".pfm": [(), (3,)]}
SUFFIXES = tuple(_CHANNELS)


def pages(path: Path) -> Iterator[Array]:
    with netpbmfile.NetpbmFile(path) as file:
        is_float = file.dtype.kind == "f"
        if is_float:
            # netpbmfile takes data that start with a newline's byte for part of the header.
            start = path.stat().st_size - 4 * file.height * file.width * file.depth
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
