"""The order in which the sieve visits its tiles.

Strips near each other in angle are the likeliest to hold strong pairs, so the scan goes outward
in rounds. Between rounds the planner may choose shorter sketches, as the bar has risen.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import OPEN, reach
from corrsieve.engine.job import Advance
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.band import Strips, may_meet, survey_columns
from corrsieve.engine.screens.sieve.bridges import Bridges
from corrsieve.engine.screens.sieve.crowds import Crowds
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.guesses import choose_sampling, guess_bars
from corrsieve.engine.screens.sieve.kernels.scan import COUNTERS, STRIP, SURVIVORS, TILES
from corrsieve.engine.screens.sieve.plan import Planner
from corrsieve.engine.screens.sieve.seeds import seed_bar
from corrsieve.engine.screens.sieve.tiling import Tiling, Visit, pair_cost
from corrsieve.runtime.threads import spans
from corrsieve.simd.tiles import COLUMNS, ROWS
from corrsieve.tables.source import sample_of

# Nanoseconds: a visit is long enough to hide its overhead, and short enough for Ctrl-C.
_SHORTEST_VISIT, _LONGEST_VISIT = 3e5, 2e7
_ROUND_GROWTH = 8


class Index(NamedTuple):
    """What every task of a scan knows about the columns, by id."""

    draft: Draft
    gaps: Gaps
    angles: np.ndarray
    signatures: np.ndarray

    @classmethod
    def of(cls, draft: Draft, scope: Scope) -> Self:
        sample = sample_of(scope.ids, int(np.clip(len(scope.ids) // 64, 8, 256)))
        return cls(draft, Gaps(draft, scope.sides), *survey_columns(draft, sample))


class Sweep:
    """The pairs of one task. Tasks that share a `planner` have had their bar seeded together."""

    def __init__(
        self,
        index: Index,
        scope: Scope,
        collector: Collector,
        advance: Advance,
        planner: Planner | None = None,
    ) -> None:
        self._tiling: Tiling | None = None
        draft, gaps = index.draft, index.gaps
        self.draft, self.gaps, self.scope = draft, gaps, scope
        self.collector, self.advance, self.within = collector, advance, scope.right is None
        if planner is None:
            seed_bar(draft, index.signatures, scope, collector)
        strips = [Strips(draft, side, index.angles, gaps, scope) for side in scope.sides]
        self.left, self.right = strips[0], strips[-1]
        self.crowds = Crowds(draft, strips, scope)
        self.planner = planner or Planner(draft, gaps, scope)
        # The right strip that each left one is nearest to, and the run of those in its window.
        self.nearest = np.arange(len(self.left))
        if not self.within:
            self.nearest = np.searchsorted(self.right.starts[:-1], self.left.starts)
        self.firsts, self.stops = 0 * self.nearest, 0 * self.nearest + len(self.right)
        if scope.window is not None:
            own, others = (scope.places[side.ids] for side in (self.left, self.right))
            self.firsts = others[:, -1].searchsorted(own[:, 0] - scope.window)
            self.stops = others[:, 0].searchsorted(own[:, -1] + scope.window, "right")
        if self.within:
            self.firsts = self.nearest
        self.strip_pairs = int((self.stops - self.firsts).sum())

    @property
    def tiling(self) -> Tiling:
        assert self._tiling is not None
        return self._tiling

    def is_futile(self) -> bool:
        """Whether so many pairs would get past the int8 tiles that float64 tiles cost less."""
        collector, job = self.collector, self.draft.job
        if collector.directed or collector.bars[0] == OPEN or self.draft.facts["gaps"].any():
            return False
        if (
            job.tuning.screen
            or job.n_rows < job.tuning.long_rows
            or self.crowds.labels[0].max() >= 0
        ):
            return False
        return self.planner.leaks_more(job.tuning.exact_tile_cost(job.n_rows), collector)

    def guess(self) -> bool:
        """Start each column's bar near its last one, if that pays. Returns whether it did."""
        job, quota = self.draft.job, self.collector.quota or 0
        # Where gaps are usual, sketches are stretched into bounds, which are no estimates.
        if self.gaps.usual or not (
            sampling := choose_sampling(self.scope, quota, job.n_rows, job.tuning)
        ):
            return False
        self._use(self.planner.whole)
        guess_bars(self.tiling, self.scope, self.collector, sampling)
        return True

    def run(self) -> Counter[str]:
        state, near, planned_for = np.zeros(COUNTERS, np.int64), 0, None
        tuning, total = self.draft.job.tuning, self.scope.pairs
        total = total if self.scope.window is None else self.strip_pairs * STRIP**2
        extent = int(np.maximum(self.stops - self.nearest, self.nearest - self.firsts + 1).max())
        crowded = self.crowds.offer(self.collector)
        while near < extent:
            pairs, band_share = total * (1 - near / extent), self._band_share()
            bars = float(reach(self.collector.weakest(self.left.ids)).mean())
            if planned_for is None or (
                bars < 0.97 * planned_for
                and (self._cost(pairs * band_share) > tuning.worth_replanning)
            ):
                self._plan(pairs, band_share)
                planned_for = bars
            shortest = tuning.shortest_round / self._cost(self.left.count * STRIP)
            far = max(near * _ROUND_GROWTH, int(shortest) + 1)
            far = far if 2 * far < extent and self.collector.quota else extent
            share = band_share if far == extent else 2 * (far - near) / extent
            length = self._cost(pairs * share) / (8 * self.draft.team.size)
            length = float(np.clip(length, _SHORTEST_VISIT, _LONGEST_VISIT))
            state += sum(self.draft.team.map(self._work, self._visits(near, far, length)))
            near = far
        visited = int(state[TILES]) * ROWS * COLUMNS + crowded
        return Counter(visited=visited, survived=int(state[SURVIVORS]))

    def _cost(self, pairs: float) -> float:
        return pairs * pair_cost(self.tiling.bridges.depth) * len(self.tiling.sketch.planes)

    def _band_share(self) -> float:
        rows, part = (slice(None, None, -(-len(side) // 32)) for side in (self.left, self.right))
        return float((self._may_meet(rows, part) & ~self.crowds.covers(rows, part)).mean())

    def _may_meet(self, rows: slice, part: slice) -> np.ndarray:
        row_bars, bars = map(self.collector.weakest, (self.left.ids[rows], self.right.ids[part]))
        return may_meet(self.left, rows, row_bars, self.right, part, bars)

    def _plan(self, pairs: float, band_share: float) -> None:
        current = None if self._tiling is None else self._tiling.bridges
        bridges = self.planner.choose(self.collector, pairs, band_share, current)
        if bridges is not current:
            self._use(bridges)

    def _use(self, bridges: Bridges) -> None:
        self._tiling = None  # The old sketches go before the new ones come.
        self._tiling = Tiling(self.draft, self.gaps, bridges, self.scope.ids)
        self.rows = self.columns = self.tiling.line_up(self.left.slots, self.left.count)
        if not self.within:
            self.columns = self.tiling.line_up(self.right.slots + self.left.count, self.right.count)

    def _visits(self, near: int, far: int, length: float) -> Iterator[tuple[Visit, float]]:
        """Visits of about `length` for strips from `near` to `far` apart, with their progress."""
        for panel in spans(self.right.count, self.tiling.panel_width):
            part = slice(panel.start // STRIP, (panel.stop - 1) // STRIP + 1)
            ends = part.start - far + 1, part.stop + (0 if self.within else far - 1)
            rows = slice(*np.searchsorted(self.nearest, ends))
            others = np.arange(part.start, part.stop)
            apart = np.abs(others - self.nearest[rows, None])
            due = (near <= apart) & (apart < far)
            due &= (self.firsts[rows, None] <= others) & (others < self.stops[rows, None])
            visits = due & self._may_meet(rows, part) & ~self.crowds.covers(rows, part)
            strips = np.flatnonzero(visits.any(axis=1))
            narrowness = min(1, self.tiling.panel_width / STRIP)
            share = np.count_nonzero(due) * narrowness / self.strip_pairs
            cost = self._cost(np.count_nonzero(visits) * narrowness * STRIP**2)
            if not len(strips):
                self.advance(share)
                continue
            pieces = spans(len(strips), -(-len(strips) // max(1, round(cost / length))))
            for piece in pieces:
                visit = Visit(panel, strips[piece] + rows.start, visits[strips[piece]])
                yield visit, share / len(pieces)

    def _work(self, item: tuple[Visit, float]) -> np.ndarray:
        collector, visit = self.collector, item[0]
        # Smaller batches keep the bars fresher, and larger ones save trips through Python.
        batch = int(
            np.clip(16384 if collector.directed else collector.quota or np.inf, 2048, 65536)
        )
        state = self.tiling.run(
            self.rows,
            self.columns,
            visit,
            self.scope,
            collector.bars,
            collector.sign,
            batch,
            collector.offer_pairs,
        )
        self.advance(item[1])
        return state
