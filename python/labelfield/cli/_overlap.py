"""Reading and writing on threads of their own, while the caller computes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Semaphore
from typing import TypeVar

T = TypeVar("T")

# How many items may wait between two threads.
_DEPTH = 4


@contextmanager
def read_ahead(items: Iterator[T]) -> Iterator[Iterator[T]]:
    """The same items, none of which may be None, fetched a few steps early."""

    def fetched() -> Iterator[T]:
        coming = deque(pool.submit(next, items, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item

    with ThreadPoolExecutor(1) as pool:
        yield fetched()


@contextmanager
def write_behind(write: Callable[[Iterator[T]], object]) -> Iterator[Callable[[T], None]]:
    """A function that hands items to `write`. A failure on either side stops the other."""
    waiting: SimpleQueue[T | None] = SimpleQueue()
    room, is_complete = Semaphore(_DEPTH), False

    def items() -> Iterator[T]:
        while (item := waiting.get()) is not None:
            room.release()
            yield item
        if not is_complete:
            raise CancelledError

    def hand_over(item: T) -> None:
        room.acquire()
        if written.done():
            written.result()
        waiting.put(item)

    with ThreadPoolExecutor(1) as pool:
        try:
            written = pool.submit(write, items())
            written.add_done_callback(lambda _: room.release())
            yield hand_over
            is_complete = True
        finally:
            waiting.put(None)
    written.result()
