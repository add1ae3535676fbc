"""The sieve's index, and the tasks that it is scanned in."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, Job, staged, unseen
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.engine.screens.sieve.bridges import Bridges
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.layout import Layout
from corrsieve.engine.screens.sieve.rations import SharedPlanner
from corrsieve.engine.screens.sieve.seeds import seed_bar
from corrsieve.engine.screens.sieve.sweep import Index, Sweep
from corrsieve.runtime.threads import spans
from corrsieve.simd.tiles import TARGET
from corrsieve.tables.source import Source

_ESTIMATES_AT_ONCE = 8192
# The rest is kept for the checks and the samples that are made while sketches are held.
_SKETCHES_SHARE = 0.75


class Sieve:
    """Each column is read and rounded once, however many tasks it is part of."""

    def __init__(self, sources: Sequence[Source], job: Job, layout: Layout) -> None:
        self._draft, self._job, self._layout = Draft(sources, job, layout), job, layout
        self.verdicts, self.check = self._draft.verdicts, self._draft.check
        self._sources, self.kernel = sources, TARGET.name
        self.bridges: set[str] = set()

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        collector.expect_many(self._job.team)
        fewest = min(map(len, scope.sides))
        if scope.right is not None and self._job.tuning.has_few_targets(self._job.n_rows, fewest):
            return self._estimate_all(scope, collector, advance)
        index = Index.of(self._draft, scope)
        whole = Bridges(self._job.n_rows, self._job.n_rows)
        fits = len(scope.ids) <= self._lend_room(index, scope, whole)
        tally = (self._sweep if fits else self._sweep_in_tasks)(index, scope, collector, advance)
        self._draft.spare = self._layout.room
        return tally

    def _lend_room(self, index: Index, scope: Scope, bridges: Bridges) -> int:
        """Set room aside for sketches on these bridges, and return how many it holds."""
        size = bridges.bytes_per_column(index.gaps.usual > 0)
        fitting = max(4, int(_SKETCHES_SHARE * self._layout.room / size))
        width = min(fitting, self._job.tuning.task_width, len(scope.ids))
        self._draft.spare = self._layout.room - width * size
        return width

    def _sweep_in_tasks(
        self, index: Index, scope: Scope, collector: Collector, advance: Advance
    ) -> Counter[str]:
        """Plan for all pairs first, since short sketches make for few tasks, or for only one."""
        self._draft.spare, tally = self._layout.room, Counter[str]()
        seed_bar(self._draft, index.signatures, scope, collector)
        planner = SharedPlanner(self._draft, index.gaps, scope, collector)
        tasks = scope.cut(self._lend_room(index, scope, planner.bridges))
        if self._layout.spilled:
            planner.expect(tasks)
        for task in tasks:
            if task.pairs:
                progress = staged(advance, task.pairs / scope.pairs)
                tally += self._run(Sweep(index, task, collector, progress, planner))
                planner.pairs_left -= task.pairs
        return tally

    def _run(self, sweep: Sweep) -> Counter[str]:
        tally = sweep.run()
        self.bridges.add(sweep.tiling.bridges.describe())
        return tally

    def _sweep(
        self, index: Index, scope: Scope, collector: Collector, advance: Advance
    ) -> Counter[str]:
        sweep = Sweep(index, scope, collector, advance)
        if self._layout.resident and sweep.is_futile():
            self.kernel = BlasScreen.kernel
            return BlasScreen(self._sources, self._job).scan(scope, collector, advance)
        guessed = collector.takes_guesses and sweep.guess()
        tally = self._run(sweep)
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
