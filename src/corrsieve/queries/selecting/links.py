"""Links, the pairs that reach a threshold, asked of the search in memory that stays bounded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Above, PerColumn
from corrsieve.engine.grades import CLOSED, OPEN
from corrsieve.engine.scheduler import Scheduler
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.packing import is_packed
from corrsieve.engine.shards import Outcome
from corrsieve.tables.source import Source, sample_of

Sink = Callable[[Candidates], None]

_WIDE, _WIDE_IF_PACKED = 30_000, 10_000


class _TooManyError(Exception):
    """Ends a search whose links are too many to list."""


@dataclass(frozen=True)
class Linker:
    """Searches sources. Its pairs number the columns of each source from 0."""

    scheduler: Scheduler
    sign: int
    threshold: float

    def stage(self, share: float) -> Self:
        return replace(self, scheduler=self.scheduler.stage(share))

    def within(self, source: Source, sparing: bool = False) -> tuple[Candidates, np.ndarray] | None:
        """All the links of `source` and each column's verdict, or None if the links are too many.

        For a `sparing` caller a few are too many in a wide source, where each saves much searching.
        """
        job, tuning, width = self.scheduler.job, self.scheduler.job.tuning, len(source)
        worthwhile = 4 * (tuning.few_links + tuning.links_per_column * width)
        most = min(worthwhile, max(job.budget.pairs(1 / 4), 4))
        wide = _WIDE_IF_PACKED if is_packed([source], job) else _WIDE
        wanted = min(most / 4, 2 * width if sparing and width > wide else most)
        if Scope.of([source], job.window).pairs > most:
            size = int(width * (tuning.sampled_links / wanted) ** 0.5) + 2
            sample = source.pick(sample_of(np.arange(width), size))
            trial = replace(self, scheduler=self.scheduler.here())
            if trial._listed(sample, tuning.sampled_links) is None:
                return None
        return self._listed(source, most)

    def between(self, left: Source, right: Source, sink: Sink) -> None:
        """Pass the links from `left` to `right` to `sink`, a batch at a time."""
        self._stream([left, right], lambda found: sink(_apart(found, left)), 1 << 18)

    def _listed(self, source: Source, most: int) -> tuple[Candidates, np.ndarray] | None:
        batches: list[Candidates] = []

        def hold(found: Candidates) -> None:
            batches.append(found)
            if sum(map(len, batches)) > most:
                raise _TooManyError

        try:
            verdicts = self._stream([source], hold, max(most, 4096))
        except _TooManyError:
            return None
        return Candidates.join(batches), verdicts

    def _stream(self, sources: list[Source], sink: Sink, batch: int) -> np.ndarray:
        width = sum(map(len, sources))
        collector = Above(self.sign, np.full(width, OPEN), self.threshold)
        collector.batch, collector.sink = min(batch, self.scheduler.job.budget.batch), sink
        outcome = Outcome(np.zeros(width, np.int8))
        sink(self.scheduler.search(sources, collector, outcome))
        return outcome.verdicts


def strongest(scheduler: Scheduler, left: Source, right: Source, k: int, sign: int) -> Candidates:
    """The `k` strongest partners in `right` of each column of `left`, however far away."""
    bars = np.repeat([OPEN, CLOSED], [len(left), len(right)])
    collector = PerColumn(sign, bars, min(k, len(right)))
    return _apart(scheduler.without_window().search([left, right], collector), left)


def _apart(found: Candidates, left: Source) -> Candidates:
    return replace(found, right=found.right - len(left))
