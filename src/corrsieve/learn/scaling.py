"""Standardising that survives any offset and scale, followed by the redundancy weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrsieve.learn.inputs import without_duplicates
from corrsieve.learn.weights import column_weights

# Columns with a range beyond 2**±this are brought near 1 before they are squared.
_SAFE_EXPONENT = 200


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
    n_distinct: int
    centred: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.shift / self.unit

    def apply(self, values: Any) -> Any:
        """A scaled float64 copy, which is sparse if `values` is and some column is not centred."""
        origin, shift = self.origin * self.centred, self.shift * self.centred
        if sparse.issparse(values) and not self.centred.all():
            return self._apply_sparse(without_duplicates(values, "csr"), origin, shift)
        scaled = _offsets(
            values.toarray() if sparse.issparse(values) else values, origin, self.unit
        )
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
        counted = sample_weight > 0
        rows = values if counted.all() else values[counted]
        weights = column_weights(rows, sample_weight[counted], n_jobs)
        measure = _sparse_moments if sparse.issparse(values) else _dense_moments
        row_weights = sample_weight[counted] / sample_weight.max()
        *self._moments, self._centred, offsets = measure(rows, row_weights)
        self._values, self._offsets = values, offsets if rows is values else None
        self._weights = weights._replace(shares=weights.shares * (self._moments[3] > 0))
        self.distinct = self._weights.distinct

    def scaling(self, strength: float, power: float) -> Scaling:
        """For a Minkowski distance of order `power`."""
        origin, unit, shift, deviation = self._moments
        weights = self._weights.at(strength)
        factor = np.divide(weights ** (1 / power), deviation, 0 * weights, where=weights > 0)
        return Scaling(
            origin, unit, shift, deviation, factor, weights, len(self.distinct), self._centred
        )

    def scaled(self, scaling: Scaling) -> Any:
        """The table after one of its scalings. The first call reuses the centred copy."""
        offsets, self._offsets = self._offsets, None
        if offsets is None:
            return scaling.apply(self._values)
        offsets *= scaling.factor
        return offsets

    def sample(self, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        """Some rows of the distinct columns, standardised, and the C² of those columns."""
        standard = self.scaling(0, np.inf).apply(self._values[rows])
        if len(self.distinct) < standard.shape[1]:
            standard = standard[:, self.distinct]
        return standard, self._weights.c2[self.distinct]


def _dense_moments(values: np.ndarray, row_weights: np.ndarray) -> tuple[Any, ...]:
    """The first four fields of a `Scaling`, what to centre, and the centred table if complete."""
    origin, unit = _frame(np.fmin.reduce(values), np.fmax.reduce(values))
    offsets = _offsets(values, origin, unit)
    shift = row_weights @ offsets / row_weights.sum()
    offsets_or_zero, totals = offsets, row_weights.sum()
    if has_gaps := np.isnan(shift).any():
        present = ~np.isnan(offsets)
        totals = np.maximum(row_weights @ present, np.finfo(float).tiny)
        shift = row_weights @ np.where(present, offsets, 0) / totals
    offsets -= shift
    if has_gaps:
        offsets_or_zero = np.where(present, offsets, 0)
    weighted = (
        offsets_or_zero if (row_weights == 1).all() else offsets_or_zero * row_weights[:, None]
    )
    deviation = np.sqrt(np.einsum("ij,ij->j", weighted, offsets_or_zero) / totals)
    return origin, unit, shift, deviation, np.ones(len(shift), bool), None if has_gaps else offsets


def _sparse_moments(values: Any, row_weights: np.ndarray) -> tuple[Any, ...]:
    values = without_duplicates(values, "csc").astype(np.float64)
    counts, listed = np.diff(values.indptr), row_weights[values.indices]
    full, starts = counts == values.shape[0], values.indptr[:-1][counts > 0]

    def by_column(operation: np.ufunc, entries: np.ndarray) -> np.ndarray:
        result = np.zeros(len(counts))
        result[counts > 0] = operation.reduceat(entries, starts)
        return result

    zero = np.where(full, np.nan, 0)
    origin, unit = _frame(*(end(by_column(end, values.data), zero) for end in (np.fmin, np.fmax)))
    origin *= full
    zeros_weight = np.maximum(row_weights.sum() - by_column(np.add, listed), 0) * ~full
    offsets = (values.data - np.repeat(origin, counts)) * np.repeat(unit, counts)
    gaps = np.isnan(offsets)
    offsets[gaps] = listed[gaps] = 0
    totals = np.maximum(by_column(np.add, listed) + zeros_weight, np.finfo(float).tiny)
    shift = by_column(np.add, listed * offsets) / totals
    squares = by_column(np.add, listed * (offsets - np.repeat(shift, counts)) ** 2)
    return origin, unit, shift, np.sqrt((squares + zeros_weight * shift**2) / totals), full, None


def _frame(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each column, exact if it is constant, and a power of two to measure it in."""
    low, high = (np.nan_to_num(end.astype(np.float64)) for end in (low, high))
    half_range = high / 2 - low / 2
    exponent = np.frexp(half_range)[1].clip(-1000, 1000)
    return low + half_range, np.where(np.abs(exponent) > _SAFE_EXPONENT, 2.0**-exponent, 1.0)


def _offsets(values: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
    offsets = np.subtract(values, origin, dtype=np.float64)
    if (unit != 1).any():
        offsets *= unit
    return offsets


def _less(values: Any, amounts: np.ndarray) -> Any:
    """A sparse matrix less one amount for each column, most of which are 0."""
    if not amounts.any():
        return values
    return values - sparse.csr_array(np.ones((values.shape[0], 1))) @ sparse.csr_array([amounts])
