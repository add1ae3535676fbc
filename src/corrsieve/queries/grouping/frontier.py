"""Exact merges among more columns than a matrix may hold."""

from functools import partial
from typing import NamedTuple

import numpy as np

from corrsieve.engine.grades import THRESHOLD_TOLERANCE
from corrsieve.queries.grouping import chains
from corrsieve.queries.grouping.chains import NONE
from corrsieve.queries.grouping.joins import Joins
from corrsieve.queries.grouping.tiles import tile_or_gaps, widest_tile
from corrsieve.queries.selecting.links import Linker
from corrsieve.runtime.threads import even_spans
from corrsieve.tables.source import Source

# Each linkage's code, and the strength of two groups before any of their pairs is counted.
_LINKAGES = {
    "average": (chains.AVERAGE, 0.0),
    "complete": (chains.COMPLETE, 2.0),
    "single": (chains.SINGLE, -2.0),
}


class _Inside(NamedTuple):
    """An entry for each row. No group outside is stronger with it than its `reach`.

    `targets` has the slot of that strength, and `needs` the same strength if a chain waits for it.
    """

    inner: np.ndarray
    vacant: np.ndarray
    leaders: np.ndarray
    sizes: np.ndarray
    reach: np.ndarray
    targets: np.ndarray
    needs: np.ndarray


class Frontier:
    """Holds rows of the matrix of groups for some that are *inside*, and merges only those.

    Two groups that are each other's nearest merge sooner or later, so they may do so at once. The
    groups that chains of nearest neighbours wait for are brought in a batch at a time. A merge or a
    complete group frees a row, and a pair's r is found once unless rows run out. Then the smallest
    groups go outside again. A group goes by its *leader* column, and outside it has a *slot*.
    """

    def __init__(self, source: Source, linker: Linker, linkage: str) -> None:
        job, width = linker.scheduler.job, len(source)
        fits = job.budget.holds(8 * source.n_entries, share=1 / 8)
        self._source, self._linker = source.loaded() if fits else source, linker
        self._linkage, self._start = _LINKAGES[linkage]
        rows = min(4 * job.tuning.tile, job.budget.columns(8 * width, share=0.4, least=8))
        rows = max(8, min(rows, job.budget.side(1, share=0.1)))
        self._batch, self._side = max(2, rows // 8), widest_tile(job)
        self._outer = np.empty((rows, width))
        (leaders, targets), inner = np.zeros((2, rows), np.intp), np.full((rows, rows), NONE)
        vacant, sizes, reach, needs = np.full((4, rows), NONE)
        self._inside = _Inside(inner, vacant, leaders, sizes, reach, targets, needs)
        self._parents, self._heights = np.arange(width), np.empty(width)
        # For each column its slot, or -1. For each slot its leader, and NONE once it has gone in.
        self._slots, self._leaders, self._closed = (
            np.arange(width),
            np.arange(width),
            np.zeros(width),
        )
        self._pull = np.full(width, -2.0)

    @property
    def _outside(self) -> int:
        return int(np.count_nonzero(self._closed == 0))

    def merge(self) -> Joins:
        least, width = self._linker.threshold - THRESHOLD_TOLERANCE, len(self._source)
        done = 0.0
        while outside := self._outside:
            if np.count_nonzero(self._inside.vacant) < min(self._batch, outside):
                self._send_out()
            elif outside < 0.85 * len(self._closed):
                self._close_up()
            self._bring_in(self._wanted())
            state = self._outer, self._closed, self._linkage, least, self._parents, self._heights
            chains.follow_chains(tuple(self._inside), *state)
            share = max(done, 1 - (self._outside / width) ** 2)
            self._linker.scheduler.advance(share - done)
            done = share
        merged = np.flatnonzero(self._parents != np.arange(width))
        return Joins(merged, self._parents[merged], self._heights[merged])

    def _wanted(self) -> np.ndarray:
        """The slots that chains wait for, strongest first, and then those near the last batches."""
        inside, priority = self._inside, self._pull + self._closed
        waiting = np.flatnonzero((inside.needs > NONE) & (inside.vacant == 0))
        np.maximum.at(priority, inside.targets[waiting], inside.needs[waiting] + 4)
        count = min(self._batch, self._outside)
        return np.sort(np.argpartition(-priority, count - 1)[:count])

    def _bring_in(self, slots: np.ndarray) -> None:
        inside, outer, width = self._inside, self._outer, len(self._closed)
        old, new = np.flatnonzero(inside.vacant == 0), np.flatnonzero(inside.vacant)[: len(slots)]
        sizes = np.bincount(self._slots[self._slots >= 0], minlength=width)
        row_of = np.full(width + 1, -1)
        row_of[slots] = new
        rows = row_of[self._slots]
        team = self._linker.scheduler.job.team
        outer[new, :width] = self._start
        self._fold(rows, 1 / np.maximum(sizes, 1))
        self._closed[slots], self._slots[rows >= 0] = NONE, -1
        meet = partial(chains.meet, tuple(inside), outer, self._closed, new, slots)
        team.map(meet, [*np.array_split(new, team.size), *np.array_split(old, team.size)])
        inside.leaders[new], inside.sizes[new] = self._leaders[slots], sizes[slots]
        inside.vacant[new] = 0
        for row in new[:: max(1, len(new) // 16)]:
            np.maximum(self._pull, outer[row, :width], out=self._pull)

    def _fold(self, rows: np.ndarray, weights: np.ndarray) -> None:
        """Count all pairs from the columns that have `rows` to those outside."""
        scheduler, source, slots = self._linker.scheduler.stage(0), self._source, self._slots
        job, entering = scheduler.job.alone(), np.flatnonzero(rows >= 0)
        outside, team = np.flatnonzero(slots >= 0), scheduler.job.team
        runs = [outside[span] for span in even_spans(len(outside), self._side)]
        for span in even_spans(len(entering), min(self._side, 2 * self._batch)):
            left = entering[span]
            own = source.pick(left)
            tasks = (partial(tile_or_gaps, [own, source.pick(run)], job) for run in runs)
            tiles = scheduler.each(tasks, len(runs), 8 * len(left) * self._side)
            # All of a group's columns go to one thread, so its sums have one order.
            parts = [np.flatnonzero(rows[left] % team.size == at) for at in range(team.size)]
            for run, r in zip(runs, tiles, strict=True):
                groups = rows[left], weights[slots[left]], slots[run], weights[slots[run]]
                how = np.ascontiguousarray(r), self._linker.sign, self._linkage
                team.map(partial(chains.fold_tile, *how, groups, self._outer), parts)

    def _close_up(self) -> None:
        inside, kept = self._inside, np.flatnonzero(self._closed == 0)
        chains.close_up(self._outer, np.flatnonzero(inside.vacant == 0), kept)
        moved = np.full(len(self._closed) + 1, -1)
        moved[kept] = np.arange(len(kept))
        inside.targets[:] = moved[np.where(inside.vacant == 0, inside.targets, -1)]
        self._slots, self._closed = moved[self._slots], self._closed[kept]
        self._leaders, self._pull = self._leaders[kept], self._pull[kept]

    def _send_out(self) -> None:
        """The strongest need stays, and is met next, so the work always advances."""
        self._close_up()
        inside, first = self._inside, len(self._closed)
        rows = np.flatnonzero(inside.vacant == 0)
        rows = rows[np.lexsort([inside.reach[rows], inside.sizes[rows]])]
        leaving = rows[rows != inside.needs.argmax()][: 2 * self._batch]
        inside.vacant[leaving] = NONE
        staying, slots = np.flatnonzero(inside.vacant == 0), first + np.arange(len(leaving))
        self._outer[np.ix_(staying, slots)] = strengths = inside.inner[np.ix_(staying, leaving)]
        nearer = strengths.max(axis=1) > inside.reach[staying]
        inside.reach[staying[nearer]] = strengths.max(axis=1)[nearer]
        inside.targets[staying[nearer]] = slots[strengths.argmax(axis=1)[nearer]]
        roots = self._parents
        while not np.array_equal(roots, further := roots[roots]):
            roots = further
        slot_of = np.full(len(roots), -1)
        slot_of[inside.leaders[leaving]] = slots
        self._slots = np.maximum(self._slots, slot_of[roots])
        self._leaders = np.append(self._leaders, inside.leaders[leaving])
        self._closed = np.append(self._closed, np.zeros(len(slots)))
        self._pull = np.append(self._pull, np.full(len(slots), -2.0))
