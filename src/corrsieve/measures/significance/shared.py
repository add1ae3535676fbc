"""The statistics of pairs that need a look at the rows which they share."""

import numpy as np

from corrsieve.measures.moments import to_units
from corrsieve.measures.significance.atoms import Summary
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
            self._kurtosis = np.vecdot(own.atoms[:, 0] ** 4, own.atoms[:, 1])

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
                    unlike[at] = ~self._varies_alike(own[at], other[at], n[at])
            needs_length = question.slopes or (question.tails and not measure.intercept)
            for wanted, with_atoms in (unlike, True), (has_gaps & ~unlike & needs_length, False):
                for at in self._batches(wanted):
                    columns = self._shared(own[at], other[at])
                    side.put(
                        at, summary_of(measure, measure.refit, columns, with_atoms), with_atoms
                    )
            sides.append(side._replace(count=n))
        return question.answer(r, dimensions, *sides)

    def _batches(self, wanted: np.ndarray) -> list[np.ndarray]:
        pairs = np.flatnonzero(wanted)
        return [pairs[at] for at in spans(len(pairs), CACHED_VALUES // self._columns.shape[1] + 1)]

    def _shared(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(self._present[own] & self._present[other], self._columns[own], np.nan)

    def _varies_alike(self, own: np.ndarray, other: np.ndarray, n: np.ndarray) -> np.ndarray:
        units = self._units[own]
        units *= self._present[other]
        variance = np.vecdot(units, units) / n - (units.sum(axis=1) / n) ** 2
        return (variance >= 1 / _LIKE_VARIANCE) & (variance <= _LIKE_VARIANCE)
