"""Runs of a table's columns, made ready for a screen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrsieve.engine.job import Job, Verdict
from corrsieve.measures.moments import read_block
from corrsieve.measures.ranks import signed_ranks
from corrsieve.tables import Table
from corrsieve.tables.views import ColumnsOf

_EXACT_INTEGERS = 2**53
_HEAD_ROWS = 255


@dataclass(frozen=True)
class Part:
    """Some numeric columns, which may still be on disk. `ids` number them across both tables."""

    matrix: Any
    ids: np.ndarray
    large_integers: dict[int, np.ma.MaskedArray]

    @classmethod
    def of(cls, table: Table, first_id: int = 0) -> "Part":
        return cls(table.values, np.arange(len(table.positions)) + first_id, table.large_integers)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.matrix, "indptr")

    @property
    def is_stored(self) -> bool:
        return hasattr(self.matrix, "read")

    def pick(self, columns: np.ndarray) -> "Part":
        """Some of the columns, ascending. A run of them is a view."""
        if len(columns) == len(self):
            return self
        if self.is_stored:
            matrix: Any = ColumnsOf(self.matrix, columns)
        elif len(columns) and columns[-1] - columns[0] == len(columns) - 1:
            matrix = self.matrix[:, columns[0] : columns[-1] + 1]
        else:
            matrix = self.matrix[:, columns]
        large = list(self.large_integers)
        places = np.flatnonzero(np.isin(columns, large)) if large else ()
        return Part(
            matrix, self.ids[columns], {int(at): self.large_integers[columns[at]] for at in places}
        )

    def loaded(self) -> "Part":
        whole = slice(None)
        return replace(self, matrix=self.matrix.read(whole, whole)) if self.is_stored else self

    def without_rare(self, job: Job, verdicts: np.ndarray) -> "Part":
        """Judge, and leave out, the sparse columns that have too few entries to be worth a look."""
        if not self.is_sparse:
            return self
        entries = np.diff(self.matrix.indptr)
        rare = entries < max(job.min_nonzero, 1)
        if not rare.any():
            return self
        verdicts[self.ids[rare]] = np.where(entries[rare], Verdict.RARE, Verdict.CONSTANT)
        return self.pick(np.flatnonzero(~rare))

    def prepared(self, job: Job, streamed: bool = False) -> Any:
        """The matrix whose Pearson or cosine correlations are those that the job asks for.

        It is in memory unless it may be `streamed`. Its integers lose nothing as float64.
        """
        matrix = self.matrix
        if job.method == "pearson" and matrix.dtype.kind in "iu" and matrix.dtype.itemsize == 8:
            matrix = _near_zero(matrix)
        if hasattr(matrix, "read") and (job.method == "spearman" or not streamed):
            matrix = matrix.read(*(slice(0, length) for length in matrix.shape))
        if isinstance(matrix, np.ndarray):
            matrix = np.require(np.asarray(matrix), requirements="A")
        if job.method == "spearman":
            matrix = signed_ranks(matrix, job.team, compiled=not streamed)
        elif self.large_integers and job.centre:
            matrix = matrix.copy(order="F")
        for column, exact in self.large_integers.items() if job.centre else ():
            values = exact.compressed()[:, None]
            if job.method == "spearman":
                values = signed_ranks(values, job.team)
            else:
                values = _distances(values, _origins(values))
            matrix[~np.ma.getmaskarray(exact), column] = values[:, 0]
        return matrix


def sample_of(ids: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """One random column from each of `count` equal runs."""
    if count >= len(ids):
        return ids
    edges = np.arange(count + 1) * len(ids) // count
    return ids[
        edges[:-1] + (np.random.default_rng(seed).random(count) * np.diff(edges)).astype(int)
    ]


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
    source: Any
    origins: np.ndarray
    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return _distances(read_block(self.source, rows, columns), self.origins[columns])


def _near_zero(matrix: Any) -> Any:
    """Shift the columns of 64-bit integers that are large for their spread."""
    height, width = matrix.shape
    if hasattr(matrix, "indptr"):
        counts = np.diff(matrix.indptr)
        full = counts == height
        origins = np.zeros(width, matrix.dtype)
        origins[full] = _origins(matrix.data[None, matrix.indptr[:-1][full]])
        if not origins.any():
            return matrix
        values = _distances(matrix.data, origins.repeat(counts))
        return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)
    head = read_block(matrix, slice(0, min(height, _HEAD_ROWS)), slice(0, width))
    if max(int(head.max()), -int(head.min())) < _EXACT_INTEGERS // 2:
        return matrix
    return _Shifted(matrix, _origins(head))
