"""The one form that every container and file is brought to."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.storing.state import Stored
from corrsieve.tables.genotypes.loci import Loci
from corrsieve.tables.storage import Matrix, held, is_sparse, is_stored
from corrsieve.tables.views import Transposed, has_address, pick_columns

NOT_NUMERIC = "not numeric"
ROW_LABELS = "row labels"


@dataclass(frozen=True, eq=False, repr=False)
class Table(Stored):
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
    notes : tuple of str
        What the reader of a file had to judge, such as a row of totals that it left out.
    loci : Loci or None
        The chromosome and position of each of the `width` columns, as genotype files give them.
    levels : ndarray of shape (width,) or None
        For `method="mixed"`: the levels of each category that `values` numbers from 1, or 0.
    """

    values: Matrix
    positions: np.ndarray
    width: int
    names: Sequence[Hashable] | None = None
    skipped: dict[int, str] = field(default_factory=dict)
    row_labels: Sequence[Hashable] | None = None
    large_integers: dict[int, np.ma.MaskedArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    loci: Loci | None = None
    levels: np.ndarray | None = None

    @classmethod
    def of(cls, values: Matrix) -> "Table":
        """The table whose columns, all unnamed, are those of `values`."""
        return cls(values, np.arange(values.shape[1]), values.shape[1])

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.values)

    @property
    def is_stored(self) -> bool:
        return is_stored(self.values)

    def name_of(self, position: int) -> Hashable:
        """The name of the column at `position`, which is the position itself without names."""
        return int(position) if self.names is None else self.names[position]

    def find(self, patterns: Iterable[Hashable]) -> np.ndarray:
        """The positions, ascending, of the columns that have these names.

        Text that is no column's name is tried as a pattern such as ``BILL_*``. Unnamed columns go
        by their positions. Whatever matches nothing raises `InputError`.
        """
        found: set[int] = set()
        for pattern in map(str, patterns):
            if not (matches := self._matches(pattern)):
                hint = _hint(pattern, list(self._homes))
                raise InputError(f"no column is named {pattern!r}; {hint}")
            found.update(matches)
        return np.array(sorted(found), dtype=np.intp)

    def locate(self, columns: Any) -> np.ndarray:
        """As `find`, for one column or several. A number that is no one's name is a position."""
        alone = isinstance(columns, str) or not isinstance(columns, Iterable)
        names, positions = [], []
        for column in [columns] if alone else columns:
            if not isinstance(column, Integral) or (
                self.names is not None and column in self.names
            ):
                names.append(column)
            elif isinstance(column, bool) or not 0 <= int(column) < self.width:
                raise InputError(f"{column} is not a position among {self.width:,} columns")
            else:
                positions.append(int(column))
        return np.union1d(self.find(names), np.array(positions, np.intp))

    def has(self, pattern: Hashable) -> bool:
        """Whether `find` would find any column by this name or pattern."""
        return bool(self._matches(str(pattern)))

    def _matches(self, pattern: str) -> list[int]:
        if pattern in self._homes:
            return self._homes[pattern]
        fits = re.compile(translate(pattern)).match
        return [position for name, home in self._homes.items() if fits(name) for position in home]

    @cached_property
    def _homes(self) -> dict[str, list[int]]:
        homes: dict[str, list[int]] = {}
        for position, name in enumerate(range(self.width) if self.names is None else self.names):
            homes.setdefault(str(name), []).append(position)
        return homes

    def select(self, positions: Sequence[int] | np.ndarray) -> "Table":
        """Only the columns at `positions`, which keep their positions and their order."""
        wanted = np.zeros(self.width, dtype=bool)
        wanted[np.asarray(positions, dtype=np.intp)] = True
        kept = np.flatnonzero(wanted[self.positions])
        return replace(
            self,
            values=pick_columns(self.values, kept),
            positions=self.positions[kept],
            skipped={place: why for place, why in self.skipped.items() if wanted[place]},
            large_integers={
                int(np.searchsorted(kept, column)): exact
                for column, exact in self.large_integers.items()
                if wanted[self.positions[column]]
            },
        )

    def without(self, positions: Sequence[int] | np.ndarray) -> "Table":
        """All the columns but those at `positions`."""
        if not len(positions):
            return self
        return self.select(np.delete(np.arange(self.width), np.asarray(positions, dtype=np.intp)))

    def transpose(self) -> "Table":
        """The table whose columns are this one's rows, named by its row labels."""
        values = Transposed(self.values) if is_stored(self.values) else held(self.values).T
        values = values.tocsc() if is_sparse(values) else values
        labels = None if self.names is None else self.numeric_names()
        return Table(
            values, np.arange(self.n_rows), self.n_rows, self.row_labels, {}, labels, {}, self.notes
        )

    def load(self) -> "Table":
        """The same table with its values in memory."""
        return replace(self, values=held(self.values)) if self.is_stored else self

    def __getstate__(self) -> dict[str, Any]:
        """Values in a scratch file go with the pickle, since the file has no name."""
        return Stored.__getstate__(self if has_address(self.values) else self.load())

    def numeric_names(self) -> list[Hashable]:
        """The name of each column of `values`."""
        positions = self.positions.tolist()
        return positions if self.names is None else [*map(list(self.names).__getitem__, positions)]

    def to_pandas(self) -> Any:
        """The numeric columns as a new data frame, which is sparse if the table is."""
        import pandas as pd

        values = held(self.values)
        if self.is_sparse:
            zero = values.dtype.type(0).item()
            columns = (values[:, place : place + 1] for place in range(values.shape[1]))
            arrays = (
                pd.arrays.SparseArray(one.toarray()[:, 0], fill_value=zero) for one in columns
            )
            frame = pd.DataFrame(dict(enumerate(arrays)), copy=False)
        else:
            frame = pd.DataFrame(values, copy=True)
        for column, exact in self.large_integers.items():
            frame[column] = pd.arrays.IntegerArray(exact.data, np.ma.getmaskarray(exact), copy=True)
        frame.columns = self.numeric_names()
        return frame if self.row_labels is None else frame.set_axis(self.row_labels)

    def __repr__(self) -> str:
        count = len(self.positions)
        names = [repr(self.name_of(position)) for position in self.positions[:4]]
        storage = " sparse" if self.is_sparse else " on disk" if self.is_stored else ""
        return (
            f"<Table: {self.n_rows:,} rows × {count:,} numeric columns "
            f"({', '.join(names + ['...'] * (count > 4))}), {self.values.dtype}{storage}"
            f"{f'; {len(self.skipped):,} skipped' if self.skipped else ''}>"
        )


def _hint(wanted: str, names: list[str]) -> str:
    from difflib import get_close_matches

    close = [name for name in names if name.casefold() == wanted.casefold()]
    close = close or get_close_matches(wanted, names[:20_000], n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"the columns are {', '.join(map(repr, names[:5]))}{', ...' * (len(names) > 5)}"
