"""The result of `redundancy`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from corrsieve.errors import InputError
from corrsieve.measures.significance import Freedom, unweighted_freedom
from corrsieve.measures.verdicts import Verdict
from corrsieve.tables.display import Shown, label_of

# Sums that are equal but for rounding differ by far less than this share.
_TIE = 1e-11


def tied_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks that are equal for values that only rounding could tell apart. NaN ranks last."""
    order, ranks = np.argsort(values), np.zeros(len(values), np.intp)
    ordered = np.nan_to_num(values[order], nan=1e300)
    ranks[order[1:]] = np.cumsum(np.diff(ordered) > _TIE * np.maximum(np.abs(ordered[1:]), 0.1))
    return ranks


@dataclass(frozen=True, eq=False, repr=False)
class Redundancy(Shown):
    """How much each column repeats the others. Arrays have an entry for each column of the table.

    Attributes
    ----------
    c2 : ndarray of shape (n_columns,)
        The sum of a column's r² with all columns, itself included. NaN for a skipped column.
    noise_floor : ndarray of shape (n_columns,)
        The unadjusted C² that the column would have, on average, if all were independent.
    copies : ndarray of shape (n_columns,)
        The number of columns that have |r| = 1 with it, itself included. 0 for a skipped column.
    copy_of : ndarray of shape (n_columns,)
        The position of the first of those, which is its own if it has no earlier copy.
    names : sequence or None
        The column names, where the table has them.
    """

    c2: np.ndarray
    noise_floor: np.ndarray
    copies: np.ndarray
    copy_of: np.ndarray
    names: Sequence[Hashable] | None
    n_rows: int
    method: str
    adjusted: bool
    _distinct: np.ndarray
    _verdicts: np.ndarray
    _unread: dict[int, str]
    _freedom: tuple

    _formerly: ClassVar = {"_freedom": lambda self: tuple(unweighted_freedom(self.method))}

    @cached_property
    def skipped(self) -> dict[int, str]:
        """Position -> why that column has no score."""
        reasons = {int(verdict): verdict.reason for verdict in Verdict}
        judged = np.flatnonzero(self._verdicts)
        found = zip(judged.tolist(), map(reasons.get, self._verdicts[judged].tolist()), strict=True)
        return dict(sorted((self._unread | dict(found)).items()))  # type: ignore[arg-type]

    @cached_property
    def weights(self) -> np.ndarray:
        """1/C² with exact copies counted once, and 0 for a skipped column."""
        return self.weights_at(1)

    def weights_at(self, strength: float) -> np.ndarray:
        """1 / (m_i · (Σ_j r_ij² / m_j)^strength), with m the `copies`. At 0 only copies count."""
        if not isinstance(strength, Real) or not 0 <= strength <= 1:
            raise InputError(f"strength must be a number from 0 to 1, not {strength!r}")
        divisors = self.copies * self._distinct**strength
        return np.divide(1, divisors, out=np.zeros(len(self)), where=self.copies > 0)

    @property
    def n_scored(self) -> int:
        """The number of columns that have a score."""
        return int(np.count_nonzero(self.copies))

    @property
    def effective_columns(self) -> float:
        """The number of scored columns over their mean C², or 0 if there are none."""
        return float(self.n_scored / np.nanmean(self.c2)) if self.n_scored else 0.0

    @property
    def most_effective(self) -> int:
        """The most effective columns that so many rows can show, unless they are adjusted."""
        return int(Freedom(*self._freedom).dimensions(self.n_rows))

    @property
    def caveat(self) -> str | None:
        """A sentence to show beside `effective_columns` where the rows are what limits it."""
        if self.adjusted or 2 * self.n_scored < self.n_rows:
            return None
        most = self.most_effective
        return f"{self.n_rows:,} rows can show at most {most:,} effective columns unless adjusted"

    def __len__(self) -> int:
        return len(self.c2)

    def ranking(self) -> np.ndarray:
        """The positions of the scored columns, most redundant first. Ties keep their order."""
        return np.argsort(tied_ranks(-self.c2), kind="stable")[: self.n_scored]

    def to_pandas(self) -> Any:
        """A data frame of `c2`, `noise_floor`, `weight` and `copies`, indexed by column."""
        import pandas as pd

        names = range(len(self)) if self.names is None else self.names
        index = pd.Index(names, tupleize_cols=False).rename("column")
        return pd.DataFrame(self.columns(slice(None)), index=index)

    def columns(self, positions: Any) -> dict[str, np.ndarray]:
        """The fields of `to_pandas`, for the columns at `positions`."""
        fields = self.c2, self.noise_floor, self.weights, self.copies
        titles = "c2", "noise_floor", "weight", "copies"
        return {title: field[positions] for title, field in zip(titles, fields, strict=True)}

    def summary(self) -> str:
        """One line on the whole table."""
        kind = f"{self.method}{', adjusted' * self.adjusted}"
        line = f"{self.n_scored:,} columns are worth {self.effective_columns:,.2f} ({kind})"
        return f"{line}; {self.caveat}" if self.caveat else line

    def _cells(self) -> tuple[str, list[list[str]]]:
        shown = self.ranking()[: self.MOST_ROWS]
        labels = [label_of(self.names, at) for at in shown]
        columns = {"column": labels, **self.columns(shown)}
        formats = ["", ",.4f", ",.4f", ".4g", ","]
        rows = [list(map(format, row, formats)) for row in zip(*columns.values(), strict=True)]
        more = self.n_scored > len(shown)
        title = self.summary() + f"; the {len(shown)} most redundant shown" * more
        skipped = len(self) - self.n_scored
        return title + f"; {skipped:,} skipped" * (skipped > 0), [list(columns), *rows]
