"""One plan for all the tasks of a scan whose sketches may not fit in memory together."""

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import reach
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.bridges import Bridges
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.plan import Planner

_WORTH_A_NEW_PLAN = 0.97


class SharedPlanner(Planner):
    """The tasks are cut to fit its first `bridges`, so later ones are never longer."""

    def __init__(self, draft: Draft, gaps: Gaps, scope: Scope, collector: Collector) -> None:
        super().__init__(draft, gaps, scope)
        self.pairs_left, self._planned_for = scope.pairs, self._reach(collector)
        self.bridges = super().choose(collector, scope.pairs, 1.0, None)
        self._most_bytes = self.bridges.bytes_per_column(gaps.usual > 0)

    def choose(
        self, collector: Collector, pairs: float, band_share: float, current: Bridges | None
    ) -> Bridges:
        if self._reach(collector) < _WORTH_A_NEW_PLAN * self._planned_for:
            self._planned_for = self._reach(collector)
            found = super().choose(collector, self.pairs_left, band_share, self.bridges)
            if found.bytes_per_column(self._gaps.usual > 0) <= self._most_bytes:
                self.bridges = found
        return self.bridges

    def _reach(self, collector: Collector) -> float:
        return float(reach(collector.bars[self._ids]).mean())
