"""Keeps BLAS to one thread while our own threads are at work."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

from corrsieve.runtime.forks import call_in_children, hold_during_forks


def _is_set_per_thread(library: Any) -> bool:
    has_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    return library.internal_api == "mkl" or (has_openmp and sys.platform != "win32")


@lru_cache(maxsize=1)
def _by_scope(controller: Any) -> tuple[list[Any], Any, Any]:
    """The BLAS libraries that are set process-wide, a controller of the others, and one of none."""
    libraries = controller.select(user_api="blas").lib_controllers
    per_thread = [each.filepath for each in libraries if _is_set_per_thread(each)]
    shared = [each for each in libraries if each.filepath not in per_thread]
    return shared, controller.select(filepath=per_thread), controller.select(filepath=[])


class _Limit:
    """The first holder limits the libraries whose setting is process-wide, and the last undoes it.

    threadpoolctl lets only one thread at a time control such a library, and these may be two, so
    each gives control back at once.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self._before: list[tuple[Any, int]] = []
        self._per_thread: Any = None
        self._no_libraries: Any = None

    def join(self) -> Any:
        """Returns a context that limits the other libraries, for the calling thread."""
        from threadpoolctl import get_cached_controller

        with self.lock:
            if not self.holders:
                shared, self._per_thread, self._no_libraries = _by_scope(get_cached_controller())
                self._before = [(each, each.num_threads) for each in shared]
                self._set([(each, 1) for each in shared])
            self.holders.append(threading.get_ident())
        return (
            self._per_thread.limit(limits=1) if self._per_thread.lib_controllers else nullcontext()
        )

    def leave(self) -> None:
        with self.lock:
            self.holders.remove(threading.get_ident())
            self._restore()

    def forget_other_threads(self) -> None:
        self.holders = [each for each in self.holders if each == threading.get_ident()]
        self._restore()

    def _restore(self) -> None:
        if self._before and not self.holders:
            # Any other count has been chosen by the user since.
            self._set([(each, count) for each, count in self._before if each.num_threads == 1])
            self._before = []

    def _set(self, counts: list[tuple[Any, int]]) -> None:
        # Leaving this block, which limits nothing, is what gives up control.
        with self._no_libraries.limit():
            for library, count in counts:
                library.set_num_threads(count)


_limit = _Limit()
hold_during_forks(_limit.lock)
call_in_children(_limit.forget_other_threads)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread, so that its idle threads do not spin against a team."""
    in_this_thread = _limit.join()
    try:
        with in_this_thread:
            yield
    finally:
        _limit.leave()


def is_blas_limited() -> bool:
    return threading.get_ident() in _limit.holders
