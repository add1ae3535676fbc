"""The correlation ratio with Kelley's correction, for numbers by codes in which 0 is a gap."""

from functools import partial

import numpy as np

from corrsieve.measures.methods.contingency import root_of
from corrsieve.measures.moments import to_units
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.storage import ALL, Matrix, read_columns

_NUMBERS_AT_ONCE = 128
_MOST_CELLS, _MOST_CODES = 1 << 16, 1 << 19
# Sums of unit vectors lose too many digits where shared rows keep less than this of the squares,
# or where the levels leave less than that of what is kept.
_FEW_SQUARES, _NEARLY_EXACT = 1e-2, 1e-9


def correlation_ratios(
    codes: np.ndarray, numbers: Matrix, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """ε, or NaN, and n for each row of `codes` with each column of `numbers`."""
    r, n = np.empty((2, len(codes), numbers.shape[1]))
    if not r.size:
        return r, n
    sizes = codes.max(axis=1).astype(np.intp) + 1
    costs = np.maximum(sizes * _NUMBERS_AT_ONCE / _MOST_CELLS, codes.shape[1] / _MOST_CODES)
    batches = np.split(np.arange(len(codes)), np.flatnonzero(np.diff(np.cumsum(costs) // 1)) + 1)
    for span in spans(numbers.shape[1], _NUMBERS_AT_ONCE):
        ratios = partial(_Numbers(numbers, span).ratios, codes, sizes)
        for batch, found in zip(batches, team.map(ratios, batches), strict=True):
            r[batch, span], n[batch, span] = found
    return r, n


class _Numbers:
    """Some columns as unit vectors, laid out so that a row is added to its level's sums at once."""

    def __init__(self, matrix: Matrix, span: slice) -> None:
        self._matrix, self._first = matrix, span.start
        columns = read_columns(matrix, ALL, span)
        gaps = ~np.isfinite(columns)
        self._varies = to_units(columns, centre=True).squares > 0
        self._units, self._gappy = columns.T.copy(), np.flatnonzero(gaps.any(axis=1))
        del columns
        self._gaps = np.array(gaps[self._gappy].T, np.float64, order="C")

    def ratios(
        self, codes: np.ndarray, sizes: np.ndarray, batch: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        from scipy.sparse import csc_array

        codes, sizes, (n_rows, width) = codes[batch], sizes[batch], self._units.shape
        starts = np.cumsum(sizes) - sizes
        levels = np.add(codes.T, starts, order="C").ravel()
        layout = np.ones(len(levels)), levels, np.arange(n_rows + 1) * len(batch)
        members = csc_array(layout, (sizes.sum(), n_rows))
        sums = members @ self._units
        counts = np.bincount(levels, minlength=len(sums))[:, None].repeat(width, 1).astype(float)
        if len(self._gappy):
            counts[:, self._gappy] -= members @ self._gaps
        squares = np.ones((len(batch), width))
        for at in np.flatnonzero(counts[starts].any(axis=1)):
            lost = self._units[codes[at] == 0]
            squares[at] -= np.einsum("ij,ij->j", lost, lost)
        sums[starts] = counts[starts] = 0
        n, filled = np.add.reduceat(counts, starts), np.add.reduceat(counts > 0, starts)
        total = squares - np.add.reduceat(sums, starts) ** 2 / np.maximum(n, 1)
        within = squares - np.add.reduceat(sums * sums / np.maximum(counts, 1), starts)
        defined = (filled > 1) & (filled < n) & self._varies
        doubtful = defined & ((total < _FEW_SQUARES) | (within < _NEARLY_EXACT * total))
        for at, column in np.argwhere(doubtful):
            within[at, column], total[at, column] = self._on_shared_rows(codes[at], column)
        defined &= total > 0
        left = within * (n - 1) / np.where(defined, total * (n - filled), 1)
        return root_of(1 - left, defined), n

    def _on_shared_rows(self, codes: np.ndarray, column: int) -> tuple[float, float]:
        """The squares within the levels and in all, from the values themselves."""
        [values] = read_columns(self._matrix, ALL, slice(at := self._first + column, at + 1))
        shared = np.isfinite(values) & (codes > 0)
        values, codes = values[shared], codes[shared]
        total = float(to_units(values[None], centre=True).squares[0] > 0)
        values -= (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]
        return values @ values, total
