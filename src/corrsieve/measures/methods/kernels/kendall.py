"""τ-b, by walking up one column's order and counting the rows seen so far in the other's.

Those rows are bits, by their place in the other's order. Above the words lies a tree in which each
node has `FAN` children, and holds for each how many bits are set in the children before it.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import count_bits, load, splat, store, total

FAN_BITS, FAN = 4, 16
# Row i says which children come after child i.
_LATER = np.triu(np.ones((FAN, FAN), np.int32), 1).ravel()
_LATER_SHORT, _ITSELF = _LATER.astype(np.int16), -np.eye(FAN, dtype=np.int16).ravel()
# The pairs among so many rows that lie in one child and before it fit in an int16.
_RUN = 256
# Up to this many rows, it is quicker to count the bits of all pairs of rows.
_SHORT = 192
# The rows in order of value, gaps last; each row's place there, or -1; and where its ties lie.
ORDER, PLACE, LOW, HIGH = range(4)


@compiled
def _order_columns(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
def _walk(
    words: np.ndarray, tree: np.ndarray, starts: np.ndarray, order: np.ndarray, places: np.ndarray
) -> int:
    """The concordant pairs, without ties or gaps. Over a run, the root stays in a register."""
    concordant, lower = 0, starts[:-1]
    root, shift = starts[-1], 6 + FAN_BITS * len(lower)
    for top in range(0, len(order), _RUN):
        run, before, sums = (
            order[top : top + _RUN],
            splat(np.int16(0), FAN),
            splat(np.int16(0), FAN),
        )
        for row in run:
            place = np.int64(places[np.uint32(row)])
            concordant += _below(words, tree, lower, place)
            _insert(words, tree, lower, place)
            at = (place >> shift) * FAN
            sums += before & load(_ITSELF, at, FAN, np.int16)
            before += load(_LATER_SHORT, at, FAN, np.int16)
        fresh, upper = root + FAN, len(run)
        store(tree, fresh, sums)
        concordant += total(load(tree, fresh, FAN, np.int32))
        store(tree, fresh, before)
        for child in range(FAN - 1, -1, -1):
            concordant += (upper - tree[fresh + child]) * tree[root + child]
            upper = tree[fresh + child]
            tree[root + child] += upper
    return concordant


@inlined
def _walk_with_ties(
    words: np.ndarray, tree: np.ndarray, starts: np.ndarray, x: np.ndarray, y: np.ndarray, stop: int
) -> int:
    """Concordant less discordant pairs."""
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
    return balance


@inlined
def _beside(
    own: np.ndarray, stop: int, untied: int, other: np.ndarray, other_stop: int
) -> tuple[int, int]:
    """A column's untied pairs, and its values, among the rows that another has."""
    if other_stop == other.shape[1]:
        return untied, stop
    untied = seen = below = 0
    for place in range(stop):
        row = own[ORDER, place]
        below = seen if own[LOW, row] == place else below
        shared = other[PLACE, row] >= 0
        untied += below * shared
        seen += shared
    return untied, seen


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
            concordant = _walk(words, tree, starts, x[ORDER], y[PLACE])
            r[pair], n[pair] = (2 * concordant - most) / most, height
            continue
        balance = _walk_with_ties(words, tree, starts, x, y, present[i])
        own, n[pair] = _beside(x, present[i], own, y, present[j])
        other, _ = _beside(y, present[j], other, x, present[i])
        r[pair] = balance / math.sqrt(own * float(other))


@compiled
def _row_sets(orders: np.ndarray, present: np.ndarray) -> np.ndarray:
    """As bits, for each column and row: the rows below it, and those above. A gap has neither."""
    width, _, height = orders.shape
    words = -(-height // 64)
    sets, before = (
        np.zeros((width, 2, height * words), np.int64),
        np.zeros((height + 1, words), np.int64),
    )
    for at in range(width):
        own, count = orders[at], present[at]
        for place in range(count):
            row = own[ORDER, place]
            for word in range(words):
                before[place + 1, word] = before[place, word]
            before[place + 1, row >> 6] |= 1 << (row & 63)
        for row in own[ORDER, :count]:
            for word in range(words):
                sets[at, 0, row * words + word] = before[own[LOW, row], word]
                sets[at, 1, row * words + word] = before[count, word] ^ before[own[HIGH, row], word]
    return sets


@compiled(allocates=False)
def _correlate_by_bits(
    table: tuple,
    sets: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    r: np.ndarray,
    n: np.ndarray,
) -> None:
    orders, present, untied = table
    for pair in range(len(left)):
        i, j, balance = left[pair], right[pair], 0
        own, agreeing, opposed = sets[i, 0], sets[j, 0], sets[j, 1]
        for at in range(len(own)):
            balance += count_bits(own[at] & agreeing[at]) - count_bits(own[at] & opposed[at])
        x_untied, n[pair] = _beside(orders[i], present[i], untied[i], orders[j], present[j])
        y_untied, _ = _beside(orders[j], present[j], untied[j], orders[i], present[i])
        r[pair] = balance / math.sqrt(x_untied * float(y_untied))


def prepare_pairs(columns: np.ndarray) -> Callable[..., None]:
    """A function that writes τ-b and the shared rows of pairs among these signed ranks."""
    table = _order_columns(columns)
    if columns.shape[1] <= _SHORT:
        return partial(_correlate_by_bits, table, _row_sets(*table[:2]))
    return partial(_correlate_by_walks, table)


def _correlate_by_walks(
    table: tuple, left: np.ndarray, right: np.ndarray, r: np.ndarray, n: np.ndarray
) -> None:
    children, starts = table[0].shape[2] // 64 + 1, [0]
    words = np.empty(children, np.int64)
    while children > 1:
        children = -(-children // FAN)
        starts.append(starts[-1] + children * FAN)
    scratch = words, np.empty(starts[-1] + FAN, np.int32), np.array(starts[:-1], np.int64)
    _correlate(table, scratch, left, right, r, n)
