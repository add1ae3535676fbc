"""One pass over the data that measures every column and rounds it to int16."""

import mmap
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.job import Job
from corrsieve.engine.screens.sieve.kernels.drafts import DRAFT, GAP, estimate_pairs, write_drafts
from corrsieve.engine.screens.sieve.layout import Layout
from corrsieve.engine.screens.sieve.supply import Supply
from corrsieve.measures.columns import Checked, Columns, in_batches
from corrsieve.measures.kernels.check import centre_slab, run_length
from corrsieve.measures.kernels.moments import MOMENTS
from corrsieve.runtime.threads import spans
from corrsieve.simd.arrays import aligned, padded
from corrsieve.tables.mapping import runs_of
from corrsieve.tables.scratch import Scratch, release
from corrsieve.tables.source import Source, sample_of

_CACHED_BYTES = 512_000
_WRITTEN_BYTES = 2_000_000
_FEWEST_SAMPLED = 8
_FETCHING_COST = 30_000


class Draft:
    """The columns of one or two sources: as drafts, and exactly.

    Spilled `values` count as memory from when they are read until they are released, so they must
    be read through `runs` or `map`.

    Attributes
    ----------
    spare : float
        The bytes that samples and checks may use now.
    table : tuple
        What the scan estimates its survivors from. Without drafts in memory it lets them all
        through, to be `sifted`.
    """

    def __init__(self, sources: Sequence[Source], job: Job, layout: Layout) -> None:
        self.job, self.team, self.spare = job, job.team, layout.room
        count, height = sum(map(len, sources)), padded(job.n_rows)
        self._supply, self._judging = Supply(sources, job, layout.resident), threading.Lock()
        self.facts, self._moments = np.empty(count, DRAFT), np.empty(count, MOMENTS)
        self.verdicts = np.empty(count, np.int8)
        self._scratch = Scratch() if layout.spilled else None
        self._mapping: mmap.mmap | None = None
        self.values = aligned((0 if layout.spilled else count, height), np.int16)
        self._supply.go_through(self._write, layout.room)
        # How many neighbouring drafts one thread may read before it releases them.
        self._block = count
        if self._scratch is not None:
            self._mapping = self._scratch.mapped()
            self.values = np.frombuffer(self._mapping, np.int16).reshape(count, height)
            fitting = int(job.budget.for_checks / self.team.size / (4 * height))
            self._block = max(1, min(fitting, job.tuning.task_width))
        least = job.measure.min_overlap if self.facts["gaps"].any() else 0
        self.table = self._table = (self.values, self.facts, job.n_rows, job.measure.centre, least)
        if self._scratch is not None:
            unknown = np.zeros(count, DRAFT)
            unknown["chord"] = 1
            self.table = (np.empty((count, 0), np.int16), unknown, *self._table[2:])

    def _write(self, columns: Columns, run: slice) -> None:
        """Draft and judge `columns`, whose ids are those of the `run`."""
        n_rows, height, centre = self.job.n_rows, self.values.shape[1], self.job.measure.centre
        drift = np.concatenate([side.drift for side in columns.sides])
        moments, facts = self._moments[run], self.facts[run]
        facts["leverage"] = np.concatenate([side.leverage for side in columns.sides])
        step = max(8, _CACHED_BYTES // (8 * height) // 16 * 16)

        def write(part: slice) -> None:
            size = part.stop - part.start
            values = aligned((min(step, size), height), np.float64)
            drafts = self.values[run][part]
            if self._scratch is not None:
                drafts = aligned((size, height), np.int16)
            for at in spans(size, step):
                own = slice(part.start + at.start, part.start + at.stop)
                columns.gather(slice(0, n_rows), np.arange(own.start, own.stop), values)
                write_drafts(
                    values, n_rows, centre, drift[own], moments[own], drafts[at], facts[own]
                )
            if self._scratch is not None:
                self._scratch.write(drafts, 2 * height * (run.start + part.start))

        longest = columns.team.split(len(drift), 0.5 * height + 50, multiple=step)[0].stop
        if self._scratch is not None:
            longest = padded(_WRITTEN_BYTES // (2 * height) + 1, step)
        columns.team.map(write, spans(len(drift), longest))
        with self._judging:  # The first look at `min_overlap` takes a pass over the table.
            found = moments["present"], moments["peak"] > 0, moments["nonzero"]
            self.verdicts[run] = columns.judge(*found)

    @property
    def fetching_cost(self) -> float:
        """The nanoseconds that a survivor's estimate takes besides, where drafts are spilled."""
        return 0 if self._mapping is None else _FETCHING_COST

    def _release(self, first: int, last: int) -> None:
        if self._mapping is not None:
            size = self.values.strides[0]
            release(self._mapping, int(first) * size, (int(last) + 1) * size)

    def runs(self, ids: np.ndarray, step: int) -> Iterator[slice]:
        """Runs of at most `step` of some ascending ids, whose drafts may be read until the next."""
        if self._mapping is None:
            yield from spans(len(ids), step)
            return
        for run in runs_of(ids // self._block):
            for start in range(run.start, run.stop, step):
                yield slice(start, min(start + step, run.stop))
            self._release(ids[run].min(), ids[run].max())

    def map(self, work: Callable[[slice], Any], cost: float) -> list[Any]:
        """Do `work` on runs of all the drafts, in order. One takes about `cost` ns."""

        def do(run: slice) -> Any:
            result = work(run)
            self._release(run.start, run.stop - 1)
            return result

        step = min(self.team.split(len(self.values), cost)[0].stop, self._block)
        return self.team.map(do, spans(len(self.values), step))

    def units(self, ids: np.ndarray) -> np.ndarray:
        """A sample of drafts as float32 unit vectors, thinned if there is no room for it all."""
        n_rows = self.job.n_rows
        ids = sample_of(ids, max(_FEWEST_SAMPLED, int(self.spare / (10 * n_rows))))
        units = np.empty((len(ids), n_rows), np.float32)
        for run in self.runs(ids, _CACHED_BYTES // n_rows + 1):
            values = self.values[ids[run], :n_rows]
            values[values == GAP] = 0
            scales = self.facts["inverse_length"][ids[run], None].astype(np.float32)
            np.multiply(values, scales, out=units[run])
        return units

    def exact_units(self, ids: np.ndarray) -> np.ndarray:
        """Ascending, complete columns as float64 unit vectors."""
        units, squares = aligned((len(ids), self.values.shape[1]), np.float64), np.zeros(len(ids))
        columns, own = self._supply.at_hand(ids)
        columns.gather(slice(0, self.job.n_rows), own, units)
        centre_slab(units, ids, self._moments, run_length(self.job.n_rows), squares)
        units /= np.sqrt(squares)[:, None]
        return units

    def estimate(self, left: np.ndarray, right: np.ndarray) -> Candidates:
        """The pairs that share enough rows, with r from their drafts."""
        pairs = Candidates.of(left, right, 0)
        if self._mapping is None:
            estimate_pairs(self._table, pairs.left, pairs.right, pairs.r, pairs.radius)
        else:
            self._estimate_by_blocks(pairs)
        return pairs[~np.isnan(pairs.r)]

    def _estimate_by_blocks(self, pairs: Candidates) -> None:
        """Keep one block of left drafts at hand while the blocks of right ones go by."""
        block = max(self._block, int(self.spare / self.team.size / 3 / self.values.strides[0]))
        block = min(block, self.job.tuning.task_width)
        keys = (pairs.left // block).astype(np.int64) << 32 | pairs.right // block
        order = np.argsort(keys)
        keys, left, right = keys[order], pairs.left[order], pairs.right[order]
        r, radius = np.empty_like(pairs.r), np.empty_like(pairs.radius)
        for run in runs_of(keys):
            estimate_pairs(self._table, left[run], right[run], r[run], radius[run])
            own, other = divmod(int(keys[run.start]), 1 << 32)
            self._release(other * block, (other + 1) * block - 1)
            if run.stop == len(keys) or keys[run.stop] >> 32 != own:
                self._release(own * block, (own + 1) * block - 1)
        pairs.r[order], pairs.radius[order] = r, radius

    def sifted(self, pairs: Candidates, bars: np.ndarray, sign: int) -> Candidates:
        """Those of the scan's pairs whose drafts may reach a bar."""
        if self._mapping is None:
            return pairs
        pairs = self.estimate(pairs.left, pairs.right)
        own = pairs.best(sign, pairs.right) >= bars[pairs.left]
        return pairs[own | (pairs.best(sign, pairs.left) >= bars[pairs.right])]

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        if self._supply.resident is not None:
            return self._check(self._supply.resident, self._moments, left, right)

        def read_again(ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
            return self._check(self._supply.at_hand(ids)[0], self._moments[ids], left, right)

        return in_batches(read_again, left, right, self._supply.fitting(self.spare))

    def _check(
        self, columns: Columns, moments: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> Checked:
        gaps = moments["present"] < self.job.n_rows
        gappy = gaps[left] | gaps[right] if gaps.any() else np.False_
        if not gappy.any():
            return columns.check_complete(left, right, moments)
        r, n = np.empty(len(left)), np.empty(len(left), np.int64)
        r[gappy], n[gappy] = columns.check(left[gappy], right[gappy], compiled=True)
        if not gappy.all():
            r[~gappy], n[~gappy] = columns.check_complete(left[~gappy], right[~gappy], moments)
        return r, n
