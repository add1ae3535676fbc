"""Sums of squared products between sparse columns.

The kernels take a matrix by columns, or also by rows, whose costliest columns come first, and two
shares for each column. A call does every `step`-th piece of the work from `start`, and returns what
that adds to Σ_j share_j · <a_i, a_j>² for each column and share.
"""

import numpy as np

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import load, splat, store, total

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]
LANES = 32
_ONE = np.uint64(1)


@inlined
def _credit(
    partner: int,
    products: np.ndarray,
    own: tuple[float, float],
    shares: np.ndarray,
    sums: np.ndarray,
) -> tuple[float, float]:
    """Move a product's square to the partner's sums. Returns what it adds to the column's."""
    square = products[partner] ** 2
    products[partner] = 0
    sums[partner, 0] += square * own[0]
    sums[partner, 1] += square * own[1]
    return square * shares[partner, 0], square * shares[partner, 1]


@compiled(reorder=True)
def sum_by_columns(
    columns: Sparse, rows: Sparse, n_long: int, shares: np.ndarray, start: int, step: int
) -> np.ndarray:
    """The pairs of each of the first `n_long` columns with itself and with every later one."""
    starts, row_of, values = columns
    row_starts, column_of, row_values = rows
    width = len(shares)
    sums, products = np.zeros((width, 2)), np.zeros(width)
    cursors = row_starts[:-1].copy()
    for column in range(start, n_long, step):
        visited = np.uint64(0)
        for entry in range(starts[column], starts[column + 1]):
            row, value = row_of[entry], values[entry]
            while column_of[cursors[row]] < column:
                cursors[row] += _ONE
            visited += row_starts[row + _ONE] - cursors[row]
            for other in range(cursors[row], row_starts[row + _ONE]):
                products[column_of[other]] += value * row_values[other]
        own = shares[column, 0], shares[column, 1]
        whole, distinct = own[0] * products[column] ** 2, own[1] * products[column] ** 2
        products[column] = 0
        if 3 * visited > width - column:
            for partner in range(np.uint64(column + 1), np.uint64(width)):
                more = _credit(partner, products, own, shares, sums)
                whole, distinct = whole + more[0], distinct + more[1]
        else:
            for entry in range(starts[column], starts[column + 1]):
                row = row_of[entry]
                for other in range(cursors[row], row_starts[row + _ONE]):
                    more = _credit(column_of[other], products, own, shares, sums)
                    whole, distinct = whole + more[0], distinct + more[1]
        sums[column, 0] += whole
        sums[column, 1] += distinct
    return sums


@compiled(reorder=True)
def sum_by_rows(
    columns: Sparse, rows: Sparse, n_long: int, shares: np.ndarray, start: int, step: int
) -> np.ndarray:
    """The pairs among the columns from `n_long` on, a row of their Gram matrix at a time."""
    starts, row_of, values = columns
    row_starts, column_of, row_values = rows
    height = len(row_starts) - 1
    sums, gram = np.zeros((len(shares), 2)), np.zeros((height, 2))
    cursors = starts[:-1].copy()
    for row in range(start, height, step):
        first, last = row_starts[row], row_starts[row + 1]
        while first < last and column_of[first] < n_long:
            first += _ONE
        visited = np.uint64(0)
        for entry in range(first, last):
            column = column_of[entry]
            while row_of[cursors[column]] < row:
                cursors[column] += _ONE
            own = row_values[entry] * shares[column, 0]
            distinct = row_values[entry] * shares[column, 1]
            visited += starts[column + _ONE] - cursors[column]
            for other in range(cursors[column], starts[column + _ONE]):
                gram[row_of[other], 0] += own * values[other]
                gram[row_of[other], 1] += distinct * values[other]
        # What lies past the diagonal stands for its mirror image too.
        gram[row, 0] /= 2
        gram[row, 1] /= 2
        for entry in range(first, last):
            column = column_of[entry]
            own = distinct = 0.0
            for other in range(cursors[column], starts[column + _ONE]):
                own += gram[row_of[other], 0] * values[other]
                distinct += gram[row_of[other], 1] * values[other]
            sums[column, 0] += 2 * row_values[entry] * own
            sums[column, 1] += 2 * row_values[entry] * distinct
        if 4 * visited > height - row:
            gram[row:] = 0
        else:
            for entry in range(first, last):
                column = column_of[entry]
                for other in range(cursors[column], starts[column + _ONE]):
                    gram[row_of[other], 0] = gram[row_of[other], 1] = 0
    return sums


@compiled(reorder=True)
def sum_by_panels(
    columns: Sparse, n_rows: int, n_full: int, shares: np.ndarray, start: int, step: int
) -> np.ndarray:
    """The pairs of the first `n_full` columns, made dense LANES at a time, with all later ones."""
    starts, row_of, values = columns
    sums, own = np.zeros((len(shares), 2)), np.zeros((2, LANES))
    panel = np.empty(n_rows * LANES + 8)
    panel = panel[8 - np.int64(panel.ctypes.data) % 64 // 8 :]
    for first in range(start * LANES, n_full, step * LANES):
        stop = min(first + LANES, n_full)
        panel[:] = 0
        for column in range(first, stop):
            own[0, column - first], own[1, column - first] = shares[column, 0], shares[column, 1]
            for entry in range(starts[column], starts[column + 1]):
                panel[row_of[entry] * LANES + column - first] = values[entry]
        weights, distinct = load(own, 0, LANES, np.float64), load(own, LANES, LANES, np.float64)
        totals = distinct_totals = splat(0.0, LANES)
        for partner in range(first, len(shares)):
            products = splat(0.0, LANES)
            for entry in range(starts[partner], starts[partner + 1]):
                products += load(panel, row_of[entry] * LANES, LANES, np.float64) * values[entry]
            squares = products * products
            totals += squares * shares[partner, 0]
            distinct_totals += squares * shares[partner, 1]
            if partner >= stop:
                sums[partner, 0] += total(squares * weights)
                sums[partner, 1] += total(squares * distinct)
        store(own, 0, totals)
        store(own, LANES, distinct_totals)
        for column in range(first, stop):
            sums[column, 0] += own[0, column - first]
            sums[column, 1] += own[1, column - first]
    return sums
