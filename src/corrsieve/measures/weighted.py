"""The moments of every column of a dense or sparse matrix, whose rows may have weights."""

from typing import Any

import numpy as np

from corrsieve.measures.moments import Moments
from corrsieve.runtime.threads import spans
from corrsieve.tables.storage import is_sparse, read_block

_CACHED_VALUES = 1 << 16
_FEWEST_ROWS = 512


def column_moments(matrix: Any, weights: np.ndarray | None = None) -> Moments:
    """With weights, which are positive, `present` is the total weight of a column's values.

    A sparse matrix is CSC, and lists no entry twice.
    """
    n_rows, width = matrix.shape
    if is_sparse(matrix):
        return _of_entries(matrix, np.ones(n_rows) if weights is None else weights)
    height = min(n_rows, max(_FEWEST_ROWS, _CACHED_VALUES // width))

    def run(rows: slice, columns: slice) -> Moments:
        block = read_block(matrix, rows, columns).T
        # NumPy is quickest along the longer side.
        block = np.array(block, np.float64, order="C" if height > len(block) else "F")
        return _of(block, None if weights is None else weights[rows])

    def down(columns: slice) -> Moments:
        runs = [run(rows, columns) for rows in spans(n_rows, height)]
        return Moments.merge(runs, centre=True)

    parts = map(down, spans(width, _CACHED_VALUES // height + 1))
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))


def _of(columns: np.ndarray, weights: np.ndarray | None) -> Moments:
    if weights is None:
        return Moments.of(columns, centre=True)
    weights = weights * np.isfinite(columns)
    moments, totals = Moments.of(columns, centre=True), weights.sum(axis=1)
    shift = np.vecdot(weights, columns) / np.where(totals > 0, totals, 1)
    columns -= shift[:, None]
    squares = np.vecdot(weights * columns, columns)
    return moments._replace(present=totals, mean=moments.mean + shift, squares=squares)


def _of_entries(matrix: Any, weights: np.ndarray) -> Moments:
    """A column is its entries, and one zero that weighs as much as all the rows without one.

    Columns with about as many entries are measured together, padded with gaps.
    """
    (n_rows, width), sizes = matrix.shape, np.diff(matrix.indptr)
    fields, classes = np.empty((len(Moments._fields), width)), np.log2(sizes + 1) // 0.5
    for same in (np.flatnonzero(classes == each) for each in np.unique(classes)):
        places = np.arange(sizes[same].max() + 1)
        for chosen in (same[span] for span in spans(len(same), _CACHED_VALUES // len(places) + 1)):
            listed, part = places < sizes[chosen, None], matrix[:, chosen]
            values, shares = np.full(listed.shape, np.nan), np.zeros(listed.shape)
            values[listed], shares[listed] = part.data, weights[part.indices]
            values[sizes[chosen] < n_rows, -1] = 0
            shares[:, -1] = np.maximum(weights.sum() - shares.sum(axis=1), 0)
            fields[:, chosen] = _of(values, shares)
    return Moments(*fields)
