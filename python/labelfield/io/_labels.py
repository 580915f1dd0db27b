"""Label maps and scribbles."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from . import _image, _paint, _tiff, _values
from ._files import PathLike, naming, suffix_of

WRITABLE = (".png", *_tiff.WRITABLE, ".pgm", ".bmp", ".gif", ".npy")


def read_labels(path: PathLike) -> Array:
    """Read a whole number for each pixel: its grey value, its palette index, or the number of its colour.

    Colours count from 1 by hue (red, yellow, green, cyan, blue, magenta), and then greys from dark to light.
    Their transparent or plain background is 0, and soft edges make no classes. Grey values and indices stay
    as they are, whichever is transparent.

    Parameters
    ----------
    path : path-like
        Any file that `read_image` takes.

    Returns
    -------
    ndarray
        The labels, with no-data pixels masked.
    """
    with naming("read", path) as file:
        stored = _image.only_page(file, indices=True)
        return _paint.classes(stored) if _is_painted(file, stored) else numbers(file, stored)


def read_scribbles(path: PathLike, *, image: ArrayLike | None = None) -> Array:
    """Read marks for `labelfield.segment` or `labelfield.PixelClassifier`.

    It is like `read_labels`, but strokes with a background other than 0 or with soft edges are numbered by
    colour even in a grey or palette file.

    Parameters
    ----------
    path : path-like
        Any file that `read_image` takes.
    image : array_like, optional
        The photograph, if the strokes may be painted on a copy of it.

    Returns
    -------
    ndarray
        Each stroke's class, and 0 where nothing is marked.
    """
    return _scribbles(path, image)[0]


def read_scribbles_alike(paths: Sequence[Path], images: Sequence[Array]) -> list[Array]:
    """`read_scribbles` of each, where a colour has one number in all, though some files may lack it."""
    return _paint.numbered_alike(list(map(_scribbles, paths, images)))


def _scribbles(path: PathLike, image: ArrayLike | None) -> tuple[Array, Array | None]:
    """The marks, and the picture if they are numbered by its colours."""
    with naming("read", path) as file:
        stored = _image.only_page(file, indices=True)
        if not _is_painted(file, stored):
            marks = np.ma.filled(numbers(file, stored), 0)
            if file.suffix.lower() == ".npy":
                return marks, None
            if not _paint.looks_painted(marks):
                shown = _image.only_page(file)
                return marks * (shown[..., -1] > 0) if shown.shape[2:] in ((2,), (4,)) else marks, None
        shown = _image.only_page(file)
        return _paint.classes(shown, None if image is None else np.asarray(image)), shown


def write_labels(
    path: PathLike, labels: ArrayLike, *, nodata: int | None = None, like: PathLike | None = None
) -> None:
    """Write whole numbers as grey values, and booleans as 0 and 255.

    Parameters
    ----------
    path : path-like
        Its suffix picks the format, which must be lossless.
    labels : array_like
        (H, W). A volume needs ``.npy``, or `write_volume`.
    nodata : int, optional
        The number for masked pixels, which a TIFF records as no-data.
    like : path-like, optional
        A GeoTIFF whose georeferencing a TIFF takes.
    """
    with naming("write", path) as file:
        suffix = suffix_of(file, WRITABLE)
        given = _values.checked("labels", labels)
        if given.ndim != 2 and suffix != ".npy":
            raise ValueError(f"labels has shape {given.shape}; expected (H, W): use write_volume")
        _image.save(file, given if given.dtype == bool else compact(given, nodata, suffix), like)


def compact(labels: Array, nodata: int | None, suffix: str) -> Array:
    """Labels in the smallest dtype, and still masked if the file is to say where."""
    hidden = np.ma.getmaskarray(labels)
    fill = 0 if nodata is None else _checks.integer("nodata", nodata, -(2**31), 2**31 - 1)
    numbers = np.where(hidden, fill, _values.whole(np.ma.filled(labels, 0), (np.int64,)))
    if abs(numbers).max() < 2**31:
        numbers = _values.whole(numbers, (np.uint8, np.uint16, np.int16, np.int32))
    if nodata is not None:
        hidden = (numbers == nodata) & (suffix in _tiff.SUFFIXES)
    return np.ma.masked_array(numbers, hidden, fill_value=fill) if hidden.any() else numbers


def _is_painted(path: Path, stored: Array) -> bool:
    if stored.ndim != 3 or path.suffix.lower() == ".npy":
        return False
    pixels = _paint.as_rgba(stored)
    return bool(pixels[..., 3].min() < 255 or np.any(pixels[..., :3] != pixels[..., :1]))


def numbers(path: Path, stored: Array, rank: int = 2) -> Array:
    values = stored if stored.ndim == rank or path.suffix.lower() == ".npy" else stored[..., 0]
    if values.dtype.kind != "f":
        return values.astype(np.uint8) if values.dtype == bool else values
    unknown = np.isnan(values)
    whole = _values.whole(np.where(unknown, 0, values), (np.int32, np.int64))
    return np.ma.masked_array(whole, unknown) if unknown.any() else whole
