"""A compressed matrix that is decoded once, however often and in whatever blocks it is read."""

import threading
from itertools import pairwise
from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.tables.mapping import Some, count, within
from corrsieve.tables.scratch import PAGE_BYTES, ScratchMatrix, has_scratch_room
from corrsieve.tables.storage import Matrix, read_block
from corrsieve.tables.views import grain_of, lies_by_rows, pick

_PIECE_BYTES = 8_000_000
_CACHED_ROWS = 128
# A copy is made once the reads have decoded the matrix this many times over.
_PATIENCE = 1.25
# Decoding more than was asked for foretells more of the same, so it counts this many times.
_WASTE_WEIGHT = 32
_GLANCE_CELLS = 4096


class Unpacked:
    """Reads from `source` until that has cost more than a plain copy in a scratch file would.

    `source.row_edges` and `source.chunk_width` say where its decoding can start.
    """

    def __init__(self, source: Any) -> None:
        self.source, self.shape, self.dtype = source, source.shape, source.dtype
        self._cells_left = _PATIENCE * self.shape[0] * self.shape[1]
        self._reader = source
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Unpacked, (self.source,)

    @property
    def grain(self) -> tuple[int, int]:
        return grain_of(self._reader)

    def read(self, rows: Some, columns: Some) -> np.ndarray:
        with self._lock:
            if self._reader is self.source:
                self._cells_left -= self._cost(rows, columns)
                size = self.shape[0] * self.shape[1] * self.dtype.itemsize
                if self._cells_left < 0 and has_scratch_room(size):
                    self._reader = self._copy()
        return pick(self._reader, rows, columns)

    pick = read

    def _cost(self, rows: Some, columns: Some) -> int:
        height, width = self.shape
        rows, columns = within(rows, height), within(columns, width)
        column_edges = np.r_[0 : width : self.source.chunk_width, width]
        decoded = _decoded(rows, self.source.row_edges) * _decoded(columns, column_edges)
        wanted = count(rows) * count(columns)
        waste = decoded - wanted if wanted > _GLANCE_CELLS else 0
        return decoded + _WASTE_WEIGHT * waste

    def _copy(self) -> ScratchMatrix:
        copy = ScratchMatrix(self.shape, self.dtype)
        for rows, columns in self._pieces():
            copy.add(rows.start, columns.start, self.source.read(rows, columns))
        return copy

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


def _decoded(some: Some, edges: np.ndarray) -> int:
    """The length of all the chunks that hold any of `some`."""
    if not count(some):
        return 0
    if isinstance(some, slice):
        first, last = edges.searchsorted([some.start, some.stop - 1], "right")
        return int(edges[last] - edges[first - 1])
    chunks = np.unique(edges.searchsorted(some, "right"))
    return int((edges[chunks] - edges[chunks - 1]).sum())


def in_columns(matrix: Matrix) -> Matrix:
    """A matrix that lies by rows, as a copy that lies by columns, if there is room for that."""
    (height, width), size = matrix.shape, matrix.dtype.itemsize
    if not (lies_by_rows(matrix) and has_scratch_room(height * width * size)):
        return matrix
    copy, values = ScratchMatrix(matrix.shape, matrix.dtype), _PIECE_BYTES // size
    for across in spans(width, max(PAGE_BYTES // size, values // height)):
        for down in spans(height, max(1, values // count(across))):
            copy.add(down.start, across.start, _by_columns(read_block(matrix, down, across)))
    return copy


def _by_columns(block: np.ndarray) -> np.ndarray:
    """NumPy turns a large block slowly, since it misses the cache at each value."""
    turned = np.empty(block.shape, block.dtype, order="F")
    for rows in spans(len(block), _CACHED_ROWS):
        turned[rows] = block[rows]
    return turned
