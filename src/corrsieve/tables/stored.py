"""Matrices that stay in their files. Each pickles as its address, and reads a block at a time."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError, TooLargeError, explaining
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.threads import spans
from corrsieve.tables.blocks import join, plain_dtype
from corrsieve.tables.frames import arrow_blocks
from corrsieve.tables.mapping import Lines, Some, count, within
from corrsieve.tables.scratch import PAGE_BYTES
from corrsieve.tables.stamps import ANY_FILE, Stamp
from corrsieve.tables.storage import StoredMatrix
from corrsieve.tables.views import Transposed, pick_by_windows

LARGE_BYTES = 64_000_000
_WINDOW_BYTES = 1 << 20
_PARQUET_COLUMNS_AT_ONCE = 8
_PARQUET_BATCH_ROWS = 1 << 16
# The defaults refuse a sound file of some 430,000 columns, or of 50,000 long names.
THRIFT_LIMITS = {"thrift_string_size_limit": 2**31 - 1, "thrift_container_size_limit": 2**31 - 1}
_MOST_SMALL_CHUNKS = 1_000_000
_SMALL_CHUNK_BYTES = 64_000
# A Zarr array past either of these is refused if its store is far too small to hold it.
_SLOW_BYTES, _SLOW_CHUNKS = 10**9, 10_000
_BEST_COMPRESSION = 10_000


@dataclass(frozen=True)
class RawMatrix:
    """Rows of numbers that lie `row_bytes` apart in a file."""

    path: Path
    offset: int
    row_bytes: int
    shape: tuple[int, int]
    stored_dtype: np.dtype
    stamp: Stamp = ANY_FILE

    @property
    def dtype(self) -> np.dtype:
        return plain_dtype(self.stored_dtype)

    @property
    def grain(self) -> tuple[int, int]:
        return 1, PAGE_BYTES // self.stored_dtype.itemsize

    def read(self, rows: Some, columns: Some) -> np.ndarray:
        (height, width), lines = self.shape, Lines(self.offset, self.row_bytes, self.stored_dtype)
        rows, columns = within(rows, height), within(columns, width)
        block = np.empty((count(rows), count(columns)), self.dtype)
        end = self.offset + (height - 1) * self.row_bytes + width * self.stored_dtype.itemsize
        with explaining(self.path), self.path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size < end:
                raise InputError("it was cut short while it was being read")
            with self.stamp.guard(file.fileno()):
                lines.copy(file, rows, columns, block)
        return block

    pick = read


def raw_matrix(array: np.ndarray, path: Path, offset: int) -> StoredMatrix | None:
    """The stored form of a mapped `array` that starts at `offset`, if it is large and plain."""
    if array.ndim != 2 or array.dtype.kind not in "biuf" or array.nbytes <= LARGE_BYTES:
        return None
    for view, arrange in ((array, lambda matrix: matrix), (array.T, Transposed)):
        (n_rows, width), (row_bytes, cell_bytes) = view.shape, view.strides
        if cell_bytes == view.itemsize and row_bytes >= width * cell_bytes:
            shape = n_rows, width
            return arrange(RawMatrix(path, offset, row_bytes, shape, view.dtype, Stamp.of(path)))
    return None


def file_behind(array: np.memmap) -> StoredMatrix | None:
    """The stored form of a memmap, where the system confirms that its file holds the same bytes.

    The memmap's own `filename` and `offset` would not do: a view keeps its parent's offset, and the
    file may since have been replaced.
    """
    maps = Path("/proc/self/maps")
    if array.nbytes <= LARGE_BYTES or not maps.exists():
        return None
    address = array.ctypes.data
    for line in maps.read_text(errors="surrogateescape").splitlines():
        span, access, offset, _, _, *name = line.split(maxsplit=5)
        start, stop = (int(end, 16) for end in span.split("-"))
        if start <= address < stop and access.endswith("s") and name and Path(name[0]).is_file():
            return raw_matrix(array, Path(name[0]), int(offset, 16) + address - start)
    return None


@dataclass(frozen=True)
class ZarrMatrix:
    array: Any
    stamp: Stamp = ANY_FILE

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return plain_dtype(self.array.dtype)

    @cached_property
    def row_edges(self) -> np.ndarray:
        return np.r_[0 : self.shape[0] : self.array.chunks[0], self.shape[0]]

    @property
    def chunk_width(self) -> int:
        return self.array.chunks[1]

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        with explaining(self.array.store_path):
            block = self.array[rows, columns]
            self.stamp.verify(_description(self.array))
        return block.astype(self.dtype, copy=False)


def zarr_matrix(array: Any) -> ZarrMatrix:
    """Refuses an array whose few bytes of description would keep a job busy for days."""
    chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
    if array.nchunks > _MOST_SMALL_CHUNKS and chunk_bytes < _SMALL_CHUNK_BYTES:
        raise TooLargeError(
            f"the array has {array.nchunks:,} chunks of {format_size(chunk_bytes)}, and the limit "
            f"is {_MOST_SMALL_CHUNKS:,} that small: save it in chunks of 1MB or more"
        )
    is_slow = array.nbytes > _SLOW_BYTES or array.nchunks > _SLOW_CHUNKS
    if is_slow and array.store.supports_listing:
        held = array.nbytes_stored()
        if held * _BEST_COMPRESSION < array.nbytes:
            raise TooLargeError(
                f"the array claims {format_size(array.nbytes)} but holds {format_size(held)}, so "
                f"nearly all of it is unwritten or one value: check the step that wrote it, or "
                f"save it as a sparse matrix"
            )
    return ZarrMatrix(array, Stamp.of(_description(array)))


def _description(array: Any) -> Path | None:
    """The local file that is written anew whenever a Zarr array is replaced or resized."""
    kind = type(array.store).__name__
    if kind != "LocalStore":
        return array.store.path if kind == "ZipStore" else None
    name = "zarr.json" if array.metadata.zarr_format == 3 else ".zarray"
    return array.store.root / array.path / name


def open_parquet(file: Any, **options: Any) -> Any:
    """A `ParquetFile` of any width."""
    from pyarrow import parquet

    return parquet.ParquetFile(file, **THRIFT_LIMITS, **options)


@dataclass(frozen=True, eq=False)
class ParquetMatrix:
    """Columns of a Parquet file, given by their places among its leaf columns."""

    path: Path
    leaves: np.ndarray
    shape: tuple[int, int]
    dtype: np.dtype
    stamp: Stamp = ANY_FILE
    chunk_width = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return ParquetMatrix, (self.path, self.leaves, self.shape, self.dtype, self.stamp)

    @cached_property
    def _metadata(self) -> Any:
        with explaining(self.path), self.stamp.guard(self.path), open_parquet(self.path) as file:
            return file.metadata

    @cached_property
    def _idle_readers(self) -> list[Any]:
        return []

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        """Opening takes time for each column of the file, so a reader is kept for the next read."""
        from pyarrow import parquet

        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = parquet.ParquetReader()
            options = {"buffer_size": _WINDOW_BYTES // 4, "pre_buffer": False}
            reader.open(str(self.path), metadata=self._metadata, **options)
        yield reader
        self._idle_readers.append(reader)

    @cached_property
    def row_edges(self) -> np.ndarray:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return np.cumsum([0, *(group.num_rows for group in groups)])

    @property
    def grain(self) -> tuple[int, int]:
        return self.shape[0], 1

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        if isinstance(rows, slice):
            return self.read(rows, columns)
        return pick_by_windows(Transposed(self), columns, rows).T

    def read(self, rows: slice, columns: Some) -> np.ndarray:
        down, leaves = range(self.shape[0])[rows], self.leaves[columns]
        block = np.empty((len(down), len(leaves)), self.dtype, order="F")
        sizes, ends = np.diff(self.row_edges).tolist(), self.row_edges[1:]
        groups = np.flatnonzero((ends > down.start) & (ends - sizes < down.stop)).tolist()
        if not block.size:
            return block
        # Each open column holds a page and a dictionary, which grow with the size of a row group.
        step = max(_PARQUET_COLUMNS_AT_ONCE, _WINDOW_BYTES // max(sizes))
        with explaining(self.path), self.stamp.guard(self.path), self._reader() as reader:
            for span in spans(len(leaves), step):
                row = int(ends[groups[0]]) - sizes[groups[0]] - down.start
                wanted = leaves[span].tolist()
                for batch in reader.iter_batches(_PARQUET_BATCH_ROWS, groups, wanted, False):
                    first, stop = max(row, 0), min(row + len(batch), len(down))
                    if first < stop:
                        _copy_batch(batch.slice(first - row, stop - first), block[first:stop, span])
                    row += len(batch)
                    if row >= len(down):
                        break
        return block


def _copy_batch(batch: Any, target: np.ndarray) -> None:
    import pyarrow as pa

    target[:] = join(arrow_blocks(pa.Table.from_batches([batch])), target.shape).values
