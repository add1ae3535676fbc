"""One pass over the data that measures every column and rounds it to int16."""

import mmap
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.job import Job
from corrsieve.engine.screens.sieve.kernels.drafts import DRAFT, GAP, estimate_pairs, write_drafts
from corrsieve.errors import InputError
from corrsieve.measures.columns import Checked, Columns, in_batches
from corrsieve.measures.kernels.check import centre_slab, run_length
from corrsieve.measures.kernels.moments import MOMENTS
from corrsieve.runtime.threads import even_spans
from corrsieve.simd.arrays import aligned, padded
from corrsieve.tables.source import Source, pick_across

if TYPE_CHECKING:
    from corrsieve.engine.routes import Layout

_CACHED_BYTES = 512_000
_LARGEST_SLAB_BYTES = 32_000_000


class Draft:
    """The columns of one or two sources: as drafts, and exactly."""

    def __init__(self, sources: Sequence[Source], job: Job, layout: "Layout") -> None:
        self.job, self.team, self._sources, self._width = job, job.team, sources, layout.task_width
        count, height = sum(map(len, sources)), padded(job.n_rows)
        self._file = _scratch_file(2 * count * height) if layout.spilled else None
        self.values = (
            aligned((count, height), np.int16)
            if self._file is None
            else np.frombuffer(self._file, np.int16).reshape(count, height)
        )
        self.facts, self._moments = np.empty(count, DRAFT), np.empty(count, MOMENTS)
        self.verdicts = np.empty(count, np.int8)
        in_step = height * min(count, self._width)
        self._room = max(min(_LARGEST_SLAB_BYTES, job.budget.for_checks), in_step)
        self._resident = self._prepare(sources) if layout.resident else None
        for span in even_spans(count, self._width):
            self._write(span)
            self.release()
        least = job.measure.min_overlap if self.facts["gaps"].any() else 0
        self.table = (self.values, self.facts, job.n_rows, job.measure.centre, least)

    def _prepare(self, sources: Sequence[Source]) -> Columns:
        return Columns(sources, self.job.measure, self.team, self._room, compiled=True)

    def _at_hand(self, ids: np.ndarray) -> tuple[Columns, np.ndarray]:
        """Prepared columns that include these, and their ids there."""
        if self._resident is not None:
            return self._resident, ids
        return self._prepare(pick_across(self._sources, ids)), np.arange(len(ids))

    def _write(self, span: slice) -> None:
        columns, ids = self._at_hand(np.arange(span.start, span.stop))
        n_rows, height = self.job.n_rows, self.values.shape[1]
        drift = np.concatenate([side.drift for side in columns.sides])[ids]
        leverage = np.concatenate([side.leverage for side in columns.sides])
        self.facts["leverage"][span] = leverage[ids]
        outputs = self._moments[span], self.values[span], self.facts[span]
        step = max(8, _CACHED_BYTES // (8 * height) // 16 * 16)

        def write(run: slice) -> None:
            values = aligned((min(step, run.stop - run.start), height), np.float64)
            for start in range(run.start, run.stop, step):
                at = slice(start, min(start + step, run.stop))
                columns.gather(slice(0, n_rows), ids[at], values)
                own = (output[at] for output in outputs)
                write_drafts(values, n_rows, self.job.measure.centre, drift[at], *own)

        self.team.map(write, self.team.split(len(ids), 0.5 * height + 50, multiple=step))
        # Resident columns are judged together, once the last has been measured.
        if columns is not self._resident or span.stop == len(self.values):
            judged = slice(None) if columns is self._resident else span
            moments = self._moments[judged]
            found = moments["present"], moments["peak"] > 0, moments["nonzero"]
            self.verdicts[judged] = columns.judge(*found)

    def release(self) -> None:
        """Let go of the pages of spilled drafts, which count as memory until then."""
        if self._file is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._file.madvise(mmap.MADV_DONTNEED)

    def map(self, work: Callable[[slice], Any], cost: float) -> list[Any]:
        """Do `work` on runs of all the drafts, in order. One takes about `cost` ns."""
        results = []
        for span in even_spans(len(self.values), self._width):
            runs = self.team.split(span.stop - span.start, cost)
            results += self.team.map(
                work, [slice(span.start + run.start, span.start + run.stop) for run in runs]
            )
            self.release()
        return results

    def units(self, ids: np.ndarray) -> np.ndarray:
        """Some drafts as float32 unit vectors."""
        values = self.values[ids, : self.job.n_rows]
        values[values == GAP] = 0
        return values * self.facts["inverse_length"][ids, None].astype(np.float32)

    def exact_units(self, ids: np.ndarray) -> np.ndarray:
        """Ascending, complete columns as float64 unit vectors."""
        units, squares = aligned((len(ids), self.values.shape[1]), np.float64), np.zeros(len(ids))
        columns, own = self._at_hand(ids)
        columns.gather(slice(0, self.job.n_rows), own, units)
        centre_slab(units, ids, self._moments, run_length(self.job.n_rows), squares)
        units /= np.sqrt(squares)[:, None]
        return units

    def estimate(self, left: np.ndarray, right: np.ndarray) -> Candidates:
        """The pairs that share enough rows, with r from their drafts."""
        pairs = Candidates.of(left, right, 0)
        estimate_pairs(self.table, pairs.left, pairs.right, pairs.r, pairs.radius)
        return pairs[~np.isnan(pairs.r)]

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        if self._resident is not None:
            return self._check(self._resident, self._moments, left, right)

        def read_again(ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
            return self._check(self._at_hand(ids)[0], self._moments[ids], left, right)

        return in_batches(read_again, left, right, self._width // 2)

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


def _scratch_file(size: int) -> mmap.mmap:
    """It has no name, so it vanishes with the process, however that ends."""
    try:
        with tempfile.TemporaryFile() as file:
            # Writing to a mapped file whose disk is full would end the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise InputError(
            f"cannot make a scratch file in {tempfile.gettempdir()} ({error.strerror}): "
            "set TMPDIR, or raise max_memory"
        ) from error
