"""The one form that every container and file is brought to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np


class StoredMatrix(Protocol):
    """Numbers that stay on disk until a block is asked for. Pickles as its address."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """Read a block, using little more memory than the block. Gaps are NaN."""


@dataclass(frozen=True, eq=False)
class Table:
    """The numeric columns of a table, and where they stood in it.

    Attributes
    ----------
    values : ndarray, scipy.sparse.csc_array or StoredMatrix of shape (n_rows, n_numeric)
        Booleans, integers or floats in any layout, with NaN for gaps. It may be the caller's
        own array, so it is never written to. Sparse values are sorted and free of duplicates.
    positions : ndarray of shape (n_numeric,)
        Each numeric column's position in the caller's table, ascending.
    width : int
        The number of columns in the caller's table, numeric or not.
    names : sequence of length `width`, or None
    skipped : dict
        Position -> why that column is not in `values`.
    row_labels : sequence of length n_rows, or None
    large_integers : dict
        Column of `values` -> its exact values as a masked array, where `values` holds floats
        and the column had integers beyond 2**53.
    """

    values: Any
    positions: np.ndarray
    width: int
    names: Sequence[Hashable] | None = None
    skipped: dict[int, str] = field(default_factory=dict)
    row_labels: Sequence[Hashable] | None = None
    large_integers: dict[int, np.ma.MaskedArray] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.values, "indptr")

    @property
    def is_stored(self) -> bool:
        return hasattr(self.values, "read")
