"""Volumes, with the spacing of their voxels: TIFF stacks, NIfTI and ``.npy``."""

import gzip
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array, Spacing
from . import _image, _tiff, _tiff_stacks, _values
from ._files import PathLike, naming, replacing, suffix_of
from ._image import NIFTI

WRITABLE = (*_tiff.WRITABLE, *NIFTI, ".npy")
SUFFIXES = (*_tiff.SUFFIXES, *NIFTI, ".npy")


class Volume(NamedTuple):
    """What `read_volume` found.

    Attributes
    ----------
    voxels : ndarray
        (D, H, W), or (D, H, W, C) with any channels last.
    spacing : tuple of float
        The distance between voxels along D, H and W, in the file's unit, or 1 where it does not say.
    """

    voxels: Array
    spacing: tuple[float, ...]


Volume.__module__ = "labelfield.io"


def read_volume(path: PathLike) -> Volume:
    """Read a volume and its spacing.

    Parameters
    ----------
    path : path-like
        A TIFF stack, a NIfTI file or a ``.npy``. NIfTI needs the ``nifti`` extra, and its axes are reversed,
        so that its slices come first, as a TIFF's do.

    Returns
    -------
    Volume
        The `voxels` and their `spacing`.
    """
    return read(path, indices=False)


def read(path: PathLike, indices: bool) -> Volume:
    """With `indices`, a TIFF's palette is not applied."""
    with naming("read", path) as file:
        if (suffix := suffix_of(file, SUFFIXES)) in NIFTI:
            voxels = _from_nifti(_open_nifti(file))
        else:
            voxels = np.array(_image.mapped(file)) if suffix == ".npy" else _tiff.volume(file, indices)
        if voxels.ndim not in (3, 4) or not voxels.size:
            raise ValueError(f"it has shape {voxels.shape}; expected (D, H, W) or (D, H, W, channels)")
        return Volume(voxels, geometry(file).spacing)


def write_volume(
    path: PathLike, voxels: ArrayLike, *, spacing: Spacing | None = None, like: PathLike | None = None
) -> None:
    """Write voxels as they are, and booleans as 0 and 255.

    Parameters
    ----------
    path : path-like
        A TIFF, a NIfTI file, or a ``.npy``, which holds no spacing.
    voxels : array_like
        (D, H, W) or (D, H, W, C).
    spacing : float or sequence of float, optional
        The distance between voxels along D, H and W. It overrides that of `like`.
    like : path-like, optional
        A volume that gives its spacing and unit, and from one NIfTI file to another its affine too.
    """
    with naming("write", path) as target:
        suffix, values = suffix_of(target, WRITABLE), _values.plain(_values.checked("voxels", voxels))
        if values.ndim not in (3, 4):
            raise ValueError(f"voxels has shape {values.shape}; expected (D, H, W) or (D, H, W, channels)")
        values = values * np.uint8(255) if values.dtype == bool else values
        place = _tiff_stacks.Geometry() if like is None else geometry(Path(like))
        if spacing is not None:
            place = place._replace(spacing=tuple(_checks.spacing(spacing, 3)))
        with replacing(target) as file:
            if suffix in NIFTI:
                _write_nifti(file, _to_nifti(values, place, like), suffix)
            elif suffix == ".npy":
                np.save(file, values)
            else:
                _tiff_stacks.write(file, values, place, is_ome=target.stem.lower().endswith(".ome"))


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI)


def is_volume(path: Path) -> bool:
    """Whether the file cannot be one image. A ``.npy`` with three axes can."""
    with naming("read", path):
        if path.suffix.lower() in _tiff.SUFFIXES:
            return _tiff.is_stack(path)
        path.stat()
        return is_nifti(path) or (path.suffix.lower() == ".npy" and _image.mapped(path).ndim > 3)


def holds_planes(path: Path) -> bool:
    """Whether marks are a volume. They have few channels, so unlike bands they cannot be mistaken."""
    return is_volume(path) or not _image.is_one_image((_image.header(path) or [()])[0])


def check_same_way_up(first: Path, second: Path) -> None:
    """NIfTI files of one shape may still store their voxels in opposite directions."""
    if is_nifti(first) and is_nifti(second):
        _checks.installed("nibabel", "nifti")
        from nibabel.orientations import aff2axcodes

        own, other = ("".join(map(str, aff2axcodes(_open_nifti(path).affine))) for path in (first, second))  # type: ignore[no-untyped-call]
        if own != other:
            raise ValueError(
                f"its axes run {own} and those of {second} run {other}; save both with one affine"
            )


def geometry(path: Path) -> _tiff_stacks.Geometry:
    with naming("read", path):
        if is_nifti(path):
            header = _open_nifti(path).header
            steps = [*map(float, header.get_zooms()), 1.0][:3]
            return _tiff_stacks.Geometry(
                tuple(step if step > 0 else 1.0 for step in steps[::-1]),
                _UNITS.get(header.get_xyzt_units()[0]),
            )
        return (
            _tiff_stacks.geometry(path) if path.suffix.lower() in _tiff.SUFFIXES else _tiff_stacks.Geometry()
        )


# NIfTI's names, and the symbols that TIFFs have.
_UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}


def _open_nifti(path: Path) -> Any:
    _checks.installed("nibabel", "nifti")
    from nibabel.loadsave import load

    path.stat()
    return load(path, mmap=False)


def _from_nifti(image: Any) -> Array:
    stored = np.asarray(image.dataobj)
    if stored.dtype.names:
        stored = np.stack([stored[colour] for colour in stored.dtype.names], axis=-1)
    # Channels lie on the fourth axis, or by the standard on the fifth.
    stored = stored.reshape(*(*stored.shape, 1)[:3], *(side for side in stored.shape[3:] if side > 1))
    return np.ascontiguousarray(stored.swapaxes(0, 2), stored.dtype.newbyteorder("="))


def _to_nifti(values: Array, place: _tiff_stacks.Geometry, like: PathLike | None) -> Any:
    _checks.installed("nibabel", "nifti")
    from nibabel.nifti1 import Nifti1Image

    stored, steps = values.swapaxes(0, 2), np.array([*place.spacing[::-1], 1])
    image: Any = Nifti1Image(stored, np.diag(steps), dtype=stored.dtype)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units(
        next((name for name, unit in _UNITS.items() if unit == place.unit), "unknown")
    )
    if like is not None and is_nifti(Path(like)):
        source = _open_nifti(Path(like))
        if (size := (*source.shape, 1)[:3]) != stored.shape[:3]:
            raise ValueError(f"{like} has shape {size[::-1]}; expected {values.shape[:3]}")
        stretch = steps / [*geometry(Path(like)).spacing[::-1], 1]
        image.set_qform(source.get_qform() * stretch, int(source.header["qform_code"]))
        image.set_sform(source.get_sform() * stretch, int(source.header["sform_code"]))
    return image


def _write_nifti(file: BinaryIO, image: Any, suffix: str) -> None:
    with gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix == ".nii.gz" else nullcontext(file) as stream:
        image.to_stream(stream)
