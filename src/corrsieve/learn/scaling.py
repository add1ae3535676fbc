"""Standardising that survives any offset and scale, followed by the redundancy weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrsieve.learn.inputs import without_duplicates
from corrsieve.learn.weights import column_weights
from corrsieve.measures.weighted import column_moments


@dataclass(frozen=True)
class Scaling:
    """Takes x to ((x - origin) · unit - shift) · factor, column by column.

    The mean is held as `origin` and `shift` apart, because their sum would round away what varies
    in a timestamp. Only the columns in `centred` lose it, so that sparse data can stay sparse.
    """

    origin: np.ndarray
    unit: np.ndarray
    shift: np.ndarray
    deviation: np.ndarray
    factor: np.ndarray
    weights: np.ndarray
    centred: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.shift / self.unit

    def apply(self, values: Any) -> Any:
        """A scaled float64 copy, which is sparse if `values` is and some column is not centred."""
        origin, shift = self.origin * self.centred, self.shift * self.centred
        if sparse.issparse(values) and not self.centred.all():
            return self._apply_sparse(without_duplicates(values, "csr"), origin, shift)
        dense = values.toarray() if sparse.issparse(values) else values
        scaled = np.subtract(dense, origin, dtype=np.float64)
        if (self.unit != 1).any():
            scaled *= self.unit
        scaled -= shift
        scaled *= self.factor
        return scaled

    def _apply_sparse(self, values: Any, origin: np.ndarray, shift: np.ndarray) -> Any:
        columns, data = values.indices, values.data.astype(np.float64)
        moved = np.flatnonzero(self.centred.take(columns)) if self.centred.any() else columns[:0]
        data[moved] -= origin[columns[moved]]
        if (self.unit != 1).any():
            data *= self.unit.take(columns)
        data[moved] -= shift[columns[moved]]
        data *= self.factor.take(columns)
        scaled = sparse.csr_array((data, columns.copy(), values.indptr.copy()), values.shape)
        centred = np.flatnonzero(self.centred)
        if len(moved) == values.shape[0] * len(centred):
            return scaled
        # Centring moves the zeros that are not listed, too.
        unlisted = np.ones((values.shape[0], len(centred)), bool)
        rows = values.indptr.searchsorted(moved, "right") - 1
        unlisted[rows, centred.searchsorted(columns[moved])] = False
        rows, places = (each.astype(columns.dtype) for each in np.nonzero(unlisted))
        zeros = (-origin * self.unit - shift)[centred] * self.factor[centred]
        places, zeros = centred[places].astype(columns.dtype), zeros[places]
        return scaled + sparse.csr_array((zeros, (rows, places)), values.shape)

    def undo(self, scaled: Any, mean: np.ndarray) -> Any:
        """The inverse of `apply`. What that wiped out, in a constant column, becomes `mean`."""
        varies = self.factor > 0
        divisor = np.where(varies, self.factor, np.inf)
        values, lost = scaled * (1 / divisor) * (1 / self.unit), mean * (self.centred | ~varies)
        return _less(values, -lost) if sparse.issparse(values) else values + lost


class Measured:
    """A table's moments and weights, from which its scaling at any strength follows.

    Of sparse data, only the columns that have no zero are centred.
    """

    def __init__(self, values: Any, sample_weight: np.ndarray, n_jobs: int | None) -> None:
        width = values.shape[1]
        self._values, self._centred, counted = values, np.ones(width, bool), sample_weight > 0
        if not counted.all():
            values, sample_weight = values[counted], sample_weight[counted]
        if sparse.issparse(values):
            values = without_duplicates(values, "csc")
            self._centred = np.diff(values.indptr) == len(sample_weight)
        weights = column_weights(values, sample_weight, n_jobs)
        # Scaled so that no total is below 1, which `Moments` takes for a count.
        relative = sample_weight / max(sample_weight.min(), sample_weight.max() * 1e-50)
        self._moments = column_moments(values, None if (relative == 1).all() else relative)
        self._weights = weights._replace(shares=weights.shares * (self._moments.squares > 0))
        self.distinct = self._weights.distinct

    def scaling(self, strength: float, power: float) -> Scaling:
        """For a Minkowski distance of order `power`."""
        moments, weights = self._moments, self._weights.at(strength)
        deviation = np.sqrt(moments.squares / np.maximum(moments.present, 1))
        factor = np.divide(weights ** (1 / power), deviation, 0 * weights, where=weights > 0)
        frame = moments.pivot / moments.scale, moments.scale, moments.mean
        return Scaling(*frame, deviation, factor, weights, self._centred)

    def sample(self, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        """Some rows of the distinct columns, standardised, and the C² of those columns."""
        standard = self.scaling(0, np.inf).apply(self._values[rows])
        if len(self.distinct) < standard.shape[1]:
            standard = standard[:, self.distinct]
        return standard, self._weights.c2[self.distinct]


def _less(values: Any, amounts: np.ndarray) -> Any:
    """A sparse matrix less one amount for each column, most of which are 0."""
    if not amounts.any():
        return values
    return values - sparse.csr_array(np.ones((values.shape[0], 1))) @ sparse.csr_array([amounts])
