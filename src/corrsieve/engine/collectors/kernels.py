"""The compiled loops of `Reservoirs`.

A pool is the entries, each reservoir's lock and count, and room for the grades of one reservoir.
A rule is the bars, the sign and the quota.
"""

from typing import Any

import numpy as np

from corrsieve.engine import grades
from corrsieve.engine.grades import CLOSED, LAST_PARTNER, OPEN
from corrsieve.simd.compiling import compiled, inlined, outlined
from corrsieve.simd.locks import lock, unlock
from corrsieve.simd.vectors import prefetch

ENTRY = np.dtype(
    [("r", np.float64), ("radius", np.float32), ("partner", np.int32), ("n", np.int32)]
)
LOCK, COUNT = range(2)
_AHEAD = 8

grade = inlined(grades.grade)
strength_of = inlined(grades.strength_of)


@outlined
def _largest(values: np.ndarray, count: Any, place: int) -> int:
    """The value that `place` of the first `count` values exceed or equal. It reorders them."""
    low, high = np.int64(0), count
    while high - low > 1:
        x, y, z = values[low], values[(low + high) >> 1], values[high - 1]
        pivot, edge = max(min(x, y), min(max(x, y), z)), np.uint64(low)
        # Without branches, which would be mispredicted half of the time.
        for at in range(np.uint64(low), np.uint64(high)):
            value = values[at]
            values[at], values[edge] = values[edge], value
            edge += np.uint64(value > pivot)
        if place < np.int64(edge):
            high = np.int64(edge)
        elif np.int64(edge) > low:
            low = np.int64(edge)
        else:
            for at in range(np.uint64(low), np.uint64(high)):
                value = values[at]
                values[at], values[edge] = values[edge], value
                edge += np.uint64(value == pivot)
            if place < np.int64(edge):
                return pivot
            low = np.int64(edge)
    return values[low]


@inlined
def _grade(entry: np.void, sign: int, side: float) -> int:
    return grade(strength_of(entry["r"], sign) + side * entry["radius"], entry["partner"])


@outlined
def _trim(owner: int, pool: tuple, rule: tuple) -> int:
    """Keep what may be among the best. Returns the grade that so many are sure to reach."""
    entries, count, scratch = pool[0][owner], np.int64(pool[1][owner, COUNT]), pool[2]
    bars, sign, quota = rule
    if count < quota:
        return OPEN
    for at in range(count):
        # An estimate that allows any r also allows the pair to have none.
        scratch[at] = _grade(entries[at], sign, -1.0) if entries[at]["radius"] < 2 else OPEN
    reached, last = _largest(scratch, count, quota - 1), np.iinfo(np.int32).max
    if reached > OPEN and not reached & LAST_PARTNER:
        # Grades cannot tell very late partners apart, so the earliest of those that tie stay.
        needed, tied = quota, 0
        for at in range(count):
            worst = _grade(entries[at], sign, -1.0) if entries[at]["radius"] < 2 else OPEN
            scratch[tied] = -np.int64(entries[at]["partner"])
            needed, tied = needed - (worst > reached), tied + (worst == reached)
        last = -_largest(scratch, tied, needed - 1)
    kept = 0
    for at in range(count):
        best = _grade(entries[at], sign, 1.0)
        entries[kept] = entries[at]
        kept += (best > reached) | ((best == reached) & (entries[at]["partner"] <= last))
    pool[1][owner, COUNT], bars[owner] = kept, max(bars[owner], reached)
    return reached


@inlined
def _write(out: tuple, at: int, owner: int, entry: np.void) -> None:
    out[0][at], out[1][at], out[2][at] = owner, entry["partner"], entry["r"]
    out[3][at], out[4][at] = entry["radius"], entry["n"]


@outlined
def _make_room(owner: int, pool: tuple, rule: tuple, out: tuple, count: int) -> int:
    """Trim a full reservoir. If that frees little, move its estimates to `out` after `count`."""
    _trim(owner, pool, rule)
    entries, held, kept = pool[0][owner], pool[1][owner, COUNT], 0
    if 4 * (len(entries) - held) < len(entries) - rule[2]:
        for at in range(held):
            if entries[at]["radius"] > 0:
                _write(out, count, owner, entries[at])
                count += 1
            else:
                entries[kept] = entries[at]
                kept += 1
        pool[1][owner, COUNT] = kept
        _trim(owner, pool, rule)
    return count


@compiled(allocates=False)
def list_wanted(pairs: tuple, both_ways: bool, rule: tuple, wanted: np.ndarray) -> np.int64:
    """List twice the place of each pair that reaches its left bar, and one more for its right."""
    left, right, r, radius, _ = pairs
    bars, sign, _ = rule
    count = np.uint64(0)
    for at in range(len(left)):
        best = grade(strength_of(r[at], sign) + radius[at], LAST_PARTNER) + LAST_PARTNER
        wanted[count] = 2 * at
        count += np.uint64(best - min(right[at], LAST_PARTNER) >= bars[np.uint32(left[at])])
        if both_ways:
            wanted[count] = 2 * at + 1
            count += np.uint64(best - min(left[at], LAST_PARTNER) >= bars[np.uint32(right[at])])
    return np.int64(count)


@compiled(allocates=False)
def admit(
    pairs: tuple, wanted: np.ndarray, start: int, pool: tuple, rule: tuple, out: tuple
) -> tuple[int, int]:
    """Put the `wanted` pairs from `start` on into their owners' reservoirs.

    Returns how far it came before `out` might overflow, and how many estimates it put there.
    """
    left, right, r, radius, n = pairs
    entries, heads, _ = pool
    room, count = entries.shape[1], 0
    for turn in range(start, len(wanted)):
        if count + room > len(out[0]):
            return turn, count
        soon = wanted[min(turn + _AHEAD, len(wanted) - 1)]
        coming = np.uint32(right[soon >> 1] if soon & 1 else left[soon >> 1])
        prefetch(entries, coming * room + heads[coming, COUNT])
        at = np.uint32(wanted[turn] >> 1)
        owner = np.int64(right[at] if wanted[turn] & 1 else left[at])
        lock(heads, 2 * owner + LOCK)
        entry = entries[owner, heads[owner, COUNT]]
        entry["r"], entry["partner"], entry["n"] = (
            r[at],
            np.int64(left[at]) + right[at] - owner,
            n[at],
        )
        # Rounding to float32 must not shrink a radius, or make an estimate look checked.
        entry["radius"] = radius[at] * (1 + 1e-6) + 1e-30 * (radius[at] > 0)
        heads[owner, COUNT] += 1
        if heads[owner, COUNT] == room:
            count = _make_room(owner, pool, rule, out, count)
        elif heads[owner, COUNT] == rule[2] and not rule[0][owner] & LAST_PARTNER:
            # Its bar is open or a guess, and so lets every tie through.
            _trim(owner, pool, rule)
        unlock(heads, 2 * owner + LOCK)
    return len(wanted), count


@compiled(allocates=False)
def trim_all(start: int, stop: int, pool: tuple, rule: tuple, reached: np.ndarray) -> None:
    for owner in range(start, stop):
        if rule[0][owner] < CLOSED:
            reached[owner] = _trim(owner, pool, rule)


@compiled(allocates=False)
def drain(start: int, stop: int, pool: tuple, stops: np.ndarray, out: tuple) -> None:
    entries, heads = pool
    for owner in range(start, stop):
        first = stops[owner] - heads[owner, COUNT]
        for at in range(heads[owner, COUNT]):
            _write(out, first + at, owner, entries[owner, at])
        heads[owner, COUNT] = 0


@compiled(allocates=False)
def keep_firsts(pairs: tuple, quotas: np.ndarray) -> np.int64:
    """Move each left column's first pairs to the front, and return how many those are."""
    left, right, r, _, n = pairs
    count = np.uint64(0)
    for at in range(len(left)):
        owner = np.uint32(left[at])
        left[count], right[count], r[count], n[count] = owner, right[at], r[at], n[at]
        quotas[owner] -= 1
        count += np.uint64(quotas[owner] >= 0)
    return np.int64(count)
