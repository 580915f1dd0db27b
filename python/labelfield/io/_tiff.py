"""TIFF and GeoTIFF."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from .._input import _checks
from .._input._checks import Array
from ._files import PathLike, naming

SUFFIXES = (".tif", ".tiff")
# Pixel scale, tie points, transformation, the three tables of geo keys, and rational polynomials.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_NODATA_TAG = 42113
# tifffile saves an (H, W, bands) array as H pages of W rows. No real frames are this narrow.
_NARROW = 16
# Past this many bytes, a classic TIFF's offsets may overflow.
_CLASSIC_SIZE = 2**31


def pages(path: Path, indices: bool) -> Iterator[Array]:
    with tifffile.TiffFile(path) as tiff:
        if (found := frames(tiff)) is None:
            yield tiff.asarray()
        for page, mask in found or ():
            check_length(page)
            used = None if mask is None else mask.asarray()
            yield upright(pixels_of(page, page.asarray(), used, indices), page)


def header(path: Path) -> tuple[tuple[int, ...], int]:
    """The shape, with any pages first and any bands last, and the bytes of a value."""
    with tifffile.TiffFile(path) as tiff:
        if not (found := frames(tiff)):
            return tiff.series[0].shape, tiff.series[0].dtype.itemsize
        page = found[0][0]
        shape = (len(found), page.imagelength, page.imagewidth, page.samplesperpixel)
        return shape[len(found) == 1 :], np.dtype(page.dtype).itemsize


def frames(tiff: tifffile.TiffFile) -> list[tuple[tifffile.TiffPage, tifffile.TiffPage | None]] | None:
    """Each frame's page and that of its mask, or None if the pages are the rows of one image."""
    # Overviews and thumbnails are not frames.
    found = [page for page in (each.aspage() for each in tiff.pages) if not page.is_reduced]
    # tifffile only logs a chain of pages that breaks off.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError("it is cut short")
    if tiff.is_shaped and len(found) > found[0].imagewidth and found[0].imagewidth <= _NARROW:
        return None
    return [
        (page, following if following is not None and following.is_mask else None)
        for page, following in zip(found, [*found[1:], None], strict=True)
        if not page.is_mask
    ]


def check_length(page: tifffile.TiffPage) -> None:
    if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
        raise ValueError("it is cut short")


def pixels_of(page: tifffile.TiffPage, stored: Array, used: Array | None, indices: bool) -> Array:
    """What the values of a page, or of a part of it, stand for."""
    stored = np.moveaxis(stored, 0, -1) if page.axes == "SYX" else stored
    pixels = stored if indices and page.photometric != PHOTOMETRIC.SEPARATED else _as_shown(stored, page)
    # page.nodata is 0 for GDAL's usual float32 value.
    text = page.tags.valueof(_NODATA_TAG)
    if text is None and used is None:
        return pixels
    nodata = np.nan if text is None else float(text.replace(",", "."))
    with np.errstate(over="ignore"):
        hidden = np.atleast_3d(stored == nodata)
    if nodata in (0, 255):
        # In one band alone, these are ordinary values.
        hidden = np.atleast_3d(hidden.all(axis=2))
    if used is not None:
        hidden = hidden | np.atleast_3d(used == 0)
    hidden = np.broadcast_to(hidden, np.atleast_3d(pixels).shape).reshape(pixels.shape).copy()
    if pixels.dtype.kind == "f":
        return np.where(hidden, np.nan, pixels)
    return np.ma.masked_array(pixels, hidden, fill_value=nodata if np.any(stored == nodata) else None)


def _as_shown(stored: Array, page: tifffile.TiffPage) -> Array:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return np.take(colours.astype(np.uint8), stored, axis=0)
    if stored.dtype.kind not in "bu":
        return stored
    white = 2**page.bitspersample - 1
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return ~stored if stored.dtype == bool else white - stored
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return np.asarray(np.rint((white - stored[..., :3]) * (1 - stored[..., 3:4] / white)), stored.dtype)
    return stored


def upright(pixels: Any, page: tifffile.TiffPage) -> Any:
    orientation = page.tags.valueof("Orientation", 1)
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def is_georeferenced(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    with naming("read", path), tifffile.TiffFile(path) as tiff:
        return any(code in tiff.pages.first.tags for code in _GEO_TAGS)


def georeferencing(like: PathLike | None, shape: tuple[int, ...]) -> list[Any]:
    """The tags that place `like` on the map, if it has any, for an image of this shape."""
    if like is None or Path(like).suffix.lower() not in SUFFIXES:
        return []
    with naming("take georeferencing from", like) as path, tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        tags = [page.tags[code] for code in _GEO_TAGS if code in page.tags]
        if tags and (size := (page.imagelength, page.imagewidth)) != shape[:2]:
            raise ValueError(f"it has shape {size}; expected {shape[:2]}")
        # Numbers go as values, since the two files' byte orders may differ.
        return [
            tag.astuple() if isinstance(tag.value, str) else (tag.code, tag.dtype, tag.count, tag.value, True)
            for tag in tags
        ]


def write(file: BinaryIO, frames: Iterable[Array], like: PathLike | None, size: float) -> None:
    """The frames have one shape. `size` is their bytes, or infinity if that is not known."""
    tags = None
    with tifffile.TiffWriter(file, bigtiff=size > _CLASSIC_SIZE, byteorder="<") as tiff:
        for frame in frames:
            pixels, nodata = _filled(frame)
            if tags is None:
                tags = georeferencing(like, pixels.shape)
            _write_page(tiff, pixels, nodata, tags)


def write_tiled(file: BinaryIO, pixels: Array, nodata: float, tags: list[Any]) -> None:
    """Write an image without holding more than a few tiles of it."""
    with tifffile.TiffWriter(file, bigtiff=pixels.nbytes > _CLASSIC_SIZE, byteorder="<") as tiff:
        _write_page(tiff, pixels, nodata, tags, tile=(512, 512), buffersize=2**24)


def _write_page(
    tiff: tifffile.TiffWriter, pixels: Array, nodata: float | None, tags: list[Any], **layout: Any
) -> None:
    is_colour = pixels.shape[2:] in ((3,), (4,)) and pixels.dtype.kind == "u"
    tiff.write(
        pixels,
        photometric="rgb" if is_colour else "minisblack",
        planarconfig="contig" if pixels.ndim == 3 else None,
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        extratags=tags if nodata is None else [*tags, (_NODATA_TAG, "s", 0, str(nodata), True)],
        **layout,
    )


def _filled(pixels: Array) -> tuple[Array, float | None]:
    """Plain pixels, and the value that stands for the unknown ones."""
    if pixels.dtype.kind == "f":
        return pixels, np.nan if np.isnan(pixels).any() else None
    if (hidden := _checks.hidden(pixels)) is None:
        return pixels, None
    values, limits = np.asarray(pixels), np.iinfo(pixels.dtype)
    for nodata in int(np.ma.asarray(pixels).fill_value), limits.max, limits.min:
        if limits.min <= nodata <= limits.max and not np.any((values == nodata) & ~hidden):
            return np.where(hidden, nodata, values), nodata
    raise ValueError(f"no value of {pixels.dtype} is free to mark the masked pixels: use a wider dtype")
