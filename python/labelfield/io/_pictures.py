"""Ordinary pictures, and any other format that imageio reads."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import imageio.v3 as iio
import numpy as np
from imageio.config import known_extensions
from PIL import Image

from .._input._checks import Array
from . import _values
from ._orientation import upright

JPEG = (".jpg", ".jpeg", ".jpe", ".jfif")
# The channel counts that each format holds, and how to save it with the least loss.
_WRITERS: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    ".png": ((1, 2, 3, 4), {}),
    **dict.fromkeys(JPEG, ((1, 3), {"quality": 95, "subsampling": 0})),
    ".bmp": ((1, 3), {}),
    ".webp": ((1, 3, 4), {"lossless": True, "exact": True}),
    ".gif": ((1, 3), {"optimize": False}),
}
WRITABLE = tuple(_WRITERS)
_PNG_DEPTH = 24
# imageio would cut these to 8 bits.
_DEEP: dict[str, Any] = {
    ".hdr": imagecodecs.rgbe_decode,
    **dict.fromkeys((".jp2", ".j2k"), imagecodecs.jpeg2k_decode),
}


def is_picture(suffix: str) -> bool:
    """Whether Pillow reads it for us. A TIFF has its own reader, and may hold bands."""
    # Asking Pillow loads all of its formats, which takes longer than most jobs.
    return suffix in _WRITERS or suffix in _pillows_suffixes()


@functools.cache
def _pillows_suffixes() -> frozenset[str]:
    formats = [(suffix, name) for suffix, name in Image.registered_extensions().items() if name != "TIFF"]
    return frozenset(suffix for suffix, name in formats if Image.MIME.get(name, "").startswith("image/"))


def pages(path: Path, indices: bool) -> Iterator[Array]:
    """With `indices`, a palette or a transparent value is not applied."""
    if (suffix := path.suffix.lower()) in _DEEP:
        yield _DEEP[suffix](path.read_bytes())
        return
    # An open file, since imageio takes some names for addresses.
    with path.open("rb") as file:
        if suffix in known_extensions and not is_picture(suffix):
            yield from iio.imiter(file, extension=suffix)
            return
        header = file.read(_PNG_DEPTH + 1)
        file.seek(0)
        try:
            opened: Any = iio.imopen(file, "r", plugin="pillow")
        except OSError as error:
            raise ValueError(
                str(error.__cause__).replace(repr(file), "it") if error.__cause__ else error
            ) from error
        with opened as picture:
            is_png, facts = header.startswith(b"\x89PNG"), picture.metadata(index=0)
            # That omits the orientation. Asking for everything fails on a BMP's palette, and BMP has none.
            if is_png or facts["mode"] != "P":
                facts = picture.metadata(index=0, exclude_applied=False)
            found: Iterator[Array]
            if is_png and header[_PNG_DEPTH:] == b"\x10":
                # Pillow reads 16-bit colour as 8 bits.
                found = iter([_deep_png(path, indices and "transparency" in facts)])
            elif "mp" in facts:
                # A camera's JPEG may hide a thumbnail or a gain map as a second frame.
                found = iter([picture.read(index=0, mode=_mode(facts, indices))])
            else:
                found = picture.iter(mode=_mode(facts, indices))
            for pixels in found:
                # An animated WebP declares alpha just to patch one frame onto the last.
                is_opaque = suffix == ".webp" and pixels.shape[2:] == (4,) and pixels[..., 3].min() == 255
                yield np.ascontiguousarray(
                    upright(pixels[..., :3] if is_opaque else pixels, facts.get("Orientation", 1))
                )


def _deep_png(path: Path, drops_alpha: bool) -> Array:
    pixels: Array = imagecodecs.png_decode(path.read_bytes())
    return pixels if not drops_alpha else pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]


def _mode(facts: dict[str, Any], indices: bool) -> str:
    """Pillow's name for how the picture is displayed."""
    mode: str = facts["mode"]
    if mode[0] in "IF" or (indices and mode in ("P", "L")):
        return mode
    has_alpha = "transparency" in facts or mode in ("LA", "PA", "RGBA")
    return ("L" if mode in ("1", "L", "LA") else "RGB") + "A" * has_alpha


def write(file: BinaryIO, pixels: Array, suffix: str) -> None:
    channels, options = _WRITERS[suffix]
    if (1 if pixels.ndim == 2 else pixels.shape[2]) not in channels:
        raise ValueError(f"the format cannot hold {pixels.shape[2]} channels: write a .tif")
    if suffix == ".png":
        pixels = np.ascontiguousarray(_values.whole(pixels, (np.uint8, np.uint16)))
        file.write(imagecodecs.png_encode(pixels))
        return
    pixels = _values.whole(pixels, (np.uint8,))
    if suffix == ".gif" and Image.fromarray(pixels).getcolors(256) is None:
        raise ValueError("the format cannot hold more than 256 colours: write a .png")
    file.write(iio.imwrite("<bytes>", pixels, plugin="pillow", extension=suffix, is_batch=False, **options))
