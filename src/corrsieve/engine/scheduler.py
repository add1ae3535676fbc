"""Runs a job's tasks within its budget: on threads, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import PARTNER_BITS, STEPS
from corrsieve.engine.job import Advance, Job, staged, unseen
from corrsieve.engine.routes import choose_route
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.packing import packed_if_able
from corrsieve.engine.shards import Outcome, Shard
from corrsieve.measures.verdicts import Verdict
from corrsieve.runtime.cluster import Cluster
from corrsieve.runtime.threads import single_threaded_blas
from corrsieve.tables.source import Source, numbered
from corrsieve.tables.storage import is_sparse

Result = TypeVar("Result")
Results = Iterator[tuple[Shard, Candidates, Outcome]]

_WAITING_BYTES = 32e6


@dataclass(frozen=True)
class Scheduler:
    """`job` is what each task gets, so on a cluster it has a worker's budget."""

    job: Job
    cluster: Cluster | None = None
    advance: Advance = unseen

    @classmethod
    def of(cls, job: Job, client: Any) -> Self:
        if client is None:
            return cls(job)
        cluster = Cluster(client)
        return cls(replace(job, budget=job.budget.on_worker(cluster.memory)), cluster)

    @property
    def slots(self) -> int:
        return self.job.team.size if self.cluster is None else self.cluster.slots

    def showing(self, advance: Advance) -> Self:
        return replace(self, advance=advance)

    def stage(self, share: float) -> Self:
        """The same, for work whose progress counts as `share` of this one's."""
        return self.showing(staged(self.advance, share))

    def here(self) -> Self:
        """The same, for a trial that is too small for a cluster or a progress bar."""
        return type(self)(self.job)

    def without_window(self) -> Self:
        return replace(self, job=replace(self.job, window=None))

    def each(
        self, tasks: Iterable[Callable[[], Result]], count: int, result_bytes: float = 1
    ) -> Iterator[Result]:
        """The results of `count` tasks. They come in order, so sums do not depend on threads."""

        def do(task: Callable[[], Result]) -> Result:
            result = task()
            self.advance(1 / count)
            return result

        if self.cluster is not None:
            yield from self._each_there(self.cluster, tasks, count)
            return
        team, tasks = self.job.team, iter(tasks)
        waiting = min(_WAITING_BYTES, self.job.budget.for_checks)
        group = team.size * max(1, int(waiting / result_bytes / team.size))
        for _ in range(0, count, group):
            with single_threaded_blas():
                results = team.map(do, islice(tasks, group) if count > 1 else [next(tasks)])
            yield from results

    def _each_there(
        self, cluster: Cluster, tasks: Iterable[Callable[[], Result]], count: int
    ) -> Iterator[Result]:
        """A new task is released for each result that is handed on, so few wait for their turn."""
        queue, early, due = enumerate(tasks), {}, 0
        waiting = deque(islice(queue, 3 * cluster.slots))
        for (place, _), result in cluster.run(_perform, waiting, lambda item: item[1:]):
            early[place] = result
            self.advance(1 / count)
            while due in early:
                yield early.pop(due)
                waiting.extend(islice(queue, 1))
                due += 1

    def search(
        self, sources: Sequence[Source], collector: Collector, outcome: Outcome | None = None
    ) -> Candidates:
        """What `collector` keeps of the pairs within one source, or between two.

        The columns are counted through both. `outcome` is filled in as the search goes on.
        """
        outcome = outcome or Outcome(np.zeros(len(collector.bars), np.int8))
        sources = [_without_rare(each, self.job, outcome.verdicts) for each in numbered(sources)]
        if not all(map(len, sources)):
            return Candidates.join([])
        sources = [*packed_if_able(sources, self.job, _likely_bar(collector))]
        pairs = Scope.of(sources, self.job.window).pairs
        collector.batch = min(collector.batch, self.job.budget.batch)
        job = replace(self.job, budget=self.job.budget.beside(collector.pairs_held))
        whole = Shard(sources, pairs + 1, choose_route(sources, pairs, job), job)
        if self.cluster is None:
            shards = whole.cut(1)
            results = self._search_here(shards, collector)
        else:
            products = pairs * max(source.n_entries / len(source) for source in sources)
            shards = whole.cut(self.job.tuning.shard_count(products, self.slots))
            results = self._search_there(self.cluster, shards, collector)
        for shard, found, learnt in results:
            outcome.add(shard.ids, learnt)
            if shard is whole:
                return found
            collector.offer(found)
        return collector.finish()

    def _search_here(self, shards: list[Shard], collector: Collector) -> Results:
        total = sum(shard.pairs for shard in shards)
        for shard in shards:

            def pass_on(found: Candidates, shard: Shard = shard) -> None:
                assert collector.sink is not None
                collector.sink(shard.by_id(found))

            branch = shard.branch(collector, pass_on)
            yield shard, *shard.run(branch, staged(self.advance, shard.pairs / total))

    def _search_there(self, cluster: Cluster, shards: list[Shard], collector: Collector) -> Results:
        def arguments(shard: Shard) -> tuple[Shard, Collector]:
            branch = shard.branch(collector, _overflow)
            branch.batch = max(branch.batch, self.job.budget.pairs(1 / 4))
            return shard, branch

        waiting, total = deque(shards), sum(shard.pairs for shard in shards)
        for shard, result in cluster.run(_search_on_worker, waiting, arguments):
            if result is None:
                waiting.extendleft(shard.cut(8))
            else:
                self.advance(shard.pairs / total)
                yield shard, *result


def _likely_bar(collector: Collector) -> float:
    """The bar of the strongest pairs soon rises high. Those of a column's partners do not."""
    if collector.quota:
        return 0.5 if collector.directed else 1.0
    return max(int(collector.bars.min()) >> PARTNER_BITS, 1) / STEPS


def _without_rare(source: Source, job: Job, verdicts: np.ndarray) -> Source:
    """Judge, and leave out, the sparse columns that have too few entries to be worth a look."""
    if not is_sparse(source.matrix):
        return source
    entries = np.diff(source.matrix.indptr)
    rare = entries < max(job.measure.min_nonzero, 1)
    verdicts[source.ids[rare]] = np.where(entries[rare], Verdict.RARE, Verdict.CONSTANT)
    return source.pick(np.flatnonzero(~rare))


def _perform(task: Callable[[], Result]) -> Result:
    with single_threaded_blas():
        return task()


class _OverflowError(Exception):
    """A shard has more pairs than its worker may hold."""


def _overflow(found: Candidates) -> None:
    raise _OverflowError


def _search_on_worker(shard: Shard, collector: Collector) -> tuple[Candidates, Outcome] | None:
    """None asks for the shard to be cut smaller."""
    try:
        return shard.run(collector, unseen)
    except _OverflowError:
        return None
