"""One plan for all the tasks of a scan whose sketches may not fit in memory together."""

from dataclasses import dataclass, field

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import reach
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.bridges import Bridges, Sketch
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.plan import Planner
from corrsieve.runtime.threads import spans
from corrsieve.tables.mapping import Lines
from corrsieve.tables.scratch import Scratch, has_scratch_room

_WORTH_A_NEW_PLAN = 0.97


@dataclass(frozen=True, eq=False)
class _Shelved(Bridges):
    """Bridges that sketch each of the columns `ids` once, and then copy it from scratch files."""

    ids: np.ndarray = field(kw_only=True)
    _shelves: list[Scratch] = field(default_factory=list, kw_only=True)

    def sketch(self, draft: Draft, ids: np.ndarray, gap_planes: bool = False) -> Sketch:
        if not self._shelves:
            self._shelve(draft, gap_planes)
        sketch, places = self.blank_sketch(len(ids), gap_planes), self.ids.searchsorted(ids)

        def copy(span: slice) -> None:
            for shelf, part in zip(self._shelves, _parts(sketch), strict=True):
                lines = Lines(0, part[0].nbytes, part.dtype)
                lines.copy(shelf.file, places[span], slice(0, part.shape[1]), part[span])

        draft.team.map(copy, draft.team.split(len(ids), 0.1 * self.depth))
        return sketch

    def _shelve(self, draft: Draft, gap_planes: bool) -> None:
        step = max(1, int(draft.spare / 2 / self.bytes_per_column(gap_planes)))
        for span in spans(len(self.ids), step):
            parts = _parts(super().sketch(draft, self.ids[span], gap_planes))
            self._shelves.extend(Scratch() for _ in parts[len(self._shelves) :])
            for shelf, part in zip(self._shelves, parts, strict=True):
                shelf.write(part)


def _parts(sketch: Sketch) -> list[np.ndarray]:
    return [*sketch.planes, *sketch.starts, sketch.notes]


class SharedPlanner(Planner):
    """The tasks are cut to fit its first `bridges`, so later ones are never longer."""

    def __init__(self, draft: Draft, gaps: Gaps, scope: Scope, collector: Collector) -> None:
        super().__init__(draft, gaps, scope)
        self.pairs_left, self._planned_for = scope.pairs, self._reach(collector)
        self.bridges = super().choose(collector, scope.pairs, 1.0, None)
        self._shelves = False
        self._most_bytes = self.bridges.bytes_per_column(gaps.usual > 0)

    def expect(self, tasks: list[Scope]) -> None:
        """Keep the sketches in scratch files if the tasks would make each several times."""
        repeats = sum(len(task.ids) for task in tasks) / len(self._ids)
        self._shelves = repeats > 2 and has_scratch_room(self._most_bytes * len(self._ids))
        self._use(self.bridges)

    def _use(self, found: Bridges) -> None:
        self.bridges = found
        if self._shelves and not isinstance(found, _Shelved):
            self.bridges = _Shelved(**vars(found), ids=self._ids)

    def choose(
        self, collector: Collector, pairs: float, band_share: float, current: Bridges | None
    ) -> Bridges:
        if self._reach(collector) < _WORTH_A_NEW_PLAN * self._planned_for:
            self._planned_for = self._reach(collector)
            found = super().choose(collector, self.pairs_left, band_share, self.bridges)
            if found.bytes_per_column(self._gaps.usual > 0) <= self._most_bytes:
                self._use(found)
        return self.bridges

    def _reach(self, collector: Collector) -> float:
        return float(reach(collector.bars[self._ids]).mean())
