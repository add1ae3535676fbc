"""The order in which the sieve visits its tiles.

Strips near each other in angle are the likeliest to hold strong pairs, so the scan goes outward
in rounds. Between rounds the planner may choose shorter sketches, as the bar has risen.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, count_pairs
from corrsieve.engine.parts import sample_of
from corrsieve.engine.screens.sieve.band import Strips, may_meet, survey_columns
from corrsieve.engine.screens.sieve.bridges import Bridges
from corrsieve.engine.screens.sieve.crowds import Crowds
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.kernels.scan import COUNTERS, STRIP, SURVIVORS, TILES
from corrsieve.engine.screens.sieve.plan import Planner
from corrsieve.engine.screens.sieve.seeds import seed_bar
from corrsieve.engine.screens.sieve.tiling import Task, Tiling, pair_cost
from corrsieve.measures.formulas import reach
from corrsieve.runtime.threads import spans
from corrsieve.simd.tiles import COLUMNS, ROWS

# Nanoseconds: a task is long enough to hide its overhead, and short enough for Ctrl-C.
_SHORTEST_TASK, _LONGEST_TASK = 3e5, 2e7
_SHORTEST_ROUND = 3e6
_WORTH_REPLANNING = 3e7
_ROUND_GROWTH = 8


def offer_estimates(candidates: Candidates, collector: Collector) -> None:
    if collector.directed:
        candidates = Candidates.join([candidates, candidates.turned()])
    collector.offer(candidates)


class Sweep:
    tiling: Tiling

    def __init__(
        self,
        draft: Draft,
        left: np.ndarray,
        right: np.ndarray | None,
        collector: Collector,
        advance: Advance,
    ) -> None:
        self.draft, self.collector, self.advance = draft, collector, advance
        self.within = right is None
        sides = [left] if right is None else [left, right]
        self.ids = np.concatenate(sides)
        self.gaps = Gaps(draft, sides)
        sample = sample_of(self.ids, int(np.clip(len(self.ids) // 64, 8, 256)))
        places, signatures = survey_columns(draft, sample)
        seed_bar(draft, signatures, left, right, collector)
        strips = [Strips(draft, side, places, self.gaps) for side in sides]
        self.left, self.right = strips[0], strips[-1]
        self.crowds = Crowds(draft, self.left, self.right, collector)
        self.planner = Planner(draft, self.gaps, left, right)
        # The right strip that each left one is nearest to.
        self.nearest = np.arange(len(self.left))
        if not self.within:
            self.nearest = np.searchsorted(self.right.starts[:-1], self.left.starts)
        self.pairs = count_pairs(left, right)
        count = len(self.left)
        self.strip_pairs = count * (count + 1) // 2 if self.within else count * len(self.right)

    def run(self) -> Counter[str]:
        state, near, planned_for = np.zeros(COUNTERS, np.int64), 0, None
        while near < len(self.right):
            pairs, band_share = self.pairs * (1 - near / len(self.right)), self._band_share()
            bars = float(reach(self.collector.weakest(self.left.ids)).mean())
            if planned_for is None:
                self._plan(pairs, band_share, None)
                planned_for = bars
            elif bars < 0.97 * planned_for and self._cost(pairs * band_share) > _WORTH_REPLANNING:
                self._plan(pairs, band_share, self.tiling.bridges)
                planned_for = bars
            shortest = _SHORTEST_ROUND / self._cost(self.left.count * STRIP)
            far = max(near * _ROUND_GROWTH, int(shortest) + 1)
            far = far if 2 * far < len(self.right) and self.collector.quota else len(self.right)
            share = band_share if far == len(self.right) else 2 * (far - near) / len(self.right)
            length = self._cost(pairs * share) / (8 * self.draft.team.size)
            tasks = self._tasks(near, far, float(np.clip(length, _SHORTEST_TASK, _LONGEST_TASK)))
            state += sum(self.draft.team.map(self._work, tasks))
            near = far
        return Counter(visited=int(state[TILES]) * ROWS * COLUMNS, survived=int(state[SURVIVORS]))

    def _cost(self, pairs: float) -> float:
        return pairs * pair_cost(self.tiling.bridges.depth) * len(self.tiling.sketch.planes)

    def _band_share(self) -> float:
        rows, part = (slice(None, None, -(-len(side) // 32)) for side in (self.left, self.right))
        return float(self._may_meet(rows, part).mean())

    def _may_meet(self, rows: slice, part: slice) -> np.ndarray:
        row_bars, bars = map(self.collector.weakest, (self.left.ids[rows], self.right.ids[part]))
        return may_meet(self.left, rows, row_bars, self.right, part, bars)

    def _plan(self, pairs: float, band_share: float, current: Bridges | None) -> None:
        bridges = self.planner.choose(self.collector, pairs, band_share, current)
        if bridges is current:
            return
        if current:
            del self.tiling
        self.tiling = Tiling(self.draft, self.gaps, bridges, self.ids)
        self.rows = self.columns = self.tiling.line_up(self.left.slots, self.left.count)
        if not self.within:
            self.columns = self.tiling.line_up(self.right.slots + self.left.count, self.right.count)

    def _tasks(self, near: int, far: int, length: float) -> Iterator[tuple[Task, float]]:
        """Tasks of about `length` for strips from `near` to `far` apart, with their progress."""
        for panel in spans(self.right.count, self.tiling.panel_width):
            part = slice(panel.start // STRIP, (panel.stop - 1) // STRIP + 1)
            ends = part.start - far + 1, part.stop + (0 if self.within else far - 1)
            rows = slice(*np.searchsorted(self.nearest, ends))
            apart = np.arange(part.start, part.stop) - self.nearest[rows, None]
            apart = apart if self.within else np.abs(apart)
            due = (near <= apart) & (apart < far)
            visits = due & self._may_meet(rows, part)
            strips = np.flatnonzero(visits.any(axis=1))
            narrowness = min(1, self.tiling.panel_width / STRIP)
            share = np.count_nonzero(due) * narrowness / self.strip_pairs
            cost = self._cost(np.count_nonzero(visits) * narrowness * STRIP**2)
            if not len(strips):
                self.advance(share)
                continue
            pieces = spans(len(strips), -(-len(strips) // max(1, round(cost / length))))
            for piece in pieces:
                task = Task(panel, strips[piece] + rows.start, visits[strips[piece]])
                yield task, share / len(pieces)

    def _work(self, item: tuple[Task, float]) -> np.ndarray:
        collector, task, crowded = self.collector, item[0], 0
        if self.crowds.exist and self.tiling.panel_width >= STRIP:
            crowded = self.crowds.take_over(task.strips, task.panel.start // STRIP, task.visits)
        # Smaller batches keep the bars fresher, and larger ones save trips through Python.
        batch = int(np.clip(8192 if collector.directed else collector.quota or np.inf, 2048, 65536))
        offer = partial(offer_estimates, collector=collector)
        state = self.tiling.run(
            self.rows, self.columns, task, collector.bars, collector.sign, batch, offer
        )
        state[TILES] += crowded // (ROWS * COLUMNS)
        self.advance(item[1])
        return state
