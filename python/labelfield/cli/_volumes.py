"""Volumes for ``segment``, ``train``, ``refine`` and ``flow``."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from .. import io
from .._input._checks import Array, Mask
from ..io import _labels, _volume
from . import _options
from ._tasks import Formats, Task

Spacing = tuple[float, ...]

_SPACING_TOLERANCE = 0.25
FORMATS = Formats(tuple(dict.fromkeys([*_labels.WRITABLE, *_volume.WRITABLE])), ".png", takes_volumes=True)


def numbers(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split(","))


spacing_option = click.option(
    "--spacing", type=numbers, metavar="D,H,W", help="Between voxels. By default, the file's."
)


def spacing_of(task: Task, asked: Spacing | None, rank: int) -> Spacing:
    return asked or (_volume.geometry(_place(task)).spacing if rank == 3 else (1.0,) * rank)


def warn_of_other_spacing(whose: str, spacing: Spacing, learnt: float | Sequence[float]) -> None:
    own, wanted = (np.divide(each, np.min(each)) for each in (spacing, learnt))
    # Even spacing is also what a file without any has.
    if own.max() > 1 and not np.allclose(own, wanted, rtol=_SPACING_TOLERANCE):
        warnings.warn(f"{whose} spacing is {spacing}, but the model has learnt from {learnt}", stacklevel=1)


def mask_of(task: Task) -> Mask | None:
    if "mask" not in task.side_inputs:
        return None
    return _options.as_mask(io.read_volume(task.side_inputs["mask"]).voxels, 3)


def read_labels(path: Path) -> Array:
    return _labels.numbers(path, _volume.read(path, indices=True).voxels, rank=3)


def read_marks(path: Path) -> Array:
    return np.ma.filled(read_labels(path), 0)


def check(task: Task) -> None:
    for other in task.side_inputs.values():
        _volume.check_same_way_up(task.inputs[0], other)
    if task.preview:
        raise ValueError("it is a volume, which has no preview")
    for path in task.outputs.values():
        if not path.name.lower().endswith(_volume.WRITABLE):
            raise ValueError(f"it is a volume, which needs a .tif, .nii.gz or .npy output, not {path}")


def check_same_grid(task: Task, asked: Spacing | None) -> None:
    """Two volumes are compared voxel by voxel."""
    _volume.check_same_way_up(*task.inputs)
    own, other = (_volume.geometry(path).spacing for path in task.inputs)
    # Even spacing of 1 is also what a file without any has.
    if not asked and {1} not in (set(own), set(other)) and not np.allclose(own, other, rtol=0.01, atol=0):
        raise ValueError(
            f"its spacing is {own} and that of {task.inputs[1]} is {other}; "
            "resample one of them, or pass --spacing to compare them as they are"
        )


def write_labels(task: Task, labels: Array, spacing: Spacing) -> None:
    io.write_volume(task.output, _labels.compact(labels, None, ".npy"), spacing=spacing, like=_place(task))


def _place(task: Task) -> Path:
    """The file whose spacing and affine the result gets: the first input, or else its ``--image``."""
    first = task.inputs[0]
    has_place = _volume.is_nifti(first) or set(_volume.geometry(first).spacing) != {1}
    return first if has_place else task.side_inputs.get("image", first)
