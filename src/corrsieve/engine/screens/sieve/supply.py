"""Prepared columns for the sieve: held in memory, or read again whenever they are needed."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.screens.sieve.layout import copy_bytes
from corrsieve.measures.columns import Columns
from corrsieve.runtime.threads import Team, even_spans, spans
from corrsieve.simd.arrays import padded
from corrsieve.tables.source import Source, pick_across
from corrsieve.tables.storage import ALL, read_block
from corrsieve.tables.unpacked import in_columns
from corrsieve.tables.views import lies_by_rows

_RUN_BYTES = 4_000_000
_CACHED_BYTES = 2_000_000
_LARGEST_SLAB_BYTES = 32_000_000
# Going down the rows of a file this often costs about as much as copying it by columns.
_MOST_PASSES = 48


class Supply:
    def __init__(self, sources: Sequence[Source], job: Job, resident: bool) -> None:
        self._sources, self._job, self._count = sources, job, sum(map(len, sources))
        self._column_bytes = job.n_rows * max(1, 1.25 * copy_bytes(sources, job))
        self._passes, self._lock = 0, threading.Lock()
        self._room = min(_LARGEST_SLAB_BYTES, job.budget.for_checks)
        if resident and job.budget.holds(in_step := padded(job.n_rows) * self._count, 1 / 8):
            self._room = max(self._room, in_step)
        self.resident = self._prepare(sources, job.team) if resident else None

    def fitting(self, room: float) -> int:
        """How many columns can be prepared at once."""
        return max(2, min(int(room / self._column_bytes), self._job.tuning.task_width))

    def go_through(self, work: Callable[[Columns, slice], None], room: float) -> None:
        """Do `work` on all the columns, in runs. It may use the `team` that they come with."""
        team = self._job.team
        if self.resident is not None:
            work(self.resident, slice(0, self._count))
            return

        def picked(run: slice) -> list[Source]:
            return pick_across(self._sources, np.arange(run.start, run.stop))

        runs = even_spans(self._count, self.fitting(room))
        if len(runs) > _MOST_PASSES:
            self._turn()
        if any(lies_by_rows(source.matrix) for source in self._sources):
            # Each run takes a pass down the file, so they are wide and the threads share them.
            for run in runs:
                work(self._prepare(picked(run), team), run)
            return
        width = min(self.fitting(room / team.size), max(16, int(_RUN_BYTES / self._column_bytes)))
        team.map(
            lambda run: work(self._prepare(picked(run), Team(1)), run),
            even_spans(self._count, width),
        )

    def at_hand(self, ids: np.ndarray) -> tuple[Columns, np.ndarray]:
        """Prepared columns that include these, and their ids there."""
        if self.resident is not None:
            return self.resident, ids
        with self._lock:
            self._passes += 1
            if self._passes == _MOST_PASSES:
                self._turn()
        return self._prepare(pick_across(self._sources, ids), self._job.team), np.arange(len(ids))

    def _turn(self) -> None:
        self._sources = [replace(each, matrix=in_columns(each.matrix)) for each in self._sources]

    def _prepare(self, sources: Sequence[Source], team: Team) -> Columns:
        sources = [_loaded(each, team) if lies_by_rows(each.matrix) else each for each in sources]
        return Columns(sources, self._job.measure, team, self._room, compiled=True)


def _loaded(source: Source, team: Team) -> Source:
    if team.size == 1:
        return source.loaded()
    values = np.empty(source.matrix.shape, source.matrix.dtype)

    def read(rows: slice) -> None:
        values[rows] = read_block(source.matrix, rows, ALL)

    team.map(read, spans(len(values), _CACHED_BYTES // values[0].nbytes + 1))
    return replace(source, matrix=values)
