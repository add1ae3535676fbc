"""Runs a search as tasks that fit in memory, here or on a Dask cluster."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from corrsieve.engine.candidates import BYTES_PER_PAIR, Candidates
from corrsieve.engine.collectors import Above, Collector
from corrsieve.engine.job import Advance, Job, count_pairs
from corrsieve.engine.parts import Part
from corrsieve.engine.routes import choose_route
from corrsieve.engine.tasks import Outcome, Task, cut_tasks
from corrsieve.runtime.cluster import Cluster

Results = Iterator[tuple[Task, Candidates, Outcome]]

_TASKS_PER_SLOT = 8
# In products of two values: about 20 ms and 20 s of one core.
_SHORTEST_TASK, _LONGEST_TASK = 8e9, 8e12


def execute(
    sides: Sequence[Part],
    job: Job,
    collector: Collector,
    advance: Advance,
    client: Any,
    outcome: Outcome,
) -> Candidates:
    """Search one side, or one against another. Fills in `outcome`, and returns checked pairs."""
    sides = [side.without_rare(job, outcome.verdicts) for side in sides]
    if not all(map(len, sides)):
        return Candidates.join([])
    if client is None:
        tasks = cut_tasks(sides, job, choose_route(sides, job), 1)
        results = _run_here(tasks, collector, advance)
    else:
        cluster = Cluster(client)
        job = job.on_worker(cluster.memory)
        tasks = cut_tasks(sides, job, choose_route(sides, job), _task_count(sides, job, cluster))
        results = _run_on_cluster(cluster, tasks, collector, advance)
    alone = len(tasks) == 1 and not isinstance(collector, Above)
    for task, found, learnt in results:
        outcome.verdicts[task.ids] = learnt.verdicts
        outcome.tally += learnt.tally
        outcome.kernels |= learnt.kernels
        outcome.bridges |= learnt.bridges
        if alone:
            return found
        collector.offer(found)
    return collector.finish()


def _run_here(tasks: list[Task], collector: Collector, advance: Advance) -> Results:
    total = sum(task.pairs for task in tasks)

    def pass_on(task: Task, found: Candidates) -> None:
        collector.offer(task.by_id(found))

    def advance_in(task: Task, share: float) -> None:
        advance(share * task.pairs / total)

    for task in _sharing_reads(tasks):
        branch = task.branch(collector)
        if isinstance(branch, Above):
            branch.sink = partial(pass_on, task)
        yield task, *task.run(branch, partial(advance_in, task))


def _sharing_reads(tasks: list[Task]) -> Iterator[Task]:
    """Read a stored part once for all the tasks in a row that start with it."""
    for _, group in groupby(tasks, lambda task: id(task.parts[0])):
        run = list(group)
        if len(run) > 1 and run[0].route.screen == "sieve":
            first = run[0].parts[0].loaded()
            run = [replace(task, parts=(first, *task.parts[1:])) for task in run]
            del first
        while run:
            yield run.pop(0)


def _task_count(sides: Sequence[Part], job: Job, cluster: Cluster) -> int:
    """Enough tasks to keep all workers busy to the end, and to lose little with a worker."""
    depth = max(side.matrix.nnz / len(side) if side.is_sparse else job.n_rows for side in sides)
    work = count_pairs(*sides) * depth
    even = min(_TASKS_PER_SLOT * cluster.slots, work / _SHORTEST_TASK)
    return int(max(even, work / _LONGEST_TASK, 1))


def _run_on_cluster(
    cluster: Cluster, tasks: list[Task], collector: Collector, advance: Advance
) -> Results:
    waiting, total = deque(tasks), sum(task.pairs for task in tasks)
    for task, result in cluster.run(_run_there, waiting, lambda t: (t, t.branch(collector))):
        if result is None:
            waiting.extendleft(cut_tasks(task.parts, task.job, task.route, 8))
        else:
            advance(task.pairs / total)
            yield task, *result


class _OverflowError(Exception):
    """A task has found more pairs than its worker may hold."""


def _run_there(task: Task, collector: Collector) -> tuple[Candidates, Outcome] | None:
    """Run a task on a worker. None asks for it to be cut smaller."""

    def overflow(_: Candidates) -> None:
        raise _OverflowError

    if isinstance(collector, Above):
        collector.batch = max(collector.batch, task.job.memory // (4 * BYTES_PER_PAIR))
        collector.sink = overflow
    try:
        return task.run(collector, lambda _: None)
    except _OverflowError:
        return None
