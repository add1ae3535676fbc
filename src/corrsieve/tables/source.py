"""The columns that a job works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corrsieve.tables.storage import Matrix, held, is_sparse, is_stored
from corrsieve.tables.table import Table
from corrsieve.tables.views import pick_columns, pick_rows


@dataclass(frozen=True)
class Source:
    """Some numeric columns of a table, which may still be on disk, and what is known of them.

    Attributes
    ----------
    ids : ndarray of shape (n_columns,)
        Ascending numbers, which a column keeps when it is picked.
    places : ndarray of shape (n_columns,)
        Where each column lies on the line along which windows are measured.
    large_integers : dict
        As in `Table`.
    levels : ndarray of shape (n_columns,) or None
        How many levels each category has, and 0 for a number. None if the table has no category.
    """

    matrix: Matrix
    ids: np.ndarray
    places: np.ndarray
    large_integers: dict[int, np.ma.MaskedArray]
    levels: np.ndarray | None = None

    @classmethod
    def of(cls, table: Table) -> Self:
        ids = np.arange(len(table.positions))
        levels = None if table.levels is None else table.levels[table.positions]
        return cls(table.values, ids, table.positions, table.large_integers, levels)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.matrix)

    @property
    def is_stored(self) -> bool:
        return is_stored(self.matrix)

    @property
    def n_entries(self) -> int:
        """How many values it lists, which are all of them unless it is sparse."""
        return self.matrix.nnz if is_sparse(self.matrix) else self.n_rows * len(self)

    def pick(self, columns: np.ndarray | slice) -> Self:
        """Some of the columns, ascending. A run of them is a view."""
        if isinstance(columns, slice):
            columns = np.arange(*columns.indices(len(self)))
        if len(columns) == len(self):
            return self
        large = self.large_integers
        found = np.flatnonzero(np.isin(columns, list(large))) if large else ()
        return replace(
            self,
            matrix=pick_columns(self.matrix, columns),
            ids=self.ids[columns],
            places=self.places[columns],
            large_integers={int(at): large[columns[at]] for at in found},
            levels=None if self.levels is None else self.levels[columns],
        )

    def on_rows(self, rows: np.ndarray) -> Self:
        """Only these rows, which ascend."""
        if len(rows) == self.n_rows:
            return self
        large = {column: whole[rows] for column, whole in self.large_integers.items()}
        return replace(self, matrix=pick_rows(self.matrix, rows), large_integers=large)

    def loaded(self) -> Self:
        return replace(self, matrix=held(self.matrix))


def numbered(sources: Sequence[Source]) -> list[Source]:
    """The same columns, with ids that count from 0 through the first source and on."""
    firsts = 0, len(sources[0])
    return [
        source
        if _counts_from(source.ids, first)
        else replace(source, ids=np.arange(first, first + len(source)))
        for source, first in zip(sources, firsts, strict=False)
    ]


def _counts_from(ids: np.ndarray, first: int) -> bool:
    return bool(len(ids) and ids[0] == first and ids[-1] == first + len(ids) - 1)


def pick_across(sources: Sequence[Source], columns: np.ndarray) -> list[Source]:
    """Ascending columns, counted through one source and on through another."""
    width = len(sources[0])
    own, others = np.split(columns, [np.searchsorted(columns, width)])
    chosen = zip(sources, (own, others - width), strict=False)
    return [source.pick(some) for source, some in chosen if len(some)]


def sample_of(ids: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """One random column from each of `count` equal runs."""
    if count >= len(ids):
        return ids
    edges = np.arange(count + 1) * len(ids) // count
    steps = np.random.default_rng(seed).random(count) * np.diff(edges)
    return ids[edges[:-1] + steps.astype(int)]
