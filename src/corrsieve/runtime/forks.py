"""Makes a fork wait for other threads, since a lock that they hold stays locked in the child."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

# What a search may import on its way. Each import holds a lock.
_LIBRARIES = ("corrsieve", "llvmlite", "numba", "numpy", "psutil", "scipy", "threadpoolctl")
_LONGEST_IMPORT_SECONDS = 10

_locks: list[Any] = []
_taken = threading.local()


def hold_during_forks(lock: Any) -> None:
    _locks.append(lock)


def call_in_children(reset: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _is_importing() -> bool:
    return any(
        getattr(getattr(module, "__spec__", None), "_initializing", False)
        for name, module in sys.modules.copy().items()
        if name.startswith(_LIBRARIES)
    )


def _take_locks() -> None:
    _taken.locks = []
    deadline = time.monotonic() + _LONGEST_IMPORT_SECONDS
    while threading.active_count() > 1:
        for lock in _locks:
            lock.acquire()
            _taken.locks.append(lock)
        if not _is_importing() or time.monotonic() > deadline:
            return
        _release_locks()  # The import may need them.
        time.sleep(0.01)


def _release_locks() -> None:
    while _taken.locks:
        _taken.locks.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )
