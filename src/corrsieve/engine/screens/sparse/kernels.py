"""Products of sparse columns, accumulated through the lists of each row's entries.

A column is scaled so that r = a_i·a_j - shift_i·shift_j, where a holds only its non-zeros.
"""

import math

import numpy as np

from corrsieve.engine import grades
from corrsieve.engine.grades import OPEN, PARTNER_BITS, STEPS
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import prefetch

# What `scan_postings` keeps between the calls for one task.
CURSOR, PRODUCTS, CONSIDERED, VERIFIED, EXACT = range(5)
COUNTERS = 5
# Reaching a list costs as much as this many products.
_LIST_COST = 40

grade = inlined(grades.grade)
strength_of = inlined(grades.strength_of)


@compiled(allocates=False)
def find_cuts(
    lists: tuple, longest_first: np.ndarray, most: float, tails: np.ndarray, cuts: np.ndarray
) -> None:
    """Count, for each column, the longest rows that hold at most a length `most` of it."""
    starts, columns, values = lists
    for rank in range(len(longest_first)):
        row = longest_first[rank]
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            if tails[column] <= most * most:
                tails[column] += values[entry] * values[entry]
                cuts[column] = rank


@inlined
def _replace_weakest(heap: np.ndarray, value: int) -> None:
    """In a heap of the best grades so far, whose root is the weakest of them."""
    parent, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = value


@inlined
def _first_from(columns: np.ndarray, low: int, high: int, column: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if columns[middle] < column else (low, middle)
    return low


@inlined
def _fetch_ahead(rows: np.ndarray, entry: int, index: tuple) -> None:
    """Short lists cost more to reach than to read, so ask early for the ends of those to come."""
    list_starts, partners, values, row_ranks = index[:4]
    far, near = rows[min(entry + 6, len(rows) - 1)], rows[min(entry + 3, len(rows) - 1)]
    prefetch(list_starts, far + 1)
    prefetch(row_ranks, far)
    for back in range(
        list_starts[near + 1] - 1, max(list_starts[near + 1] - 96, list_starts[near]) - 1, -16
    ):
        prefetch(partners, back)
        prefetch(values, back)
        prefetch(values, back - 8)


@inlined
def _least_strength(bar: int) -> float:
    return ((bar >> PARTNER_BITS) - 1) / STEPS


@inlined
def _consider(query: tuple, partner: int, product: float, bar: int, count: int) -> tuple[int, int]:
    """Emit one pair if it may reach the bar. Returns the new bar and the new count."""
    column, rest, sign, directed, table, scope, scratch, heap, state, out = query
    starts, rows, entries, scaled, usable = table
    _, seen, spread = scratch[:3]
    if seen[partner] == seen[-1] or not usable[partner]:
        return bar, count
    places, window = scope
    if window >= 0 and abs(places[column] - places[partner]) > window:
        return bar, count
    seen[partner] = seen[-1]
    state[CONSIDERED] += 1
    shift = scaled[column]["shift"] * scaled[partner]["shift"]
    radius = scaled[column]["error"] * scaled[partner]["error"]
    tie_break = partner if directed else column
    if grade(strength_of(product - shift, sign) + rest + 2 * radius, tie_break) < bar:
        return bar, count
    if rest:
        product = 0.0
        for entry in range(starts[partner], starts[partner + 1]):
            product += entries[np.uint64(entry)] * spread[np.uint64(rows[np.uint64(entry)])]
        state[VERIFIED] += starts[partner + 1] - starts[partner] + 16
    strength = strength_of(product - shift, sign)
    if grade(strength + radius, tie_break) < bar:
        return bar, count
    out[0][count], out[1][count], out[2][count], out[3][count] = (
        column,
        partner,
        product - shift,
        radius,
    )
    worst = grade(strength - radius, tie_break)
    if len(heap) and worst > heap[0]:
        _replace_weakest(heap, worst)
        bar = max(bar, heap[0])
    return bar, count + 1


@compiled(allocates=False)
def scan_postings(
    table: tuple,
    index: tuple,
    by_shift: tuple[np.ndarray, np.ndarray, float, float],
    task: tuple[np.ndarray, int, int, bool],
    scope: tuple[np.ndarray, int],
    rule: tuple[np.ndarray, int, bool],
    scratch: tuple[np.ndarray, ...],
    state: np.ndarray,
    out: tuple[np.ndarray, ...],
    batch: int,
) -> int:
    """Write to `out` the pairs of a task that may reach their bar, and return how many.

    Returns early, to be called again, once there are `batch` of them. A task is some columns and
    the range of their partners, with whether the places of those are in order. The index leaves
    out a length of at most `cut` of each partner.
    """
    starts, rows, entries, scaled, _ = table
    list_starts, partners, values, row_ranks, query_cuts, cut = index
    order, runs, largest_shift, largest_error = by_shift
    queries, first_partner, stop_partner, in_order = task
    places, window = scope
    bars, sign, directed = rule
    sums, seen, spread, visited, heap = scratch
    count = 0
    while state[CURSOR] < len(queries) and count < batch:
        column = np.int64(queries[state[CURSOR]])
        state[CURSOR] += 1
        bar, shift, began = bars[column], scaled[column]["shift"], count
        if grade(1.0, 0 if directed else column) < bar:
            continue
        lowest = first_partner if directed else max(first_partner, column + 1)
        last_partner = stop_partner
        if window >= 0 and in_order:
            lowest = _first_from(places, lowest, stop_partner, places[column] - window)
            last_partner = _first_from(places, lowest, stop_partner, places[column] + window + 1)
        rest = cut * math.sqrt(1 + shift * shift)
        lists = 0
        for entry in range(starts[column], starts[column + 1]):
            row, value = rows[entry], entries[entry]
            spread[row] = value
            _fetch_ahead(rows, entry, index)
            if row_ranks[row] >= query_cuts[column]:
                begin, end = np.int64(list_starts[row]), np.int64(list_starts[row + 1])
                if last_partner < len(sums):
                    end = _first_from(partners, begin, end, last_partner)
                if lowest:
                    near = max(begin, end - 96)
                    near = near if near < end and partners[near] < lowest else begin
                    begin = _first_from(partners, near, end, lowest)
                visited[lists, 0], visited[lists, 1] = begin, end
                lists += 1
                state[PRODUCTS] += end - begin + _LIST_COST
                for at in range(np.uint64(begin), np.uint64(end)):
                    sums[np.uint32(partners[at])] += value * values[at]

        for place in range(len(heap)):
            heap[place] = OPEN
        # The last entry counts the queries, so that old marks need no clearing.
        seen[column] = seen[-1] = seen[-1] + 1
        query = column, rest, sign, directed, table, scope, scratch, heap, state, out
        allowance = rest + abs(shift) * largest_shift + 2 * scaled[column]["error"] * largest_error
        least = _least_strength(bar) - allowance
        for number in range(lists):
            for at in range(np.uint64(visited[number, 0]), np.uint64(visited[number, 1])):
                partner = np.uint32(partners[at])
                product, sums[partner] = sums[partner], 0.0
                if abs(product) >= least:
                    bar, count = _consider(query, np.int64(partner), product, bar, count)
                    least = _least_strength(bar) - allowance

        # Columns that the lists did not reach have r near -shift_i·shift_j, which is strongest at
        # the two ends of the order of shifts.
        for backwards in range(2 if least <= 0 else 0):
            for step in range(len(runs) - 1):
                run = len(runs) - 2 - step if backwards else step
                r = -shift * scaled[order[runs[run]]]["shift"]
                best = strength_of(r, sign) + rest + abs(r) * 1e-13
                if grade(best, 0 if directed else column) < bar:
                    break
                for place in range(
                    _first_from(order, runs[run], runs[run + 1], lowest), runs[run + 1]
                ):
                    other = np.int64(order[place])
                    if other >= last_partner or grade(best, other if directed else column) < bar:
                        break
                    bar, count = _consider(query, other, 0.0, bar, count)

        for entry in range(starts[column], starts[column + 1]):
            spread[rows[entry]] = 0.0
        found, count = count, began
        for pair in range(began, found):
            other, r, radius = out[1][pair], out[2][pair], out[3][pair]
            out[1][count], out[2][count], out[3][count] = other, r, radius
            count += grade(strength_of(r, sign) + radius, other if directed else column) >= bar
    return count
