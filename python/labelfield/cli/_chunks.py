"""Running a task through `labelfield.dask`, when its rasters do not fit in memory."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from .. import _core, get_num_threads, io
from .._input import _checks
from ..io import _image, _labels, _tiff
from . import _options
from ._run import Facts
from ._tasks import Task

# Dask would widen a result to the float64 of a plain NaN.
UNKNOWN = np.float32(np.nan)
_SIDE = 2048
_WRITABLE = (*_tiff.WRITABLE, ".npy")
_READABLE = (*_tiff.SUFFIXES, ".npy", _image.ZARR)

option = click.option(
    "--chunks",
    type=click.IntRange(32),
    metavar="SIDE",
    help=f"Work in chunks this wide.  [default: {_SIDE}, for Zarr and what does not fit in memory]",
)


def side_for(task: Task, asked: int | None, per_pixel: int, per_value: int = 0) -> int | None:
    """The side of the chunks, or None to work in memory, given the bytes that the job needs."""
    paths = (*task.inputs, *task.side_inputs.values())
    if asked or any(path.suffix.lower() == _image.ZARR for path in paths):
        return asked or _SIDE
    if (first := _image.header(paths[0])) is None:
        return None
    stored = sum(math.prod(shape) * size for shape, size in filter(None, map(_image.header, paths)))
    shape = first[0]
    scratch = per_pixel * math.prod(shape[: max(len(shape) - 1, 2)]) + per_value * math.prod(shape)
    try:
        # Decoding or masking makes a copy.
        _core.require_memory(2 * stored + scratch)
    except MemoryError:
        return _SIDE
    return None


@dataclass(frozen=True)
class Chunks:
    """A task's files, as Dask arrays."""

    task: Task
    side: int
    files: ExitStack

    def read(self, path: Path, rank: int = 2) -> Any:
        from ..io import _large

        if path.suffix.lower() not in _READABLE:
            return io.read_image(path)
        return _large.read(path, self.side, rank, self.files)

    def mask(self, option: str = "mask", rank: int = 2) -> Any:
        if option not in self.task.side_inputs:
            return None
        if (path := self.task.side_inputs[option]).suffix.lower() not in _READABLE:
            return _options.read_mask(path)
        image, meta = self.read(path, rank), np.empty((0,) * rank, bool)
        return image.map_blocks(_options.as_mask, rank, drop_axis=range(rank, image.ndim), meta=meta)

    def write(self, values: Any, valid: Any, nodata: float = np.nan, confidence: Any = None) -> Facts:
        from ..io import _large

        rasters = {self.task.output: values} | (
            {self.task.confidence: confidence} if self.task.confidence else {}
        )
        share = _large.write(rasters, valid, nodata, like=self.task.place())
        return {"shape": valid.shape, "valid": share, "chunks": valid.npartitions}

    def write_labels(self, result: Any, classes: Any, nodata: int) -> Facts:
        dtype = _labels.compact(np.array([*classes, nodata]), None, ".npy").dtype
        return self.write(result.labels.astype(dtype), result.valid, nodata)


def run(task: Task, side: int, job: Callable[[Chunks], Facts], progress: bool) -> Facts:
    if task.preview:
        raise ValueError("it is worked on in chunks, which make no preview; leave out --preview")
    for path in task.outputs.values():
        if path.suffix.lower() not in _WRITABLE:
            raise ValueError(f"it is worked on in chunks, which need a .tif or .npy output, not {path}")
    _checks.installed("dask", "dask")
    import dask
    from tqdm.dask import TqdmCallback

    with ExitStack() as files, ThreadPoolExecutor(get_num_threads()) as pool:
        files.enter_context(dask.config.set(scheduler="threads", pool=pool))
        files.enter_context(TqdmCallback(unit="task", disable=not progress))
        return job(Chunks(task, side, files))
