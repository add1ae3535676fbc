"""A search for a measure that is no cosine, through the screen of one that bounds it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import LAST_PARTNER, PARTNER_BITS, STEPS, grade
from corrsieve.engine.job import Advance, Job, unseen
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens import Screen
from corrsieve.measures.columns import Checked, Columns
from corrsieve.runtime.threads import Team
from corrsieve.tables.source import Source

Opener = Callable[[Sequence[Source], Job], Screen]


class ProxyScreen:
    """Checks at once, in the thread that found them, the pairs that the proxy cannot rule out."""

    def __init__(self, sources: Sequence[Source], job: Job, open_screen: Opener) -> None:
        proxy = job.measure.proxy
        assert proxy is not None
        self._inner = inner = open_screen(sources, replace(job, measure=proxy.measure))
        self.verdicts, self.kernel, self.bridges = inner.verdicts, inner.kernel, inner.bridges
        room = job.budget.for_checks / job.team.size
        self._columns = Columns(sources, job.measure, job.team, room, compiled=True)
        self._columns.team, self._team, self._slope = Team(1), job.team, proxy.slope

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        return self._columns.check(left, right, compiled=True)

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        collector.expect_many(self._team)
        relay = _Relay(collector, self._first_bars(scope, collector), self._slope, self._checked)
        tally = self._inner.scan(scope, relay, advance)
        tally["exact"] = sum(relay.counts)
        return tally

    def _checked(self, pairs: Candidates) -> Candidates:
        if not len(pairs):
            return pairs
        r, n = self.check(pairs.left, pairs.right)
        return Candidates.of(pairs.left, pairs.right, r, 0, n)[~np.isnan(r)]

    def _first_bars(self, scope: Scope, collector: Collector) -> np.ndarray:
        """The bars that the proxy's own best pairs set."""
        if not collector.quota:
            return collector.bars
        guess, trial = (collector.branch(collector.bars.copy()) for _ in range(2))
        guess.check = self._inner.check
        self._inner.scan(scope, guess, unseen)
        trial.offer(self._checked(guess.finish()))
        trial.finish()
        return trial.bars


class _Relay(Collector):
    """Has the bars that the proxy must reach for a pair to reach those of `collector`."""

    def __init__(
        self,
        collector: Collector,
        floor: np.ndarray,
        slope: float,
        checked: Callable[[Candidates], Candidates],
    ) -> None:
        super().__init__(collector.sign, floor.copy())
        self.directed, self.counts = collector.directed, [0]
        self._collector, self._floor, self._slope, self._checked = collector, floor, slope, checked
        self._follow()

    def offer(self, candidates: Candidates) -> None:
        if self.directed:
            reach = candidates.best(self.sign, candidates.right)
            candidates = candidates[reach >= self.bars[candidates.left]]
        self.counts.append(len(candidates))
        self._collector.offer(self._checked(candidates))
        if self._collector.quota:
            self._follow()

    def _follow(self) -> None:
        which = slice(None if self.directed else 1)
        bars = np.maximum(self._collector.bars[which], self._floor[which])
        shortfall = (1 - ((bars >> PARTNER_BITS) - 2) / STEPS) / self._slope
        # Perfect pairs are perfect by both measures, so their order of ties carries over.
        perfect = bars >= grade(1.0, LAST_PARTNER)
        self.bars[:] = np.where(perfect, bars, grade(1 - shortfall, LAST_PARTNER))
