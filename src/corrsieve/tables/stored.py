"""Matrices that stay in their files. Each pickles as its address, and reads a block at a time."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError, explaining
from corrsieve.runtime.threads import spans
from corrsieve.tables.blocks import join, plain_dtype
from corrsieve.tables.frames import arrow_blocks
from corrsieve.tables.table import StoredMatrix
from corrsieve.tables.views import Transposed

LARGE_BYTES = 64_000_000
_WINDOW_BYTES = 1 << 20
_MAPPED_BYTES = 1 << 23
# Mapping this much more costs about as much as one more call to read.
_WORTH_A_SEEK = 1 << 16
_PARQUET_COLUMNS_AT_ONCE = 8
_PARQUET_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class RawMatrix:
    """Rows of numbers that lie `row_bytes` apart in a file.

    It maps only a window of the file at a time, because mapped pages count as the process's memory.
    """

    path: Path
    offset: int
    row_bytes: int
    shape: tuple[int, int]
    stored_dtype: np.dtype

    @property
    def dtype(self) -> np.dtype:
        return plain_dtype(self.stored_dtype)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        down, across = range(self.shape[0])[rows], range(self.shape[1])[columns]
        size = self.stored_dtype.itemsize
        start = self.offset + down.start * self.row_bytes + across.start * size
        block = np.empty((len(down), len(across)), self.stored_dtype)
        with explaining(self.path), self.path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size < start + self._length(block):
                raise InputError("it was cut short while it was being read")
            if self.row_bytes - len(across) * size > _WORTH_A_SEEK:
                self._read_rows(block, file, start)
            elif block.size:
                self._map_rows(block, file, start)
        return block.astype(self.dtype, copy=False)

    def _length(self, block: np.ndarray) -> int:
        return (len(block) - 1) * self.row_bytes + block[:1].nbytes

    def _read_rows(self, block: np.ndarray, file: Any, start: int) -> None:
        for place, row in enumerate(block.view(np.uint8)):
            file.seek(start + place * self.row_bytes)
            while (count := file.readinto(row)) < len(row):
                if not count:
                    raise InputError("it was cut short while it was being read")
                row = row[count:]

    def _map_rows(self, block: np.ndarray, file: Any, start: int) -> None:
        strides = self.row_bytes, block.itemsize
        for span in spans(len(block), _MAPPED_BYTES // self.row_bytes + 1):
            part, first = block[span], start + span.start * self.row_bytes
            window = np.memmap(file, np.uint8, "r", first, (self._length(part),))
            part[:] = np.ndarray(part.shape, part.dtype, window, 0, strides)


def raw_matrix(array: np.ndarray, path: Path, offset: int) -> StoredMatrix | None:
    """The stored form of a mapped `array` that starts at `offset`, if it is large and plain."""
    if array.ndim != 2 or array.dtype.kind not in "biuf" or array.nbytes <= LARGE_BYTES:
        return None
    for view, arrange in ((array, lambda matrix: matrix), (array.T, Transposed)):
        (n_rows, width), (row_bytes, cell_bytes) = view.shape, view.strides
        if cell_bytes == view.itemsize and row_bytes >= width * cell_bytes:
            return arrange(RawMatrix(path, offset, row_bytes, (n_rows, width), view.dtype))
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
            return self.array[rows, columns].astype(self.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class ParquetMatrix:
    """Columns of a Parquet file, given by their places among its leaf columns."""

    path: Path
    leaves: np.ndarray
    shape: tuple[int, int]
    dtype: np.dtype
    chunk_width = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return ParquetMatrix, (self.path, self.leaves, self.shape, self.dtype)

    @cached_property
    def _metadata(self) -> Any:
        from pyarrow import parquet

        with explaining(self.path):
            return parquet.read_metadata(self.path)

    @cached_property
    def row_edges(self) -> np.ndarray:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return np.cumsum([0, *(group.num_rows for group in groups)])

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        from pyarrow import parquet

        down, leaves = range(self.shape[0])[rows], self.leaves[columns]
        block = np.empty((len(down), len(leaves)), self.dtype, order="F")
        metadata = self._metadata
        sizes, ends = np.diff(self.row_edges).tolist(), self.row_edges[1:]
        groups = np.flatnonzero((ends > down.start) & (ends - sizes < down.stop)).tolist()
        if not block.size:
            return block
        # Each open column holds a page and a dictionary, which grow with the size of a row group.
        step = max(_PARQUET_COLUMNS_AT_ONCE, _WINDOW_BYTES // max(sizes))
        options = {"metadata": metadata, "buffer_size": _WINDOW_BYTES // 4, "pre_buffer": False}
        with explaining(self.path), parquet.ParquetFile(self.path, **options) as file:
            for span in spans(len(leaves), step):
                row = int(ends[groups[0]]) - sizes[groups[0]] - down.start
                wanted = leaves[span].tolist()
                for batch in file.reader.iter_batches(_PARQUET_BATCH_ROWS, groups, wanted, False):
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
