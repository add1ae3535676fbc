"""What is done with the pairs between a run of columns and a panel: keep the strong, or sum all.

Column i of the run meets the panel's columns from `reach[0, i]` up to `reach[1, i]`. Neither falls
as i rises.
"""

from typing import Any

import numpy as np

from corrsieve.engine.grades import PARTNER_BITS, STEPS, grade
from corrsieve.engine.screens.integers.kernels.layout import STRIP
from corrsieve.engine.screens.integers.kernels.products import GROUP, correlate_group
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import bits, load, lowest_bit, splat, store, total, where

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


@inlined
def _chance(n: Any) -> tuple[Any, Any]:
    """The mean r² of independent columns on `n` rows, and 1 over what that leaves, or 0."""
    dimensions = max(n - 1.0, 1.0)
    spare = max(dimensions - 1.0, 1.0)
    inverse = 1.0 / (dimensions * spare)
    return spare * inverse, where(dimensions > 1.0, dimensions * dimensions * inverse, 0.0)


@compiled(allocates=False)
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
    other_shares, other_sums, other_floors, slots = panel[0], panel[1], panel[2], panel[3]
    for j in range(STRIP):
        other_shares[j] = shares[others[j]] if j < len(others) else 0
        other_sums[j], other_floors[j], slots[j] = 0, 0, j
    zero, usual = splat(0.0, 4), _chance(splat(rule[0], 4))
    rows_vary = right[4].shape[1] > 1 and not rule[2]
    begin, stop = _rows_in_reach(reach, offset, len(others))
    for first in range(begin, stop, GROUP):
        count, is_new = min(GROUP, stop - first), first == begin or first % STRIP == 0
        correlate_group(left, right, first, count, is_new, rule, scratch)
        for row in range(first, first + count):
            own, squares, shared = ids[row], scratch[2][row - first], scratch[3][row - first]
            low, high = max(reach[0, row] - offset, 0), min(reach[1, row] - offset, len(others))
            share, own_sums, own_floors = shares[own], zero, zero
            for at in range(low // 4 * 4, high, 4):
                slot, square = load(slots, at, 4, np.float64), abs(load(squares, at, 4, np.float64))
                counts = (slot >= low) & (slot < high) & (square >= 0.0)
                floor, stretch = usual
                if rows_vary:
                    floor, stretch = _chance(load(shared, at, 4, np.float64))
                part = where(counts, (square - floor) * stretch if adjusted else square, 0.0)
                floor = where(counts, floor, 0.0)
                own_sums += part * load(other_shares, at, 4, np.float64)
                own_floors += floor
                store(other_sums, at, load(other_sums, at, 4, np.float64) + part * share)
                store(other_floors, at, load(other_floors, at, 4, np.float64) + floor)
                same = bits(counts & (square >= copy_square))
                while same:
                    other = others[at + lowest_bit(same)]
                    same &= same - 1
                    copies[own] += shares[other]
                    copies[other] += share
                    firsts[own], firsts[other] = min(firsts[own], other), min(firsts[other], own)
            sums[own] += total(own_sums)
            floors[own] += total(own_floors)
    for j in range(len(others)):
        sums[others[j]] += other_sums[j]
        floors[others[j]] += other_floors[j]
