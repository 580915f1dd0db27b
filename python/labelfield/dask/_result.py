"""What the jobs on chunks return."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call"

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dask.base import compute

from .._results import Located, located_like

Result = TypeVar("Result", bound=Located)


@dataclass(frozen=True, eq=False, repr=False)
class LazyResult(Located, Generic[Result]):
    """The attributes of a job's usual result, with Dask arrays for its arrays.

    Each computation runs the job anew, so ask for several arrays at once, with `compute` or
    ``dask.array.store``.

    Attributes
    ----------
    valid : dask.array.Array
        As in the usual result. Each job's docstring names its other arrays.
    """

    _kind: type[Result]
    _values: dict[str, Any]

    def __post_init__(self) -> None:
        vars(self).update(self._values)

    def __getattr__(self, name: str) -> Any:
        # Tells type checkers that the attributes depend on the job.
        raise AttributeError(f"this result has no attribute {name!r}")

    def compute(self, **options: Any) -> Result:
        """Run the job once, and gather its arrays in memory.

        Parameters
        ----------
        **options
            Passed to ``dask.compute``.

        Returns
        -------
        object
            The job's usual result, such as a `labelfield.StereoResult`.
        """
        return located_like(self._kind(**compute(self._values, **options)[0]), self)

    def __repr__(self) -> str:
        return f"LazyResult({self._kind.__name__}, shape={self.valid.shape}, chunks={self.valid.chunksize})"
