"""64-bit integers that are large for their spread, moved to where float64 holds them exactly."""

from dataclasses import dataclass

import numpy as np

from corrsieve.tables.storage import ALL, Matrix, is_sparse, read_block

_EXACT_INTEGERS = 2**53
_HEAD_ROWS = 255


def near_zero(matrix: Matrix) -> Matrix:
    """The matrix with each such column shifted. A dense one is shifted as it is read."""
    if matrix.dtype.kind not in "iu" or matrix.dtype.itemsize < 8:
        return matrix
    height, width = matrix.shape
    if is_sparse(matrix):
        counts = np.diff(matrix.indptr)
        full = counts == height
        origins = np.zeros(width, matrix.dtype)
        origins[full] = _origins(matrix.data[None, matrix.indptr[:-1][full]])
        if not origins.any():
            return matrix
        values = _distances(matrix.data, origins.repeat(counts))
        return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)
    head = read_block(matrix, slice(0, min(height, _HEAD_ROWS)), ALL)
    if max(int(head.max()), -int(head.min())) < _EXACT_INTEGERS // 2:
        return matrix
    return _Shifted(matrix, _origins(head))


def _origins(head: np.ndarray) -> np.ndarray:
    """A typical value of each column whose integers are too large for float64, and else 0."""
    middle = np.sort(head, axis=0)[len(head) // 2]
    return middle * (np.abs(middle.astype(np.float64)) >= _EXACT_INTEGERS // 2)


def _distances(values: np.ndarray, origins: np.ndarray) -> np.ndarray:
    # The half keeps what was not zero from becoming so. Unsigned differences cannot overflow.
    low, high = (each(values, origins).astype(np.uint64) for each in (np.minimum, np.maximum))
    return np.where(values < origins, -1.0, 1.0) * (high - low) + 0.5 * (origins != 0)


@dataclass(frozen=True)
class _Shifted:
    source: Matrix
    origins: np.ndarray
    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return _distances(read_block(self.source, rows, columns), self.origins[columns])
