"""A compressed matrix that is decoded once, however often and in whatever blocks it is read."""

import os
import shutil
import tempfile
import threading
import weakref
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.stored import RawMatrix
from corrsieve.tables.views import Transposed

_PIECE_BYTES = 16_000_000
# A copy is made once the reads have decoded the matrix this many times over.
_PATIENCE = 1.25


class Unpacked:
    """Reads from `source` until that has cost more than a plain copy in a temporary file would.

    `source.row_edges` and `source.chunk_width` say where its decoding can start.
    """

    def __init__(self, source: Any) -> None:
        self.source, self.shape, self.dtype = source, source.shape, source.dtype
        self._cells_left = _PATIENCE * self.shape[0] * self.shape[1]
        self._reader = source
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Unpacked, (self.source,)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        with self._lock:
            if self._reader is self.source:
                self._cells_left -= self._cells_decoded(rows, columns)
                if self._cells_left < 0 and self._has_room():
                    self._reader = self._copy()
        return self._reader.read(rows, columns)

    def _cells_decoded(self, rows: slice, columns: slice) -> int:
        down, across = range(self.shape[0])[rows], range(self.shape[1])[columns]
        edges, width = self.source.row_edges, self.source.chunk_width
        first = int(edges[np.searchsorted(edges, down.start, "right") - 1])
        return (down.stop - first) * (len(across) + across.start % width)

    def _has_room(self) -> bool:
        size = self.shape[0] * self.shape[1] * self.dtype.itemsize
        return 2 * size < shutil.disk_usage(tempfile.gettempdir()).free

    def _copy(self) -> Transposed:
        (height, width), cell_bytes = self.shape, self.dtype.itemsize
        handle, name = tempfile.mkstemp(prefix="corrsieve-")
        path = Path(name)
        weakref.finalize(self, _remove, path, os.getpid())
        try:
            with os.fdopen(handle, "wb") as file:
                for rows, columns in self._pieces():
                    for place, column in enumerate(self.source.read(rows, columns).T):
                        file.seek(((columns.start + place) * height + rows.start) * cell_bytes)
                        file.write(column.tobytes())
        except OSError as error:
            raise InputError(f"cannot write {path} ({error.strerror}): set TMPDIR") from error
        return Transposed(RawMatrix(path, 0, height * cell_bytes, (width, height), self.dtype))

    def _pieces(self) -> list[tuple[slice, slice]]:
        edges, chunk_width = self.source.row_edges.tolist(), self.source.chunk_width
        chunk_bytes = int(np.diff(edges).max()) * chunk_width * self.dtype.itemsize
        chunks = max(1, _PIECE_BYTES // chunk_bytes)
        down = min(chunks, len(edges) - 1)
        return [
            (slice(*rows), columns)
            for columns in spans(self.shape[1], chunks // down * chunk_width)
            for rows in pairwise([*edges[:-1:down], edges[-1]])
        ]


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to its parent.
        path.unlink(missing_ok=True)
