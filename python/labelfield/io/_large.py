"""Rasters that do not fit in memory, as Dask arrays: TIFF, ``.npy`` and Zarr."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, no-any-return"

import errno
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import tifffile

from .._input import _checks
from .._input._checks import Array
from . import _image, _tiff
from ._files import naming, replacing
from ._orientation import upright
from ._tiff_planes import Box


def read(path: Path, side: int, rank: int, files: ExitStack) -> da.Array:
    """What `read_image` gives, in chunks of `side`² pixels. It can be computed until `files` closes.

    The first `rank` axes are spatial, or with -1, all but the last, and two at least.
    Unless it is 2, pages make a volume.
    """
    with naming("read", path):
        if (suffix := path.suffix.lower()) in _tiff.SUFFIXES:
            return _read_tiff(path, files.enter_context(tifffile.TiffFile(path)), side, rank)
        if suffix != _image.ZARR:
            return _read_array(path, _image.mapped(path), side, rank)
        _checks.installed("zarr", "dask")
        import zarr

        return _read_array(path, zarr.open_array(path, mode="r"), side, rank)


def _read_array(path: Path, stored: Any, side: int, rank: int) -> da.Array:
    if stored.ndim < 2 or not stored.size:
        raise ValueError("it holds no image")
    return _lazy(path, stored.__getitem__, stored.shape, side, rank)


def _read_tiff(path: Path, tiff: tifffile.TiffFile, side: int, rank: int) -> da.Array:
    tiff.filehandle.set_lock(True)
    array = _tiff.saved_array(tiff)
    most = math.inf if rank == -1 else _tiff.MOST_BANDS
    if array is not None and (array.ndim == 4 or (rank != 3 and _tiff.has_bands_last(array, most))):
        return _read_saved_array(path, array, side, rank)
    frames = _tiff.frames(tiff)
    if len(frames) == 1:
        return _read_frame(path, frames[0], side)
    if rank == 2:
        raise ValueError("it has several frames; expected one image")
    if rank == -1 and len(frames[0]) * frames[0][0].page.samplesperpixel == 1:
        # A page for each class.
        return _read_frame(path, [plane for (plane,) in frames], side)
    side = _side_in(3, side)
    return da.stack([_read_frame(path, frame, side) for frame in frames]).rechunk({0: side})


def _read_saved_array(path: Path, array: tifffile.TiffPageSeries, side: int, rank: int) -> da.Array:
    """Its pages are its last two axes."""
    if array.dataoffset is not None:
        return _read_array(path, tifffile.memmap(path, mode="r"), side, rank)
    numbers, pages = np.arange(len(array)).reshape(array.shape[:-2]), list(array)

    def part(box: Box) -> Array:
        wanted = numbers[box[:-2]]
        planes = np.stack([pages[number].asarray()[box[-2:]] for number in wanted.flat])  # type: ignore[union-attr]
        return planes.reshape(*wanted.shape, *planes.shape[1:])

    return _lazy(path, part, array.shape, side, rank)


def _read_frame(path: Path, frame: _tiff.Frame, side: int) -> da.Array:
    for plane in frame:
        plane.check_length()
    shape = (*frame[0].shape, *_tiff.read(frame, (slice(1), slice(1))).shape[2:])
    return upright(_lazy(path, partial(_tiff.read, frame), shape, side, 2), _tiff.orientation(frame))


def _side_in(rank: int, side: int) -> int:
    return round(side ** (2 / rank))


def _lazy(path: Path, part: Callable[[Box], Array], shape: tuple[int, ...], side: int, rank: int) -> da.Array:
    def load(box: Box) -> Array:
        with naming("read", path):
            return part(box)

    rank = max(len(shape[:rank]), 2)
    chunks = da.core.normalize_chunks([_side_in(rank, side)] * rank + [-1] * (len(shape) - rank), shape)
    name, boxes = f"read-{uuid.uuid4().hex}", da.core.slices_from_chunks(chunks)
    places = np.ndindex(*map(len, chunks))
    tasks = {(name, *place): (load, box) for place, box in zip(places, boxes, strict=True)}
    dtype = _checks.real_array("it", load((slice(1),) * len(shape))).dtype
    return da.Array(tasks, name, chunks, dtype)


@dataclass(frozen=True)
class _Sink:
    """A target of `da.store`, which would hash all of an array to name it."""

    take: Callable[[Box, Array], object]

    def __setitem__(self, box: Box, values: Array) -> None:
        self.take(box, values)

    def __dask_tokenize__(self) -> int:
        return id(self)


def write(rasters: dict[Path, da.Array], valid: da.Array, nodata: float, like: Path) -> float:
    """Compute rasters into tiled TIFFs or ``.npy`` together. Returns the share of `valid` that is true."""
    counts: list[int] = []
    with ExitStack() as files:
        sinks: Any = [
            files.enter_context(_stored(path, values, valid.ndim, nodata, like))
            for path, values in rasters.items()
        ]
        sinks.append(_Sink(lambda _, part: counts.append(int(np.count_nonzero(part)))))
        da.store([*rasters.values(), valid], sinks, lock=False)
    return float(sum(counts) / valid.size)


@contextmanager
def _stored(path: Path, values: da.Array, rank: int, nodata: float, like: Path) -> Iterator[_Sink]:
    """Takes the chunks, and then makes the file of them."""
    is_tiff = path.suffix.lower() in _tiff.SUFFIXES
    with ExitStack() as files:
        with naming("write", path):
            if is_tiff and rank != 2:
                raise ValueError("a volume needs a .npy")
            tags = _tiff.georeferencing(like, values.shape) if is_tiff else []
            file = files.enter_context(replacing(path))
            folder = Path(file.name).parent
            # A full disk would kill a process that writes to mapped memory.
            if shutil.disk_usage(folder).free < values.nbytes * (1 if is_tiff else 2):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            # Chunks finish in any order, and tiles are written row by row.
            scratch = files.enter_context(tempfile.TemporaryFile(dir=folder))
            whole = np.memmap(scratch, values.dtype, "w+", shape=values.shape)
        yield _Sink(whole.__setitem__)
        with naming("write", path):
            if is_tiff:
                _tiff.write_tiled(file, whole, nodata, tags)
            else:
                np.save(file, whole)
            files.close()
