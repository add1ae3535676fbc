"""Sparse columns, scaled so that r = a_i·a_j - shift_i·shift_j, where a has only the non-zeros."""

import math

import numpy as np

from corrsieve.measures.kernels.moments import LANES, measure
from corrsieve.simd.compiling import compiled
from corrsieve.simd.vectors import splat, store

# The product of two columns' `error` bounds the rounding of their r.
SCALED = np.dtype([("shift", np.float64), ("error", np.float64)])


@compiled(allocates=False)
def scale_columns(
    matrix: tuple,
    start: int,
    stop: int,
    centre: bool,
    roots: np.ndarray,
    scratch: tuple,
    out: tuple[np.ndarray, ...],
) -> None:
    """Write each column's entries, `SCALED` record and (present, nonzero, varies).

    `roots` are those of the rows' weights, which have a mean of 1, or else there are none.
    """
    starts, rows, values, height = matrix
    work, moments = scratch[0][0], scratch[2][0]
    entries, scaled, counts = out
    for column in range(start, stop):
        first, size = starts[column], np.int64(starts[column + 1] - starts[column])
        for entry in range(size):
            work[entry] = values[first + entry]
        store(work, size, splat(np.nan, LANES))
        measure(work, size, height - size, centre, moments)
        scale, pivot = moments["scale"], moments["pivot"]
        listed = mean = 0.0
        for entry in range(size):
            root = roots[rows[first + entry]] if len(roots) else 1.0
            entries[first + entry] = root
            listed += root * root
            mean += root * root * (work[entry] * scale - pivot) * centre
        mean /= height
        squares = max(height - listed, 0.0) * mean * mean if size < height else 0.0
        for entry in range(size):
            squares += (entries[first + entry] * (work[entry] * scale - pivot - mean)) ** 2
        inverse = 1 / math.sqrt(squares) if squares > 0 and moments["present"] == height else 0.0
        for entry in range(size):
            entries[first + entry] *= work[entry] * scale * inverse if inverse else 0.0
        shift = (pivot + mean) * math.sqrt(height) * inverse if inverse else 0.0
        scaled[column]["shift"] = shift
        scaled[column]["error"] = math.sqrt((1 + shift * shift) * (size + 8) * 2.0**-51)
        counts[0, column], counts[1, column] = moments["present"], moments["nonzero"]
        counts[2, column] = moments["peak"] > 0
