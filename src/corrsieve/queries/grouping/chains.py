"""The compiled loops of `Frontier`, which says what the arrays hold."""

from typing import Any

import numpy as np

from corrsieve.simd.compiling import compiled, inlined

AVERAGE, COMPLETE, SINGLE = range(3)
# Below every strength, and finite, so that sums with it stay in order.
NONE = -1e30


@compiled(allocates=False)
def fold_tile(r: Any, sign: int, linkage: int, groups: Any, outer: Any, part: Any) -> None:
    """Let each pair in a `part` of a tile's rows count towards the strength of its two groups."""
    rows, own, slots, other = groups
    for at in part:
        values, row, weight = r[at], outer[rows[at]], own[at]
        for to in range(len(slots)):
            value, slot = values[to], np.uintp(slots[to])
            value = 0.0 if value != value else sign * value if sign else abs(value)
            if linkage == AVERAGE:
                row[slot] += weight * other[to] * value
            else:
                row[slot] = min(row[slot], value) if linkage == COMPLETE else max(row[slot], value)


@compiled(allocates=False)
def meet(inside: Any, outer: Any, closed: Any, new: Any, slots: Any, rows: Any) -> None:
    """Give `rows` their strengths with the `new` rows, which had these `slots`."""
    inner, vacant, _, _, reach, targets, _ = inside
    for row in rows:
        for at in range(len(new)):
            strength = outer[row, slots[at]]
            # Rounding must not make the two directions differ, so the later new row decides.
            if not vacant[row] or new[at] < row:
                inner[row, new[at]] = inner[new[at], row] = strength
        if vacant[row]:
            inner[row, row] = NONE
            reach[row], targets[row] = _strongest(outer[row], closed)


@compiled(allocates=False)
def close_up(outer: Any, rows: Any, slots: Any) -> None:
    """Move the ascending `slots` of these rows to the front."""
    for at in rows:
        row = outer[at]
        for to in range(len(slots)):
            row[to] = row[np.uintp(slots[to])]


@inlined
def _combine(row: Any, other: Any, share: float, linkage: int) -> None:
    if linkage == AVERAGE:
        for at in range(len(row)):
            row[at] += share * (other[at] - row[at])
    elif linkage == COMPLETE:
        for at in range(len(row)):
            row[at] = min(row[at], other[at])
    else:
        for at in range(len(row)):
            row[at] = max(row[at], other[at])


@inlined
def _strongest(row: Any, closed: Any) -> tuple[float, int]:
    """Runs that hold nothing better are passed over by a count, which is vectorised."""
    best, place = NONE / 2, -1
    for start in range(0, len(closed), 64):
        values, marks, better = row[start : start + 64], closed[start : start + 64], 0
        for at in range(len(marks)):
            better += values[at] + marks[at] > best
        for at in range(len(marks) if better else 0):
            if values[at] + marks[at] > best:
                best, place = values[at], start + at
    return best, place


@compiled
def follow_chains(
    inside: Any, outer: Any, closed: Any, linkage: int, least: float, parents: Any, heights: Any
) -> None:
    """Merge groups that are each other's nearest, and free those that are complete.

    A chain goes from each group to its nearest. It waits where that one is outside.
    """
    inner, vacant, leaders, sizes, reach, targets, needs = inside
    chain, waiting = np.empty(len(inner) + 1, np.intp), np.zeros(len(inner), np.bool_)
    needs[:] = NONE
    for start in range(len(inner)):
        length = 0
        while length or not (vacant[start] or waiting[start]):
            if not length:
                chain[0], length = start, 1
            row = chain[length - 1]
            best, nearest = _strongest(inner[row, : len(inner)], vacant)
            if length > 1 and inner[row, chain[length - 2]] >= best:
                nearest = chain[length - 2]
            if reach[row] > best and (targets[row] < 0 or closed[targets[row]]):
                reach[row], targets[row] = _strongest(outer[row], closed)
            if max(best, reach[row]) < least:
                vacant[row], length = NONE, length - 1
            elif reach[row] > best or waiting[nearest]:
                needs[row] = reach[row] if reach[row] > best else NONE
                for at in range(length):
                    waiting[chain[at]] = True
                length = 0
            elif length > 1 and nearest == chain[length - 2]:
                row, gone = max(row, nearest), min(row, nearest)
                parents[leaders[gone]], heights[leaders[gone]] = leaders[row], best
                sizes[row] += sizes[gone]
                share = sizes[gone] / sizes[row]
                _combine(outer[row, : len(closed)], outer[gone, : len(closed)], share, linkage)
                _combine(inner[row], inner[gone], share, linkage)
                inner[row, row] = vacant[gone] = NONE
                for other in range(len(inner)):
                    inner[other, row] = inner[row, other]
                reach[row], targets[row] = _strongest(outer[row], closed)
                length -= 2
            else:
                chain[length], length = nearest, length + 1
