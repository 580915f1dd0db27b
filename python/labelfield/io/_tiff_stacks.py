"""The spacing of a TIFF stack's voxels, as ImageJ and OME record it."""

from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np

from .._input._checks import Array
from . import _values
from ._tiff import CLASSIC_SIZE, opened, writer

_IMAGEJ_TYPES = np.uint8, np.uint16, np.int16, np.float32
_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9}
# ImageJ's metadata are ASCII.
_MICRONS = "um", "micron", "microns", "\\u00B5m"


class Geometry(NamedTuple):
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    unit: str | None = None


def geometry(path: Path) -> Geometry:
    with opened(path) as tiff:
        if (
            tiff.ome_metadata
            and (pixels := ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")) is not None
        ):
            sizes = [float(pixels.get(f"PhysicalSize{axis}", 1)) for axis in "ZYX"]
            units: list[Any] = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
            if "PhysicalSizeX" not in pixels.attrib:
                return Geometry()
        elif (facts := tiff.imagej_metadata) is not None:
            across, down = tiff.pages.first.resolution
            sizes = [float(facts.get("spacing", 1)), 1 / (down or 1), 1 / (across or 1)]
            units = [facts.get(name, facts.get("unit")) for name in ("zunit", "yunit", "unit")]
        else:
            return Geometry()
    units = ["µm" if unit in _MICRONS else unit for unit in units]
    if all(unit in _METRES for unit in units):
        sizes = [size * (_METRES[unit] / _METRES[units[-1]]) for size, unit in zip(sizes, units, strict=True)]
    return Geometry(tuple(abs(size) or 1.0 for size in sizes), units[-1])


def write(file: BinaryIO, voxels: Array, place: Geometry, is_ome: bool) -> None:
    """For ImageJ if it can hold the voxels, since more programs read that, and otherwise as OME-TIFF."""
    # Neither has 64-bit whole numbers or 16-bit floats.
    if voxels.dtype in (np.int64, np.uint64):
        voxels = _values.whole(voxels, (np.int32, np.uint32))
    voxels = voxels.astype(np.float32) if voxels.dtype == np.float16 else voxels
    is_big = voxels.nbytes > CLASSIC_SIZE
    is_ome = is_ome or is_big or voxels.dtype not in _IMAGEJ_TYPES
    depth, down, across = place.spacing
    metadata: dict[str, Any] = {"axes": "ZYX" if voxels.ndim == 3 else "ZCYX"}
    if is_ome:
        for axis, size in zip("ZYX", place.spacing, strict=True):
            metadata |= {
                f"PhysicalSize{axis}": size,
                f"PhysicalSize{axis}Unit": place.unit if place.unit in _METRES else "pixel",
            }
    else:
        metadata |= {"spacing": depth, "unit": "um" if place.unit == "µm" else place.unit or "pixel"}
    with writer(file, is_big, imagej=not is_ome, ome=is_ome) as tiff:
        tiff.write(
            voxels if voxels.ndim == 3 else np.moveaxis(voxels, 3, 1),
            photometric="minisblack",
            resolution=None if is_ome else (1 / across, 1 / down),
            compression="zlib",
            compressionargs={"level": 1},
            metadata=metadata,
        )
