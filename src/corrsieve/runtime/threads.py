"""A team of threads for work that releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from numbers import Integral
from queue import SimpleQueue
from typing import TypeVar

from corrsieve.errors import InputError
from corrsieve.runtime.blas import is_blas_limited
from corrsieve.runtime.blas import single_threaded_blas as single_threaded_blas
from corrsieve.runtime.limits import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every core we may use, and -1, -2, ... count back from that."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, usable_cores() + 1 + (n_jobs or -1))


class Team:
    """The calling thread and up to `size - 1` helpers. Ctrl-C stops them between items."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.size = thread_count(n_jobs)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Do `work` on each item, starting them in order. Items may be made lazily."""
        if self.size == 1 or (isinstance(items, list) and len(items) <= 1):
            return [work(item) for item in items]
        queue, turn = enumerate(items), threading.Lock()
        results: dict[int, Result] = {}
        stopped = False

        def serve() -> None:
            nonlocal stopped
            try:
                while not stopped:
                    with turn:
                        entry = next(queue, None)
                    if entry is None:
                        return
                    results[entry[0]] = work(entry[1])
            finally:
                stopped = True

        # Some BLAS libraries keep their limit for each thread.
        assist = single_threaded_blas()(serve) if is_blas_limited() else serve
        helpers: list[Future[None]] = []
        try:
            helpers.extend(_pool(os.getpid()).submit(assist) for _ in range(self.size - 1))
            serve()
        finally:
            stopped = True
            helpers = [helper for helper in helpers if not helper.cancel()]
            wait(helpers)
        for helper in helpers:
            helper.result()
        return [results[place] for place in range(len(results))]

    def split(self, count: int, cost: float, multiple: int = 1) -> list[slice]:
        """Cut `range(count)` into pieces worth a thread each. An item takes about `cost` ns."""
        fair = -(-count // (2 * self.size))
        step = int(min(max(fair, 100e3 / cost), 20e6 / cost))
        return spans(count, max(1, -(-step // multiple)) * multiple)


def spans(count: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` items that cover `range(count)`."""
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def even_spans(count: int, longest: int) -> list[slice]:
    """As few slices as `spans` gives, of about equal length."""
    return spans(count, -(-count // -(-count // longest))) if count else []


class _Pool:
    """Threads that start on demand. `ThreadPoolExecutor` refuses work after the main one ends."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, call: Callable[[], None]) -> Future[None]:
        """Where the system grants no more threads, the call never starts."""
        future: Future[None] = Future()
        with suppress(RuntimeError):
            if not self._idle.acquire(blocking=False):
                threading.Thread(target=self._serve, name="corrsieve", daemon=True).start()
            future.add_done_callback(lambda _: self._idle.release())
            self._calls.put((future, call))
        return future

    def _serve(self) -> None:
        while True:
            self._run(*self._calls.get())

    @staticmethod
    def _run(future: Future[None], call: Callable[[], None]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                call()
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(None)


@cache
def _pool(process_id: int) -> _Pool:
    # One for each process id, because threads do not survive a fork.
    return _Pool()
