"""PNG, JPEG, BMP, WebP and GIF."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, ImageOps, ImageSequence

from .._input._checks import Array
from . import _values

# Pillow's name for each suffix, the channel counts that the format holds, and how to save it.
_FORMATS: dict[str, tuple[str, tuple[int, ...], dict[str, int]]] = {
    ".png": ("PNG", (1, 2, 3, 4), {}),
    ".jpg": ("JPEG", (1, 3), {"quality": 95, "subsampling": 0}),
    ".jpeg": ("JPEG", (1, 3), {"quality": 95, "subsampling": 0}),
    ".bmp": ("BMP", (1, 3), {}),
    ".webp": ("WEBP", (1, 3, 4), {"lossless": True, "exact": True}),
    ".gif": ("GIF", (1, 3), {"optimize": False}),
}
SUFFIXES = tuple(_FORMATS)
_PNG_DEPTH = 24


def pages(path: Path, indices: bool) -> Iterator[Array]:
    with path.open("rb") as file:
        header = file.read(_PNG_DEPTH + 1)
    # Pillow reads 16-bit colour as 8 bits.
    if header.startswith(b"\x89PNG") and header[_PNG_DEPTH:] == b"\x10":
        yield imagecodecs.png_decode(path.read_bytes())
        return
    with Image.open(path, formats=[name for name, _, _ in _FORMATS.values()]) as image:
        mode = _mode(image, indices)
        # A camera's JPEG may hide a thumbnail or a gain map as a second frame.
        for page in [image] if image.format == "MPO" else ImageSequence.Iterator(image):
            pixels = np.array(ImageOps.exif_transpose(page).convert(mode))
            # An animated WebP declares alpha just to patch one frame onto the last.
            is_opaque = image.format == "WEBP" and mode == "RGBA" and pixels[..., 3].min() == 255
            yield pixels[..., :3].copy() if is_opaque else pixels


def _mode(image: Image.Image, indices: bool) -> str:
    # Any transparency but that of entry 0 comes from an editor, whose palette is in no order.
    if indices and image.mode in ("P", "L") and image.info.get("transparency", 0) == 0:
        return image.mode
    return ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data


def write(file: BinaryIO, pixels: Array, suffix: str) -> None:
    name, channels, options = _FORMATS[suffix]
    if (1 if pixels.ndim == 2 else pixels.shape[2]) not in channels:
        raise ValueError(f"the format cannot hold {pixels.shape[2]} channels: write a .tif")
    if name == "PNG":
        pixels = np.ascontiguousarray(_values.whole(pixels, (np.uint8, np.uint16)))
        file.write(imagecodecs.png_encode(pixels))
        return
    image = Image.fromarray(_values.whole(pixels, (np.uint8,)))
    if name == "GIF" and image.getcolors(256) is None:
        raise ValueError("the format cannot hold more than 256 colours: write a .png")
    image.save(file, name, **options)
