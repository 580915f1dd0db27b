"""Dask runs a task on each core, so a task's kernels must not use every core too."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .._runtime import get_num_threads, set_num_threads

_lock = threading.Lock()
# The count that each running task found. Only the first one's is the user's.
_found: list[int] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """Set the process's thread count to 1, until the last task that asks for that has ended."""
    with _lock:
        _found.append(get_num_threads())
        set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            set_num_threads(_found.pop())
