"""Other arrangements of a stored matrix, which read nothing until they are asked to."""

from dataclasses import dataclass

import numpy as np

from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.storage import ALL, Matrix, StoredMatrix, held, is_sparse, is_stored

_WINDOW_BYTES = 16_000_000


@dataclass(frozen=True, eq=False)
class Transposed:
    source: StoredMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[::-1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self.source.read(columns, rows).T


@dataclass(frozen=True, eq=False)
class ColumnsOf:
    """The columns `kept`, ascending, of a stored matrix."""

    source: StoredMatrix
    kept: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], len(self.kept)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        wanted = self.kept[columns]
        if len(wanted) and wanted[-1] - wanted[0] == len(wanted) - 1:
            return self.source.read(rows, slice(int(wanted[0]), int(wanted[-1]) + 1))
        n_rows = len(range(self.shape[0])[rows])
        block = np.empty((n_rows, len(wanted)), self.dtype, order="F")
        # Neighbours are read together with what lies between them, in windows of bounded size.
        width = max(1, len(wanted) // 4, _WINDOW_BYTES // max(1, n_rows * self.dtype.itemsize))
        start = 0
        while start < len(wanted):
            first = int(wanted[start])
            stop = int(np.searchsorted(wanted, first + width))
            window = self.source.read(rows, slice(first, int(wanted[stop - 1]) + 1))
            block[:, start:stop] = window[:, wanted[start:stop] - first]
            start = stop
        return block


@dataclass(frozen=True, eq=False)
class RowsOf(ColumnsOf):
    """The rows `kept`, in any order, of a stored matrix."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kept), self.source.shape[1]

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        wanted, order = np.unique(self.kept[rows], return_inverse=True)
        return ColumnsOf(Transposed(self.source), wanted).read(columns, ALL).T[order]


@dataclass(frozen=True, eq=False)
class WithGaps:
    """A stored matrix in which the numbers `missing` stand for gaps."""

    source: StoredMatrix
    missing: list[float]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.source.dtype, np.float32)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        block = self.source.read(rows, columns)
        return np.where(is_among(block, self.missing), self.dtype.type("nan"), block)


def pick_columns(matrix: Matrix, columns: np.ndarray) -> Matrix:
    """Ascending columns. A run of them is a view."""
    if len(columns) == matrix.shape[1]:
        return matrix
    if isinstance(matrix, Genotypes):
        return matrix.of_variants(columns)
    if is_stored(matrix):
        return ColumnsOf(matrix, columns)
    is_run = len(columns) and columns[-1] - columns[0] == len(columns) - 1
    return held(matrix)[:, slice(columns[0], columns[-1] + 1) if is_run else columns]


def pick_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Rows in any order."""
    if isinstance(matrix, Genotypes):
        return matrix.of_people(rows)
    if is_stored(matrix):
        ascend = (np.diff(rows) > 0).all()
        return Transposed(ColumnsOf(Transposed(matrix), rows)) if ascend else RowsOf(matrix, rows)
    picked = held(matrix)[rows]
    return picked.sorted_indices() if is_sparse(picked) else picked


def is_among(values: np.ndarray, numbers: list[float]) -> np.ndarray:
    """Unlike `np.isin`, this finds -99.9 in float32 values too."""
    with np.errstate(over="ignore"):
        return np.logical_or.reduce([values == number for number in numbers])
