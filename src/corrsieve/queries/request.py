"""A call's tables and options, validated, and the way from them to `Pairs`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypedDict, get_args

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.executor import execute
from corrsieve.engine.job import SIGNS, Job, Method, Sign, count_pairs, default_min_overlap
from corrsieve.engine.parts import Part
from corrsieve.engine.tasks import Outcome
from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.measures.formulas import OPEN
from corrsieve.queries.pairs import Pairs
from corrsieve.runtime.memory import memory_budget
from corrsieve.runtime.progress import Progress
from corrsieve.runtime.threads import thread_count
from corrsieve.tables import Table

_MOST = 2**31 - 1


class Options(TypedDict, total=False):
    """The keywords that the searches share. `top_pairs` describes them."""

    against: Any
    method: Method
    sign: Sign
    min_overlap: int | None
    min_nonzero: int | None
    n_jobs: int | None
    max_memory: int | str | None
    progress: bool | None
    client: Any


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def make_job(
    n_rows: int,
    method: Method = "pearson",
    min_overlap: int | None = None,
    min_nonzero: int | None = None,
    n_jobs: int | None = None,
    max_memory: int | str | None = None,
) -> Job:
    """Validate the options that say what r means and what it may cost, and fill in defaults."""
    if not 2 <= n_rows <= _MOST:
        needed = "at least 2 rows" if n_rows < 2 else "fewer than 2**31 rows"
        raise InputError(f"a correlation needs {needed}, and the table has {n_rows:,}")
    if min_overlap is None:
        min_overlap = default_min_overlap(n_rows)
    if whole_number("min_overlap", min_overlap, 1) > n_rows:
        raise InputError(f"min_overlap is {min_overlap:,}, but the table has only {n_rows:,} rows")
    if min_nonzero is None:
        min_nonzero = 3 if n_rows >= 100 else 1
    thread_count(n_jobs)
    return Job(
        n_rows,
        one_of("method", method, get_args(Method)),
        max(2, int(min_overlap)),
        whole_number("min_nonzero", min_nonzero, 0),
        n_jobs,
        memory_budget(max_memory),
    )


class Request:
    def __init__(
        self,
        data: Any,
        against: Any = None,
        sign: Sign = "both",
        progress: bool | None = None,
        client: Any = None,
        **job_options: Any,
    ) -> None:
        if unknown := job_options.keys() - Options.__optional_keys__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(
                f"unexpected keyword argument {min(unknown)!r}; the options are {known}"
            )
        self.sign = SIGNS[one_of("sign", sign, get_args(Sign))]
        self.tables = [as_table(data)] if against is None else [as_table(data), as_table(against)]
        _match_rows(
            self.tables[0], self.tables[-1], all(hasattr(t, "iloc") for t in (data, against))
        )
        self.job = make_job(self.tables[0].n_rows, **job_options)
        self.progress, self.client = progress, client
        self.widths = [len(table.positions) for table in self.tables]
        self.sides = [
            Part.of(*side) for side in zip(self.tables, (0, self.widths[0]), strict=False)
        ]
        self.outcome = Outcome(np.zeros(sum(self.widths), np.int8))
        self.done = 0.0
        self._require_columns()

    @property
    def most_pairs(self) -> int:
        """The number of pairs among the columns that are not known to be unusable."""
        return count_pairs(*map(range, self._usable()))

    def open_bars(self) -> np.ndarray:
        return np.full(sum(self.widths), OPEN)

    def run(self, collector: Collector, heed: Callable[[], None] = lambda: None) -> Candidates:
        """Search. `heed` is called as the work goes on, and may raise to end it."""

        def advance(share: float) -> None:
            heed()
            progress.advance(share)
            self.done += share

        self.outcome.tally.clear()
        with Progress("Searching", self.progress) as progress:
            found = execute(self.sides, self.job, collector, advance, self.client, self.outcome)
        self._require_columns()
        return found

    def present(self, found: Candidates) -> Pairs:
        """Checked pairs, which are in order, in the caller's terms."""
        first, second = self.tables[0], self.tables[-1]
        right = found.right - self.widths[0] if len(self.tables) == 2 else found.right
        return Pairs(
            _positions(first, found.left),
            _positions(second, right),
            found.r,
            found.n.astype(np.int64),
            first.names,
            second.names,
            (first.width, second.width),
            self.job.method,
            self._stats(),
            self._skipped(),
        )

    def _verdicts(self) -> list[np.ndarray]:
        verdicts = self.outcome.verdicts
        return [verdicts[: self.widths[0]], verdicts[self.widths[0] :]][: len(self.tables)]

    def _usable(self) -> list[int]:
        return [len(verdicts) - int(np.count_nonzero(verdicts)) for verdicts in self._verdicts()]

    def _skipped(self) -> Callable[[int], dict[int, str]]:
        sides = zip(self.tables, self._verdicts(), strict=True)
        notes = [(table.skipped, table.positions[v > 0], v[v > 0]) for table, v in sides]
        return _Skipped(notes, self.job.reasons())

    def _stats(self) -> dict[str, Any]:
        tally, pairs = self.outcome.tally, self.most_pairs
        visited = min(pairs, tally["visited"])
        survived = min(visited, tally["survived"])
        checked = min(survived, tally["checked"] + tally["exact"])
        return {
            "pairs": pairs,
            "ruled_out_by_band": pairs - visited,
            "ruled_out_by_tiles": visited - survived,
            "ruled_out_by_estimate": survived - checked,
            "checked": checked,
            "kernel": ", ".join(sorted(self.outcome.kernels)),
            "bridges": ", ".join(sorted(self.outcome.bridges - {"none"})) or "none",
        }

    def _require_columns(self) -> None:
        needed = 3 - len(self.tables)
        for side, usable in enumerate(self._usable()):
            if usable < needed:
                reasons = list(self._skipped()(side).values())
                why = "; ".join(
                    f"{reasons.count(r):,} skipped as {r}" for r in dict.fromkeys(reasons)
                )
                raise InputError(
                    f"{'`against`' if side else 'the table'} needs at least "
                    f"{'two usable columns' if needed == 2 else 'one usable column'}, "
                    f"and has {usable}{f' ({why})' if why else ''}"
                )


@dataclass(frozen=True)
class _Skipped:
    """Builds a table's reasons on demand, as a sparse one can skip millions of columns."""

    notes: list[tuple[dict[int, str], np.ndarray, np.ndarray]]
    reasons: dict[int, str]

    def __call__(self, side: int) -> dict[int, str]:
        if side >= len(self.notes):
            return {}
        known, positions, verdicts = self.notes[side]
        judged = dict(
            zip(positions.tolist(), map(self.reasons.__getitem__, verdicts.tolist()), strict=True)
        )
        return dict(sorted((known | judged).items())) if known else judged


def _positions(table: Table, columns: np.ndarray) -> np.ndarray:
    return (
        columns.astype(np.int64)
        if len(table.positions) == table.width
        else table.positions[columns]
    )


def _has_default_labels(index: Any) -> bool:
    """Whether a pandas index has the numbers of the default one, in any order."""
    return index.dtype.kind in "iu" and np.array_equal(np.sort(index), np.arange(len(index)))


def _match_rows(data: Table, against: Table, indexed: bool) -> None:
    if data.n_rows != against.n_rows:
        raise InputError(
            f"`against` must have the same rows as the table, but it has {against.n_rows:,} "
            f"and the table has {data.n_rows:,}"
        )
    labels: Any = data.row_labels
    others: Any = against.row_labels
    if labels is others:
        return
    if labels is None or others is None:
        if not (indexed and _has_default_labels(others if labels is None else labels)):
            return
        default = range(data.n_rows)
        labels, others = (default, others) if labels is None else (labels, default)
    elif indexed and labels.equals(others):
        return
    for row, (own, other) in enumerate(zip(labels, others, strict=True)):
        if str(own) != str(other):
            raise InputError(
                f"`against` has other row labels: row {row:,} is {other!r} there and {own!r} in "
                "the table. Rows are matched by position, so put them in the same order first"
            )
