"""TIFF and GeoTIFF."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from imageio.config import extension_list

from .._input import _checks
from .._input._checks import Array
from ._files import PathLike, naming
from ._orientation import upright

# tifffile loads when a TIFF is first met, since that takes longer than most jobs.
if TYPE_CHECKING:
    import tifffile

    from ._tiff_planes import Box, Plane

WRITABLE = (".tif", ".tiff")
SUFFIXES = tuple(
    sorted({*WRITABLE, *(each.extension for each in extension_list if each.priority[0] == "tifffile")})
)
# Past this many bytes, a classic TIFF's offsets may overflow.
CLASSIC_SIZE = 2**31
# In an array whose axes have no names, a longer last axis is the width of a stack.
MOST_BANDS = 32
# Pixel scale, tie points, transformation, the three tables of geo keys, and rational polynomials.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_SAVED_AXES = ("QYX", "QQYX", "YXC", "ZYXC")

# A plane, or one for each channel.
Frame = list["Plane"]


def opened(path: Path) -> tifffile.TiffFile:
    from tifffile import TiffFile

    return TiffFile(path)


def writer(file: BinaryIO, is_big: bool, **kind: Any) -> tifffile.TiffWriter:
    from tifffile import TiffWriter

    return TiffWriter(file, bigtiff=is_big, byteorder="<", **kind)


def pages(path: Path, indices: bool) -> Iterator[Array]:
    with opened(path) as tiff:
        if (array := saved_array(tiff)) is not None and array.ndim == 4:
            yield from array.asarray()
        else:
            yield from (upright(read(frame, indices=indices), orientation(frame)) for frame in frames(tiff))


def image_of_bands(path: Path, most: float = MOST_BANDS) -> Array | None:
    """The image, if the file is an (H, W, bands) array that tifffile saved as H pages."""
    with opened(path) as tiff:
        array = saved_array(tiff)
        return array.asarray() if array is not None and has_bands_last(array, most) else None


def has_bands_last(array: tifffile.TiffPageSeries, most: float = MOST_BANDS) -> bool:
    return array.axes == "YXC" or (array.ndim == 3 and array.shape[2] < min(*array.shape[:2], most + 1))


def is_stack(path: Path) -> bool:
    with opened(path) as tiff:
        array = saved_array(tiff)
        return len(frames(tiff)) > 1 if array is None else not has_bands_last(array)


def volume(path: Path, indices: bool) -> Array:
    with opened(path) as tiff:
        if {"T", "Z"} <= set(tiff.series[0].axes):
            raise ValueError("it has a volume for each of several times; expected one")
        if tiff.is_ome and len(tiff.series) > 1:
            raise ValueError(f"it holds {len(tiff.series)} separate images; expected one volume")
    planes = list(pages(path, indices))
    return np.ma.stack(planes) if any(map(np.ma.isMaskedArray, planes)) else np.stack(planes)


def header(path: Path) -> tuple[tuple[int, ...], int]:
    """The shape, with any frames first and any bands last, and the bytes of a value."""
    with opened(path) as tiff:
        if (array := saved_array(tiff)) is not None:
            return array.shape, array.dtype.itemsize
        first, *others = frames(tiff)
        shape = (1 + len(others), *first[0].shape, len(first) * first[0].page.samplesperpixel)
        return shape[not others :], np.dtype(first[0].page.dtype).itemsize


def saved_array(tiff: tifffile.TiffFile) -> tifffile.TiffPageSeries | None:
    """The file's one series, if tifffile made its pages from an array's last two axes, whatever they are."""
    _check_chain(tiff)
    series = tiff.series
    return (
        series[0]
        if len(series) == 1 and series[0].kind == "shaped" and series[0].axes in _SAVED_AXES
        else None
    )


def frames(tiff: tifffile.TiffFile) -> list[Frame]:
    from ._tiff_planes import Plane

    _check_chain(tiff)
    stacks = [each for each in tiff.series if not (each.keyframe.is_reduced or each.keyframe.is_mask)]
    if any("C" in each.axes or each.is_truncated for each in stacks) and not stacks[0].is_multifile:
        found = [frame for each in stacks for frame in _hyperstack(each)]
    else:
        # Overviews and thumbnails are not frames, and a mask follows its page.
        kept = [page for page in (each.aspage() for each in tiff.pages) if not page.is_reduced] or [
            tiff.pages.first
        ]
        masks = [Plane(page) if page.is_mask else None for page in kept[1:]]
        found = [
            [Plane(page, mask)] for page, mask in zip(kept, [*masks, None], strict=True) if not page.is_mask
        ]
    # tifffile only logs a stack with one directory that is cut. A plane saved on its own keeps the count too.
    first, declared = tiff.pages.first, (tiff.imagej_metadata or {}).get("images", 0)
    goes_on = first.is_contiguous and first.dataoffsets[0] + first.nbytes < tiff.filehandle.size
    if goes_on and sum(map(len, found)) * first.samplesperpixel < declared:
        raise ValueError("it is cut short")
    return found


def _hyperstack(series: tifffile.TiffPageSeries) -> list[Frame]:
    """Channels are gathered, and all other axes are frames."""
    from ._tiff_planes import Plane

    first, count = series.keyframe, series.size // series.keyframe.size
    if series.is_truncated:
        planes = [Plane(first, skipped=index) for index in range(count)]
    elif len(planes := [Plane(page.aspage()) for page in series if page is not None]) < count:
        raise ValueError("it is cut short")
    outer = next(rank for rank in range(series.ndim) if math.prod(series.shape[:rank]) == count)
    numbers, channel = np.arange(count).reshape(series.shape[:outer]), series.axes.find("C", 0, outer)
    numbers = numbers[..., None] if channel < 0 else np.moveaxis(numbers, channel, -1)
    return [[planes[number] for number in frame] for frame in numbers.reshape(-1, numbers.shape[-1])]


def _check_chain(tiff: tifffile.TiffFile) -> None:
    # tifffile only logs a chain of pages that breaks off.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError("it is cut short")


def read(frame: Frame, box: Box | None = None, indices: bool = False) -> Array:
    """A frame, or a part of it, not yet upright."""
    for plane in frame if box is None else ():
        plane.check_length()
    # A palette on one channel of several is just the colour that a viewer gives it.
    planes = [plane.read(box, indices or len(frame) > 1) for plane in frame]
    if len(planes) == 1:
        return planes[0]
    return np.ma.dstack(planes) if np.ma.isMaskedArray(planes[0]) else np.dstack(planes)


def orientation(frame: Frame) -> int:
    """GDAL ignores the tag, so georeferencing is about the rows as they are stored."""
    tags = frame[0].page.tags
    return 1 if any(code in tags for code in _GEO_TAGS) else int(tags.valueof("Orientation", 1))


def is_georeferenced(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    with naming("read", path), opened(path) as tiff:
        return any(code in tiff.pages.first.tags for code in _GEO_TAGS)


def georeferencing(like: PathLike | None, shape: tuple[int, ...]) -> list[Any]:
    """The tags that place `like` on the map, if it has any, for an image of this shape."""
    if like is None or Path(like).suffix.lower() not in SUFFIXES:
        return []
    with naming("take georeferencing from", like) as path, opened(path) as tiff:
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
    with writer(file, size > CLASSIC_SIZE) as tiff:
        for frame in frames:
            pixels, nodata = _filled(frame)
            if tags is None:
                tags = georeferencing(like, pixels.shape)
            _write_page(tiff, pixels, nodata, tags)


def write_tiled(file: BinaryIO, pixels: Array, nodata: float, tags: list[Any]) -> None:
    """Write an image without holding more than a few tiles of it."""
    with writer(file, pixels.nbytes > CLASSIC_SIZE) as tiff:
        _write_page(tiff, pixels, nodata, tags, tile=(512, 512), buffersize=2**24)


def _write_page(
    tiff: tifffile.TiffWriter, pixels: Array, nodata: float | None, tags: list[Any], **layout: Any
) -> None:
    from ._tiff_planes import NODATA_TAG

    is_colour = pixels.shape[2:] in ((3,), (4,)) and pixels.dtype.kind == "u"
    tiff.write(
        pixels,
        photometric="rgb" if is_colour else "minisblack",
        planarconfig="contig" if pixels.ndim == 3 else None,
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        extratags=tags if nodata is None else [*tags, (NODATA_TAG, "s", 0, str(nodata), True)],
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
