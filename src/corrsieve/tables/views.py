"""Other arrangements of a stored matrix, which read nothing until they are asked to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.mapping import Some, count, runs_of, within
from corrsieve.tables.scratch import by_value
from corrsieve.tables.storage import Matrix, StoredMatrix, held, is_sparse, is_stored

_WINDOW_BYTES = 8_000_000


def grain_of(matrix: Matrix) -> tuple[int, int]:
    """How many neighbouring rows, and columns, cost about as much to read as one does."""
    return getattr(matrix, "grain", (1, 1))


def has_address(matrix: Matrix) -> bool:
    """False for a stored matrix that only this process can find."""
    return getattr(matrix, "has_address", True)


def lies_by_rows(matrix: Matrix) -> bool:
    """Whether it is stored so that a few whole columns are slow to read."""
    rows, columns = grain_of(matrix)
    return columns > rows


def blocks_of(matrix: Matrix, values: int) -> Iterator[tuple[slice, slice]]:
    """Blocks of about so many values that cover a matrix, in the shape that it reads best."""
    (height, width), (rows, columns) = matrix.shape, grain_of(matrix)
    is_by_columns = rows > columns or (isinstance(matrix, np.ndarray) and np.isfortran(matrix))
    step = max(1, values // max(1, height), 0 if is_by_columns else min(width, 4096))
    for across in spans(width, step):
        for down in spans(height, max(1, values // count(across))):
            yield down, across


def pick(matrix: StoredMatrix, rows: Some, columns: Some) -> np.ndarray:
    """Read a block whose rows or columns may be scattered. A matrix may have its own `pick`."""
    rows, columns = map(_as_run, map(within, (rows, columns), matrix.shape))
    if isinstance(rows, slice) and isinstance(columns, slice):
        return matrix.read(rows, columns)
    if hasattr(matrix, "pick"):
        return matrix.pick(rows, columns)
    return pick_by_windows(matrix, rows, columns)


def pick_by_windows(matrix: StoredMatrix, rows: Some, columns: Some) -> np.ndarray:
    """Read neighbours together with what lies between them, in windows of bounded size."""
    if isinstance(columns, slice):
        assert not isinstance(rows, slice)
        return pick_by_windows(Transposed(matrix), columns, rows).T
    block = np.empty((count(rows), len(columns)), matrix.dtype, order="F")
    width = max(1, len(columns) // 4, _WINDOW_BYTES // max(1, len(block) * block.itemsize))
    for run in runs_of(columns // width):
        first, last = int(columns[run.start]), int(columns[run.stop - 1])
        block[:, run] = pick(matrix, rows, slice(first, last + 1))[:, columns[run] - first]
    return block


def _as_run(some: Some) -> Some:
    if isinstance(some, slice) or (len(some) and some[-1] - some[0] >= len(some)):
        return some
    return slice(int(some[0]), int(some[-1]) + 1) if len(some) else slice(0, 0)


class _View:
    source: StoredMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def grain(self) -> tuple[int, int]:
        return grain_of(self.source)

    @property
    def has_address(self) -> bool:
        return has_address(self.source)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Of a source that pickles as its values, a worker is sent only the part in view."""
        return super().__reduce_ex__(protocol) if self.has_address else by_value(self)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self.pick(rows, columns)

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Transposed(_View):
    source: StoredMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[::-1]

    @property
    def grain(self) -> tuple[int, int]:
        return grain_of(self.source)[::-1]

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        return pick(self.source, columns, rows).T


@dataclass(frozen=True, eq=False)
class ColumnsOf(_View):
    """The columns `kept`, ascending, of a stored matrix."""

    source: StoredMatrix
    kept: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], len(self.kept)

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        return pick(self.source, rows, self.kept[columns])


@dataclass(frozen=True, eq=False)
class RowsOf(ColumnsOf):
    """The rows `kept`, in any order, of a stored matrix."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kept), self.source.shape[1]

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        wanted, order = np.unique(self.kept[rows], return_inverse=True)
        return pick(self.source, wanted, columns)[order]


@dataclass(frozen=True, eq=False)
class WithGaps(_View):
    """A stored matrix in which the numbers `missing` stand for gaps."""

    source: StoredMatrix
    missing: list[float]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.source.dtype, np.float32)

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        block = pick(self.source, rows, columns)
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
    matrix = held(matrix)
    if is_run:
        return matrix[:, columns[0] : columns[-1] + 1]
    by_rows = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous
    if by_rows and 4 * len(columns) > matrix.shape[1]:  # Twice as quick, for so many of them.
        return matrix.take(columns, axis=1)
    return matrix[:, columns]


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
