"""The float64 correlation of given pairs. Sums run in a fixed order, the same on every CPU."""

import math

import numpy as np

from corrsieve.measures.kernels.moments import LANES, MOMENTS, centred, measure
from corrsieve.simd.arrays import aligned, padded
from corrsieve.simd.compiling import compiled, inlined, outlined
from corrsieve.simd.vectors import load, prefetch, splat, store, total, where

# Partners lie anywhere in a slab, so their first rows are asked for some pairs early.
_AHEAD, _FETCHED_ROWS = 4, 64


def run_length(height: int) -> int:
    """Rows per partial sum, so that rounding cannot build up in long columns."""
    return max(64, (height // 32768 + 1) * 32)


_run_length = inlined(run_length)


def pair_scratch(height: int, ranked_rows: int) -> tuple[np.ndarray, ...]:
    """Room to check one pair of up to `height` values, and to rank so many rows again."""
    counts = np.zeros(4 * ranked_rows + 1 if ranked_rows else 0, np.int32)
    return aligned((2, padded(height + LANES)), np.float64), counts, np.empty(2, MOMENTS)


@inlined
def _add_products(
    first: np.ndarray, second: np.ndarray, stop: int, run: int, so_far: float
) -> float:
    for top in range(0, stop, run):
        sums = splat(0.0, LANES)
        for row in range(top, min(top + run, stop), LANES):
            sums += load(first, row, LANES, np.float64) * load(second, row, LANES, np.float64)
        so_far += total(sums)
    return so_far


@outlined
def centre_column(
    column: np.ndarray, stop: int, moments: np.void, run: int, squares: float
) -> float:
    scale, pivot, mean = moments["scale"], moments["pivot"], moments["mean"]
    for row in range(0, stop, LANES):
        store(column, row, centred(column, row, scale, pivot, mean)[0])
    return _add_products(column, column, stop, run, squares)


@compiled(allocates=False)
def centre_slab(
    slab: np.ndarray, columns: np.ndarray, moments: np.ndarray, run: int, squares: np.ndarray
) -> None:
    """Centre some rows of complete columns in place, and add to their sums of squares."""
    for slot in range(len(columns)):
        squares[slot] = centre_column(
            slab[slot], slab.shape[1], moments[columns[slot]], run, squares[slot]
        )


@compiled(allocates=False)
def multiply_slab(
    slab: np.ndarray, left: np.ndarray, right: np.ndarray, run: int, products: np.ndarray
) -> None:
    """Add the rows of a centred slab to each pair's sum of products."""
    for pair in range(len(left)):
        soon = right[min(pair + _AHEAD, len(left) - 1)] * slab.shape[1]
        for row in range(0, min(slab.shape[1], _FETCHED_ROWS), 8):
            prefetch(slab, soon + row)
        first, second = slab[left[pair]], slab[right[pair]]
        products[pair] = _add_products(first, second, slab.shape[1], run, products[pair])


@outlined
def _rank_again(column: np.ndarray, stop: int, zeros: int, counts: np.ndarray) -> None:
    """Replace signed ranks (see `methods.ranks`) by the signed ranks among those that are left."""
    middle = len(counts) // 2
    lowest = highest = middle
    counts[middle] = zeros
    for row in range(stop):
        if column[row] == column[row]:
            place = middle + int(column[row])
            counts[place] += 1
            lowest, highest = min(lowest, place), max(highest, place)
    below = 0
    for place in range(lowest, highest + 1):
        tied = counts[place]
        counts[place] = 2 * below + tied
        below += tied
    for row in range(stop):
        if column[row] == column[row]:
            column[row] = counts[middle + int(column[row])] - counts[middle]
    for place in range(lowest, highest + 1):
        counts[place] = 0


@outlined
def _correlate(
    work: np.ndarray, stop: int, zeros: int, centre: bool, counts: np.ndarray, moments: np.ndarray
) -> tuple[float, int]:
    """r and n on the shared rows of `work[0]` and `work[1]`, and `zeros` more rows of (0, 0)."""
    first, second = work[0], work[1]
    for row in range(0, stop, LANES):
        x, y = load(first, row, LANES, np.float64), load(second, row, LANES, np.float64)
        shared = (abs(x) < np.inf) & (abs(y) < np.inf)
        store(first, row, where(shared, x, np.nan))
        store(second, row, where(shared, y, np.nan))
    run, squares = _run_length(stop), 1.0
    for side in range(2):
        if len(counts):
            _rank_again(work[side], stop, zeros, counts)
        measure(work[side], stop, zeros, centre, moments[side])
        mean = moments[side]["mean"]
        squares *= centre_column(work[side], stop, moments[side], run, zeros * mean * mean)
    product = _add_products(
        first, second, stop, run, zeros * moments[0]["mean"] * moments[1]["mean"]
    )
    return product / math.sqrt(squares), moments[0]["present"]


@compiled(allocates=False)
def correlate_with_gaps(
    columns: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    centre: bool,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    r: np.ndarray,
    n: np.ndarray,
) -> None:
    """Check pairs of whole columns. `scratch` has counts only if ranks are to be taken again."""
    work, counts, moments = scratch
    for pair in range(len(left)):
        for row in range(0, columns.shape[1], LANES):
            store(work[0], row, load(columns[left[pair]], row, LANES, np.float64))
            store(work[1], row, load(columns[right[pair]], row, LANES, np.float64))
        r[pair], n[pair] = _correlate(work, columns.shape[1], np.int64(0), centre, counts, moments)


@compiled(allocates=False)
def correlate_sparse(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    left: np.ndarray,
    right: np.ndarray,
    centre: bool,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    r: np.ndarray,
    n: np.ndarray,
) -> None:
    """Check pairs of sparse columns, on the rows where either has an entry."""
    starts, rows, values, height = matrix
    work, counts, moments = scratch
    for pair in range(len(left)):
        first, first_end = starts[left[pair]], starts[left[pair] + 1]
        second, second_end = starts[right[pair]], starts[right[pair] + 1]
        stop = 0
        while first < first_end or second < second_end:
            first_row = rows[first] if first < first_end else height
            second_row = rows[second] if second < second_end else height
            work[0, stop] = values[first] if first_row <= second_row else 0.0
            work[1, stop] = values[second] if second_row <= first_row else 0.0
            first += first_row <= second_row
            second += second_row <= first_row
            stop += 1
        store(work[0], stop, splat(np.nan, LANES))
        r[pair], n[pair] = _correlate(work, stop, height - stop, centre, counts, moments)
