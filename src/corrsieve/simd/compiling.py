"""The one way that this package compiles a function."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from corrsieve.runtime.forks import hold_during_forks
from corrsieve.simd.cache import KernelCache
from corrsieve.simd.sources import checksum

# Lets sums be vectorised, and keeps NaN and infinity meaningful.
_REORDERING = {"reassoc", "contract", "nsz"}

hold_during_forks(global_compiler_lock)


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
    kernel = numba.njit(no_cfunc_wrapper=True, **options)(function)
    source = Path(function.__code__.co_filename)
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    facts = checksum(source), function.__code__.co_firstlineno, reorder, allocates, captured
    # Code from different runs is linked by name, so the name must tell all variants apart.
    function.__qualname__ += f"_{sha256(dumps(facts)).hexdigest()[:16]}"
    kernel._cache = KernelCache(f"{function.__module__}.{function.__qualname__}", source)
    return kernel


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function that only compiled functions call, into each of its callers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(forceinline=True, **options)(function)


def outlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled functions call, and that allocates nothing."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(_nrt=False, **options)(function)
