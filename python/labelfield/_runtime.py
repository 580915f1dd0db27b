"""Threads, the instruction set, memory and progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from . import _core
from ._input import _checks

T = TypeVar("T")


def set_num_threads(count: int) -> None:
    """Set the number of threads that each call may use. Results do not depend on it.

    Parameters
    ----------
    count : int
        From 1 to 1024, the calling thread included.
    """
    _core.set_num_threads(_checks.integer("count", count, 1, 1024))


def get_num_threads() -> int:
    """Get the number of threads that each call may use.

    Returns
    -------
    int
        As last set, or ``LABELFIELD_NUM_THREADS``, or the cores that the process may use.
    """
    return _core.get_num_threads()


def simd_level() -> str:
    """Get the instruction set in use.

    ``LABELFIELD_SIMD`` caps it, if set before the first call. Results do not depend on it.

    Returns
    -------
    str
        ``"avx512"``, ``"avx2"``, ``"neon"`` or ``"scalar"``.
    """
    return _core.simd_level()


def release_memory() -> None:
    """Give back the scratch memory, at most 256 MiB, that is kept to make the next call faster."""
    _core.release_memory()


@contextmanager
def progress_bar(show: bool, name: str, total: int | None) -> Iterator[Callable[[], object]]:
    """A function to call after each of `total` steps."""
    if not show:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=name, unit="step") as bar:
        yield bar.update


@contextmanager
def core_progress(show: bool, name: str) -> Iterator[Callable[[int, int], None] | None]:
    """For a job of the core, which says how many of its steps are done, and how many it has."""
    if not show:
        yield None
        return
    from tqdm.auto import tqdm

    def report(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    with tqdm(desc=name, unit="step") as bar:
        yield report


@contextmanager
def meanwhile(job: Callable[[], T], is_worth_it: bool) -> Iterator[Callable[[], T]]:
    """Start a short job on another thread, if there may be one. Gives the function that waits for it."""
    if not is_worth_it or get_num_threads() == 1:
        yield job
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(job).result
