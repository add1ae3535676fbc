"""Copy columns out of any matrix into contiguous float64 rows."""

from typing import Any

import numpy as np

from corrsieve.simd.compiling import compiled
from corrsieve.simd.vectors import load, prefetch, store, total, transpose_square

_PREFETCH_ROWS = 24


class Gatherer:
    """Reads one dense or sparse matrix. Only this is compiled again for each dtype."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix
        if isinstance(matrix, np.ndarray):
            # A read-only view of the first element gives every layout the same Numba type.
            first = np.asarray(matrix)[0, :1]
            first = first.view(np.uint8) if first.dtype == bool else first
            first.flags.writeable = False
            self._source = (first, *(stride // matrix.itemsize for stride in matrix.strides))
            self._copy = _copy_dense
        else:
            self._source = (matrix.indptr, matrix.indices, matrix.data)
            self._copy = _copy_sparse

    def __call__(self, rows: slice, columns: np.ndarray, out: np.ndarray) -> None:
        """Write ascending `columns` to the rows of `out`, and fill those up with NaN."""
        self._copy(*self._source, rows.start, rows.stop - rows.start, columns, out)


@compiled(allocates=False)
def _copy_dense(
    first: np.ndarray,
    row_step: int,
    column_step: int,
    top: int,
    height: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    width, whole = out.shape[1], height - height % 8
    if row_step == 1:
        for slot in range(len(columns)):
            start = top + columns[slot] * column_step
            for row in range(0, whole, 8):
                store(out, slot * width + row, load(first, start + row, 8, np.float64))
    else:
        for row in range(0, whole, 8):
            slot = 0
            while slot < len(columns):
                start = (top + row) * row_step + columns[slot] * column_step
                run = slot + 8 <= len(columns) and columns[slot + 7] - columns[slot] == 7
                if run and column_step == 1:
                    for ahead in range(_PREFETCH_ROWS, _PREFETCH_ROWS + 8):
                        prefetch(first, start + ahead * row_step + 7)
                    transpose_square(first, start, row_step, out, slot * width + row, width)
                    slot += 8
                else:
                    for below in range(8):
                        value = load(first, start + below * row_step, 1, np.float64)
                        store(out, slot * width + row + below, value)
                    slot += 1
    for slot in range(len(columns)):
        start = top * row_step + columns[slot] * column_step
        for row in range(whole, height):
            out[slot, row] = total(load(first, start + row * row_step, 1, np.float64))
        for row in range(height, width):
            out[slot, row] = np.nan


@compiled(allocates=False)
def _copy_sparse(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    top: int,
    height: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(columns)):
        for row in range(out.shape[1]):
            out[slot, row] = 0.0 if row < height else np.nan
        entry, end = np.int64(starts[columns[slot]]), np.int64(starts[columns[slot] + 1])
        beyond = end
        while top > 0 and entry < beyond:
            middle = (entry + beyond) // 2
            if rows[middle] < top:
                entry = middle + 1
            else:
                beyond = middle
        while entry < end and rows[entry] < top + height:
            out[slot, rows[entry] - top] = values[entry]
            entry += 1
