"""Turning stored pixels the way that they are displayed."""

from typing import Any


def upright(pixels: Any, orientation: int) -> Any:
    """`orientation` is that of TIFF and EXIF, from 1 to 8."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
