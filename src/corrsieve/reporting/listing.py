"""The pairs that a search found, each with its Pearson and Spearman r, and some with a cloud."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.measures.columns import read_across
from corrsieve.measures.measure import Measure
from corrsieve.measures.methods.spearman import Spearman
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.reporting.clouds import cloud_of
from corrsieve.reporting.summary import DISAGREEMENT, Cloud, Column, Listing, Pair
from corrsieve.runtime.threads import single_threaded_blas, spans
from corrsieve.tables import Table
from corrsieve.tables.source import Source
from corrsieve.tables.storage import held

Sides = tuple[Table, Table]

# A copy of a value, its rank, and room to work.
_BYTES_PER_VALUE = 32
# What checking one pair allocates for each row.
_SCRATCH_PER_ROW = 200


def describe(found: Pairs, sides: Sides, job: Job, n_plots: int, n_marked: int = 0) -> Listing:
    """The first `n_plots` pairs get a cloud, as do up to `n_marked` later ones that disagree."""
    threads = min(job.team.size, max(1, job.budget.total // (2 * _SCRATCH_PER_ROW * job.n_rows)))
    job = replace(job, budget=replace(job.budget, n_jobs=threads))
    pearson, spearman = (_by(method, found, sides, job) for method in (Measure, Spearman))
    disagree = np.abs(pearson - spearman) >= DISAGREEMENT
    later = np.flatnonzero(disagree[n_plots:])[:n_marked] + n_plots
    plotted = [*range(min(n_plots, len(found))), *later.tolist()]
    with single_threaded_blas():
        clouds = dict(zip(plotted, _clouds(found[plotted], sides, job), strict=True))
    fields = zip(
        [Column.of(sides[0], position) for position in found.left.tolist()],
        [Column.of(sides[1], position) for position in found.right.tolist()],
        *(field.tolist() for field in (found.r, found.n, found.p_value, found.p_adjusted)),
        defined(pearson),
        defined(spearman),
        disagree.tolist(),
        map(clouds.get, range(len(found))),
        strict=True,
    )
    return Listing(found.stats["pairs"], [Pair(*pair) for pair in fields])


def defined(values: np.ndarray) -> list[float | None]:
    return [None if isnan(value) else value for value in values.tolist()]


def _batches(found: Pairs, sides: Sides, job: Job) -> Iterator[tuple[list[Source], np.ndarray]]:
    """For each run of pairs: the parts that hold its columns, and its places in those parts."""
    room = min(job.tuning.tile, max(2, job.budget.total // (2 * _BYTES_PER_VALUE * job.n_rows)))
    both = np.array([found.left, found.right])
    ends = [both] if sides[0] is sides[1] else list(both)
    needed = sum(len(np.unique(positions)) for positions in ends)
    for span in spans(len(found), max(1, len(found) if needed <= room else room // 2)):
        parts: list[Source] = []
        places = []
        for table, positions in zip(sides, ends, strict=False):
            distinct, inverse = np.unique(positions[..., span], return_inverse=True)
            places.append(inverse + sum(map(len, parts)))
            parts.append(_in_memory(table, distinct))
        yield parts, np.reshape(places, (2, -1))


def _in_memory(table: Table, positions: np.ndarray) -> Source:
    part = Source.of(table.select(positions).load())
    return part if part.is_sparse else replace(part, matrix=np.asfortranarray(held(part.matrix)))


def _by(method: type[Measure], found: Pairs, sides: Sides, job: Job) -> np.ndarray:
    if type(job.measure) is method:
        return found.r
    job = replace(job, measure=method(job.n_rows, job.measure.overlap, 0))
    runs = [_check(*batch, job) for batch in _batches(found, sides, job)]
    return np.concatenate([np.empty(0), *runs]).clip(-1, 1)


def _check(parts: list[Source], places: np.ndarray, job: Job) -> np.ndarray:
    """One tile has all the pairs. Those whose gaps leave it in doubt are then done one by one."""
    with single_threaded_blas():
        screen = BlasScreen(parts, job, max(map(len, parts)))
        tile = screen.tile(screen.scope, job.team)
        cells = places[0], places[1] - screen.scope.sides[-1][0]
        r, radius = tile.r[cells], np.broadcast_to(tile.radius, tile.r.shape)[cells]
        if len(doubtful := np.flatnonzero(radius > 0)):
            r[doubtful] = screen.check(*places[:, doubtful])[0]
    return r


def _clouds(found: Pairs, sides: Sides, job: Job) -> Iterator[Cloud | None]:
    for parts, places in _batches(found, sides, job):
        yield from _clouds_within(parts, places, sides[1].row_labels, job)


def _clouds_within(parts: list[Source], places: np.ndarray, labels: Any, job: Job) -> list[Any]:
    pearson, raw = Measure(job.n_rows, job.measure.overlap, 0), [part.matrix for part in parts]
    exact = [pearson.recode(part, job.team, False) for part in parts]

    def read(matrices: list[Any], pair: np.ndarray) -> np.ndarray:
        return np.vstack([read_across(matrices, column) for column in pair[:, None]])

    return job.team.map(lambda pair: cloud_of(read(raw, pair), read(exact, pair), labels), places.T)
