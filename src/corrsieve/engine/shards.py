"""A shard is as much of a search as one screen is given: here, or on one worker."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import renumbered
from corrsieve.engine.job import Advance, Job
from corrsieve.engine.routes import Route
from corrsieve.engine.scope import Scope
from corrsieve.measures.verdicts import Verdict
from corrsieve.runtime.threads import single_threaded_blas
from corrsieve.tables.source import Source, pick_across


@dataclass
class Outcome:
    """What a search learnt besides its pairs. `verdicts` are by id."""

    verdicts: np.ndarray
    tally: Counter[str] = field(default_factory=Counter)
    kernels: set[str] = field(default_factory=set)
    bridges: set[str] = field(default_factory=set)

    def add(self, ids: np.ndarray, other: "Outcome") -> None:
        self.verdicts[ids] = other.verdicts
        self.tally += other.tally
        self.kernels |= other.kernels
        self.bridges |= other.bridges


@dataclass(frozen=True)
class Shard:
    """The pairs within one source, or between two. `pairs` is about how many those are.

    Ties go by ids, which two sources whose ids alternate would put in another order. So those are
    searched as one, and only pairs with one column in each of `halves` are passed on.
    """

    sources: Sequence[Source]
    pairs: int
    route: Route
    job: Job
    halves: tuple[np.ndarray, ...] = ()

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([source.ids for source in self.sources])

    def cut(self, at_least: int) -> list["Shard"]:
        """Shards that fit their screen. Those with the only look at some columns come first."""
        if sum(map(len, self.sources)) <= self.route.width and at_least == 1:
            return [self]
        pieces = Scope.of(self.sources, self.job.window).cut(self.route.width, at_least)
        picked: dict[bytes, Source] = {}

        def pick(run: np.ndarray) -> Source:
            if (key := run.tobytes()) not in picked:
                [picked[key]] = pick_across(self.sources, run)
            return picked[key]

        def shard(piece: Scope) -> Shard:
            sides, halves = piece.sides, self.halves
            if piece.right is not None and piece.left[-1] > piece.right[0]:
                sides, halves = [np.union1d(*sides)], (*halves, self.sources[0].ids[piece.left])
            return Shard([*map(pick, sides)], piece.pairs + 1, self.route, self.job, halves)

        return [*map(shard, pieces)]

    def branch(self, collector: Collector, sink: Callable[[Candidates], None]) -> Collector:
        """A collector on this shard's own numbering.

        If `collector` passes its pairs on as it goes, the branch passes them to `sink`.
        """
        branch = collector.branch(renumbered(collector.bars, self.ids))
        branch.sink, branch.batch = collector.sink and sink, collector.batch
        return branch

    def run(self, collector: Collector, advance: Advance) -> tuple[Candidates, Outcome]:
        """Returns what `collector` kept, by id, and verdicts in the order of `ids`."""
        with single_threaded_blas():
            screen = self.route.open(self.sources, self.job)
            collector.check = screen.check
            scope = Scope.of(self.sources, self.job.window).among(screen.verdicts == Verdict.USABLE)
            tally = screen.scan(scope, collector, advance) if scope.pairs else Counter()
            found = collector.finish()
        del collector.check
        tally["checked"] = collector.checked
        return self.by_id(found), Outcome(screen.verdicts, tally, {screen.kernel}, screen.bridges)

    def by_id(self, found: Candidates) -> Candidates:
        ids = self.ids.astype(np.int32)
        if ids[-1] != len(ids) - 1:
            found = replace(found, left=ids[found.left], right=ids[found.right])
        for half in self.halves:
            found = found[np.isin(found.left, half) != np.isin(found.right, half)]
        return found
