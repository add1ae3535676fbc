"""Drafts: standardised columns as int16, whose products pin r down to about three decimals."""

import math

import numpy as np

from corrsieve.measures import chords
from corrsieve.measures.kernels.moments import LANES, centred, measure, measure_ordinary
from corrsieve.simd.compiling import compiled, inlined, outlined
from corrsieve.simd.vectors import (
    bits,
    count_bits,
    load,
    paired_products,
    splat,
    store,
    total,
    where,
)

GAP = -32768
# No vector of ours is longer than this, so no product of two overflows an int32.
LONGEST = 46_000.0
ROUNDING = 0.501

# `chord` is how far rounding turned the column, and `drift` is the measure's, in the draft's units.
# `leverage` is that of its gaps in the measure's design.
DRAFT = np.dtype(
    [
        ("inverse_length", np.float64),
        ("chord", np.float32),
        ("gaps", np.int32),
        ("drift", np.float64),
        ("leverage", np.float64),
    ]
)

chord_of = inlined(chords.chord_of)
radius_of = inlined(chords.radius_of)
refit_move = inlined(chords.refit_move)


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> int:
    sums = splat(np.int32(0), 16)
    for row in range(0, len(first), 32):
        sums += paired_products(load(first, row, 32, np.int16), load(second, row, 32, np.int16))
    return total(sums)


@compiled(allocates=False)
def write_drafts(
    columns: np.ndarray,
    height: int,
    centre: bool,
    drift: np.ndarray,
    moments: np.ndarray,
    drafts: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Measure and round gathered columns. Gaps become `GAP`, and the padding 0."""
    for slot in range(len(drafts)):
        column, draft, own = columns[slot], drafts[slot], moments[slot]
        ordinary = measure_ordinary(column, height, centre, own)
        if not ordinary:
            measure(column, len(column), np.int64(0), centre, own)
        error = ROUNDING * math.sqrt(own["present"])
        gain = min((LONGEST - error) / own["length"], 32767 / own["peak"]) if own["peak"] else 0.0
        scale, pivot, mean = own["scale"], own["pivot"], own["mean"]
        if ordinary:
            for row in range(0, len(column), LANES):
                store(draft, row, (load(column, row, LANES, np.float64) - pivot - mean) * gain)
            for row in range(height, len(column)):
                draft[row] = 0
        else:
            for row in range(0, len(column), LANES):
                store(draft, row, centred(column, row, scale, pivot, mean)[0] * gain)
        inverse_length = 1 / math.sqrt(max(dot(draft, draft), 1))
        if own["present"] < height:
            for row in range(height):
                draft[row] = draft[row] if abs(column[row]) < np.inf else GAP
        facts[slot]["inverse_length"] = inverse_length
        facts[slot]["chord"] = chord_of(error * inverse_length)
        facts[slot]["gaps"] = height - own["present"]
        facts[slot]["drift"] = drift[slot] * scale * gain


@inlined
def _refit_move(own: np.void, partner: np.void, squares: int) -> float:
    """How far the design, fitted again, moves a draft that has these squares on the shared rows."""
    if not partner["leverage"]:
        return 0.0
    length = 1 / own["inverse_length"]
    lost = math.sqrt(max(length * length - squares, 0.0)) + ROUNDING * math.sqrt(partner["gaps"])
    return refit_move(lost * lost, own["leverage"], partner["leverage"])


@outlined
def _estimate_with_gaps(table: tuple, left: int, right: int) -> tuple[float, float]:
    drafts, facts, height, centre, min_overlap = table
    first, second = drafts[left], drafts[right]
    product = first_sum = second_sum = first_squares = second_squares = splat(np.int32(0), 16)
    ones, shared = splat(np.int16(centre), 32), height - len(first)
    for row in range(0, len(first), 32):
        x, y = load(first, row, 32, np.int16), load(second, row, 32, np.int16)
        both = (x != GAP) & (y != GAP)
        x, y = where(both, x, 0), where(both, y, 0)
        shared += count_bits(bits(both))
        product += paired_products(x, y)
        first_sum += paired_products(x, ones)
        second_sum += paired_products(y, ones)
        first_squares += paired_products(x, x)
        second_squares += paired_products(y, y)
    if shared < min_overlap:
        return np.nan, 0.0
    x_sum, y_sum, root = float(total(first_sum)), float(total(second_sum)), math.sqrt(shared)
    x_length = math.sqrt(max(total(first_squares) - x_sum * x_sum / shared, 1e-9))
    y_length = math.sqrt(max(total(second_squares) - y_sum * y_sum / shared, 1e-9))
    x_error = ROUNDING + facts[left]["drift"] * (height - facts[left]["gaps"] - shared)
    y_error = ROUNDING + facts[right]["drift"] * (height - facts[right]["gaps"] - shared)
    x_error = x_error * root + _refit_move(facts[left], facts[right], total(first_squares))
    y_error = y_error * root + _refit_move(facts[right], facts[left], total(second_squares))
    chord = chord_of(x_error / x_length) + chord_of(y_error / y_length)
    if chord >= 2:
        return 0.0, 2.0
    return (total(product) - x_sum * y_sum / shared) / (x_length * y_length), chord


@inlined
def estimate(table: tuple, left: int, right: int) -> tuple[float, float]:
    """r from two drafts, and a radius that holds the true value. NaN for too few shared rows."""
    drafts, first, second = table[0], table[1][left], table[1][right]
    if first["gaps"] or second["gaps"]:
        r, chord = _estimate_with_gaps(table, left, right)
    else:
        r = dot(drafts[left], drafts[right]) * first["inverse_length"] * second["inverse_length"]
        chord = float(first["chord"] + second["chord"])
    return r, radius_of(r, chord)


@compiled(allocates=False)
def estimate_pairs(
    table: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, radius: np.ndarray
) -> None:
    for pair in range(len(left)):
        r[pair], radius[pair] = estimate(table, np.int64(left[pair]), np.int64(right[pair]))
