"""Turn a function that pushes its results into an iterator."""

import sys
import threading
from collections.abc import Callable, Iterator
from queue import Queue
from typing import Any, TypeVar

Item = TypeVar("Item")


class _AbandonedError(Exception):
    """Unwinds the producer once nobody is listening."""


def stream(produce: Callable[[Callable[[Item], None], Callable[[], None]], None]) -> Iterator[Item]:
    """Yield what `produce(emit, heed)` emits. It runs in a thread, at most two items ahead.

    Both callbacks raise once the iterator is closed, so the producer should call `heed` often.
    """
    handover: Queue[tuple[bool, Any]] = Queue(1)
    abandoned = threading.Event()

    def heed() -> None:
        if abandoned.is_set():
            raise _AbandonedError

    def emit(item: Item) -> None:
        heed()
        handover.put((False, item))

    def run() -> None:
        failure = None
        try:
            produce(emit, heed)
        except BaseException as error:
            failure = error
        handover.put((True, failure))

    threading.Thread(target=run, name="corrsieve-stream", daemon=True).start()
    over = False
    try:
        while True:
            over, item = handover.get()
            if over:
                break
            yield item
        if item is not None:
            raise item
    finally:
        abandoned.set()
        while not over and not sys.is_finalizing():
            over = handover.get()[0]
