"""Running a function on overlapping chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, no-any-return"

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from .._arrays import Window, from_windows, lengths, spans
from .._input._checks import Array
from ._threads import one_thread

# Smaller chunks would cost more to schedule than to compute.
_SMALLEST_SIDE = 32


class Tiling:
    """Equal chunks, about as large as those of `array`, over as many axes as `overlap` has.

    Chunks and windows start at multiples of `step`, or of one for each axis, so
    that their pyramids are parts of the whole one.
    """

    def __init__(self, array: da.Array, overlap: Sequence[float], step: int | Sequence[int] = 1) -> None:
        self._chunks: list[list[slice]] = []
        self._windows: list[list[slice]] = []
        steps = [step] * len(overlap) if isinstance(step, int) else step
        for length, given, reach, unit in zip(array.shape, array.chunksize, overlap, steps, strict=False):
            margin = unit * math.ceil(min(reach, length) / unit)
            side = unit * math.ceil(max(given, margin, _SMALLEST_SIDE) / unit)
            self._chunks.append(spans(length, side, 0))
            self._windows.append(spans(length, side, margin))

    def cut(self, array: da.Array) -> da.Array:
        """An array whose blocks are the windows of `array`, whole along its further axes."""
        for axis, windows in enumerate(self._windows):
            pieces = [array[(slice(None),) * axis + (window,)].rechunk({axis: -1}) for window in windows]
            array = da.concatenate(pieces, axis)
        return array.rechunk(dict.fromkeys(range(len(self._windows), array.ndim), -1))

    def each(self, function: Callable[..., Any], *inputs: Any, dtype: Any = object) -> da.Array:
        """An array whose blocks are ``function(window, *inputs)``, which may be any object.

        Inputs that come from `cut` or `each` arrive block by block, and any others whole.
        """
        counts = tuple(map(len, self._chunks))
        numbers = da.from_array(np.arange(math.prod(counts)).reshape(counts), chunks=1)
        pairs = [
            (value, tuple(range(value.ndim)) if isinstance(value, da.Array) else None)
            for value in (numbers, *inputs)
        ]
        return da.blockwise(
            partial(self._run, function),
            tuple(range(len(counts))),
            *(part for pair in pairs for part in pair),
            adjust_chunks={axis: lengths(chunks) for axis, chunks in enumerate(self._chunks)},
            align_arrays=False,
            concatenate=True,
            meta=np.empty((0,) * len(counts), dtype),
            token="labelfield",
        )

    def survey(
        self, measure: Callable[..., Any], combine: Callable[[list[Any]], Any], *inputs: Any
    ) -> Delayed:
        """A figure of the whole array: `combine` of the list of what `measure` gives on `each` chunk."""
        return delayed(combine)(self.each(measure, *inputs).to_delayed().ravel().tolist())

    def gather(self, measure: Callable[..., Any], combine: Callable[[list[Any]], Any], *inputs: Any) -> Any:
        """A `survey`, computed now. In the job's graph, it would make Dask hold every chunk for the job."""
        return self.survey(measure, combine, *inputs).compute()

    def map(
        self, job: Callable[..., Sequence[Array]], fields: dict[str, Any], *inputs: Any
    ) -> dict[str, da.Array]:
        """The arrays that `job` gives on `each` window, cropped and joined. `fields` has their dtypes."""
        record = np.dtype(list(fields.items()), align=True)
        records = self.each(partial(_cropped, job, record), *inputs, dtype=record)
        return {name: records[name].map_blocks(np.ascontiguousarray) for name in fields}

    def _run(self, function: Callable[..., Any], number: Array, *inputs: Any) -> Any:
        place = np.unravel_index(number.item(), tuple(map(len, self._chunks)))
        boxes = (
            tuple(spans[index] for spans, index in zip(axes, place, strict=True))
            for axes in (self._windows, self._chunks)
        )
        with one_thread():
            return function(Window(*boxes), *inputs)


def join(pieces: Sequence[tuple[Window, Array]]) -> Array:
    """The whole array, in memory, from the values of each window in a survey's order."""
    values = (own for _, own in pieces)
    return from_windows(lambda _: [next(values)], [window for window, _ in pieces])[0]


def _cropped(
    job: Callable[..., Sequence[Array]], record: np.dtype[Any], window: Window, *inputs: Any
) -> Array:
    records = np.empty(lengths(window.core), record)
    for name, values in zip(record.names or (), job(window, *inputs), strict=True):
        records[name] = values[window.core]
    return records
