"""The result of `drop_correlated`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.measures.verdicts import Verdict
from corrsieve.tables.display import Shown, label_of

_REASONS = ["correlated", *(verdict.reason for verdict in list(Verdict)[1:])]


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """Which columns of a table stay, and why each of the others goes.

    Attributes
    ----------
    support : ndarray of shape (n_columns,)
        True for the columns that stay, which include those that are not numeric.
    partner, r : ndarray of shape (n_dropped,)
        For each of `dropped`: the position of the kept column that it is most correlated with, and
        their signed r. A constant or empty column has -1 and NaN.
    names : sequence or None
        The column names, where the table has them.
    """

    support: np.ndarray
    partner: np.ndarray
    r: np.ndarray
    names: Sequence[Hashable] | None
    threshold: float
    _verdicts: np.ndarray
    N_LABELS = 3

    @cached_property
    def kept(self) -> np.ndarray:
        """The positions of the columns that stay, ascending."""
        return np.flatnonzero(self.support)

    @cached_property
    def dropped(self) -> np.ndarray:
        """The positions of the columns that go, ascending."""
        return np.flatnonzero(~self.support)

    @cached_property
    def reasons(self) -> np.ndarray:
        """For each of `dropped`: "correlated", "constant" or "empty"."""
        return np.array(_REASONS, dtype=object)[self._verdicts]

    def coded_reasons(self) -> tuple[np.ndarray, list[str]]:
        """`reasons`, as places in a list."""
        return self._verdicts, _REASONS

    def to_pandas(self) -> Any:
        """A data frame of the dropped columns: `column`, `reason`, `partner` and `r`."""
        import pandas as pd

        if self.names is None:
            names = pd.array(np.arange(len(self.support)), dtype="Int64")
        else:
            names = pd.Index(self.names, dtype=object, tupleize_cols=False).array
        partners = names.take(self.partner, allow_fill=True)
        return pd.DataFrame(
            {
                "column": names[self.dropped],
                "reason": self.reasons,
                "partner": partners,
                "r": self.r,
            }
        )

    def summary(self) -> str:
        """One line on how many columns stay and go."""
        counts = np.bincount(self._verdicts, minlength=1).tolist()
        reasons = [f"correlated at {self.threshold:g} or more", *_REASONS[1:]]
        parts = [f"{count:,} {why}" for count, why in zip(counts, reasons, strict=False) if count]
        line = f"kept {len(self.kept):,} of {len(self.support):,} columns"
        return f"{line}; dropped {', '.join(parts)}" if parts else line

    def _cells(self) -> tuple[str, list[list[str]]]:
        rows = [["column", "reason", "partner", "r"]]
        for at, position in enumerate(self.dropped[: self.MOST_ROWS]):
            linked = self.partner[at] >= 0
            link = [label_of(self.names, self.partner[at]), f"{self.r[at]:.6f}"]
            rows.append(
                [label_of(self.names, position), self.reasons[at], *(link if linked else ["", ""])]
            )
        more = len(self.dropped) > self.MOST_ROWS
        return self.summary() + f"; the first {self.MOST_ROWS} shown" * more, rows
