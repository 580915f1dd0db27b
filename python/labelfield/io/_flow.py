"""Optical flow."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input._checks import Array
from . import _image, _tiff, _values
from ._files import PathLike, naming, replacing, suffix_of

SUFFIXES = (".flo", ".png", ".pfm", *_tiff.WRITABLE, ".npy")
_FLO_HEADER = struct.Struct("<4sii")
_FLO_TAG = b"PIEH"
# In a .flo, anything from here on is unknown.
_FLO_LIMIT = 1e9
_KITTI_SCALE, _KITTI_ZERO = 64, 2**15


def read_flow(path: PathLike) -> NDArray[np.float32]:
    """Read a field of flow vectors.

    Parameters
    ----------
    path : path-like
        A ``.flo``, KITTI's PNG, PFM, TIFF or ``.npy``.

    Returns
    -------
    ndarray of float32
        (H, W, 2) as (u, v), with NaN where unknown.
    """
    with naming("read", path) as file:
        suffix = suffix_of(file, SUFFIXES)
        stored = _read_flo(file) if suffix == ".flo" else _image.only_page(file, indices=True)
        if suffix == ".png":
            if stored.dtype != np.uint16 or stored.shape[2:] != (3,):
                raise ValueError("expected KITTI's three channels of 16 bits")
            stored = np.where(stored[..., 2:], (stored[..., :2] - float(_KITTI_ZERO)) / _KITTI_SCALE, np.nan)
        elif stored.shape[2:] != (3 if suffix == ".pfm" else 2,):
            raise ValueError(f"it has shape {stored.shape}; expected (u, v) at each pixel")
        flow = _values.floats(stored[..., :2])
        flow[~np.isfinite(flow).all(axis=2)] = np.nan
        return flow


def write_flow(path: PathLike, flow: ArrayLike, *, like: PathLike | None = None) -> None:
    """Write a field of flow vectors.

    Parameters
    ----------
    path : path-like
        A ``.flo``, PFM, TIFF, ``.npy`` or KITTI's PNG, which holds -512 to 511.98 in steps of 1/64.
    flow : array_like
        (H, W, 2), with NaN where unknown.
    like : path-like, optional
        A GeoTIFF whose georeferencing a TIFF takes.
    """
    with naming("write", path) as file:
        suffix = suffix_of(file, SUFFIXES)
        values = _values.floats(_values.checked("flow", flow))
        if values.shape[2:] != (2,):
            raise ValueError(f"flow has shape {values.shape}; expected (H, W, 2)")
        known = np.isfinite(values).all(axis=2)
        values[~known] = np.nan
        if suffix == ".flo":
            _write_flo(file, values)
        elif suffix == ".png":
            _image.save(file, np.dstack([_values.steps(values, _KITTI_SCALE, _KITTI_ZERO), known]))
        else:
            _image.save(file, np.dstack([values, np.zeros_like(known)]) if suffix == ".pfm" else values, like)


def _read_flo(path: Path) -> Array:
    data = path.read_bytes()
    if len(data) < _FLO_HEADER.size or not data.startswith(_FLO_TAG):
        raise ValueError("it does not start as a .flo does")
    _, width, height = _FLO_HEADER.unpack_from(data)
    if min(width, height) < 1 or len(data) != _FLO_HEADER.size + 8 * width * height:
        raise ValueError(f"its {len(data)} bytes do not match the {width}×{height} pixels that it declares")
    flow = np.frombuffer(data, "<f4", offset=_FLO_HEADER.size).reshape(height, width, 2)
    return np.where(np.abs(flow) < _FLO_LIMIT, flow, np.nan)


def _write_flo(path: Path, flow: Array) -> None:
    if np.any(np.abs(flow) >= _FLO_LIMIT):
        raise ValueError(f"the format takes values of {_FLO_LIMIT:g} or more for unknown: write a .tif")
    with replacing(path) as file:
        file.write(_FLO_HEADER.pack(_FLO_TAG, flow.shape[1], flow.shape[0]))
        file.write(np.nan_to_num(flow, nan=10 * _FLO_LIMIT).astype("<f4").tobytes())
