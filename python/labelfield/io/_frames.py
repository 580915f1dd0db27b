"""Sequences of images: videos, files of several pages, and folders."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from . import _image, _tiff, _values, _video
from ._files import PathLike, naming, replacing, suffix_of

WRITABLE = (*_video.CONTAINERS, *_tiff.WRITABLE, ".npy")


def read_frames(path: PathLike) -> Iterator[Array]:
    """Read frames one at a time.

    Parameters
    ----------
    path : path-like
        A video, a file of several pages, a folder, or a ``.npy`` with its frames on the first axis. A
        folder's images come in natural order, ``2.png`` before ``10.png``. Video needs the ``video`` extra.

    Returns
    -------
    iterator of ndarray
        Each frame, as `read_image` would give it.
    """
    # A wrong name fails here, not at the first frame.
    Path(path).stat()
    return _stream(path)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _video.SUFFIXES and not _image.is_image(path.suffix.lower())


def _stream(path: PathLike) -> Iterator[Array]:
    with naming("read", path) as source:
        frames: Iterator[Array]
        if source.is_dir():
            frames = map(_image.read_image, _image.images_in(source))
        elif source.suffix.lower() == ".npy":
            frames = map(np.array, _image.mapped(source))
        elif (found := _image.header(source)) and _image.is_one_image(found[0]):
            frames = iter([_image.only_page(source)])
        else:
            frames = _video.frames(source) if is_video(source) else _image.pages(source)
        if (first := next(frames, None)) is None or first.ndim < 2:
            raise ValueError("it holds no frames")
        yield first
        yield from frames


def write_frames(
    path: PathLike, frames: Iterable[ArrayLike], *, rate: float = _video.RATE, like: PathLike | None = None
) -> None:
    """Write frames as they come: all of them, or none.

    Parameters
    ----------
    path : path-like
        ``.tif``, ``.npy``, ``.mkv`` and ``.avi`` keep every value, and ``.mp4`` and ``.mov`` are lossy. A
        name without a suffix is a folder of numbered PNGs.
    frames : iterable of array_like
        Images of one shape.
    rate : float, optional
        A video's frames a second.
    like : path-like, optional
        A GeoTIFF whose georeferencing a TIFF takes.
    """
    with naming("write", path) as target:
        if target.is_dir() or not target.suffix:
            write_folder(target, frames)
        elif (suffix := suffix_of(target, WRITABLE)) == ".npy":
            _image.save(target, np.stack([_values.plain(frame) for frame in _alike(frames)]))
        else:
            pages = map(_image.as_page, _alike(frames))
            with replacing(target) as file:
                if suffix in _tiff.SUFFIXES:
                    _tiff.write(file, pages, like, math.inf)
                else:
                    _video.write(file, pages, suffix, _checks.number("rate", rate, 0.01))


def _alike(frames: Iterable[ArrayLike]) -> Iterator[Array]:
    shape = None
    for index, given in enumerate(frames):
        frame = _values.checked(f"frame {index}", given)
        if frame.shape != (shape := shape or frame.shape):
            raise ValueError(f"frame {index} has shape {frame.shape}; expected {shape}, like the others")
        yield frame
    if shape is None:
        raise ValueError("there are no frames")


def write_folder(folder: Path, frames: Iterable[ArrayLike]) -> None:
    home = folder if folder.is_dir() else folder.parent
    with tempfile.TemporaryDirectory(prefix=".", dir=home) as drafts:
        names = set()
        for index, frame in enumerate(_alike(frames)):
            names.add(name := f"{index:06}.png")
            _image.save(Path(drafts, name), frame)
        folder.mkdir(exist_ok=True)
        if others := [file.name for file in _image.images_in(folder) if file.name not in names]:
            raise ValueError(f"it holds other images, such as {others[0]}, which would pass for frames")
        for name in names:
            Path(drafts, name).replace(folder / name)
