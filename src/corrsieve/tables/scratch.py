"""Scratch files, which have no name, and so vanish with the process however that ends."""

import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.mapping import LARGE_PAGE, Lines, Some, count, within
from corrsieve.tables.storage import ALL, StoredMatrix

PAGE_BYTES = 4096


def has_scratch_room(size: float) -> bool:
    """Whether a file of this size leaves half of the free space."""
    try:
        return 2 * size < shutil.disk_usage(tempfile.gettempdir()).free
    except OSError:
        return False


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot keep a scratch file in {tempfile.tempdir or 'any folder'} ({error.strerror}): "
            "set TMPDIR, or raise max_memory"
        ) from error


class Scratch:
    """It is written by calls, since a full disk would end a process that wrote to a mapping."""

    def __init__(self) -> None:
        with _explaining():
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.size, self._lock = 0, threading.Lock()

    def write(self, data: Any, offset: int | None = None) -> int:
        """Write contiguous data at `offset`, or else at the end. Returns where it begins."""
        rest = np.frombuffer(data, np.uint8)
        with self._lock, _explaining():
            offset = self.size if offset is None else offset
            self.size = max(self.size, offset + len(rest))
            self.file.seek(offset)
            while len(rest):
                rest = rest[self.file.write(rest.data) :]
        return offset

    def mapped(self) -> mmap.mmap:
        with _explaining():
            return mmap.mmap(self.file.fileno(), self.size)


def release(mapping: mmap.mmap, start: int, stop: int) -> None:
    """Let go of pages that were read, and of those that the system mapped along with them."""
    if hasattr(mmap, "MADV_DONTNEED"):
        start -= start % LARGE_PAGE
        if start < len(mapping):
            mapping.madvise(mmap.MADV_DONTNEED, start, stop - start + -stop % LARGE_PAGE)


class _Tile(NamedTuple):
    rows: slice
    columns: slice
    lines: Lines
    by_columns: bool


class ScratchMatrix:
    """A matrix that is written to a scratch file tile by tile, each in its own type and order.

    It has no address, so it pickles as its values.
    """

    has_address = False

    def __init__(self, shape: tuple[int, int], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self._scratch, self._tiles = Scratch(), list[_Tile]()

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        matrix = cls((len(values), values.shape[1]), values.dtype)
        matrix.add(0, 0, values)
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return by_value(self)

    @property
    def grain(self) -> tuple[int, int]:
        page = PAGE_BYTES // self.dtype.itemsize
        return (page, 1) if not self._tiles or self._tiles[0].by_columns else (1, page)

    def add(self, top: int, left: int, block: np.ndarray) -> None:
        if not block.size:
            return
        by_columns = block.strides[0] < block.strides[1] or block.shape[1] == 1
        values = np.ascontiguousarray(block.T if by_columns else block)
        lines = Lines(self._scratch.write(values), values[0].nbytes, values.dtype)
        rows, columns = slice(top, top + len(block)), slice(left, left + block.shape[1])
        self._tiles.append(_Tile(rows, columns, lines, by_columns))

    def read(self, rows: Some, columns: Some) -> np.ndarray:
        rows, columns = within(rows, self.shape[0]), within(columns, self.shape[1])
        shape = count(rows), count(columns)
        block = np.empty(shape, self.dtype, order="F" if self.grain[1] == 1 else "C")
        for tile in self._tiles:
            across, own_columns = shared_part(columns, tile.columns)
            if across.start == across.stop:
                continue
            down, own_rows = shared_part(rows, tile.rows)
            if tile.by_columns:
                tile.lines.copy(self._scratch.file, own_columns, own_rows, block[down, across].T)
            else:
                tile.lines.copy(self._scratch.file, own_rows, own_columns, block[down, across])
        return block

    pick = read


def by_value(matrix: StoredMatrix) -> tuple[Any, ...]:
    """How a matrix without an address is pickled."""
    return ScratchMatrix.of, (matrix.read(ALL, ALL),)


def shared_part(some: Some, run: slice) -> tuple[slice, Some]:
    """What lies in both: as places in `some`, and as places in `run`."""
    if isinstance(some, slice):
        start = max(some.start, run.start)
        stop = max(start, min(some.stop, run.stop))
        return (
            slice(start - some.start, stop - some.start),
            slice(start - run.start, stop - run.start),
        )
    places = slice(*some.searchsorted([run.start, run.stop]).tolist())
    return places, some[places] - run.start
