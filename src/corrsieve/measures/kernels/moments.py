"""The centre and scale of one contiguous float64 column, padded with NaN."""

import math

import numpy as np

from corrsieve.simd.compiling import inlined, outlined
from corrsieve.simd.vectors import (
    bits,
    count_bits,
    largest,
    load,
    smallest,
    splat,
    total,
    where,
)

LANES = 16
# Four running vectors of this many lanes stay in registers on every CPU.
NARROW = 8

# A column is used as (x · scale - pivot) - mean. The scale is a power of two and the pivot lies
# among the values, so that neither huge, tiny nor nearly constant columns lose any precision.
MOMENTS = np.dtype(
    [
        ("present", np.int64),
        ("nonzero", np.int64),
        ("scale", np.float64),
        ("pivot", np.float64),
        ("mean", np.float64),
        ("length", np.float64),
        ("peak", np.float64),
    ]
)


@outlined
def measure(column: np.ndarray, stop: int, zeros: int, centre: bool, moments: np.void) -> None:
    """Fill in the moments of the finite values before `stop`, along with `zeros` more zeros.

    The length is 0 exactly when the column has no direction. It is only good enough for bounds.
    """
    lows, highs = splat(np.inf, LANES), splat(-np.inf, LANES)
    present, nonzero = zeros, 0
    for row in range(0, stop, LANES):
        values = load(column, row, LANES, np.float64)
        finite = abs(values) < np.inf
        values = where(finite, values, np.nan)
        lows, highs = min(lows, values), max(highs, values)
        present += count_bits(bits(finite))
        nonzero += count_bits(bits(values != 0.0))
    low, high = smallest(lows), largest(highs)
    if zeros:
        low, high = min(low, 0.0), max(high, 0.0)
    moments["present"], moments["nonzero"] = present, nonzero
    if not (low < high if centre else nonzero > 0):
        moments["scale"] = moments["pivot"] = moments["mean"] = 0.0
        moments["length"] = moments["peak"] = 0.0
        return
    scale = math.ldexp(1.0, -max(-1000, min(1000, math.frexp(max(-low, high))[1])))
    low, high = low * scale, high * scale
    pivot = max(low, min(high, 0.0)) if centre else 0.0
    sums, squares = splat(0.0, LANES), splat(0.0, LANES)
    for row in range(0, stop, LANES):
        values = load(column, row, LANES, np.float64)
        values = where(abs(values) < np.inf, values * scale - pivot, 0.0)
        sums += values
        squares += values * values
    mean = total(sums) / present if centre else 0.0
    moments["scale"], moments["pivot"], moments["mean"] = scale, pivot, mean
    moments["peak"] = peak = max(high - pivot - mean, mean - (low - pivot))
    moments["length"] = max(math.sqrt(max(total(squares) - present * mean * mean, 0.0)), peak)


@inlined
def measure_ordinary(column: np.ndarray, height: int, centre: bool, moments: np.void) -> bool:
    """Try `measure` in one quick pass, which serves a complete column that varies at a usual scale.

    On success the padding is left finite.
    """
    pivot = column[0] if centre else 0.0
    for row in range(height, len(column)):
        column[row] = pivot
    lows = highs = sums = squares = splat(0.0, NARROW)
    nonzero = (height - len(column)) * (pivot != 0)
    for row in range(0, len(column), NARROW):
        values = load(column, row, NARROW, np.float64)
        nonzero += count_bits(bits(values != 0.0))
        values -= pivot
        lows, highs = min(lows, values), max(highs, values)
        sums += values
        squares += values * values
    if not 1e-120 < total(squares) < 1e120:
        for row in range(height, len(column)):
            column[row] = np.nan
        return False
    mean = total(sums) / height if centre else 0.0
    moments["present"], moments["nonzero"] = height, nonzero
    moments["scale"], moments["pivot"], moments["mean"] = 1.0, pivot, mean
    moments["peak"] = peak = max(largest(highs) - mean, mean - smallest(lows))
    moments["length"] = max(math.sqrt(max(total(squares) - height * mean * mean, 0.0)), peak)
    return True


@inlined
def centred(column: np.ndarray, row: int, scale: float, pivot: float, mean: float) -> tuple:
    """The centred values from `row` on, with 0 for gaps, and the mask of those present."""
    values = load(column, row, LANES, np.float64)
    finite = abs(values) < np.inf
    return where(finite, values * scale - pivot - mean, 0.0), finite
