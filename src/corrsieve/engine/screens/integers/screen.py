"""The integer screen. Its products are exact, so it needs no estimates and no check."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.kernels.layout import STRIP
from corrsieve.engine.screens.integers.kernels.products import GROUP
from corrsieve.engine.screens.integers.kernels.visits import find_pairs
from corrsieve.engine.screens.integers.strips import Meeting, Strips
from corrsieve.measures.columns import Checked, Columns
from corrsieve.tables.source import Source

_ROOM = 2 * GROUP * STRIP


class IntegerScreen:
    kernel = "integers"

    def __init__(self, sources: Sequence[Source], job: Job) -> None:
        self._sources, self._job, self.bridges = sources, job, set[str]()
        self._strips, measure = Strips(sources, job), job.measure
        verdicts, sides = [], np.split(self._strips.counts, [len(sources[0])])
        for source, counts in zip(sources, sides, strict=False):
            zeros, ones, _, missing = counts.T
            present = job.n_rows - missing
            others = present - np.maximum(zeros, ones)
            if measure.fills:
                present, others = _filled(counts, others)
            verdicts.append(measure.judge(source.matrix, present, others > 0, others))
        self.verdicts = np.concatenate(verdicts)

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        job = self._job
        columns = Columns(self._sources, job.measure, job.team, job.budget.for_checks, False)
        return columns.check(left, right)

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        collector.expect_many(self._job.team)

        def visit(meeting: Meeting) -> int:
            offered = self._offer(meeting, collector)
            advance(meeting.pairs / scope.pairs)
            return offered

        offered = sum(self._job.team.map(visit, self._strips.meetings(scope)))
        return Counter(visited=scope.pairs, survived=offered, exact=offered)

    def _offer(self, meeting: Meeting, collector: Collector) -> int:
        out, query = Candidates.empty(_ROOM), (collector.sign, collector.bars, np.zeros(STRIP))
        held = offered = 0

        def offer() -> None:
            some = out[:held]
            collector.offer_pairs(Candidates.of(some.left, some.right, some.r, 0, some.n))

        for operands in self._strips.visits(meeting):
            row, held = find_pairs(*operands, query, out.arrays, 0, held)
            while row >= 0:
                offer()
                offered += held
                row, held = find_pairs(*operands, query, out.arrays, row, 0)
        offer()
        return offered + held


def _filled(counts: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With means in the gaps: each column's values, and those that are not its commonest."""
    zeros, ones, twos, missing = counts.T
    n_rows = zeros + ones + twos + missing
    # A mean is a value of its own, unless it is exactly 1 or the column is constant.
    commonest = np.maximum(zeros, np.maximum(ones + missing * (zeros == twos), missing))
    return n_rows * (missing < n_rows), (n_rows - commonest) * (others > 0)
