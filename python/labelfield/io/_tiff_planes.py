"""One plane of a TIFF: its stored values, or a part of them, and what they stand for."""

import math
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from .._input._checks import Array

NODATA_TAG = 42113
Box = tuple[slice, ...]

_PILLOW_MODES: dict[int, str] = {PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_JPEG = COMPRESSION.JPEG, COMPRESSION.OJPEG


@dataclass(frozen=True)
class Plane:
    """A page, and perhaps the page of its mask."""

    page: tifffile.TiffPage
    mask: "Plane | None" = None
    skipped: int = 0
    """In a stack with one directory, the planes that lie between that page's pixels and these."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.page.imagelength, self.page.imagewidth

    def check_length(self) -> None:
        page = self.page
        end = max(np.add(page.dataoffsets, page.databytecounts)) + self.skipped * page.nbytes
        if end > page.parent.filehandle.size or len(page.dataoffsets) < math.prod(page.chunked):
            raise ValueError("it is cut short")

    def read(self, box: Box | None = None, indices: bool = False) -> Array:
        """The pixels as displayed, but not yet upright. With `indices`, a palette is not applied."""
        page, stored = self.page, self._stored(box)
        if not indices or page.photometric not in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE):
            pixels = _as_shown(stored, page)
        else:
            pixels = np.atleast_3d(stored)[..., 0]
        if (nodata := _nodata(page)) is None and self.mask is None:
            return pixels
        hidden = matches = np.atleast_3d(_equals(stored, nodata))
        if nodata in (0, 255):
            # In one band alone, these are ordinary values.
            hidden = np.atleast_3d(hidden.all(axis=2))
        if self.mask is not None:
            hidden = hidden | np.atleast_3d(self.mask._stored(box) == 0)
        hidden = np.broadcast_to(hidden, np.atleast_3d(pixels).shape).reshape(pixels.shape).copy()
        if pixels.dtype.kind == "f":
            return np.where(hidden, np.nan, pixels)
        return np.ma.masked_array(pixels, hidden, fill_value=nodata if matches.any() else None)

    def _stored(self, box: Box | None) -> Array:
        """(H, W) or (H, W, samples)."""
        page, (rows, columns) = self.page, (box or (slice(None),) * 2)[:2]
        is_whole = page.compression != COMPRESSION.LERC and all(page.databytecounts)
        if box is None and is_whole and not self.skipped:
            values = page.asarray(squeeze=False)
        elif page.is_final and is_whole:
            dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
            offset = page.dataoffsets[0] + self.skipped * page.nbytes
            mapped = np.memmap(page.parent.filehandle.path, dtype, "r", offset, page.shaped)
            values = np.array(mapped[:, :, rows, columns], page.dtype)
        else:
            values = _decoded(page, range(self.shape[0])[rows], range(self.shape[1])[columns])
        # The axes are planes of samples, depth, rows, columns and samples side by side.
        if values.shape[1] > 1:
            raise ValueError("its pages are volumes, which few programs write; save it as a stack of pages")
        values = np.moveaxis(values[:, 0, ..., 0], 0, -1) if len(values) > 1 else values[0, 0]
        return values if values.shape[2] > 1 else values[..., 0]


def _decoded(page: tifffile.TiffPage, rows: range, columns: range) -> Array:
    """Decodes only the tiles or strips that are needed. Those left out of a sparse file are no-data."""
    separate, depth, height, width, contiguous = page.shaped
    tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    values = np.zeros((separate, depth, len(rows), len(columns), contiguous), page.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        values[...] = np.array(_nodata(page) or 0).astype(values.dtype)
    numbers = np.arange(math.prod(page.chunked)).reshape(separate, -1, -(-height // tall), -(-width // wide))
    wanted = numbers[
        ..., rows.start // tall : -(-rows.stop // tall), columns.start // wide : -(-columns.stop // wide)
    ]
    file = page.parent.filehandle
    for number in (number for number in wanted.ravel().tolist() if page.databytecounts[number]):
        with file.lock:
            file.seek(page.dataoffsets[number])
            data = file.read(page.databytecounts[number])
        segment: Any
        segment, (sample, _, top, left, _), _ = page.decode(data, number, jpegtables=page.jpegtables)
        if page.compression == COMPRESSION.LERC and values.dtype.kind == "f":
            # LERC stores NaN as a mask, which tifffile does not apply.
            known: Any = imagecodecs.lerc_decode(data, masks=True)[1]
            if known is not None:
                segment = np.where(
                    np.moveaxis(known.reshape(-1, *segment.shape[1:3]), 0, -1), segment, np.nan
                )
        y, x = max(rows.start, top), max(columns.start, left)
        part = segment[0, y - top : rows.stop - top, x - left : columns.stop - left]
        values[sample, 0, y - rows.start :, x - columns.start :][: part.shape[0], : part.shape[1]] = part
    return values


def _nodata(page: tifffile.TiffPage) -> float | None:
    # page.nodata is 0 for GDAL's usual float32 value.
    if (text := page.tags.valueof(NODATA_TAG)) is None:
        return None
    # Old Windows programs print 1.#INF and 1.#QNAN.
    return float(
        text.replace("1.#INF", "inf").rstrip("0")
        if "#INF" in text
        else "nan"
        if "#" in text
        else text.replace(",", ".")
    )


def _equals(stored: Array, nodata: float | None) -> Array:
    """As GDAL compares floats: within rounding, and where the sum overflows, as at a rounded limit."""
    with np.errstate(over="ignore", invalid="ignore"):
        if stored.dtype.kind != "f" or nodata is None:
            return np.asarray(stored == (np.nan if nodata is None else nodata))
        value = stored.dtype.type(nodata)
        return np.asarray(
            (stored == value) | (abs(stored - value) < 2 * np.finfo(np.float32).eps * abs(stored + value))
        )


def _as_shown(stored: Array, page: tifffile.TiffPage) -> Array:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        samples = np.atleast_3d(stored)
        return np.dstack(
            [np.take(colours.astype(np.uint8), samples[..., 0], axis=0), samples[..., 1:2].astype(np.uint8)]
        )
    if page.photometric in _PILLOW_MODES and page.compression not in _JPEG:
        if stored.dtype != np.uint8 or stored.shape[2:] != (3,):
            raise ValueError(
                f"it is in {_PILLOW_MODES[page.photometric]}, but not in three bytes; save it as RGB"
            )
        return np.array(
            Image.frombytes(_PILLOW_MODES[page.photometric], stored.shape[1::-1], stored.tobytes()).convert(
                "RGB"
            )
        )
    if stored.dtype.kind not in "bu":
        return stored
    white = 2**page.bitspersample - 1
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return ~stored if stored.dtype == bool else white - stored
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return np.asarray(np.rint((white - stored[..., :3]) * (1 - stored[..., 3:4] / white)), stored.dtype)
    return stored
