"""Exact tiles in which a pair without an r counts as 0, and sets of columns packed to fill one."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scheduler import Scheduler
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import exact_tile
from corrsieve.measures.products import is_product, sparse_correlations
from corrsieve.tables.source import Source
from corrsieve.tables.storage import is_sparse

Result = TypeVar("Result")


def tile_or_gaps(sources: Sequence[Source], job: Job) -> np.ndarray:
    """As `exact_tile` for usable columns, with little work for zeros and outside the window."""
    measure, scope = job.measure, Scope.of(sources, job.window)
    if not scope.pairs:
        return np.full((len(sources[0]), len(sources[-1])), np.nan)
    if is_product(measure) and not measure.reshapes and all(each.is_sparse for each in sources):
        recoded = [measure.recode(source, job.team, False) for source in sources]
        r = sparse_correlations(recoded, measure.centre) if all(map(is_sparse, recoded)) else None
        if r is not None and job.window is not None:
            r[~scope.allows(scope.left[:, None], scope.sides[-1])] = np.nan
        if r is not None:
            return r
    return exact_tile(sources, job).r


def widest_tile(job: Job) -> int:
    """The most columns on a side of one thread's tile."""
    budget = job.alone().budget
    fitting = budget.columns(64 + job.n_rows * job.measure.copy_bytes, share=1 / 4)
    return min(4 * job.tuning.tile, budget.side(12, share=1 / 2), fitting)


def each_pack(
    work: Callable[[np.ndarray, np.ndarray], Result],
    sets: Sequence[np.ndarray],
    source: Source,
    scheduler: Scheduler,
) -> Iterator[tuple[np.ndarray, Result]]:
    """Columns of a few `sets` at a time, with `work` on their r and on the set of each."""
    job, packs, size = scheduler.job, list[list[np.ndarray]](), np.inf
    # The pairs across sets are wasted, which costs less than a tile for each while rows are few.
    most = min(
        job.tuning.tile // (4 if source.n_entries < 2000 * len(source) else 16), widest_tile(job)
    )
    for columns in sets:
        if (size := size + len(columns)) > most:
            packs.append([])
            size = len(columns)
        packs[-1].append(columns)
    joined = [np.concatenate(pack) for pack in packs]
    task_job = job.alone() if len(packs) > 1 else job

    def tasks() -> Iterator[Callable[[], Result]]:
        for pack, columns in zip(packs, joined, strict=True):
            owners = np.repeat(np.arange(len(pack)), [*map(len, pack)])[np.argsort(columns)]
            yield partial(_work_on, work, source.pick(np.sort(columns)), owners, task_job)

    return zip(map(np.sort, joined), scheduler.each(tasks(), len(packs)), strict=True)


def _work_on(work: Callable[..., Any], source: Source, owners: np.ndarray, job: Job) -> Any:
    r = tile_or_gaps([source], job)
    np.putmask(r, np.isnan(r), 0)
    np.fill_diagonal(r, 1)
    return work(r, owners)
