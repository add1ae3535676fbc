"""P-values and slopes that are computed when they are read, and that never need the table then.

The paired columns are copied, which costs least. If they are too large for that, they are read at
once: each column's summary is kept, and the pairs that need their shared rows get their answers.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from corrsieve.measures.columns import read_across
from corrsieve.measures.significance.atoms import N_ATOMS, Summary
from corrsieve.measures.significance.calls import as_calls, summary_of_counts
from corrsieve.measures.significance.conclusions import Question, Statistics
from corrsieve.measures.significance.profiles import CACHED_VALUES, summaries, summary_by_rows
from corrsieve.measures.significance.shared import SharedCalls, SharedRows
from corrsieve.measures.verdicts import Overlap
from corrsieve.runtime.threads import Team, single_threaded_blas, spans
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source, pick_across
from corrsieve.tables.storage import held, is_sparse

# Up to here, float32 moves a p-value by under 0.3%.
_MOST_ROWS_FOR_FLOAT32 = 10_000
_WORKING_BYTES_PER_VALUE, _WORKING_BYTES_PER_PAIR = 48, 1000
# So many pairs at a time make NumPy's calls cheap.
_BATCH = 8192
_BYTES_PER_READ_VALUE, _SHORTEST_SLAB = 24, 512
_PACKED_BYTES, _WORTH_COMPILING = 16e6, 1e6


@dataclass(frozen=True)
class Evidence:
    """Pairs of an examiner's columns. `answers` are those from shared rows, and NaN for others."""

    examiner: "Examiner"
    left: np.ndarray
    right: np.ndarray
    answers: Statistics | None

    def __getitem__(self, which: Any) -> Self:
        answers = self.answers and {name: values[which] for name, values in self.answers.items()}
        return replace(self, left=self.left[which], right=self.right[which], answers=answers)

    def statistics(self, r: np.ndarray, n: np.ndarray) -> Statistics:
        pairs = self.left, self.right, r, n
        answers = self.examiner.read(*pairs) if self.answers is None else self.answers
        return self.examiner.finish(*pairs, answers)


class Examiner:
    """Answers a question for pairs of the columns `ids`, which are counted through the sources.

    It works in `room` bytes, and keeps a copy of up to `most_copied`.
    """

    def __init__(
        self,
        question: Question,
        sources: Sequence[Source],
        ids: np.ndarray,
        team: Team,
        room: float,
        most_copied: float,
    ) -> None:
        # The overlap holds the tables.
        measure = replace(question.measure, overlap=Overlap(1, [], question.measure.is_gap))
        self._question, self._room = question._replace(measure=measure), room
        fitting = int(room // (_WORKING_BYTES_PER_VALUE * max(measure.n_rows, CACHED_VALUES)))
        self._team = Team(max(1, min(team.size, fitting)))
        sizes = np.concatenate([*map(_bytes, sources)])
        self._slots = None
        if len(ids) < len(sizes):
            self._slots = np.zeros(len(sizes), np.int32)
            self._slots[ids] = np.arange(len(ids))
        self._sources, self._ids = list(sources), ids
        self._are_calls = all(as_calls(measure, source) for source in sources)
        self._has_copy = sizes[ids].sum() <= most_copied
        if self._has_copy:
            self._sources = [_detached(each, sources) for each in pick_across(sources, ids)]
            self._ids = np.arange(len(ids))
        precision = np.float32 if measure.n_rows <= _MOST_ROWS_FOR_FLOAT32 else np.float64
        atoms = np.zeros((len(ids), 2, N_ATOMS * question.tails), precision)
        self._summary = Summary(np.zeros(len(ids)), np.zeros(len(ids)), np.zeros(len(ids)), atoms)
        self._is_known = np.full(len(ids), not (question.tails or question.slopes))

    def evidence(
        self, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
    ) -> Evidence:
        """For pairs of ids. The other methods take places in `ids`."""
        if self._slots is not None:
            left, right = self._slots[left], self._slots[right]
        if self._has_copy:
            return Evidence(self, left, right, None)
        answers, detached = self.read(left, right, r, n), copy(self)
        detached._sources = []
        return Evidence(detached, left, right, answers)

    def read(self, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray) -> Statistics:
        """Summarise the columns, and answer for the pairs that need their shared rows."""
        question, has_gaps = self._question, n < self._question.measure.n_rows
        doubtful = question.measure.freedom.varies(has_gaps)
        doubtful = doubtful | (has_gaps & (question.tails or question.slopes))
        answers: Statistics = {}
        with single_threaded_blas():
            self._summarise(np.flatnonzero(used(len(self._ids), left, right) & ~self._is_known))
            for pairs, slots in self._groups(left, right, np.flatnonzero(doubtful)):
                shared = self._shared_rows(slots)

                def answer(at: np.ndarray, shared: Any = shared, slots: Any = slots) -> Statistics:
                    return shared.answer(*slots.searchsorted([left[at], right[at]]), r[at], n[at])

                self._fill(answers, len(r), answer, pairs)
        return answers

    def finish(
        self, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray, answers: Statistics
    ) -> Statistics:
        """`answers`, with those of the other pairs."""

        def answer(at: np.ndarray) -> Statistics:
            dimensions = self._question.measure.freedom.dimensions(n[at])
            sides = self._summary.pick(left[at]), self._summary.pick(right[at])
            return self._question.answer(r[at], dimensions, *sides)

        rest = np.flatnonzero(np.isnan(answers["p_value"])) if answers else np.arange(len(r))
        answers = {name: values.copy() for name, values in answers.items()}
        self._fill(answers, len(r), answer, rest)
        return answers

    def _fill(self, answers: Statistics, count: int, answer: Any, pairs: np.ndarray) -> None:
        fitting = int(self._room / self._team.size / _WORKING_BYTES_PER_PAIR)
        step = min(_BATCH, fitting + 1)
        batches = [pairs[at] for at in spans(len(pairs), step)] or [pairs]
        for at, found in zip(batches, self._team.map(answer, batches), strict=True):
            for name, values in found.items():
                if name not in answers:
                    answers[name] = np.full(count, np.nan)
                answers[name][at] = values

    def _summarise(self, slots: np.ndarray) -> None:
        measure, tails = self._question.measure, self._question.tails
        for source in pick_across(self._sources, self._ids[slots]) if len(slots) else ():
            sizes = _bytes(source) * (1 + measure.copy_bytes // 4)
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // self._room)) + 1
            cuts = cuts[: 0 if self._slab_height(source) else None]
            for columns in np.split(np.arange(len(source)), cuts):
                for group, summary in self._summaries(source.pick(columns)):
                    self._summary.put(slots[columns[group]], summary, tails)
                self._is_known[slots[columns]] = True
            slots = slots[len(source) :]

    def _summaries(self, source: Source) -> Iterable[tuple[Any, Summary]]:
        measure, tails = self._question.measure, self._question.tails
        if height := self._slab_height(source):
            matrix = measure.recode(source, self._team, False)
            return [(slice(None), summary_by_rows(matrix, self._team, tails, height))]
        if (calls := as_calls(measure, source)) is None:
            return summaries(measure, source.loaded(), self._team, tails)
        runs = spans(len(source), CACHED_VALUES // 4)
        return (
            (run, summary_of_counts(calls.of_variants(run).counts, measure.fills)) for run in runs
        )

    def _slab_height(self, source: Source) -> int:
        """Rows to read at a time, or 0. By columns, a tall file would be read many times over."""
        measure = self._question.measure
        by_value = measure.linear and not (measure.reshapes or measure.fills)
        if not (by_value and source.is_stored) or isinstance(source.matrix, Genotypes):
            return 0
        if _bytes(source).sum() <= self._room:
            return 0
        fitting = int(self._room / self._team.size / (_BYTES_PER_READ_VALUE * len(source)))
        return min(fitting, _BATCH) if fitting >= _SHORTEST_SLAB else 0

    def _groups(
        self, left: np.ndarray, right: np.ndarray, pairs: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """These pairs, in groups whose columns fit in the room, each with those columns."""
        own, other = left[pairs], right[pairs]
        slots = np.flatnonzero(used(len(self._ids), own, other))
        most = self._room / (_WORKING_BYTES_PER_VALUE * self._question.measure.n_rows)
        if self._are_calls:
            most = min(self._room, _PACKED_BYTES) / (self._question.measure.n_rows / 4 + 100)
        if len(slots) > max(2, most):
            # Cutting by columns keeps together the pairs that share them.
            wider = max(own, other, key=np.ptp)
            early = wider <= (int(wider.min()) + int(wider.max())) // 2
            yield from self._groups(left, right, pairs[early])
            yield from self._groups(left, right, pairs[~early])
        elif len(slots):
            yield pairs, slots

    def _shared_rows(self, slots: np.ndarray) -> SharedRows:
        picked = pick_across(self._sources, self._ids[slots])
        if self._are_calls and len(slots) * self._question.measure.n_rows > _WORTH_COMPILING:
            calls: Any = [source.matrix for source in picked]
            packed = np.concatenate([each.packed() for each in calls])
            return SharedCalls(self._question, packed, self._summary.pick(slots))
        recoded = [self._question.measure.recode(source, self._team, False) for source in picked]
        columns = read_across(recoded, np.arange(len(slots)))
        return SharedRows(self._question, columns, self._summary.pick(slots))


def used(width: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Which columns are in some pair."""
    marks = np.zeros(width, bool)
    marks[left] = marks[right] = True
    return marks


def _bytes(source: Source) -> np.ndarray:
    """What each column takes in memory."""
    matrix = source.matrix
    if is_sparse(matrix):
        return np.diff(matrix.indptr) * np.int64(matrix.dtype.itemsize + matrix.indices.itemsize)
    return np.full(len(source), source.n_rows * matrix.dtype.itemsize)


def _detached(picked: Source, originals: Sequence[Source]) -> Source:
    """The same columns, in memory of their own."""
    if isinstance(picked.matrix, Genotypes):
        return replace(picked, matrix=picked.matrix.in_memory())
    matrix = held(picked.matrix)
    if not isinstance(picked.matrix, np.ndarray):
        matrix = matrix.copy() if is_sparse(matrix) else np.array(matrix)
    elif any(
        isinstance(each.matrix, np.ndarray) and np.may_share_memory(matrix, each.matrix)
        for each in originals
    ):
        matrix = np.array(matrix)
    large = {column: exact.copy() for column, exact in picked.large_integers.items()}
    return replace(picked, matrix=matrix, large_integers=large)
