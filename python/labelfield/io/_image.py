"""Single images, and the choice of a format by suffix."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from . import _netpbm, _pictures, _tiff, _values
from ._files import PathLike, naming, replacing, suffix_of

SUFFIXES = (*_pictures.SUFFIXES, *_tiff.SUFFIXES, *_netpbm.SUFFIXES, ".npy")
# A folder that is one array, which only the command reads.
ZARR = ".zarr"


def read_image(path: PathLike) -> Array:
    """An image as it is displayed, in the file's own depth: (H, W), or (H, W, C) with any alpha last.

    It reads PNG, JPEG, TIFF, GeoTIFF, PGM, PPM, PFM, BMP, WebP, GIF and ``.npy``. A GeoTIFF's no-data pixels
    are NaN, or masked if it holds whole numbers. A file of several pages is for `read_frames`.
    """
    with naming("read", path) as file:
        return only_page(file)


def write_image(path: PathLike, image: ArrayLike, *, like: PathLike | None = None) -> None:
    """Write an image's values as they are, and booleans as 0 and 255. Only JPEG is lossy.

    A TIFF marks NaN and masked pixels as no-data, and takes the georeferencing of the file `like`.
    """
    with naming("write", path) as file:
        save(file, _values.checked("image", image), like)


def pages(path: Path, indices: bool = False) -> Iterator[Array]:
    """Each image in a file. With `indices`, a palette is not applied."""
    suffix = suffix_of(path, SUFFIXES)
    if suffix in _pictures.SUFFIXES:
        return _pictures.pages(path, indices)
    if suffix in _tiff.SUFFIXES:
        return _tiff.pages(path, indices)
    if suffix in _netpbm.SUFFIXES:
        return _netpbm.pages(path)
    return iter([np.array(mapped(path))])


def mapped(path: Path) -> Array:
    return _checks.real_array("it", np.lib.format.open_memmap(path, "r"))


def header(path: Path) -> tuple[tuple[int, ...], int] | None:
    """The shape and the bytes of a value, if the file is of a kind that can be read in parts."""
    with naming("read", path):
        if path.suffix.lower() == ".npy":
            return (array := mapped(path)).shape, array.itemsize
        return _tiff.header(path) if path.suffix.lower() in _tiff.SUFFIXES else None


def only_page(path: Path, indices: bool = False) -> Array:
    found = list(itertools.islice(pages(path, indices), 2))
    if len(found) > 1:
        raise ValueError("it has several frames; expected one image")
    if not found or not found[0].size or found[0].ndim < 2:
        raise ValueError("it holds no image")
    return found[0]


def save(path: Path, pixels: Array, like: PathLike | None = None) -> None:
    suffix = suffix_of(path, SUFFIXES)
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, _values.plain(pixels))
        elif suffix in _tiff.SUFFIXES:
            _tiff.write(file, [as_page(pixels)], like, pixels.nbytes)
        elif suffix in _netpbm.SUFFIXES:
            _netpbm.write(file, as_page(pixels), suffix)
        else:
            _pictures.write(file, as_page(pixels), suffix)


def as_page(pixels: Array) -> Array:
    """An image as the encoders take it: without booleans, or an axis for a single channel."""
    if pixels.ndim not in (2, 3):
        raise ValueError(f"the image has shape {pixels.shape}; expected (H, W) or (H, W, channels)")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels
