"""The result of `groups`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.queries.grouping.joins import Joins, linkage_of, members_of
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.tables.display import Shown, label_of

_MEMBERS_SHOWN = 4


def some_of(members: np.ndarray, names: Sequence[Hashable] | None) -> str:
    """The names of the first few, and a count of the rest."""
    shown = [label_of(names, at) for at in members[:_MEMBERS_SHOWN].tolist()]
    more = len(members) - len(shown)
    return ", ".join(shown) + f" and {more:,} more" * (more > 0)


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Shown):
    """Groups of correlated columns, largest first. A column that joins none is a group of one.

    Attributes
    ----------
    labels : ndarray of shape (n_columns,)
        Each column's group, or -1 if it was skipped. Groups of one size go by their first columns.
    representatives : ndarray of shape (n_groups,)
        The position of each group's member with the highest `c2`.
    c2 : ndarray of shape (n_columns,)
        The sum of a column's r² with the members of its group, itself included.
    names : sequence or None
        The column names, where the table has them.
    skipped : dict
        Position -> why that column is in no group.
    """

    labels: np.ndarray
    representatives: np.ndarray
    c2: np.ndarray
    names: Sequence[Hashable] | None
    skipped: dict[int, str]
    threshold: float
    linkage: str
    method: str
    sign: str
    _joins: tuple
    _tree: Pairs | None

    N_LABELS = 3

    def __len__(self) -> int:
        return len(self.representatives)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The positions of each group's columns, ascending."""
        return members_of(self.labels)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of columns in each group."""
        return np.bincount(self.labels[self.labels >= 0])

    @cached_property
    def effective_columns(self) -> np.ndarray:
        """How many independent columns each group is worth: its size over its mean `c2`."""
        grouped = self.labels >= 0
        return self.sizes**2 / np.bincount(self.labels[grouped], self.c2[grouped])

    def to_linkage(self, *, whole: bool = True) -> np.ndarray:
        """The merges as SciPy's linkage matrix, whose leaves are the positions of all columns.

        SciPy's functions need a `whole` tree, so the groups and the skipped columns are then joined
        at the greatest distance there can be. That is 1, or 2 with a one-sided `sign`.
        """
        rest = 1.0 if self.sign == "both" else 2.0
        return linkage_of(Joins(*self._joins), len(self.labels), rest if whole else None)

    def spanning_tree(self) -> Pairs:
        """With single linkage, the pairs that join each group, strongest first."""
        if self._tree is None:
            raise InputError(f"spanning_tree needs linkage='single', not {self.linkage!r}")
        return self._tree

    def to_pandas(self) -> Any:
        """A row for each column that is in a group, group by group, with the representative first.

        It has `column`, `group`, and the group's `representative`, `size` and `effective_columns`.
        """
        import pandas as pd

        names = range(len(self.labels)) if self.names is None else self.names
        return pd.DataFrame(self.columns(pd.Index(names, tupleize_cols=False).take))

    def columns(self, label: Any) -> dict[str, Any]:
        """The fields of `to_pandas`. `label` names positions."""
        positions = np.flatnonzero(self.labels >= 0)
        follows = ~np.isin(positions, self.representatives)
        positions = positions[np.lexsort([follows, self.labels[positions]])]
        labels = self.labels[positions]
        return {
            "column": label(positions),
            "group": labels,
            "representative": label(self.representatives[labels]),
            "size": self.sizes[labels],
            "effective_columns": self.effective_columns[labels],
        }

    def summary(self) -> str:
        """One line on the groups."""
        shared = self.sizes[self.sizes > 1]
        groups = f"{len(shared):,} group{'s' * (len(shared) != 1)}"
        how = f"at {self.threshold:g} ({self.linkage} linkage, {self.method})"
        line = f"{shared.sum():,} columns form {groups} {how}"
        alone = len(self) - len(shared)
        return f"{line}; {alone:,} stand{'s' * (alone == 1)} alone" if alone else line

    def others(self, group: int) -> str:
        """The first few members of a group besides its representative."""
        members = np.flatnonzero(self.labels == group)
        return some_of(members[members != self.representatives[group]], self.names)

    def _cells(self) -> tuple[str, list[list[str]]]:
        count = int(np.count_nonzero(self.sizes > 1))
        rows = [["group", "representative", "others", "size", "effective_columns"]]
        for at in range(min(count, self.MOST_ROWS)):
            labels = [str(at), label_of(self.names, self.representatives[at]), self.others(at)]
            rows.append([*labels, f"{self.sizes[at]:,}", f"{self.effective_columns[at]:,.2f}"])
        title = self.summary() + f"; {len(self.skipped):,} skipped" * bool(self.skipped)
        return title + f"; the {self.MOST_ROWS} largest shown" * (count > self.MOST_ROWS), rows
