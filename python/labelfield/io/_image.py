"""Single images, and the choice of a format by suffix."""

import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from . import _netpbm, _pictures, _tiff, _values
from ._files import PathLike, files_in, naming, replacing, suffix_of

WRITABLE = (*_pictures.WRITABLE, *_tiff.WRITABLE, *_netpbm.WRITABLE, ".npy")
# A third axis this short holds channels. No real frames are so narrow.
_FEW_CHANNELS = 16
# A folder that is one array, which only the command reads.
ZARR = ".zarr"
NIFTI = (".nii", ".nii.gz")


def read_image(path: PathLike) -> Array:
    """Read an image as it is displayed, in the file's own depth.

    Parameters
    ----------
    path : path-like
        A TIFF, GeoTIFF, Netpbm or ``.npy``, or a PNG, JPEG or whatever else imageio reads.

    Returns
    -------
    ndarray
        (H, W), or (H, W, C) with any alpha last. A GeoTIFF's no-data pixels are NaN, or masked if it holds
        whole numbers.

    See Also
    --------
    read_frames, read_volume : For a file with several frames.
    """
    with naming("read", path) as file:
        return only_page(file)


def write_image(path: PathLike, image: ArrayLike, *, like: PathLike | None = None) -> None:
    """Write an image's values as they are, and booleans as 0 and 255.

    Parameters
    ----------
    path : path-like
        Its suffix picks the format. Only JPEG is lossy.
    image : array_like
        (H, W) or (H, W, C). A TIFF marks NaN and masked pixels as no-data.
    like : path-like, optional
        A GeoTIFF whose georeferencing a TIFF takes.
    """
    with naming("write", path) as file:
        save(file, _values.checked("image", image), like)


def is_image(suffix: str) -> bool:
    return suffix in (*_tiff.SUFFIXES, *_netpbm.SUFFIXES, ".npy") or _pictures.is_picture(suffix)


def images_in(folder: Path, others: Collection[str] = ()) -> list[Path]:
    """With the files that have those `others` as suffixes."""
    return files_in(folder, lambda suffix: suffix in others or is_image(suffix))


def is_one_image(shape: tuple[int, ...]) -> bool:
    """Whether an array is plainly an image, and not frames or a volume."""
    return len(shape) < 3 or (len(shape) == 3 and shape[2] <= _FEW_CHANNELS)


def pages(path: Path, indices: bool = False) -> Iterator[Array]:
    """Each image in a file. With `indices`, a palette is not applied."""
    if (suffix := path.suffix.lower()) in _tiff.SUFFIXES:
        return _tiff.pages(path, indices)
    if suffix in _netpbm.SUFFIXES:
        return _netpbm.pages(path)
    if path.name.lower().endswith(NIFTI):
        raise ValueError("NIfTI is read only as a whole volume; expected an image")
    return iter([np.array(mapped(path))]) if suffix == ".npy" else _pictures.pages(path, indices)


def mapped(path: Path) -> Array:
    return _checks.real_array("it", np.lib.format.open_memmap(path, "r"))


def header(path: Path) -> tuple[tuple[int, ...], int] | None:
    """The shape and the bytes of a value, if the file is of a kind that can be read in parts."""
    with naming("read", path):
        if path.suffix.lower() == ".npy":
            return (array := mapped(path)).shape, array.itemsize
        return _tiff.header(path) if path.suffix.lower() in _tiff.SUFFIXES else None


def only_page(path: Path, indices: bool = False) -> Array:
    if path.suffix.lower() in _tiff.SUFFIXES and (bands := _tiff.image_of_bands(path)) is not None:
        return bands
    found = list(itertools.islice(pages(path, indices), 2))
    if len(found) > 1:
        raise ValueError("it has several frames; expected one image")
    if not found or not found[0].size or found[0].ndim < 2:
        raise ValueError("it holds no image")
    return found[0]


def save(path: Path, pixels: Array, like: PathLike | None = None) -> None:
    suffix = suffix_of(path, WRITABLE)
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
