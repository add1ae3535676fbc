"""Partial correlation on the rows that a pair shares, from residuals on each column's own rows."""

import math

import numpy as np

from corrsieve.measures.shifted import WELL_CONDITIONED
from corrsieve.simd.compiling import compiled, inlined

# Below this pivot the design may be near a lower rank on the shared rows.
_SOUND = 1e-3


@compiled(allocates=False, reorder=True)
def _shared_sums(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    product = x_squares = y_squares = 0.0
    for row in range(len(x)):
        shared = x[row] == x[row] and y[row] == y[row]
        u, v = x[row] if shared else 0.0, y[row] if shared else 0.0
        product += u * v
        x_squares += u * u
        y_squares += v * v
    return product, x_squares, y_squares


@inlined
def _eliminate(sums: np.ndarray, rank: int) -> bool:
    """Take the first `rank` variables out of the upper half of a matrix of products, if sound."""
    weakest = 1.0
    for step in range(rank):
        pivot = sums[step, step]
        weakest = min(weakest, pivot)
        for row in range(step + 1, len(sums)):
            factor = sums[step, row] / pivot
            for column in range(row, len(sums)):
                sums[row, column] -= factor * sums[step, column]
    return weakest > _SOUND


@compiled
def correlate_pairs(
    table: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
) -> None:
    """`table` has unit residuals with NaN for gaps, lists of those, and the basis row by row.

    n is -1 for a pair whose gaps leave too little of a column, or of the design.
    """
    columns, starts, gaps, basis = table
    height, rank = basis.shape
    sums = np.empty((rank + 2, rank + 2))
    for pair in range(len(left)):
        x, y, shared = columns[left[pair]], columns[right[pair]], height
        sums[:] = 0
        for at in range(rank):
            sums[at, at] = 1
        # Residuals are orthogonal to the basis, so the lost rows say what the others hold of it.
        for side, own in enumerate((left[pair], right[pair])):
            for row in gaps[starts[own] : starts[own + 1]]:
                if side and x[row] != x[row]:
                    continue
                shared -= 1
                other = x[row] if side else y[row] if y[row] == y[row] else 0.0
                for at in range(rank):
                    weight = basis[row, at]
                    for column in range(at, rank):
                        sums[at, column] -= weight * basis[row, column]
                    sums[at, rank + 1 - side] -= weight * other
        sums[rank, rank + 1], sums[rank, rank], sums[rank + 1, rank + 1] = _shared_sums(x, y)
        sound = _eliminate(sums, rank)
        x_squares, y_squares = sums[rank, rank], sums[rank + 1, rank + 1]
        sound &= min(x_squares, y_squares) > WELL_CONDITIONED
        r[pair] = sums[rank, rank + 1] / math.sqrt(x_squares * y_squares)
        n[pair] = shared if sound else -1
