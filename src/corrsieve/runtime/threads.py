"""A team of threads for work that releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from corrsieve.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every core we may use, and -1, -2, ... count back from that."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(cores or 1, _container_cores())
    # joblib and Dask give each of their worker processes its share this way.
    with suppress(KeyError, ValueError):
        cores = min(cores, int(os.environ["OMP_NUM_THREADS"]))
    return max(1, cores + 1 + (n_jobs or -1))


@cache
def _container_cores() -> int:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return -(-int(quota) // int(period))
    except (OSError, ValueError):
        return 1 << 20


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

        helpers: list[Future[None]] = []
        try:
            helpers.extend(_pool(os.getpid()).submit(serve) for _ in range(self.size - 1))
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


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One for each process id, because threads do not survive a fork. They start on demand.
    return ThreadPoolExecutor(1024, thread_name_prefix="corrsieve")


class _BlasLimit:
    """Counts the callers that want one BLAS thread, since the setting is process-wide."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self.controller = ThreadpoolController().select(user_api="blas")
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None


@cache
def _blas_limit(process_id: int) -> _BlasLimit:
    return _BlasLimit()


_first_use = threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread, so that its idle threads do not spin against a team."""
    with _first_use:
        limit = _blas_limit(os.getpid())
    with limit.lock:
        if limit.holders == 0:
            limit.limiter = limit.controller.limit(limits=1)
        limit.holders += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.holders -= 1
            if limit.holders == 0:
                limit.limiter.restore_original_limits()
