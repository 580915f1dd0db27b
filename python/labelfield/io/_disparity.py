"""Disparity maps."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import _checks
from . import _image, _tiff, _values
from ._files import PathLike, naming, suffix_of

WRITABLE = (".pfm", ".png", *_tiff.WRITABLE, ".npy")
SUFFIXES = (*WRITABLE, ".pgm")
_KITTI_SCALE = 256


def read_disparity(path: PathLike, *, scale: float | None = None) -> NDArray[np.float32]:
    """Read a disparity map.

    Parameters
    ----------
    path : path-like
        A PFM, PNG, PGM, TIFF or ``.npy``. In a PNG or a PGM, 0 is unknown.
    scale : float, optional
        What the stored values are divided by. It is 256 for a 16-bit PNG, as in KITTI. An 8-bit PNG or a PGM
        has no usual scale, so it needs one.

    Returns
    -------
    ndarray of float32
        (H, W) disparities in pixels, with NaN where unknown.
    """
    with naming("read", path) as file:
        suffix = suffix_of(file, SUFFIXES)
        stored = _image.only_page(file)
        if suffix == ".png" and stored.shape[2:] in ((2,), (4,)):
            stored = stored[..., :-1] * (stored[..., -1:] > 0)
        # Grey may be saved as colour.
        if stored.ndim == 3 and np.all(stored == stored[..., :1]):
            stored = stored[..., 0]
        if stored.ndim != 2:
            raise ValueError(f"it has shape {stored.shape}; expected one disparity a pixel")
        disparity = _values.floats(stored)
        disparity[np.isinf(disparity)] = np.nan
        if suffix in (".png", ".pgm"):
            disparity[stored == 0] = np.nan
            if scale is None and (suffix != ".png" or stored.dtype != np.uint16):
                raise ValueError("it is not a 16-bit PNG, so give its scale: the stored value of one pixel")
            scale = _KITTI_SCALE if scale is None else scale
        if scale is not None:
            disparity /= _checks.number("scale", scale, 1e-9)
        return disparity


def write_disparity(path: PathLike, disparity: ArrayLike, *, like: PathLike | None = None) -> None:
    """Write a disparity map.

    Parameters
    ----------
    path : path-like
        A PFM, TIFF, ``.npy`` or KITTI's PNG, which holds 0 to 255.996 in steps of 1/256.
    disparity : array_like
        (H, W), with NaN where unknown.
    like : path-like, optional
        A GeoTIFF whose georeferencing a TIFF takes.
    """
    with naming("write", path) as file:
        suffix = suffix_of(file, WRITABLE)
        values = _values.floats(_values.checked("disparity", disparity))
        if values.ndim != 2:
            raise ValueError(f"disparity has shape {values.shape}; expected (H, W)")
        known = np.isfinite(values)
        values[~known] = np.inf if suffix == ".pfm" else np.nan
        if suffix == ".png":
            # 0 means unknown, so a known 0 is the first step.
            values = np.maximum(_values.steps(values, _KITTI_SCALE), known)
        _image.save(file, values, like)
