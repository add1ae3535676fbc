"""The one way that this package compiles a function."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from corrsieve.simd.sources import checksum

# Lets sums be vectorised, and keeps NaN and infinity meaningful.
_REORDERING = {"reassoc", "contract", "nsz"}


def compiled(
    function: Callable[..., Any] | None = None, *, reorder: bool = False, allocates: bool = True
) -> Any:
    """Compile on first call, release the GIL, and cache on disk wherever a folder is writable.

    `reorder=True` allows floating-point sums in any order, so their last bits depend on the CPU.
    `allocates=False` drops reference counting, which makes views and helper calls free.
    """
    if function is None:
        return partial(compiled, reorder=reorder, allocates=allocates)
    options = {"nogil": True, "error_model": "numpy", "fastmath": _REORDERING if reorder else False}
    options["_nrt"] = allocates
    # Numba's cache misses a change to a callee in another file, but goes by this name.
    function.__qualname__ += f"_{checksum(Path(function.__code__.co_filename))}"
    try:
        return numba.njit(cache=True, no_cfunc_wrapper=True, **options)(function)
    except RuntimeError:
        return numba.njit(no_cfunc_wrapper=True, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function that only compiled functions call, into each of its callers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(forceinline=True, **options)(function)


def outlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled functions call, and that allocates nothing."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(_nrt=False, **options)(function)


class _CompileNotice(event.Listener):
    """Explains the pause, once, when one of our functions is not in the cache."""

    told = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.told and module.startswith("corrsieve."):
            self.told = True
            logging.getLogger("corrsieve").warning(
                "corrsieve is compiling for this CPU. That takes a few seconds, once."
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompileNotice())
