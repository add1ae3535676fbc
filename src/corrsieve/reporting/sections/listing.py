"""The pairs that a search found, each checked in other ways, and some with a cloud."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.measures.columns import read_across
from corrsieve.measures.measure import Measure
from corrsieve.measures.methods.spearman import Spearman
from corrsieve.queries.request import Request
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.reporting.sections.clouds import cloud_of
from corrsieve.reporting.sections.fragility import few_rows
from corrsieve.reporting.summary import DISAGREEMENT, Cloud, Column, Listing, Pair
from corrsieve.runtime.threads import single_threaded_blas, spans
from corrsieve.tables import Table
from corrsieve.tables.source import Source
from corrsieve.tables.storage import held

Sides = tuple[Table, Table]
# A run of pairs, the parts that hold its columns, and its places in those parts.
Batch = tuple[slice, list[Source], np.ndarray]

# A copy of a value, its rank, and room to work.
_BYTES_PER_VALUE = 32
# What checking one pair allocates for each row.
_SCRATCH_PER_ROW = 200


@dataclass(frozen=True)
class Lister:
    """`options` are those that `request` was made with."""

    request: Request
    options: dict[str, Any]

    def describe(self, found: Pairs, sides: Sides, n_plots: int, n_marked: int = 0) -> Listing:
        """The first `n_plots` pairs get a cloud, as do up to `n_marked` later ones with a mark."""
        pearson, spearman = (self._by(method, found, sides) for method in (Measure, Spearman))
        disagree = np.abs(pearson - spearman) >= DISAGREEMENT
        rests_on, without = np.zeros(len(found), int), np.full(len(found), np.nan)
        with single_threaded_blas():
            for span, parts, places in self._batches(found, sides):
                rests_on[span], without[span] = few_rows(parts, places, found.r[span], self.job)
            later = np.flatnonzero((disagree | (rests_on > 0))[n_plots:])[:n_marked] + n_plots
            plotted = [*range(min(n_plots, len(found))), *later.tolist()]
            clouds = dict(zip(plotted, self._clouds(found[plotted], sides), strict=True))
        fields = zip(
            [Column.of(sides[0], position) for position in found.left.tolist()],
            [Column.of(sides[1], position) for position in found.right.tolist()],
            *(field.tolist() for field in (found.r, found.n, found.p_value, found.p_adjusted)),
            defined(pearson),
            defined(spearman),
            disagree.tolist(),
            map(clouds.get, range(len(found))),
            [count or None for count in rests_on.tolist()],
            defined(without),
            strict=True,
        )
        return Listing(found.stats["pairs"], [Pair(*pair) for pair in fields])

    @cached_property
    def job(self) -> Job:
        """The request's, for pairs that are already chosen."""
        job = self.request.job
        room = max(1, job.budget.total // (2 * _SCRATCH_PER_ROW * job.n_rows))
        budget = replace(job.budget, n_jobs=min(job.team.size, room))
        return replace(job, window=None, budget=budget)

    def _alike(self, method: type[Measure]) -> Measure | None:
        """`method` with the same covariates, weights and gaps, if it can take them."""
        own = self.job.measure
        if own.design is None:
            return method(own.n_rows, own.overlap, 0, None, own.fills)
        if self.options.get("sample_weight") is not None and "sample_weight" not in method.takes:
            return None
        options = self.options | {"method": method.name, "min_nonzero": 0}
        other = Request(self.request.table, options).job.measure
        return other if other.n_rows == own.n_rows else None

    def _by(self, method: type[Measure], found: Pairs, sides: Sides) -> np.ndarray:
        if type(self.job.measure) is method:
            return found.r
        r = np.full(len(found), np.nan)
        if measure := self._alike(method):
            for span, parts, places in self._batches(found, sides):
                r[span] = _check(parts, places, replace(self.job, measure=measure))
        return r.clip(-1, 1)

    def _batches(self, found: Pairs, sides: Sides) -> Iterator[Batch]:
        job = self.job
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
                parts.append(self._in_memory(table.select(distinct)))
            yield span, parts, np.reshape(places, (2, -1))

    def _in_memory(self, table: Table) -> Source:
        part = self.request.on_its_rows(Source.of(table.load())).loaded()
        return (
            part if part.is_sparse else replace(part, matrix=np.asfortranarray(held(part.matrix)))
        )

    def _clouds(self, found: Pairs, sides: Sides) -> Iterator[Cloud | None]:
        for _, parts, places in self._batches(found, sides):
            yield from self._clouds_within(parts, places)

    def _clouds_within(self, parts: list[Source], places: np.ndarray) -> list[Cloud | None]:
        """With covariates, a cloud is of what they leave unexplained."""
        own, team = self.job.measure, self.job.team
        pearson = self._alike(Measure) or Measure(own.n_rows, own.overlap, 0, None, own.fills)
        raw = [pearson.filled(part.matrix, team, False) for part in parts]
        exact = [pearson.recode(part, team, False) for part in parts]

        def read(matrices: list[Any], pair: np.ndarray) -> np.ndarray:
            return np.vstack([read_across(matrices, column) for column in pair[:, None]])

        def draw(pair: np.ndarray) -> Cloud | None:
            values = read(exact, pair)
            if pearson.design is None or not pearson.has_covariates:
                return cloud_of(read(raw, pair), values, None if own.design else self._identify)
            values[:, ~np.isfinite(values).all(axis=0)] = np.nan
            values = pearson.reshape(values) / pearson.design.roots
            return cloud_of(values, values, None)

        return team.map(draw, places.T)

    def _identify(self, row: int) -> tuple[int, str | None]:
        table = self.request.table
        rows = self.request.on_its_rows(Source.of(Table.of(np.arange(table.n_rows)[:, None])))
        row = int(held(rows.matrix)[row, 0])
        return row, None if table.row_labels is None else str(table.row_labels[row])


def defined(values: np.ndarray) -> list[float | None]:
    return [None if isnan(value) else value for value in values.tolist()]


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
