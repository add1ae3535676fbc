"""Compiled code on disk. Whatever goes wrong here is a miss.

Numba's own cache numbers its files without a lock and trusts what it loads. Here each entry is one
file, named for all that its code depends on, written by rename, and checked before it is used.
"""

import logging
import os
import pickle
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from corrsieve.simd import cpu
from corrsieve.simd.sources import changed_since_import

_SUFFIX = ".corrsieve"
_KEPT_SECONDS = 30 * 24 * 3600
_LARGE_ENTRY_BYTES = 1 << 20
_TOOLS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS = numba.config.OPT, numba.config.BOUNDSCHECK
_MACHINE = repr((cpu.TRIPLE, cpu.NAME, sorted(cpu.FEATURES), _TOOLS, _SETTINGS))


class KernelCache(NullCache):
    """The entries of one function. `edition` must change whenever its code would."""

    def __init__(self, edition: str, source: Path) -> None:
        self._edition, self._source = edition, source

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._name(signature)
        for folder in _folders():
            with suppress(Exception):
                return CompileResult._rebuild(context, *pickle.loads(_read(folder / name)))
        _explain_pause()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Dynamic globals are addresses in this process.
        if result.library.has_dynamic_globals or changed_since_import(self._source):
            return
        content = dumps(result._reduce())
        for folder in _folders():
            with suppress(OSError):
                _remove_unused(folder)
                _write(folder / self._name(signature), content)
                break

    def _name(self, signature: Any) -> str:
        key = repr((self._edition, signature, _MACHINE))
        return sha256(key.encode()).hexdigest()[:32] + _SUFFIX


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR)]
    return [Path(__file__).parent / "__pycache__", Path(user_cache_dir("numba", False))]


def _seal(entry: Path, content: bytes) -> bytes:
    return sha256(entry.name.encode() + content).digest()


def _read(entry: Path) -> bytes:
    stored = entry.read_bytes()
    seal, content = stored[:32], stored[32:]
    if seal != _seal(entry, content):
        raise OSError(f"{entry} is damaged")
    with suppress(OSError):
        os.utime(entry)
    return content


def _write(entry: Path, content: bytes) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    draft = entry.with_stem(uuid.uuid4().hex)
    try:
        draft.write_bytes(_seal(entry, content) + content)
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _remove_unused(folder: Path) -> None:
    for entry in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                entry.unlink()


def _has_room(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_LARGE_ENTRY_BYTES))
        return True
    return False


@cache
def _explain_pause() -> None:
    when = ", once."
    if not any(map(_has_room, _folders())):
        when = (
            f" in every run, because it cannot write to {_folders()[-1]}."
            " Set NUMBA_CACHE_DIR to a folder that has room for the code."
        )
    logging.getLogger("corrsieve").warning(
        "corrsieve is compiling for this CPU. That takes a few seconds%s", when
    )
