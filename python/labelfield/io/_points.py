"""Point clouds."""

import numpy as np
from numpy.typing import ArrayLike

from .._input import _checks
from .._input._checks import Array
from . import _values
from ._files import PathLike, naming, replacing, suffix_of

WRITABLE = (".ply",)


def write_points(path: PathLike, points: ArrayLike, colours: ArrayLike | None = None) -> None:
    """Write a point cloud as a binary PLY, without the points that are NaN, infinite or masked.

    Parameters
    ----------
    path : path-like
        A name that ends in ``.ply``.
    points : array_like
        (..., 3) coordinates, as from `labelfield.stereo.points`. They are stored as float32, or if given as
        float64, as that.
    colours : array_like, optional
        A grey or RGB colour for each point, such as the left image: whole numbers from 0 to 255, uint16, or
        floats from 0 to 1. Alpha is left out.
    """
    with naming("write", path) as target:
        suffix_of(target, WRITABLE)
        given = _checks.real_array("points", points)
        if given.ndim < 2 or given.shape[-1] != 3:
            raise ValueError(f"points has shape {given.shape}; expected (..., 3)")
        places = _checks.hidden_as_nan(points, given).reshape(-1, 3)
        kept = np.isfinite(places[:, 0]) & np.isfinite(places[:, 1]) & np.isfinite(places[:, 2])
        # Map coordinates lose their decimetres in float32.
        kind, dtype = ("float", "<f4") if np.can_cast(given.dtype, np.float32) else ("double", "<f8")
        fields, properties = [("place", dtype, 3)], [f"{kind} {axis}" for axis in "xyz"]
        if colours is not None:
            fields.append(("colour", "u1", 3))
            properties += [f"uchar {name}" for name in ("red", "green", "blue")]
        vertices = np.empty(np.count_nonzero(kept), fields)
        vertices["place"] = places.compress(kept, axis=0)
        if colours is not None:
            vertices["colour"] = _bytes(_one_a_row(colours, given.shape[:-1]).compress(kept, axis=0))
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
        header += [*(f"property {each}" for each in properties), "end_header\n"]
        with replacing(target) as file:
            file.write("\n".join(header).encode())
            file.write(vertices.data)


def _one_a_row(colours: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Each point's grey, or its red, green and blue."""
    given = _checks.real_array("colours", colours)
    channels = given.shape[len(shape) :] or (1,)
    if given.shape[: len(shape)] != shape or channels not in ((1,), (2,), (3,), (4,)):
        raise ValueError(f"colours has shape {given.shape}; expected {shape} or {(*shape, 3)}")
    return given.reshape(-1, *channels)[:, : 3 if channels[0] > 2 else 1]


def _bytes(colours: Array) -> Array:
    if not colours.size:
        return colours
    if colours.dtype.kind == "u" and colours.dtype.itemsize == 2:
        return colours >> 8
    if colours.dtype.kind in "fb":
        if not 0 <= colours.min() <= colours.max() <= 1:
            raise ValueError(
                f"colours span {colours.min():g} to {colours.max():g}; expected floats from 0 to 1"
            )
        return np.asarray(np.rint(colours * np.float32(255)))
    return _values.whole(colours, [np.uint8])
