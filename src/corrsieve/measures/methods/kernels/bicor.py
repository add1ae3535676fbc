"""The biweight midcorrelation on the rows that a pair shares. Each column is sorted only once."""

import math

import numpy as np

from corrsieve.measures.methods.bicor import REACH
from corrsieve.simd.compiling import compiled, inlined


@inlined
def _nearest(offsets: np.ndarray, count: int) -> float:
    """The `count`-th smallest size among ascending values, where the smallest lie in one run."""
    first, last = 0, len(offsets) - count
    while first < last:
        middle = (first + last) // 2
        if -offsets[middle] > offsets[middle + count]:
            first = middle + 1
        else:
            last = middle
    return max(abs(offsets[first]), abs(offsets[first + count - 1]))


@inlined
def _frame(
    ordered: np.ndarray, order: np.ndarray, other: np.ndarray, kept: np.ndarray
) -> tuple[int, float, float, float]:
    """The shared rows, the median there as a sum of two, and the median distance from it."""
    count = 0
    for place in range(len(order)):
        kept[np.uint64(count)] = ordered[place]
        count += abs(ordered[place] + other[np.uint64(order[place])]) < np.inf
    if not count:
        return 0, 0.0, 0.0, 0.0
    low = kept[(count - 1) // 2]
    half = (kept[count // 2] - low) / 2
    for place in range(count):
        kept[place] = (kept[place] - low) - half
    spread = _nearest(kept[:count], (count + 1) // 2) + _nearest(kept[:count], count // 2 + 1)
    return count, low, half, spread / 2


@compiled(allocates=False, reorder=True)
def _cosine(x: np.ndarray, y: np.ndarray) -> float:
    """Of the biweights of two columns, which are in units of their reach."""
    product = x_squares = y_squares = 0.0
    for row in range(len(x)):
        shared = x[row] == x[row] and y[row] == y[row]
        u = x[row] * (1 - x[row] ** 2) ** 2 if shared and abs(x[row]) < 1 else 0.0
        v = y[row] * (1 - y[row] ** 2) ** 2 if shared and abs(y[row]) < 1 else 0.0
        product += u * v
        x_squares += u * u
        y_squares += v * v
    return product / math.sqrt(x_squares * y_squares)


@compiled
def correlate_pairs(
    table: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
) -> None:
    """`table` has the columns, their sorted values and their orders. n is -1 if a spread is 0."""
    columns, ordered, orders = table
    work = np.empty((2, columns.shape[1]))
    for pair in range(len(left)):
        ends, flat = (left[pair], right[pair]), False
        for side in range(2):
            own, other, out = ends[side], ends[1 - side], work[side]
            n[pair], low, half, spread = _frame(ordered[own], orders[own], columns[other], out)
            flat |= spread < 1e-290
            column, scale = columns[own], 1 / (REACH * spread)
            for row in range(len(out)):
                out[row] = ((column[row] - low) - half) * scale
        r[pair] = _cosine(work[0], work[1])
        n[pair] = -1 if flat else n[pair]
