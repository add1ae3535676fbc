"""The statistics of pairs that need a look at the rows which they share."""

from functools import cached_property

import numpy as np

from corrsieve.measures.moments import to_units
from corrsieve.measures.significance.atoms import Summary
from corrsieve.measures.significance.calls import summary_of_counts
from corrsieve.measures.significance.conclusions import Question, Statistics
from corrsieve.measures.significance.profiles import CACHED_VALUES, fitted, summary_of
from corrsieve.runtime.threads import spans

# A column's own tails stand in for those on the shared rows if its variance there is within this
# factor of its own, and its kurtosis is low, or low for so many rows.
_LIKE_VARIANCE = 1.25
_LOW_KURTOSIS, _ROWS_PER_KURTOSIS = 4, 30


class SharedRows:
    """Recoded `columns`, one to a row, and their summaries on their `own` rows."""

    def __init__(self, question: Question, columns: np.ndarray, own: Summary) -> None:
        self._question, self._columns, self._own = question, columns, own
        self._present = np.isfinite(columns)
        if question.tails:
            self._units = fitted(question.measure.reshape, columns.copy())[0]
            self._units *= np.sqrt(to_units(self._units, centre=True).present)[:, None]

    @cached_property
    def _kurtosis(self) -> np.ndarray:
        return np.vecdot(np.square(self._own.atoms[:, 0] ** 2), self._own.atoms[:, 1])

    def answer(
        self, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
    ) -> Statistics:
        question, measure = self._question, self._question.measure
        freedom, has_gaps = measure.freedom, n < measure.n_rows
        dimensions = freedom.dimensions(n).astype(np.float64)
        for at in self._batches(freedom.varies(has_gaps)):
            x, y = self._shared(left[at], right[at]), self._shared(right[at], left[at])
            dimensions[at] = freedom.pair_dimensions(x, y)
        sides = []
        for own, other in (left, right), (right, left):
            side, unlike = self._own.pick(own), has_gaps & question.tails
            if question.tails:
                light = self._kurtosis[own] <= np.maximum(_LOW_KURTOSIS, n / _ROWS_PER_KURTOSIS)
                for at in self._batches(has_gaps & light):
                    variance = self._variance(own[at], other[at], n[at])
                    unlike[at] = (variance < 1 / _LIKE_VARIANCE) | (variance > _LIKE_VARIANCE)
            needs_length = question.slopes or (question.tails and not measure.intercept)
            for wanted, with_atoms in (unlike, True), (has_gaps & ~unlike & needs_length, False):
                for at in self._batches(wanted):
                    side.put(at, self._summary(own[at], other[at], with_atoms), with_atoms)
            sides.append(side._replace(count=n))
        return question.answer(r, dimensions, *sides)

    def _batches(self, wanted: np.ndarray) -> list[np.ndarray]:
        pairs = np.flatnonzero(wanted)
        return [pairs[at] for at in spans(len(pairs), CACHED_VALUES // self._columns.shape[1] + 1)]

    def _shared(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(self._present[own] & self._present[other], self._columns[own], np.nan)

    def _summary(self, own: np.ndarray, other: np.ndarray, with_atoms: bool) -> Summary:
        measure = self._question.measure
        return summary_of(measure, measure.refit, self._shared(own, other), with_atoms)

    def _variance(self, own: np.ndarray, other: np.ndarray, n: np.ndarray) -> np.ndarray:
        """On the shared rows, over that on the column's own."""
        units = self._units[own]
        units *= self._present[other]
        return np.vecdot(units, units) / n - (units.sum(axis=1) / n) ** 2


class SharedCalls(SharedRows):
    """The same for packed genotypes, by counting in compiled code."""

    def __init__(self, question: Question, packed: np.ndarray, own: Summary) -> None:
        self._question, self._words, self._own = question, packed.view(np.int64), own

    def _batches(self, wanted: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(wanted)] if wanted.any() else []

    def _counts(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        from corrsieve.tables.genotypes.kernels import count_shared

        counts = np.empty((len(own), 4), np.int32)
        count_shared(self._words, own, other, self._question.measure.n_rows, counts)
        return counts

    def _summary(self, own: np.ndarray, other: np.ndarray, with_atoms: bool) -> Summary:
        return summary_of_counts(self._counts(own, other), fills=False)

    def _variance(self, own: np.ndarray, other: np.ndarray, n: np.ndarray) -> np.ndarray:
        _, ones, twos, _ = self._counts(own, other).T / n
        return (ones + 4 * twos - (ones + 2 * twos) ** 2) / self._own.spread[own] ** 2
