"""A grown tree of treelets, and all that follows from its merges. It needs no scikit-learn."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np

from corrsieve.engine.grades import SIGNS, strength_of
from corrsieve.errors import InputError, TooLargeError
from corrsieve.learn.treelets.basis import Rotations
from corrsieve.learn.treelets.growth import Settings, TreeletTuning, find_merges
from corrsieve.queries.checks import one_of, whole_number
from corrsieve.queries.options import Sign
from corrsieve.runtime.memory import format_size, memory_budget
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.storage import is_sparse, read_block

_TIE = 1e-12
_CACHED_VALUES = 1 << 17
# With fewer rows in a block, the calls to BLAS cost more than the work that they do.
_FEWEST_ROWS = 256


@dataclass(frozen=True)
class TreeletTree:
    """Coordinate j of any level lies at the position of column j. Level 0 is the centred table.

    A column enters as `((x - pivot) - mean) / scale`, and then has the standard deviation
    `deviations`. `merges` is an array of `MERGE`.
    """

    merges: np.ndarray
    sign: int
    pivot: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    deviations: np.ndarray

    @classmethod
    def grow(
        cls,
        X: Any,
        n_levels: int | None,
        sign: Sign,
        standardize: bool,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        progress: bool | None = None,
        tuning: TreeletTuning | None = None,
    ) -> Self:
        """`X` is a dense or sparse matrix of finite numbers."""
        if not isinstance(standardize, bool | np.bool_):
            raise InputError(f"standardize must be True or False, not {standardize!r}")
        most = X.shape[1] - 1
        levels = most if n_levels is None else min(most, whole_number("n_levels", n_levels, 0))
        sign, memory = one_of("sign", sign, get_args(Sign)), memory_budget(max_memory)
        tuning = tuning or TreeletTuning()
        settings = Settings(levels, sign, standardize, Team(n_jobs), memory, progress, tuning)
        (pivot, mean, deviations), merges = find_merges(X, settings)
        scale = np.where((deviations > 0) & standardize, deviations, 1)
        return cls(merges, SIGNS[sign], pivot, mean, scale, deviations / scale)

    @property
    def width(self) -> int:
        return len(self.deviations)

    def up_to(self, level: int | None) -> np.ndarray:
        """The merges that lead to a level, which is by default the last."""
        if level is not None and whole_number("level", level, 0) > len(self.merges):
            raise InputError(f"level is {level:,}, but the tree has {len(self.merges):,} levels")
        return self.merges[:level]

    def energy(self, level: int | None) -> np.ndarray:
        """Each coordinate's share of the total variance."""
        merges, deviations = self.up_to(level), self.deviations.copy()
        np.maximum.at(deviations, merges["stays"], merges["deviation"])
        deviations[merges["retires"]] = merges["remainder"]
        variances = (deviations / (deviations.max() or 1)) ** 2
        return variances / (variances.sum() or 1)

    def choose(self, count: int | None) -> tuple[int, np.ndarray]:
        """The best level for `count` coordinates, and their positions, most energy first.

        A rotation moves two variances apart and keeps their sum, so the sum of the largest ones
        never falls from a level to the next. The best level is the first to reach the last's sum.
        """
        last = len(self.merges)
        if count is None:
            return last, np.arange(self.width)

        def held(level: int) -> float:
            return float(np.partition(self.energy(level), -count)[-count:].sum())

        level = bisect_left(range(last), held(last) - _TIE, key=held)
        return level, np.argsort(-self.energy(level).round(12), kind="stable")[:count]

    def transform(self, X: Any, level: int, positions: np.ndarray, team: Team) -> np.ndarray:
        """The coordinates at `positions` of each row of `X`."""
        X = X.tocsr() if is_sparse(X) else X
        rotations = Rotations(self.up_to(level))
        out = np.empty((len(positions), X.shape[0]))
        chosen = slice(None) if np.array_equal(positions, np.arange(self.width)) else positions

        def work(rows: slice) -> None:
            block = read_block(X, rows, slice(0, self.width)).T
            columns = np.subtract(block, self.pivot[:, None], dtype=np.float64, order="C")
            columns -= self.mean[:, None]
            if (self.scale != 1).any():
                columns /= self.scale[:, None]
            out[:, rows] = rotations.apply(columns)[chosen]

        team.map(work, self._blocks(X.shape[0]))
        return out.T

    def inverse(self, values: Any, level: int, positions: np.ndarray, team: Team) -> np.ndarray:
        """The rows whose coordinates at `positions` are `values`, and whose others are 0."""
        rotations = Rotations(self.up_to(level))
        out = np.empty((self.width, len(values)))

        def work(rows: slice) -> None:
            columns = np.zeros((self.width, rows.stop - rows.start))
            columns[positions] = values[rows].T
            rotations.undo(columns)
            columns *= self.scale[:, None]
            columns += self.mean[:, None]
            np.add(columns, self.pivot[:, None], out=out[:, rows])

        team.map(work, self._blocks(len(values)))
        return out.T

    def _blocks(self, n_rows: int) -> list[slice]:
        return spans(n_rows, max(_FEWEST_ROWS, _CACHED_VALUES // self.width))

    def groups(self, level: int | None) -> np.ndarray:
        """For each column, the position of the active coordinate that it has been merged into."""
        merges, labels = self.up_to(level), np.arange(self.width)
        labels[merges["retires"]] = merges["stays"]
        while ((further := labels[labels]) != labels).any():
            labels = further
        return labels

    def names(self, columns: Any, level: int, positions: np.ndarray) -> list[str]:
        """A name for each coordinate, from the name of the column whose position it has."""
        kinds = np.where(self.groups(level)[positions] == positions, "sum", "diff").tolist()
        return [f"{kind}_{columns[at]}" for kind, at in zip(kinds, positions.tolist(), strict=True)]

    def linkage(self) -> np.ndarray:
        """The merges in SciPy's form. Groups that the tree leaves apart are joined at the top."""
        first, *others = np.unique(self.groups(None)).tolist()
        pairs = [*self.merges[["stays", "retires"]].tolist(), *((first, at) for at in others)]
        nodes, sizes, rows = list(range(self.width)), [1] * self.width, []
        for node, (stays, retires) in enumerate(pairs, self.width):
            sizes[stays] += sizes[retires]
            rows.append((nodes[stays], nodes[retires], 2 if self.sign else 1, sizes[stays]))
            nodes[stays] = node
        linkage = np.array(rows, np.float64).reshape(-1, 4)
        heights = 1 - strength_of(self.merges["r"], self.sign)
        linkage[: len(heights), 2] = np.maximum.accumulate(heights)
        return linkage


def checked_components(count: Any, width: int) -> int | None:
    if count is not None and whole_number("n_components", count, 1) > width:
        raise InputError(f"n_components is {count:,}, but the table has only {width:,} column(s)")
    return count


def require_output(n_rows: int, count: int, memory: int, besides: int = 0) -> None:
    """Refuse `count` dense coordinates of each row, and `besides` more bytes, past `memory`."""
    if (needed := 8 * n_rows * count + besides) > memory:
        raise TooLargeError(
            f"{count:,} coordinates of {n_rows:,} rows need {format_size(needed)}, but max_memory "
            f"is {format_size(memory)}: keep fewer components, or take fewer rows at a time"
        )


def refuse_gaps(X: Any, name_of: Callable[[int], Any]) -> None:
    """Name the first column of a dense or sparse matrix that has a NaN or an infinity."""
    values = X.data if is_sparse(X) else X
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return
    columns = X.tocoo().col[~finite] if is_sparse(X) else np.flatnonzero(~finite.all(axis=0))
    more = len(np.unique(columns)) - 1
    raise InputError(
        f"treelets need a complete table, but there are gaps (NaN or infinity) in the column "
        f"{name_of(int(columns.min()))!r}{f' and {more:,} more' if more else ''}: impute them first"
    )
