"""A classifier as a ``.npz`` of plain arrays."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._input import _checks
from .._input._checks import Array
from .._input._images import Range
from .._input._intensity import Brightness
from ..features._multiscale import Pyramid
from ._model import MAX_CHANNELS, MAX_CLASSES, Ferns, Learnt, Viewer

# The features are part of the format: a release that changes them must still compute these.
VERSION = 1
NAME = "what the classifier has learnt from"
_VERSION_KEY = "labelfield_pixel_classifier"
_LARGEST = 2**26
# Each array's dtype and number of axes.
_ARRAYS = {
    "classes": (np.int32, 1),
    "spacing": (np.float64, 1),
    "bands": (np.bool_, 0),
    "value_range": (np.float64, 1),
    "dtype": (np.str_, 0),
    "brightness": (np.float64, 1),
    "curves": (np.float64, 2),
    "knots": (np.float64, 2),
    "mixing": (np.float32, 2),
    "features": (np.uint16, 2),
    "thresholds": (np.uint8, 2),
    "leaves": (np.uint8, 3),
    "base": (np.float32, 2),
}


class Training(NamedTuple):
    """What was learnt, and what the images were like."""

    learnt: Learnt
    bands: bool
    brightness: Brightness
    value_range: Range | None


def write(path: str | os.PathLike[str], training: Training) -> None:
    # Only now, since labelfield.io is slow to load.
    from ..io import _files

    with _files.naming("write", path) as target:
        _files.suffix_of(target, [".npz"])
        with _files.replacing(target) as file:
            np.savez_compressed(file, **to_arrays(training))  # type: ignore[arg-type]


def read(path: str | os.PathLike[str]) -> Training:
    import zipfile

    from ..io import _files

    with _files.naming("read", path) as source, source.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is damaged, or not a .npz; expected what PixelClassifier.save wrote")
        with zipfile.ZipFile(file) as members:
            if sum(member.file_size for member in members.infolist()) > _LARGEST:
                raise ValueError(f"it holds over {_LARGEST} bytes; expected what PixelClassifier.save wrote")
        with np.lib.npyio.NpzFile(file) as arrays:
            return from_arrays(arrays)


def to_arrays(training: Training) -> dict[str, Array]:
    learnt, curves = training.learnt, training.learnt.viewer.scale["curves"]
    values = {
        "classes": learnt.classes,
        "spacing": learnt.viewer.pyramid.spacing,
        "bands": training.bands,
        "value_range": training.value_range or (),
        "dtype": training.brightness.dtype,
        "brightness": (training.brightness.peak, training.brightness.usual),
        "curves": [(len(curve["knots"]), curve["origin"], curve["unit"]) for curve in curves],
        "knots": [knot for curve in curves for knot in curve["knots"]],
        "mixing": learnt.viewer.mixing,
        **learnt.ferns._asdict(),
    }
    return {_VERSION_KEY: np.array(VERSION)} | {
        name: np.array(values[name], _ARRAYS[name][0]) for name in values
    }


def from_arrays(stored: Mapping[str, Array]) -> Training:
    if _VERSION_KEY not in stored:
        raise ValueError("it is not a pixel classifier; expected what PixelClassifier.save wrote")
    if (version := int(stored[_VERSION_KEY])) > VERSION:
        raise ValueError(
            f"it is in format {version}, and this release reads up to {VERSION}; upgrade labelfield"
        )
    arrays: dict[str, Array] = {}
    for name, (dtype, rank) in _ARRAYS.items():
        _require(
            name,
            name in stored and (given := np.asarray(stored[name])).dtype.type is dtype and given.ndim == rank,
        )
        arrays[name] = np.array(given, dtype, order="C")
        _require(name, given.dtype.kind != "f" or np.isfinite(given).all())

    classes, mixing, curves = arrays["classes"], arrays["mixing"], arrays["curves"]
    _require("classes", 1 <= len(classes) <= MAX_CLASSES and (np.diff(classes, prepend=0) > 0).all())
    _require("spacing", len(arrays["spacing"]) in (2, 3))
    ends = arrays["value_range"].tolist()
    _require("value_range", not ends or (len(ends) == 2 and ends[0] < ends[1]))
    _require("brightness", len(arrays["brightness"]) == 2)
    _require("mixing", 1 <= len(mixing) <= MAX_CHANNELS and mixing.shape[1] > 1)
    _require("mixing", arrays["bands"] or mixing.shape[1] - 1 in (1, 3))
    _require("curves", curves.shape in ((1, 3), (mixing.shape[1] - 1, 3)) and curves[:, 0].min() >= 2)
    _require("knots", arrays["knots"].shape == (curves[:, 0].sum(), 2))
    knots = np.split(arrays["knots"], np.cumsum(curves[:-1, 0]).astype(int))
    _require("knots", all(len(own) >= 2 and (own[1:] >= own[:-1]).all() for own in knots))
    _require("leaves", len(arrays["leaves"]) == len(classes) - 1)
    scale = [
        {"knots": list(map(tuple, own.tolist())), "origin": origin, "unit": unit}
        for own, (_, origin, unit) in zip(knots, curves.tolist(), strict=True)
    ]
    pyramid = Pyramid(tuple(_checks.spacing(arrays["spacing"].tolist(), len(arrays["spacing"]))))
    ferns = Ferns(*(arrays[name] for name in Ferns._fields))
    # The core checks the ferns against each other, and against the features.
    pyramid.features(np.zeros((1, 1, 1, len(mixing)), np.float32)).costs(ferns, [(0, 1)] * 3)
    brightness = Brightness(NAME, str(arrays["dtype"]), *arrays["brightness"].tolist())
    learnt = Learnt(classes, Viewer({"curves": scale}, mixing, pyramid), ferns)
    return Training(learnt, bool(arrays["bands"]), brightness, (ends[0], ends[1]) if ends else None)


def _require(name: str, is_sound: object) -> None:
    if not is_sound:
        raise ValueError(f"it is damaged: its array {name!r} is missing or makes no sense")
