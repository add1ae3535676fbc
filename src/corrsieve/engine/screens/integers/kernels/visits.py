"""What is done with the pairs between a run of columns and a panel: keep the strong, or sum all.

Column i of the run meets the panel's columns from `reach[0, i]` up to `reach[1, i]`. Neither falls
as i rises.
"""

import numpy as np

from corrsieve.engine.grades import PARTNER_BITS, STEPS, grade
from corrsieve.engine.screens.integers.kernels.layout import STRIP
from corrsieve.engine.screens.integers.kernels.products import GROUP, correlate_group
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import bits, load, lowest_bit

_grade = inlined(grade)


@inlined
def _rows_in_reach(reach: np.ndarray, offset: int, width: int) -> tuple[int, int]:
    """It starts with a whole group."""
    first, stop = 0, reach.shape[1]
    while first < stop and reach[1, first] <= offset:
        first += 1
    while first < stop and reach[0, stop - 1] >= offset + width:
        stop -= 1
    return first // GROUP * GROUP, stop


@inlined
def _floor(bar: int) -> float:
    """The least signed square of a strength that can reach the bar."""
    least = ((bar >> PARTNER_BITS) - 1) / STEPS
    return least * abs(least)


@compiled(allocates=False)
def find_pairs(
    left: tuple,
    right: tuple,
    reach: np.ndarray,
    offset: int,
    rule: tuple,
    scratch: tuple,
    query: tuple,
    out: tuple,
    start: int,
    found: int,
) -> tuple[int, int]:
    """Add to the `found` pairs in `out` those that reach a bar, from row `start` on.

    Returns the row to go on from if `out` might overflow, or else -1, and the pairs now in `out`.
    """
    sign, bars, floors = query
    ids, others = left[0], right[0]
    begin, stop = _rows_in_reach(reach, offset, len(others))
    begin = max(begin, start)
    for j in range(len(others)):
        floors[j] = _floor(bars[others[j]])
    for first in range(begin, stop, GROUP):
        if found + GROUP * STRIP > len(out[0]):
            return first, found
        count, is_new = min(GROUP, stop - first), first == begin or first % STRIP == 0
        correlate_group(left, right, first, count, is_new, rule, scratch)
        for row in range(first, first + count):
            own, squares = ids[row], scratch[2][row - first]
            low, high = max(reach[0, row] - offset, 0), min(reach[1, row] - offset, len(others))
            floor = _floor(bars[own])
            for at in range(low // 16 * 16, high, 16):
                values = load(squares, at, 16, np.float64)
                values = values * sign if sign else abs(values)
                hits = bits(values >= min(load(floors, at, 16, np.float64), floor))
                while hits:
                    j = at + lowest_bit(hits)
                    hits &= hits - 1
                    if not low <= j < high:
                        continue
                    other, r = others[j], np.copysign(np.sqrt(abs(squares[j])), squares[j])
                    strength = sign * r if sign else abs(r)
                    out[0][found], out[1][found] = min(own, other), max(own, other)
                    out[2][found], out[4][found] = r, scratch[3][row - first, j]
                    wants = _grade(strength, other) >= bars[own]
                    found += wants | (_grade(strength, own) >= bars[other])
    return -1, found


@compiled(reorder=True, allocates=False)
def add_squares(
    left: tuple,
    right: tuple,
    reach: np.ndarray,
    offset: int,
    rule: tuple,
    scratch: tuple,
    query: tuple,
    totals: tuple,
) -> None:
    """Add each pair to the `totals` of both its columns, as `sums.totals.Totals` defines them."""
    adjusted, copy_square, shares, panel = query
    sums, copies, floors, firsts = totals
    ids, others = left[0], right[0]
    other_shares, other_sums, other_floors = panel[0], panel[1], panel[2]
    for j in range(len(others)):
        other_shares[j], other_sums[j], other_floors[j] = shares[others[j]], 0, 0
    begin, stop = _rows_in_reach(reach, offset, len(others))
    for first in range(begin, stop, GROUP):
        count, is_new = min(GROUP, stop - first), first == begin or first % STRIP == 0
        correlate_group(left, right, first, count, is_new, rule, scratch)
        for row in range(first, first + count):
            own, squares, shared = ids[row], scratch[2][row - first], scratch[3][row - first]
            low, high = max(reach[0, row] - offset, 0), min(reach[1, row] - offset, len(others))
            share, total, chance, perfect = shares[own], 0.0, 0.0, 0
            for j in range(np.uint64(low), np.uint64(max(low, high))):
                square, dimensions = abs(squares[j]), max(shared[j] - 1, 1)
                perfect += square >= copy_square
                # One division serves for both 1 / d and 1 / (d - 1).
                spare = max(dimensions - 1, 1)
                inverse = 1 / (dimensions * spare)
                excess = (square * dimensions - 1) * dimensions * inverse if dimensions > 1 else 0
                part = (excess if adjusted else square) if square >= 0 else 0.0
                floor = spare * inverse if square >= 0 else 0.0
                total += part * other_shares[j]
                chance += floor
                other_sums[j] += part * share
                other_floors[j] += floor
            sums[own] += total
            floors[own] += chance
            for at in range(low, high if perfect else low):
                if abs(squares[at]) >= copy_square:
                    for a, b in (own, others[at]), (others[at], own):
                        copies[a] += shares[b]
                        firsts[a] = min(firsts[a], b)
    for j in range(len(others)):
        sums[others[j]] += other_sums[j]
        floors[others[j]] += other_floors[j]
