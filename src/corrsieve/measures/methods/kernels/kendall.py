"""τ-b, by walking up one column's order and counting the rows seen so far in the other's.

Those rows are bits, by their place in the other's order. Above the words lies a tree in which each
node has `FAN` children, and holds for each how many bits are set in the children before it.
"""

import math

import numpy as np

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import count_bits, load, store

FAN_BITS, FAN = 4, 16
# Row i says which children come after child i.
_LATER = np.triu(np.ones((FAN, FAN), np.int32), 1).ravel()
# The rows in order of value, gaps last; each row's place there, or -1; and where its ties lie.
ORDER, PLACE, LOW, HIGH = range(4)


@compiled
def order_columns(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort signed ranks by counting. Also counts each column's values and its untied pairs."""
    width, height = columns.shape
    orders, counts = np.empty((width, 4, height), np.int32), np.empty(4 * height + 2, np.int32)
    present, untied = np.zeros(width, np.int64), np.zeros(width, np.int64)
    for at in range(width):
        column, own, lowest = columns[at], orders[at], 2.0 * height
        for value in column:
            if value == value:
                present[at] += 1
                lowest = min(lowest, value)
        counts[: 2 * height] = 0
        for value in column:
            if value == value:
                counts[int(value - lowest)] += 1
        first_ties = counts[0]
        taken = counts[2 * height :]
        taken[:height] = 0
        for row in range(height):
            own[PLACE, row] = -1
            if column[row] == column[row]:
                # A signed rank is its run's start plus its stop, less a constant.
                offset = int(column[row] - lowest)
                low = (offset + first_ties - counts[offset]) // 2
                own[LOW, row], own[HIGH, row] = low, low + counts[offset]
                own[PLACE, row] = place = low + taken[low]
                own[ORDER, place] = row
                taken[low] += 1
                untied[at] += low
    return orders, present, untied


@inlined
def _below(words: np.ndarray, tree: np.ndarray, starts: np.ndarray, place: int) -> int:
    child = place >> 6
    count = count_bits(words[np.uint64(child)] & ((1 << (place & 63)) - 1))
    for start in starts:
        count += tree[np.uint64(start + child)]
        child >>= FAN_BITS
    return count


@inlined
def _insert(words: np.ndarray, tree: np.ndarray, starts: np.ndarray, place: int) -> None:
    child = place >> 6
    words[np.uint64(child)] |= 1 << (place & 63)
    for start in starts:
        node, later = start + (child & -FAN), load(_LATER, (child & FAN - 1) * FAN, FAN, np.int32)
        store(tree, node, load(tree, node, FAN, np.int32) + later)
        child >>= FAN_BITS


@inlined
def _walk_with_ties(
    words: np.ndarray, tree: np.ndarray, starts: np.ndarray, x: np.ndarray, y: np.ndarray, stop: int
) -> tuple[int, int]:
    """Concordant less discordant pairs, and the shared rows."""
    balance = seen = first = 0
    while first < stop:
        last = x[HIGH, x[ORDER, first]]
        for row in x[ORDER, first:last]:
            if y[PLACE, row] >= 0:
                balance += _below(words, tree, starts, np.int64(y[LOW, row]))
                balance -= seen - _below(words, tree, starts, np.int64(y[HIGH, row]))
        # The last run is never looked up.
        for row in x[ORDER, first:last]:
            if y[PLACE, row] >= 0:
                seen += 1
                if last < stop:
                    _insert(words, tree, starts, np.int64(y[PLACE, row]))
        first = last
    return balance, seen


@inlined
def _untied_beside(own: np.ndarray, stop: int, other: np.ndarray) -> int:
    """A column's untied pairs among the rows that another has."""
    untied = seen = below = 0
    for place in range(stop):
        row = own[ORDER, place]
        below = seen if own[LOW, row] == place else below
        shared = other[PLACE, row] >= 0
        untied += below * shared
        seen += shared
    return untied


@compiled(allocates=False)
def _correlate(
    table: tuple, scratch: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
) -> None:
    (orders, present, untied), (words, tree, starts) = table, scratch
    height = orders.shape[2]
    most = height * (height - 1) // 2
    for pair in range(len(left)):
        i, j = left[pair], right[pair]
        x, y, own, other = orders[i], orders[j], untied[i], untied[j]
        words[:], tree[:] = 0, 0
        if own == other == most:
            concordant, places = 0, y[PLACE]
            for row in x[ORDER]:
                place = np.int64(places[np.uint32(row)])
                concordant += _below(words, tree, starts, place)
                _insert(words, tree, starts, place)
            r[pair], n[pair] = (2 * concordant - most) / most, height
            continue
        balance, n[pair] = _walk_with_ties(words, tree, starts, x, y, present[i])
        if n[pair] < present[i]:
            own = _untied_beside(x, present[i], y)
        if n[pair] < present[j]:
            other = _untied_beside(y, present[j], x)
        r[pair] = balance / math.sqrt(own * float(other))


def correlate_pairs(
    table: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
) -> None:
    """Write τ-b and the shared rows of pairs among `order_columns`."""
    children, starts = table[0].shape[2] // 64 + 1, [0]
    words = np.empty(children, np.int64)
    while children > 1:
        children = -(-children // FAN)
        starts.append(starts[-1] + children * FAN)
    scratch = words, np.empty(starts[-1], np.int32), np.array(starts[:-1], np.int64)
    _correlate(table, scratch, left, right, r, n)
