"""The screen for large dense tables: a band, then int8 tiles, then int16 drafts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from corrsieve.engine.collectors import Collector, PerColumn
from corrsieve.engine.job import Advance, Job, Screen
from corrsieve.engine.screens.blas import PlainScreen
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.sweep import Sweep, offer_estimates
from corrsieve.measures.tiles import Columns, Tile
from corrsieve.runtime.threads import Team, spans
from corrsieve.simd.tiles import TARGET

_ESTIMATES_AT_ONCE = 8192


def dense_screen(matrices: Sequence[Any], job: Job) -> Screen:
    return Sieve(matrices, job) if TARGET else _BlasTiles(matrices, job)


class _BlasTiles(PlainScreen):
    """For a CPU without an int8 kernel. It takes r from the sieve's check, for the same bits."""

    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        super().__init__(matrices, job)
        self.check = Draft(matrices, job).check  # type: ignore[method-assign]

    def _tile(self, first: Columns, second: Columns, team: Team) -> Tile:
        r, radius, n = super()._tile(first, second, team)
        return Tile(r, radius + 1e-12, n)


class Sieve:
    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        assert TARGET is not None
        self._draft = Draft(matrices, job)
        self.verdicts, self.check, self.kernel = (
            self._draft.verdicts,
            self._draft.check,
            TARGET.name,
        )
        self.bridges = "none"

    def scan(
        self,
        left: np.ndarray,
        right: np.ndarray | None,
        collector: Collector,
        advance: Advance,
    ) -> Counter[str]:
        if isinstance(collector, PerColumn):
            collector.raise_bars_eagerly()
        if right is not None and self._has_few_targets(left, right):
            return self._estimate_all(left, right, collector, advance)
        sweep = Sweep(self._draft, left, right, collector, advance)
        tally = sweep.run()
        self.bridges = sweep.tiling.bridges.describe()
        return tally

    def _has_few_targets(self, left: np.ndarray, right: np.ndarray) -> bool:
        """Whether a column's few estimates cost less, in ns, than making its sketch."""
        n_rows = self._draft.job.n_rows
        return min(len(left), len(right)) * (60 + n_rows / 20) < 300 + n_rows

    def _estimate_all(
        self, left: np.ndarray, right: np.ndarray, collector: Collector, advance: Advance
    ) -> Counter[str]:
        few, many = sorted((left, right), key=len)

        def offer(span: slice) -> None:
            pairs = np.tile(few, span.stop - span.start), many[span].repeat(len(few))
            offer_estimates(self._draft.estimate(np.minimum(*pairs), np.maximum(*pairs)), collector)
            advance((span.stop - span.start) / len(many))

        self._draft.team.map(offer, spans(len(many), _ESTIMATES_AT_ONCE // len(few) + 1))
        return Counter(visited=len(few) * len(many), survived=len(few) * len(many))
