"""Running a function on overlapping chunks."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, no-any-return"

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from .._input._checks import Array
from ._threads import one_thread

# Smaller chunks would cost more to schedule than to compute.
_SMALLEST_SIDE = 32

Box = tuple[slice, ...]


class Window(NamedTuple):
    """What a task reads: a chunk, and the overlap around it."""

    place: Box
    """In the whole array."""
    chunk: Box
    """Likewise."""

    @property
    def shape(self) -> tuple[int, ...]:
        return _lengths(self.place)

    @property
    def core(self) -> Box:
        """The chunk's place in the window."""
        spans = zip(self.chunk, self.place, strict=True)
        return tuple(slice(inner.start - outer.start, inner.stop - outer.start) for inner, outer in spans)

    def halved(self, times: int) -> "Window":
        return Window(*(tuple(slice(s.start >> times, -(-s.stop >> times)) for s in box) for box in self))


class Tiling:
    """Equal chunks, about as large as those of `array`, over as many axes as `overlap` has.

    Chunks and windows start at multiples of `step`, so that their pyramids are parts of the whole one.
    """

    def __init__(self, array: da.Array, overlap: Sequence[float], step: int = 1) -> None:
        self._chunks: list[list[slice]] = []
        self._windows: list[list[slice]] = []
        for length, given, reach in zip(array.shape, array.chunksize, overlap, strict=False):
            margin = step * math.ceil(min(reach, length) / step)
            side = step * math.ceil(max(given, margin, _SMALLEST_SIDE) / step)
            starts = range(0, length, side)
            self._chunks.append([slice(at, min(at + side, length)) for at in starts])
            self._windows.append(
                [slice(max(at - margin, 0), min(at + side + margin, length)) for at in starts]
            )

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
            adjust_chunks={axis: _lengths(chunks) for axis, chunks in enumerate(self._chunks)},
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
    last, values = pieces[-1]
    whole = np.empty([span.stop for span in last.chunk] + list(values.shape[len(last.chunk) :]), values.dtype)
    for window, values in pieces:
        whole[window.chunk] = values[window.core]
    return whole


def _lengths(spans: Sequence[slice]) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in spans)


def _cropped(
    job: Callable[..., Sequence[Array]], record: np.dtype[Any], window: Window, *inputs: Any
) -> Array:
    records = np.empty(_lengths(window.core), record)
    for name, values in zip(record.names or (), job(window, *inputs), strict=True):
        records[name] = values[window.core]
    return records
