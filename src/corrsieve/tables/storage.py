"""The three ways in which a table's numbers are held, and what can be asked of each."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard, Union

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csc_array

ALL = slice(None)


class StoredMatrix(Protocol):
    """Numbers that stay on disk until a block is asked for. Pickles as its address."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """Read a block, using little more memory than the block. Gaps are NaN."""


Matrix: TypeAlias = Union[np.ndarray, "csc_array", StoredMatrix]


def is_sparse(matrix: Matrix) -> "TypeGuard[csc_array]":
    return hasattr(matrix, "indptr")


def is_stored(matrix: Matrix) -> TypeGuard[StoredMatrix]:
    return hasattr(matrix, "read")


def held(matrix: Matrix) -> Any:
    """The matrix in memory, dense or sparse."""
    return matrix.read(*(slice(0, n) for n in matrix.shape)) if is_stored(matrix) else matrix


def read_block(matrix: Matrix, rows: slice, columns: slice) -> np.ndarray:
    """A dense block, which may be a view of the matrix."""
    if is_stored(matrix):
        return matrix.read(rows, columns)
    block = held(matrix)[rows, columns]
    return block.toarray() if is_sparse(block) else np.asarray(block)


def read_columns(matrix: Matrix, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
    """A block as a new float64 array, with one column to a row."""
    return np.array(read_block(matrix, rows, columns).T, np.float64, order="C")
