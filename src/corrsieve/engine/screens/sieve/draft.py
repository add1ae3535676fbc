"""One pass over the data that measures every column and rounds it to int16."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.job import Job
from corrsieve.engine.scratch import pair_scratch
from corrsieve.engine.screens.sieve.kernels.drafts import DRAFT, GAP, estimate_pairs, write_drafts
from corrsieve.measures.kernels.check import (
    centre_slab,
    correlate_with_gaps,
    multiply_slab,
    run_length,
)
from corrsieve.measures.kernels.gather import Gatherer
from corrsieve.measures.kernels.moments import MOMENTS
from corrsieve.runtime.threads import spans
from corrsieve.simd.arrays import aligned, padded

_CACHED_BYTES = 512_000
_SLAB_BYTES = 4_000_000
_LARGEST_SLAB_BYTES = 32_000_000


class Draft:
    """The columns of one or two matrices: as drafts, and exactly."""

    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        self.job, self.team = job, job.team
        self._gatherers = [Gatherer(matrix) for matrix in matrices]
        self._boundary = matrices[0].shape[1]
        count, height = sum(matrix.shape[1] for matrix in matrices), padded(job.n_rows)
        self.values = aligned((count, height), np.int16)
        self.facts, self._moments = np.empty(count, DRAFT), np.empty(count, MOMENTS)
        step = max(8, _CACHED_BYTES // (8 * height) // 16 * 16)

        def write(span: slice) -> None:
            columns = aligned((min(step, span.stop - span.start), height), np.float64)
            for start in range(span.start, span.stop, step):
                block = slice(start, min(start + step, span.stop))
                self._gather(slice(0, job.n_rows), np.arange(block.start, block.stop), columns)
                outputs = self._moments[block], self.values[block], self.facts[block]
                write_drafts(columns, job.n_rows, job.centre, job.drift, *outputs)

        self.team.map(write, self.team.split(count, 0.5 * height + 50, multiple=step))
        moments = self._moments
        self.verdicts = job.judge(moments["present"], moments["nonzero"], moments["peak"] > 0)
        self.table = (self.values, self.facts, job.n_rows, job.centre, job.min_overlap)

    def _gather(self, rows: slice, ids: np.ndarray, out: np.ndarray) -> None:
        own = len(ids) if ids[-1] < self._boundary else int(np.searchsorted(ids, self._boundary))
        if own:
            self._gatherers[0](rows, ids[:own], out)
        if own < len(ids):
            self._gatherers[1](rows, ids[own:] - self._boundary, out[own:])

    def units(self, ids: np.ndarray) -> np.ndarray:
        """Some drafts as float32 unit vectors."""
        values = self.values[ids, : self.job.n_rows]
        values[values == GAP] = 0
        return values * self.facts["inverse_length"][ids, None].astype(np.float32)

    def exact_units(self, ids: np.ndarray) -> np.ndarray:
        """Ascending, complete columns as float64 unit vectors."""
        columns, squares = aligned((len(ids), self.values.shape[1]), np.float64), np.zeros(len(ids))
        self._gather(slice(0, self.job.n_rows), ids, columns)
        centre_slab(columns, ids, self._moments, run_length(self.job.n_rows), squares)
        columns /= np.sqrt(squares)[:, None]
        return columns

    def estimate(self, left: np.ndarray, right: np.ndarray) -> Candidates:
        """The pairs that share enough rows, with r from their drafts."""
        pairs = Candidates.of(left, right, 0)
        estimate_pairs(self.table, pairs.left, pairs.right, pairs.r, pairs.radius)
        return pairs[~np.isnan(pairs.r)]

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r, n = np.empty(len(left)), np.full(len(left), self.job.n_rows)
        gaps = self.facts["gaps"] > 0
        gappy = gaps[left] | gaps[right] if gaps.any() else np.False_
        if not gappy.all():
            which = np.flatnonzero(~gappy) if gappy.any() else slice(None)
            height = run_length(self.job.n_rows)
            r[which] = self._in_batches(self._check_complete, left[which], right[which], height)[0]
        if gappy.any():
            height = self.values.shape[1]
            r[gappy], n[gappy] = self._in_batches(
                self._check_gappy, left[gappy], right[gappy], height
            )
        return r, n

    def _in_batches(
        self, check: Callable[..., np.ndarray], left: np.ndarray, right: np.ndarray, height: int
    ) -> np.ndarray:
        """Check pairs, in halves until `height` rows of all their columns fit in memory."""
        marks = np.zeros(len(self.values), bool)
        marks[left] = marks[right] = True
        ids = np.flatnonzero(marks)
        room = max(min(_LARGEST_SLAB_BYTES, self.job.memory // 16), self.values.nbytes // 2)
        if 8 * height * len(ids) > room and len(left) > 1:
            halves = spans(len(left), -(-len(left) // 2))
            parts = [self._in_batches(check, left[half], right[half], height) for half in halves]
            return np.concatenate(parts, axis=1)
        slots = np.empty(len(marks), np.int32)
        slots[ids] = np.arange(len(ids))
        return check(ids, slots[left], slots[right])

    def _check_complete(self, ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Sweep down the rows, since a column of a row-major table is slow to read alone."""
        n_rows, run = self.job.n_rows, run_length(self.job.n_rows)
        height = min(padded(n_rows), run * max(1, _SLAB_BYTES // (8 * run * len(ids))))
        slab = aligned((len(ids), height), np.float64)
        squares, products = np.zeros(len(ids)), np.zeros(len(left))
        by_column = self.team.split(len(ids), 2 * height)
        by_pair = self.team.split(len(left), height / 4)
        for rows in spans(n_rows, height):

            def centre(span: slice, rows: slice = rows) -> None:
                self._gather(rows, ids[span], slab[span])
                centre_slab(slab[span], ids[span], self._moments, run, squares[span])

            self.team.map(centre, by_column)
            self.team.map(
                lambda at: multiply_slab(slab, left[at], right[at], run, products[at]), by_pair
            )
        return (products / np.sqrt(squares[left] * squares[right]))[None]

    def _check_gappy(self, ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        job, height = self.job, self.values.shape[1]
        columns, results = aligned((len(ids), height), np.float64), np.empty((2, len(left)))

        def gather(span: slice) -> None:
            self._gather(slice(0, job.n_rows), ids[span], columns[span])

        def correlate(at: slice) -> None:
            scratch = pair_scratch(job, height, ranks_change=True)
            outputs = results[0, at], results[1, at]
            correlate_with_gaps(columns, left[at], right[at], job.centre, scratch, *outputs)

        self.team.map(gather, self.team.split(len(ids), 2 * height))
        self.team.map(correlate, self.team.split(len(left), 3 * height + 100))
        return results
