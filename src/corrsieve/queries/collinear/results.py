"""The results of `collinearity` and `drop_collinear`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.queries.redundancy import tied_ranks
from corrsieve.queries.selecting.selection import Selection
from corrsieve.storing.state import Stored
from corrsieve.tables.display import Shown, label_of

_TERMS_SHOWN = 12
_DEPENDENCIES_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Dependency(Stored):
    """`column` = `constant` + Σ `coefficients` · `others`, and none of `others` can be left out.

    Columns are positions in the table. `str` gives the equation, with names.
    """

    column: int
    others: np.ndarray
    coefficients: np.ndarray
    constant: float
    _names: Sequence[Hashable] | None

    @property
    def members(self) -> np.ndarray:
        """The positions of the whole set, ascending."""
        return np.sort(np.append(self.others, self.column))

    def equation(self, most: int | None = None) -> str:
        """With at `most` so many of the others spelled out."""

        def label(position: int) -> str:
            return f"x{position}" if self._names is None else label_of(self._names, position)

        terms = [f"+ {self.constant:.6g}".replace("+ -", "- ")] * (self.constant != 0)
        for position, value in zip(self.others[:most], self.coefficients[:most], strict=True):
            size = f"{abs(value):.6g}"
            terms.append(
                f"{'-' if value < 0 else '+'} {f'{size} * ' * (size != '1')}{label(position)}"
            )
        more = len(self.others) - len(self.others[:most])
        text = " ".join(terms) + f" and {more:,} more" * (more > 0)
        return f"{label(self.column)} = {'-' * (text[0] == '-')}{text[2:]}"

    def __str__(self) -> str:
        return self.equation()

    def __repr__(self) -> str:
        return self.equation(_TERMS_SHOWN)


@dataclass(frozen=True, eq=False, repr=False)
class Collinearity(Shown):
    """How well the other columns explain each one.

    Attributes
    ----------
    vif : ndarray of shape (n_columns,)
        Infinite for a combination of other columns, and NaN for a skipped column.
    dependencies : list of Dependency
        A minimal set for each column that is a combination of earlier ones. Every exact relation
        follows from these, unless the table is `saturated`.
    rank : int
        The number of independent columns.
    n_rows, n_left_out : int
        The rows that were used, and those that had a gap.
    names : sequence or None
        The column names, where the table has them.
    skipped : dict
        Position -> why that column has no VIF.
    """

    vif: np.ndarray
    dependencies: list[Dependency]
    rank: int
    n_rows: int
    n_left_out: int
    names: Sequence[Hashable] | None
    skipped: dict[int, str]
    _dimensions: int

    def __len__(self) -> int:
        return len(self.vif)

    @property
    def n_scored(self) -> int:
        """The number of columns that have a VIF."""
        return int(np.count_nonzero(~np.isnan(self.vif)))

    @property
    def saturated(self) -> bool:
        """Whether the rows are too few for so many columns to be independent."""
        return self.n_scored > self._dimensions <= self.rank

    def ranking(self) -> np.ndarray:
        """The positions of the columns that have a VIF, highest first. Ties keep their order."""
        return np.argsort(tied_ranks(-np.minimum(self.vif, 1e200)), kind="stable")[: self.n_scored]

    def to_pandas(self) -> Any:
        """A data frame of `vif` and `r2`, the share that the others explain, indexed by column."""
        import pandas as pd

        names = range(len(self)) if self.names is None else self.names
        index = pd.Index(names, tupleize_cols=False).rename("column")
        return pd.DataFrame(self.columns(slice(None)), index=index)

    def columns(self, positions: Any) -> dict[str, np.ndarray]:
        """The fields of `to_pandas`, for the columns at `positions`."""
        return {"vif": self.vif[positions], "r2": 1 - 1 / self.vif[positions]}

    def summary(self) -> str:
        """One line on the whole table."""
        infinite = np.count_nonzero(np.isinf(self.vif))
        line = f"{self.n_scored:,} columns have rank {self.rank:,}"
        if self.saturated:
            which = "every VIF is" if infinite == self.n_scored else f"{infinite:,} VIFs are"
            line += f", the most that {self.n_rows:,} rows allow, so {which} infinite"
        elif infinite:
            line += f"; {infinite:,} VIFs are infinite"
        elif self.n_scored:
            line += f"; the highest VIF is {np.nanmax(self.vif):,.1f}"
        return line + _left_out(self.n_left_out)

    def __repr__(self) -> str:
        more = len(self.dependencies) - _DEPENDENCIES_SHOWN
        lines = [super().__repr__(), *map(repr, self.dependencies[:_DEPENDENCIES_SHOWN])]
        return "\n".join(lines + [f"and {more:,} more dependencies"] * (more > 0))

    def _repr_html_(self) -> str:
        from html import escape

        shown = self.dependencies[:_DEPENDENCIES_SHOWN]
        return super()._repr_html_() + "".join(f"<pre>{escape(repr(d))}</pre>" for d in shown)

    def _cells(self) -> tuple[str, list[list[str]]]:
        shown = self.ranking()[: self.MOST_ROWS]
        values = zip(shown, *self.columns(shown).values(), strict=True)
        rows = [[label_of(self.names, at), f"{vif:,.2f}", f"{r2:.4f}"] for at, vif, r2 in values]
        title = self.summary() + f"; {len(self.skipped):,} skipped" * bool(self.skipped)
        title += f"; the {len(shown)} highest shown" * (self.n_scored > len(shown))
        return title, [["column", "vif", "r2"], *rows]


@dataclass(frozen=True, eq=False, repr=False)
class CollinearSelection(Selection):
    """A `Selection` whose `threshold` is the limit on VIFs.

    Attributes
    ----------
    vif : ndarray of shape (n_columns,)
        For a kept column, its VIF among the kept. For a dropped one, the highest VIF that keeping
        it would have given any column at its turn. NaN for a column that took no part.
    n_left_out : int
        The rows that had a gap.
    """

    vif: np.ndarray
    n_left_out: int

    @cached_property
    def reasons(self) -> np.ndarray:
        """For each of `dropped`: "collinear", "constant" or "empty"."""
        return np.where(self._verdicts == 0, "collinear", super().reasons)

    def to_pandas(self) -> Any:
        """A data frame of the dropped columns: `column`, `reason`, `partner`, `r` and `vif`."""
        return super().to_pandas().assign(vif=self.vif[self.dropped])

    def summary(self) -> str:
        """One line on how many columns stay and go."""
        why = (
            f"collinear (VIF above {self.threshold:g})" if self.threshold < np.inf else "collinear"
        )
        line = super().summary().replace(f"correlated at {self.threshold:g} or more", why)
        return line + _left_out(self.n_left_out)

    def _cells(self) -> tuple[str, list[list[str]]]:
        title, rows = super()._cells()
        vif = [f"{value:,.2f}" * (value > 0) for value in self.vif[self.dropped].tolist()]
        return title, [[*row, cell] for row, cell in zip(rows, ["vif", *vif], strict=False)]


def _left_out(count: int) -> str:
    return f"; {count:,} row{'s' * (count > 1)} with gaps left out" if count else ""
