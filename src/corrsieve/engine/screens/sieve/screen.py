"""The sieve's index, and the tasks that it is scanned in."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, Job, staged, unseen
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.sweep import Index, Sweep
from corrsieve.runtime.threads import spans
from corrsieve.simd.tiles import TARGET
from corrsieve.tables.source import Source

if TYPE_CHECKING:
    from corrsieve.engine.routes import Layout

_ESTIMATES_AT_ONCE = 8192


class Sieve:
    """Each column is read and rounded once, however many tasks it is part of."""

    def __init__(self, sources: Sequence[Source], job: Job, layout: "Layout") -> None:
        self._draft, self._job, self._width = Draft(sources, job, layout), job, layout.task_width
        self.verdicts, self.check = self._draft.verdicts, self._draft.check
        self._sources, self.kernel = sources, TARGET.name
        self.bridges: set[str] = set()

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        collector.expect_many(self._job.team)
        fewest = min(map(len, scope.sides))
        few = scope.right is not None and self._job.tuning.has_few_targets(self._job.n_rows, fewest)
        index, tally = None if few else Index.of(self._draft, scope), Counter[str]()
        for task in scope.cut(self._width):
            progress = staged(advance, task.pairs / scope.pairs)
            if index is None:
                tally += self._estimate_all(task, collector, progress)
            elif task.pairs:
                tally += self._sweep(index, task, collector, progress, is_whole=task is scope)
            self._draft.release()
        return tally

    def _sweep(
        self, index: Index, scope: Scope, collector: Collector, advance: Advance, is_whole: bool
    ) -> Counter[str]:
        sweep = Sweep(index, scope, collector, advance)
        if is_whole and sweep.is_futile():
            self.kernel = BlasScreen.kernel
            return BlasScreen(self._sources, self._job).scan(scope, collector, advance)
        guessed = is_whole and collector.takes_guesses and sweep.guess()
        tally = sweep.run()
        self.bridges.add(sweep.tiling.bridges.describe())
        del sweep
        if guessed and len(doubted := collector.doubt()):
            others = np.setdiff1d(scope.sides[-1], doubted, assume_unique=True)
            again = [scope.over(doubted, others)] + [scope.over(doubted)] * (scope.right is None)
            for task in (each for each in again if each.pairs):
                tally["survived"] += Sweep(index, task, collector, unseen).run()["survived"]
        return tally

    def _estimate_all(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        few, many = sorted(scope.sides, key=len)

        def offer(span: slice) -> None:
            ends = np.tile(few, span.stop - span.start), many[span].repeat(len(few))
            left, right = (each(*ends)[scope.allows(*ends)] for each in (np.minimum, np.maximum))
            collector.offer_pairs(self._draft.estimate(left, right))
            advance((span.stop - span.start) / len(many))

        self._draft.team.map(offer, spans(len(many), _ESTIMATES_AT_ONCE // len(few) + 1))
        return Counter(visited=scope.pairs, survived=scope.pairs)
