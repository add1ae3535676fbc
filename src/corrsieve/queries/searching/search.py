"""A request for pairs, and the way from it to `Pairs`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.engine.budget import BYTES_PER_PAIR
from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import OPEN
from corrsieve.engine.scope import Scope
from corrsieve.engine.shards import Outcome
from corrsieve.errors import InputError
from corrsieve.measures.significance.conclusions import Question
from corrsieve.measures.significance.evidence import Evidence, Examiner, used
from corrsieve.queries.checks import one_of
from corrsieve.queries.options import SearchOptions
from corrsieve.queries.request import Request
from corrsieve.queries.searching.pairs import UNTESTED, Pairs
from corrsieve.queries.windows import loci_columns
from corrsieve.runtime.progress import Progress
from corrsieve.tables import Table

TESTS = ("tails", "t")
# Where a column has this many partners, to read it at once costs little, and spares a large copy.
_MANY_PARTNERS, _LARGE_COPY = 30_000, 256e6


class PairOptions(SearchOptions, total=False):
    test: str


class Search(Request):
    """A request for pairs. Its ids count the numeric columns through both tables."""

    def __init__(self, data: Any, options: Any, declared: type = PairOptions) -> None:
        self.test = one_of("test", options.get("test", TESTS[0]), TESTS)
        super().__init__(data, options, declared)
        if self.job.measure.has_categories:
            if "test" in options:
                raise InputError("test does not go with category columns, which have no p-values")
            self.test = UNTESTED
        is_regression = len(self.tables) == 2 or options.get("control") is not None
        self._slopes = is_regression and self.job.measure.linear
        self.widths = [len(source) for source in self.sources]
        self.scope = Scope.of(self.sources, self.job.window)
        self.outcome = Outcome(np.zeros(sum(self.widths), np.int8))
        self.done = 0.0
        self._require_columns()

    @property
    def most_pairs(self) -> int:
        """The number of pairs among the columns that are not known to be unusable."""
        return self.scope.among(self.outcome.verdicts == 0).pairs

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
            found = self.scheduler.showing(advance).search(self.sources, collector, self.outcome)
        self._require_columns()
        return found

    def present(self, found: Candidates, is_batch: bool = False) -> Pairs:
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
            self.job.measure.name,
            self._stats(),
            self._skipped(),
            tuple(self.job.measure.freedom),
            self.test,
            self._evidence(found, is_batch),
            _by_column=loci_columns(self.tables),
        )

    def present_batch(self, found: Candidates) -> Pairs:
        """Checked pairs in any order, which are one of many batches."""
        return self.present(found[found.ranking(self.sign)], is_batch=True)

    def _evidence(self, found: Candidates, is_batch: bool) -> Evidence | None:
        varies = self.job.measure.freedom.varies(found.n < self.job.n_rows).any()
        if self.test != "tails" and not self._slopes and not varies:
            return None
        if is_batch and len(found):
            examiner = self._examiner_of_all
        else:
            ids = np.flatnonzero(used(sum(self.widths), found.left, found.right))
            total = self.job.budget.total
            examiner = self._examiner(
                ids, min(total / 4, (total - BYTES_PER_PAIR * len(found)) / 2)
            )
        return examiner.evidence(found.left, found.right, found.r, found.n)

    @cached_property
    def _examiner_of_all(self) -> Examiner:
        """Batches share it, so that each column is read once."""
        return self._examiner(
            np.flatnonzero(self.outcome.verdicts == 0), self.job.budget.for_checks
        )

    def _examiner(self, ids: np.ndarray, most_copied: float) -> Examiner:
        job, question = self.job, Question(self.job.measure, self.test == "tails", self._slopes)
        if self.most_pairs > _MANY_PARTNERS * len(ids) / 2:
            most_copied = min(most_copied, _LARGE_COPY)
        return Examiner(question, self.sources, ids, job.team, job.budget.total / 8, most_copied)

    def _verdicts(self) -> list[np.ndarray]:
        verdicts = self.outcome.verdicts
        return [verdicts[: self.widths[0]], verdicts[self.widths[0] :]][: len(self.tables)]

    def _skipped(self) -> Callable[[int], dict[int, str]]:
        sides = zip(self.tables, self._verdicts(), strict=True)
        notes = [(table.skipped, table.positions[v > 0], v[v > 0]) for table, v in sides]
        given = np.flatnonzero(np.bincount(self.outcome.verdicts)).tolist()
        return _Skipped(notes, {verdict: self.job.measure.reason(verdict) for verdict in given})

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
        for side, verdicts in enumerate(self._verdicts()):
            if (usable := len(verdicts) - np.count_nonzero(verdicts)) < needed:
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
