"""The result of `differential_pairs`."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.measures.significance import Freedom
from corrsieve.tables.display import Shown, label_of, printable

_ARRAYS = ("left", "right", "r_first", "r_second", "z", "n_first", "n_second")
_FORMATS = ("", "", ".6f", ".6f", ".3f", ".2g", ".2g", ",", ",")


@dataclass(frozen=True, eq=False, repr=False)
class DifferentialPairs(Shown):
    """Pairs whose r differs between two groups, most different first. It can be sliced.

    Attributes
    ----------
    left, right : ndarray of shape (n_pairs,)
        Positions in the caller's tables, as in `Pairs`.
    r_first, r_second, n_first, n_second : ndarray of shape (n_pairs,)
        The correlation in each group, and the number of rows that it used.
    z : ndarray of shape (n_pairs,)
        Fisher's, for the first group less the second.
    labels : tuple
        The two groups' labels, in sorted order.
    left_names, right_names, skipped, skipped_against
        As in `Pairs`.
    tested : int
        The number of pairs that were searched.
    """

    left: np.ndarray
    right: np.ndarray
    r_first: np.ndarray
    r_second: np.ndarray
    z: np.ndarray
    n_first: np.ndarray
    n_second: np.ndarray
    labels: tuple[Any, ...]
    left_names: Sequence[Hashable] | None
    right_names: Sequence[Hashable] | None
    skipped: dict[int, str]
    skipped_against: dict[int, str]
    tested: int
    method: str

    N_LABELS = 2

    @cached_property
    def p_value(self) -> np.ndarray:
        """Two-sided, from the normal law of `z`, for each pair taken alone."""
        return Freedom(1.0, 0, normal=True).p_value(self.z, 1)

    @cached_property
    def p_adjusted(self) -> np.ndarray:
        """`p_value` times the number of pairs searched, at most 1 (Bonferroni)."""
        return np.minimum(self.p_value * self.tested, 1.0)

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, which: Any) -> "DifferentialPairs":
        which = [which] if isinstance(which, int | np.integer) else which
        return replace(self, **{name: getattr(self, name)[which] for name in _ARRAYS})

    def __iter__(self) -> Iterator[tuple[int, int, float]]:
        """(left, right, z) for each pair."""
        return zip(self.left.tolist(), self.right.tolist(), self.z.tolist(), strict=True)

    def to_pandas(self) -> Any:
        """A data frame of the arrays and the p-values, with names for positions."""
        import pandas as pd

        return pd.DataFrame(self.columns(_names_at))

    def to_polars(self) -> Any:
        """As `to_pandas`. Names become text."""
        import polars as pl

        return pl.DataFrame(self.columns(lambda names, at: _names_at(names, at, str)))

    def columns(self, label: Callable[[Any, np.ndarray], Any]) -> dict[str, Any]:
        """The columns of a frame or file. `label(names, positions)` makes one of names."""
        names = *_ARRAYS[2:5], "p_value", "p_adjusted", *_ARRAYS[5:]
        left, right = label(self.left_names, self.left), label(self.right_names, self.right)
        return {"left": left, "right": right} | {name: getattr(self, name) for name in names}

    def _cells(self) -> tuple[str, list[list[str]]]:
        columns = self[: self.MOST_ROWS].columns(lambda names, at: [label_of(names, p) for p in at])
        rows = [list(map(format, row, _FORMATS)) for row in zip(*columns.values(), strict=True)]
        first, second = map(printable, self.labels)
        title = f"{len(self):,} of {self.tested:,} pairs ({self.method}), {first} against {second}"
        title += f", the first {self.MOST_ROWS} shown" * (len(self) > self.MOST_ROWS)
        return title, [list(columns), *rows]


def _names_at(names: Any, positions: np.ndarray, kind: Callable[[Any], Any] = lambda x: x) -> Any:
    return positions if names is None else [kind(names[at]) for at in positions.tolist()]
